//! What happens on one master holds on all.

use super::Cluster;
use crate::events::Watcher;
use crate::harness::{gate, json, wait_until};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_command_reaches_every_masters_minions_and_the_holder_compiles() {
    let cluster = Cluster::steady([&["web1"], &["db1"]], "");
    let [one, two] = &cluster.fleets;
    assert_eq!(one.natron_json(&["*", "test.ping"]), json!({"db1": true, "web1": true}));
    for fleet in [one, two] {
        fleet.pillar("top.sls", "base: {'*': [who]}");
        fleet.pillar("who.sls", "who: {{ opts.ret_port }}");
        fleet.state("who.sls", "{{ grains.host_dir }}/who: {file.managed: [contents: '{{ pillar.who }}']}");
    }
    two.natron(&["*", "state.apply", "who"]).ok();
    let ports = [one, two].map(|fleet| format!("{}\n", fleet.port));
    assert_eq!([one.minion("web1").host_file("who"), two.minion("db1").host_file("who")], ports);

    two.natron(&["web1", "grains.setval", "role", "cache"]).ok();
    assert_eq!(two.natron_json(&["-G", "role:cache", "test.ping"]), json!({"web1": true}));
    one.natron(&["web1", "mine.send", "test.ping"]).ok();
    assert_eq!(one.natron_json(&["db1", "mine.get", "*", "test.ping"]), json!({"db1": {"web1": true}}));
    assert_eq!(one.run_json(&["jobs.list_jobs"]), two.run_json(&["jobs.list_jobs"]));
    assert_eq!(one.key(&["-f", "master.pub"]).ok().stdout, two.key(&["-f", "master.pub"]).ok().stdout);

    two.minion("db1").stop();
    one.wait_down(&["db1"]);
    one.natron(&["*", "test.ping"]).exits(1).has("Not connected");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn secrets_pass_between_masters_but_never_into_the_database() {
    let cluster = Cluster::steady([&[], &["db1"]], "");
    let [one, two] = &cluster.fleets;
    two.pillar("top.sls", "base: {'*': [app]}");
    two.pillar("app.sls", "password: from-the-pillar\nurl: \"{{ opts.get('database', 'hidden') }}\"");
    one.natron(&["db1", "pillar.items"]).ok().has("from-the-pillar").has("hidden");
    one.natron(&["db1", "test.arg", "password=from-the-operator", "plain-argument"]).ok().has("from-the-operator");
    let held = ["plain-argument", "from-the-pillar", "from-the-operator"].map(|it| cluster.database.has_ever_held(it));
    assert_eq!(held, [true, false, false]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_key_accepted_or_deleted_on_one_master_counts_on_all() {
    let cluster = Cluster::plan([&[], &["db1"], &[]], "auto_accept: false\nheartbeat_interval: 20");
    let [one, two, stopped] = &cluster.fleets;
    [one, two].iter().for_each(|fleet| fleet.master.start());
    two.minion("db1").configure(&format!("master: {}", super::address(two)));
    two.minion("db1").start();
    let wait_for_pending = || wait_until("db1 is pending", || one.key(&["-l", "un"]).contains("db1"));
    wait_for_pending();
    one.key(&["-y", "-a", "db1"]).ok();
    one.wait_up(&["db1"]);

    // A master that does not run can change keys too.
    stopped.key(&["-y", "-d", "db1"]).ok();
    two.master.wait_for_log("db1 left");
    wait_for_pending();
    two.natron(&["*", "test.ping"]).exits(2);
    assert_eq!(cluster.database.query("SELECT count(*) FROM masters"), "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_event_is_seen_everywhere_and_reacted_to_once() {
    let cluster = Cluster::steady([&["web1"], &["db1"]], "reactor: ['app/go': ['salt://react.sls']]");
    let [one, two] = &cluster.fleets;
    let reaction = format!("go: {{local.cmd.run: [tgt: '*', arg: [{}]]}}", json!(gate("job")));
    [one, two].iter().for_each(|fleet| fleet.state("react.sls", &reaction));
    let web1 = one.minion("web1");
    let db1 = two.minion("db1");
    [web1, db1].iter().for_each(|minion| minion.open_gate("job"));
    let watcher = Watcher::start(two);
    watcher.catch_up(one);

    two.natron(&["web1", "event.send", "app/go"]).ok();
    let reactions = || watcher.all("salt/job/*/ret/*").into_iter().filter(|data| data["fun"] == "cmd.run").count();
    wait_until("both minions have answered", || reactions() == 2);
    [one, two].iter().for_each(|fleet| watcher.catch_up(fleet));
    assert_eq!((watcher.all("app/go").len(), web1.runs("job"), db1.runs("job")), (1, 1, 1));
    assert_eq!(cluster.database.query("SELECT count(*) FROM events"), "0");
}
