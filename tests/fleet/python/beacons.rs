//! `_beacons`.

use super::lacks_python;
use crate::events::Watcher;
use crate::harness::{Fleet, gate, json, wait_until};

/// Notes each call in a file, and counts in `__context__` since it was last closed.
const COUNTER: &str = r#"
def _note(word):
    with open(__grains__["host_dir"] + "/calls", "a") as file:
        file.write(word + "\n")

def validate(config):
    return any("word" in item for item in config), "it needs a word"

def beacon(config):
    _note("beacon")
    __context__["count"] = __context__.get("count", 0) + 1
    said = __salt__["test.echo"](config[0]["word"])
    return [{"tag": "tick", "id": "db1", "count": __context__["count"], "said": said, "config": config}]

def close(config):
    _note("close")
"#;

fn fleet_with(config: &str) -> (Fleet, Watcher) {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config).start();
    fleet.state("_beacons/counter.py", COUNTER);
    fleet.state("_beacons/stuck.py", "import time\ndef beacon(config):\n    time.sleep(600)\n");
    let events = Watcher::start(&fleet);
    fleet.natron(&["web1", "saltutil.sync_beacons"]).ok();
    (fleet, events)
}

#[test]
fn beacons_of_config_and_pillar_fire_events() {
    if lacks_python() {
        return;
    }
    let (fleet, events) = fleet_with(
        "beacons:
          stuck: [{interval: 0.1}]
          counter: [{word: hi}, {interval: 0.2}]
          mute: [{beacon_module: counter}]
          journald: []",
    );
    wait_until("two events", || events.all("salt/beacon/web1/counter/tick").len() > 1);
    let mut second = events.all("salt/beacon/web1/counter/tick").remove(1);
    second.as_object_mut().unwrap().remove("_stamp");
    let config = json!([{"word": "hi"}, {"_beacon_name": "counter"}]);
    assert_eq!(second, json!({"id": "web1", "count": 2, "said": "hi", "config": config}));
    let minion = fleet.minion("web1");
    minion.wait_for_log("the beacon 'mute' failed: its configuration is not valid: it needs a word");
    minion.wait_for_log("the beacon 'journald' failed: there is no _beacons/journald.py");

    fleet.pillar("top.sls", "base: {'*': [own]}");
    let pillar = "password: tr0ub4dor-and-3\nbeacons: {told: [{word: tr0ub4dor-and-3}, {beacon_module: counter}]}";
    fleet.pillar("own.sls", pillar);
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    assert!(!events.first("salt/beacon/web1/told/tick").to_string().contains("tr0ub4dor"));
    fleet.pillar("own.sls", "");
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    wait_until("the pillar's beacon is closed", || minion.host_file("calls").contains("close"));
}

#[test]
fn a_beacon_can_pause_for_state_runs() {
    if lacks_python() {
        return;
    }
    let (fleet, events) = fleet_with(
        "beacons:
          counter: [{word: hi}, {interval: 0.1}, {disable_during_state_run: true}]
          clock: [{interval: 0.1}]",
    );
    fleet.state("_beacons/clock.py", "def beacon(config):\n    return [{}]\n");
    fleet.natron(&["web1", "saltutil.sync_beacons"]).ok();
    let minion = fleet.minion("web1");
    let calls = || minion.host_file("calls");
    let ticks = || events.all("salt/beacon/web1/clock/").len();
    wait_until("both beacons run", || calls().ends_with("beacon\n") && ticks() > 0);

    let run = fleet.natron_in_background(&["web1", "state.single", "cmd.run", &gate("run")]);
    minion.wait_at_gate("run");
    wait_until("the beacon is closed", || calls().ends_with("close\n"));
    let calls_before = calls();
    let ticks_before = ticks();
    wait_until("the other beacon goes on", || ticks() > ticks_before + 5);
    assert_eq!(calls(), calls_before);
    minion.open_gate("run");
    run.finish().ok();
    wait_until("the beacon goes on", || calls().ends_with("beacon\n"));
}
