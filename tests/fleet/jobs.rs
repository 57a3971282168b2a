//! Looking at jobs, holding them, and stopping them.

use std::path::Path;

use nix::sys::signal::Signal;

use crate::harness::{Fleet, gate, json, read, wait_until};

#[test]
fn a_job_can_be_watched_from_both_ends_and_looked_up_afterwards() {
    let fleet = Fleet::with(&["gone", "web1"]);
    fleet.minion("gone").stop();
    fleet.wait_down(&["gone"]);
    let mut client = fleet.master.program("natron", &["--async", "*", "cmd.run", &gate("job")]);
    client.command.env("SUDO_USER", "ada");
    let jid = client.output().ok().stdout.trim().strip_prefix("Executed command with job ID: ").unwrap().to_owned();
    fleet.minion("web1").wait_at_gate("job");

    assert_eq!(fleet.run_json(&["jobs.active"])[&jid]["Running"], json!(["web1"]));
    assert_eq!(fleet.natron_json(&["web1", "saltutil.running"])["web1"][0]["jid"], jid);
    assert_eq!(fleet.natron_json(&["web1", "saltutil.find_job", &jid])["web1"]["fun"], "cmd.run");
    fleet.run(&["jobs.lookup_jid", &jid]).exits(1).has("has not returned yet");

    fleet.minion("web1").open_gate("job");
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    fleet.run(&["jobs.lookup_jid", &jid]).exits(1).has("passed").has("[Not connected] It was last seen");
    assert_eq!(fleet.run_json(&["jobs.active"]), json!({}));
    assert_eq!(fleet.natron_json(&["web1", "saltutil.find_job", &jid]), json!({"web1": {}}));
    let entry = &fleet.run_json(&["jobs.list_jobs"])[&jid];
    assert_eq!([&entry["User"], &entry["Function"], &entry["Target"]], ["sudo_ada", "cmd.run", "*"]);

    let (client, jid) = fleet.follow(&["web1", "test.ping"]);
    client.finish().ok();
    fleet.run(&["jobs.lookup_jid", &jid]).ok();
    fleet.run(&["jobs.lookup_jid", "20200101000000000000"]).exits(1).has("there is no job");

    assert_eq!(fleet.run_json(&["manage.status"]), json!({"up": ["web1"], "down": ["gone"]}));
    let versions = fleet.run_json(&["manage.versions"]);
    assert_eq!(versions["Up to date"]["web1"], versions["Master"]);
    assert!(versions["Minion offline"]["gone"].is_string(), "{versions}");
}

#[test]
fn finished_jobs_are_pruned_and_running_ones_are_not() {
    let fleet = Fleet::plan(&["web1"]).master_config("keep_jobs_seconds: 1").start();
    let running = fleet.submit(&["web1", "cmd.run", &gate("job")]);
    fleet.natron(&["web1", "test.ping"]).ok();
    wait_until("only the running job is left", || {
        fleet.run_json(&["jobs.list_jobs"]).as_object().unwrap().keys().eq([&running])
    });
}

#[test]
fn only_a_held_job_reaches_a_minion_that_comes_back_and_only_in_time() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    minion.stop();
    fleet.wait_down(&["web1"]);
    let note = |word: &str| format!("echo {word} >> $HOST_DIR/ran");
    fleet.natron(&["web1", "cmd.run", &note("plain")]).exits(1).has("[Not connected]");
    fleet.natron(&["--deliver-within", "0.3", "web1", "cmd.run", &note("brief")]).exits(1).has("[Expired]");
    let (client, _) = fleet.follow(&["--deliver-within", "1h", "web1", "cmd.run", &note("held")]);

    // A restart neither loses a held job nor extends its time.
    let short = fleet.submit(&["--deliver-within", "1s", "web1", "cmd.run", &note("short")]);
    fleet.master.restart();
    fleet.wait_for_standing(&short, "web1", "expired");
    minion.start();
    client.finish().ok();
    assert_eq!(minion.host_file("ran"), "held\n");
}

#[test]
fn kill_job_ends_the_job_and_all_that_it_started() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    let command = format!("sleep 600 & echo $! >> $HOST_DIR/pids; echo $$ >> $HOST_DIR/pids; {}", gate("job"));
    fleet.state("long.sls", &format!("'{command}': {{cmd.run: [timeout: 600]}}\n'touch $HOST_DIR/after': cmd.run"));
    fleet.state("fine.sls", "fine: test.nop");
    let (client, jid) = fleet.follow(&["web1", "state.apply", "long"]);
    minion.wait_at_gate("job");
    fleet.natron(&["web1", "saltutil.kill_job", &jid]).ok().has("Signal 9 sent");
    client.finish().exits(1).has("[Killed]");
    for pid in minion.host_file("pids").lines() {
        // That of a process that has ended is empty, even before it is reaped.
        wait_until("its commands are gone", || read(&Path::new("/proc").join(pid).join("cmdline")).is_empty());
    }
    assert_eq!(fleet.standing(&jid, "web1"), "killed");
    assert!(!minion.host_path("after").exists());
    fleet.natron(&["web1", "state.apply", "fine"]).ok();
}

#[test]
fn ctrl_c_detaches_and_the_job_goes_on() {
    let fleet = Fleet::with(&["web1"]);
    let (client, jid) = fleet.follow(&["web1", "cmd.run", &gate("job")]);
    client.signal(Signal::SIGINT);
    client.finish().exits(1).has(&format!("natron-run jobs.lookup_jid {jid}"));
    fleet.minion("web1").open_gate("job");
    fleet.wait_for_standing(&jid, "web1", "succeeded");
}

#[test]
fn a_state_can_restart_the_minion_and_go_on_using_the_master() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    fleet.state("late.txt", "fetched after the restart\n");
    fleet.state(
        "upgrade.sls",
        &format!(
            "'kill {}; {}': cmd.run\n{{{{ grains.host_dir }}}}/late: {{file.managed: [source: 'salt://late.txt']}}",
            minion.pid(),
            gate("restart")
        ),
    );
    let client = fleet.natron_in_background(&["web1", "state.apply", "upgrade"]);
    assert!(minion.wait_for_exit().success());
    minion.open_gate("restart");
    minion.start();
    client.finish().ok().has("Succeeded: 2 (changed=2)");
    assert_eq!((minion.runs("restart"), minion.host_file("late").as_str()), (1, "fetched after the restart\n"));
}
