//! Waves, health checks, and taking a rollout back.

use super::*;
use crate::harness::{gate, json, write};

const IDS: [&str; 5] = ["m1", "m2", "m3", "m4", "m5"];
const WAVES: [&str; 4] = ["--waves", "1,50%", "--health-check", "healthy"];

/// Every minion has `one`, and the tree `two`. The check fails where a file `sick` is.
fn fleet() -> Fleet {
    let fleet = plan(&IDS).start();
    fleet.natron(&["*", "state.apply"]).ok();
    set_motd(&fleet, "two");
    fleet.state("healthy.sls", "well:\n  cmd.run: [name: 'test ! -e $HOST_DIR/sick']");
    fleet
}

fn motds(fleet: &Fleet) -> String {
    IDS.map(|id| fleet.minion(id).host_file("motd").trim().to_owned()).join(" ")
}

fn roll(fleet: &Fleet, flags: &[&str]) -> crate::harness::Output {
    fleet.natron(&[&WAVES, flags, &["--summary", "*", "state.apply"]].concat())
}

#[test]
fn a_wave_that_fails_its_check_or_is_silent_stops_the_rest() {
    let fleet = fleet();
    write(&fleet.minion("m2").host_path("sick"), "");
    fleet.natron(&[&WAVES[..], &["*", "state.apply", "test=True"]].concat()).ok().lacks("health check");
    roll(&fleet, &[]).exits(1).has("health check: well").has("failed: 1 (m2)").has("skipped: 2 (m4, m5)");
    assert_eq!((motds(&fleet), status(&fleet, "m2")), ("two two two one one".into(), "failed".into()));
    fleet.natron(&["--health-check", "healthy", "m2", "test.ping"]).exits(1).has("health check: well");
    fleet.natron(&["--health-check", "missing", "m1", "test.ping"]).exits(1).has("It ran no state");
    assert_eq!(fleet.natron_json(&["--health-check", "healthy", "m1", "test.ping"]), json!({"m1": true}));

    assert_eq!(status(&fleet, "m1"), "failed");
    roll(&fleet, &["--max-failures", "2"]).exits(1).has("succeeded: 4");

    fleet.minion("m1").stop();
    fleet.wait_down(&["m1"]);
    roll(&fleet, &[]).exits(1).has("skipped: 4");
    for flags in [["--waves", "0"], ["--waves", "1,,2"], ["--on-failure", "shrug"]] {
        fleet.natron(&[flags[0], flags[1], "*", "state.apply"]).exits(64);
    }
    fleet.natron(&["--on-failure", "undo", "*", "cmd.run", "true"]).exits(1).has("only a state run can be undone");
}

#[test]
fn a_failure_takes_back_every_wave_so_far() {
    let fleet = fleet();
    write(&fleet.minion("m3").host_path("sick"), "");
    roll(&fleet, &["--on-failure", "undo"]).exits(1).has("The rollout was taken back, and");
    assert_eq!(motds(&fleet), "one one one one one");
    fleet.run(&["fleet.status"]).exits(1).has("2 ok, 3 held");

    std::fs::remove_file(fleet.minion("m3").host_path("sick")).unwrap();
    roll(&fleet, &["--on-failure", "undo"]).ok().lacks("taken back");
    assert_eq!(motds(&fleet), "two two two two two");
}

#[test]
fn waves_and_their_undo_go_on_after_the_master_is_killed() {
    let fleet = fleet();
    let check = format!("{}; test ! -e sick", gate("check"));
    fleet.state("healthy.sls", &format!("well:\n  cmd.run: [name: {}]", json!(check)));
    write(&fleet.minion("m3").host_path("sick"), "");
    fleet.submit(&[&WAVES[..], &["--on-failure", "undo", "*", "state.apply"]].concat());
    for (wave, so_far) in [(&IDS[..1], "two one one one one"), (&IDS[1..3], "two two two one one")] {
        wave.iter().for_each(|id| fleet.minion(id).wait_at_gate("check"));
        fleet.master.kill();
        fleet.master.start();
        fleet.wait_up(&IDS);
        assert_eq!(motds(&fleet), so_far);
        wave.iter().for_each(|id| fleet.minion(id).open_gate("check"));
    }
    wait_until("all is as before", || motds(&fleet) == "one one one one one");
    assert_eq!(fleet.minion("m4").runs("check"), 0);
}

#[test]
fn a_minion_that_has_taken_itself_back_is_not_undone_again() {
    let fleet = plan(&["m1"]).start();
    set_app(&fleet, &format!("{}broken: test.fail_without_changes", motd_state("two")));
    fleet.natron(&["--on-failure", "undo", "m1", "state.apply", "undo_on_failure=True"]).exits(1).lacks("rollout");
    assert!(!fleet.minion("m1").host_path("motd").exists());
}
