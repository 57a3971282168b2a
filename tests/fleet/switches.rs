//! The switches that keep jobs from a host, and the master's `user`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::unistd::User;

use crate::harness::http::Api;
use crate::harness::{Fleet, json, read, wait_until, write};

const BLACKOUT: &str = "Minion in blackout mode";
const TOUCH: [&str; 3] = ["web1", "cmd.run", "echo ran >>$HOST_DIR/ran"];

fn with_pillar(text: &str) -> Fleet {
    let fleet = Fleet::plan(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", text);
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", "echo applied >>$HOST_DIR/ran: cmd.run");
    fleet
}

fn ran(fleet: &Fleet) -> String {
    fleet.minion("web1").host_file("ran")
}

/// Waits until a job of the minion's own has come back with this text.
fn wait_for_own_result(fleet: &Fleet, function: &str, text: &str) {
    wait_until(&format!("{function} returns {text:?}"), || {
        let jobs = fleet.run_json(&["jobs.list_jobs"]);
        let mut own = jobs.as_object().unwrap().iter().filter(|(_, job)| job["Function"] == function);
        own.any(|(jid, _)| fleet.run(&["jobs.lookup_jid", jid]).contains(text))
    });
}

#[test]
fn a_frozen_host_is_left_alone_by_schedules_start_up_and_orchestrations() {
    let own_jobs = "startup_states: highstate\nschedule: {often: {function: state.sls, args: [site], seconds: 0.3}}";
    let fleet = with_pillar("").minion_config("web1", own_jobs);
    write(&fleet.minion("web1").dir.join("grains"), "state_runs_disabled: [highstate, site]");
    let fleet = fleet.start();
    wait_for_own_result(&fleet, "state.highstate", "highstate run is disabled");
    wait_for_own_result(&fleet, "state.sls", "state.enable site");

    fleet.state("deploy.sls", "all: {salt.state: [{tgt: web1}, {highstate: true}]}");
    // The schedule's refused runs hold the lock for a moment.
    wait_until("the orchestration is refused", || {
        fleet.run(&["state.orchestrate", "deploy"]).exits(1).contains("highstate run is disabled")
    });
    assert_eq!(ran(&fleet), "");

    fleet.natron(&["web1", "state.enable", "site"]).ok();
    wait_until("the schedule applies the SLS", || ran(&fleet).contains("applied"));
}

#[test]
fn a_freeze_that_was_written_by_hand_counts_at_once() {
    let fleet = with_pillar("").start();
    write(&fleet.minion("web1").dir.join("grains"), "state_runs_disabled: [highstate]");
    fleet.natron(&["web1", "state.apply"]).exits(1).has("highstate run is disabled");
    fleet.natron(&["-G", "state_runs_disabled:highstate", "test.ping"]).ok();
    assert_eq!(ran(&fleet), "");
}

#[test]
fn disabling_fails_where_the_config_would_override_it() {
    let fleet = with_pillar("").minion_config("web1", "grains: {state_runs_disabled: [site]}").start();
    fleet.natron(&["web1", "state.disable", "highstate"]).exits(1).has("the config sets the grain");
}

#[test]
fn a_blackout_in_pillar_counts_at_once_and_ends_with_a_refresh() {
    let fleet = with_pillar("").start();
    fleet.pillar("site.sls", "minion_blackout: true\nminion_blackout_whitelist: [test.echo, file.file_exists]");
    fleet.natron(&TOUCH).exits(1).has(BLACKOUT);
    fleet.natron(&["web1", "test.ping"]).exits(1).has(BLACKOUT);
    fleet.natron(&["web1", "state.apply", "pillar={minion_blackout: false}"]).exits(1).has(BLACKOUT);
    fleet.natron(&["web1", "test.echo", "listed"]).ok();
    fleet.natron(&["web1", "file.file_exists", "/etc/passwd"]).ok();
    assert_eq!(ran(&fleet), "");
    fleet.call("web1", &["cmd.run", "echo at the host"]).ok();

    fleet.pillar("site.sls", "minion_blackout: false");
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    fleet.natron(&["web1", "test.ping"]).ok();
    fleet.natron(&TOUCH).ok();
}

#[test]
fn a_blackout_holds_from_the_first_start_and_while_pillar_is_broken() {
    let own_jobs = "startup_states: highstate\n\
                    schedule: {often: {function: cmd.run, args: ['touch $HOST_DIR/ran'], seconds: 0.3, run_on_start: true}}";
    let fleet = with_pillar("minion_blackout: true").minion_config("web1", own_jobs).start();
    wait_for_own_result(&fleet, "state.highstate", BLACKOUT);
    wait_for_own_result(&fleet, "cmd.run", BLACKOUT);

    fleet.pillar("site.sls", "{{ broken");
    fleet.minion("web1").stop();
    fleet.wait_down(&["web1"]);
    fleet.minion("web1").start();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "test.ping"]).exits(1).has(BLACKOUT);
    fleet.natron(&TOUCH).exits(1).has(BLACKOUT);
    assert!(!fleet.minion("web1").host_path("ran").exists());
}

#[test]
fn jobs_that_need_no_pillar_run_while_there_is_none() {
    let schedule = "schedule: {often: {function: cmd.run, args: ['echo tick >>$HOST_DIR/ticks'], seconds: 0.2}}";
    let fleet = with_pillar("{{ broken").minion_config("web1", schedule).start();
    fleet.natron(&TOUCH).ok();
    fleet.master.stop();
    let ticks = || fleet.minion("web1").host_file("ticks").lines().count();
    let before = ticks();
    wait_until("the schedule goes on without a master", || ticks() >= before + 3);
}

#[test]
fn a_ping_compiles_no_pillar_and_a_state_run_compiles_it_once() {
    let fleet = with_pillar("");
    let count = fleet.path("compiles");
    fleet.pillar("site.sls", &format!("a: '{{{{ salt.cmd.shell('echo x >>{}') }}}}'", count.display()));
    let fleet = fleet.start();
    wait_until("the daemon has read its pillar", || read(&count) == "x\n");
    fleet.natron(&["web1", "test.ping"]).ok();
    fleet.natron(&["web1", "state.apply"]).ok();
    assert_eq!(read(&count), "x\nx\n");
}

#[test]
fn the_first_run_has_the_pillar_of_the_grains_that_it_syncs() {
    let fleet = with_pillar("tier: {{ grains.get('tier', 'unknown') }}");
    fleet.state("_grains/tier.py", "def tier():\n    return {'tier': 'gold'}\n");
    fleet.state("site.sls", "echo {{ pillar.tier }} >$HOST_DIR/ran: cmd.run");
    let fleet = fleet.start();
    fleet.natron(&["web1", "state.apply"]).ok();
    assert_eq!(ran(&fleet), "gold\n");
}

#[test]
fn a_blackout_in_grains_is_lifted_at_the_host() {
    let fleet = with_pillar("minion_blackout_whitelist: [test.ping]").start();
    fleet.natron(&["web1", "grains.setval", "minion_blackout", "True"]).ok();
    fleet.natron(&["web1", "test.ping"]).exits(1).has(BLACKOUT);
    fleet.natron(&["web1", "grains.setval", "minion_blackout", "False"]).exits(1).has(BLACKOUT);
    fleet.call("web1", &["grains.setval", "minion_blackout", "False"]).ok();
    fleet.natron(&["web1", "test.ping"]).ok();

    let grains = fleet.minion("web1").dir.join("grains");
    write(&grains, "minion_blackout: true");
    fleet.natron(&TOUCH).exits(1).has(BLACKOUT);
    write(&grains, "");
    fleet.natron(&["web1", "saltutil.refresh_pillar"]).ok();
    fleet.natron(&["web1", "test.ping"]).ok();
}

#[test]
fn process_count_max_makes_jobs_take_turns() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "process_count_max: 1").start();
    let command = "echo start >>$HOST_DIR/ran; sleep 0.3; echo end >>$HOST_DIR/ran";
    let jobs = [(); 3].map(|()| fleet.natron_in_background(&["web1", "cmd.run", command]));
    for job in jobs {
        job.finish().ok();
    }
    assert_eq!(ran(&fleet), "start\nend\n".repeat(3));
}

#[test]
fn grains_are_refreshed_as_the_config_asks() {
    let fleet = Fleet::plan(&["timed", "each"])
        .minion_config("timed", "grains_refresh_every: 0.005")
        .minion_config("each", "grains_refresh_pre_exec: true")
        .start();
    for id in ["timed", "each"] {
        write(&fleet.minion(id).dir.join("grains"), "rack: 7");
    }
    assert_eq!(fleet.natron_json(&["each", "config.get", "rack"]), json!({"each": 7}));
    wait_until("the timer has come", || fleet.natron_json(&["timed", "grains.get", "rack"]) == json!({"timed": 7}));
}

#[test]
fn a_setting_for_trees_stops_only_a_minion_that_reads_them() {
    let fleet = with_pillar("").minion_config("web1", "fileserver_ignoresymlinks: true").start();
    fleet.call("web1", &["test.ping"]).ok();
    fleet.call("web1", &["--local", "state.apply"]).exits(1).has("'fileserver_ignoresymlinks' is not supported");
}

#[test]
fn an_unknown_user_stops_the_master() {
    let fleet = Fleet::plan(&[]).master_config("user: no-such-user");
    fleet.master.program("natron-master", &[]).output().exits(1).has("01.conf:1: 'user' is 'no-such-user'");
    assert!(!fleet.master.data_dir().exists());
}

fn nobody() -> User {
    User::from_name("nobody").unwrap().expect("the user nobody exists")
}

fn run_as_nobody(fleet: &Fleet) {
    fs::set_permissions(fleet.path(""), Permissions::from_mode(0o755)).unwrap();
    fleet.master.configure("user: nobody");
}

fn not_owned_by(uid: u32, folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries
        .filter(|entry| entry.path().symlink_metadata().unwrap().uid() != uid)
        .map(walkdir::DirEntry::into_path)
        .collect()
}

#[test]
#[ignore = "needs root"]
fn the_master_becomes_its_user_and_takes_its_data_along() {
    let pillar = "who: {{ salt.cmd.shell('echo $(id -un) $(id -G) $HOME') }}";
    let fleet = with_pillar(pillar).master_config("publisher_acl: {daemon: [test.ping]}").start();
    let jid = fleet.submit(&TOUCH);
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    fleet.master.stop();

    let nobody = nobody();
    let data_dir = fleet.master.data_dir();
    write(&fleet.path("roots/file"), "");
    symlink(fleet.path("roots"), data_dir.join("link")).unwrap();
    run_as_nobody(&fleet);
    fleet.master.start();
    fleet.wait_up(&["web1"]);

    let status = read(Path::new(&format!("/proc/{}/status", fleet.master.pid())));
    assert!(status.contains(&format!("Uid:\t{0}\t{0}\t{0}\t{0}", nobody.uid)), "{status}");
    let who = format!("nobody {} {}", nobody.gid, nobody.dir.display());
    assert_eq!(fleet.natron_json(&["web1", "pillar.get", "who"]), json!({"web1": who}));
    assert_eq!(fleet.standing(&jid, "web1"), "succeeded");
    assert!(data_dir.with_file_name("users.sock").exists());
    assert_eq!(not_owned_by(nobody.uid.as_raw(), &data_dir), Vec::<PathBuf>::new());
    assert_eq!(not_owned_by(0, &fleet.path("roots")), Vec::<PathBuf>::new());

    fleet.master.configure("user: root");
    fleet.master.restart();
    assert_eq!(not_owned_by(0, &data_dir), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs root"]
fn roots_tools_leave_nothing_that_the_master_cannot_open() {
    let fleet = Fleet::plan(&[]);
    run_as_nobody(&fleet);
    let nobody = nobody().uid.as_raw();
    let data_dir = fleet.master.data_dir();
    fleet.key(&["-F"]).ok().has("master.pub");
    assert!(data_dir.join("store.sqlite").exists() && data_dir.join("master.pem").exists());
    assert_eq!(not_owned_by(nobody, &data_dir), Vec::<PathBuf>::new());

    // A unit with `User=` needs no `user`.
    fleet.master.configure("user: null");
    fs::remove_file(data_dir.join("master.pem")).unwrap();
    fleet.key(&["-F"]).ok().has("master.pub");
    assert_eq!(not_owned_by(nobody, &data_dir), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs root"]
fn a_file_that_is_linked_from_elsewhere_is_not_handed_over() {
    let fleet = Fleet::plan(&[]);
    run_as_nobody(&fleet);
    write(&fleet.path("roots/file"), "");
    fs::create_dir_all(fleet.master.data_dir()).unwrap();
    fs::hard_link(fleet.path("roots/file"), fleet.master.data_dir().join("linked")).unwrap();
    fleet.master.program("natron-master", &[]).output().exits(1).has("linked has other hard links");
    assert_eq!(not_owned_by(0, &fleet.path("roots")), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs root"]
fn the_api_is_served_by_the_masters_user() {
    let api = Api::plan(&["web1"]);
    run_as_nobody(&api.fleet);
    api.start().user("admin").local("*", "test.ping", &[]).status(200).has("web1");
}
