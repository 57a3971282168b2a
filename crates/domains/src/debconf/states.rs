//! `debconf.set` and `debconf.set_file`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource};
use natron_model::{CallError, CallResult, FromArgument, arguments};
use natron_value::{Map, Value};

use super::actions::{DebconfQuestion, LoadSelections, SetAnswer};
use super::client::DebconfAnswer;
use crate::pkg::Package;
use crate::support::source::Fetcher;

arguments! {
    /// Answers a package's questions, usually before it is installed. Needs the package debconf-utils.
    pub struct Set for "debconf.set" {
        /// The package that asks.
        name: String,
        /// The `type` and the `value` of each question.
        data: Map,
    }

    /// Loads answers from a preseed file. It does so on every run, and reports no changes.
    pub struct SetFile for "debconf.set_file" {
        /// Only names the state.
        _name: String,
        /// The file's URL or path.
        source: String,
        /// The template engine to render it with.
        template: Option<String>,
        /// Variables for the template.
        context: Option<Map>,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
    }
}

fn answer((question, given): (&Value, &Value)) -> CallResult<DebconfAnswer> {
    let kind = given.get("type").map(Value::to_string);
    let Some((kind, value)) = kind.zip(given.get("value")) else {
        return Err(CallError::arguments(format!("The answer to '{question}' needs a 'type' and a 'value'")));
    };
    let value = match value {
        _ if kind == "boolean" => bool::from_value(value.clone()).unwrap_or_default().to_string(),
        Value::Null => String::new(),
        Value::List(choices) => choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
        other => other.to_string().trim_end_matches('\n').to_owned(),
    };
    Ok(DebconfAnswer { question: question.to_string(), kind, value })
}

pub fn set(state: Observer<'_>, Set { name, data }: Set) -> Planned<'_> {
    let answers = data.iter().map(answer).collect::<CallResult<Vec<_>>>()?;
    let proposal = state.propose(|state| propose(state, &name, &answers));
    Ok(proposal.about_all(answers.into_iter().map(|answer| DebconfQuestion(answer.question).id())))
}

fn propose<'a>(state: Observer<'a>, package: &str, answers: &[DebconfAnswer]) -> CallResult<Proposal<'a>> {
    let mut unchanged = String::new();
    let mut new = Vec::new();
    for answer in answers {
        if is_set(state, package, answer)? {
            unchanged += &format!("{} ", answer.question);
        } else {
            new.push(answer.clone());
        }
    }
    if new.is_empty() {
        return Ok(Proposal::nothing("All specified answers are already set"));
    }
    let comment = if unchanged.is_empty() { unchanged } else { format!("Unchanged answers: {unchanged}") };
    let expected = new.iter().map(|answer| (&answer.question, format!("New value: {}", shown(answer)))).collect();
    let mut proposal = Proposal::pending(&comment, expected);
    let mut tickets = Vec::new();
    for answer in &new {
        tickets.push(proposal.push(SetAnswer { package: package.to_owned(), answer: answer.clone() }));
    }
    Ok(proposal.done_with(move |applied| {
        let mut changes = Map::new();
        for (answer, ticket) in new.iter().zip(tickets) {
            if let Err(error) = applied.output(ticket) {
                let comment = format!("Some settings failed to be applied: {error}");
                return Ok(Outcome::failed(comment).with_changes(changes));
            }
            changes.insert(&answer.question, shown(answer));
        }
        Ok(Outcome::changed(comment, changes))
    }))
}

fn is_set(state: Observer<'_>, package: &str, answer: &DebconfAnswer) -> CallResult<bool> {
    let current = match state.current(&DebconfQuestion(answer.question.clone())) {
        Err(_) if state.would_exist(&Package::named("debconf-utils").id()) == Some(true) => None,
        current => current?,
    };
    Ok(current.is_some_and(|current| current.answer == *answer && current.owners.contains(package)))
}

fn shown(answer: &DebconfAnswer) -> &str {
    if answer.kind == "password" { "(password hidden)" } else { &answer.value }
}

pub fn set_file(state: Observer<'_>, args: SetFile) -> Planned<'_> {
    let proposal = Proposal::pending("Debconf selections would have been set.", Map::new());
    let selections = match read_selections(state, args) {
        Ok(selections) => selections,
        Err(error) => return Ok(proposal.blocked_by(Some(error.to_string())).about_nothing()),
    };
    let subjects = selections.answers().into_iter().map(|set| DebconfQuestion(set.answer.question).id());
    Ok(proposal.then(selections).done(Outcome::unchanged("Debconf selections were set.")).about_all(subjects))
}

fn read_selections(state: Observer<'_>, args: SetFile) -> CallResult<LoadSelections> {
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
    let Some(engine) = &args.template else { return LoadSelections::fetch(state.view, fetcher, &args.source) };
    let mut variables = args.defaults.unwrap_or_default();
    variables.update(&args.context.unwrap_or_default());
    let content = fetcher.render(&fetcher.find(&args.source)?, engine, variables)?;
    Ok(LoadSelections(content.read(state.view)?.into_owned()))
}
