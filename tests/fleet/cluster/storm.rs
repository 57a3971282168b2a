//! Three masters and thousands of minions, with a master and the database going down under a stream of jobs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::{Cluster, address};
use crate::harness::{Program, json, read};

const MINIONS: usize = 3000;
const JOBS: usize = 40;

/// A debug build needs longer for so many minions than the harness allows.
#[track_caller]
fn wait_long(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(420), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(500));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_result_is_lost_and_no_job_runs_twice() {
    let cluster = Cluster::with([&[], &[], &[]], "log_level: warning\nheartbeat_interval: 4");
    let [doomed, survivor, _] = &cluster.fleets;
    let dir = survivor.path("lab");
    let count = MINIONS.to_string();
    let runs = survivor.path("runs");
    let masters = cluster.fleets.each_ref().map(|fleet| format!("--master={}", address(fleet)));
    let shape = ["--dir", dir.to_str().unwrap(), "--minions", &count];
    let arguments = [&shape[..], &masters.each_ref().map(String::as_str)].concat();
    let lab = Program::new("natron-lab", &survivor.path(""), &arguments).spawn();
    let all_are_up = || survivor.run_json(&["manage.up"]).as_array().is_some_and(|up| up.len() == MINIONS);
    wait_long("all are connected", all_are_up);

    // Each job is for a hundredth of the minions, and every other one is a rollout.
    let mut acknowledged = 0;
    for number in 0..JOBS {
        match number {
            12 => doomed.master.kill(),
            24 => cluster.database.stop(),
            27 => {
                cluster.database.start();
                wait_long("jobs are taken again", || survivor.run_json(&["jobs.active"]).is_object());
            }
            _ => {}
        }
        let command = format!("sleep 0.2; echo {number} {{{{ grains.id }}}} >> {}", runs.display());
        let target = format!("*{number:02}");
        let width = if number % 2 == 0 { "100%" } else { "4" };
        let order = [
            "--async",
            "--deliver-within=1h",
            "-t",
            "600",
            "-b",
            width,
            &target,
            "cmd.run",
            &command,
            "template=jinja",
        ];
        acknowledged += usize::from(cluster.fleets[number % 3].natron(&order).contains("job ID"));
    }
    wait_long("all jobs have ended", || survivor.run_json(&["jobs.active"]) == json!({}));

    let mut expected = BTreeSet::new();
    let jobs = survivor.run_json(&["jobs.list_jobs"]);
    for (jid, job) in jobs.as_object().unwrap() {
        let number: usize = job["Target"].as_str().unwrap()[1..].parse().unwrap();
        let results = survivor.run(&["--out=json", "jobs.lookup_jid", jid]).ok().json();
        expected.extend(results.as_object().unwrap().keys().map(|minion| format!("{number} {minion}")));
    }
    let mut ran: Vec<_> = read(&runs).lines().map(str::to_owned).collect();
    ran.sort();
    assert_eq!(ran, Vec::from_iter(expected));
    assert!(acknowledged >= JOBS / 2 && jobs.as_object().unwrap().len() == acknowledged, "{acknowledged}: {jobs}");

    wait_long("all have moved", all_are_up);
    let answers = survivor.natron_json(&["--deliver-within=5m", "*", "test.ping"]);
    assert_eq!(answers.as_object().unwrap().values().filter(|answer| **answer == true).count(), MINIONS);
    lab.signal(Signal::SIGTERM);
    lab.finish().ok();
}
