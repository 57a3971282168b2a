//! The console over plain HTTP: who may see and do what, and that nothing leaks. `tests/console` drives it in a browser.

use crate::harness::http::{Api, Client, FORM, Response};
use crate::harness::*;

const SECRET: &str = "Zq-console-4417";
const HOSTILE: &str = "<script>alert(1)</script>";

fn log_in(api: &Api, user: &str) -> Client {
    let form = format!("username={user}&password={user}-password&eauth=file");
    let answer = api.stranger().send("POST", "/console/login", FORM, &form).status(303);
    api.stranger().header("Cookie", answer.header("Set-Cookie").split(';').next().unwrap())
}

fn page(client: &Client, path: &str) -> Response {
    client.get(&format!("/console/{path}"))
}

fn post(client: &Client, path: &str, form: &str) -> Response {
    client.send("POST", &format!("/console/{path}"), FORM, form)
}

/// The field by which a question is answered.
fn answer_to(question: &Response) -> String {
    let (_, rest) = question.body.split_once(r#"name="confirmed" value=""#).expect(&question.body);
    format!("confirmed={}", &rest[..32])
}

fn confirmed(client: &Client, path: &str, form: &str) -> Response {
    let question = post(client, path, form).status(200);
    post(client, path, &format!("{form}&{}", answer_to(&question)))
}

/// The address of the job that an answer leads to.
fn job_of(answer: Response) -> String {
    answer.status(303).header("Location").strip_prefix("/console/").unwrap().to_owned()
}

fn finished(client: &Client, job: &str) -> Response {
    wait_for("the job has ended", || Some(page(client, job).status(200)).filter(|it| !it.body.contains("data-refresh")))
}

/// Each minion's highstate writes a file with a secret, and fails if its grain `broken` is set.
fn site(ids: &[&str]) -> Api {
    let api = Api::plan(ids);
    api.fleet.pillar("top.sls", "base: {'*': [common], db1: [db]}");
    api.fleet.pillar("common.sls", &format!("app: {{port: 80, password: {SECRET}}}"));
    api.fleet.pillar("db.sls", "app:\n  port: 5432\n");
    api.fleet.state("top.sls", "base: {'*': [app]}");
    let app = "conf:\n  file.managed:\n    - name: {{ salt['environ.get']('HOST_DIR') }}/app.conf\n    \
               - contents: ['port {{ pillar.app.port }}', 'password {{ pillar.app.password }}']\n\
               check:\n  test.configurable_test_state:\n    - changes: false\n    - result: {{ not grains.get('broken') }}\n    \
               - comment: {{ grains.get('broken', '') | json }}\n    - require: [conf]\n";
    api.fleet.state("app.sls", app);
    api
}

#[test]
fn every_route_needs_a_login_and_the_right_to_its_minions() {
    let api = site(&["db1"]).start();
    let jid = api.fleet.submit(&["db1", "state.apply"]);
    api.fleet.wait_for_standing(&jid, "db1", "succeeded");
    let logged_out = log_in(&api, "admin");
    post(&logged_out, "logout", "").status(303);
    let admin = log_in(&api, "admin");
    let jobs_before = api.fleet.run_json(&["jobs.list_jobs"]);

    for (method, route) in natron_master::console_routes().into_iter().filter(|(_, route)| route != "/logout") {
        let path = format!("/console{}", route.replace("{id}", "db1").replace("{jid}", &jid));
        let form = match route.as_str() {
            "/keys" => "state=accepted&do=delete&id=db1",
            _ => "tgt=db1&fun=state.apply&do=run&id=db1",
        };
        let send = |client: &Client, more: &str| client.send(&method, &path, FORM, &format!("{form}&{more}"));
        for client in [&api.stranger(), &logged_out] {
            let answer = send(client, "").status(401).has("Log in");
            assert!(!answer.body.split("<main").nth(1).unwrap().replace(&path[9..], "").contains("db1"), "{answer:?}");
        }
        if route == "/" {
            continue;
        }
        // Even the answer to the question that an administrator was asked must not get anybody else through.
        let allowed = send(&admin, "");
        assert!(matches!(allowed.code(), 200 | 303), "{allowed:?}");
        let answer = if allowed.body.contains("\"confirmed\"") { answer_to(&allowed) } else { String::new() };
        send(&log_in(&api, "guest"), &answer).status(403).has("guest may not");
        for user in ["web", "pinger", "masterly"] {
            if user == "masterly" && route == "/keys" {
                continue;
            }
            let shown = send(&log_in(&api, user), &answer).lacks(SECRET).lacks("app.conf");
            let is_list = method == "GET" && !route.contains('{');
            match shown.code() {
                200 if is_list => drop(shown.lacks("db1")),
                409 if route == "/keys" => drop(shown.has("Nothing was changed")),
                _ => drop(shown.status(403).has(&format!("{user} may not"))),
            }
        }
        if method == "POST" {
            for (name, value) in [("Origin", "http://127.0.0.1:1"), ("Sec-Fetch-Site", "same-site")] {
                send(&admin.clone().header(name, value), &answer).status(403).has("another origin").lacks(SECRET);
            }
        }
    }
    assert_eq!(api.fleet.run_json(&["jobs.list_jobs"]), jobs_before);
    api.fleet.wait_up(&["db1"]);
}

#[test]
fn what_the_api_has_turned_off_stays_off() {
    let api = site(&["db1"]);
    write(&api.fleet.master.dir.join("natron-master"), "netapi_enable_clients: [runner]");
    let api = api.start();
    let admin = log_in(&api, "admin");
    page(&admin, "fleet").status(200).has("db1");
    post(&admin, "run", "tgt=db1&fun=state.apply&do=preview").status(403).has("netapi_enable_clients");
    page(&admin, "keys").status(403).has("netapi_enable_clients");

    api.fleet.master.configure("rest_cherrypy: {console: false}");
    api.fleet.master.restart();
    page(&admin, "fleet").status(404);
    api.fleet.run(&["console.link"]).exits(1).has("rest_cherrypy");
}

#[test]
fn a_link_logs_in_once_and_only_the_masters_own_user_gets_one() {
    let api = Api::plan(&[]).config("rest_cherrypy: {root_prefix: /salt}").start();
    let link = api.fleet.run_json(&["console.link"]);
    let path = link.as_str().unwrap().strip_prefix(&format!("http://127.0.0.1:{}", api.port)).unwrap();
    let entered = api.stranger().get(path).status(303).has("Location: /salt/console/fleet");
    let cookie = entered.has("HttpOnly; SameSite=Strict").header("Set-Cookie").split(';').next().unwrap().to_owned();
    let operator = api.stranger().header("Cookie", &cookie);
    operator.get("/salt/console/fleet").status(200).has("No minions yet").has("default-src 'none'");
    api.stranger().get(path).status(401).has("has been used");
    assert_eq!(api.fleet.master.files_holding(path.split('=').nth(1).unwrap()), [""; 0]);

    // The link opens the console, and gives nobody the API, or a way to a further link.
    operator.post("/salt/", &json!({"client": "runner", "fun": "console.link"})).status(401);
    let run = json!({"client": "runner", "fun": "console.link", "username": "admin", "password": "admin-password", "eauth": "file"});
    api.stranger().post("/salt/run", &run).status(401).lacks("enter");

    for next in ["//example.com", "https://example.com/"] {
        let form = format!("username=admin&password=admin-password&eauth=file&next={next}");
        api.stranger().send("POST", "/salt/console/login", FORM, &form).status(303).has("Location: /salt/console/");
    }
}

#[test]
fn secrets_show_only_to_who_asks_and_may_and_a_minions_text_stays_text() {
    let api = site(&["db1", "web1", "web2"]);
    let grains =
        format!("grains: {{broken: '{HOSTILE}', licence: {SECRET}-grain, sheet: '=1+1'}}\nsecret_keys: [licence]");
    ["web1", "web2"].into_iter().for_each(|id| api.fleet.minion(id).configure(&grains));
    let api = api.start();
    let jid = api.fleet.submit(&["*", "state.apply"]);
    let admin = log_in(&api, "admin");
    let job = format!("jobs/{jid}");
    finished(&admin, &job);

    let fleet = page(&admin, "fleet?grains=broken,licence").has("2 failed").has("&lt;script&gt;alert(1)");
    assert_eq!(fleet.body.matches("test.configurable_test_state").count(), 1, "one cause: {}", fleet.body);
    let tabs = ["", "/changes", "/jobs", "/grains", "/pillar", "/states"].map(|tab| format!("minions/web1{tab}"));
    let others =
        ["fleet?grains=broken,licence", "changes", "jobs", &job, &format!("{job}/minions/web1")].map(str::to_owned);
    for path in tabs.iter().chain(&others) {
        page(&admin, path).status(200).lacks(SECRET).lacks(HOSTILE);
    }
    page(&admin, "fleet?tgt=%3Cscript%3Ealert(1)%3C/script%3E").lacks(HOSTILE);
    page(&admin, "minions/web1/states").has("password **********").has("<svg class=\"graph\"");
    page(&admin, "minions/db1/pillar").has("5432").has("db.sls:2").has("overrides <code>80</code>").has("Show secrets");
    let export = page(&admin, "fleet.csv?tgt=web*&grains=sheet,licence").has("text/csv").lacks(SECRET).lacks("db1");
    assert_eq!(export.body.matches("\"'=1+1\",\"**********\"\r\n").count(), 2, "{}", export.body);

    post(&admin, "minions/web1/pillar", "").status(200).has(SECRET).has("no-store");
    post(&admin, "minions/web1/grains", "").status(200).has(&format!("{SECRET}-grain"));
    api.fleet.master.wait_for_log("admin was shown the secrets in the pillar of web1");
    // This user has `pillar.items` on the web servers, and no right to their state runs.
    let web = log_in(&api, "web");
    post(&web, "minions/web1/pillar", "").status(200).has(SECRET);
    page(&web, "fleet").has("web1").lacks("db1").lacks("alert(1)");
    page(&web, "changes").lacks("app.conf").has("by jobs that you may not read");
    page(&web, "minions/web1/states").status(403);

    let admins_api = api.user("admin");
    let recorded = admins_api.call("runner_async", "cache.grains", &["web1"]).returned();
    finished(&admin, &format!("jobs/{}", recorded["jid"].as_str().unwrap())).has("licence").lacks(SECRET);

    // A secret among the arguments stays out of the address and of the command line.
    let form = format!("tgt=web1&fun=test.arg&args=password%3D{SECRET}");
    post(&admin, "run", &format!("tgt=web1&fun=no.such&args={SECRET}")).status(200);
    let checked = post(&admin, "run", &form).status(200);
    assert_eq!(checked.body.matches(SECRET).count(), 1, "only the field holds it: {}", checked.body);
    finished(&admin, &job_of(confirmed(&admin, "run", &format!("{form}&do=run"))))
        .lacks(SECRET)
        .has("Type its arguments again");
}

#[test]
fn a_run_is_previewed_confirmed_for_its_minions_and_undone() {
    let mut api = site(&["db1", "web1"]).start();
    let admin = log_in(&api, "admin");
    let form = "tgt=web*&fun=state.apply&args=test%3DFalse";
    let preview = job_of(post(&admin, "run", &format!("{form}&do=preview")));
    finished(&admin, &preview).has("1 would change").has("Apply…");
    assert!(!api.fleet.minion("web1").host_path("app.conf").exists());
    post(&admin, "run", "tgt=*&fun=cmd.run&args=id&do=preview").status(400).has("has no dry run");

    // The answer was for one minion, and the target has two by now.
    let question = post(&admin, "run", &format!("{form}&do=run")).has("Run state.apply on 1 minion?");
    api.fleet.add_minion("web2").start();
    api.fleet.wait_up(&["db1", "web1", "web2"]);
    let again = post(&admin, "run", &format!("{form}&do=run&{}", answer_to(&question)));
    let again = again.status(200).has("on 2 minions?").has("nothing was done");
    let after_preview = format!("{form}&do=run&preview={}", &preview["jobs/".len()..]);
    post(&admin, "run", &after_preview).has("no result of 1 of these").lacks("changed since the preview");
    api.fleet.state("other.sls", "");
    post(&admin, "run", &after_preview).has("changed since the preview");
    post(&admin, "run", &format!("{form}&do=run&back=1&{}", answer_to(&again))).status(200).has("Matches 2 minions");
    let job = job_of(post(&admin, "run", &format!("{form}&do=run&{}", answer_to(&again))));
    finished(&admin, &job).has("2 succeeded").has("app.conf").lacks("test.configurable_test_state");

    let today = jiff::Timestamp::now().strftime("%F");
    for (query, is_found) in [
        ("user=admin&sls=app&name=app.conf&tgt=web2", true),
        (&format!("from=2020-01-01&to={today}"), true),
        ("user=adm", false),
        ("sls=ap", false),
        ("to=2020-01-01", false),
        ("tgt=db1", false),
    ] {
        assert_eq!(page(&admin, &format!("changes?{query}")).status(200).body.contains("created"), is_found, "{query}");
    }
    let found = api.fleet.run_json(&["history.changes", "user=admin", "sls=a*", "start_time=2020-01-01"]);
    assert_eq!(found["entries"].as_array().unwrap().len(), 2);

    post(&admin, &format!("{job}/undo"), "").has("Undo this job on 2 minions?");
    finished(&admin, &job_of(confirmed(&admin, &format!("{job}/undo"), ""))).has("state.undo").has("2 succeeded");
    assert!(!api.fleet.minion("web1").host_path("app.conf").exists());
    wait_until("both are held", || page(&admin, "fleet?status=held").body.contains("2 minions"));
}

#[test]
fn a_job_shows_its_waves_who_is_at_which_state_and_equal_results_once() {
    let api = Api::plan(&["web1", "web2", "web3", "web4"]).start();
    api.fleet.state("slow.sls", &format!("the gate: {{cmd.run: [name: '{}']}}", gate("slow")));
    let admin = log_in(&api, "admin");
    let job = job_of(confirmed(&admin, "run", "tgt=*&fun=state.apply&args=slow&waves=2,3&do=run"));
    let shows = |text: &str| wait_for(text, || Some(page(&admin, &job)).filter(|it| it.body.contains(text)));
    shows("2 running</span><code>1/1 cmd.run the gate").has("Wave 3").has("2 waiting").has("data-refresh");
    api.fleet.minion("web1").open_gate("slow");
    api.fleet.minion("web2").kill();
    shows("1 stuck").has("lost its connection");
    api.fleet.minion("web2").start();

    confirmed(&admin, &format!("{job}/cancel"), "").status(303);
    api.fleet.minion("web2").open_gate("slow");
    let ended = finished(&admin, &job).has("cancelled by admin").has("2 changed").has("2 skipped");
    assert_eq!(ended.body.matches("stdout: passed").count(), 1, "{}", ended.body);
    page(&admin, &format!("{job}?list=odd")).status(404);
    let paused = api.fleet.submit(&["web1", "test.ping", "--batch=1", "--batch-wait=30"]);
    finished(&admin, &format!("jobs/{paused}")).lacks("Edit and run");
    page(&admin, &format!("{job}?list=like/web1")).has("2 minions with the result of web1");
    assert_eq!(api.fleet.minion("web3").runs("slow"), 0);
}

#[test]
fn a_failure_shows_also_after_many_changes() {
    let api = Api::plan(&["web1"]).start();
    let many = "{% for n in range(40) %}\ns{{ n }}: test.succeed_with_changes\n{% endfor %}\nthe last: test.fail_without_changes";
    api.fleet.state("many.sls", many);
    let jid = api.fleet.submit(&["web1", "state.apply", "many"]);
    finished(&log_in(&api, "admin"), &format!("jobs/{jid}")).has("the last").has("16 more states");
}

#[test]
fn an_orchestration_shows_what_its_steps_changed() {
    let api = site(&["web1"]).start();
    api.fleet.state("orch.sls", "step: {salt.state: [tgt: web1, sls: app]}");
    api.fleet.run(&["state.orchestrate", "orch"]).ok();
    let jobs = api.fleet.run_json(&["jobs.list_jobs"]);
    let [whole, step] = [0, 1].map(|at| format!("jobs/{}", jobs.as_object().unwrap().keys().nth(at).unwrap()));
    let admin = log_in(&api, "admin");
    page(&admin, &whole).has("app.conf").lacks("__run_num__").lacks(SECRET);
    page(&admin, &step).has(&format!("href=\"{whole}\"")).has("app.conf");
}

#[test]
fn keys_and_grains_are_accepted_only_as_they_were_shown() {
    let mut api = Api::plan(&[]).config("auto_accept: false").start();
    api.fleet.pillar("top.sls", "base: {'G@role:db': [db]}");
    api.fleet.pillar("db.sls", &format!("password: {SECRET}"));
    api.fleet.add_minion("web1").start();
    let admin = log_in(&api, "admin");
    let is_waiting = || wait_until("the key waits", || page(&admin, "keys").body.contains("value=\"web1\""));
    is_waiting();
    let form = "do=accept&id=web1";
    let question = post(&admin, "keys", form).has("Accept 1 key?");

    // Another key takes the id's place.
    let web1 = api.fleet.minion("web1");
    web1.stop();
    api.fleet.key(&["-y", "-d", "web1"]).ok();
    std::fs::remove_file(web1.data_dir().join("minion.pem")).unwrap();
    web1.start();
    is_waiting();
    post(&admin, "keys", &format!("{form}&{}", answer_to(&question))).status(200).has("nothing was done");
    confirmed(&admin, "keys", form).status(303);
    api.fleet.wait_up(&["web1"]);

    write(&web1.dir.join("grains"), "role: db");
    api.fleet.natron(&["web1", "saltutil.refresh_grains"]).ok();
    api.fleet.natron(&["web1", "pillar.items"]).exits(1);
    post(&admin, "minions/web1/pillar", "").has("wait for approval").lacks(SECRET);
    wait_until("the grains wait", || page(&admin, "keys").body.contains("Grains that wait for approval"));
    api.fleet
        .run(&["pillar.approve", "web1", "expected={web1: {role: {old: null, new: web}}}"])
        .exits(1)
        .has("changed again");
    confirmed(&admin, "keys/approve", "id=web1").status(303);
    api.fleet.natron(&["web1", "pillar.items"]).ok().has(SECRET);
    page(&admin, "keys").lacks("Grains that wait for approval");
}

#[test]
fn an_address_that_makes_no_sense_gets_a_page_that_says_so() {
    let api = site(&["web1"]).start();
    let admin = log_in(&api, "admin");
    for (path, status) in [
        ("fleet?tgt=a+and", 400),
        ("fleet?tgt=a&tgt_type=odd", 400),
        ("fleet?page=4294967295&range=odd&cause=odd&status=odd", 200),
        ("fleet?page=0", 200),
        ("changes?from=soon", 400),
        ("changes?tgt=wbe1", 400),
        ("changes?to=9999-12-31", 400),
        ("changes?page=4294967295", 400),
        ("jobs?before=odd", 400),
        ("jobs/odd", 404),
        ("jobs/20000101000000000000", 404),
        ("minions/nobody", 404),
        ("minions/%ff", 404),
        ("run?tgt=*&fun=no.such&args=%27&waves=0", 200),
        ("https://example.com/", 404),
    ] {
        page(&admin, path).status(status).has("<main").lacks("href=\"https:");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_screen_works_on_a_shared_database() {
    let database = postgres::Postgres::started();
    let api = site(&["db1", "web1"]).config(&format!("database: {}", database.url())).start();
    let admin = log_in(&api, "admin");
    let job = job_of(confirmed(&admin, "run", "tgt=*&fun=state.apply&waves=1&do=run"));
    finished(&admin, &job).has("2 succeeded").has("Wave 2");
    finished(&admin, &job_of(confirmed(&admin, "run", "tgt=*&fun=state.apply&do=run"))).has("2 unchanged");
    page(&admin, "changes?user=admin&sls=app&name=conf&from=2020-01-01").has("created");
    page(&admin, "changes?user=other").lacks("created");
    for path in ["fleet?range=day", "jobs", "keys", "minions/db1", "minions/db1/jobs"] {
        page(&admin, path).status(200);
    }
    finished(&admin, &job_of(confirmed(&admin, &format!("{job}/undo"), ""))).has("2 succeeded");
}
