//! The answers that Debian's packages are configured with.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing};
use natron_model::{CallError, CallResult, FromArgument, arguments};
use natron_value::{Map, Value};

use crate::pkg::client::debconf::{self, Answer};
use crate::support::source::Fetcher;

pub fn register(library: &mut Library) {
    library.add(set).add(set_file);
}

arguments! {
    /// Answers a package's questions, usually before it is installed. Needs the package debconf-utils.
    struct Set for "debconf.set" {
        /// The package that asks.
        name: String,
        /// The `type` and the `value` of each question.
        data: Map,
    }

    /// Loads answers from a preseed file. It does so on every run, and reports no changes.
    struct SetFile for "debconf.set_file" {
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

fn answer((question, given): (&Value, &Value)) -> CallResult<Answer> {
    let (Some(kind), Some(value)) = (given.get("type").map(Value::to_string), given.get("value")) else {
        return Err(CallError::arguments(format!("The answer to '{question}' needs a 'type' and a 'value'")));
    };
    let value = match value {
        _ if kind == "boolean" => bool::from_value(value.clone()).unwrap_or_default().to_string(),
        Value::Null => String::new(),
        Value::List(choices) => choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
        other => other.to_string().trim_end_matches('\n').to_owned(),
    };
    Ok(Answer { question: question.to_string(), kind, value })
}

fn set(state: Observer<'_>, Set { name, data }: Set) -> Planned<'_> {
    let current = match debconf::answers(state.view) {
        Err(_) if state.foresees(&Thing::Package("debconf-utils".into())) == Some(true) => Vec::new(),
        answers => answers?.remove(&name).unwrap_or_default(),
    };
    let answers = data.iter().map(answer).collect::<CallResult<Vec<_>>>()?;
    let (kept, new): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| current.contains(answer));
    if new.is_empty() {
        return Ok(Plan::nothing("All specified answers are already set"));
    }
    let kept: String = kept.iter().map(|answer| format!("{} ", answer.question)).collect();
    let comment = if kept.is_empty() { kept } else { format!("Unchanged answers: {kept}") };
    let shown =
        |answer: &Answer| if answer.kind == "password" { "(password hidden)".to_owned() } else { answer.value.clone() };
    let expected = new.iter().map(|answer| (&answer.question, format!("New value: {}", shown(answer)))).collect();
    Ok(Plan::change(comment.clone(), expected, move |host| {
        let mut changes = Map::new();
        for answer in &new {
            if let Err(error) = debconf::set(host, &name, answer) {
                return Ok(
                    Outcome::failed(format!("Some settings failed to be applied: {error}")).with_changes(changes)
                );
            }
            changes.insert(&answer.question, shown(answer));
        }
        Ok(Outcome::changed(comment, changes))
    }))
}

fn set_file(state: Observer<'_>, args: SetFile) -> Planned<'_> {
    Ok(Plan::change("Debconf selections would have been set.", Map::new(), move |host| {
        let fetcher = Fetcher::new(host, state.minion, state.environment());
        let source = fetcher.find(&args.source)?;
        let mut variables = args.defaults.unwrap_or_default();
        variables.update(&args.context.unwrap_or_default());
        let content = match &args.template {
            Some(engine) => fetcher.render(&source, engine, variables)?,
            None => fetcher.fetch(&source)?,
        };
        debconf::set_selections(host, content.read(host)?.into_owned())?;
        Ok(Outcome::unchanged("Debconf selections were set."))
    }))
}
