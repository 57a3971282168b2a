//! States that only pretend, for trying out requisites, and checks of pillar.

use std::fmt::Write;

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, fail};
use natron_model::{FromArgument, OneOrMany, RequisiteKind, Verdict, arguments};
use natron_value::{Map, Value, map};

pub fn register(library: &mut Library) {
    library.add(nop).add(succeed_without_changes).add(fail_without_changes).add(succeed_with_changes);
    library.add(fail_with_changes).add(configurable_test_state).add(show_notification).add(check_pillar);
    library.on_watch("test", react).watch_by_default_as("test", "nop");
}

arguments! {
    /// Does nothing. It can stand for a group of states in requisites.
    struct Nop for "test.nop" {}

    /// Succeeds and reports no change.
    struct SucceedWithoutChanges for "test.succeed_without_changes" {
        /// The comment to report.
        comment: Comment = "Success!",
    }

    /// Fails and reports no change.
    struct FailWithoutChanges for "test.fail_without_changes" {
        /// The comment to report.
        comment: Comment = "Failure!",
    }

    /// Succeeds and pretends to have changed something.
    struct SucceedWithChanges for "test.succeed_with_changes" {
        /// The comment to report.
        comment: Comment = "Success!",
    }

    /// Fails and pretends to have changed something.
    struct FailWithChanges for "test.fail_with_changes" {
        /// The comment to report.
        comment: Comment = "Failure!",
    }

    /// Reports whatever it is told to.
    #[nature(strict_arguments)]
    struct Configurable for "test.configurable_test_state" {
        /// Whether to pretend to have changed something.
        changes: BoolOrRandom = true,
        /// Whether to succeed.
        result: BoolOrRandom = true,
        /// The comment to report.
        comment: Comment = "",
        /// The warnings to report.
        warnings: OneOrMany<String>,
        /// Whether `result: False` fails in a dry run too.
        allow_test_mode_failure: bool = false,
    }

    /// Shows a text as its comment.
    struct ShowNotification for "test.show_notification" {
        /// The text.
        text: Option<Value>,
    }

    /// Fails unless pillar has certain keys, with values of certain types. A key may be nested, as `a:b`.
    #[nature(strict_arguments)]
    struct CheckPillar for "test.check_pillar" {
        /// Keys that must have a value.
        present: OneOrMany<String>,
        /// Keys that must hold a boolean.
        boolean: OneOrMany<String>,
        /// Keys that must hold an integer.
        integer: OneOrMany<String>,
        /// Keys that must hold text.
        string: OneOrMany<String>,
        /// Keys that must hold a list.
        listing: OneOrMany<String>,
        /// Keys that must hold a mapping.
        dictionary: OneOrMany<String>,
        /// Whether to list the keys that pass as well.
        verbose: bool = false,
    }

    struct React for "test.mod_watch" {
        result: bool = true,
        comment: Comment = "Watch statement fired.",
        changes: Option<Value>,
    }
}

/// Text, or a list of lines.
struct Comment(String);

impl FromArgument for Comment {
    const EXPECTS: &'static str = "text or a list of lines";

    fn from_value(value: Value) -> Result<Comment, String> {
        Ok(Comment(value.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join("\n")))
    }
}

/// Yes, no, or `None` for the toss of a coin.
struct BoolOrRandom(Option<bool>);

impl BoolOrRandom {
    fn decide(&self) -> bool {
        self.0.unwrap_or_else(fastrand::bool)
    }
}

impl FromArgument for BoolOrRandom {
    const EXPECTS: &'static str = "True, False or 'Random'";

    fn from_value(value: Value) -> Result<BoolOrRandom, String> {
        match &value {
            Value::Bool(flag) => Ok(BoolOrRandom(Some(*flag))),
            Value::Str(text) if text.eq_ignore_ascii_case("random") => Ok(BoolOrRandom(None)),
            other => Self::mismatch(other),
        }
    }
}

fn pretended_changes() -> Map {
    map! { "testing" => map! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

fn verdict(succeeded: bool) -> Verdict {
    if succeeded { Verdict::Succeeded } else { Verdict::Failed }
}

/// These states manage nothing, and have no actions.
fn report<'a>(outcome: Outcome) -> Planned<'a> {
    Ok(Proposal::report(outcome).about_nothing())
}

/// A dry run tells nothing of `done`, not even that it is a failure.
fn pretend<'a>(preview: Outcome, done: Outcome) -> Planned<'a> {
    Ok(Proposal::previewed_as(preview).done_with(|_| Ok(done)).about_nothing())
}

fn nop(_: Observer<'_>, _: Nop) -> Planned<'_> {
    report(Outcome::unchanged("Success!"))
}

fn succeed_without_changes(_: Observer<'_>, args: SucceedWithoutChanges) -> Planned<'_> {
    report(Outcome::unchanged(args.comment.0))
}

fn fail_without_changes(_: Observer<'_>, args: FailWithoutChanges) -> Planned<'_> {
    pretend(Outcome::failed("If we weren't testing, this would be a failure!"), Outcome::failed(args.comment.0))
}

fn succeed_with_changes(_: Observer<'_>, args: SucceedWithChanges) -> Planned<'_> {
    let preview = Outcome::pending("If we weren't testing, this would be successful with changes", pretended_changes());
    pretend(preview, Outcome::changed(args.comment.0, pretended_changes()))
}

fn fail_with_changes(_: Observer<'_>, args: FailWithChanges) -> Planned<'_> {
    let preview = Outcome::pending("If we weren't testing, this would be failed with changes", pretended_changes());
    pretend(preview, Outcome::failed(args.comment.0).with_changes(pretended_changes()))
}

fn configurable_test_state(_: Observer<'_>, args: Configurable) -> Planned<'_> {
    let changes = if args.changes.decide() { pretended_changes() } else { Map::new() };
    let previewed = match (args.result.0, args.changes.0) {
        (Some(false), _) if args.allow_test_mode_failure => Verdict::Failed,
        (_, Some(false)) => Verdict::Succeeded,
        _ => Verdict::Pending,
    };
    let preview_comment = if args.comment.0.is_empty() { "This is a test" } else { &args.comment.0 };
    let mut preview = Outcome::new(previewed, preview_comment, changes.clone());
    let mut done = Outcome::new(verdict(args.result.decide()), args.comment.0, changes);
    preview.warnings.clone_from(&args.warnings.0);
    done.warnings = args.warnings.0;
    pretend(preview, done)
}

fn show_notification(_: Observer<'_>, args: ShowNotification) -> Planned<'_> {
    let Some(text) = args.text.filter(Value::is_truthy) else { return fail("Missing required argument text.") };
    let lines: Vec<_> = text.one_or_many().iter().map(Value::to_string).collect();
    report(Outcome::unchanged(lines.join("\n")))
}

fn check_pillar(state: Observer<'_>, args: CheckPillar) -> Planned<'_> {
    type HasType = fn(&Value) -> bool;
    // Each list of keys, with the type as Salt names it.
    let checks: [(_, _, HasType); 6] = [
        (args.present, "None", |_| true),
        (args.boolean, "<class 'bool'>", |value| matches!(value, Value::Bool(_))),
        (args.integer, "<class 'int'>", |value| matches!(value, Value::Int(_) | Value::Bool(_))),
        (args.string, "(<class 'str'>,)", |value| matches!(value, Value::Str(_))),
        (args.listing, "<class 'list'>", |value| matches!(value, Value::List(_))),
        (args.dictionary, "<class 'dict'>", |value| matches!(value, Value::Map(_))),
    ];
    if checks.iter().all(|(keys, ..)| keys.0.is_empty()) {
        return fail("test.check_pillar names no key to check");
    }
    let pillar = state.minion.pillar()?;
    let mut failed = Map::new();
    let mut passed = Map::new();
    for (keys, kind, is_right) in checks {
        for key in keys.0 {
            match pillar.lookup(&key, ":").filter(|value| !value.is_null()) {
                None => failed.insert(key, "missing"),
                Some(value) if is_right(value) => passed.insert(key, kind),
                Some(_) => failed.insert(key, format!("not {kind}")),
            };
        }
    }
    let mut comment = String::new();
    for (key, fault) in &failed {
        writeln!(comment, "Pillar key \"{key}\" is {fault}.")?;
    }
    if args.verbose && !passed.is_empty() {
        comment.push_str("Those keys passed the check:\n");
        for (key, kind) in &passed {
            writeln!(comment, "- {key} ({kind})")?;
        }
    }
    report(Outcome::new(verdict(failed.is_empty()), comment, Map::new()))
}

fn react(state: Observer<'_>, args: React) -> Planned<'_> {
    let changes = match args.changes {
        Some(Value::Map(changes)) => changes,
        _ => {
            let changed = state.changed_requisites(RequisiteKind::Watch);
            let names: Value = changed.iter().map(|chunk| format!("{}: {}", chunk.module, chunk.id)).collect();
            map! { "Requisites with changes" => names }
        }
    };
    report(Outcome::new(verdict(args.result), args.comment.0, changes))
}
