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
