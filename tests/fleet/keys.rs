//! Keys from enrolment to deletion, and the minion's trust in the master's.

use std::fs;

use crate::harness::{Fleet, Json, json, wait_until};

fn keys(fleet: &Fleet) -> Json {
    fleet.key(&["--out=json"]).ok().json()
}

/// A running fleet whose keys all wait to be accepted.
fn pending(ids: &[&str]) -> Fleet {
    let fleet = Fleet::plan(ids).master_config("auto_accept: false");
    fleet.master.start();
    ids.iter().for_each(|id| fleet.minion(id).start());
    wait_until("all keys are pending", || keys(&fleet)["minions_pre"] == json!(ids));
    fleet
}

#[test]
fn accepting_rejecting_and_deleting_take_effect_on_the_open_connection() {
    let fleet = pending(&["db1", "web1", "web2"]);
    let listing = "Accepted Keys:\nDenied Keys:\nUnaccepted Keys:\ndb1\nweb1\nweb2\nRejected Keys:\n";
    assert_eq!(fleet.key(&["-L"]).ok().stdout, listing);
    fleet.natron(&["*", "test.ping"]).exits(2).has("No minions matched");
    fleet.call("db1", &["test.ping"]).exits(1).has("not accepted yet");

    fleet.key(&["-y", "-a", "web1"]).ok().has("Key for minion web1 accepted.");
    fleet.wait_up(&["web1"]);
    assert!(!fleet.minion("web1").log().contains("no connection"), "it was accepted without reconnecting");
    fleet.key(&["-y", "-r", "web*"]).ok().has("Key for minion web2 rejected.").lacks("web1");
    fleet.minion("web2").wait_for_log("has rejected this minion's key");
    fleet.key(&["-y", "-A"]).ok().has("db1").lacks("web2");
    fleet.wait_up(&["db1"]);
    assert_eq!(fleet.natron_json(&["*", "test.ping"]), json!({"db1": true, "web1": true}));
    assert_eq!(fleet.key(&["-l", "rej"]).ok().stdout, "Rejected Keys:\nweb2\n");

    fleet.key(&["-y", "-d", "db1"]).ok().has("Key for minion db1 deleted.");
    assert_eq!(fleet.natron_json(&["*", "test.ping"]), json!({"web1": true}));
    wait_until("db1 has enrolled again", || keys(&fleet)["minions_pre"] == json!(["db1"]));

    fleet.key(&["-y", "-r", "web1"]).exits(2).has("does not match any unaccepted keys");
    fleet.key(&["-y", "--include-all", "-r", "web1"]).ok();
    fleet.minion("web1").wait_for_log("has rejected this minion's key");
    fleet.natron(&["*", "test.ping"]).exits(2);
}

#[test]
fn keys_are_managed_while_the_master_is_stopped() {
    let fleet = pending(&["db1", "web1"]);
    fleet.master.stop();
    let answering = |text| fleet.master.program("natron-key", &["-a", "db1"]).input(text).output();
    answering("n\n").exits(1).has("No key was changed");
    answering("").exits(1).has("No key was changed");
    answering("y\n").ok().has("Key for minion db1 accepted.");

    let fingerprint = fleet.call_json("db1", &["--local", "key.finger"]);
    assert_eq!(fleet.key(&["-f", "db1", "--out=json"]).ok().json(), json!({"minions": {"db1": fingerprint}}));
    fleet.key(&["-F"]).ok().has("Local Keys:\nmaster.pub:  ").has("Unaccepted Keys:\nweb1:  ");
    fleet.key(&["-f", "nobody"]).exits(2);
    fleet.key(&["-a", "db1", "-d", "db1"]).exits(64);

    fleet.master.start();
    fleet.wait_up(&["db1"]);
    fleet.master.stop();
    fleet.key(&["-y", "-D"]).ok().has("db1 deleted").has("web1 deleted");
    assert_eq!(keys(&fleet), json!({"minions": [], "minions_denied": [], "minions_pre": [], "minions_rejected": []}));
}

#[test]
fn a_second_key_for_an_id_is_denied_even_with_auto_accept() {
    let mut fleet = Fleet::with(&["web1"]);
    let twin = fleet.add_minion("twin");
    twin.configure("id: web1\ngrains: {is_twin: true}");
    twin.start();
    twin.wait_for_log("the master has another key for the id 'web1'");
    assert_eq!(keys(&fleet)["minions_denied"], json!(["web1"]));
    assert_eq!(fleet.natron_json(&["web1", "grains.get", "is_twin"]), json!({"web1": ""}));

    fleet.key(&["-y", "--include-denied", "-a", "web1"]).ok();
    wait_until("the twin answers", || fleet.natron_json(&["web1", "grains.get", "is_twin"]) == json!({"web1": true}));
    fleet.minion("web1").wait_for_log("the master has another key");
}

#[test]
fn master_finger_admits_only_that_master() {
    let fleet = Fleet::plan(&["right", "wrong"]);
    let finger = fleet.key(&["-F", "--out=json"]).ok().json()["local"]["master.pub"].take();
    fleet.minion("right").configure(&format!("master_finger: {finger}"));
    fleet.minion("wrong").configure(&format!("master_finger: '{}'", ["ab"; 32].join(":")));
    fleet.master.start();
    ["right", "wrong"].iter().for_each(|id| fleet.minion(id).start());
    fleet.wait_up(&["right"]);
    fleet.minion("wrong").wait_for_log("differs from `master_finger`");
    assert_eq!(keys(&fleet)["minions"], json!(["right"]));
}

#[test]
fn a_minion_refuses_a_changed_master_key_until_told_otherwise() {
    let fleet = Fleet::with(&["web1"]);
    fleet.master.stop();
    fs::remove_file(fleet.master.data_dir().join("master.pem")).unwrap();
    fleet.master.start();
    fleet.minion("web1").wait_for_log("Someone may be posing as the master");
    fleet.natron(&["web1", "test.ping"]).exits(1).has("[Not connected]");
    fleet.call("web1", &["test.ping"]).exits(1).has("minion_master.pub");

    fs::remove_file(fleet.minion("web1").data_dir().join("minion_master.pub")).unwrap();
    fleet.wait_up(&["web1"]);
}
