//! What web clients of salt-api and outside services need: their files, calls in the background, and webhooks.

use crate::harness::http::{Api, FORM, credentials};
use crate::harness::*;

#[test]
fn a_web_client_gets_its_files_and_everything_that_it_asks_for() {
    let settings = "rest_cherrypy: {app: gui/index.html, static: gui/static}\n\
                    saltgui_show_grains: [os]\nnodegroups: {web: 'web*'}\nsome_module.key: Zq-hidden-1";
    let api = Api::plan(&["db1", "web1"]).config(settings);
    write(&api.fleet.master.dir.join("gui/index.html"), "<p>the client");
    write(&api.fleet.master.dir.join("gui/static/scripts/main.js"), "start()");
    let api = api.start();
    let browser = api.stranger().header("Accept", "text/html,*/*");
    for path in ["/", "/app", "/app/minions", "/jobs"] {
        browser.get(path).status(200).has("<p>the client").has("text/html");
    }
    api.stranger().get("/").has("Welcome");
    browser.get("/static/scripts/main.js").status(200).has("start()").has("text/javascript");
    for path in ["/static/../../htpasswd", "/static/%2e%2e/%2e%2e/htpasswd", "/static/scripts"] {
        browser.get(path).status(404).lacks("admin");
    }

    let login = api.stranger().send("POST", "/login", "text/plain", &credentials("web").to_string()).status(200);
    let web = api.stranger().header("Cookie", login.header("Set-Cookie").split(';').next().unwrap());
    let mut events = web.events("/events");
    let wheel = |function| web.call("wheel", function, &[]).returned()["data"]["return"].take();
    assert_eq!(wheel("minions.connected"), json!(["web1"]));
    let values = wheel("config.values");
    assert_eq!((&values["saltgui_show_grains"], &values["nodegroups"]), (&json!(["os"]), &json!({"web": "web*"})));
    assert!(values.get("external_auth").is_none() && !values.to_string().contains("Zq-"), "{values}");
    assert!(web.get("/stats").status(200).json()["CherryPy Applications"]["Total Requests"].as_u64() > Some(8));

    let expected = json!(["web1"]);
    for (client, function, arguments) in
        [("runner_async", "manage.up", &["web*"][..]), ("wheel_async", "minions.connected", &[])]
    {
        let started = web.call(client, function, arguments).returned();
        let tag = format!("{}/ret", started["tag"].as_str().unwrap());
        assert_eq!(events.find(|event| event["tag"] == tag).unwrap()["data"]["return"], expected);
        let job = web.call("runner", "jobs.lookup_jid", &[started["jid"].as_str().unwrap()]).returned();
        assert_eq!(job.as_object().unwrap().values().collect::<Vec<_>>(), [&expected]);
    }
    web.call("runner_async", "no.such", &[]).status(401);
    api.user("admin").call("wheel_async", "key.gen_accept", &["new"]).status(400).has("private key");
    api.user("pinger").call("runner_async", "manage.up", &[]).status(401);

    // A page on another port of the same host gets the cookie sent along.
    web.clone().header("Origin", "http://127.0.0.1:1").local("web1", "test.ping", &[]).status(403);
    web.clone().header("Host", "a:1").header("Origin", "http://a:1").local("web1", "test.ping", &[]).status(200);
}

/// Its reaction checks a shared secret, as is usual, and passes it on to a job.
fn hooked(settings: &str) -> Api {
    let api = Api::plan(&["web1"]).config(settings).config("reactor: ['salt/netapi/hook/ci/*': ['salt://deploy.sls']]");
    let reaction = "{% if data.headers.get('X-Gitlab-Token', 'open') in ['Zq-hook-9931', 'open'] %}\n\
                    deploy:\n  local.cmd.run:\n    - tgt: web1\n    \
                    - arg: ['echo {{ data.post.ref }} {{ data.headers.get('X-Gitlab-Token', '') }} >> $HOST_DIR/deployed']\n{% endif %}";
    api.fleet.state("deploy.sls", reaction);
    api.start()
}

fn react_once_to_each(api: &Api) {
    let admin = api.user("admin");
    let mut events = admin.events("/events").filter(|event| event["tag"] == "salt/netapi/hook/ci/main");
    let hook = |token: &str, reference: &str| {
        let sender = admin.clone().header("x-gitlab-token", token);
        assert_eq!(
            sender.post("/hook/ci/main", &json!({"ref": reference})).status(200).json(),
            json!({"success": true})
        );
    };
    let deployed = |expected: &str| wait_until(expected, || api.fleet.minion("web1").host_file("deployed") == expected);
    hook("Zq-wrong-0000", "bad");
    hook("Zq-hook-9931", "v1");
    deployed("v1 Zq-hook-9931\n");
    admin.send("POST", "/hook/ci/main", FORM, "ref=1.10").status(200);
    deployed("v1 Zq-hook-9931\n1.10\n");

    let data = events.nth(1).unwrap()["data"].take();
    assert_eq!((&data["post"], &data["body"]), (&json!({"ref": "v1"}), &json!(r#"{"ref":"v1"}"#)));
    assert_eq!((&data["headers"]["X-Gitlab-Token"], data["headers"].get("X-Auth-Token")), (&json!("**********"), None));
    assert_eq!(api.fleet.master.files_holding("Zq-hook-9931"), ["deploy.sls"; 0]);
}

#[test]
fn a_webhook_reaches_the_reactor_with_its_secret_and_nobody_else() {
    let api = hooked("{}");
    react_once_to_each(&api);
    api.user("admin").post("/hook/a%0Ab", &json!({})).status(400);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_webhooks_secret_stays_out_of_a_shared_database() {
    let database = postgres::Postgres::started();
    react_once_to_each(&hooked(&format!("database: {}", database.url())));
    assert!(!database.has_ever_held("Zq-hook-9931"));
}

#[test]
fn a_site_can_open_its_webhook_to_strangers() {
    let api = hooked("rest_cherrypy: {webhook_url: from/outside, webhook_disable_auth: true}");
    api.stranger().post("/from/outside/ci/main", &json!({"ref": "v2"})).status(200);
    wait_until("it has reacted", || api.fleet.minion("web1").host_file("deployed") == "v2\n");
    api.stranger().post("/hook/ci/main", &json!({})).status(404);
    api.stranger().get("/stats").status(401);
}
