//! `_returners`.

use super::lacks_python;
use crate::harness::{Fleet, Json, json, wait_for};

const LEDGER: &str = r#"
import json

def returner(ret):
    with open(__grains__["host_dir"] + "/" + __salt__["config.option"]("ledger.file"), "a") as file:
        file.write(json.dumps(ret) + "\n")
"#;

fn fleet_with(config: &str) -> Fleet {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config);
    fleet.state("_returners/ledger.py", LEDGER);
    fleet.state("_returners/broken.py", "def returner(ret):\n    raise OSError('disk full')\n");
    fleet.state("_returners/stuck.py", "import time\ndef returner(ret):\n    time.sleep(600)\n");
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "ledger.file: ledger\npassword: tr0ub4dor-and-3");
    let fleet = fleet.start();
    fleet.natron(&["web1", "saltutil.sync_returners"]).ok();
    fleet
}

/// The first result of a function that the returner `ledger` has got.
fn entry(fleet: &Fleet, function: &str) -> Json {
    wait_for(&format!("the ledger has {function}"), || {
        let text = fleet.minion("web1").host_file("ledger");
        text.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok()).find(|entry| entry["fun"] == function)
    })
}

#[test]
fn returners_get_the_redacted_result_of_each_kind_of_job() {
    if lacks_python() {
        return;
    }
    let fleet = fleet_with("schedule: {often: {function: test.true, seconds: 0.5, returner: ledger}}");
    let jid = fleet.submit(&["--return", "ledger", "web1", "test.echo", "hi"]);
    let expected = json!({
        "id": "web1", "jid": jid, "fun": "test.echo", "fun_args": ["hi"], "return": "hi", "retcode": 0, "success": true,
    });
    assert_eq!(entry(&fleet, "test.echo"), expected);
    assert_eq!(entry(&fleet, "test.true")["schedule"], "often");
    fleet.submit(&["--return", "ledger", "--metadata", "{ticket: 17}", "web1", "test.version"]);
    assert_eq!(entry(&fleet, "test.version")["metadata"], json!({"ticket": 17}));

    fleet.natron(&["--return", "ledger", "web1", "pillar.get", "password"]).ok().has("tr0ub4dor");
    assert_eq!(entry(&fleet, "pillar.get")["success"], true);
    fleet.call("web1", &["--return", "ledger", "cmd.run", "echo tr0ub4dor-and-3; false"]).exits(1);
    assert_eq!(entry(&fleet, "cmd.run")["success"], false);
    assert!(!fleet.minion("web1").host_file("ledger").contains("tr0ub4dor"));
}

#[test]
fn a_returner_that_fails_or_hangs_costs_only_itself() {
    if lacks_python() {
        return;
    }
    let fleet = fleet_with("return: stuck,broken,syslog,ledger\nreturner_timeout: 10");
    assert_eq!(fleet.natron_json(&["web1", "test.ping"]), json!({"web1": true}));
    assert_eq!(entry(&fleet, "test.ping")["return"], true);
    let minion = fleet.minion("web1");
    minion.wait_for_log("the returner 'broken' failed");
    minion.wait_for_log("OSError: disk full");
    minion.wait_for_log("the returner 'syslog' failed: there is no _returners/syslog.py");
    minion.wait_for_log("the returner 'stuck' was stopped");
}
