//! Slips of the hand, overlapping runs, and secrets.

use crate::harness::relay::{Flow, Relay};
use crate::harness::{Fleet, gate, json, wait_until, write};

#[test]
fn a_mistyped_test_flag_stops_the_job() {
    let fleet = Fleet::with(&["web1"]);
    let made = fleet.minion("web1").host_path("made");
    fleet.state("make.sls", "{{ grains.host_dir }}/made: file.touch");
    for call in [&["state.apply", "make"][..], &["state.single", "file.touch", made.to_str().unwrap()]] {
        fleet.natron(&[&["web1"], call, &["tset=True"]].concat()).exits(1).has("Did you mean 'test'?");
        fleet.natron(&[&["web1"], call, &["test=True"]].concat()).ok().has("Result: None");
    }
    assert!(!made.exists());
}

#[test]
fn a_second_state_run_names_the_first_or_waits_for_it() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    fleet.state("first.sls", &format!("'{}; echo first >> order': cmd.run", gate("job")));
    fleet.state("second.sls", "'echo second >> $HOST_DIR/order': cmd.run");
    let (first, jid) = fleet.follow(&["web1", "state.apply", "first"]);
    minion.wait_at_gate("job");
    let (queued, queued_jid) = fleet.follow(&["web1", "state.apply", "second", "queue=True"]);
    fleet.wait_for_standing(&queued_jid, "web1", "running");
    fleet.natron(&["web1", "state.apply", "second"]).exits(1).has(&jid).has("queue=True");
    fleet.call("web1", &["state.apply", "second"]).exits(1).has(&jid);
    minion.open_gate("job");
    first.finish().ok();
    queued.finish().ok();
    assert_eq!(minion.host_file("order"), "first\nsecond\n");
}

#[test]
fn secrets_are_used_and_shown_on_request_but_never_kept_or_leaked() {
    const SECRET: &str = "hunter2-from-pillar";
    const TYPED: &str = "hunter2-as-typed";
    let fleet = Fleet::plan(&["web1"]).master_config("log_level: trace").minion_config("web1", "log_level: trace");
    let relay = Relay::before(&fleet, "web1");
    let fleet = fleet.start();
    let minion = fleet.minion("web1");
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", &format!("db: {{password: {SECRET}}}"));
    write(&minion.host_path("conf"), "old\n");
    fleet.state(
        "app.sls",
        "{% do salt.log.warning('using ' ~ pillar.db.password) %}\n\
         {{ grains.host_dir }}/conf: {file.managed: [contents: '{{ pillar.db.password }} {{ pillar.api_token }}']}\n\
         'echo {{ pillar.db.password }} >&2; exit 1': cmd.run",
    );
    fleet.state("broken.sls", "a: [{{ pillar.db.password }}\nb: c: d");
    fleet.state("held.sls", &format!("'{}; echo {{{{ pillar.db.password }}}}': cmd.run", gate("job")));
    let typed = format!("pillar={{api_token: {TYPED}}}");

    fleet.natron(&["web1", "state.apply", "app", &typed]).exits(1).has("+********** **********").lacks("hunter2");
    assert_eq!(minion.host_file("conf"), format!("{SECRET} {TYPED}\n"));
    fleet.natron(&["web1", "state.apply", "broken"]).exits(1).has("broken.sls").lacks("hunter2");
    fleet.call("web1", &["state.apply", "app", &typed]).exits(1).lacks("hunter2");
    assert_eq!(fleet.natron_json(&["web1", "pillar.get", "db:password"]), json!({"web1": SECRET}));
    fleet.natron(&["web1", "pillar.items"]).ok().has(SECRET);
    fleet.natron(&["web1", "state.show_sls", "app", &typed]).ok().has(SECRET).has(TYPED);

    // Keeps a result in the journal, to be searched too.
    let jid = fleet.submit(&["web1", "state.apply", "held"]);
    minion.wait_at_gate("job");
    relay.allow(Flow::Silent);
    minion.open_gate("job");
    wait_until("the result is journalled", || minion.data_dir().join(format!("jobs/{jid}.result")).exists());
    assert_eq!(minion.files_holding("hunter2"), [""; 0]);
    relay.allow(Flow::BothWays);
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    for jid in fleet.run(&["--out=json", "jobs.list_jobs"]).lacks("hunter2").json().as_object().unwrap().keys() {
        fleet.run(&["jobs.lookup_jid", jid]).lacks("hunter2");
    }
    assert_eq!(fleet.master.files_holding("hunter2"), [""; 0]);
}

#[test]
fn a_held_job_whose_secret_arguments_were_lost_is_skipped_rather_than_run_with_stars() {
    let fleet = Fleet::with(&["web1"]);
    fleet.minion("web1").stop();
    fleet.wait_down(&["web1"]);
    let jid = fleet.submit(&["--deliver-within", "1h", "web1", "test.arg", "password=hunter2"]);
    fleet.master.restart();
    fleet.wait_for_standing(&jid, "web1", "skipped");
    fleet.run(&["jobs.lookup_jid", &jid]).exits(1).has("held secrets");
}

#[test]
fn secrets_in_a_minions_config_are_not_kept_either() {
    let config = "secret_keys: ['*.pass', '*secret*']\nmysql.pass: hunter2-from-config";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", config).start();
    fleet.state("db.sls", "'echo {{ salt['config.get']('mysql.pass') }}': cmd.run");
    fleet.natron(&["web1", "config.get", "mysql.pass"]).ok().has("hunter2-from-config");
    fleet.natron(&["web1", "state.apply", "db"]).ok().has("echo **********").lacks("hunter2");
    assert_eq!(fleet.master.files_holding("hunter2"), [""; 0]);

    // What the master reads back must still tell secrets from other data.
    fleet.minion("web1").stop();
    fleet.master.stop();
    fleet.master.start();
    write(&fleet.path("proposal/salt/db.sls"), "web1-is-no-secret: test.nop");
    let proposal = fleet.path("proposal").display().to_string();
    fleet.run(&["fleet.diff", &proposal, "mods=db"]).ok().has("-is-no-secret").lacks("**********-is");
}

#[test]
fn a_return_with_a_false_result_is_a_failure() {
    let fleet = Fleet::with(&["web1"]);
    for (data, code) in [("{result: False}", 1), ("{result: True, success: False}", 1), ("{result: True}", 0)] {
        fleet.natron(&["web1", "slsutil.update", data, "{}"]).exits(code);
        fleet.call("web1", &["--local", "slsutil.update", data, "{}"]).exits(code);
    }
}
