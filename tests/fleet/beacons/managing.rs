//! `beacons.*`, the `beacon` states, and beacons in pillar.

use super::Site;
use crate::harness::{Fleet, Json, Output, json, wait_until};

const TICK: &str = "[percent: 0, beacon_module: memusage, interval: 0.1]";

impl Site {
    fn call(&self, args: &[&str]) -> Output {
        self.fleet.natron(&[&["web1"], args].concat())
    }

    fn listed(&self) -> Json {
        self.fleet.natron_json(&["web1", "beacons.list", "return_yaml=False"])["web1"].clone()
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.listed().as_object().unwrap().keys().cloned().collect();
        names.sort();
        names
    }

    fn wait_for_threads(&self, count: usize) {
        let tasks = format!("/proc/{}/task", self.fleet.minion("web1").pid());
        wait_until(&format!("{count} beacons run"), || {
            let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).ok();
            let names = std::fs::read_dir(&tasks).unwrap().flatten().filter_map(name);
            names.filter(|name| name == "beacon\n").count() == count
        });
    }

    fn restart(&self) {
        self.fleet.minion("web1").stop();
        self.fleet.wait_down(&["web1"]);
        self.fleet.minion("web1").start();
        self.fleet.wait_up(&["web1"]);
    }

    /// The `result` and `changes` of each state, in their order.
    fn apply(&self, args: &[&str]) -> Json {
        let run = self.fleet.natron(&[&["--out=json", "web1", "state.apply", "site"], args].concat()).json();
        let mut states: Vec<_> = run["web1"].as_object().unwrap_or_else(|| panic!("{run}")).values().collect();
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        states.iter().map(|state| json!([state["result"], state["changes"]])).collect()
    }
}

#[test]
fn functions_change_beacons_and_only_saved_changes_last() {
    let site = Site::of(Fleet::plan(&["web1"]).minion_config("web1", &format!("beacons: {{own: {TICK}}}")));
    site.call(&["beacons.add", "tick", TICK, "test=True"]).ok().has("would be added");
    assert_eq!(site.names(), ["own"]);
    site.add("tick", TICK);
    site.first("tick/");
    site.call(&["beacons.add", "tick", TICK]).ok().has("already configured");
    site.call(&["beacons.add", "tick", "[percent: 5]"]).exits(1).has("Use beacons.modify");
    site.call(&["beacons.list"]).ok().has("beacons:").has("- beacon_module: memusage");
    site.call(&["beacons.modify", "absent", TICK]).exits(1).has("not configured");
    site.call(&["beacons.modify", "tick", "[beacon_module: status, time: all]"]).ok().has("-percent:0");
    site.first("tick/2*");

    for (call, threads) in [
        (&["beacons.disable_beacon", "tick"][..], 1),
        (&["beacons.enable_beacon", "tick"], 2),
        (&["beacons.disable"], 0),
        (&["beacons.enable"], 2),
        (&["beacons.delete", "own"], 1),
    ] {
        let before = site.listed();
        site.call(&[call, &["test=True"]].concat()).ok().has("would be");
        assert_eq!(site.listed(), before);
        site.call(call).ok();
        site.wait_for_threads(threads);
    }
    site.call(&["beacons.save"]).ok().has("Beacons saved to");
    site.call(&["beacons.reset"]).ok();
    assert_eq!(site.listed(), json!({}));
    site.wait_for_threads(0);
    site.restart();
    assert_eq!(site.names(), ["enabled", "tick"]);
    site.wait_for_more("tick/2*", 1);

    site.fleet.minion("web1").stop();
    site.fleet.call("web1", &["--local", "beacons.list"]).ok().has("tick").lacks("own");
    site.fleet.call("web1", &["--local", "beacons.delete", "tick"]).exits(1).has("daemon is not running");
}

#[test]
fn mistakes_are_refused_by_name() {
    let site = Site::of(Fleet::plan(&["web1"]).minion_config("web1", "disable_beacons: [status]"));
    for (name, settings, reason) in [
        ("inotify", "[files: {/etc: {recurs: true}}]", "has no setting 'recurs'. Did you mean 'recurse'?"),
        ("inotify", "[files: {/etc: {mask: [modfy]}}]", "Did you mean 'modify'?"),
        ("inotify", "[files: {/etc: {mask: [oneshot]}}]", "'oneshot', and Natron does not support"),
        ("inotify", "[files: {etc: {}}]", "'etc', which must be an absolute path"),
        ("inotify", "[files: {/a: {}}, files: {/b: {}}]", "has 'files' twice"),
        ("inotify", "{files: {/etc: {}}}", "must be a list of settings"),
        ("log", "[file: /a, tags: {a: {regex: '('}}]", "is no regular expression"),
        ("log", "[file: /a]", "needs 'tags'"),
        ("load", "[averages: {1m: [2, 1]}]", "the lower one first"),
        ("diskusage", "[/: 90%, intervall: 60]", "'intervall', which is neither a setting nor a mount point"),
        ("memusage", "[percent: most]", "must be a percentage"),
        ("memusage", "[percent: 9, interval: soon]", "'interval'"),
        ("ps", "[processes: {nginx: up}]", "must be 'running' or 'stopped'"),
        ("service", "[services: {nginx: {onchangeonly: maybe}}]", "must be True or False"),
        ("status", "[]", "`disable_beacons` lists 'status'"),
        ("journald", "[]", "_beacons/journald.py"),
        ("enabled", TICK, "cannot have the name"),
    ] {
        site.call(&["beacons.add", name, settings]).exits(1).has(reason);
    }
    assert_eq!(site.listed(), json!({}));
    site.call(&["beacons.list_available"]).ok().has("- cert_info").lacks("status");
}

#[test]
fn beacons_follow_pillar_and_can_only_be_changed_there() {
    let site = Site::start();
    let fleet = &site.fleet;
    fleet.pillar("top.sls", "base: {'*': [own]}");
    fleet.pillar("own.sls", &format!("beacons: {{one: {TICK}}}"));
    site.call(&["saltutil.refresh_beacons"]).ok();
    site.first("one/");
    for call in [&["beacons.delete", "one"], &["beacons.disable_beacon", "one"]] {
        site.call(call).exits(1).has("configured in pillar");
    }
    site.call(&["state.single", "beacon.absent", "one", "test=True"]).has("A real run will fail");
    site.call(&["state.single", "beacon.absent", "one"]).exits(1).has("is in pillar");
    site.call(&["beacons.list", "include_pillar=False"]).ok().lacks("one");

    fleet.pillar("own.sls", &format!("beacons: {{two: {TICK}}}"));
    site.call(&["saltutil.refresh_pillar"]).ok();
    site.first("two/");
    assert_eq!(site.names(), ["two"]);
    site.wait_for_threads(1);
    fleet.pillar("own.sls", "beacons: {load: [avrages: {}]}");
    site.call(&["saltutil.refresh_beacons"]).exits(1).has("Did you mean 'averages'?");
    fleet.pillar("own.sls", "");
    site.call(&["saltutil.refresh_beacons"]).ok();
    site.wait_for_threads(0);
}

#[test]
fn states_preview_what_they_do_and_do_it_once() {
    let site = Site::start();
    site.add("old", TICK);
    site.fleet.state(
        "site.sls",
        "old: beacon.absent
memusage: {beacon.present: [percent: {{ pillar.get('limit', 0) }}, interval: 0.1, save: true]}
again: {beacon.present: [name: memusage, interval: 0.1, percent: {{ pillar.get('limit', 0) }}, save: true]}
is_on: {beacon.enabled: [name: memusage]}",
    );
    let run = |result: Json, first: Json, second: Json| {
        let report = |changes: Json| json!([if changes == json!({}) { json!(true) } else { result.clone() }, changes]);
        json!([report(first), report(second), [true, {}], [true, {}]])
    };
    let expected = |result| run(result, json!({"old": "removed"}), json!({"memusage": "added"}));
    // As in Salt, each state is previewed against the host as it is.
    let mut preview = expected(Json::Null);
    preview[2] = preview[1].clone();
    assert_eq!(site.apply(&["test=True"]), preview);
    assert_eq!(site.names(), ["old"]);
    assert_eq!(site.apply(&[]), expected(json!(true)));
    site.first("memusage/");
    site.restart();
    assert_eq!(site.apply(&[]), run(json!(true), json!({}), json!({})));

    let settings = |limit| json!([{"percent": limit}, {"interval": 0.1}]);
    let changes = json!({"memusage": {"old": settings(0), "new": settings(100)}});
    assert_eq!(site.apply(&["pillar={limit: 100}"]), run(json!(true), json!({}), changes));

    let single = |args: &[&str]| site.call(&[&["state.single"], args].concat());
    single(&["beacon.disabled", "memusage", "test=True"]).ok().has("Result: None");
    site.wait_for_threads(1);
    single(&["beacon.disabled", "memusage"]).ok().has("changed=1");
    site.wait_for_threads(0);
    single(&["beacon.disabled", "memusage"]).ok().lacks("changed=");
    single(&["beacon.enabled", "memusage"]).ok().has("changed=1");
    site.wait_for_threads(1);
    single(&["beacon.enabled", "absent"]).exits(1).has("not a configured beacon");
    single(&["beacon.present", "load", "avrages={}", "test=True"]).exits(1).has("Did you mean 'averages'?");

    // A change that was made before is still saved.
    site.call(&["beacons.delete", "memusage"]).ok();
    single(&["beacon.absent", "memusage", "save=True"]).ok().has("changed=1");
    site.restart();
    assert_eq!(site.listed(), json!({}));
}
