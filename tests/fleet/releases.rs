//! A job sees one release of the trees, or fails.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::{Fleet, gate, json, write};

const IDS: [&str; 3] = ["m1", "m2", "m3"];

/// A state that waits at the gate `job`, and then notes the versions of the states and of pillar.
pub fn versioned(version: &str) -> String {
    format!("a:\n  cmd.run: [name: '{}; echo {version} {{{{ pillar.get(\"v\") }}}} > version']", gate("job"))
}

#[test]
fn a_rollout_keeps_its_trees_through_edits_and_stops_if_they_have_changed_by_a_restart() {
    let cases = [(None, true, 3), (Some("salt"), false, 3), (Some("salt"), true, 1), (Some("pillar"), true, 1)];
    for (edited, restarts, reached) in cases {
        let fleet = Fleet::with(&IDS);
        fleet.state("v.sls", &versioned("v1"));
        fleet.pillar("top.sls", "base: {'*': [v]}");
        fleet.pillar("v.sls", "v: p1");
        let (client, _) = fleet.follow(&["-b", "1", "*", "state.apply", "v"]);
        fleet.minion("m1").wait_at_gate("job");
        match edited {
            Some("salt") => fleet.state("v.sls", &versioned("v2")),
            Some(_) => fleet.pillar("v.sls", "v: p2"),
            None => {}
        }
        if restarts {
            fleet.master.kill();
            fleet.master.start();
            fleet.wait_up(&IDS);
        }
        IDS.iter().for_each(|id| fleet.minion(id).open_gate("job"));
        match reached {
            3 => client.finish().ok(),
            _ => client.finish().exits(1).has("changed since the job began").has("[Skipped] The job stopped"),
        };
        let versions: String = IDS.iter().map(|id| fleet.minion(id).host_file("version")).collect();
        assert_eq!(versions, "v1 p1\n".repeat(reached));
    }
}

#[test]
fn states_and_pillar_are_of_one_release_while_its_link_is_swapped() {
    let fleet = Fleet::plan(&["m1"]);
    let current = fleet.path("current");
    let roots =
        format!("{{file_roots: {{base: [{0}/salt]}}, pillar_roots: {{base: [{0}/pillar]}}}}", current.display());
    for release in ["A", "B"] {
        write(&fleet.path(&format!("{release}/salt/a.sls")), &format!("{release}{{{{ pillar.v }}}}: test.nop"));
        write(&fleet.path(&format!("{release}/pillar/top.sls")), "base: {'*': [v]}");
        write(&fleet.path(&format!("{release}/pillar/v.sls")), &format!("v: {release}"));
    }
    let swap = |release| {
        std::os::unix::fs::symlink(release, fleet.path("next")).unwrap();
        fs::rename(fleet.path("next"), &current).unwrap();
    };
    swap("A");
    fleet.master.configure(&roots);
    fleet.minion("m1").configure(&roots);
    fleet.master.start();
    fleet.minion("m1").start();
    fleet.wait_up(&["m1"]);
    let is_done = AtomicBool::new(false);
    let outputs: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for release in ["B", "A"].into_iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                swap(release);
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let both = |_| [fleet.natron(&["m1", "state.apply", "a"]), fleet.call("m1", &["--local", "state.apply", "a"])];
        let outputs = (0..8).flat_map(both).collect();
        is_done.store(true, Ordering::Relaxed);
        outputs
    });
    for output in outputs {
        let output = output.ok();
        assert!(output.contains("ID: AA") || output.contains("ID: BB"), "{output}");
    }
}

#[test]
fn a_pillar_root_that_has_vanished_fails_the_run_also_after_a_restart_and_without_a_master() {
    let fleet = Fleet::plan(&["m1"]);
    let roots = json!({"file_roots": {"base": [fleet.path("salt")]}, "pillar_roots": {"base": [fleet.path("pillar")]}});
    let fleet = fleet.minion_config("m1", &roots.to_string()).start();
    fleet.pillar("top.sls", "base: {'*': [users]}");
    fleet.pillar("users.sls", "users: alice");
    fleet.state(
        "u.sls",
        "{{ grains.host_dir }}/allow: {file.managed: [contents: '{{ pillar.get('users', 'nobody') }}']}",
    );
    let apply = || [fleet.natron(&["m1", "state.apply", "u"]), fleet.call("m1", &["--local", "state.apply", "u"])];
    apply().into_iter().for_each(|output| _ = output.ok());

    fs::rename(fleet.path("pillar"), fleet.path("away")).unwrap();
    apply().into_iter().for_each(|output| _ = output.exits(1).has("pillar is gone"));
    // An empty mount point.
    fs::create_dir(fleet.path("pillar")).unwrap();
    fleet.master.restart();
    fleet.wait_up(&["m1"]);
    apply().into_iter().for_each(|output| _ = output.exits(1).has("pillar is empty now"));
    assert_eq!(fleet.minion("m1").host_file("allow"), "alice\n");
    fleet.natron(&["m1", "cmd.run", "true"]).ok();

    fs::rename(fleet.path("away"), fleet.path("pillar")).unwrap();
    apply().into_iter().for_each(|output| _ = output.ok());
}
