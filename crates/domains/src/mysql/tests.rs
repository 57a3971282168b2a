//! The states and functions against a real MariaDB, on a throwaway host.

use std::process::Command;

use fastrand::Rng;
use natron_model::{Call, Chunk, Functions, StateResult, Verdict};
use natron_testhost::{Image, on_test_host};
use natron_value::Value;

use crate::testing::{Fate, TestMinion, Trial, attribute, change_of, chunk, minion_of, pick, run, sh};

const HOSTILE: [&str; 3] =
    ["a'b\"c`d\\'; DROP USER x; -- */", "é_ #\n\\! touch /tmp/ran\r\ndelimiter x", "--host=x %\\"];

fn sql(statements: &str) -> String {
    sh(&format!("/usr/bin/mariadb --no-defaults -BN <<'END'\n{statements}\nEND"))
}

fn can_use(user: &str, password: &str, database: &str) -> bool {
    let login = [format!("--user={user}"), format!("--database={database}")];
    let mut client = Command::new("/usr/bin/mariadb");
    client.args(["--no-defaults", "--default-character-set=utf8mb4", "--execute=DO 1"]).args(login);
    client.env("MYSQL_PWD", password).output().unwrap().status.success()
}

fn minion() -> TestMinion {
    let mut minion = minion_of("Debian");
    minion.facts.grains.insert("osarch", sh("dpkg --print-architecture").trim());
    minion
}

/// Each is a function, a name and the other arguments.
fn chunks<T: AsRef<str>>(states: &[(&str, &str, T)]) -> Vec<Chunk> {
    let state =
        |(id, (function, name, arguments)): (usize, &(&str, &str, T))| chunk(id, function, *name, arguments.as_ref());
    states.iter().enumerate().map(state).collect()
}

fn apply(function: &str, name: &str, arguments: &str) -> StateResult {
    run(&minion(), &[chunk(0, function, name, arguments)], false).remove(0)
}

#[track_caller]
fn changes_once(function: &str, name: &str, arguments: &str) {
    for fate in [Fate::Changes, Fate::Rests] {
        let result = apply(function, name, arguments);
        assert_eq!(Fate::actual(&result), fate, "{function} {name} {arguments}: {result:?}");
    }
}

fn snapshot() -> String {
    sql("SELECT * FROM mysql.global_priv; SELECT * FROM mysql.db; SELECT * FROM mysql.tables_priv;
        SELECT * FROM mysql.columns_priv; SELECT * FROM information_schema.SCHEMATA ORDER BY 2;")
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let user = pick(rng, &["ann", "bob"]);
    match rng.usize(..12) {
        0..3 => {
            let logins = ["password: a", "password: b", "allow_passwordless: true", "unix_socket: true"];
            chunk(id, "mysql_user.present", user, pick(rng, &logins))
        }
        3 => chunk(id, "mysql_user.absent", user, ""),
        4 => {
            let encodings = ["", "character_set: latin1", "character_set: utf8", "collate: utf8mb4_bin"];
            chunk(id, "mysql_database.present", "new", pick(rng, &encodings))
        }
        5 => chunk(id, "mysql_database.absent", "new", ""),
        _ => {
            let function = pick(rng, &["mysql_grants.present", "mysql_grants.present", "mysql_grants.absent"]);
            let level = pick(rng, &["'*.*'", "my_db.*", "shop.orders"]);
            let on_column = if level == "shop.orders" { "'select (id)'" } else { "drop" };
            let grant = pick(rng, &["select", "'select, insert'", "all", on_column]);
            let option = pick(rng, &["", "", "grant_option: true"]);
            chunk(id, function, "grant", &format!("user: {user}, database: {level}, grant: {grant}, {option}"))
        }
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs() {
    on_test_host(Image::Servers, || {
        let minion = &minion();
        let site = chunks(&[
            ("pkg.installed", "mariadb-server", "refresh: false"),
            ("mysql_database.present", "shop", "character_set: utf8"),
            ("mysql_database.absent", "test", ""),
            ("mysql_user.present", "app", "password: pencil"),
            ("mysql_grants.present", "grant", "user: app, database: shop.*, grant: all, ssl_option: [SSL: true]"),
            (
                "mysql_query.run",
                "table",
                "database: shop, query: CREATE TABLE orders (id int), output: /tmp/made, overwrite: false",
            ),
        ]);
        let previews = run(minion, &site, true);
        let results = run(minion, &site, false);
        for (preview, result) in previews.iter().zip(&results) {
            assert_ne!(result.verdict, Verdict::Failed, "{result:?}");
            assert_eq!(Fate::predicted(preview), Fate::actual(result), "{preview:?}\n{result:?}");
        }
        Trial { seed: 0, minion, chunks: &site[1..], snapshot: &snapshot }.check_at_rest();

        for seed in 0..10 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..14).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[13..], snapshot: &snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_real_server_takes_what_is_asked_for() {
    on_test_host(Image::Servers, || {
        sh("apt-get install -qy mariadb-server");
        hostile_values_stay_data();
        passwords_work_and_stay_secret();
        grants_converge();
        queries_run();
        a_server_that_does_not_answer_is_an_error();
    });
}

fn hostile_values_stay_data() {
    sql("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES';");
    for text in HOSTILE {
        let quoted = serde_json::to_string(text).unwrap();
        changes_once("mysql_user.present", text, &format!("password: {quoted}"));
        changes_once("mysql_database.present", text, "");
        let level = serde_json::to_string(&format!("{text}.*")).unwrap();
        let grant = format!("user: {quoted}, database: {level}, grant: select");
        changes_once("mysql_grants.present", "grant", &grant);
        assert!(can_use(text, text, text), "{text}");
        assert_eq!(minion().call(&Call::new("mysql.verify_login").arg(text).arg(text)).unwrap().value, true.into());
        changes_once("mysql_grants.absent", "grant", &grant);
        assert!(!can_use(text, text, text), "{text}");
        changes_once("mysql_database.absent", text, "");
        changes_once("mysql_user.absent", text, "");
    }
    assert!(!std::path::Path::new("/tmp/ran").exists());
    sql("SET GLOBAL sql_mode = DEFAULT;");
}

fn passwords_work_and_stay_secret() {
    sql(
        "INSTALL SONAME 'auth_ed25519'; SET GLOBAL general_log_file = '/var/lib/mysql/all.log', GLOBAL general_log = 1;",
    );
    sh(r#"printf '#!/bin/sh\necho "$@" >>/tmp/calls\nexec /usr/bin/mariadb "$@"\n' >/usr/local/sbin/mariadb
        chmod +x /usr/local/sbin/mariadb
        printf '[client]\npassword=stale\n' >/root/.my.cnf"#);
    let as_admin = "connection_user: admin, connection_pass: hush-1";
    let states = chunks(&[
        ("mysql_user.present", "admin", "password: hush-1".to_owned()),
        ("mysql_grants.present", "all", "user: admin, database: '*.*', grant: all, grant_option: true".to_owned()),
        ("mysql_user.present", "app", format!("password: hush-2, {as_admin}")),
        ("mysql_user.present", "curve", "password: hush-3, auth_plugin: ed25519".to_owned()),
        ("mysql_user.present", "broken", "password: hush-4, auth_plugin: none".to_owned()),
    ]);
    assert!(run(&minion(), &states, true).iter().all(|preview| preview.verdict == Verdict::Pending));
    let results = run(&minion(), &states, false);
    let fates: Vec<_> = results.iter().map(Fate::actual).collect();
    assert_eq!(fates, [Fate::Changes, Fate::Changes, Fate::Changes, Fate::Changes, Fate::Fails], "{results:?}");
    let hash = sql("SELECT authentication_string FROM mysql.user WHERE User = 'app';");
    for seen in [format!("{results:?}"), sh("cat /tmp/calls"), sh("cat /var/lib/mysql/all.log")] {
        assert!(!seen.is_empty() && !seen.contains("hush") && !seen.contains(hash.trim()), "{seen}");
    }
    sh("rm /usr/local/sbin/mariadb /root/.my.cnf");
    assert!(can_use("app", "hush-2", "information_schema") && !can_use("app", "hush-1", "information_schema"));

    changes_once("mysql_user.present", "curve", "password: other");
    assert!(can_use("curve", "other", "information_schema"));
    assert_eq!(sql("SELECT plugin FROM mysql.user WHERE User = 'curve';"), "ed25519\n");
    changes_once("mysql_user.present", "copy", &format!("password_hash: '{}', allow_passwordless: true", hash.trim()));
    assert!(can_use("copy", "hush-2", "information_schema"));
    changes_once("mysql_user.present", "admin", &format!("password: renewed, {as_admin}"));
    // The later calls of `sql` show that root has kept its socket.
    changes_once("mysql_user.present", "root", "password: secret");
    sql("INSTALL SONAME 'simple_password_check';");
    changes_once("mysql_user.present", "judged", "password: Long-enough-1");
    assert_eq!(apply("mysql_user.present", "judged", "password: short").verdict, Verdict::Failed);
    sql("UNINSTALL SONAME 'simple_password_check';");
}

fn grants_converge() {
    sql("CREATE DATABASE my_db; CREATE DATABASE myxdb; CREATE PROCEDURE my_db.work() DO 1;");
    changes_once("mysql_grants.present", "grant", "user: app, database: my_db.*, grant: 'select, insert'");
    assert!(can_use("app", "hush-2", "my_db") && !can_use("app", "hush-2", "myxdb"));
    changes_once("mysql_grants.present", "grant", "user: app, database: my_db.*, grant: update, revoke_first: true");
    assert!(sql("SHOW GRANTS FOR app@localhost;").contains("GRANT UPDATE ON"));
    let result =
        apply("mysql_grants.present", "grant", "user: app, database: my_db.*, grant: drop, connection_host: false");
    let change = change_of(&result, "mysql_grants");
    let held = [&change.before, &change.after].map(|state| attribute(state, r"`my\_db`.*"));
    assert_eq!(held, ["['UPDATE']", "['DROP', 'UPDATE']"]);
    for arguments in [
        r"database: '`foo\_%%`.*', escape: false, grant: all privileges, grant_option: true",
        "database: procedure my_db.work, escape: false, grant: execute",
        "database: '*.*', grant: 'replication client, replication replica'",
    ] {
        changes_once("mysql_grants.present", "grant", &format!("user: app, {arguments}"));
        changes_once("mysql_grants.absent", "grant", &format!("user: app, {arguments}"));
    }
    sql("GRANT SELECT ON my_db.* TO copy@localhost;");
    changes_once("mysql_grants.absent", "grant", "user: copy, database: my_db.*, grant: 'select, drop'");
    let certificate = "ssl_option: [SSL: true, X509: true, SUBJECT: /CN=O'Neil, ISSUER: /CN=ca]";
    changes_once("mysql_grants.present", "grant", &format!("user: copy, database: '*.*', grant: usage, {certificate}"));
    changes_once("mysql_grants.present", "grant", "user: copy, database: '*.*', grant: process, grant_option: true");
    assert_eq!(
        apply("mysql_grants.present", "grant", "user: none, database: '*.*', grant: all").verdict,
        Verdict::Failed
    );
    assert_eq!(apply("mysql_database.absent", "mysql", "").verdict, Verdict::Failed);
}

fn queries_run() {
    let query =
        |sql: &str| minion().call(&Call::new("mysql.query").arg("my_db").arg(sql)).map(|returned| returned.value);
    query("CREATE PROCEDURE two() BEGIN DO 1; DO 2; END;").unwrap();
    let script =
        "\u{feff}-- made\r\nCREATE TABLE t (a text);\r\nDELIMITER //\r\nINSERT t VALUES ('é;')//\r\nSELECT a FROM t";
    std::fs::write("/tmp/script.sql", script).unwrap();
    let result =
        apply("mysql_query.run_file", "load", "database: my_db, query_file: /tmp/script.sql, output: /tmp/out");
    assert_eq!(result.verdict, Verdict::Succeeded, "{result:?}");
    assert_eq!(sh("cat /tmp/out"), "a:é;\n");
    assert_eq!(query("INSERT t VALUES (NULL), ('NULL') -- two").unwrap().get("rows affected"), Some(&2.into()));
    let rows = vec![vec![Value::from("é;")], vec![Value::Null], vec!["NULL".into()]];
    assert_eq!(query("SELECT a FROM t").unwrap().get("results"), Some(&rows.into()));
    assert!(query("\\! touch /tmp/ran").is_err() && query("system touch /tmp/ran").is_err());
    assert!(!std::path::Path::new("/tmp/ran").exists());
    for arguments in ["database: my_db, query: nonsense", "database: none, query: DO 1"] {
        assert_eq!(apply("mysql_query.run", "bad", arguments).verdict, Verdict::Failed);
    }
    assert_eq!(minion().call(&Call::new("mysql.db_tables").arg("my_db")).unwrap().value, vec!["t"].into());
    assert_eq!(minion().call(&Call::new("mysql.db_tables").arg("none")).unwrap().value, false.into());
}

fn a_server_that_does_not_answer_is_an_error() {
    let fails_with = |login: &str, words: &str| {
        let states = chunks(&[
            ("mysql_user.absent", "nobody", login.to_owned()),
            ("mysql_database.absent", "none", login.to_owned()),
            ("mysql_grants.absent", "grant", format!("user: nobody, database: a.*, grant: all, {login}")),
        ]);
        for result in [true, false].into_iter().flat_map(|test| run(&minion(), &states, test)) {
            assert!(result.verdict == Verdict::Failed && result.comment.contains(words), "{result:?}");
        }
    };
    fails_with("connection_user: admin, connection_pass: wrong", "MySQL Error 1045");
    // The server lists no database to a user who has no right to it.
    sql("CREATE USER stranger@localhost;");
    let hidden = apply("mysql_database.absent", "my_db", "connection_user: stranger");
    assert!(hidden.verdict == Verdict::Failed && hidden.comment.contains("MySQL Error 1044"), "{hidden:?}");
    sh("systemctl stop mariadb");
    fails_with("", "MySQL Error 2002");
    assert!(minion().call(&Call::new("mysql.db_exists").arg("my_db")).is_err());
    let states = chunks(&[("service.running", "mariadb", ""), ("mysql_user.absent", "nobody", "")]);
    assert_eq!(run(&minion(), &states, true)[1].verdict, Verdict::Pending);
}
