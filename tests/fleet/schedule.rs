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

    let later = "schedule:\n  nightly: {function: test.ping, cron: '0 3 29 2 *'}\n  odd: {function: test.ping, return_config: x, hours: 1}";
    fleet.pillar("jobs.sls", later);
    assert!(listed(&fleet)["echo"].is_object());
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).exits(1).has("schedule 'odd': 'return_config' is not supported");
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

/// What a function of `schedule` returns on `web1`.
fn schedule(fleet: &Fleet, function: &str, args: &[&str]) -> Json {
    fleet.natron_json(&[&["web1", &format!("schedule.{function}")], args].concat())["web1"].clone()
}

fn refused(fleet: &Fleet, function: &str, args: &[&str], reason: &str) {
    fleet.natron(&[&["web1", &format!("schedule.{function}")], args].concat()).exits(1).has(reason);
}

fn names(fleet: &Fleet) -> Vec<String> {
    let mut names: Vec<_> = listed(fleet).as_object().unwrap().keys().cloned().collect();
    names.sort();
    names
}

fn restart(fleet: &Fleet) {
    fleet.minion("web1").stop();
    fleet.wait_down(&["web1"]);
    fleet.minion("web1").start();
    fleet.wait_up(&["web1"]);
}

#[test]
fn a_job_is_added_run_changed_and_deleted() {
    let fleet = Fleet::with(&["web1"]);
    let job = ["echo", "function=test.echo", "job_args=[one]", "once=2999-01-02T03:04:05"];
    schedule(&fleet, "add", &[&job[..], &["test=True"]].concat());
    assert_eq!(listed(&fleet), json!({}));
    let added = json!({"result": true, "comment": "Added job: echo to schedule.", "changes": {"echo": "added"}});
    assert_eq!(schedule(&fleet, "add", &job), added);
    refused(&fleet, "add", &job, "Job echo already exists in schedule.");
    let entry = json!({"function": "test.echo", "args": ["one"], "once": "2999-01-02T03:04:05", "name": "echo",
                       "enabled": true, "jid_include": true, "maxrunning": 1});
    assert_eq!(schedule(&fleet, "is_enabled", &["echo"]), entry);
    assert_eq!(schedule(&fleet, "build_schedule_item", &job), entry);
    assert_eq!(schedule(&fleet, "show_next_fire_time", &["echo"])["next_fire_time"], "2999-01-02T03:04:05");

    assert_eq!(schedule(&fleet, "disable_job", &["echo"])["changes"], json!({"echo": "disabled"}));
    assert_eq!(schedule(&fleet, "show_next_fire_time", &["echo"])["next_fire_time"], Json::Null);
    assert_eq!(schedule(&fleet, "run_job", &["echo"])["comment"], "Job echo is disabled.");
    schedule(&fleet, "run_job", &["echo", "force=True"]);
    let jid = wait_for("the forced run", || history(&fleet, "schedule:echo").pop());
    assert_eq!(fleet.run_json(&["jobs.lookup_jid", &jid]), json!({"web1": "one"}));
    schedule(&fleet, "enable_job", &["echo"]);

    let range = "range={start: 2020-01-01 1am, end: 2999-01-01 1am}";
    let modified = schedule(&fleet, "modify", &["echo", "job_args=[two]", "seconds=0.3", range]);
    assert_eq!(modified["changes"]["echo"]["old"], entry);
    wait_until("runs by the new rhythm", || history(&fleet, "schedule:echo").len() >= 3);
    schedule(&fleet, "disable", &[]);
    assert_eq!(schedule(&fleet, "is_enabled", &[]), false);
    assert_eq!(schedule(&fleet, "show_next_fire_time", &["echo"])["next_fire_time"], Json::Null);
    schedule(&fleet, "enable", &[]);
    assert!(schedule(&fleet, "show_next_fire_time", &["echo"])["next_fire_time"].is_string());
    assert_eq!(schedule(&fleet, "delete", &["echo"])["changes"], json!({"echo": "removed"}));
    for function in ["delete", "modify", "run_job", "enable_job", "show_next_fire_time"] {
        refused(&fleet, function, &["echo"], "Job echo does not exist");
    }

    for (wrong, reason) in [
        ("when=teatime", "'when' has 'teatime'"),
        ("return_config=other", "does not support the argument 'return_config'"),
        ("cron=nonsense", "not a cron expression"),
        ("minuets=5", "Did you mean 'minutes'?"),
        ("until=Monday", "must be a date or a time of day"),
        ("splay=5", "must be given"),
    ] {
        refused(&fleet, "add", &["odd", "function=test.ping", wrong], reason);
    }
    refused(&fleet, "add", &["enabled", "function=test.ping", "days=1"], "reserved");
    assert_eq!(listed(&fleet), json!({}));
}

#[test]
fn a_job_runs_at_its_time() {
    let fleet = Fleet::with(&["web1"]);
    let soon = jiff::ZonedDateTime::now().checked_add(std::time::Duration::from_secs(8)).unwrap();
    let once = format!("once={}", soon.strftime("%Y-%m-%dT%H:%M:%S"));
    let when = format!("when={}", soon.strftime("%A %I:%M:%S%p"));
    schedule(&fleet, "add", &["single", "function=test.ping", &once]);
    schedule(&fleet, "add", &["weekly", "function=test.ping", &when]);
    schedule(&fleet, "add", &["never", "function=test.ping", "seconds=1", "range={start: 1/1/2001, end: 1/1/2002}"]);
    let runs = || ["single", "weekly", "never"].map(|name| history(&fleet, &format!("schedule:{name}")).len());
    wait_until("one run of each", || runs() == [1, 1, 0]);
    assert_eq!(schedule(&fleet, "show_next_fire_time", &["single"])["next_fire_time"], Json::Null);
    assert!(schedule(&fleet, "show_next_fire_time", &["weekly"])["next_fire_time"].is_string());
}

#[test]
fn changes_outlast_a_restart_until_the_config_changes() {
    let config = "schedule: {old: {function: test.ping, when: 2999-01-01 1am}}";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config).start();
    let add = |name, persist| schedule(&fleet, "add", &[name, "function=test.ping", "when=1/1/2999", persist]);
    schedule(&fleet, "delete", &["old"]);
    add("kept", "persist=True");
    add("saved", "persist=False");
    schedule(&fleet, "save", &[]);
    add("lost", "persist=False");
    restart(&fleet);
    assert_eq!(names(&fleet), ["kept", "saved"]);

    let minion = fleet.minion("web1");
    minion.stop();
    fleet.wait_down(&["web1"]);
    let early = ["--local", "schedule.add", "early", "function=test.ping", "days=1"];
    fleet.call("web1", &early).exits(1).has("daemon is not running");
    fleet.call("web1", &[&early[..], &["offline=True"]].concat()).ok();
    minion.configure("schedule: {old: {when: 2998-01-01 1am}}");
    minion.start();
    wait_until("the job that was added offline", || history(&fleet, "schedule:early").len() == 1);
    assert_eq!(names(&fleet), ["early", "kept", "old", "saved"]);

    assert_eq!(schedule(&fleet, "purge", &[])["changes"].as_object().unwrap().len(), 4);
    let file = minion.host_path("").with_file_name("minion.d").join("schedule.conf");
    write(&file, "schedule: {later: {function: test.ping, when: 2999-01-01 1am}}");
    schedule(&fleet, "reload", &[]);
    assert_eq!(names(&fleet), ["later"]);

    write(&minion.data_dir().join("schedule"), "damaged");
    restart(&fleet);
    minion.wait_for_log("cannot read the saved schedule");
}

#[test]
fn a_job_in_pillar_is_changed_only_there_and_stops_without_a_refresh() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "log_level: info");
    let pillar = |fleet: &Fleet, job: bool, all: bool| {
        let job = format!("{{function: test.ping, seconds: 0.3, enabled: {job}}}");
        fleet.pillar("jobs.sls", &format!("schedule: {{enabled: {all}, tick: {job}}}"));
    };
    fleet.pillar("top.sls", "base: {'*': [jobs]}");
    pillar(&fleet, true, true);
    let fleet = fleet.start();
    let runs = || history(&fleet, "schedule:tick").len();
    wait_until("a first run", || runs() > 0);
    refused(&fleet, "delete", &["tick"], "it is in pillar");
    refused(&fleet, "disable_job", &["tick"], "it is in pillar");
    refused(&fleet, "modify", &["tick", "days=1"], "it is in pillar");
    refused(&fleet, "purge", &[], "it is in pillar");
    fleet.natron(&["web1", "state.single", "schedule.absent", "tick"]).exits(1).has("is in pillar");

    let skips = || fleet.minion("web1").log().matches("pillar no longer has it switched on").count();
    let wait_for_skips = || {
        let target = skips() + 3;
        wait_until("skipped turns", || skips() >= target);
    };
    for (job, all) in [(false, true), (true, false)] {
        pillar(&fleet, job, all);
        wait_for_skips();
        let before = runs();
        wait_for_skips();
        assert_eq!(runs(), before);
        pillar(&fleet, true, true);
        wait_until("it goes on", || runs() > before);
    }
}

#[test]
fn the_states_preview_apply_and_rest_and_keep_a_secret() {
    let fleet = Fleet::plan(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "db_password: hunter22");
    let fleet = fleet.start();
    let present = "echo:\n  schedule.present:\n    - function: test.echo\n    \
                   - job_args: ['is {{ pillar.db_password }}']\n    - hours: 1\n";
    fleet.state("present.sls", present);
    fleet.state("other.sls", &present.replace("hours", "days"));
    fleet.state("both.sls", &format!("{present}pause:\n  schedule.disabled:\n    - name: echo\n"));
    let apply = |args: &[&str]| fleet.natron(&[&["web1", "state.apply"], args].concat()).ok().lacks("hunter22");
    let single = |function| fleet.natron(&["web1", "state.single", function, "echo"]).ok();

    apply(&["both", "test=True"]).has("Job: echo would be added to schedule.").has("A real run will make changes");
    assert_eq!(listed(&fleet), json!({}));
    apply(&["present"]).has("Adding new job echo to schedule");
    apply(&["present"]).has("Job echo in correct state");
    apply(&["other", "test=True"]).has("would be modified");
    apply(&["other"]).has("Modifying job echo in schedule");
    single("schedule.disabled");
    assert_eq!(listed(&fleet)["echo"]["enabled"], false);
    single("schedule.enabled");
    wait_until("the first run", || history(&fleet, "schedule:echo").len() == 1);

    // The saved job still has the old password, which pillar no longer gives away.
    fleet.pillar("site.sls", "db_password: another33");
    restart(&fleet);
    wait_until("a run after the restart", || history(&fleet, "schedule:echo").len() == 2);
    assert_eq!(fleet.master.files_holding("hunter22"), [""; 0]);
    let saved = fleet.minion("web1").data_dir().join("schedule");
    let mut holders = fleet.minion("web1").files_holding("hunter22");
    holders.retain(|path| *path != saved.display().to_string());
    assert_eq!(holders, [""; 0]);
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&saved.metadata().unwrap()) & 0o077, 0);

    single("schedule.absent").has("Removed job echo from schedule").lacks("hunter22");
    single("schedule.absent").has("Job echo not present in schedule");
    fleet.state("odd.sls", &present.replace("hours", "huors"));
    fleet.natron(&["web1", "state.apply", "odd", "test=True"]).exits(1).has("Did you mean 'hours'?");
}

#[test]
fn a_turn_is_skipped_or_postponed_and_its_result_has_the_metadata() {
    let fleet = Fleet::plan(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [jobs]}");
    fleet.pillar(
        "jobs.sls",
        "db_password: hunter22\nschedule:\n  report:\n    function: test.ping\n    \
         when: [2999-01-01 1am, 2999-01-02 1am, 2999-01-03 1am]\n    metadata: {team: ops, note: is hunter22}",
    );
    let fleet = fleet.start();
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    let status = || schedule(&fleet, "job_status", &["report"]);
    refused(&fleet, "skip_job", &["report", "2999-01-01T02:00:00"], "Its next is at 2999-01-01T01:00:00");
    refused(&fleet, "skip_job", &["report", "tomorrow"], "could not be parsed");
    refused(&fleet, "postpone_job", &["report", "2999-01-01T01:00:00", "2001-01-01T01:00:00"], "has passed");
    schedule(&fleet, "skip_job", &["report", "2999-01-01T01:00:00", "test=True"]);
    assert_eq!(status()["_next_fire_time"], "2999-01-01T01:00:00");
    schedule(&fleet, "skip_job", &["report", "01.01.2999 01h", "time_fmt=%d.%m.%Y %Hh"]);
    assert_eq!(status()["_next_fire_time"], "2999-01-02T01:00:00");
    assert_eq!(status()["_last_run"], Json::Null);

    let watcher = Watcher::start(&fleet);
    wait_until("a new time that has not passed on arrival", || {
        let soon = jiff::ZonedDateTime::now().checked_add(std::time::Duration::from_secs(5)).unwrap();
        let soon = soon.strftime("%Y-%m-%dT%H:%M:%S").to_string();
        fleet.natron(&["web1", "schedule.postpone_job", "report", "2999-01-02T01:00:00", &soon]).contains("Postponed")
    });
    let run = || watcher.all("salt/job/*/ret/web1").into_iter().find(|ret| ret["schedule"] == "report");
    let metadata = &wait_for("the postponed run", run)["metadata"];
    assert_eq!([&metadata["team"], &metadata["note"]], [&json!("ops"), &json!("is **********")]);
    assert_eq!(status()["_next_fire_time"], "2999-01-03T01:00:00");
    assert!(status()["_last_run"].is_string());
    assert_eq!(schedule(&fleet, "job_status", &["absent"]), json!({}));
}

#[test]
fn named_times_and_a_pause_in_pillar_hold_for_the_jobs_of_the_config() {
    let config = "grains: {whens: {tea time: 2998-01-01 5pm, night: 2999-01-01 1am}}\n\
                  schedule:\n  tea: {function: test.ping, when: tea time}\n  late: {function: test.ping, when: night}\n  \
                  tick: {function: test.ping, seconds: 0.2, run: true}\n  odd: {function: test.ping, when: dawn}";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config);
    fleet.pillar("top.sls", "base: {'*': [jobs]}");
    fleet.pillar(
        "jobs.sls",
        "whens: {tea time: 2999-01-01 4pm}\nschedule: {skip_during_range: {start: 1/1/2001, end: 1/1/2999}}",
    );
    let fleet = fleet.start();
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).exits(1).has("'when' has 'dawn'").lacks("night");
    let next = |name| schedule(&fleet, "show_next_fire_time", &[name])["next_fire_time"].clone();
    assert_eq!([next("tea"), next("late")], ["2999-01-01T16:00:00", "2999-01-01T01:00:00"]);
    schedule(&fleet, "add", &["more", "function=test.ping", "when=tea time"]);
    assert_eq!(next("more"), "2999-01-01T16:00:00");
    wait_until("a skipped turn", || schedule(&fleet, "job_status", &["tick"])["_skip_reason"] == "in_skip_range");
    assert_eq!(history(&fleet, "schedule:tick"), [""; 0]);
    assert_eq!(schedule(&fleet, "purge", &[])["changes"].as_object().unwrap().len(), 5);
}

#[test]
fn a_job_is_moved_only_once_all_targets_have_taken_it() {
    let fleet = Fleet::plan(&["web1", "db1", "db2"]).master_config("peer: {web1: [{'db*': [schedule.add]}]}").start();
    let on = |minion: &str| fleet.natron_json(&[minion, "schedule.is_enabled", "echo"])[minion].clone();
    schedule(&fleet, "add", &["echo", "function=test.arg", "job_args=[a=1]", "job_kwargs={b: 2}", "when=1/1/2999"]);
    let job = on("web1");
    schedule(&fleet, "copy", &["echo", "db1", "test=True"]);
    assert_eq!(on("db1"), json!({}));
    assert_eq!(schedule(&fleet, "copy", &["echo", "db1"])["minions"], json!(["db1"]));
    assert_eq!(on("db1"), job);

    refused(&fleet, "move", &["echo", "db1"], "db1: Job echo already exists");
    refused(&fleet, "move", &["echo", "*"], "may not");
    assert_eq!(on("web1"), job);
    schedule(&fleet, "move", &["echo", "db2"]);
    assert_eq!([on("web1"), on("db2")], [json!({}), job]);
}
