//! Runs that apply nothing, and errors that must not pass for success.

use crate::harness::{Fleet, json, wait_until};

#[test]
fn an_empty_highstate_fails_however_it_is_started() {
    let fleet = Fleet::with(&["web1"]);
    fleet.natron(&["web1", "state.apply"]).exits(1).has("there is no top.sls in base");
    fleet.state("app.sls", "app: test.nop");
    fleet.state("top.sls", "base: {'wbe*': [app]}");
    fleet.natron(&["web1", "state.apply", "test=True"]).exits(1).has("no target of top.sls matches this minion");
    fleet.call("web1", &["state.highstate"]).exits(1).has("no target of top.sls matches");

    fleet.state("all.sls", "all:\n  salt.state:\n    - tgt: web1\n    - highstate: True\n");
    fleet.run(&["state.orchestrate", "all"]).exits(1).has("no target of top.sls matches");

    fleet.pillar("top.sls", "base: {'*': [plan]}");
    fleet.pillar("plan.sls", "schedule: {converge: {function: state.apply, hours: 1}}");
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    wait_until("the scheduled run has failed", || {
        let jobs = fleet.run_json(&["jobs.list_jobs"]);
        let scheduled = jobs.as_object().unwrap().iter().find(|(_, job)| job["User"] == "schedule:converge");
        scheduled.is_some_and(|(jid, _)| fleet.standing(jid, "web1") == "failed")
    });
}

#[test]
fn an_unknown_environment_fails_by_name() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("app.sls", "app: test.nop");
    fleet.state("top.sls", "base: {'*': [app]}");
    for call in [
        &["state.apply", "saltenv=bsae"][..],
        &["state.apply", "pillarenv=bsae"],
        &["state.sls", "app", "saltenv=bsae"],
        &["state.sls", "app", "pillarenv=bsae"],
        &["state.show_top", "saltenv=bsae"],
        &["pillar.items", "pillarenv=bsae"],
        &["pillar.get", "a", "pillarenv=bsae"],
        &["saltutil.sync_all", "saltenv=bsae"],
    ] {
        fleet.natron(&[&["web1"], call].concat()).exits(1).has("environment 'bsae'");
    }
}

#[test]
fn a_daemon_that_cannot_be_reached_is_an_error_and_one_that_is_stopped_is_not() {
    let fleet = Fleet::with(&["web1"]);
    std::fs::remove_file(fleet.minion("web1").data_dir().join("minion.sock")).unwrap();
    fleet.call("web1", &["grains.setval", "role", "db"]).exits(1).has("cannot reach the minion's daemon");
    fleet.call("web1", &["schedule.list"]).exits(1).has("cannot reach the minion's daemon");
    fleet.minion("web1").stop();
    fleet.call("web1", &["grains.setval", "role", "web"]).ok();
}

#[test]
fn a_broken_top_file_fails_the_sync_of_python() {
    let fleet = Fleet::plan(&["web1"]);
    let roots = json!({"file_roots": {"base": [fleet.path("salt")], "dev": [fleet.path("salt/dev")]}});
    let fleet = fleet.master_config(&roots.to_string()).start();
    fleet.state("dev/_modules/site.py", "def name():\n    return 'dev'\n");
    fleet.state("top.sls", "dev: {'*': [app]}");
    assert_eq!(fleet.natron_json(&["web1", "saltutil.sync_modules"]), json!({"web1": ["modules.site"]}));

    fleet.state("top.sls", "dev: {'*': [app");
    fleet.natron(&["web1", "saltutil.sync_modules"]).exits(1).has("top.sls:1");
    fleet.state("top.sls", "dev: {'*': [app]}");
    assert_eq!(fleet.natron_json(&["web1", "saltutil.sync_modules"]), json!({"web1": []}), "the copy was kept");
}

#[test]
fn reload_pillar_gives_later_states_the_new_pillar() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "rack: {{ grains.get('rack', 'none') }}");
    fleet.state(
        "move.sls",
        "rack:\n  grains.present:\n    - value: {{ pillar.to }}\n    - reload_pillar: True\n\
         {{ grains.host_dir }}/rack:\n  file.managed:\n    - contents_pillar: rack\n",
    );
    fleet.natron(&["web1", "state.apply", "move", "pillar={to: r1}"]).ok().lacks("Warnings");
    assert_eq!(fleet.minion("web1").host_file("rack"), "r1\n");
    fleet.call("web1", &["state.apply", "move", "pillar={to: r2}"]).ok();
    assert_eq!(fleet.minion("web1").host_file("rack"), "r2\n");
}
