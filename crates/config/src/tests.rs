use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_value::{Value, map};
use tempfile::TempDir;

use crate::classes::{Class, KEYS, KeyPlace, SaltKey};
use crate::{Beacons, Common, MasterConfig, MinionConfig, Role};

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
    let error = master_error("ret_port: 70000\nauto_accept: nope\next_pillar: [{reclass: []}]\n");
    assert!(error.contains("/master:1: 'ret_port' is out of range"), "{error}");
    assert!(error.contains("/master:2: 'auto_accept' must be True or False"), "{error}");
    assert!(error.contains("/master:3: 'ext_pillar' has the kind 'reclass'"), "{error}");
    assert!(master_error("a: 1\ninclude: [{extra: conf}]").starts_with("/master:2: an include must be a path"));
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

/// Loads a config that has only this text.
fn load(role: Role, text: &str) -> Result<Common, String> {
    let dir = folder(&[(role.name(), text)]);
    let loaded = match role {
        Role::Master => MasterConfig::load(dir.path()).map(|config| config.common),
        Role::Minion => MinionConfig::load(dir.path()).map(|config| config.common),
    };
    loaded.map_err(|error| error.to_string())
}

const ROLES: [Role; 2] = [Role::Master, Role::Minion];

fn keys_of(role: Role, class: Class) -> impl Iterator<Item = &'static SaltKey> {
    KEYS.iter().filter(move |key| key.class == class && key.place.is_read_by(role))
}

#[test]
fn every_key_has_one_class_in_each_place() {
    let places: [&dyn Fn(KeyPlace) -> bool; 3] =
        [&|place| place.is_read_by(Role::Master), &|place| place.is_read_by(Role::Minion), &|place| {
            place == KeyPlace::PillarAndGrains
        }];
    for is_here in places {
        let mut seen = HashSet::new();
        let repeated: Vec<_> = KEYS.iter().filter(|key| is_here(key.place) && !seen.insert(key.name)).collect();
        assert!(repeated.is_empty(), "{repeated:?}");
    }
}

#[test]
fn ignored_keys_are_named_and_refused_ones_stop_start_up() {
    for role in ROLES {
        for key in keys_of(role, Class::Ignored) {
            let name = key.name.replace('*', "anything");
            let warnings = load(role, &format!("{name}: odd")).unwrap().warnings;
            assert_eq!(warnings, [format!("Natron ignores these settings of Salt's: {name}")]);
        }
        for key in keys_of(role, Class::Refused) {
            let error = match load(role, &format!("{}: odd", key.name)) {
                Ok(common) if key.place == KeyPlace::Trees && role == Role::Minion => {
                    common.local_problems[0].to_string()
                }
                loaded => loaded.expect_err(key.name),
            };
            assert!(error.contains(&format!(":1: '{}' is not supported", key.name)), "{error}");
            for harmless in ["null", key.harmless_values.map_or("False", |values| values.split(',').next().unwrap())] {
                let common = load(role, &format!("{}: {harmless}", key.name)).unwrap();
                assert!(common.warnings.is_empty() && common.local_problems.is_empty(), "{}", key.name);
            }
        }
    }
}

/// The text of the workspace's code, without tests and without the file that only checks types.
fn program_text() -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let patterns = ["crates/*/src/**/*.rs", "crates/*/helper/natron_helper/*.py", "m*/src/**/*.rs"];
    let paths = patterns.iter().flat_map(|pattern| crate::expand(&root.join(pattern).to_string_lossy()).unwrap());
    let counts = |path: &PathBuf| !path.ends_with("tests.rs") && !path.ends_with("config/src/declared.rs");
    paths.filter(counts).map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn honoured_keys_are_read() {
    for role in ROLES {
        for key in keys_of(role, Class::Honoured) {
            // A key that nothing asks for would be accepted with a warning.
            let warnings = load(role, &format!("{}: odd", key.name)).map(|common| common.warnings).unwrap_or_default();
            assert!(!warnings.concat().contains("ignores"), "{role:?} does not read {}", key.name);
        }
    }
    let program = program_text();
    // The names of git's settings are put together from two parts, and `providers` only needs its check.
    let is_read = |name: &str| {
        let own_part = name.strip_prefix("gitfs_").or(name.strip_prefix("git_pillar_")).unwrap_or(name);
        name == "providers" || [name, own_part].iter().any(|text| program.contains(&format!("\"{text}\"")))
    };
    let honoured = KEYS.iter().filter(|key| key.class == Class::Honoured).map(|key| key.name);
    assert_eq!(honoured.filter(|name| !is_read(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_value_that_asks_for_what_natron_does_is_accepted() {
    let usual = "providers: {pkg: aptpkg, service: systemd}\nmodule_executors: [direct_call]\ncmd_safe: True\n\
                 user: root\nsudo_user: ''\nhash_type: sha256\nid_function: {}\nproxy_port: 0\nid: ''\nmaster_finger: ''";
    assert_eq!(load(Role::Minion, usual).unwrap().warnings, [""; 0]);
    for (setting, word) in [
        ("providers: {pkg: pacmanpkg}", "pacmanpkg"),
        ("module_executors: [splay, direct_call]", "module_executors"),
        ("cmd_safe: False", "cmd_safe"),
        ("user: no-such-user", "does not change its user"),
        ("id_function: {cloud.name: }", "id_function"),
        ("proxy_port: 70000", "out of range"),
        ("extmod_blacklist: {pillar: [vault]}", "_pillar"),
    ] {
        assert!(load(Role::Minion, setting).unwrap_err().contains(word), "{setting}");
    }
}

#[test]
fn the_id_follows_the_settings_for_names() {
    let config = |text| MinionConfig::load(folder(&[("minion", text)]).path()).unwrap();
    for (settings, id) in [
        ("", "Web1.Oslo.Example.com"),
        ("minion_id_lowercase: True", "web1.oslo.example.com"),
        ("minion_id_remove_domain: True", "Web1"),
        ("minion_id_remove_domain: example.com", "Web1.Oslo"),
        ("minion_id_remove_domain: True\nappend_domain: lan", "Web1.lan"),
    ] {
        assert_eq!(config(settings).naming.id_of_host("Web1.Oslo.Example.com"), id);
    }
    assert_eq!(config("id: web1\nappend_domain: lan").id.unwrap().as_str(), "web1.lan");
    assert_eq!(config("id: web1.lan\nappend_domain: lan").id.unwrap().as_str(), "web1.lan");
}

#[test]
fn salt_python_names_a_program_and_admits_salts_kinds_of_pillar() {
    let common = load(Role::Master, "salt_python: venv/bin/python\next_pillar: [{reclass: []}]").unwrap();
    assert_eq!(common.opts.get("salt_python"), Some(&common.dir.join("venv/bin/python").into()));
    assert!(!load(Role::Minion, "salt_python: ''").unwrap().opts.contains_key("salt_python"));
    assert!(load(Role::Minion, "salt_python: True").unwrap_err().contains(":1: 'salt_python' must be the path"));
}

#[test]
fn beacons_of_the_config_win_and_a_wrong_one_costs_only_itself() {
    let data = |text| natron_value::yaml::load(text).unwrap().as_map().unwrap().clone();
    let opts = data("beacons: {disk: [{interval: 5}, {beacon_module: diskusage}], idle: [{enabled: false}]}");
    let pillar = data("beacons: {disk: [], idle: [], load: [], flat: {interval: 1}, slow: [{interval: soon}]}");
    let beacons = Beacons::of(&opts, &pillar);
    let enabled: Vec<_> = beacons.enabled.iter().map(|it| (it.module.as_str(), it.interval.as_secs())).collect();
    assert_eq!(enabled, [("diskusage", 5), ("load", 1)]);
    let [flat, slow] = &beacons.problems[..] else { panic!("{:?}", beacons.problems) };
    assert!(flat.message.starts_with("beacon 'flat': it must be a list"), "{flat}");
    assert!(slow.message.starts_with("beacon 'slow': 'interval'"), "{slow}");
    assert!(Beacons::of(&data("beacons: {enabled: false}"), &pillar).enabled.is_empty());
}
