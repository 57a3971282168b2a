//! `undo_on_failure` and `confirm_within`.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;
use crate::harness::relay::{Flow, Relay};
use crate::harness::{gate, json};

#[test]
fn a_failed_run_takes_itself_back() {
    let fleet = plan(&["web1"]).start();
    fleet.natron(&["web1", "state.apply", "undo_on_failure=True", "confirm_within=30"]).ok().lacks("taken back");
    set_app(&fleet, &format!("{}broken: test.fail_without_changes", motd_state("two")));
    fleet.natron(&["web1", "state.apply", "undo_on_failure=True"]).exits(1).has("The run was taken back");
    assert_eq!((fleet.minion("web1").host_file("motd"), status(&fleet, "web1")), ("one\n".into(), "held".into()));
    assert_eq!(column(&changes(&fleet, &["web1"]), "cause"), ["undo", "intended", "intended"]);
    fleet.call("web1", &["--local", "state.apply", "confirm_within=5"]).exits(1).has("needs a master");
}

/// A fleet whose run has changed the file, and waits in a guard, which undo has no need to know of.
fn at_the_gate(seconds: u32) -> (Fleet, Relay, String) {
    let fleet = plan(&["web1"]);
    let relay = Relay::before(&fleet, "web1");
    let fleet = fleet.start();
    fleet.natron(&["web1", "state.apply"]).ok();
    set_app(&fleet, &format!("{}wait:\n  test.nop: [onlyif: {}]", motd_state("two"), json!(gate("run"))));
    let jid = fleet.submit(&["web1", "state.apply", &format!("confirm_within={seconds}")]);
    fleet.minion("web1").wait_at_gate("run");
    (fleet, relay, jid)
}

fn kill_job_process(fleet: &Fleet, jid: &str) {
    let running = fleet.call_json("web1", &["--local", "saltutil.find_job", jid]);
    let pid = running["pid"].as_i64().unwrap();
    kill(Pid::from_raw(-(pid as i32)), Signal::SIGKILL).unwrap();
}

fn is_settled(fleet: &Fleet, jid: &str) -> bool {
    !Path::exists(&fleet.minion("web1").data_dir().join("unconfirmed").join(jid))
}

#[test]
fn a_run_that_cuts_the_minion_off_is_taken_back_and_fails() {
    let (fleet, relay, jid) = at_the_gate(2);
    let web1 = fleet.minion("web1");
    relay.allow(Flow::Silent);
    web1.open_gate("run");
    wait_until("the file is as before", || web1.host_file("motd") == "one\n");
    relay.allow(Flow::BothWays);
    fleet.wait_for_standing(&jid, "web1", "failed");
    fleet.run(&["jobs.lookup_jid", &jid]).exits(1).has("the master could not be reached within 2s");
    wait_for_status(&fleet, "web1", "held");
}

#[test]
fn the_deadline_outlives_the_job_and_the_daemon() {
    let (fleet, relay, jid) = at_the_gate(2);
    let web1 = fleet.minion("web1");
    relay.allow(Flow::Silent);
    web1.kill();
    kill_job_process(&fleet, &jid);
    web1.start();
    wait_until("the run is taken back", || is_settled(&fleet, &jid));
    assert_eq!(web1.host_file("motd"), "one\n");
    relay.allow(Flow::BothWays);
    relay.cut();
    wait_until("the undo is in the history", || column(&changes(&fleet, &["web1"]), "user")[0] == "confirm_within");
    assert_eq!(fleet.standing(&jid, "web1"), "interrupted");
}

#[test]
fn a_run_stays_if_the_master_comes_back_in_time() {
    let (fleet, _relay, jid) = at_the_gate(50);
    let web1 = fleet.minion("web1");
    fleet.master.kill();
    web1.kill();
    web1.open_gate("run");
    web1.start();
    assert!(!is_settled(&fleet, &jid));
    fleet.master.start();
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    assert!(is_settled(&fleet, &jid) && web1.host_file("motd") == "two\n");
}
