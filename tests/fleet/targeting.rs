//! Choosing minions, and the grains that the master chooses by.

use crate::harness::{Fleet, json, write};

#[test]
fn every_kind_of_target_previews_what_it_runs_on() {
    let fleet = Fleet::plan(&["db1", "web1", "web2"])
        .master_config("nodegroups: {front: 'G@role:web and not web2'}")
        .minion_config("db1", "grains: {role: db, ipv4: [192.0.2.7], site: {rack: r1}}")
        .minion_config("web1", "grains: {role: web, ipv4: [198.51.100.1]}")
        .minion_config("web2", "grains: {role: web, ipv4: [198.51.100.2]}")
        .start();
    fleet.pillar("top.sls", "base: {web2: [canary]}");
    fleet.pillar("canary.sls", "tier: canary");
    let cases: &[(&[&str], &[&str])] = &[
        (&["web*"], &["web1", "web2"]),
        (&["-L", "db1,web2"], &["db1", "web2"]),
        (&["-E", "(db|web)1"], &["db1", "web1"]),
        (&["-G", "site:rack:r*"], &["db1"]),
        (&["-G", "--delimiter", "|", "site|rack|r1"], &["db1"]),
        (&["-P", "role:w.b"], &["web1", "web2"]),
        (&["-I", "tier:canary"], &["web2"]),
        (&["-J", "tier:c.n"], &["web2"]),
        (&["-S", "192.0.2.0/24"], &["db1"]),
        (&["-N", "front"], &["web1"]),
        (&["-C", "( G@role:web and not I@tier:canary ) or S@192.0.2.7"], &["db1", "web1"]),
    ];
    for (target, expected) in cases {
        assert_eq!(fleet.natron_json(&[target, &["--preview-target"][..]].concat()), json!(expected), "{target:?}");
        let returns = fleet.natron_json(&[target, &["test.ping"][..]].concat());
        let mut answered: Vec<_> = returns.as_object().unwrap().keys().collect();
        answered.sort();
        assert_eq!(answered, *expected, "{target:?}");
    }
    fleet.natron(&["--preview-target", "mail*"]).exits(2);
    fleet.natron(&["-L", "db1,mail1", "test.ping"]).exits(1).has("No minion with this id has an accepted key");

    fleet.pillar("canary.sls", "tier: {{ nope }}");
    fleet.natron(&["-C", "not I@tier:canary", "test.ping"]).exits(1).has("web2:\n    Minion did not return. [Skipped]");
}

#[test]
fn a_broken_target_starts_no_job() {
    let fleet = Fleet::with(&["web1"]);
    for target in [["-C", "web1 and"], ["-C", "( web1"], ["-E", "web("], ["-S", "300.1.1.1"], ["-N", "nope"]] {
        fleet.natron(&[target[0], target[1], "test.ping"]).exits(64).has("ERROR");
    }
    fleet.natron(&["-G", "-E", "web1", "test.ping"]).exits(64);
    assert_eq!(fleet.run_json(&["jobs.list_jobs"]), json!({}));
}

#[test]
fn changed_grains_are_seen_after_a_refresh_or_a_restart_and_not_before() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "grains: {site: config}").start();
    let minion = fleet.minion("web1");
    let refreshes: [&dyn Fn(); 4] = [
        &|| _ = fleet.natron(&["web1", "saltutil.refresh_grains"]).ok(),
        &|| _ = fleet.natron(&["web1", "saltutil.sync_grains"]).ok(),
        &|| _ = fleet.call("web1", &["saltutil.refresh_grains"]).ok(),
        &|| {
            minion.stop();
            fleet.wait_down(&["web1"]);
            minion.start();
            fleet.wait_up(&["web1"]);
        },
    ];
    for (round, refresh) in refreshes.iter().enumerate() {
        write(&minion.dir.join("grains"), &format!("round: {round}\nsite: file"));
        let target = format!("round:{round}");
        assert_ne!(fleet.natron_json(&["web1", "grains.get", "round"]), json!({"web1": round}));
        fleet.natron(&["-G", &target, "test.ping"]).exits(2);
        refresh();
        assert_eq!(fleet.natron_json(&["web1", "grains.get", "round"]), json!({"web1": round}));
        assert_eq!(fleet.natron_json(&["-G", &target, "grains.get", "site"]), json!({"web1": "config"}));
    }
    fleet.natron(&["web1", "grains.setval", "role", "cache"]).ok();
    fleet.natron(&["-G", "role:cache", "test.ping"]).ok();
}
