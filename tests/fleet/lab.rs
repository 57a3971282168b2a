//! `natron-lab`.

use std::collections::BTreeSet;
use std::fs;

use nix::sys::signal::Signal;

use crate::harness::{Fleet, Program, json};

#[test]
fn the_tour_applies_the_sample_shows_drift_and_undo_and_leaves_nothing() {
    let fleet = Fleet::plan(&[]);
    fs::create_dir(fleet.path("tmp")).unwrap();
    let mut lab = Program::new("natron-lab", &fleet.path(""), &[]);
    lab.command.env("TMPDIR", fleet.path("tmp"));
    let output = lab.output().ok();
    let (first, second) = output.stdout.split_once("The second run changes nothing").unwrap();
    let (second, day_two) = second.split_once("Somebody edits a file by hand").unwrap();
    for part in ["1 of 2 resources drifted", "1 ok, 1 drifted, 1 never", "corrective", "Its changes were taken back"] {
        assert!(day_two.contains(part), "{part}: {output}");
    }
    assert_eq!(first.matches("(changed=").count(), 2, "{output}");
    assert!(second.contains("Succeeded:") && !second.contains("changed="), "{output}");
    assert_eq!(fs::read_dir(fleet.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_kept_lab_serves_clients_until_it_is_stopped_however_deep_its_folder() {
    let fleet = Fleet::plan(&[]);
    let dir = fleet.path(&"longer-than-a-socket-address/".repeat(5));
    let run = |name, args: &[&str]| Program::new(name, &fleet.path(""), args);
    let natron = |args: &[&str]| run("natron", &[&["-c", dir.to_str().unwrap()], args].concat()).output();
    let lab = run("natron-lab", &["--dir", dir.to_str().unwrap(), "--minions", "2", "--keep"]).spawn();
    lab.wait_for_output("ready");
    assert_eq!(natron(&["--out=json", "-s", "*", "test.ping"]).ok().json(), json!({"web1": true, "web2": true}));
    natron(&["web1", "state.apply", "lab"]).ok().has("changed=");
    lab.signal(Signal::SIGTERM);
    lab.finish().ok();
    natron(&["*", "test.ping"]).exits(1).has("no master is running");
}

#[test]
fn packed_minions_share_a_process_and_take_turns_at_jobs() {
    let fleet = Fleet::plan(&[]);
    let dir = fleet.path("lab");
    let folders = fleet.path("elsewhere");
    let dir = dir.to_str().unwrap();
    let run = |name, args: &[&str]| Program::new(name, &fleet.path(""), args);
    let ask = |args: &[&str]| {
        let answers =
            run("natron", &[&["-c", dir, "--out=json", "-s", "-t", "60"], args].concat()).output().ok().json();
        answers.as_object().unwrap().values().map(ToString::to_string).collect::<BTreeSet<_>>()
    };
    let shape = ["--minions", "18", "--minions-per-process", "18", "--minions-dir", folders.to_str().unwrap()];
    let lab = run("natron-lab", &[&["--dir", dir, "--keep"], &shape[..]].concat()).spawn();
    lab.wait_for_output("ready");
    assert_eq!(ask(&["*", "grains.get", "pid"]).len(), 1);
    let keys: BTreeSet<_> = (fs::read_dir(&folders).unwrap())
        .map(|folder| fs::read(folder.unwrap().path().join("var/lib/natron/minion/minion.pem")).unwrap())
        .collect();
    assert_eq!(keys.len(), 18);
    // More jobs than a process runs at a time, and each in a process of its own.
    assert_eq!(ask(&["*", "cmd.run", "echo $PPID"]).len(), 18);
}

#[test]
fn minions_are_spread_over_masters_that_exist() {
    let fleets = [Fleet::with(&[]), Fleet::with(&[])];
    let [first, second] = fleets.each_ref().map(|fleet| format!("127.0.0.1:{}", fleet.port));
    let dir = fleets[0].path("lab");
    let args = ["--dir", dir.to_str().unwrap(), "--minions", "4", "--minions-per-process", "2"];
    let args = [&args[..], &["--master", &first, "--master", &second]].concat();
    let lab = Program::new("natron-lab", &fleets[0].path(""), &args).spawn();
    lab.wait_for_output("ready");
    fleets[0].wait_up(&["web1", "web2"]);
    fleets[1].wait_up(&["db1", "web3"]);
    assert_eq!(fleets[1].natron_json(&["db1", "grains.get", "master"]), json!({"db1": [second, first]}));
}
