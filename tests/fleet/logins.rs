//! Logins with LDAP, and the tokens of the command line. Those with PAM are in `tests/systemd`.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;

use crate::harness::http::{Api, Client, Response, credentials};
use crate::harness::postgres::Postgres;
use crate::harness::slapd::Slapd;
use crate::harness::{Json, json, write};

/// Each group has a rule of its own, which shows in a login's `perms`.
const RULES: &str = "
external_auth:
  ldap:
    '*': [default]
    Intern: [intern]
    admin: []
    web: [test.ping, '@runner']
    posix%: [posix, test.ping]
    NAMED%: [named]
    windows%: [windows]
    Self-Made%: [self_made]
";

const SEARCHING: &str = "
auth.ldap.basedn: dc=example
auth.ldap.binddn: uid=reader,ou=people,dc=example
auth.ldap.bindpw: reader-password
auth.ldap.filter: uid={{ username }}
";

const DIRECT: &str = "
auth.ldap.basedn: dc=example
auth.ldap.binddn: uid={{username}},ou=people,dc=example
";

/// Each user has the password `NAME-password`, in lower case.
fn directory() -> Slapd {
    let dn = |name: &str| format!("uid={},ou=people,dc=example", name.replace(',', "\\,"));
    let mut entries = vec!["dn: dc=example\nobjectClass: domain\ndc: example".to_owned()];
    entries.extend(["people", "Groups"].map(|ou| format!("dn: ou={ou},dc=example\nobjectClass: organizationalUnit")));
    for name in ["Ann", "doe, jo (*)", "intern", "admin", "web", "reader", "twin"] {
        let memberships = if name == "Ann" { "\nmemberOf: cn=named,ou=Groups,dc=example" } else { "" };
        entries.push(format!(
            "dn: {}\nobjectClass: inetOrgPerson\nobjectClass: extensibleObject\nuid: {name}\nsAMAccountName: {name}\n\
             cn: self-made\nsn: x\ngivenName: alias of {name}\nuserPassword: {}-password{memberships}",
            dn(name),
            name.to_lowercase()
        ));
    }
    let members = format!("member: {}\nmember: {}", dn("ann"), dn("doe, jo (*)"));
    entries.extend([
        "dn: uid=twin,dc=example\nobjectClass: account\nuid: twin".to_owned(),
        "dn: cn=posix,ou=Groups,dc=example\nobjectClass: posixGroup\ngidNumber: 5000\nmemberUid: Ann".to_owned(),
        format!("dn: cn=named,ou=Groups,dc=example\nobjectClass: groupOfNames\n{members}"),
        format!("dn: cn=windows,dc=example\nobjectClass: group\n{members}"),
    ]);
    Slapd::with(&(entries.join("\n\n") + "\n"))
}

fn plan(minions: &[&str], port: u16, settings: &str) -> Api {
    let address = format!("auth.ldap.server: 127.0.0.1\nauth.ldap.port: '{port}'");
    Api::plan(minions).config(RULES).config(&address).config(settings)
}

fn log_in(api: &Api, name: &str, password: &str) -> Response {
    api.stranger().post("/login", &json!({"eauth": "ldap", "username": name, "password": password}))
}

fn session(api: &Api, name: &str) -> Json {
    log_in(api, name, &format!("{}-password", name.to_lowercase())).returned()
}

fn with_token(api: &Api, session: &Json) -> Client {
    api.stranger().header("X-Auth-Token", session["token"].as_str().unwrap())
}

fn reconfigure(api: &Api, settings: &str) {
    write(&api.fleet.master.dir.join("natron-master"), settings);
    api.fleet.master.restart();
}

#[test]
#[ignore = "needs slapd"]
fn only_a_users_own_name_and_password_get_their_rules() {
    let directory = directory();
    for settings in [SEARCHING, DIRECT] {
        let api = plan(&[], directory.port, settings).start();
        assert_eq!(session(&api, "ann")["perms"], json!(["default", "posix", "test.ping"]));
        assert_eq!(session(&api, "doe, jo (*)")["perms"], json!(["default"]));
        for spelling in ["intern", "INTERN", " Intern  ", "ｉntern"] {
            assert_eq!(log_in(&api, spelling, "intern-password").returned()["perms"], json!(["intern"]));
        }
        for (name, password) in [
            ("ann", "a-guess"),
            ("ann", ""),
            ("ann", "ann-password\0"),
            ("ann", "reader-password"),
            ("", "ann-password"),
            ("nobody", "ann-password"),
            ("an*", "ann-password"),
            ("ann)(uid=*", "ann-password"),
            ("\\61nn", "ann-password"),
            ("an\u{ad}n", "ann-password"),
            ("ann\n", "ann-password"),
            (&"a".repeat(10_000), "ann-password"),
        ] {
            log_in(&api, name, password).status(401).has("Could not authenticate");
        }
        log_in(&api, "twin", "twin-password").status(if settings == DIRECT { 200 } else { 401 });
        for secret in ["a-guess", "ann-password"] {
            assert_eq!(api.fleet.master.files_holding(secret), [""; 0]);
        }
        assert!(!api.fleet.master.log().contains("reader-password"));
    }
}

#[test]
#[ignore = "needs slapd"]
fn an_alias_logs_in_as_the_entrys_own_name() {
    let directory = directory();
    let settings = "auth.ldap.filter: '(|(uid={{ username }})(givenName={{ username }}))'\n\
                    publisher_acl_blacklist: {users: [intern]}";
    let api = plan(&[], directory.port, SEARCHING).config(settings).start();
    assert_eq!(log_in(&api, "alias of ann", "ann-password").returned()["user"], "ann");
    log_in(&api, "alias of intern", "intern-password").status(401).has("publisher_acl_blacklist");
}

#[test]
#[ignore = "needs slapd"]
fn no_spelling_gets_past_the_blacklist_or_the_throttle() {
    let directory = directory();
    let api = plan(&[], directory.port, SEARCHING).config("publisher_acl_blacklist: {users: [In.+n, 'ldap:admin']}");
    let api = api.start();
    log_in(&api, "iNTERN ", "intern-password").status(401).has("publisher_acl_blacklist");
    log_in(&api, "admin", "admin-password").status(401).has("publisher_acl_blacklist");
    api.stranger().post("/login", &credentials("admin")).status(200);

    let spellings = ["ann", "Ann", "ANN", " ann", "ann  ", "aNn", "anN", "ａnn"];
    let mut codes = std::thread::scope(|scope| {
        let api = &api;
        spellings
            .map(|name| scope.spawn(move || log_in(api, name, "a-guess").code()))
            .map(|guess| guess.join().unwrap())
    });
    codes.sort();
    assert_eq!(codes, [401, 401, 401, 401, 401, 429, 429, 429]);
    log_in(&api, "ann", "ann-password").status(429);
}

#[test]
#[ignore = "needs slapd"]
fn groups_are_found_in_each_kind_of_directory() {
    let directory = directory();
    let api = plan(&[], directory.port, SEARCHING).start();
    let by_dn = "auth.ldap.accountattributename: member\nauth.ldap.groupclass: groupOfNames";
    let freeipa = "auth.ldap.freeipa: true\nauth.ldap.accountattributename: member\n\
                   auth.ldap.group_basedn: ou=Groups,dc=example\n\
                   auth.ldap.group_filter: (member=uid={{ username }},ou=people,dc=example)";
    let windows = "auth.ldap.activedirectory: true\nauth.ldap.filter: ''";
    for (settings, rule) in [(by_dn, "named"), (freeipa, "named"), (windows, "windows")] {
        reconfigure(&api, settings);
        for name in ["ann", "Doe, Jo (*)"] {
            assert_eq!(session(&api, name)["perms"], json!(["default", rule]), "{settings}");
        }
        assert_eq!(session(&api, "reader")["perms"], json!(["default"]), "{settings}");
    }

    reconfigure(&api, "auth.ldap.groupou: people\nauth.ldap.accountattributename: uid\nauth.ldap.groupclass: person");
    assert_eq!(session(&api, "ann")["perms"], json!(["default", "named"]));
    reconfigure(&api, "auth.ldap.groupou: missing");
    log_in(&api, "ann", "ann-password").status(503);
    api.fleet.master.wait_for_log("cannot search under 'ou=missing,dc=example'");
}

#[test]
#[ignore = "needs slapd"]
fn no_password_goes_to_a_server_whose_certificate_is_wrong() {
    let directory = directory();
    let api = plan(&[], directory.port, DIRECT).start();
    api.fleet.master.wait_for_log("unencrypted");
    let ldaps = format!("auth.ldap.tls: true\nauth.ldap.port: {}", directory.tls_port);
    let trust = format!("auth.ldap.ca_bundle: {}", directory.certificate().display());
    let ways = [&ldaps, "auth.ldap.starttls: true"];
    for way in ways {
        for settings in [way.to_owned(), format!("{way}\n{trust}\nauth.ldap.server: localhost")] {
            reconfigure(&api, &settings);
            log_in(&api, "ann", "ann-password").status(503).lacks("127.0.0.1");
        }
    }
    let log = api.fleet.master.log();
    for flaw in ["certificate is not trusted", "certificate is not valid for localhost"] {
        assert_eq!(log.matches(flaw).count(), 2, "{log}");
    }
    assert!(!directory.log().contains(" BIND "));
    for way in ways {
        for check in [&trust, "auth.ldap.no_verify: true"] {
            reconfigure(&api, &format!("{way}\n{check}"));
            session(&api, "ann");
        }
    }
    let log = directory.log();
    let binds: Vec<_> = log.lines().filter(|line| line.contains("mech=SIMPLE")).collect();
    assert!(binds.len() >= 4 && !binds.iter().any(|line| line.ends_with(" ssf=0")), "{log}");
}

#[test]
#[ignore = "needs slapd"]
fn a_token_keeps_its_groups_and_namesakes_are_different_users() {
    let mut directory = directory();
    let api = plan(&["web1"], directory.port, SEARCHING);
    api.fleet.state("nothing.sls", "a: test.nop");
    api.fleet.pillar("top.sls", "base: {'*': [own]}");
    api.fleet.pillar("own.sls", "shown: {{ 'auth.ldap.bindpw' in opts }}\nbase: {{ opts['auth.ldap.basedn'] }}");
    let api = api.start();
    assert_eq!(api.fleet.natron_json(&["web1", "pillar.items"])["web1"], json!({"shown": false, "base": "dc=example"}));
    let [ann, web] = ["ann", "web"].map(|name| with_token(&api, &session(&api, name)));
    let login = ["-a", "ldap", "--username", "Ann", "--password", "ann-password"];
    api.fleet.natron(&[&login[..], &["web1", "test.ping"]].concat()).ok();
    api.fleet.run(&["jobs.list_jobs"]).ok().has("ldap:ann");

    web.call("runner", "state.orchestrate", &["nothing"]).status(200);
    web.get("/jobs").status(200).has("runner.state.orchestrate");
    api.user("web").get("/jobs").status(200).lacks("runner.state.orchestrate");

    directory.stop();
    api.fleet.master.restart();
    api.fleet.wait_up(&["web1"]);
    assert_eq!(ann.local("web1", "test.ping", &[]).returned(), json!({"web1": true}));
    ann.local("web1", "cmd.run", &["true"]).status(401);
    reconfigure(&api, "external_auth: null");
    web.get("/jobs").status(401);
}

#[test]
#[ignore = "needs slapd and PostgreSQL"]
fn a_token_has_its_groups_on_every_master() {
    let directory = directory();
    let database = Postgres::started();
    let [one, other] = [&["web1"][..], &[]]
        .map(|ids| plan(ids, directory.port, DIRECT).config(&format!("database: {}", database.url())).start());
    other.fleet.wait_up(&["web1"]);
    let ann = with_token(&other, &session(&one, "ann"));
    assert_eq!(ann.local("web1", "test.ping", &[]).returned(), json!({"web1": true}));
}

#[test]
#[ignore = "needs slapd"]
fn the_next_server_is_tried_and_a_wrong_service_password_is_no_users_fault() {
    let mut stopped = directory();
    let directory = directory();
    stopped.stop();
    let uri = format!("auth.ldap.uri: ldap://127.0.0.1:{} ldap://127.0.0.1:{}/", stopped.port, directory.port);
    let api = plan(&[], stopped.port, SEARCHING).config(&uri).start();
    session(&api, "ann");
    reconfigure(&api, "auth.ldap.bindpw: out-of-date");
    for _ in 0..6 {
        log_in(&api, "ann", "ann-password").status(503);
    }
    let log = api.fleet.master.log();
    assert!(log.contains("cannot bind with 'auth.ldap.binddn'") && !log.contains("out-of-date"), "{log}");
}

#[test]
fn a_server_that_is_silent_or_talks_nonsense_fails_only_its_logins() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let api = plan(&[], server.local_addr().unwrap().port(), DIRECT).start();
    // An empty message, and a result without its fields.
    for answer in [&b"\x30\x00"[..], b"\x30\x05\x02\x01\x01\x61\x00"] {
        std::thread::scope(|scope| {
            let login = scope.spawn(|| log_in(&api, "ann", "ann-password"));
            let (mut connection, _) = server.accept().unwrap();
            api.stranger().post("/login", &credentials("admin")).status(200);
            connection.write_all(answer).unwrap();
            login.join().unwrap().status(503);
        });
    }
    reconfigure(&api, "auth.ldap.timeout: 0.5");
    log_in(&api, "ann", "ann-password").status(503).has("cannot check logins with ldap");
    api.fleet.master.wait_for_log("there was no answer");
}

#[test]
fn settings_that_could_not_work_or_would_be_unsafe_stop_start_up() {
    let api = plan(&[], 1, SEARCHING);
    for (yaml, reason) in [
        ("auth.ldap.anonymous: true", "natron-master:1: 'auth.ldap.anonymous' is not supported"),
        ("auth.ldap.auth_by_group_membership_only: true", "always checks a user's password"),
        ("auth.ldap.minion_stripdomains: [example]", "'auth.ldap.minion_stripdomains' is not supported"),
        ("auth.ldap.bindpw: ''", "'auth.ldap.binddn' must hold {{ username }}"),
        ("auth.ldap.bindpw: [reader-password]", "'auth.ldap.bindpw' must be text"),
        ("auth.ldap.binddn: uid={{ username }}", "cannot go with 'auth.ldap.bindpw'"),
        ("auth.ldap.filter: uid=ann", "'auth.ldap.filter' must find"),
        ("auth.ldap.filter: uid={{ username | lower }}", "no other Jinja"),
        ("auth.ldap.filter: (&(uid={{ username }})", "is not an LDAP filter"),
        ("auth.ldap.tls: true\nauth.ldap.starttls: true", "'auth.ldap.starttls' cannot go with"),
        ("auth.ldap.tls: true\nauth.ldap.uri: ldap://127.0.0.1", "'auth.ldap.uri' has ldap://"),
        ("auth.ldap.uri: ldap:///", "ldap://HOST:PORT"),
        ("auth.ldap.freeipa: true", "needs 'auth.ldap.group_basedn'"),
        ("auth.ldap.ca_bundle: missing.pem", "missing.pem"),
        ("external_auth: {ldap: {ann: [{'ldap(ou=web)': [.*]}]}}", "does not look up minions by 'ldap(ou=web)'"),
    ] {
        write(&api.fleet.master.dir.join("natron-master"), yaml);
        api.fleet.master.program("natron-master", &[]).output().exits(1).has(reason).lacks("reader-password");
    }
}

#[test]
fn a_saved_token_stands_in_for_the_password() {
    let api = Api::plan(&["db1", "web1"]).start();
    let home = tempfile::tempdir().unwrap();
    let run = |name: &str, line: &str| {
        let mut program = api.fleet.master.program(name, &line.split(' ').collect::<Vec<_>>());
        program.command.env("HOME", home.path());
        program.output()
    };
    let file = home.path().join(".natron_token");
    run("natron", "-T -a file --username web --password wrong web1 test.ping").exits(1);
    assert!(!file.exists());
    run("natron", "-T -a file --username web --password web-password web1 test.ping").ok();
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    run("natron", "-a file web1 test.ping").ok();
    run("natron", "-a file db1 test.ping").exits(1).has("web may not");
    run("natron-run", "-a file --username web jobs.list_jobs").ok().has("test.ping");
    run("natron", "-a file --username admin --password admin-password db1 test.ping").ok();
    run("natron", "db1 test.ping").ok();
    run("natron", "-a pam --username web --password web-password web1 test.ping")
        .exits(1)
        .has("`external_auth`: 'file'");

    write(&api.fleet.master.dir.join("htpasswd"), "");
    run("natron", "-a file web1 test.ping").exits(1).has(".natron_token").has("unknown or has expired");
}
