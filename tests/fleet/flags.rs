//! The flags of `salt`, `salt-run` and `salt-cp`, `mock=True`, and finding jobs again.

use crate::events::Watcher;
use crate::harness::{Fleet, gate, json, wait_until};

/// From the `--help` of Salt 3008.4. A `!` marks a flag that is refused by name. Any other must be accepted.
const SHARED: &str = "
    --version -h --help !--saltfile -c --config-dir -t --timeout !--hard-crash --out --output --out-indent
    --output-indent --out-file --output-file --out-file-append --output-file-append --no-color --no-colour --force-color
    --force-colour --state-output --state_output --state-verbose --state_verbose -l --log-level -V --versions-report
    --log-file --log-file-level";
const TARGETING: &str =
    "!-H !--hosts -E --pcre -L --list -G --grain -P --grain-pcre -N --nodegroup !-R !--range --delimiter";
const CALLING: &str = "
    --args-stdin --no-parse -d --doc --documentation --async -a --auth --eauth --external-auth -T --make-token
    --username --password";
const OF_SALT: &str = "
    !--module-executors !--executor-opts -s --static -p --progress --failhard --subset -v --verbose --hide-timeout
    --show-jid -b --batch --batch-size --batch-wait --batch-safe-limit --batch-safe-size --return !--return_config
    !--return_kwargs --args-separator --summary --metadata !--start-event --output-diff !--config-dump --preview-target
    -C --compound -I --pillar -J --pillar-pcre -S --ipcidr";
const OF_SALT_RUN: &str = "!--jid !--skip-grains !--profiling-path !--enable-profiling --quiet";
const OF_SALT_CP: &str = "-C --chunked -n --no-compression";

#[test]
fn each_of_salts_flags_is_accepted_or_refused_by_name() {
    let fleet = Fleet::plan(&[]);
    let programs = [
        ("natron", [SHARED, TARGETING, CALLING, OF_SALT].join(" ")),
        ("natron-run", [SHARED, CALLING, OF_SALT_RUN].join(" ")),
        ("natron-cp", [SHARED, TARGETING, OF_SALT_CP].join(" ")),
    ];
    for (program, flags) in programs {
        let try_flag = |flag: &str| fleet.master.program(program, &[flag]).output();
        try_flag("--no-such-flag").exits(64).has("unexpected argument");
        for flag in flags.split_whitespace() {
            match flag.strip_prefix('!') {
                Some(flag) => try_flag(flag).exits(64).has(&format!("{flag} is not supported by Natron: ")),
                None => try_flag(flag).lacks("unexpected argument").lacks("is not supported by Natron"),
            };
        }
    }
    fleet.natron(&["*", "test.ping", "--return_config=other"]).exits(64).has("--return_config is not supported");
}

#[test]
fn a_hidden_timeout_still_fails_and_a_wide_target_is_batched() {
    let fleet = Fleet::with(&["web1", "web2"]);
    fleet.natron(&["--batch-safe-limit=3", "*", "test.ping"]).ok().lacks("NOTICE");
    let safely = ["--batch-safe-limit=2", "--batch-safe-size=1", "--failhard", "*", "cmd.run", "false"];
    fleet.natron(&safely).exits(1).has("switching to batch").has("[Skipped]");
    let typed = fleet.master.program("natron", &["--args-stdin", "web1"]).input("\u{feff}test.echo\r\ntwo words\r\n\n");
    typed.output().ok().has("    two words\n");

    fleet.minion("web2").stop();
    fleet.wait_down(&["web2"]);
    let hidden = fleet.natron(&["--hide-timeout", "--static", "--out=json", "*", "test.ping"]);
    assert_eq!(hidden.exits(1).has("1 of 2 minions did not return").json(), json!({"web1": true}));
}

#[test]
fn jobs_are_found_by_time_and_metadata_and_listed_with_their_results() {
    let fleet = Fleet::with(&["web1", "web2"]);
    let events = Watcher::start(&fleet);
    fleet.natron(&["--metadata={ticket: 17, password: hunter-two}", "*", "test.ping"]).ok();
    fleet.natron(&["-L", "web1,web2", "cmd.run", "echo $HOST_DIR | grep web1"]).exits(1);
    let jobs = fleet.run_json(&["jobs.list_jobs"]);
    let [first, second] = Vec::from_iter(jobs.as_object().unwrap().values())[..] else { panic!("{jobs}") };
    assert_eq!([&first["Result"], &second["Result"]], ["2 succeeded", "1 failed, 1 succeeded"]);
    assert_eq!(first["Metadata"], json!({"ticket": 17, "password": "**********"}));
    events.catch_up(&fleet);
    assert_eq!(events.all("salt/job/*/ret/web1")[0]["metadata"], first["Metadata"]);
    assert_eq!(fleet.master.files_holding("hunter-two"), [""; 0]);

    let found = |filter: &str| {
        let jobs = fleet.run_json(&["jobs.list_jobs", filter]);
        let functions = jobs.as_object().unwrap().values().map(|job| job["Function"].as_str().unwrap());
        functions.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(found(&format!("start_time={}", second["StartTime"].as_str().unwrap())), "cmd.run");
    assert_eq!(found(&format!("end_time={}", first["StartTime"].as_str().unwrap())), "test.ping");
    assert_eq!([found("start_time=2020-01-01"), found("end_time=2020-01-01 12:30")], ["test.ping cmd.run", ""]);
    assert_eq!([found("search_metadata={ticket: 17}"), found("search_metadata={ticket: 18}")], ["test.ping", ""]);
    assert_eq!([found("search_function=pkg.*,cmd.*"), found("search_target=web2")], ["cmd.run", "cmd.run"]);
    fleet.run(&["jobs.list_jobs", "start_time=soon"]).exits(1).has("start_time");
}

#[test]
fn a_request_that_was_only_mocked_is_run_for_real() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("a.sls", "touch $HOST_DIR/made: cmd.run");
    fleet.natron(&["web1", "state.request", "a", "mock=True"]).ok();
    fleet.natron(&["web1", "state.run_request"]).ok();
    assert!(fleet.minion("web1").host_path("made").exists());
}

#[test]
fn a_mock_run_calls_nothing_and_counts_for_nothing() {
    let fleet = Fleet::with(&["web1"]);
    let events = Watcher::start(&fleet);
    let minion = fleet.minion("web1");
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state(
        "site.sls",
        "{{ grains.host_dir }}/motd: {file.managed: [contents: hi, fire_event: True]}\n\
         guarded: {cmd.run: [name: 'touch $HOST_DIR/ran', onlyif: 'touch $HOST_DIR/guard', parallel: True]}\n\
         broken: test.fail_without_changes",
    );
    let status = || fleet.run_json(&["fleet.status"]);
    let before = status();
    let (client, jid) = fleet.follow(&["--out=json", "web1", "state.apply", "mock=True", "test=False"]);
    let states = client.finish().ok().json()["web1"].take();
    let comments: Vec<_> = states.as_object().unwrap().values().map(|state| &state["comment"]).collect();
    assert_eq!(comments, ["Not called, mocked"; 3]);
    fleet.call("web1", &["state.apply", "mock=True"]).ok().has("Not called, mocked");
    fleet.natron(&["web1", "state.single", "file.manged", "/x", "mock=True"]).exits(1).has("file.managed");
    fleet.run(&["jobs.list_jobs", "search_function=state.single", "--out=json"]).has("\"test\": true");

    assert_eq!(std::fs::read_dir(minion.host_path("")).unwrap().count(), 0);
    assert_eq!(status(), before);
    assert_eq!(fleet.run_json(&["history.changes"])["entries"], json!([]));
    assert_eq!(fleet.run_json(&["jobs.list_jobs"]).as_object().unwrap().len(), 2);
    fleet.run(&["jobs.undo", &jid]).lacks("motd");
    assert!(!minion.data_dir().join("undo").exists() && !minion.data_dir().join("baseline/resources").exists());
    events.catch_up(&fleet);
    assert_eq!(events.all("salt/state_result/*").len(), 0);
}

#[test]
fn states_can_be_shown_by_duration_or_by_change_and_an_orchestration_need_not_be_waited_for() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("site.sls", "busy: {cmd.run: [name: 'true']}\nidle: test.nop");
    fleet.natron(&["--output-diff", "web1", "state.apply", "site"]).ok().has("busy").lacks("idle");
    fleet.natron(&["--out=profile", "web1", "state.apply", "site"]).ok().has("duration (ms)").has("| cmd.run ");
    fleet.natron(&["--out=key", "web1", "test.ping"]).exits(64).has("'key' is not supported");
    assert_eq!(fleet.run(&["--quiet", "manage.up"]).ok().stdout, "");

    let step = |command: &str| json!({"salt.function": [{"name": "cmd.run"}, {"tgt": "web1"}, {"arg": [command]}]});
    fleet.state("deploy.sls", &json!({"a": step(&gate("step")), "b": step("echo done > $HOST_DIR/last")}).to_string());
    let started = fleet.run(&["--async", "state.orchestrate", "deploy"]).ok();
    let jid = started.stdout.split_whitespace().last().unwrap();
    fleet.minion("web1").wait_at_gate("step");
    fleet.minion("web1").open_gate("step");
    wait_until("the orchestration has succeeded", || fleet.run(&["jobs.lookup_jid", jid]).code == Some(0));
    assert_eq!(fleet.minion("web1").host_file("last"), "done\n");
    fleet.run(&["--async", "manage.up"]).exits(64).has("--async is for orchestrations");
}
