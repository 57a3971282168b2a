//! `_returners`.

use super::lacks_python;
use crate::harness::{Fleet, Json, json, wait_for};
use crate::returners::{records, wait_for_records};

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
    let fleet = fleet_with("return: stuck,broken,mysql,ledger\nreturner_timeout: 10");
    assert_eq!(fleet.natron_json(&["web1", "test.ping"]), json!({"web1": true}));
    assert_eq!(entry(&fleet, "test.ping")["return"], true);
    let minion = fleet.minion("web1");
    minion.wait_for_log("the returner 'broken' failed");
    minion.wait_for_log("OSError: disk full");
    minion.wait_for_log("the returner 'mysql' failed: there is no _returners/mysql.py");
    minion.wait_for_log("the returner 'stuck' was stopped");
}

/// Like Salt's returners for databases, it only logs that its server is away.
const DATABASE: &str = r#"
import json, logging, os

def store(table, row):
    folder = __salt__["config.option"]("db.folder")
    if not os.path.isdir(folder):
        logging.getLogger(__name__).critical("cannot log in with %s", __opts__["db.password"])
        return
    with open(f"{folder}/{table}", "a") as file:
        file.write(json.dumps(row) + "\n")

def event_return(events):
    for event in events:
        store("events", event)

def save_load(jid, load, minions=None):
    store("jobs", [jid, load["fun"], minions])

def returner(ret):
    store("returns", ret)
"#;

#[test]
fn the_master_feeds_events_and_jobs_to_returners_in_python() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::plan(&["web1"]);
    let folder = fleet.path("db");
    fleet.state("_returners/db.py", DATABASE);
    let fleet = fleet.master_config(&format!(
        "event_return: [db, late]\nevent_return_whitelist: app/*\nmaster_job_cache: db\n\
         db.folder: {folder:?}\ndb.password: tr0ub4dor-and-3"
    ));
    let fleet = fleet.start();
    fleet.run(&["event.send", "app/ready", "{n: 1}"]).ok();
    let jid = fleet.submit(&["web1", "test.echo", "hi"]);
    fleet.master.wait_for_log("the returner job_cache:db failed, and its records wait in the store: it logged: cannot");
    fleet.master.wait_for_log("there is no _returners/late.py with a function event_return");
    assert!(!fleet.master.log().contains("tr0ub4dor"));

    std::fs::create_dir(&folder).unwrap();
    assert_eq!(wait_for_records(&folder.join("events"), 1)[0]["data"]["n"], 1);
    let returned = wait_for_records(&folder.join("returns"), 1).remove(0);
    assert_eq!([&returned["jid"], &returned["id"], &returned["return"]], [&json!(jid), &json!("web1"), &json!("hi")]);
    assert_eq!(records(&folder.join("jobs")), [json!([jid, "test.echo", ["web1"]])]);

    fleet.state("_returners/late.py", &DATABASE.replace("\"events\"", "\"late\""));
    assert_eq!(wait_for_records(&folder.join("late"), 1)[0]["tag"], "app/ready");
}

#[test]
fn the_tree_replaces_a_built_in_returner() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::plan(&["web1"]);
    let folder = fleet.path("");
    let config = format!("db.folder: {folder:?}");
    fleet.state("_returners/rawfile_json.py", DATABASE);
    let fleet = fleet.master_config("event_return: rawfile_json").master_config(&config);
    let fleet = fleet.minion_config("web1", &config).start();
    fleet.natron(&["web1", "saltutil.sync_returners"]).ok();
    fleet.natron(&["--return", "rawfile_json", "web1", "test.true"]).ok();
    assert_eq!(wait_for_records(&folder.join("returns"), 1)[0]["fun"], "test.true");
    assert_eq!(wait_for_records(&folder.join("events"), 1)[0]["tag"], "salt/auth");
}
