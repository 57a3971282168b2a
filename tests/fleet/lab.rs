//! `natron-lab`.

use std::fs;

use nix::sys::signal::Signal;

use crate::harness::{Fleet, Program, json};

#[test]
fn the_tour_applies_the_sample_twice_and_leaves_nothing() {
    let fleet = Fleet::plan(&[]);
    fs::create_dir(fleet.path("tmp")).unwrap();
    let mut lab = Program::new("natron-lab", &fleet.path(""), &[]);
    lab.command.env("TMPDIR", fleet.path("tmp"));
    let output = lab.output().ok();
    let (first, second) = output.stdout.split_once("The second run changes nothing").unwrap();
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
