//! Noticing drift, and repairing it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::events::Watcher;
use crate::harness::{json, write};

const WATCHER: &str = "reload:\n  cmd.run: [name: 'echo >> $HOST_DIR/reload.runs', onchanges: [file: motd]]\n";

fn drifted(fleet: &Fleet) -> Vec<String> {
    let report = fleet.natron_json(&["web1", "state.drift"])["web1"]["drift"].take();
    let name = |drift: &Json| drift["resource"]["name"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    report.as_array().unwrap().iter().map(name).collect()
}

#[test]
fn an_edit_is_an_event_and_a_touch_or_a_run_is_none() {
    let fleet = plan(&["web1"]).start();
    let web1 = fleet.minion("web1");
    let guarded = "log:\n  file.managed: [name: {{ host }}/a/b/log, makedirs: true, onlyif: 'echo >> $HOST_DIR/guard.runs']\n\
                   gone:\n  file.absent: [name: {{ host }}/gone]";
    set_app(&fleet, &format!("{}{guarded}", motd_state("one")));
    let watcher = Watcher::start(&fleet);
    fleet.natron(&["web1", "state.apply"]).ok();
    write(&web1.host_path("motd"), "one\n");
    write(&web1.host_path("a/b/log"), "its content is not managed");
    fleet.natron(&["web1", "state.drift"]).ok().has("No drift in 3 resources");

    write(&web1.host_path("motd"), "two\n");
    let event = watcher.first("natron/drift/web1/begin");
    assert_eq!((&event["drift"][0]["state"]["id"], event["drift"].as_array().unwrap().len()), (&json!("motd"), 1));
    fleet.natron(&["web1", "state.drift"]).exits(1).has("content changed").has("1 of 3 resources drifted");
    write(&web1.host_path("motd"), "one\n");
    watcher.first("natron/drift/web1/end");
    assert_eq!(status(&fleet, "web1"), "ok");

    fs::rename(web1.host_path("a"), web1.host_path("moved")).unwrap();
    wait_for_status(&fleet, "web1", "drifted");
    web1.stop();
    fs::rename(web1.host_path("moved"), web1.host_path("a")).unwrap();
    web1.start();
    wait_for_status(&fleet, "web1", "ok");

    write(&web1.host_path("gone"), "");
    fs::set_permissions(web1.host_path("motd"), Permissions::from_mode(0o600)).unwrap();
    assert_eq!(drifted(&fleet), ["gone", "motd"]);
    assert_eq!(web1.runs("guard"), 1);
    fleet.natron(&["web1", "state.owner", web1.host_path("motd").to_str().unwrap()]).ok().has("motd (file.managed) at");
    fleet.natron(&["web1", "state.owner", "/etc/hostname"]).exits(1).has("no state");

    set_motd(&fleet, "one");
    fleet.natron(&["web1", "state.apply"]).ok();
    fleet.natron(&["web1", "state.drift"]).ok().has("No drift in 1 resource");
}

#[test]
fn one_state_of_several_does_not_clear_a_file_and_secrets_stay_hidden() {
    let fleet = plan(&["web1"]).start();
    let web1 = fleet.minion("web1");
    let states = "a: {file.append: [name: {{ host }}/list, text: a]}\nb: {file.append: [name: {{ host }}/list, text: b]}\n\
                  key: {file.managed: [name: '{{ host }}/{{ pillar.db_password }}', contents: x]}";
    set_app(&fleet, states);
    fleet.natron(&["web1", "state.apply"]).ok();
    write(&web1.host_path("list"), "a\n");
    fs::remove_file(web1.host_path(SECRET)).unwrap();
    fleet.natron(&["web1", "state.sls_id", "a", "app"]).ok();
    assert_eq!(drifted(&fleet), ["list", "**********"]);
    assert_eq!(status(&fleet, "web1"), "drifted");
    assert_eq!(fleet.master.files_holding(SECRET), [""; 0]);
}

#[test]
fn the_sweep_finds_what_is_no_file_and_off_finds_nothing() {
    let fleet = plan(&["web1", "web2"]).minion_config("web1", "drift_interval: 1").minion_config("web2", "drift: off");
    set_app(&fleet, &format!("{}role: {{grains.present: [value: web]}}", motd_state("one")));
    let fleet = fleet.start();
    fleet.natron(&["*", "state.apply"]).ok();
    write(&fleet.minion("web2").host_path("motd"), "two");
    fleet.natron(&["web1", "grains.setval", "role", "db"]).ok();
    wait_for_status(&fleet, "web1", "drifted");
    assert_eq!(drifted(&fleet), ["role"]);
    assert_eq!(status(&fleet, "web2"), "ok");
}

#[test]
fn a_repair_runs_only_what_it_must_and_gives_up_on_flapping() {
    let fleet = plan(&["web1"]).minion_config("web1", "drift: repair").start();
    let web1 = fleet.minion("web1");
    let always = "always:\n  cmd.run: [name: 'echo >> $HOST_DIR/always.runs', require_in: [file: motd]]";
    set_app(&fleet, &format!("{}{WATCHER}{always}", motd_state("one")));
    fleet.natron(&["web1", "state.apply"]).ok();

    fleet.natron(&["web1", "state.hold"]).ok();
    write(&web1.host_path("motd"), "while held");
    wait_until("the drift is known", || fleet.run_json(&["fleet.status"])["minions"][0]["drifted"] == 1);
    assert_eq!(web1.host_file("motd"), "while held");
    fleet.natron(&["web1", "state.release"]).ok();
    for repairs in 1..=3 {
        wait_until("it is repaired", || changes(&fleet, &["web1", "name=*/motd"]).len() == repairs + 1);
        assert_eq!((web1.runs("reload"), web1.runs("always")), (repairs + 1, 1));
        write(&web1.host_path("motd"), "by hand");
    }
    let repair = &changes(&fleet, &["web1"])[..2];
    assert_eq!(
        (column(repair, "user"), column(repair, "cause")),
        (vec!["drift_repair".into(); 2], vec!["corrective".into(); 2])
    );
    wait_for_status(&fleet, "web1", "drifted");
    fleet.natron(&["web1", "state.repair"]).ok().has("-by hand").lacks("always");
    assert_eq!(status(&fleet, "web1"), "ok");
    assert!(!column(&changes(&fleet, &["web1"]), "user")[0].contains("repair"));
}

#[test]
fn a_repair_that_changes_nothing_clears_nothing() {
    let fleet = plan(&["web1"]).start();
    let web1 = fleet.minion("web1");
    let seed = "seed: {file.managed: [name: {{ host }}/seed, contents: good, unless: test -s {{ host }}/seed]}\n";
    set_app(&fleet, &format!("{seed}line: {{file.append: [name: {{{{ host }}}}/list, text: a]}}"));
    fleet.natron(&["web1", "state.apply"]).ok();
    fleet.natron(&["web1", "state.repair"]).ok().has("Nothing has drifted");
    ["seed", "list"].iter().for_each(|name| write(&web1.host_path(name), "a\nmore\n"));
    fleet.natron(&["web1", "state.repair"]).exits(1).has("No repair could put 2");
    assert_eq!(status(&fleet, "web1"), "drifted");
    set_app(&fleet, "quiet: test.nop");
    fleet.natron(&["web1", "state.apply", "app"]).ok();
    assert_eq!(status(&fleet, "web1"), "ok");
}
