//! What only one master may do: the schedule, presence events, and feeding returners.

use std::collections::BTreeSet;

use super::{Cluster, wait_until_held};
use crate::duties::{PRESENCE, changes, runs};
use crate::harness::{json, wait_until};
use crate::returners::{backlog, records, tags, wait_for_records};

#[test]
#[ignore = "needs PostgreSQL"]
fn each_turn_is_taken_once_whichever_master_leads() {
    let schedule =
        "schedule: {tick: {function: test.arg, cron: '* * * * * */2'}, daily: {function: test.arg, days: 1}}";
    let cluster = Cluster::with([&[], &[]], schedule);
    let [one, two] = &cluster.fleets;
    let wait_for_turns = |fleet| {
        let before = runs(fleet, "tick").len();
        wait_until("two more turns are taken", || runs(fleet, "tick").len() >= before + 2);
    };
    let turns_logged = |log: String| log.matches("schedule:tick runs").count();
    wait_for_turns(two);
    assert_eq!(turns_logged(two.master.log()), 0);

    one.master.freeze();
    two.master.wait_for_log("schedule:tick runs");
    one.master.thaw();
    one.master.wait_for_log("the database is back");
    let taken_by_one = turns_logged(one.master.log());
    wait_for_turns(two);
    assert_eq!(turns_logged(one.master.log()), taken_by_one);

    two.master.kill();
    wait_for_turns(one);
    assert_eq!(runs(one, "daily").len(), 1);
    // A turn that is made up for may come just before the next, but no two seconds hold three.
    let jids = runs(one, "tick");
    let turn = |jid: &String| jid[..14].parse::<u64>().unwrap() / 2;
    assert!(jids.iter().map(turn).collect::<BTreeSet<_>>().len() + 2 >= jids.len(), "{jids:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_master_delivers_the_events_of_all_and_the_next_goes_on() {
    let config = "event_return: rawfile_json\nevent_return_whitelist: app/*\nrawfile_json.filename: out/events";
    let cluster = Cluster::with([&[], &["b"]], config);
    let [one, two] = &cluster.fleets;
    let [first, second] = [one, two].map(|fleet| fleet.master.dir.join("out/events"));
    [&first, &second].iter().for_each(|file| std::fs::create_dir(file.parent().unwrap()).unwrap());
    one.run(&["event.send", "app/1"]).ok();
    two.call("b", &["event.send", "app/2"]).ok();
    one.run(&["event.send", "app/3"]).ok();
    assert_eq!(tags(&wait_for_records(&first, 3)), ["app/1", "app/2", "app/3"]);
    wait_until("the outbox is empty", || backlog(two, "event_return:rawfile_json") == 0);

    std::fs::remove_dir_all(first.parent().unwrap()).unwrap();
    two.run(&["event.send", "app/4"]).ok();
    one.run(&["event.send", "app/5"]).ok();
    one.master.wait_for_log("the returner event_return:rawfile_json failed");
    assert_eq!(backlog(two, "event_return:rawfile_json"), 2);
    one.master.kill();
    assert_eq!(tags(&wait_for_records(&second, 2)), ["app/4", "app/5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn presence_covers_all_masters_and_a_minion_that_moves_is_not_lost() {
    let cluster = Cluster::with([&["a"], &["b"]], PRESENCE);
    let [one, two] = &cluster.fleets;
    let [first, second] = [one, two].map(|fleet| fleet.master.dir.join("var/log/salt/events"));
    wait_until("both are present", || records(&first).iter().any(|it| it["data"]["present"] == json!(["a", "b"])));
    assert!(records(&second).is_empty());
    // Whatever the first master has left undelivered by then is no change.
    let seen = records(&first).len();
    wait_for_records(&first, seen + 1);

    one.master.kill();
    wait_until_held(two, "a");
    wait_for_records(&second, 3);
    two.minion("b").stop();
    wait_until("a change is told", || !changes(&records(&second)).is_empty());
    assert_eq!(changes(&records(&second)), [json!([[], ["b"]])]);
}
