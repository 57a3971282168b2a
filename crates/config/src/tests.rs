use natron_value::{Value, map};
use tempfile::TempDir;

use crate::{MasterConfig, MinionConfig};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}

fn master_error(text: &str) -> String {
    let dir = folder(&[("master", text)]);
    MasterConfig::load(dir.path()).unwrap_err().to_string().replace(dir.path().to_str().unwrap(), "")
}

#[test]
fn later_files_win_and_included_ones_merge() {
    let dir = folder(&[
        ("minion", "\u{feff}master: [a, 'b:1', '::1']\r\nmaster_port: 5\r\ngrains: {lost: 1}"),
        ("minion.d/1.conf", "grains: {roles: [web], tier: old}"),
        ("minion.d/2.conf", "grains: {roles: [db], tier: new}"),
        ("natron-minion", "master_port: 6"),
        ("minion_id", "café\r\n"),
    ]);
    let config = MinionConfig::load(dir.path()).unwrap();
    assert_eq!(config.masters.iter().map(ToString::to_string).collect::<Vec<_>>(), ["a:6", "b:1", "[::1]:6"]);
    assert_eq!(config.grains, map! { "roles" => vec!["web", "db"], "tier" => "new" });
    assert_eq!(config.id.unwrap().as_str(), "café");
}

#[test]
fn wrong_values_are_reported_together_with_their_places() {
    let error = master_error("ret_port: 70000\nauto_accept: nope\next_pillar: [{stack: []}]\n");
    assert!(error.contains("/master:1: 'ret_port' is out of range"), "{error}");
    assert!(error.contains("/master:2: 'auto_accept' must be True or False"), "{error}");
    assert!(error.contains("/master:3: 'ext_pillar' has the kind 'stack'"), "{error}");
    assert!(master_error("a: 1\nb: [\n").starts_with("/master:"));
}

#[test]
fn unread_keys_are_named_or_kept_as_data() {
    let dir = folder(&[("master", "publish_port: 1\nzmq_backlog: 2\nauto_acept: true\nsite: oslo\n")]);
    let common = MasterConfig::load(dir.path()).unwrap().common;
    assert!(common.warnings[0].ends_with("master:3: 'auto_acept' is not a setting. Did you mean 'auto_accept'?"));
    assert_eq!(common.warnings[1..], ["Natron ignores these settings of Salt's: publish_port, zmq_backlog"]);
    assert_eq!(common.opts.get("site"), Some(&Value::from("oslo")));
}
