//! The order of jobs that are held for a minion.

use crate::harness::{Fleet, gate, wait_until};

pub fn hold(fleet: &Fleet, call: &[&str]) -> String {
    fleet.submit(&[&["--deliver-within", "10m", "web1"], call].concat())
}

/// A command that notes when it begins and when it ends.
pub fn noting(number: usize) -> String {
    format!("echo begin {number} >> $HOST_DIR/order; sleep 0.01; echo end {number} >> $HOST_DIR/order")
}

pub fn notes(count: usize) -> String {
    (0..count).map(|number| format!("begin {number}\nend {number}\n")).collect()
}

fn with_minion_away() -> Fleet {
    let fleet = Fleet::with(&["web1"]);
    fleet.minion("web1").stop();
    fleet.wait_down(&["web1"]);
    fleet
}

#[test]
fn more_held_jobs_than_may_run_at_once_all_run_in_order_also_after_a_restart_of_the_master() {
    let fleet = with_minion_away();
    let jids: Vec<_> = (0..80).map(|number| hold(&fleet, &["cmd.run", &noting(number)])).collect();
    fleet.master.restart();
    fleet.minion("web1").start();
    fleet.wait_for_standing(&jids[79], "web1", "succeeded");
    assert_eq!(fleet.minion("web1").host_file("order"), notes(80));
}

#[test]
fn a_new_state_run_waits_for_the_held_ones_and_other_jobs_do_not() {
    let fleet = with_minion_away();
    let minion = fleet.minion("web1");
    fleet.state("v.sls", "{{ grains.host_dir }}/version: {file.managed: [contents: '{{ pillar.v }}']}");
    hold(&fleet, &["cmd.run", &gate("first")]);
    hold(&fleet, &["state.apply", "v", "pillar={v: old}"]);
    minion.start();
    minion.wait_at_gate("first");
    let newest = fleet.submit(&["web1", "state.apply", "v", "pillar={v: new}"]);
    fleet.natron(&["web1", "cmd.run", "true"]).ok();
    fleet.natron(&["--deliver-within", "1m", "web1", "saltutil.running"]).ok().has("cmd.run");
    assert_eq!(fleet.standing(&newest, "web1"), "waiting");
    minion.open_gate("first");
    fleet.wait_for_standing(&newest, "web1", "succeeded");
    assert_eq!(minion.host_file("version"), "new\n");
}

#[test]
fn a_cancelled_one_never_runs_and_holds_up_no_other() {
    let fleet = with_minion_away();
    let cancelled = hold(&fleet, &["cmd.run", &noting(9)]);
    hold(&fleet, &["cmd.run", &noting(0)]);
    fleet.run(&["jobs.cancel", &cancelled]).ok().has("skipped");
    fleet.minion("web1").start();
    wait_until("the other has run", || fleet.minion("web1").host_file("order") == notes(1));
    fleet.run(&["jobs.lookup_jid", &cancelled]).exits(1).has("cancelled by");
}

#[test]
fn held_state_runs_and_startup_states_wait_for_each_other() {
    let fleet = with_minion_away();
    let minion = fleet.minion("web1");
    fleet.state(
        "slow.sls",
        "a:\n  cmd.run: [name: 'sleep 0.5; echo {{ pillar.get('n', 'start') }} >> $HOST_DIR/order']",
    );
    minion.configure("{startup_states: sls, sls_list: [slow]}");
    let jids = ["1", "2"].map(|number| hold(&fleet, &["state.apply", "slow", &format!("pillar={{n: {number}}}")]));
    minion.start();
    jids.iter().for_each(|jid| fleet.wait_for_standing(jid, "web1", "succeeded"));
    wait_until("all three have run", || minion.host_file("order").lines().count() == 3);
    assert_eq!(minion.host_file("order").replace("start\n", ""), "1\n2\n");
}

#[test]
fn the_next_one_waits_for_a_job_that_was_given_up_and_is_still_running() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    let first = fleet.submit(&["-t", "1", "--deliver-within", "10m", "web1", "cmd.run", &gate("first")]);
    let second = hold(&fleet, &["cmd.run", "test -e $HOST_DIR/first.open"]);
    minion.wait_at_gate("first");
    minion.kill();
    fleet.wait_for_standing(&first, "web1", "interrupted");
    minion.start();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "cmd.run", "sleep 0.5"]).ok();
    assert_eq!(fleet.standing(&second, "web1"), "waiting");
    minion.open_gate("first");
    fleet.wait_for_standing(&second, "web1", "succeeded");
}
