//! The jobs that minions start themselves: `schedule` and `startup_states`.

use crate::events::Watcher;
use crate::harness::{Fleet, Json, json, wait_for, wait_until, write};

/// The ids of the jobs in the history that this user ran.
fn history(fleet: &Fleet, user: &str) -> Vec<String> {
    let jobs = fleet.run_json(&["jobs.list_jobs"]);
    jobs.as_object().unwrap().iter().filter(|(_, job)| job["User"] == user).map(|(jid, _)| jid.clone()).collect()
}

fn listed(fleet: &Fleet) -> Json {
    fleet.natron_json(&["web1", "schedule.list", "return_yaml=False"])["web1"].clone()
}

#[test]
fn a_schedule_in_pillar_is_taken_up_at_connect_and_on_refresh() {
    let fleet = Fleet::plan(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [jobs]}");
    fleet.pillar(
        "jobs.sls",
        "db_password: hunter22\nschedule: {echo: {function: test.echo, args: [is hunter22], seconds: 0.3}}",
    );
    let fleet = fleet.start();
    let watcher = Watcher::start(&fleet);
    let ret = watcher.first("salt/job/*/ret/web1");
    assert_eq!(
        (&ret["schedule"], &ret["fun_args"], &ret["return"]),
        (&json!("echo"), &json!(["is **********"]), &json!("is **********"))
    );
    wait_until("a second run", || history(&fleet, "schedule:echo").len() >= 2);

    let later = "schedule:\n  nightly: {function: test.ping, cron: '0 3 29 2 *'}\n  odd: {function: test.ping, when: 5pm, hours: 1}";
    fleet.pillar("jobs.sls", later);
    assert!(listed(&fleet)["echo"].is_object());
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).exits(1).has("schedule 'odd': 'when' is not supported");
    let nightly = json!({"function": "test.ping", "cron": "0 3 29 2 *", "name": "nightly", "enabled": true});
    assert_eq!(listed(&fleet), json!({"nightly": nightly}));
}

#[test]
fn a_result_waits_for_the_master_through_a_restart_of_the_minion() {
    let fleet = Fleet::plan(&["web1"]);
    let minion = fleet.minion("web1");
    let runs = minion.host_path("runs");
    let gate = minion.host_path("gate");
    let command =
        format!("echo run >> {}; until [ -e {} ]; do sleep 0.05; done; echo through", runs.display(), gate.display());
    minion.configure(&format!(
        "schedule: {{slow: {{function: cmd.run, args: ['{command}'], seconds: 0.1}}}}\nlog_level: info"
    ));
    let fleet = fleet.start();
    let minion = fleet.minion("web1");
    minion.wait_for_log("slow skips a turn");
    wait_until("the job to start", || minion.host_file("runs") == "run\n");

    fleet.master.stop();
    minion.kill();
    minion.configure("schedule: {slow: {function: test.ping, seconds: 1, args: [], enabled: False}}");
    write(&gate, "");
    minion.start();
    fleet.master.start();
    let jid = wait_for("the result", || history(&fleet, "schedule:slow").pop());
    assert_eq!(fleet.run_json(&["jobs.lookup_jid", &jid]), json!({"web1": "through"}));
    wait_until("the journal to empty", || minion.data_dir().join("jobs").read_dir().unwrap().count() == 0);
    assert_eq!((history(&fleet, "schedule:slow").len(), minion.host_file("runs")), (1, "run\n".to_owned()));
}

#[test]
fn jobs_go_on_while_the_master_is_away() {
    let fleet = Fleet::plan(&["web1"]);
    let command = format!("echo >> {}", fleet.minion("web1").host_path("runs").display());
    let fleet = fleet
        .minion_config("web1", &format!("schedule: {{tick: {{function: cmd.run, args: ['{command}'], seconds: 0.2}}}}"))
        .start();
    let runs = || fleet.minion("web1").host_file("runs").len();
    wait_until("a first run", || runs() > 0);
    fleet.master.kill();
    let target = runs() + 3;
    wait_until("runs without a master", || runs() >= target);
    fleet.master.start();
    wait_until("their results", || history(&fleet, "schedule:tick").len() >= target);
    assert!(history(&fleet, "schedule:tick").len() <= runs());
}

#[test]
fn startup_states_run_once_per_start() {
    let fleet = Fleet::plan(&["high", "sls", "top"])
        .minion_config("high", "startup_states: highstate")
        .minion_config("sls", "startup_states: sls\nsls_list: [b]")
        .minion_config("top", "startup_states: top\ntop_file: other.sls");
    fleet.state("top.sls", "base: {'*': [a]}");
    fleet.state("other.sls", "base: {'*': [c]}");
    for name in ["a", "b", "c"] {
        fleet.state(&format!("{name}.sls"), &format!("echo {name} >> {{{{ grains.host_dir }}}}/ran: cmd.run"));
    }
    let fleet = fleet.start();
    wait_until("three results", || history(&fleet, "startup_states").len() == 3);
    fleet.master.restart();
    fleet.wait_up(&["high", "sls", "top"]);
    fleet.minion("sls").restart();
    wait_until("a fourth", || history(&fleet, "startup_states").len() == 4);
    assert_eq!(["high", "sls", "top"].map(|id| fleet.minion(id).host_file("ran")), ["a\n", "b\nb\n", "c\n"]);
}

#[test]
fn a_wrong_schedule_in_the_config_stops_the_daemon_with_its_place() {
    let config =
        "schedule:\n  job:\n    function: test.ping\n    minuets: 5\n  __mine_interval: {function: mine.update}";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config);
    let refused = fleet.minion("web1").program("natron-minion", &[]).output().exits(1);
    refused.has("'minuets' is not supported by Natron. Did you mean 'minutes'?").has(".conf:4").lacks("__mine");
    fleet.call("web1", &["--local", "test.ping"]).ok();
}
