//! What users with few rights can and cannot do, over HTTP and on the sockets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::http::{Api, credentials};
use crate::harness::*;

/// These tell nothing, and do nothing.
const OPEN: [(&str, &str); 2] = [("GET", "/"), ("GET", "/login")];
/// These need a user, but no rights.
const SESSIONS: [&str; 3] = ["/login", "/token", "/logout"];
/// These concern no minion, and any one rule is enough for them.
const FOR_ANY_RULE: [&str; 3] = ["/stats", "/hook", "/hook/{*tag}"];

#[test]
fn every_route_needs_a_user_with_the_right() {
    let api = Api::plan(&["db1"]).start();
    let jid = api.fleet.submit(&["db1", "test.ping"]);
    let ping = json!({"client": "local", "tgt": "db1", "fun": "test.ping"});
    let logged_out = api.user("admin");
    logged_out.post("/logout", &json!({})).status(200);
    for (method, route) in natron_master::api_routes() {
        let [method, route] = [method.as_str(), route.as_str()];
        let path = route.replace("{id}", "db1").replace("{jid}", &jid).replace("{*tag}", "a/b");
        let body = if route == "/keys" { json!({"mid": "db2"}) } else { ping.clone() }.to_string();
        let send = |client: &http::Client| client.send(method, &path, "application/json", &body);
        if OPEN.contains(&(method, route)) {
            send(&api.stranger()).status(200).lacks("db1");
            continue;
        }
        for client in [&api.stranger(), &api.stranger().header("X-Auth-Token", &"0".repeat(64)), &logged_out] {
            send(client).status(401);
        }
        if SESSIONS.contains(&route) {
            continue;
        }
        let job_count = || api.fleet.run_json(&["jobs.list_jobs"]).as_object().unwrap().len();
        let before = job_count();
        send(&api.user("guest")).status(401).has("guest may not");
        if FOR_ANY_RULE.contains(&route) {
            send(&api.user("pinger")).status(200).lacks("db1");
            continue;
        }
        // One with rights to other minions gets a refusal, or a list without this one. So does one with no minions,
        // who has only their keys.
        for user in ["web", "pinger"].into_iter().chain((!route.starts_with("/keys")).then_some("masterly")) {
            let answer = send(&api.user(user));
            let is_list = matches!(route, "/jobs" | "/keys" | "/keys/{id}" | "/events" | "/metrics") && method == "GET";
            if !is_list || answer.code() != 200 {
                answer.status(401).has(&format!("{user} may not"));
            } else {
                answer.lacks("db1");
            }
        }
        assert_eq!(job_count(), before, "{method} {route}");
        let allowed = send(&api.user("admin"));
        assert!(matches!(allowed.code(), 200 | 202), "{allowed:?}");
    }
}

#[test]
fn the_resolved_minions_and_the_arguments_are_checked() {
    let api = Api::plan(&["db1", "web1"]).config("publisher_acl_blacklist: {modules: [test.echo], users: [guest]}");
    api.fleet.pillar("top.sls", "base: {'*': [own]}");
    api.fleet.pillar("own.sls", "password: secret-of-{{ grains.id }}");
    let api = api.start();
    let web = api.user("web");
    let ping = |target: &str, kind: &str| {
        web.post("/", &json!({"client": "local", "tgt": target, "tgt_type": kind, "fun": "test.ping"}))
    };
    for (target, kind) in [("*b1 and not d*", "compound"), ("id:web1", "grain"), ("password:secret-of-web1", "pillar")]
    {
        assert_eq!(ping(target, kind).returned(), json!({"web1": true}));
    }
    for (target, kind) in [("*", "glob"), ("web1,db1", "list"), ("web1,db9", "list"), ("web1|db1", "pcre")] {
        ping(target, kind).status(401);
    }
    ping("kernel:Linux", "grain").status(401).lacks("db1");
    ping("password:secret-of-w*", "pillar").status(401).has("spell out");

    assert_eq!(web.local("web1", "cmd.run", &["echo hi"]).returned(), json!({"web1": "hi"}));
    for arguments in [&["echo hi; id"][..], &["cmd=id"], &[]] {
        web.local("web1", "cmd.run", arguments).status(401);
    }
    let both = json!(["web1", "db1"].map(|id| json!({"client": "local", "tgt": id, "fun": "test.ping"})));
    assert_eq!(web.post("/", &both).status(401).json()["completed"], json!([{"web1": true}]));

    api.fleet.natron(&["web1", "test.echo", "a"]).exits(1).has("publisher_acl_blacklist");
    api.stranger().post("/login", &credentials("guest")).status(401).has("publisher_acl_blacklist");
}

#[test]
fn runners_and_keys_stay_within_a_users_minions() {
    let api = Api::plan(&["db1", "web1"]).start();
    api.fleet.pillar("top.sls", "base: {'*': [own]}");
    api.fleet.pillar("own.sls", "password: secret-of-{{ grains.id }}");
    api.fleet.state(
        "both.sls",
        "{% for id in ['web1', 'db1'] %}\n{{ id }}: {salt.function: [name: test.ping, tgt: {{ id }}]}\n{% endfor %}",
    );
    let web = api.user("web");
    let runner = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        web.call("runner", words[0], &words[1..])
    };
    runner("pillar.show_pillar web1").status(200).has("secret-of-web1");
    assert_eq!(runner("manage.up web*").returned(), json!(["web1"]));
    assert_eq!(runner("salt.execute web1 test.ping").returned(), json!({"web1": true}));
    let refused = "pillar.show_pillar db1, pillar.show_pillar web9, pillar.show_pillar web1 role=db, manage.down, \
                   cache.grains db1, salt.execute db1 test.ping, salt.execute web1 file.remove /none, fleet.check web1, \
                   fleet.diff /none web1, mine.get web1 x, event.send salt/minion/db1/start";
    refused.split(", ").for_each(|line| drop(runner(line).status(401).has("web may not")));
    let steps = runner("state.orchestrate both").has("web may not make this call of test.ping on 'db1'");
    assert_eq!(steps.json()["failed"], json!(["state.orchestrate"]));
    assert_eq!(api.fleet.run_json(&["jobs.list_jobs", "search_target=db1"]), json!({}));

    assert_eq!(web.get("/keys").json()["return"]["minions"], json!(["web1"]));
    web.call("wheel", "key.delete", &["*"]).status(401);
    web.call("wheel", "key.gen_accept", &["db1", "force=true"]).status(401);
    assert_eq!(api.fleet.natron_json(&["*", "test.ping"]), json!({"db1": true, "web1": true}));
}

#[test]
fn an_account_without_minions_has_the_keys_and_the_roster_but_no_data() {
    let api = Api::plan(&["db1"]).start();
    let masterly = api.user("masterly");
    let jid = api.fleet.submit(&["db1", "test.ping"]);
    masterly.post("/keys", &json!({"mid": "db2"})).status(200);
    assert_eq!(masterly.get("/keys").json()["return"]["minions"], json!(["db1", "db2"]));
    assert_eq!(masterly.call("runner", "manage.status", &[]).returned(), json!({"up": ["db1"], "down": ["db2"]}));
    for (function, argument) in [("cache.grains", "db1"), ("pillar.show_pillar", "db1"), ("jobs.lookup_jid", &jid)] {
        masterly.call("runner", function, &[argument]).status(401);
    }
    masterly.call("runner", "manage.up", &["password:a*", "pillar"]).status(401).has("spell out");
    masterly.call("runner", "git_pillar.update", &[]).status(200).has("no git remote");
    let login = ["-a", "file", "--username", "scraper", "--password", "scraper-password"];
    api.fleet.natron(&[&login[..], &["*", "--preview-target"]].concat()).exits(1).has("scraper may not");
}

#[test]
fn a_result_is_read_only_by_those_who_could_have_got_it() {
    let api = Api::plan(&["db1", "web1"]).start();
    let token = api.token("web");
    let admin = api.user("admin");
    api.stranger().get(&format!("/events?token={token}")).status(400).has("X-Auth-Token");
    let web = api.stranger().header("X-Auth-Token", &token);
    let [webs, admins] = [&web, &admin].map(|client| client.events("/events"));
    let run = |args: &[&str]| {
        let (client, jid) = api.fleet.follow(args);
        client.finish().ok();
        jid
    };
    let hidden = [run(&["db1", "test.ping"]), run(&["web1", "cmd.run", "echo root only"])];
    api.fleet.run(&["event.send", "private"]).ok();
    let partly = run(&["*", "test.ping"]);
    let shown = run(&["web1", "test.ping"]);

    assert_eq!(web.get("/jobs").returned().as_object().unwrap().keys().collect::<Vec<_>>(), [&shown]);
    assert_eq!(web.get(&format!("/jobs/{shown}")).returned(), json!({"web1": true}));
    for jid in hidden.iter().chain([&partly]) {
        web.get(&format!("/jobs/{jid}")).status(401);
        web.call("runner", "jobs.lookup_jid", &[jid]).status(401);
    }
    let last = format!("salt/job/{shown}/ret/web1");
    let [webs, admins] = [webs, admins].map(|events| {
        let tags = events.map(|event| event["tag"].as_str().unwrap().to_owned());
        tags.take_while(|tag| *tag != last)
            .filter(|tag| tag != "salt/auth" && tag != "salt/minion/web1/start")
            .collect::<Vec<_>>()
    });
    assert_eq!(webs, [format!("salt/job/{partly}/ret/web1"), format!("salt/job/{shown}/new")]);
    assert!(admins.contains(&"private".to_owned()) && admins.contains(&format!("salt/job/{partly}/ret/db1")));
}

#[test]
fn the_programs_can_log_in() {
    let api = Api::plan(&["db1", "web1"]).start();
    let login = ["-a", "file", "--username", "web", "--password", "web-password"];
    let natron = |args: &[&str]| api.fleet.natron(&[&login, args].concat());
    natron(&["web1", "test.ping"]).ok();
    natron(&["*", "test.ping"]).exits(1).has("web may not");
    natron(&["web*", "--preview-target"]).ok().has("web1");
    natron(&["*", "--preview-target"]).exits(1).lacks("db1");
    natron(&["--password", "wrong", "web1", "test.ping"]).exits(1).has("Could not authenticate");
    api.fleet.run(&[&login[..], &["jobs.list_jobs", "--out=json"]].concat()).ok().has("\"User\": \"web\"");
}

#[test]
fn a_follower_needs_the_right_and_gets_no_real_secrets() {
    use natron_bus::client::{ClientReply, ClientRequest, Credentials, Update};
    use natron_bus::local;

    let api = Api::plan(&["db1", "web1"]);
    api.fleet.pillar("top.sls", "base: {'*': [own]}");
    api.fleet.pillar("own.sls", "password: hunter-two");
    let api = api.start();
    let follow = |jid: &str| {
        let mut stream = local::connect(&api.fleet.master.data_dir().with_file_name("users.sock")).unwrap();
        let [eauth, username, password] = ["file", "web", "web-password"].map(str::to_owned);
        local::write(&mut stream, &ClientRequest::Login(Credentials { eauth, username, password })).unwrap();
        local::write(&mut stream, &ClientRequest::Follow(jid.parse().unwrap())).unwrap();
        std::iter::from_fn(move || local::read::<ClientReply>(&mut stream).ok())
    };
    let others = api.fleet.submit(&["db1", "test.ping"]);
    assert!(matches!(follow(&others).next(), Some(ClientReply::Failed(reason)) if reason.contains("web may not")));

    api.fleet.minion("web1").stop();
    api.fleet.wait_down(&["web1"]);
    let mut replies = follow(&api.fleet.submit(&["--deliver-within", "600", "web1", "pillar.items"]));
    assert!(matches!(replies.next(), Some(ClientReply::Started { .. })));
    api.fleet.minion("web1").start();
    let result = replies.find_map(|reply| match reply {
        ClientReply::Update(Update::Ended { result, .. }) => Some(result.into_clear().into_value().to_string()),
        _ => None,
    });
    let result = result.unwrap();
    assert!(result.contains("password") && !result.contains("hunter-two"), "{result}");
}

#[test]
#[ignore = "needs root"]
fn local_users_are_known_by_their_credentials() {
    let account = |name| nix::unistd::User::from_name(name).unwrap().unwrap();
    let group = nix::unistd::Group::from_gid(account("daemon").gid).unwrap().unwrap().name;
    let acl =
        format!("publisher_acl: {{nobody: [{{'web*': [test.ping]}}, '@jobs'], {group}%: [{{db1: [test.ping]}}]}}");
    let fleet = Fleet::plan(&["db1", "web1"]).master_config(&acl).start();
    fs::set_permissions(fleet.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let run_as = |user, name: &str, args: &[&str]| {
        let mut program = fleet.master.program(name, args);
        let user = account(user);
        // The build's folder may be closed to them, so they reach it through a descriptor.
        let built = std::path::Path::new(program.command.get_program()).parent().unwrap();
        let folder = fs::File::open(built).unwrap();
        let mut command = Command::new(format!("/proc/self/fd/0/{name}"));
        command.args(program.command.get_args()).stdin(folder).env("SUDO_USER", "boss");
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        program.command = command;
        program.output()
    };
    run_as("nobody", "natron", &["web*", "test.ping"]).ok().has("True");
    run_as("nobody", "natron", &["*", "test.ping"]).exits(1).has("nobody may not");
    run_as("nobody", "natron", &["web1", "cmd.run", "id"]).exits(1).has("nobody may not");
    run_as("nobody", "natron-run", &["manage.up", "web1"]).exits(1).has("nobody may not");
    run_as("nobody", "natron-key", &["-L"]).exits(1).has("nobody may not");
    run_as("daemon", "natron", &["db1", "test.ping"]).ok();
    run_as("bin", "natron", &["db1", "test.ping"]).exits(1).has("no entry for bin");
    run_as("nobody", "natron-run", &["jobs.list_jobs"]).ok().has("web*").lacks("db1");

    let history = fleet.run_json(&["jobs.list_jobs"]);
    assert_eq!(history.as_object().unwrap().values().map(|job| &job["User"]).collect::<Vec<_>>(), ["nobody", "daemon"]);
    assert_eq!(fleet.master.data_dir().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
