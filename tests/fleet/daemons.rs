//! Starting and stopping the daemons, and what they keep on disk.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use crate::harness::{Fleet, json};

#[test]
fn data_and_sockets_are_for_the_daemons_user_only() {
    let fleet = Fleet::with(&["web1"]);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for (daemon, role) in [(&fleet.master, "master"), (fleet.minion("web1"), "minion")] {
        assert_eq!(mode(&daemon.data_dir()), 0o700);
        assert_eq!(mode(&daemon.data_dir().join(format!("{role}.sock"))), 0o600);
        assert_eq!(mode(&daemon.data_dir().join(format!("{role}.pem"))), 0o600);
    }
}

#[test]
fn sigterm_stops_both_cleanly_and_the_master_remembers_the_fleet() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "grains: {role: web}").start();
    assert!(fleet.minion("web1").stop().success());
    assert!(fleet.master.stop().success());
    for output in [fleet.natron(&["*", "test.ping"]), fleet.run(&["manage.up"])] {
        assert_eq!(output.exits(1).has("no master is running").stderr.lines().count(), 1);
    }
    fleet.call("web1", &["test.ping"]).exits(1).has("no connection to the master").has("--local");

    fleet.master.start();
    fleet.natron(&["-t", "3600", "-G", "role:web", "test.ping"]).exits(1).has("[Not connected] It was last seen 20");
}

#[test]
fn a_second_daemon_on_the_same_data_or_port_is_refused() {
    let fleet = Fleet::with(&["web1"]);
    let other = Fleet::plan(&[]);
    let seconds = [fleet.master.program("natron-master", &[]), fleet.minion("web1").program("natron-minion", &[])];
    for second in seconds.map(|program| program.spawn()) {
        second.finish().exits(1).has("another daemon is running");
    }
    other.master.configure(&format!("ret_port: {}", fleet.port));
    other.master.program("natron-master", &[]).output().exits(1).has("cannot listen on 127.0.0.1");
    fleet.natron(&["web1", "cmd.run", "true"]).ok();
}

#[test]
fn a_broken_config_is_refused_with_its_place() {
    for (yaml, reason) in [
        ("timeout: 5\nret_port: many", "01.conf:2"),
        ("a: [1\nb: 2", "01.conf:"),
        ("master_tops: {ext_nodes: classify}", "not safe to ignore"),
    ] {
        let fleet = Fleet::plan(&[]).master_config(yaml);
        fleet.master.program("natron-master", &[]).output().exits(1).has(reason);
        assert!(!fleet.master.data_dir().exists());
    }
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "id: ../web1");
    fleet.minion("web1").program("natron-minion", &[]).output().exits(1).has("01.conf:1").has("no slash");
}

#[test]
fn a_store_from_a_later_release_is_refused() {
    let fleet = Fleet::plan(&[]).start();
    fleet.master.stop();
    // Without the write-ahead log, the schema's version is the one in the file's header.
    let store = fleet.master.data_dir().join("store.sqlite");
    ["sqlite-wal", "sqlite-shm"].iter().for_each(|kind| _ = fs::remove_file(store.with_extension(kind)));
    fs::File::options().write(true).open(store).unwrap().write_all_at(&99u32.to_be_bytes(), 60).unwrap();
    fleet.master.program("natron-master", &[]).output().exits(1).has("schema version 99").has("upgrade Natron");
}

#[test]
fn the_sample_configs_are_valid_with_every_setting_switched_on() {
    let samples = [include_str!("../../master/master.sample"), include_str!("../../minion/minion.sample")];
    let [master, minion] = samples.map(|sample| {
        let settings = sample.lines().filter_map(|line| line.strip_prefix('#'));
        settings.filter(|line| !line.starts_with(' ') || line.starts_with("  ")).collect::<Vec<_>>().join("\n")
    });
    let fleet = Fleet::plan(&["web1"]);
    // Weaker than the harness's own settings, so that the daemons stay on loopback and in their folders.
    fs::write(fleet.master.dir.join("master.d/0.conf"), master.replace("root_dir: /", "")).unwrap();
    let minion = minion.replace("root_dir: /", "").replace("master_finger", "#");
    fs::write(fleet.minion("web1").dir.join("minion.d/0.conf"), minion).unwrap();
    fleet.natron(&["*", "test.ping"]).exits(1).has("no master is running");
    // These have now been read without a problem, but they name other machines, ports and files.
    fs::write(fleet.master.dir.join("natron-master"), "database:\nexternal_auth:\npublisher_acl:\nrest_cherrypy:")
        .unwrap();
    let fleet = fleet.start();
    assert_eq!(fleet.natron_json(&["-N", "web", "grains.get", "role"]), json!({"web1": "web"}));
    assert!(!(fleet.master.log() + &fleet.minion("web1").log()).contains("WARN"));
}
