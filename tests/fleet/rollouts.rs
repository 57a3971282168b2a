//! Jobs that reach their minions a few at a time.

use std::time::{Duration, Instant};

use crate::harness::{Fleet, gate, json, wait_until};

const IDS: [&str; 4] = ["m1", "m2", "m3", "m4"];

#[test]
fn a_batch_holds_its_width_without_its_client_and_through_a_restart_of_the_master() {
    let fleet = Fleet::with(&IDS);
    for (name, width) in [("count", "2"), ("share", "50%")] {
        let (client, jid) = fleet.follow(&["-b", width, "*", "cmd.run", &gate(name)]);
        let active = || fleet.run_json(&["jobs.active"])[&jid].take();
        ["m1", "m2"].iter().for_each(|id| fleet.minion(id).wait_at_gate(name));
        assert_eq!(active()["Waiting"], json!(["m3", "m4"]));
        drop(client);
        fleet.master.kill();
        fleet.master.start();
        fleet.wait_up(&IDS);

        fleet.minion("m2").open_gate(name);
        wait_until("a third has started", || IDS.iter().map(|id| fleet.minion(id).runs(name)).sum::<usize>() >= 3);
        assert_eq!(active()["Waiting"].as_array().unwrap().len(), 1);
        IDS.iter().for_each(|id| fleet.minion(id).open_gate(name));
        IDS.iter().for_each(|id| fleet.wait_for_standing(&jid, id, "succeeded"));
        assert_eq!(IDS.map(|id| fleet.minion(id).runs(name)), [1; 4]);
    }
}

#[test]
fn failures_stop_a_rollout_and_the_rest_are_reported_as_skipped() {
    let fleet = Fleet::with(&IDS);
    let roll = |flags: &[&str]| {
        let command = "echo >> $HOST_DIR/job.runs; test -e $HOST_DIR/job.open";
        fleet.natron(&[flags, &["-b", "1", "--summary", "*", "cmd.run", command]].concat()).exits(1)
    };
    fleet.minion("m1").open_gate("job");
    roll(&["--failhard"]).has("succeeded: 1").has("failed: 1 (m2)").has("skipped: 2 (m3, m4)").has("[Skipped]");
    roll(&["--max-failures", "2"]).has("failed: 2 (m2, m3)").has("skipped: 1 (m4)");
    roll(&[]).has("failed: 3").lacks("skipped");
    assert_eq!(IDS.map(|id| fleet.minion(id).runs("job")), [3, 3, 2, 1]);
}

#[test]
fn batch_wait_pauses_between_minions_and_a_subset_picks_connected_ones() {
    let fleet = Fleet::with(&IDS);
    let started = Instant::now();
    fleet.natron(&["-b", "1", "--batch-wait", "0.4", "*", "test.ping"]).ok();
    assert!(started.elapsed() >= Duration::from_millis(1200));

    fleet.minion("m1").stop();
    fleet.wait_down(&["m1"]);
    for (count, expected) in [("2", 2), ("9", 3)] {
        let returns = fleet.natron(&["--subset", count, "--out=json", "-s", "*", "test.ping"]).ok().lacks("m1").json();
        assert_eq!(returns.as_object().unwrap().len(), expected);
    }
    for flags in [["-b", "0"], ["-b", "150%"], ["--subset", "0"], ["--batch-wait", "1"], ["--max-failures", "1"]] {
        fleet.natron(&[flags[0], flags[1], "*", "test.ping"]).exits(64);
    }
}
