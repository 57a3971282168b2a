//! The whole path, once.

use crate::harness::{Fleet, json};

#[test]
fn a_state_reaches_only_its_targets_and_changes_them_once() {
    let fleet = Fleet::plan(&["web1", "db1"]).minion_config("db1", "grains: {role: db}").start();
    fleet.state("motd.sls", "{{ grains.host_dir }}/motd:\n  file.managed:\n    - contents: I am {{ grains.id }}");
    assert_eq!(fleet.natron_json(&["*", "test.ping"]), json!({"db1": true, "web1": true}));
    fleet.natron(&["-G", "role:db", "state.apply", "motd"]).ok().has("Succeeded: 1 (changed=1)");
    fleet.natron(&["-G", "role:db", "state.apply", "motd"]).ok().has("Succeeded: 1").lacks("changed=");
    assert_eq!(fleet.minion("db1").host_file("motd"), "I am db1\n");
    assert!(!fleet.minion("web1").host_path("motd").exists());
}
