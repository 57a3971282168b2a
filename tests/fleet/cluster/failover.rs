//! Losing a master.

use super::{Cluster, wait_until_held};
use crate::harness::{gate, json};

#[test]
#[ignore = "needs PostgreSQL"]
fn another_master_carries_a_rollout_on_and_takes_the_held_results() {
    let cluster = Cluster::with([&["a", "c"], &["b"]], "{}");
    let [one, two] = &cluster.fleets;
    let minions = [one.minion("a"), two.minion("b"), one.minion("c")];
    let (client, jid) = one.follow(&["-b", "1", "*", "cmd.run", &gate("job")]);
    minions[0].wait_at_gate("job");
    one.master.kill();
    minions[0].open_gate("job");
    minions[1].wait_at_gate("job");
    assert_eq!([two.standing(&jid, "a"), two.standing(&jid, "c")], ["succeeded", "waiting"]);

    // Its client follows the job again, though that is now the other master's.
    one.master.start();
    minions.iter().for_each(|minion| minion.open_gate("job"));
    assert_eq!(client.finish().ok().stdout.matches("passed").count(), 3);
    assert_eq!(minions.map(|minion| minion.runs("job")), [1, 1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_master_is_left_and_replaced_and_comes_back_without_its_jobs() {
    let cluster = Cluster::with([&["a", "b"], &[]], "{}");
    let [one, two] = &cluster.fleets;
    let a = one.minion("a");
    let b = one.minion("b");
    let jid = one.submit(&["-b", "1", "*", "cmd.run", &gate("job")]);
    a.wait_at_gate("job");
    one.master.freeze();
    a.open_gate("job");
    b.wait_at_gate("job");
    ["a", "b"].iter().for_each(|minion| wait_until_held(two, minion));

    one.master.thaw();
    one.master.wait_for_log("the database is back");
    b.open_gate("job");
    one.wait_for_standing(&jid, "b", "succeeded");
    assert_eq!(one.natron_json(&["--deliver-within", "1m", "*", "test.ping"]), json!({"a": true, "b": true}));
    assert_eq!([a.runs("job"), b.runs("job")], [1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_that_a_minion_lost_while_its_master_was_dead_ends_as_interrupted() {
    let cluster = Cluster::with([&[], &["a"]], "{}");
    let [one, two] = &cluster.fleets;
    let minion = two.minion("a");
    let jid = one.submit(&["a", "cmd.run", &gate("job")]);
    minion.wait_at_gate("job");
    one.master.kill();
    minion.kill();
    std::fs::remove_dir_all(minion.data_dir().join("jobs")).unwrap();
    minion.start();
    two.wait_for_standing(&jid, "a", "interrupted");
    two.run(&["jobs.lookup_jid", &jid]).exits(1).has("will not be run again");
}
