//! What the engine promises of every state, tried with states that misbehave on purpose.

use natron_engine::{
    Action, Actor, Library, Observer, Outcome, Planned, Proposal, Resource, Resources, RunOptions, Simulator, fail,
};
use natron_host::{Host, View};
use natron_model::{
    Call, CallResult, MinionView, RequisiteKind, ResourceId, ResourceState, StateResult, Undo, Verdict, arguments,
};
use natron_value::{Map, map};

use crate::harness::{LowBuilder, verdicts};

/// A number that is kept in a variable of the run's environment.
#[derive(Clone)]
struct Counter(String);

impl Resource for Counter {
    type State = u32;

    fn id(&self) -> ResourceId {
        ResourceId::new("counter", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<u32>> {
        Ok(view.env(&self.0).map(|count| count.parse().unwrap()))
    }

    fn describe(_: &View, count: &u32) -> Map {
        map! { "count" => *count }
    }
}

/// Adds one, and then fails if the count is still below `fails_below`.
struct Increment {
    counter: Counter,
    fails_below: u32,
}

impl Action for Increment {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.counter.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let count = simulator.state.current(&self.counter)?.unwrap_or(0);
        simulator.set(&self.counter, count + 1);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let count = self.counter.read(actor.host, actor.minion)?.unwrap_or(0) + 1;
        actor.host.set_env(&self.counter.0, Some(&count.to_string()));
        if count < self.fails_below { fail(format!("{count} is too few")) } else { Ok(()) }
    }
}

arguments! {
    struct Add for "counter.add" {
        name: String,
        /// An action for each number, which is its `fails_below`.
        steps: Vec<u32> = vec![0],
        keep_going: bool = false,
        /// Whether the state reports no changes, so that its `mod_watch` gets a turn.
        is_silent: bool = false,
    }

    struct React for "counter.mod_watch" {
        name: String,
    }

    struct Show for "counter.show" {
        name: String,
    }

    struct Query for "counter.query" {
        name: String,
        argument: String,
    }
}

/// It claims success whatever its actions gave.
fn add(_: Observer<'_>, args: Add) -> Planned<'_> {
    let counter = Counter(args.name);
    let increments = args.steps.into_iter().map(|fails_below| Increment { counter: counter.clone(), fails_below });
    let mut proposal = Proposal::pending("It will add", Map::new()).then_all(increments);
    if args.keep_going {
        proposal = proposal.keep_going();
    }
    let changes = if args.is_silent {
        Map::new()
    } else {
        map! { "added" => true }
    };
    Ok(proposal.done_with(|_| Ok(Outcome::changed("All is well", changes))).about(&counter))
}

fn react(state: Observer<'_>, args: React) -> Planned<'_> {
    add(state, Add { name: args.name, steps: vec![0], keep_going: false, is_silent: false })
}

fn show(state: Observer<'_>, args: Show) -> Planned<'_> {
    let counter = Counter(args.name);
    let count = state.current(&counter)?.unwrap_or(0);
    Ok(Proposal::nothing(count.to_string()).about(&counter))
}

fn query(state: Observer<'_>, args: Query) -> Planned<'_> {
    let answer = state.minion.query(&Call::new(args.name).arg(args.argument))?;
    Ok(Proposal::nothing(answer.to_string()).about_nothing())
}

fn run_on(host: &Host, low: &LowBuilder, test: bool) -> Vec<StateResult> {
    let mut library = Library::default();
    library.add(add).add(show).add(query).on_watch("counter", react);
    low.run_in(&library, host, &RunOptions { test, ..RunOptions::default() })
}

fn run(low: &LowBuilder) -> Vec<StateResult> {
    run_on(&Host::new(), low, false)
}

/// The count before and after each recorded change.
fn counts(result: &StateResult) -> Vec<(i64, i64)> {
    let count = |state: &ResourceState| match state {
        ResourceState::Present(attributes) => attributes.get("count").unwrap().as_int().unwrap(),
        ResourceState::Absent => 0,
        ResourceState::Unknown => panic!("the count is unknown"),
    };
    result.applied.iter().map(|change| (count(&change.before), count(&change.after))).collect()
}

#[test]
fn a_failed_action_fails_its_state_whatever_the_wording_says() {
    let results = run(&LowBuilder::default().state("counter.add", "steps: [9]"));
    assert_eq!(results[0].verdict, Verdict::Failed);
    assert_eq!(results[0].comment, "1 is too few");
}

#[test]
fn a_plan_that_fails_halfway_records_all_that_it_changed() {
    let low = LowBuilder::default()
        .state("counter.add", "steps: [0, 9, 0]")
        .state("counter.add", "steps: [0, 9, 0], keep_going: true");
    let results = run(&low);
    assert_eq!(verdicts(&results), [Verdict::Failed; 2]);
    assert_eq!(counts(&results[0]), [(0, 1), (1, 2)]);
    assert_eq!(counts(&results[1]), [(0, 1), (1, 2), (2, 3)]);
    assert_eq!(results[0].subjects, [ResourceId::new("counter", "s0")]);
}

#[test]
fn the_changes_of_every_retry_are_recorded() {
    let results = run(&LowBuilder::default().state("counter.add", "steps: [3], retry: {attempts: 5, interval: 0}"));
    assert_eq!(results[0].verdict, Verdict::Succeeded);
    assert_eq!(counts(&results[0]), [(0, 1), (1, 2), (2, 3)]);
}

#[test]
fn the_changes_of_a_state_and_of_its_mod_watch_are_recorded() {
    let low = LowBuilder::default().state("counter.add", "").state("counter.add", "is_silent: true");
    let results = run(&low.with(RequisiteKind::Watch, [0]));
    assert_eq!(counts(&results[1]), [(0, 1), (1, 2)]);
}

#[test]
fn no_log_hides_what_changed_but_not_that_something_did() {
    let results = run(&LowBuilder::default().state("counter.add", "name: hunter2, no_log: true"));
    let [change] = results[0].applied.as_slice() else { panic!("{results:#?}") };
    assert_eq!(change.resource.kind, "counter");
    assert_eq!(change.before, ResourceState::Unknown);
    assert_eq!(change.after, ResourceState::Unknown);
    let record = format!("{:?} {change:?}", results[0].subjects);
    assert!(!record.contains("hunter2"), "{record}");
}

#[test]
fn a_state_can_query_only_functions_that_are_read_only() {
    let folder = tempfile::tempdir().unwrap();
    let made = folder.path().join("made");
    let low = LowBuilder::default()
        .state("counter.query", "name: test.echo, argument: hello")
        .state("counter.query", &format!("name: cmd.run, argument: touch {}", made.display()));
    let results = run(&low);
    assert_eq!(verdicts(&results), [Verdict::Succeeded, Verdict::Failed]);
    assert_eq!(results[0].comment, "hello");
    assert_eq!(results[1].comment, "cmd.run may change the host, so it cannot be queried");
    assert!(!made.exists());
}

#[test]
fn a_dry_run_applies_nothing_and_its_later_states_see_what_it_would_have_done() {
    let low = LowBuilder::default().state("counter.add", "name: n, steps: [0, 0]").state("counter.show", "name: n");
    let host = Host::new();
    let results = run_on(&host, &low, true);
    assert_eq!(host.env("n"), None);
    assert_eq!(results[0].verdict, Verdict::Pending);
    assert_eq!(results[0].subjects, [ResourceId::new("counter", "n")]);
    assert_eq!(results[0].applied, []);
    assert_eq!(results[1].comment, "2");
}

#[test]
fn commands_and_module_calls_are_recorded_as_opaque_and_other_states_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let results = LowBuilder::default()
        .state("cmd.run", "name: 'true'")
        .state("module.run", "test.echo: [hello]")
        .state("file.managed", &format!("name: {}/file, contents: hello", folder.path().display()))
        .state("event.send", "name: app/done")
        .state("test.succeed_with_changes", "")
        .run();
    assert_eq!(verdicts(&results), [Verdict::Succeeded; 5]);
    let changes: Vec<_> = results.iter().flat_map(|result| &result.applied).collect();
    let kinds: Vec<_> = changes.iter().map(|change| &*change.resource.kind).collect();
    assert_eq!(kinds, ["opaque", "opaque", "path", "event"]);
    assert_eq!(changes[0].after, ResourceState::Unknown);
    assert!(matches!(changes[0].undo, Undo::Impossible(_)));
    assert!(matches!(changes[3].undo, Undo::Impossible(_)));
}

/// Most states cannot run here, so this reads the source. In `mysql` the user's command is SQL.
#[test]
fn only_what_a_user_wrote_is_an_opaque_action() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut domains = std::collections::BTreeSet::new();
    for entry in Host::new().walk(&source, usize::MAX).unwrap() {
        if entry.stat.is_file() && std::fs::read_to_string(&entry.path).unwrap().contains("Opaque(") {
            let domain = entry.path.strip_prefix(&source).unwrap().iter().next().unwrap();
            domains.insert(domain.to_string_lossy().into_owned());
        }
    }
    assert_eq!(Vec::from_iter(domains), ["cmd", "module", "mysql"]);
}
