//! The engine's rules for arguments, guards, slots and requisites, tried with the domains' states.

use std::time::{Duration, Instant};

use natron_domains::library;
use natron_engine::RunOptions;
use natron_host::Host;
use natron_model::RequisiteKind::*;
use natron_model::{Chunk, Verdict};
use natron_value::Value;

use crate::harness::{BareMinion, LowBuilder, run, verdicts};

#[test]
fn mistakes_name_their_place_and_a_remedy() {
    let low = LowBuilder::default()
        .state("test.succeed_with_changes", "coment: x")
        .state("test.configurable_test_state", "reslt: true")
        .state("test.nopp", "")
        .state("cmd.run", "timeout: soon")
        .state("cmd.run", "root: /mnt")
        .state("grains.present", "");
    let expected = [
        "app.sls:1: 'coment' is not an argument of test.succeed_with_changes. Did you mean 'comment'?",
        "app.sls:2: 'reslt' is an invalid keyword argument for 'test.configurable_test_state'. Did you mean 'result'?",
        "app.sls:3: State 'test.nopp' was not found in SLS 'app'. Did you mean 'test.nop'?",
        "app.sls:4: cmd.run: the argument 'timeout' must be a number, not text",
        "app.sls:5: cmd.run: Natron does not support the argument 'root'",
        "app.sls:6: Missing parameter value for state grains.present",
    ];
    let checked: Vec<_> = low
        .0
        .chunks
        .iter()
        .flat_map(|chunk| library().check(chunk, &|_, _| None))
        .map(|problem| problem.diagnostic.to_string())
        .collect();
    assert_eq!(checked, expected);

    let results = low.run();
    assert_eq!((results[0].verdict, &results[0].warnings), (Verdict::Succeeded, &vec![expected[0].to_owned()]));
    let strict = low.run_with(&RunOptions { strict_arguments: true, ..RunOptions::default() });
    assert_eq!(verdicts(&strict), [Verdict::Failed; 6]);
    assert_eq!(strict.iter().map(|result| &result.comment).collect::<Vec<_>>(), expected);
}

#[test]
fn a_panic_fails_one_state() {
    let low = LowBuilder::default().state("module.run", "test.panic: [], parallel: true").state("test.nop", "");
    let results = low.state("test.nop", "").with(Require, [0]).run();
    assert_eq!(verdicts(&results), [Verdict::Failed, Verdict::Succeeded, Verdict::Failed]);
    assert_eq!(results[0].comment, "This state ran into a bug in Natron: on purpose");
}

#[test]
fn a_chunks_own_test_flag_only_ever_prevents_changes() {
    let folder = tempfile::tempdir().unwrap();
    let touch = |test| format!("name: touch made, cwd: {}, test: {test}", folder.path().display());
    let low = LowBuilder::default().state("cmd.run", &touch(true)).state("cmd.wait", &touch(false)).with(Watch, [0]);
    let low = low.state("cmd.run", &touch(false)).with(Onfail, [0]);
    assert_eq!(verdicts(&low.run()), [Verdict::Pending, Verdict::Succeeded, Verdict::Succeeded]);
    assert_eq!(verdicts(&low.preview()), [Verdict::Pending; 3]);
    assert!(!folder.path().join("made").exists());
}

#[test]
fn state_slots_read_what_no_log_hides() {
    let low = LowBuilder::default()
        .state("cmd.run", "name: echo hunter2, no_log: true")
        .state("test.show_notification", "text: '__slot__:state:s0.changes.stdout ~ /x'")
        .state("test.show_notification", "text: '__slot__:state:s0.changes.stdot'")
        .state("test.show_notification", "text: '__slot__:salt:test.eco(a)'");
    let results = low.run();
    assert!(!Value::from(results[0].clone()).to_string().contains("hunter2"));
    assert_eq!(results[1].comment, "hunter2/x");
    assert_eq!(verdicts(&results[2..]), [Verdict::Failed; 2]);
    assert_eq!(low.preview()[1].comment, "What this state does depends on the result of 's0'");
}

#[test]
fn a_dry_run_warns_of_what_will_fail() {
    let low =
        LowBuilder::default().state("cmd.run", "cwd: /no/such/folder").state("cmd.script", "name: 'salt://none.sh'");
    let results = low.preview();
    assert_eq!(verdicts(&results), [Verdict::Pending; 2]);
    assert_eq!(
        results[0].warnings,
        ["A real run will fail: Desired working directory \"/no/such/folder\" is not available"]
    );
    assert_eq!(results[1].warnings, ["A real run will fail: there is no script salt://none.sh"]);
}

#[test]
fn a_guard_that_cannot_work_is_no_success() {
    let results = LowBuilder::default()
        .state("cmd.run", "unless: 'false', cwd: /no/such/folder")
        .state("test.nop", "onlyif: [[a]]")
        .state("test.nop", "onlyif: 'true', timeout: soon")
        .run();
    assert_eq!(verdicts(&results), [Verdict::Failed; 3]);
    assert!(results[0].comment.starts_with("app.sls:1: 'unless' could not run"), "{}", results[0].comment);
    assert!(results[1].comment.ends_with("not a list"), "{}", results[1].comment);
    assert!(results[2].comment.contains("'timeout' must be a number"), "{}", results[2].comment);
}

#[test]
fn a_boolean_guard_counts_as_its_command() {
    let results = LowBuilder::default()
        .state("test.succeed_with_changes", "onlyif: false")
        .state("test.succeed_with_changes", "unless: true")
        .state("test.succeed_with_changes", "onlyif: true, unless: false")
        .run();
    assert_eq!(results.iter().map(|result| result.changes.is_empty()).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_slot_that_finds_nothing_fails_its_state() {
    let results = LowBuilder::default().state("test.nop", "name: '__slot__:salt:test.echo(a).missing'").run();
    assert!(results[0].comment.contains("has no such part"), "{}", results[0].comment);
}

#[test]
fn a_variable_of_the_template_draws_no_warning_but_a_slip_does() {
    let warnings = |arguments: &str| {
        let low = LowBuilder::default().state("file.managed", &format!("name: /a, source: 'salt://a', {arguments}"));
        let problems = library().check(&low.0.chunks[0], &|_, _| Some("{{ port }} {{ users }}".to_owned()));
        problems.iter().map(|problem| problem.diagnostic.message.clone()).collect::<Vec<_>>()
    };
    assert!(warnings("template: jinja, port: 80, users: [a], for_an_import: 1").is_empty());
    assert_eq!(
        warnings("template: jinja, mdoe: 600"),
        ["'mdoe' is not an argument of file.managed. Did you mean 'mode'?"]
    );
    assert_eq!(warnings("port: 80"), ["'port' is not an argument of file.managed."]);
}

#[test]
fn a_stopped_run_starts_nothing_more() {
    let low = LowBuilder::default().state("test.nop", "").state("test.nop", "").state("test.succeed_with_changes", "");
    let host = Host::new();
    let to_stop = host.clone();
    let stop_at_second = move |_: &Chunk, earlier: usize| {
        if earlier == 1 {
            to_stop.stop();
        }
    };
    let options = RunOptions { on_start: Some(Box::new(stop_at_second)), ..RunOptions::default() };
    let minion = BareMinion::default();
    let results: Vec<_> = run(&low.0, &host, &minion, &options).results.into_iter().map(|(_, it)| it).collect();
    assert_eq!(verdicts(&results), [Verdict::Succeeded, Verdict::Failed]);
}

#[test]
fn a_failed_prereq_fails_its_target() {
    let low = LowBuilder::default().state("test.fail_without_changes", "").with(Prereq, [1]);
    let results = low.state("test.succeed_with_changes", "").with(Prerequired, [0]).run();
    assert_eq!((results[1].verdict, &*results[1].comment), (Verdict::Failed, "One or more requisite failed: app.s0"));
}

#[test]
fn events_are_sent_and_disabled_states_fail() {
    let bare = BareMinion::default();
    let low = LowBuilder::default().state("test.nop", "fire_event: app/done").state("environ.setenv", "value: x");
    let report = run(&low.0, &Host::new(), &bare, &RunOptions::default());
    assert!(!report.succeeded());
    assert!(report.results[1].1.comment.contains("disabled by \"environ.*\""));
    assert_eq!(bare.0.lock()[0].args[0], "salt/state_result/web1/app/done".into());
}

#[test]
fn long_chains_and_wide_groups_stay_cheap() {
    const COUNT: usize = 10_000;
    let started = Instant::now();
    let chain = (0..COUNT).fold(LowBuilder::default(), |low, index| {
        low.state("test.succeed_with_changes", "").with(Prereq, (index + 1 < COUNT).then_some(index + 1))
    });
    assert!(chain.run().iter().all(|result| !result.changes.is_empty()));

    let failing = (0..COUNT).fold(LowBuilder::default(), |low, _| low.state("test.fail_without_changes", ""));
    let first = failing.state("test.nop", "").with(Require, 0..COUNT);
    let wide = (1..COUNT).fold(first, |low, _| low.state("test.nop", "").with_last_group(Require));
    assert!(wide.run()[2 * COUNT - 1].comment.ends_with("app.s19 and more"));
    assert!(started.elapsed() < Duration::from_secs(60));
}
