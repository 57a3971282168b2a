//! The HTTP API: its shapes, its limits, and a real client.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::http::{Api, FORM, credentials};
use crate::harness::*;

#[test]
fn a_session_works_in_each_format_and_outlives_the_master() {
    let api = Api::plan(&["web1"]).start();
    let login = api.stranger().send("POST", "/login", FORM, "username=pinger&password=pinger-password&eauth=file");
    let session = login.json()["return"][0].take();
    let token = session["token"].as_str().unwrap();
    login.has(&format!("X-Auth-Token: {token}")).has(&format!("Set-Cookie: session_id={token};")).has("HttpOnly");
    assert_eq!((&session["user"], &session["perms"]), (&json!("pinger"), &json!([{"web1": ["test.ping"]}])));

    api.fleet.master.restart();
    api.fleet.wait_up(&["web1"]);
    let client = api.stranger().header("Cookie", &format!("theme=dark; session_id={token}"));
    let answer = client.send("POST", "/", FORM, "client=local&tgt=web1&fun=test.ping");
    assert_eq!(answer.json(), json!({"return": [{"web1": true}]}));
    let in_yaml = client.clone().header("Accept", "application/x-yaml");
    let answer = in_yaml.send("POST", "/", "application/x-yaml", "- {client: local, tgt: web1, fun: test.ping}");
    assert_eq!(answer.body, "return:\n- web1: true\n");
    let run = json!([{"client": "local", "tgt": "web1", "fun": "test.ping", "token": token}]);
    assert_eq!(api.stranger().post("/run", &run).returned(), json!({"web1": true}));
    api.stranger().post("/login", &json!({"token": token})).status(401);
    assert_eq!(api.fleet.master.files_holding(token), [""; 0]);

    client.post("/logout", &json!({})).status(200);
    client.local("web1", "test.ping", &[]).status(401);
}

#[test]
fn jobs_have_salts_shapes_and_failures_show() {
    let api = Api::plan(&["db1", "web1", "web2"]).start();
    api.fleet.minion("db1").stop();
    api.fleet.wait_down(&["db1"]);
    let admin = api.user("admin");
    let arguments = json!(["a", "b=1", {"__kwarg__": true, "c": 2}]);
    let echo = json!({"client": "local", "tgt": ["web1"], "tgt_type": "list", "fun": "test.arg", "arg": arguments, "kwarg": {"d": "3"}});
    let echoed = admin.post("/", &echo).returned();
    assert_eq!(echoed["web1"], json!({"args": ["a"], "kwargs": {"b": 1, "c": 2, "d": "3"}}));
    assert_eq!(admin.local("none*", "test.ping", &[]).returned(), json!({}));
    assert_eq!(admin.get("/minions/web2").returned()["web2"]["id"], "web2");

    let missing = json!({"client": "local", "tgt": "db1", "fun": "test.ping", "full_return": true, "timeout": 0.1});
    let missing = admin.post("/", &missing).has("Minion did not return. [Not connected]").json();
    assert_eq!((&missing["return"][0]["db1"]["retcode"], &missing["failed"]), (&json!(1), &json!(["db1"])));
    assert_eq!(admin.local("web1", "cmd.run", &["exit 3"]).json()["failed"], json!(["web1"]));
    let batch = admin.post("/", &json!({"client": "local_batch", "tgt": "web*", "fun": "test.ping", "batch": 1}));
    assert_eq!(batch.json(), json!({"return": [{"web1": true}, {"web2": true}]}));
    assert_eq!(admin.call("runner", "manage.down", &[]).returned(), json!(["db1"]));
    assert_eq!(admin.call("runner", "no.such", &[]).json()["failed"], json!(["no.such"]));

    // A minion that is still at work is in no list of returns, or a client that polls would take it for done.
    let waits = "until [ -e $HOST_DIR/go ]; do sleep 0.02; done; echo done";
    let started = admin.post("/minions", &json!({"tgt": "web1", "fun": "cmd.run", "arg": waits})).status(202).json();
    let jid = started["return"][0]["jid"].as_str().unwrap();
    let link = started["_links"]["jobs"][0]["href"].as_str();
    assert_eq!(admin.call("runner", "jobs.lookup_jid", &[jid]).returned(), json!({}));
    assert_eq!(admin.get(link.unwrap()).returned(), json!({}));
    assert_eq!(admin.call("runner", "jobs.print_job", &[jid]).returned()[jid]["Result"], json!({}));
    write(&api.fleet.minion("web1").host_path("go"), "");
    api.fleet.wait_for_standing(jid, "web1", "succeeded");
    let job = admin.get(link.unwrap()).json();
    assert_eq!((&job["return"], &job["info"][0]["User"]), (&json!([{"web1": "done"}]), &json!("admin")));
    assert_eq!(admin.get("/jobs").returned()[jid]["Function"], "cmd.run");
    admin.get("/jobs/20000101000000000000").status(404);
}

#[test]
fn keys_are_listed_changed_and_made() {
    let mut api = Api::plan(&[]).config("auto_accept: false").start();
    api.fleet.add_minion("web1").start();
    let admin = api.user("admin");
    wait_until("the key is pending", || admin.get("/keys").json()["return"]["minions_pre"] == json!(["web1"]));
    let accepted = admin.post("/", &json!({"client": "wheel", "fun": "key.accept", "match": "web*"})).returned();
    assert_eq!(
        (&accepted["data"]["return"], &accepted["data"]["success"]),
        (&json!({"minions": ["web1"]}), &json!(true))
    );
    assert_eq!(admin.get("/keys/web1").json()["return"], api.fleet.key(&["-f", "web1", "--out=json"]).json());

    let archive = admin.post("/keys", &json!({"mid": "web2"})).status(200).has("saltkeys-web2.tar").body;
    let private = archive.split('\0').find(|part| part.starts_with("-----BEGIN PRIVATE")).unwrap();
    let web2 = api.fleet.add_minion("web2");
    write(&web2.data_dir().join("minion.pem"), private);
    web2.start();
    api.fleet.wait_up(&["web1", "web2"]);
    admin.post("/keys", &json!({"mid": "web2"})).status(400).has("has a key");
    assert_eq!(api.fleet.master.files_holding(private.lines().nth(1).unwrap()), [""; 0]);

    admin.post("/", &json!({"client": "wheel", "fun": "key.delete_dict", "match": {"minions": ["web1"]}})).status(200);
    assert_eq!(
        admin.call("wheel", "key.list", &["accepted"]).returned()["data"]["return"],
        json!({"minions": ["web2"]})
    );
    let history = api.fleet.run_json(&["jobs.list_jobs", "search_function=*key.delete"]);
    let entries: Vec<_> = history.as_object().unwrap().values().map(|job| (&job["User"], &job["Arguments"])).collect();
    assert_eq!(entries, [(&json!("admin"), &json!([["web1"]]))]);
}

#[test]
fn bad_requests_are_refused_by_name() {
    let api = Api::plan(&[]).start();
    let admin = api.user("admin");
    let ping = |more: Json| {
        let mut command = json!({"client": "local", "tgt": "*", "fun": "test.ping"});
        command.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        admin.post("/", &command).status(400)
    };
    ping(json!({"client": "ssh"})).has("Invalid client specified: 'ssh'");
    ping(json!({"jid": "20000101000000000000"})).has("does not support the argument 'jid'");
    ping(json!({"tgt_typ": "grain"})).has("Did you mean 'tgt_type'");
    ping(json!({"tgt": "a and", "tgt_type": "compound"}));
    admin.send("POST", "/", "application/json", "[{").status(400).has("Invalid JSON");
    admin.send("POST", "/", "application/json", &"[".repeat(100_000)).status(400);
    admin.send("POST", "/", "text/yaml", &"[".repeat(100_000)).status(400);
    admin.send("POST", "/", "text/xml", "<a/>").status(406);
    admin.get("/run").status(405).has("Allow: POST");
    admin.get("/ws").status(404);

    let large = " ".repeat(3 << 20);
    api.stranger().send("POST", "/login", "application/json", &large).status(413).has("max_request_body_size");
    let chunked = "POST /run HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    let (head, _) = admin.open_raw(&format!("{chunked}{:x}\r\n{large}\r\n0\r\n\r\n", large.len()));
    assert!(head.starts_with("HTTP/1.1 413"), "{head}");
    admin.clone().header("Padding", &"x".repeat(100_000)).get("/jobs").status(431);
}

#[test]
fn settings_that_natron_lacks_stop_start_up_and_no_client_is_on_by_default() {
    let api = Api::plan(&[]);
    let overlay = api.fleet.master.dir.join("natron-master");
    for (yaml, reason) in [
        ("rest_cherrypy: {host: 127.0.0.1}", "needs 'ssl_crt' and 'ssl_key'"),
        ("rest_cherrypy: {host: 127.0.0.1, ssl_crt: master, ssl_key: master}", "master holds no certificate"),
        ("rest_cherrypy: {host: 127.0.0.1, disable_ssl: true, authorized_ips: [127.0.0.1]}", "has 'authorized_ips'"),
        ("external_auth: {rest: {ann: [.*]}}", "natron-master:1: 'external_auth' has the back end 'rest'"),
        ("external_auth: {file: {^filename: users}}", "`^filetype` 'text'"),
        ("external_auth: {file: {^filename: users, ^filetype: htpasswd}}", "users, the password file"),
        (
            "rest_cherrypy: {host: 127.0.0.1, disable_ssl: true, webhook_url: /jobs/new}",
            "overlaps with the route /jobs",
        ),
        ("rest_cherrypy: {host: 127.0.0.1, disable_ssl: true, webhook_disable_auth: 'no'}", "must be True or False"),
        ("publisher_acl: {ann: ['*']}", "wrong rule for 'ann'"),
    ] {
        write(&overlay, yaml);
        api.fleet.master.program("natron-master", &[]).output().exits(1).has(reason);
    }
    write(&overlay, "netapi_enable_clients:");
    api.start().user("admin").local("*", "test.ping", &[]).status(400).has("Client disabled: 'local'");
}

#[test]
fn clients_and_extras_that_natron_lacks_are_only_warned_of() {
    let extras = "netapi_enable_clients: [local, ssh]\nrest_cherrypy: {websockets: true}";
    let api = Api::plan(&[]).config(extras).start();
    let admin = api.user("admin");
    let log = read(&api.fleet.master.dir.join("log"));
    assert!(log.contains("has 'ssh'") && log.contains("has 'websockets'"), "{log}");
    admin.call("ssh", "test.arg", &[]).status(400).has("'ssh'");
    admin.local("*", "test.ping", &[]).status(200);
}

#[test]
fn tokens_end_with_their_time_and_with_their_user() {
    let api = Api::plan(&[]).start();
    let admin = api.user("admin");
    let web = api.user("web");
    let events = web.events("/events");
    let file = api.fleet.master.dir.join("htpasswd");
    let others: Vec<_> = read(&file).lines().filter(|line| !line.starts_with("web:")).map(str::to_owned).collect();
    write(&file, &others.join("\r\n"));
    web.get("/jobs").status(401);
    assert_eq!(events.count(), 0);
    admin.get("/jobs").status(200);

    api.fleet.master.configure("token_expire: 0.2");
    api.fleet.master.restart();
    let brief = api.user("admin");
    wait_until("the token has expired", || brief.get("/jobs").code() == 401);
    admin.get("/jobs").status(200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_token_works_on_every_master_of_a_database_and_waits_out_its_absence() {
    let database = postgres::Postgres::started();
    let [one, other] =
        [&["web1"][..], &[]].map(|ids| Api::plan(ids).config(&format!("database: {}", database.url())).start());
    let token = one.token("admin");
    let [here, there] = [&one, &other].map(|api| api.stranger().header("X-Auth-Token", &token));
    other.fleet.wait_up(&["web1"]);
    assert_eq!(there.local("web1", "test.ping", &[]).returned(), json!({"web1": true}));
    let finger =
        |client: &http::Client| client.call("wheel", "key.finger_master", &[]).returned()["data"]["return"].take();
    assert!(finger(&here)["local"].is_object() && finger(&here) == finger(&there));
    there.post("/keys", &json!({"mid": "web2"})).status(200);
    wait_until("both have the key", || here.get("/keys").json()["return"]["minions"] == json!(["web1", "web2"]));
    assert!(!database.has_ever_held(&token));

    database.stop();
    there.local("web1", "test.ping", &[]).status(503).lacks("postgres");
    other.stranger().post("/login", &credentials("admin")).status(503);
    database.start();
    wait_until("the token can be ended", || here.post("/logout", &json!({})).code() != 503);
    wait_until("it has ended on the other master", || there.get("/jobs").code() == 401);
}

#[test]
fn guessing_is_limited_on_every_way_in() {
    let api = Api::plan(&[]).start();
    let stranger = api.stranger();
    let wrong = json!({"username": "admin", "password": "a-guess", "eauth": "file"});
    for path in ["/login", "/run", "/keys", "/token"] {
        stranger.post(path, &wrong).status(401);
    }
    let basic = format!("Basic {}", BASE64_STANDARD.encode("admin:a-guess"));
    api.stranger().header("Authorization", &basic).get("/metrics").status(401);
    stranger.post("/login", &credentials("admin")).status(429).has("Retry-After");
    stranger.post("/login", &credentials("web")).status(200);
    assert_eq!(api.fleet.master.files_holding("a-guess"), [""; 0]);
}

#[test]
fn a_scraper_gets_metrics_and_a_stalled_subscriber_holds_nothing_up() {
    let api = Api::plan(&["web1"]).start();
    let admin = api.user("admin");
    let scraper = BASE64_STANDARD.encode("scraper:scraper-password");
    api.fleet.state("fine.sls", "a: test.nop");
    admin.local("web1", "state.apply", &["fine"]).status(200);
    let page = api.stranger().header("Authorization", &format!("Basic {scraper}")).get("/metrics").status(200);
    let page = page.has("natron_minions{state=\"connected\"} 1\n").has("natron_jobs_total 1\n");
    let page = page.has("natron_job_results_total{state=\"succeeded\"} 1\n").has("natron_jobs_active 0\n");
    page.has("natron_compile_seconds_bucket{le=\"+Inf\"}").lacks("natron_compile_seconds_count 0").lacks("web1");

    let _stalled = admin.events("/events");
    let large = json!({"client": "runner", "fun": "event.send", "tag": "large", "data": {"text": "x".repeat(900_000)}});
    for _ in 0..12 {
        assert_eq!(admin.post("/", &large).returned(), true);
    }
    assert_eq!(admin.local("web1", "test.ping", &[]).returned(), json!({"web1": true}));
}

#[test]
#[ignore = "needs openssl, and salt-pepper in target/pepper"]
fn pepper_works_over_tls() {
    let api = Api::plan(&["db1", "web1"]);
    let make =
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt";
    let folder = api.fleet.master.dir.clone();
    assert!(Command::new("openssl").args(make.split(' ')).current_dir(&folder).output().unwrap().status.success());
    let api = api.config("rest_cherrypy: {disable_ssl: false, ssl_crt: crt, ssl_key: key}").start();
    let pepper = |user: &str, args: &[&str]| {
        let mut program = Program::new("pepper", &api.fleet.path(""), args);
        program.command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("target/pepper/bin/pepper"));
        program.command.env_clear().env("HOME", &folder).env("SSL_CERT_FILE", folder.join("crt")).args(args);
        program.command.args(["-u", &format!("https://127.0.0.1:{}", api.port), "-a", "file", "--username", user]);
        program.command.args(["--password", &format!("{user}-password")]);
        program.output()
    };
    let returned = |args: &[&str]| pepper("admin", args).ok().json()["return"].take();
    assert_eq!(returned(&["*", "test.ping"])[0]["db1"]["ret"], true);
    assert_eq!(returned(&["--run-uri", "-G", "id:web1", "test.echo", "text=hi"])[0]["web1"]["ret"], "hi");
    assert_eq!(returned(&["--batch", "1", "*", "test.ping"]), json!([{"db1": true}, {"web1": true}]));
    assert_eq!(returned(&["--client=local_async", "web*", "test.ping"])[0]["minions"], json!(["web1"]));
    assert_eq!(returned(&["--client=runner", "manage.up", "tgt=db*"])[0]["data"]["return"], json!(["db1"]));
    assert_eq!(returned(&["--client=wheel", "key.list_all"])[0]["data"]["return"]["minions"], json!(["db1", "web1"]));
    pepper("admin", &["--fail-if-incomplete", "web1", "cmd.run", "sleep 0.5; echo late"])
        .ok()
        .has("\"web1\": \"late\"");
    pepper("pinger", &["*", "test.ping"]).exits(1).has("Authentication denied");
}
