//! Order, stopping, trees and approvals across masters.

use super::Cluster;
use crate::harness::{gate, json, wait_until, write};
use crate::held_jobs::{hold, notes, noting};
use crate::releases::versioned;
use crate::stopping::{orchestrate, step};

#[test]
#[ignore = "needs PostgreSQL"]
fn any_master_cancels_a_rollout_or_an_orchestration() {
    let cluster = Cluster::steady([&["a", "c"], &["b"]], "");
    let [one, two] = &cluster.fleets;
    let minions = [one.minion("a"), two.minion("b"), one.minion("c")];
    let (client, jid) = one.follow(&["-b", "1", "*", "cmd.run", &gate("job")]);
    minions[0].wait_at_gate("job");
    two.natron(&["b", "saltutil.kill_job", &jid]).ok();
    two.wait_for_standing(&jid, "b", "skipped");
    assert_eq!(
        two.run_json(&["jobs.cancel", &jid, "kill=True"]),
        json!({&jid: {"killed": ["a"], "skipped": ["b", "c"]}})
    );
    client.finish().exits(1);

    one.state("o.sls", &[step("one", "*", &gate("one")), step("two", "*", &gate("two"))].concat());
    let (client, jid) = orchestrate(one, &["o"]);
    minions[0].wait_at_gate("one");
    two.run(&["jobs.cancel", &jid]).ok();
    minions[0].open_gate("one");
    client.finish().exits(1).has("No further step was taken");
    let runs = ["job", "one", "two"].map(|name| minions.map(|minion| minion.runs(name)));
    assert_eq!(runs, [[1, 0, 0], [1, 0, 0], [0, 0, 0]]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_is_cancelled_while_its_master_is_dead() {
    let cluster = Cluster::with([&[], &["a", "b"]], "{}");
    let [one, two] = &cluster.fleets;
    let jid = one.submit(&["-b", "1", "*", "cmd.run", &gate("job")]);
    two.minion("a").wait_at_gate("job");
    one.master.kill();
    two.minion("a").open_gate("job");
    two.run(&["jobs.cancel", &jid]).ok();
    two.wait_for_standing(&jid, "a", "succeeded");
    assert_eq!(two.standing(&jid, "b"), "skipped");
    assert_eq!(two.minion("b").runs("job"), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn jobs_that_two_masters_hold_run_in_order() {
    let cluster = Cluster::steady([&["web1"], &[]], "");
    let minion = cluster.fleets[0].minion("web1");
    minion.stop();
    cluster.fleets.iter().for_each(|fleet| fleet.wait_down(&["web1"]));
    (0..8).for_each(|number| _ = hold(&cluster.fleets[(number + 1) % 2], &["cmd.run", &noting(number)]));
    minion.start();
    wait_until("all have run", || minion.host_file("order").lines().count() == 16);
    assert_eq!(minion.host_file("order"), notes(8));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_with_other_trees_serves_no_part_of_a_job() {
    let cluster = Cluster::steady([&["a"], &["b"]], "");
    let [one, two] = &cluster.fleets;
    let minions = [one.minion("a"), two.minion("b")];
    minions.iter().for_each(|minion| minion.open_gate("job"));
    one.state("v.sls", &versioned("v1"));
    two.state("v.sls", &versioned("v2"));
    one.natron(&["-b", "1", "*", "state.apply", "v"]).exits(1).has("began with other states");
    assert_eq!(minions.map(|minion| minion.host_file("version")), ["v1 None\n", ""]);
    two.state("v.sls", &versioned("v1"));
    one.natron(&["*", "state.apply", "v"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approval_or_an_order_on_one_master_counts_on_the_other() {
    let cluster = Cluster::steady([&[], &["a"]], "");
    let [one, two] = &cluster.fleets;
    two.pillar("top.sls", "base: {'*': [p]}");
    two.pillar("p.sls", "{% if grains.get('role') %}password: Zq-{{ grains.role }}-4410{% endif %}");
    one.natron(&["a", "grains.setval", "role", "web"]).ok();
    one.natron(&["a", "pillar.items"]).ok().has("Zq-web");
    write(&two.minion("a").dir.join("grains"), "role: db");
    one.natron(&["a", "saltutil.refresh_grains"]).ok();
    one.natron(&["a", "pillar.items"]).exits(1).has("pillar.approve a");
    one.run(&["pillar.approve", "a"]).ok();
    one.natron(&["a", "pillar.items"]).ok().has("Zq-db");
}
