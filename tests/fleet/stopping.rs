//! Stopping jobs, and never having more minions at work than a batch allows.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::http::Api;
use crate::harness::{Background, Fleet, gate, json, read, wait_for, wait_until};

const IDS: [&str; 3] = ["m1", "m2", "m3"];

fn runs(fleet: &Fleet, name: &str) -> [usize; 3] {
    IDS.map(|id| fleet.minion(id).runs(name))
}

pub fn is_alive(pid: &str) -> bool {
    read(Path::new(&format!("/proc/{}/stat", pid.trim())))
        .rsplit_once(") ")
        .is_some_and(|(_, rest)| !rest.starts_with('Z'))
}

/// Starts an orchestration, and gives its client and its id.
pub fn orchestrate(fleet: &Fleet, arguments: &[&str]) -> (Background, String) {
    let client = fleet.run_in_background(&[&["state.orchestrate"], arguments].concat());
    let jid = wait_for("it has an id", || Some(client.stderr().strip_prefix("Orchestration ")?.get(..20)?.to_owned()));
    (client, jid)
}

pub fn step(id: &str, target: &str, command: &str) -> String {
    format!("{id}:\n  salt.function: [name: cmd.run, tgt: '{target}', batch: 1, arg: [{}]]\n", json!(command))
}

#[test]
fn a_cancelled_rollout_lets_what_runs_finish_unless_it_is_to_be_killed() {
    let fleet = Fleet::with(&IDS);
    let (client, jid) = fleet.follow(&["-b", "1", "*", "cmd.run", &gate("job")]);
    fleet.minion("m1").wait_at_gate("job");
    assert_eq!(fleet.run_json(&["jobs.cancel", &jid]), json!({&jid: {"running": ["m1"], "skipped": ["m2", "m3"]}}));
    fleet.minion("m1").open_gate("job");
    client.finish().exits(1).has("passed").has("The job was cancelled by");
    assert!(fleet.run_json(&["jobs.list_job", &jid])["Cancelled-by"].is_string());
    fleet.run(&["jobs.cancel", &jid]).ok().has("had already ended");
    fleet.run(&["jobs.cancel", "20200101000000000000"]).exits(1).has("there is no job");

    let (client, jid) = fleet.follow(&["-b", "2", "*", "cmd.run", &gate("killed")]);
    ["m1", "m2"].iter().for_each(|id| fleet.minion(id).wait_at_gate("killed"));
    let report = fleet.run(&["--out=json", "jobs.cancel", &jid, "kill=True"]).ok().json();
    assert_eq!(report, json!({&jid: {"killed": ["m1", "m2"], "skipped": ["m3"]}}));
    client.finish().exits(1);
    assert!(!is_alive(&fleet.minion("m1").host_file("killed.runs")));
    assert_eq!([runs(&fleet, "job"), runs(&fleet, "killed")], [[1, 0, 0], [1, 1, 0]]);
}

#[test]
fn a_kill_that_cannot_reach_its_minion_fails() {
    let fleet = Fleet::with(&["m1"]);
    let jid = fleet.submit(&["m1", "cmd.run", &gate("job")]);
    fleet.minion("m1").wait_at_gate("job");
    fleet.minion("m1").kill();
    fleet.wait_down(&["m1"]);
    fleet.run(&["jobs.cancel", &jid, "kill=True"]).exits(1).has("may still be at work on: m1");
}

#[test]
fn kill_job_ends_the_waiting_turns_of_its_own_targets_only() {
    let fleet = Fleet::with(&IDS);
    fleet.minion("m3").open_gate("job");
    let (client, jid) = fleet.follow(&["-b", "1", "--summary", "*", "cmd.run", &gate("job")]);
    fleet.minion("m1").wait_at_gate("job");
    fleet.natron(&["-L", "m1,m2", "saltutil.kill_job", &jid]).ok();
    client.finish().exits(1).has("killed: 1 (m1)").has("skipped: 1 (m2)").has("succeeded: 1");
    assert_eq!(runs(&fleet, "job"), [1, 0, 1]);
}

#[test]
fn a_cancelled_orchestration_takes_no_further_step_on_minions_or_on_the_master() {
    let fleet = Fleet::with(&IDS);
    let marker = fleet.path("went-on");
    let local = format!("local:\n  file.touch: [name: {}]\n", marker.display());
    fleet.state("inner.sls", &[step("one", "m*", &gate("one")), step("two", "m*", &gate("two"))].concat());
    fleet.state("outer.sls", &format!("inner:\n  salt.runner: [name: state.orchestrate, mods: inner]\n{local}"));
    let (client, jid) = orchestrate(&fleet, &["outer"]);
    fleet.minion("m1").wait_at_gate("one");
    fleet.run(&["jobs.cancel", &jid]).ok();
    fleet.minion("m1").open_gate("one");
    client.finish().exits(1).has("No further step was taken").has("passed");
    assert_eq!([runs(&fleet, "one"), runs(&fleet, "two")], [[1, 0, 0], [0; 3]]);
    assert!(!marker.exists());
    assert_eq!(fleet.run_json(&["jobs.active"]), json!({}));
}

#[test]
fn killing_an_orchestration_ends_its_waits_and_its_commands_on_the_master() {
    let fleet = Fleet::with(&[]);
    let pid = fleet.path("pid");
    fleet.state("command.sls", &format!("a:\n  cmd.run: [name: 'echo $$ > {}; sleep 600']", pid.display()));
    let (client, jid) = orchestrate(&fleet, &["command"]);
    wait_until("the command runs", || !read(&pid).is_empty());
    fleet.run(&["jobs.cancel", &jid, "kill=True"]).ok().has("killed");
    client.finish().exits(1);
    assert!(!is_alive(&read(&pid)));

    fleet.state("wait.sls", "never:\n  salt.wait_for_event: [id_list: [a], timeout: 600]");
    let (client, jid) = orchestrate(&fleet, &["wait"]);
    client.wait_for_output("waiting for never");
    client.signal(Signal::SIGINT);
    client.finish().exits(1).has(&format!("natron-run jobs.cancel {jid}"));
    fleet.run(&["jobs.cancel", &jid]).ok();
    wait_until("it has ended", || fleet.run_json(&["jobs.active"]) == json!({}));
}

#[test]
fn the_rollout_of_an_orchestration_that_a_restart_has_ended_can_be_cancelled_by_its_id() {
    let fleet = Fleet::with(&IDS);
    fleet.state("o.sls", &step("one", "m*", &gate("one")));
    let (_client, jid) = orchestrate(&fleet, &["o"]);
    fleet.minion("m1").wait_at_gate("one");
    fleet.master.kill();
    fleet.master.start();
    fleet.wait_up(&IDS);
    fleet.run(&["jobs.cancel", &jid, "kill=True"]).ok();
    assert_eq!(fleet.run_json(&["jobs.active"]), json!({}));
    assert_eq!(runs(&fleet, "one"), [1, 0, 0]);
}

#[test]
fn a_user_can_cancel_only_what_they_could_have_started() {
    let api = Api::plan(&["db1", "web1"]).start();
    let fleet = &api.fleet;
    ["db1", "web1"].iter().for_each(|id| _ = fleet.minion(id).stop());
    fleet.wait_down(&["db1", "web1"]);
    let [theirs, others] = ["web1", "db1"].map(|id| fleet.submit(&["--deliver-within", "1h", id, "test.ping"]));
    api.user("web").call("runner", "jobs.cancel", &[&others]).status(401);
    api.user("pinger").call("runner", "jobs.cancel", &[&theirs]).status(401);
    api.user("web").call("runner", "pillar.approve", &["web1"]).status(401);
    api.user("web").call("runner", "jobs.cancel", &[&theirs]).status(200);
    assert_eq!([fleet.standing(&theirs, "web1"), fleet.standing(&others, "db1")], ["skipped", "waiting"]);
}

#[test]
fn compiles_end_with_the_job_or_client_that_wanted_them() {
    let fleet = Fleet::with(&["m1"]);
    let pid = fleet.path("pid");
    fleet.state("top.sls", "base: {'*': [a]}");
    fleet.state("a.sls", "a: test.nop");
    fleet.pillar("top.sls", "base: {'*': [slow]}");
    fleet.pillar("slow.sls", &format!("a: {{{{ salt['cmd.shell']('echo $$ > {}; sleep 600') }}}}", pid.display()));
    let ends_after = |stop: &dyn Fn()| {
        let command = wait_for("pillar's command runs", || Some(read(&pid)).filter(|text| !text.is_empty()));
        std::fs::remove_file(&pid).unwrap();
        stop();
        wait_until("pillar's command has ended", || !is_alive(&command));
    };
    let check = fleet.run_in_background(&["fleet.check"]);
    ends_after(&|| check.signal(Signal::SIGINT));
    let by_pillar = fleet.natron_in_background(&["-I", "a:b", "test.ping"]);
    ends_after(&|| by_pillar.signal(Signal::SIGINT));
    let call = fleet.minion("m1").program("natron-call", &["state.apply"]).spawn();
    ends_after(&|| call.signal(Signal::SIGKILL));
    let jid = fleet.submit(&["m1", "state.apply"]);
    ends_after(&|| _ = fleet.natron(&["m1", "saltutil.kill_job", &jid]).ok());
}

#[test]
fn a_minion_that_may_still_be_at_work_keeps_its_place_in_the_batch() {
    let fleet = Fleet::with(&IDS);
    let (client, _) = fleet.follow(&["-b", "1", "-t", "3", "--summary", "*", "cmd.run", &gate("away")]);
    fleet.minion("m1").wait_at_gate("away");
    fleet.minion("m1").kill();
    client.finish().exits(1).has("interrupted: 1 (m1)").has("skipped: 2 (m2, m3)").has("may still be at work");
    assert_eq!(runs(&fleet, "away"), [1, 0, 0]);

    // The job's own process dies, and leaves its command behind. If that is gone too, the rollout goes on.
    fleet.minion("m3").open_gate("crash");
    for (sign, runs_on_m3) in [(1, 0), (-1, 1)] {
        let before = fleet.minion("m2").runs("crash");
        let (client, jid) = fleet.follow(&["-b", "1", "-L", "m2,m3", "cmd.run", &gate("crash")]);
        wait_until("it runs", || fleet.minion("m2").runs("crash") > before);
        let pid = fleet.natron_json(&["m2", "saltutil.find_job", &jid])["m2"]["pid"].as_i64().unwrap();
        kill(Pid::from_raw(sign * pid as i32), Signal::SIGKILL).unwrap();
        client.finish().exits(1).has("[Interrupted]");
        assert_eq!(fleet.minion("m3").runs("crash"), runs_on_m3);
    }
}

#[test]
fn a_client_gives_a_frozen_master_up_and_what_it_asked_for_does_not_happen_later() {
    let fleet = Fleet::plan(&["m1"]).master_config("timeout: 4").start();
    let (follower, jid) = fleet.follow(&["m1", "cmd.run", &gate("long")]);
    fleet.minion("m1").wait_at_gate("long");
    fleet.master.freeze();
    let runner = fleet.run_in_background(&["jobs.cancel", &jid]);
    fleet.natron(&["-t", "2", "m1", "cmd.run", &gate("late")]).exits(1).has("has not answered for 2s");
    runner.finish().exits(1).has("frozen");
    follower.finish().exits(1).has("frozen").has(&format!("jobs.lookup_jid {jid}"));
    fleet.master.thaw();
    fleet.minion("m1").open_gate("long");
    fleet.wait_for_standing(&jid, "m1", "succeeded");
    assert_eq!(fleet.run_json(&["jobs.list_jobs"]).as_object().unwrap().len(), 1);
    assert!(fleet.run_json(&["jobs.list_job", &jid])["Cancelled-by"].is_null());
    // A job that is only silent is no frozen master.
    fleet.natron(&["-t", "3", "m1", "cmd.run", "sleep 4"]).ok();
}

#[test]
fn an_orchestrations_secret_stays_out_of_a_result_that_comes_after_a_restart() {
    const SECRET: &str = "Zq81kd02mz";
    let fleet = Fleet::with(&["m1"]);
    let save = step("save", "m1", "echo {{ pillar.token }} > $HOST_DIR/saved");
    fleet.state("o.sls", &(save + &step("show", "m1", &format!("{}; echo with $(cat saved)", gate("show")))));
    let (_client, _) = orchestrate(&fleet, &["o", &format!("pillar={{token: {SECRET}}}")]);
    let minion = fleet.minion("m1");
    minion.wait_at_gate("show");
    fleet.master.kill();
    minion.open_gate("show");
    wait_until("the journal has the result", || !minion.files_holding("passed").is_empty());
    assert_eq!(minion.files_holding(SECRET), [""; 0]);
    fleet.master.start();
    let jobs = fleet.run_json(&["jobs.list_jobs", "search_function=cmd.run"]);
    let jid = jobs.as_object().unwrap().keys().next_back().unwrap();
    fleet.wait_for_standing(jid, "m1", "succeeded");
    fleet.run(&["jobs.lookup_jid", jid]).ok().has("with **********");
    assert_eq!(fleet.master.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_kill_reaches_commands_in_a_process_group_of_their_own_and_spares_those_in_the_background() {
    let fleet = Fleet::with(&["m1"]);
    let minion = fleet.minion("m1");
    let grouped = format!("timeout 600 sh -c '{}'; true", gate("grouped"));
    let states =
        json!({"a": {"cmd.run": [{"name": gate("background")}, {"bg": true}]}, "b": {"cmd.run": [{"name": grouped}]}});
    fleet.state("both.sls", &states.to_string());
    let jid = fleet.submit(&["m1", "state.apply", "both"]);
    ["background", "grouped"].iter().for_each(|name| minion.wait_at_gate(name));
    fleet.run(&["jobs.cancel", &jid, "kill=True"]).ok();
    assert!(!is_alive(&minion.host_file("grouped.runs")) && is_alive(&minion.host_file("background.runs")));
}

#[test]
fn a_cancelled_run_that_waits_for_another_on_its_minion_never_begins() {
    let fleet = Fleet::with(&["m1"]);
    let minion = fleet.minion("m1");
    fleet.submit(&["m1", "state.single", "cmd.run", &gate("first")]);
    minion.wait_at_gate("first");
    let queued = fleet.submit(&["m1", "state.single", "cmd.run", &gate("queued"), "queue=True"]);
    fleet.wait_for_standing(&queued, "m1", "running");
    fleet.run(&["jobs.cancel", &queued]).ok();
    minion.open_gate("first");
    fleet.wait_for_standing(&queued, "m1", "failed");
    fleet.run(&["jobs.lookup_jid", &queued]).exits(1).has("before this run began");
    assert_eq!(minion.runs("queued"), 0);
}
