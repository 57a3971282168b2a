//! The master's schedule, and presence events.

use crate::harness::{Fleet, Json, json, read, wait_for, wait_until, write};
use crate::returners::{records, wait_for_records};

/// Keeps the presence events in the master's `var/log/salt/events`.
pub const PRESENCE: &str =
    "presence_events: true\nloop_interval: 1\nevent_return: rawfile_json\nevent_return_whitelist: salt/presence/*";

pub fn runs(fleet: &Fleet, name: &str) -> Vec<String> {
    let jobs = fleet.run_json(&["jobs.list_jobs", "search_function=runner.*"]);
    let own = jobs.as_object().unwrap().iter().filter(|(_, job)| job["User"] == format!("schedule:{name}"));
    own.map(|(jid, _)| jid.clone()).collect()
}

/// Each is who is new, and who is lost.
pub fn changes(events: &[Json]) -> Vec<Json> {
    let changes = events.iter().filter(|event| event["tag"] == "salt/presence/change");
    changes.map(|event| json!([event["data"]["new"], event["data"]["lost"]])).collect()
}

#[test]
fn the_master_runs_its_schedule_and_gives_the_results_to_returners() {
    let fleet = Fleet::plan(&[]).master_config(
        "schedule:
  deploy: {function: state.orch, args: [slow], kwargs: {pillar: {password: tr0ub4dor-and-3}}, seconds: 0.2,
           returner: rawfile_json}
  quiet: {function: test.arg, args: [1], days: 1, return_job: false, returner: rawfile_json}
  later: {function: test.arg, days: 1, run_on_start: false}
  idle: {function: test.arg, days: 1, enabled: false}
  slip: {function: manage.upp, days: 1}",
    );
    let gate = fleet.path("gate");
    let wait = format!("until test -e {}; do sleep 0.05; done; echo {{{{ pillar.password }}}}", gate.display());
    fleet.state("slow.sls", &format!("wait: {{cmd.run: [name: '{wait}']}}"));
    let fleet = fleet.start();
    let file = fleet.master.dir.join("var/log/salt/events");
    fleet.master.wait_for_log("schedule 'slip' (manage.upp): 'manage.upp' is not available");
    fleet.master.wait_for_log("deploy skips a turn, since it is still running");
    let quiet = wait_for_records(&file, 1).remove(0);
    assert_eq!(
        [&quiet["schedule"], &quiet["fun_args"], &quiet["success"]],
        [&json!("quiet"), &json!([1]), &json!(true)]
    );
    let first = wait_for("the orchestration has begun", || runs(&fleet, "deploy").pop());
    assert_eq!(["deploy", "quiet", "later", "idle"].map(|name| runs(&fleet, name).len()), [1, 0, 0, 0]);

    write(&gate, "");
    let deploy = wait_for_records(&file, 3).remove(1);
    assert_eq!([&deploy["jid"], &deploy["success"]], [&json!(first), &json!(true)]);
    assert!(!read(&file).contains("tr0ub4dor"));
    assert_eq!(fleet.master.files_holding("tr0ub4dor"), [""; 0]);

    fleet.master.restart();
    wait_until("a job has run on start again", || runs(&fleet, "slip").len() == 2);
    assert!(runs(&fleet, "later").is_empty());
}

#[test]
fn a_wrong_schedule_stops_the_master() {
    let fleet = Fleet::plan(&[]).master_config("schedule:\n  odd: {function: test.arg, cron: never}");
    fleet.master.program("natron-master", &[]).output().exits(1).has("01.conf:2").has("schedule 'odd'");
}

#[test]
fn presence_events_tell_who_came_and_went_and_a_restart_is_no_change() {
    let fleet = Fleet::plan(&["db1", "web1"]).master_config(PRESENCE).start();
    let file = fleet.master.dir.join("var/log/salt/events");
    let wait_for_present = |after: usize, present: Json| {
        wait_until("presence is told", || records(&file)[after..].iter().any(|it| it["data"]["present"] == present));
        records(&file)
    };
    let seen = wait_for_present(0, json!(["db1", "web1"])).len();
    fleet.minion("db1").stop();
    let before = changes(&wait_for_present(seen, json!(["web1"])));
    assert_eq!(before.last(), Some(&json!([[], ["db1"]])));
    assert_eq!(fleet.run_json(&["manage.joined"]), json!(["web1"]));
    assert_eq!(fleet.run_json(&["manage.not_reaped", "subset=[db1, web1]"]), json!(["db1"]));
    assert_eq!(fleet.run_json(&["manage.present", "subset=db1"]), json!([]));

    fleet.master.stop();
    let restarted = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string();
    fleet.master.start();
    let is_new = |event: &Json| event["data"]["_stamp"].as_str().unwrap() > restarted.as_str();
    let first = wait_for("presence is told again", || records(&file).into_iter().find(is_new));
    assert_eq!((&first["tag"], &first["data"]["present"]), (&json!("salt/presence/present"), &json!(["web1"])));
}
