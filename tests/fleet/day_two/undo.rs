//! Taking runs back, and holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::harness::{Output, gate, json, write};

#[test]
fn a_job_is_undone_on_its_minions_and_the_undo_is_undone() {
    let fleet = plan(&["web1", "web2", "web3"]).start();
    let motds = || ["web1", "web2", "web3"].map(|id| fleet.minion(id).host_file("motd"));
    fleet.natron(&["*", "state.apply"]).ok();
    set_motd(&fleet, "two");
    fleet.natron(&["web3", "state.apply"]).ok();
    let jid = job(&fleet, &["*", "state.apply"]);

    fleet.run(&["jobs.undo", &jid, "test=True"]).ok().has("set to be taken back").lacks("web3");
    assert_eq!((motds(), status(&fleet, "web1")), (["two\n"; 3].map(String::from), "ok".into()));
    write(&fleet.minion("web2").host_path("motd"), "by hand\n");
    fleet.run(&["jobs.undo", &jid]).exits(1).has("web2/host/motd was left as it is: it has changed since");
    assert_eq!(motds(), ["one\n", "by hand\n", "two\n"]);
    fleet.run(&["jobs.undo", &jid, "web2", "force=True"]).ok();
    assert_eq!(motds(), ["one\n", "one\n", "two\n"]);
    fleet.run(&["fleet.status"]).exits(1).has("1 ok, 2 held").has(&format!("job {jid} was undone"));
    fleet.natron(&["*", "state.drift"]).ok();

    let undo = &changes(&fleet, &["web2"])[0];
    assert_eq!(undo["cause"], "undo");
    fleet.run(&["jobs.undo", undo["jid"].as_str().unwrap()]).ok();
    assert_eq!(fleet.minion("web2").host_file("motd"), "by hand\n");
    fleet.natron(&["web1", "state.release"]).ok();
    assert_eq!(status(&fleet, "web1"), "stale");
    fleet.run(&["jobs.undo", &job(&fleet, &["web3", "state.apply"])]).exits(1).has("has changed nothing");
    fleet.run(&["jobs.undo", &job(&fleet, &["web3", "test.ping"])]).exits(1).has("is no state run");
    fleet.run(&["jobs.undo", "20000101000000000000"]).exits(1).has("there is no job");
}

#[test]
fn what_cannot_be_undone_is_foretold_and_listed() {
    let fleet = plan(&["web1"]).minion_config("web1", "undo_max_mb: 1");
    let web1 = fleet.minion("web1");
    write(&web1.host_path("large"), &"x".repeat(2 << 20));
    write(&web1.host_path("motd"), "old\n");
    let more = "large: {file.absent: [name: {{ host }}/large]}\nmigrate: {cmd.run: [name: 'true']}";
    set_app(&fleet, &format!("{}{more}", motd_state("one")));
    let local = |args: &[&str]| local(&fleet, args);
    local(&["state.undo"]).exits(1).has("No run can be undone");
    let preview = local(&["state.apply", "test=True"]).ok().has("Undo: not possible: the old content does not fit");
    assert_eq!(preview.stdout.matches("Undo:").count(), 2, "{preview}");

    local(&["state.apply"]).ok();
    let saved = web1.data_dir().join("undo");
    assert_eq!(fs::metadata(saved).unwrap().permissions().mode() & 0o077, 0);
    local(&["state.undo"]).exits(1).has("large cannot be undone").has("ID: migrate").has("Failed:    2");
    assert_eq!(web1.host_file("motd"), "old\n");
}

#[test]
fn a_run_that_was_killed_is_undone_as_far_as_it_came() {
    let fleet = plan(&["web1"]).start();
    let web1 = fleet.minion("web1");
    fleet.natron(&["web1", "state.apply"]).ok();
    set_app(&fleet, &format!("{}wait:\n  cmd.run: [name: {}]", motd_state("two"), json!(gate("run"))));
    let jid = fleet.submit(&["web1", "state.apply"]);
    web1.wait_at_gate("run");
    fleet.run(&["jobs.undo", &jid]).exits(1).has("is under way");
    fleet.natron(&["web1", "saltutil.kill_job", &jid]).ok();
    fleet.wait_for_standing(&jid, "web1", "killed");
    [&fleet.master, web1].iter().for_each(|daemon| daemon.kill());
    [&fleet.master, web1].iter().for_each(|daemon| daemon.start());
    fleet.wait_up(&["web1"]);
    fleet.run(&["jobs.undo", &jid]).exits(1).has("that was cut off cannot be undone");
    assert_eq!((web1.host_file("motd"), status(&fleet, "web1")), ("one\n".into(), "held".into()));
}

#[test]
fn a_hold_stops_the_schedule_and_the_reactor_but_not_an_operator() {
    let fleet = plan(&["web1"]).master_config("reactor: ['app/go': ['salt://go.sls']]");
    fleet.state("go.sls", "go: {local.state.apply: [tgt: web1]}");
    let web1 = fleet.minion("web1");
    fleet.call("web1", &["--local", "state.hold", "reason=a migration"]).ok().has("a migration");
    web1.configure("schedule: {app: {function: state.apply, seconds: 1}}");
    let fleet = fleet.start();
    let web1 = fleet.minion("web1");
    wait_for_status(&fleet, "web1", "held");
    web1.wait_for_log("No state was run: the minion is held");
    fleet.call("web1", &["event.send", "app/go"]).ok();
    let reaction = crate::harness::wait_for("the reactor has started a job", || {
        let jobs = fleet.run_json(&["jobs.list_jobs"]);
        jobs.as_object()?.iter().find(|(_, job)| job["User"] == "Reactor").map(|(jid, _)| jid.clone())
    });
    fleet.wait_for_standing(&reaction, "web1", "failed");
    assert_eq!(web1.host_file("motd"), "");
    fleet.natron(&["web1", "state.apply", "queue=True"]).ok();
    assert_eq!(status(&fleet, "web1"), "held");

    set_motd(&fleet, "two");
    fleet.natron(&["web1", "state.hold", "for=soon"]).exits(1).has("'for'");
    fleet.natron(&["web1", "state.hold", "for=1s"]).ok().has("until");
    wait_until("the schedule runs again", || web1.host_file("motd") == "two\n");
    wait_for_status(&fleet, "web1", "ok");
}

/// `natron-call --local` with the fleet's trees.
fn local(fleet: &Fleet, args: &[&str]) -> Output {
    let [states, pillar] = ["salt", "pillar"].map(|tree| fleet.path(tree).display().to_string());
    fleet.call("web1", &[&["--local", "--file-root", &states, "--pillar-root", &pillar], args].concat())
}

#[test]
fn an_undo_loses_nothing_to_the_limit_of_its_own_log() {
    let fleet = plan(&["web1"]).minion_config("web1", "undo_max_mb: 1");
    let web1 = fleet.minion("web1");
    let [old, new] = ["o", "n"].map(|letter| letter.repeat(700 << 10));
    write(&web1.host_path("large"), &old);
    fleet.state("large", &new);
    let folder = "folder: {file.directory: [name: {{ host }}/folder]}";
    set_app(
        &fleet,
        &format!(
            "large: {{file.managed: [name: {{{{ host }}}}/large, source: 'salt://large', show_changes: false]}}\n{folder}"
        ),
    );
    local(&fleet, &["state.apply"]).ok();
    write(&web1.host_path("folder/data"), &"d".repeat(2 << 20));
    local(&fleet, &["state.undo", "force=True"])
        .exits(1)
        .has("folder was left as it is: what is there now would be lost");
    assert!(web1.host_file("large") == old && web1.host_path("folder/data").exists());
}

#[test]
fn an_undo_that_fell_short_is_tried_again_and_keeps_both_halves_of_a_move() {
    let fleet = plan(&["web1"]);
    let web1 = fleet.minion("web1");
    ["motd", "from"].iter().for_each(|name| write(&web1.host_path(name), "old"));
    let more = "move: {file.rename: [name: {{ host }}/to, source: {{ host }}/from]}\n\
                key: {file.managed: [name: '{{ host }}/{{ pillar.db_password }}', contents: x]}";
    set_app(&fleet, &format!("{}{more}", motd_state("new")));
    local(&fleet, &["state.apply"]).ok();
    local(&fleet, &["state.undo", "test=True"]).ok().has("host/**********").lacks(SECRET);
    write(&web1.host_path("from"), "another");
    let files = || ["motd", "from", "to"].map(|name| web1.host_file(name));
    for _ in 0..2 {
        local(&fleet, &["state.undo"]).exits(1).has("to was left as it is: it belongs with another");
        assert_eq!(files(), ["old", "another", "old"]);
    }
    local(&fleet, &["state.undo", "force=True"]).ok();
    assert_eq!(files(), ["old", "old", ""]);
}

#[test]
fn a_file_is_found_again_after_the_link_that_led_to_it_has_moved() {
    let fleet = plan(&["web1"]);
    let web1 = fleet.minion("web1");
    ["one/conf", "two/conf"].iter().for_each(|name| write(&web1.host_path(name), name));
    std::os::unix::fs::symlink("one", web1.host_path("live")).unwrap();
    set_app(
        &fleet,
        "a: {file.managed: [name: {{ host }}/live/conf, contents: new]}\nb: {file.symlink: [name: {{ host }}/live, target: two]}",
    );
    local(&fleet, &["state.apply"]).ok();
    local(&fleet, &["state.undo"]).ok();
    assert_eq!(["live/conf", "two/conf"].map(|name| web1.host_file(name)), ["one/conf", "two/conf"]);
}

#[test]
fn a_tree_of_more_files_than_one_group_is_written_and_taken_back_whole() {
    let fleet = plan(&["web1"]).start();
    let minion = fleet.minion("web1");
    let pages: Vec<_> = (0..150).map(|number| format!("site/part{}/page{number}", number % 7)).collect();
    let contents = || Vec::from_iter(pages.iter().map(|page| minion.host_file(page)));
    let publish = |edition: &str| {
        pages.iter().for_each(|page| fleet.state(page, &format!("{page} {edition}")));
        job(&fleet, &["web1", "state.apply"])
    };
    set_app(&fleet, "site: {file.recurse: [name: {{ host }}/site, source: 'salt://site']}");

    publish("one");
    let first = contents();
    assert_eq!(first, Vec::from_iter(pages.iter().map(|page| format!("{page} one"))));
    let jid = publish("two");
    assert!(contents().iter().all(|content| content.ends_with(" two")));
    fleet.run(&["jobs.undo", &jid]).ok();
    assert_eq!(contents(), first);
    let files_in = |part| fs::read_dir(minion.host_path(&format!("site/part{part}"))).unwrap().count();
    assert_eq!((0..7).map(files_in).sum::<usize>(), pages.len());
}

#[test]
fn a_file_too_large_for_undo_leaves_its_neighbours_reversible() {
    let fleet = plan(&["web1"]).minion_config("web1", "undo_max_mb: 1").start();
    let minion = fleet.minion("web1");
    for (name, old) in [("a", "old".to_owned()), ("b", "x".repeat(2 << 20)), ("c", "old".to_owned())] {
        write(&minion.host_path(&format!("site/{name}")), &old);
        fleet.state(&format!("site/{name}"), "new");
    }
    set_app(&fleet, "site: {file.recurse: [name: {{ host }}/site, source: 'salt://site']}");
    let jid = job(&fleet, &["web1", "state.apply"]);
    fleet.run(&["jobs.undo", &jid]).exits(1);
    assert_eq!(["site/a", "site/b", "site/c"].map(|name| minion.host_file(name)), ["old", "new", "old"]);
}
