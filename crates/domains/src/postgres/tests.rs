//! The states and functions against a real server, on a throwaway host.

use std::process::Command;

use fastrand::Rng;
use natron_model::{Call, Chunk, Functions, StateResult, Verdict};
use natron_testhost::{Image, on_test_host};
use natron_value::{Value, map};

use crate::testing::{Fate, TestMinion, Trial, attribute, change_of, chunk, minion_of, pick, run, sh};

const PROGRAMS: &str = "/usr/lib/postgresql/15/bin";
const LOG: &str = "/var/log/postgresql/postgresql-15-main.log";

const HOSTILE: [&str; 3] =
    ["a'b\"c\\'; DROP ROLE x; --", "é %_ :HOST :'USER' $$\n\\! touch /tmp/ran\n\\q", "-host=x y\\"];

/// Runs a statement through TCP as a role, which takes its password.
fn as_role(role: &str, password: &str, database: &str, sql: &str) -> Option<String> {
    let login = [("PGHOST", "127.0.0.1"), ("PGUSER", role), ("PGPASSWORD", password), ("PGDATABASE", database)];
    let mut psql = Command::new(format!("{PROGRAMS}/psql"));
    let output = psql.envs(login).env("PGCLIENTENCODING", "UTF8").args(["-wAtc", sql]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim_end_matches('\n').to_owned())
}

fn sql(database: &str, statements: &str) -> String {
    sh(&format!("runuser -u postgres -- {PROGRAMS}/psql -qAt -v ON_ERROR_STOP=1 {database} <<'END'\n{statements}\nEND"))
}

fn minion() -> TestMinion {
    let mut minion = minion_of("Debian");
    minion.facts.opts = map! { "postgres.bins_dir" => PROGRAMS };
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
    let shared = "SELECT * FROM pg_authid ORDER BY 1; SELECT * FROM pg_auth_members ORDER BY 1, 2;
        SELECT * FROM pg_tablespace ORDER BY 1; SELECT datname, datdba, datacl, dattablespace FROM pg_database ORDER BY 1;";
    let own = "SELECT * FROM pg_namespace ORDER BY 1; SELECT * FROM pg_extension ORDER BY 1;
        SELECT relname, relacl FROM pg_class WHERE oid > 16000 ORDER BY 1;";
    let databases = sql("postgres", "SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY 1;");
    databases.lines().map(|database| sql(database, own)).chain([sql("postgres", shared)]).collect()
}

const SITE: [(&str, &str, &str); 7] = [
    ("postgres_group.present", "staff", ""),
    ("postgres_user.present", "app", "password: pencil, groups: staff, valid_until: '2099-01-02'"),
    ("postgres_database.present", "shop", "owner: app, encoding: UTF-8, template: template0"),
    ("postgres_schema.present", "sales", "dbname: shop, owner: app"),
    (
        "postgres_privileges.present",
        "staff",
        "object_name: sales, object_type: schema, privileges: [usage], maintenance_db: shop",
    ),
    ("postgres_privileges.present", "app", "object_name: shop, object_type: database, privileges: [ALL]"),
    ("postgres_extension.present", "citext", "schema: sales, maintenance_db: shop"),
];

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let role = pick(rng, &["ann", "bob"]);
    let database = pick(rng, &["postgres", "new", "new"]);
    let verb = pick(rng, &["present", "present", "absent"]);
    let grant = |rng: &mut Rng, object: &str, privileges: &[&str]| {
        let option = if verb == "present" { pick(rng, &["", "grant_option: true"]) } else { "" };
        let arguments =
            format!("{object}, privileges: [{}], maintenance_db: {database}, {option}", pick(rng, privileges));
        chunk(id, &format!("postgres_privileges.{verb}"), role, &arguments)
    };
    match rng.usize(..11) {
        0 | 1 => {
            let options =
                ["password: a", "password: b, encrypted: md5", "createdb: true", "password: false", "groups: crew"];
            chunk(id, "postgres_user.present", role, pick(rng, &options))
        }
        2 => chunk(id, "postgres_database.present", "new", &format!("owner: {role}")),
        3 => chunk(id, &format!("postgres_database.{verb}"), "new", ""),
        4 => chunk(id, "postgres_schema.present", "extra", &format!("dbname: {database}, owner: {role}")),
        5 => chunk(
            id,
            &format!("postgres_extension.{verb}"),
            pick(rng, &["isn", "none"]),
            &format!("maintenance_db: {database}"),
        ),
        6 => grant(rng, "object_type: schema, object_name: extra", &["usage", "all"]),
        7 => grant(rng, "object_type: database, object_name: new", &["connect", "all"]),
        8 => grant(rng, "object_type: group, object_name: crew", &[""]),
        9 => grant(rng, "object_type: table, object_name: one", &["select", "all"]),
        _ => grant(rng, "object_type: table, object_name: ALL", &["select", "select, insert"]),
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs() {
    on_test_host(Image::Servers, || {
        let minion = &minion();
        let site = chunks(&[&[("pkg.installed", "postgresql", "refresh: false")], &SITE[..]].concat());
        let previews = run(minion, &site, true);
        let results = run(minion, &site, false);
        for (preview, result) in previews.iter().zip(&results) {
            assert_ne!(result.verdict, Verdict::Failed, "{result:?}");
            assert_eq!(Fate::predicted(preview), Fate::actual(result), "{preview:?}\n{result:?}");
        }
        Trial { seed: 0, minion, chunks: &site[1..], snapshot: &snapshot }.check_at_rest();

        let teardown = chunks(&[
            ("postgres_extension.absent", "citext", "maintenance_db: shop"),
            ("postgres_schema.absent", "sales", "dbname: shop"),
            ("postgres_database.absent", "shop", ""),
            ("postgres_user.absent", "app", ""),
            ("postgres_group.absent", "staff", ""),
        ]);
        for chunks in [&teardown, &site[1..]] {
            let trial = Trial { seed: 0, minion, chunks, snapshot: &snapshot };
            assert!(trial.preview_and_apply().iter().all(|preview| Fate::predicted(preview) != Fate::Fails));
            trial.check_at_rest();
        }

        sql("postgres", "DROP DATABASE shop; CREATE ROLE crew; CREATE TABLE one (); CREATE TABLE two ();");
        for seed in 0..5 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..14).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[13..], snapshot: &snapshot }.check_at_rest();
            sql("postgres", "DROP DATABASE IF EXISTS new;");
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_real_server_takes_what_is_asked_for() {
    on_test_host(Image::Servers, || {
        sh("apt-get install -qy postgresql");
        hostile_values_stay_data();
        passwords_work_and_stay_secret();
        objects_are_altered();
        functions_answer();
        a_server_that_does_not_answer_is_an_error();
    });
}

fn hostile_values_stay_data() {
    for text in HOSTILE {
        let quoted = serde_json::to_string(text).unwrap();
        changes_once("postgres_user.present", text, &format!("password: {quoted}"));
        changes_once(
            "postgres_database.present",
            text,
            &format!("owner: {quoted}, encoding: utf8, template: template0"),
        );
        changes_once("postgres_schema.present", text, &format!("dbname: {quoted}"));
        let privilege =
            format!("object_name: {quoted}, object_type: schema, privileges: ALL, maintenance_db: {quoted}");
        changes_once("postgres_privileges.present", text, &privilege);
        assert_eq!(as_role(text, text, text, "SELECT current_schema").as_deref(), Some(text));
        changes_once("postgres_privileges.absent", text, &privilege);
        changes_once("postgres_database.absent", text, "");
        changes_once("postgres_user.absent", text, "");
    }
    assert!(!std::path::Path::new("/tmp/ran").exists());
}

fn passwords_work_and_stay_secret() {
    sql("postgres", "ALTER SYSTEM SET log_statement = 'all'; SELECT pg_reload_conf();");
    sh(&format!(
        r#"mkdir /spy; touch /spy/calls; chmod 666 /spy/calls
        printf '#!/bin/sh\necho "$@" >>/spy/calls\nexec {PROGRAMS}/psql "$@"\n' >/spy/psql; chmod +x /spy/psql"#
    ));
    let mut minion = minion();
    minion.facts.opts.insert("postgres.bins_dir", "/spy");
    let as_admin = "db_host: 127.0.0.1, db_user: admin, db_password: hush-1";
    let states = chunks(&[
        ("postgres_user.present", "admin", "password: hush-1, superuser: true".to_owned()),
        ("postgres_user.present", "app", format!("password: hush-2, {as_admin}")),
        // SASLprep makes "fi" of this ligature.
        ("postgres_user.present", "app", "password: hush-\u{fb01}".to_owned()),
        ("postgres_user.present", "pg_reserved", "password: hush-4".to_owned()),
    ]);
    assert_eq!(run(&minion, &states, true)[1].verdict, Verdict::Pending);
    let results = run(&minion, &states, false);
    let fates: Vec<_> = results.iter().map(Fate::actual).collect();
    assert_eq!(fates, [Fate::Changes, Fate::Changes, Fate::Changes, Fate::Fails], "{results:?}");
    for seen in [format!("{results:?}"), sh("cat /spy/calls"), sh(&format!("cat {LOG}"))] {
        assert!(!seen.is_empty() && !seen.contains("hush") && !seen.contains("SCRAM-SHA-256$"), "{seen}");
    }
    assert!(as_role("app", "hush-\u{fb01}", "postgres", "SELECT").is_some());
    assert!(as_role("app", "hush-2", "postgres", "SELECT").is_none());

    for method in ["md5", "scram-sha-256"] {
        sql("postgres", &format!("SET password_encryption = '{method}'; ALTER ROLE app PASSWORD 'own';"));
        assert_eq!(Fate::actual(&apply("postgres_user.present", "app", "password: own")), Fate::Rests);
    }
    assert_eq!(Fate::actual(&apply("postgres_user.present", "app", "default_password: other")), Fate::Rests);
    assert_eq!(
        Fate::actual(&apply("postgres_user.present", "app", "password: own, refresh_password: true")),
        Fate::Changes
    );
    changes_once("postgres_user.present", "app", "createroles: true, valid_until: '2099-01-01 12:00+02'");
    changes_once("postgres_group.present", "made_by_app", "db_host: 127.0.0.1, db_user: app, db_password: own");
}

fn objects_are_altered() {
    sh("install -d -o postgres '/srv/a b'");
    changes_once("postgres_tablespace.present", "fast", "directory: /srv/a b/, options: {seq_page_cost: 0.5}");
    changes_once(
        "postgres_tablespace.present",
        "fast",
        "directory: /srv/a b, owner: app, options: {random_page_cost: 2}",
    );
    changes_once("postgres_database.present", "shop", "db_host: false, db_port: false");
    let result = apply("postgres_database.present", "shop", "owner: admin");
    let change = change_of(&result, "postgres_database");
    assert_eq!([&change.before, &change.after].map(|state| attribute(state, "owner")), ["postgres", "admin"]);
    sql(
        "shop",
        "CREATE SCHEMA s; CREATE TABLE s.t (id serial PRIMARY KEY); CREATE VIEW v AS SELECT 1; CREATE TYPE mood AS ENUM ();
        CREATE SEQUENCE loose; CREATE FUNCTION f(int) RETURNS int RETURN 1;",
    );
    for object in [
        "object_type: function, object_name: f(int), privileges: [execute]",
        "object_type: sequence, object_name: ALL, prepend: s, privileges: [ALL]",
        "object_type: language, object_name: plpgsql, privileges: [usage]",
        "object_type: tablespace, object_name: fast, privileges: [create]",
    ] {
        changes_once("postgres_privileges.present", "made_by_app", &format!("{object}, maintenance_db: shop"));
        changes_once("postgres_privileges.absent", "made_by_app", &format!("{object}, maintenance_db: shop"));
    }
    changes_once("postgres_privileges.absent", "public", "object_type: database, object_name: shop, privileges: [ALL]");
    changes_once("postgres_database.present", "shop", "owner: app, owner_recurse: true, tablespace: fast");
    let use_all = "ALTER TABLE s.t ADD a int; DROP VIEW v; DROP TYPE mood; DROP SEQUENCE loose; DROP FUNCTION f";
    assert!(as_role("app", "own", "shop", use_all).is_some());

    let existing = apply("postgres_schema.present", "s", "dbname: shop, owner: made_by_app");
    assert_eq!(Fate::actual(&existing), Fate::Rests);
    assert!(existing.warnings[0].starts_with("The schema belongs to app"), "{existing:?}");

    changes_once("postgres_extension.present", "citext", "ext_version: 1.4, maintenance_db: shop");
    changes_once("postgres_extension.present", "citext", "ext_version: 1.6, schema: s, maintenance_db: shop");
    sql("shop", "CREATE TABLE people (email s.citext);");
    assert_eq!(apply("postgres_extension.absent", "citext", "maintenance_db: shop").verdict, Verdict::Failed);
    changes_once("postgres_extension.absent", "citext", "maintenance_db: shop, cascade: true");
    changes_once("postgres_database.absent", "shop", "");
    changes_once("postgres_tablespace.absent", "fast", "");

    changes_once(
        "postgres_cluster.present",
        "second",
        "version: 15, port: 5440, locale: C.UTF-8, data_checksums: true",
    );
    assert_eq!(apply("postgres_cluster.present", "second", "version: 15, port: 5441").verdict, Verdict::Failed);
    changes_once("postgres_cluster.absent", "second", "version: 15");
}

fn functions_answer() {
    let call = |function: &str, arguments: &[&str]| {
        let call =
            arguments.iter().fold(Call::new(format!("postgres.{function}")), |call, argument| call.arg(*argument));
        minion().call(&call).unwrap().value
    };
    let rows = call("psql_query", &["SELECT ':a;\\q' AS a, NULL AS b;"]);
    assert_eq!(rows, Value::from(vec![map! { "a" => ":a;\\q", "b" => "" }]));
    assert!(minion().call(&Call::new("postgres.psql_query").arg("SELECT '\0'")).is_err());
    assert_eq!(call("user_create", &["carol"]), true.into());
    assert_eq!(call("user_create", &["carol"]), false.into());
    assert_eq!(call("role_get", &["carol"]).get("can login"), Some(&true.into()));
    assert_eq!(call("privileges_grant", &["carol", "app", "group"]), true.into());
    assert_eq!(call("privileges_list", &["app", "group"]), map! { "carol" => false }.into());
    assert_eq!(call("user_remove", &["carol"]), true.into());
    assert_eq!(call("cluster_list", &[]), vec!["15/main"].into());
}

fn a_server_that_does_not_answer_is_an_error() {
    let fails_with = |login: &str, words: &str| {
        let states = chunks(&[
            ("postgres_user.absent", "nobody", login.to_owned()),
            ("postgres_database.present", "shop", login.to_owned()),
            ("postgres_schema.absent", "none", format!("dbname: postgres, {login}")),
        ]);
        for result in [true, false].into_iter().flat_map(|test| run(&minion(), &states, test)) {
            assert!(result.verdict == Verdict::Failed && result.comment.contains(words), "{result:?}");
        }
    };
    fails_with("db_host: 127.0.0.1, db_user: admin, db_password: wrong", "password authentication failed");
    sh("systemctl stop postgresql postgresql@15-main");
    fails_with("", "Is the server running");
    assert!(minion().call(&Call::new("postgres.user_exists").arg("app")).is_err());
    let states = chunks(&[("service.running", "postgresql", ""), ("postgres_user.absent", "nobody", "")]);
    assert_eq!(run(&minion(), &states, true)[1].verdict, Verdict::Pending);
}
