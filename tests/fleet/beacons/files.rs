//! `inotify` and `log`.

use super::Site;
use crate::events::Watcher;
use crate::harness::{Fleet, gate, json, wait_until};

impl Site {
    /// The events of `inotify` so far, each as its change and its path within the host's folder.
    fn changes(&self) -> Vec<String> {
        let host = self.path("") + "/";
        let show = |change: &str, path: &str| format!("{change} {}", path.trim_start_matches(&host));
        let events = self.all("inotify/*");
        events.iter().map(|event| show(event["change"].as_str().unwrap(), event["path"].as_str().unwrap())).collect()
    }

    /// Runs a script, and waits for a new event of `inotify`.
    fn expect_change(&self, script: &str, change: &str) {
        let before = self.changes().len();
        self.sh(script);
        wait_until(&format!("{change} after {script}"), || self.changes()[before..].iter().any(|it| it == change));
    }

    /// The lines that `log` has sent so far.
    fn lines(&self) -> Vec<String> {
        self.all("log/error").iter().map(|event| event["raw"].as_str().unwrap().to_owned()).collect()
    }

    fn expect_line(&self, script: &str, line: &str) {
        self.sh(script);
        wait_until(line, || self.lines().iter().any(|it| it == line));
    }
}

const LOG: &str = "file: HOST/log, tags: {error: {regex: ERROR}}, interval: 0.1";

#[test]
fn a_file_is_followed_through_renames_and_links() {
    let site = Site::start();
    site.sh("mkdir etc real; echo >etc/conf; echo >real/target; ln -s ../real/target etc/link; echo >etc/mark");
    let files = "{HOST/etc/conf: {mask: [modify]}, HOST/etc/link: {}, HOST/etc/mark: {}, HOST/late/file: {}}";
    site.add("inotify", &format!("[files: {files}, interval: 0.1]"));
    site.expect_change("echo >>etc/other; chmod 600 etc/conf; echo >>etc/conf", "IN_MODIFY etc/conf");
    let path = site.path("etc/conf");
    assert_eq!(site.all(&format!("inotify/{path}")), [json!({"path": path, "change": "IN_MODIFY"})]);
    assert_eq!(site.changes().len(), 1);

    for (script, change) in [
        ("echo >etc/new; ln etc/conf etc/old; mv etc/new etc/conf", "IN_MODIFY etc/conf"),
        ("echo >>etc/old; echo >>etc/mark", "IN_MODIFY etc/mark"),
        ("echo >>etc/conf", "IN_MODIFY etc/conf"),
        ("rm etc/conf", "IN_IGNORED etc/conf"),
        (": >etc/conf", "IN_MODIFY etc/conf"),
        ("echo >real/new; mv real/new real/target", "IN_MODIFY etc/link"),
        ("echo >>real/target", "IN_MODIFY etc/link"),
        ("mkdir made; echo >made/file; mv made late", "IN_CREATE late/file"),
        ("echo >>late/file", "IN_MODIFY late/file"),
        ("mv late gone", "IN_IGNORED late/file"),
    ] {
        let before = site.changes().len();
        site.expect_change(script, change);
        assert_eq!(site.changes()[before..], [change], "{script}");
    }
}

#[test]
fn a_tree_is_watched_as_it_grows() {
    let site = Site::start();
    site.sh("mkdir -p tree/old/deep tree/cache flat/inner; echo >outside");
    let exclude = "[HOST/tree/cache, '*.swp', {'~$': {regex: true}}]";
    let files = format!("{{HOST/tree: {{recurse: true, auto_add: true, exclude: {exclude}}}, HOST/flat/: {{}}}}");
    site.add("inotify", &format!("[files: {files}, coalesce: true, interval: 0.1]"));
    site.sh("echo >tree/cache/a; echo >tree/a.swp; echo >tree/a~; echo >flat/inner/a");
    site.expect_change(": >tree/old/deep/a", "IN_CREATE tree/old/deep/a");
    assert_eq!(site.changes().len(), 1);
    assert_eq!(site.all(&format!("inotify/{}", site.path("tree/old/deep"))).len(), 1);

    site.expect_change("mkdir -p tree/new/er; echo >tree/new/er/a", "IN_CREATE tree/new/er/a");
    assert!(site.changes().contains(&"IN_CREATE|IN_ISDIR tree/new".to_owned()));
    site.expect_change("mv tree/new tree/moved; : >flat/one", "IN_CREATE flat/one");
    site.expect_change("rm tree/moved/er/a", "IN_DELETE tree/moved/er/a");
    site.expect_change("mv outside tree/in", "IN_MODIFY tree/in");
    site.expect_change(r": >flat/$(printf 'caf\351')", "IN_CREATE flat/caf\u{fffd}");
    site.expect_change("mv tree/old left; echo >left/deep/b; : >flat/two", "IN_CREATE flat/two");
    assert!(!site.changes().iter().any(|change| change.ends_with("/b")));
}

#[test]
fn an_overflow_is_reported_and_watching_goes_on() {
    let site = Site::start();
    site.sh("mkdir busy");
    // The kernel's queue fills up with events that the beacon leaves out.
    site.add("inotify", "[files: {HOST/busy: {auto_add: true, exclude: ['*.tmp']}}, interval: 0.1]");
    let room: usize =
        std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let minion = site.fleet.minion("web1");
    minion.freeze();
    site.sh(&format!(
        "for n in $(seq {}); do echo >>busy/a.tmp; echo >>busy/b.tmp; done; mkdir busy/new",
        room / 2 + 9
    ));
    minion.thaw();
    wait_until("the overflow", || site.changes() == ["IN_Q_OVERFLOW busy"]);
    site.expect_change(": >busy/new/a", "IN_CREATE busy/new/a");
}

#[test]
fn a_reaction_repairs_a_file_without_setting_off_the_beacon() {
    let site = Site::of(Fleet::plan(&["web1"]).master_config("reactor: ['salt/beacon/*/conf': 'salt://react.sls']"));
    let fleet = &site.fleet;
    fleet.state("react.sls", "fix: {local.state.apply: [tgt: {{ data.id }}, arg: [conf], kwarg: {queue: true}]}");
    fleet.state("conf.sls", &format!("{}: {{file.managed: [contents: right]}}", site.path("conf")));
    site.sh("echo right >conf; echo >mark");
    site.add("inotify", "[files: {HOST/conf: {}, HOST/mark: {}}, disable_during_state_run: true, interval: 0.1]");
    for round in 1..=3 {
        site.sh("echo wrong >>conf");
        wait_until("the run has ended", || {
            site.events.all("salt/job/*/ret/web1").iter().filter(|it| it["fun"] == "state.apply").count() >= round
        });
        assert_eq!(fleet.minion("web1").host_file("conf"), "right\n");
        // Events come in order, so one for the run's edit would come before this one.
        site.expect_change("echo >>mark", "IN_MODIFY mark");
        assert_eq!(site.changes(), ["IN_MODIFY conf", "IN_MODIFY mark"].repeat(round));
    }
}

#[test]
fn only_what_falls_into_a_run_is_left_out() {
    let site = Site::start();
    let minion = site.fleet.minion("web1");
    site.sh("mkdir etc; : >log");
    site.add("inotify", "[files: {HOST/etc: {mask: [create]}}, disable_during_state_run: true, interval: 0.1]");
    site.add("log", &format!("[{LOG}, disable_during_state_run: true]"));
    site.expect_line("echo ERROR before >>log", "ERROR before");

    // The beacon sees nothing of this until all is over.
    minion.freeze();
    site.sh(": >etc/before");
    let script = format!("cd {}; : >etc/during; echo ERROR during >>log", site.path(""));
    let run = minion.program("natron-call", &["--local", "state.single", "cmd.run", &script]).spawn();
    wait_until("the run has written", || minion.host_file("log").contains("during"));
    minion.thaw();
    run.finish().ok();
    site.expect_change(": >etc/after", "IN_CREATE etc/after");

    // Of two runs at once the later end counts, and a run that is killed ends too.
    let start = |name| site.fleet.submit(&["web1", "state.single", "cmd.run", &gate(name), "concurrent=True"]);
    let [first, second] = ["first", "second"].map(start);
    ["first", "second"].iter().for_each(|name| minion.wait_at_gate(name));
    minion.open_gate("first");
    site.events.first(&format!("salt/job/{first}/ret/web1"));
    site.sh(": >etc/between");
    site.fleet.natron(&["web1", "saltutil.kill_job", &second]).ok();
    site.events.first(&format!("natron/job/{second}/missing/web1"));
    site.expect_change(": >etc/last", "IN_CREATE etc/last");
    assert_eq!(site.changes(), ["IN_CREATE etc/before", "IN_CREATE etc/after", "IN_CREATE etc/last"]);

    wait_until("the log is followed again", || {
        site.sh("echo ERROR after >>log");
        site.lines().len() > 1
    });
    assert_eq!(site.lines()[..2], ["ERROR before", "ERROR after"]);
}

#[test]
fn a_log_is_followed_through_rotation_and_truncation() {
    let site = Site::start();
    site.fleet.pillar("top.sls", "base: {'*': [own]}");
    site.fleet.pillar("own.sls", "db_password: tr0ub4dor-and-3");
    site.sh("printf 'ERROR old\\nhalf' >log");
    site.add("log", &format!("[{LOG}]"));
    site.expect_line(r"printf 'ERROR half\nan ERROR\nERROR one\r\nERROR t' >>log", "ERROR one");
    assert_eq!(site.all("log/error"), [json!({"match": "yes", "raw": "ERROR one", "error": ""})]);
    let steps = [
        ("echo wo >>log", "ERROR two"),
        (r"printf 'ERROR caf\351\n' >>log", "ERROR caf\u{fffd}"),
        ("mv log log.1; echo ERROR new >log", "ERROR new"),
        ("echo ERROR late >>log.1", "ERROR late"),
        ("echo ERROR truncated, and longer than before >log", "ERROR truncated, and longer than before"),
        ("echo ERROR short >log", "ERROR short"),
        ("rm log; echo ERROR anew >log", "ERROR anew"),
    ];
    steps.iter().for_each(|(script, line)| site.expect_line(script, line));
    assert_eq!(site.lines()[1..], steps.map(|(_, line)| line));

    site.expect_line("printf 'ERROR %070000d\\n' 0 >>log", "");
    assert_eq!(site.all("log/error").pop().unwrap()["error"], "the line is longer than 64 KiB");
    site.expect_line("echo ERROR login with tr0ub4dor-and-3 failed >>log; echo ERROR end >>log", "ERROR end");
    let hidden = format!("ERROR login with {} failed", natron_secrets::REDACTED);
    assert_eq!(site.lines()[9..], [hidden.as_str(), "ERROR end"]);
}

#[test]
fn a_flood_arrives_whole_and_in_order() {
    let site = Site::start();
    site.add("log", &format!("[{LOG}]"));
    site.expect_line("seq -f 'ERROR %g' 1100 >log", "ERROR 1100");
    assert_eq!(site.lines(), Vec::from_iter((1..=1100).map(|number| format!("ERROR {number}"))));
}

#[test]
fn events_wait_for_a_master_that_is_away() {
    let mut site = Site::start();
    let minion = site.fleet.minion("web1");
    site.sh("mkdir etc");
    site.add("log", &format!("[{LOG}]"));
    site.add("inotify", "[files: {HOST/etc: {}}, interval: 0.1]");
    site.fleet.master.stop();
    minion.wait_for_log("no connection to the master");
    for name in ["a", "b"] {
        site.sh(&format!(": >etc/{name}; echo ERROR {name} >>log"));
        site.fleet.call("web1", &["--local", "beacons.list"]).ok().has("inotify");
    }
    // The minion must not be back before somebody listens.
    minion.freeze();
    site.fleet.master.start();
    site.events = Watcher::start(&site.fleet);
    minion.thaw();
    wait_until("the lines", || site.lines() == ["ERROR a", "ERROR b"]);
    wait_until("the changes", || site.changes() == ["IN_CREATE etc/a", "IN_CREATE etc/b"]);
}
