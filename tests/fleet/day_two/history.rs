//! `fleet.status` and `history.changes`.

use std::process::Command;

use super::*;
use crate::harness::http::Api;
use crate::harness::postgres::{Postgres, succeed};
use crate::harness::{gate, json, write};

fn check_status_and_history(fleet: &Fleet) {
    let web1 = fleet.minion("web1");
    fleet.run(&["fleet.status"]).exits(1).has("2 minions: 2 never");
    for partial in [&["state.apply", "test=True"][..], &["state.apply", "app"], &["state.apply", "pillar={a: 1}"]] {
        fleet.natron(&[&["web1"], partial].concat()).ok();
        assert_eq!(status(fleet, "web1"), "never", "{partial:?}");
    }
    fleet.natron(&["*", "state.apply"]).ok();
    fleet.run(&["fleet.status"]).ok().has("2 minions: 2 ok").has("tree:");

    set_motd(fleet, "two");
    let intended = job(fleet, &["*", "state.apply"]);
    write(&web1.host_path("motd"), "by hand\n");
    wait_for_status(fleet, "web1", "drifted");
    fleet.call("web1", &["state.apply"]).ok();
    assert_eq!(status(fleet, "web1"), "ok");
    fleet.natron(&["*", "state.apply"]).ok();

    let rows = changes(fleet, &["web1"]);
    assert_eq!(column(&rows, "cause"), ["corrective", "intended", "intended"]);
    assert!(column(&rows, "user")[0].starts_with("natron-call:"), "{rows:?}");
    assert_eq!((&rows[1]["jid"], &rows[1]["state"]["id"]), (&json!(intended), &json!("motd")));
    assert!(rows[1]["state"]["place"].as_str().unwrap().ends_with("app.sls:2"), "{rows:?}");
    assert!(rows[1]["diff"].as_str().unwrap().contains("-one\n+two"), "{rows:?}");
    assert_eq!(changes(fleet, &["*"]).len(), 5);
    assert_eq!(changes(fleet, &["*", "name=*/web2/*mot?", "since=1h"]).len(), 2);
    assert!(changes(fleet, &["*", "name=/etc/*"]).is_empty() && changes(fleet, &["*", "since=0"]).is_empty());
    fleet.run(&["history.changes", "web1", "limit=1"]).ok().has("-by hand").has("raise limit=").lacks("intended");
    fleet.run(&["history.changes", "db*"]).exits(2);
    let intervals = fleet.run_json(&["history.drift", "web1"])["entries"].take();
    assert!(intervals.as_array().unwrap().len() == 1 && intervals[0]["until"].is_string(), "{intervals}");

    set_app(fleet, "broken:\n  test.fail_without_changes: [comment: no good]\nquiet: test.nop");
    fleet.natron(&["*", "state.apply"]).exits(1);
    fleet.natron(&["*", "state.sls_id", "quiet", "app"]).ok();
    fleet.run(&["fleet.status"]).exits(1).has("failed on web1, web2\n  broken (test.fail_without_changes) at");
    fleet.natron(&["web1", "state.hold", "reason=a look"]).ok();
    web1.stop();
    fleet.wait_down(&["web1"]);
    fleet.master.restart();
    fleet.run(&["fleet.status", "web1"]).exits(1).has(": a look; offline").has("1 held");
}

#[test]
fn the_status_follows_highstates_and_the_history_has_each_change() {
    check_status_and_history(&plan(&["web1", "web2"]).start());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_has_the_same_status_and_history() {
    let database = Postgres::started();
    check_status_and_history(&plan(&["web1", "web2"]).master_config(&format!("database: {}", database.url())).start());
}

#[test]
fn a_host_goes_stale_and_its_changes_outlast_their_jobs() {
    let fleet = plan(&["web1"]).master_config("stale_after: 1\nkeep_jobs_seconds: 1").start();
    let jid = job(&fleet, &["web1", "state.apply"]);
    wait_for_status(&fleet, "web1", "stale");
    wait_until("the job is gone", || fleet.run(&["jobs.lookup_jid", &jid]).contains("there is no job"));
    assert_eq!(column(&changes(&fleet, &["web1"]), "function"), ["state.apply"]);
    fleet.run(&["jobs.undo", &jid]).ok();
    assert!(!fleet.minion("web1").host_path("motd").exists());
}

#[test]
fn a_tree_that_does_not_compile_and_a_run_that_is_killed_are_failures() {
    let fleet = plan(&["web1"]).start();
    fleet.natron(&["web1", "state.apply"]).ok();
    fleet.natron(&["web1", "state.apply", "no-such-sls"]).exits(1);
    assert_eq!(status(&fleet, "web1"), "ok");
    set_app(&fleet, "[");
    fleet.natron(&["web1", "state.apply"]).exits(1);
    fleet.run(&["fleet.status"]).exits(1).has("1 failed").has("app.sls");

    set_app(&fleet, &format!("wait:\n  cmd.run: [name: {}]", json!(gate("run"))));
    fleet.minion("web1").open_gate("run");
    fleet.natron(&["web1", "state.apply"]).ok();
    set_app(&fleet, &format!("wait:\n  cmd.run: [name: {}]", json!(gate("again"))));
    let jid = fleet.submit(&["web1", "state.apply"]);
    fleet.minion("web1").wait_at_gate("again");
    assert_eq!(status(&fleet, "web1"), "ok");
    fleet.natron(&["web1", "saltutil.kill_job", &jid]).ok();
    wait_for_status(&fleet, "web1", "failed");
}

#[test]
#[ignore = "needs the program git"]
fn the_revision_of_a_checkout_is_its_commit() {
    let fleet = plan(&["web1"]).start();
    let git = |args: &str| {
        let script = format!("git -c user.name=t -c user.email=t@example.com {args}");
        succeed(Command::new("sh").args(["-ec", &script]).current_dir(fleet.path("salt"))).trim().to_owned()
    };
    ["init -q", "add -A", "commit -qm first"].into_iter().for_each(|args| drop(git(args)));
    fleet.natron(&["web1", "state.apply"]).ok();
    set_motd(&fleet, "two");
    fleet.natron(&["web1", "state.apply"]).ok();
    let commit = git("rev-parse HEAD");
    assert_eq!(column(&changes(&fleet, &["web1"]), "revision"), [format!("{commit}-dirty"), commit]);
}

#[test]
fn scheduled_and_local_runs_count_and_no_secret_is_kept() {
    let schedule = "schedule: {app: {function: state.apply, seconds: 3600, run_on_start: true}}";
    let fleet = plan(&["web1"]).minion_config("web1", schedule);
    set_motd(&fleet, "pass {{ pillar.db_password }}");
    let fleet = fleet.start();
    wait_for_status(&fleet, "web1", "ok");
    let scheduled = column(&changes(&fleet, &["web1"]), "jid").remove(0);
    set_motd(&fleet, "two");
    let root = fleet.path("salt");
    fleet.call("web1", &["--local", "--file-root", root.to_str().unwrap(), "state.apply", "app"]).ok();
    wait_until("the local run is in the history", || changes(&fleet, &["web1"]).len() == 2);
    assert_eq!(column(&changes(&fleet, &["web1"]), "user")[1], "schedule:app");
    fleet.run(&["history.changes", "web1"]).ok().has("-pass **********").lacks(SECRET);

    fleet.natron(&["web1", "state.undo"]).ok().lacks(SECRET);
    assert!(fleet.minion("web1").host_file("motd").contains(SECRET));
    fleet.run(&["jobs.undo", &scheduled]).ok();
    assert!(!fleet.minion("web1").host_path("motd").exists());
    assert_eq!(fleet.master.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_user_sees_and_undoes_only_what_their_rules_allow() {
    let rules = "external_auth: {file: {web: [{'web*': ['.*']}, '@runner'], pinger: [test.ping, '@runner']}}";
    let api = Api::plan(&["db1", "web1"]).config(rules);
    api.fleet.state("top.sls", "base: {'*': [app]}");
    set_app(&api.fleet, &format!("{}broken:\n  test.fail_without_changes: [comment: telltale]", motd_state("one")));
    let api = api.start();
    let (client, jid) = api.fleet.follow(&["*", "state.apply"]);
    client.finish().exits(1);
    api.user("admin").get("/metrics").status(200).has("natron_fleet_status{state=\"failed\"} 2");

    let web = api.user("web");
    web.call("runner", "fleet.status", &[]).has("telltale").lacks("db1");
    web.call("runner", "history.changes", &[]).has("web1/host/motd").lacks("db1");
    for (function, argument) in
        [("fleet.status", "*"), ("history.changes", "db1"), ("history.drift", "*"), ("jobs.undo", &jid)]
    {
        web.call("runner", function, &[argument]).has("web may not").lacks("host/motd");
    }
    let pinger = api.user("pinger");
    pinger.call("runner", "fleet.status", &[]).has("failed").lacks("telltale");
    pinger.call("runner", "history.changes", &["*"]).has("\"withheld\": 2").lacks("motd");
    pinger.call("runner", "history.changes", &["*", "name=*/motd"]).has("\"withheld\": 0");
    pinger.call("runner", "jobs.undo", &[&jid, "web1"]).has("pinger may not");
    web.call("runner", "jobs.undo", &[&jid, "web1"]).status(200);
    assert_eq!(["db1", "web1"].map(|id| api.fleet.minion(id).host_file("motd")), ["one\n", ""]);
}

#[test]
fn other_runs_cannot_leave_a_wrong_host_ok_or_fail_a_right_one() {
    let fleet = plan(&["web1"]).start();
    let web1 = fleet.minion("web1");
    set_motd(&fleet, "{{ pillar.get(\"text\", 1) }}");
    fleet.state("other.sls", &format!("{HOST}{}", motd_state("other").replacen("motd", "second", 1)));
    for args in [&["state.apply", "pillar={text: 2}"][..], &["state.apply", "other"]] {
        fleet.natron(&["web1", "state.apply"]).ok();
        fleet.natron(&[&["web1"], args].concat()).ok();
        assert_eq!(status(&fleet, "web1"), "stale", "{args:?}");
    }
    fleet.natron(&["web1", "state.apply"]).ok();
    fleet.natron(&["web1", "state.apply", "confirm_within=0"]).exits(1);
    fleet.state("slow.sls", &format!("wait:\n  cmd.run: [name: {}]", json!(gate("run"))));
    let call = web1.program("natron-call", &["state.apply", "slow"]).spawn();
    web1.wait_at_gate("run");
    fleet.natron(&["web1", "state.apply"]).exits(1).has("is running as PID");
    assert_eq!(status(&fleet, "web1"), "ok");
    drop(call);
    wait_for_status(&fleet, "web1", "failed");
    web1.open_gate("run");

    fleet.natron(&["web1", "state.apply"]).ok();
    write(&web1.host_path("motd"), "by hand");
    write(&fleet.path("own/top.sls"), "base: {'*': [own]}");
    write(&fleet.path("own/own.sls"), "quiet: test.nop");
    fleet.call("web1", &["--local", "--file-root", fleet.path("own").to_str().unwrap(), "state.apply"]).ok();
    fleet.natron(&["web1", "state.drift"]).exits(1);

    fleet.natron(&["web1", "state.hold"]).ok();
    web1.stop();
    ["hold", "condition-reported"].iter().for_each(|name| std::fs::remove_file(web1.data_dir().join(name)).unwrap());
    // A look for drift can outlast its daemon, and still write there.
    crate::harness::wait_until("the baseline is gone", || {
        std::fs::remove_dir_all(web1.data_dir().join("baseline")).is_ok()
    });
    web1.start();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "state.apply"]).ok();
    assert_eq!(status(&fleet, "web1"), "ok");
}
