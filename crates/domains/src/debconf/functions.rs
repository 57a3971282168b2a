//! `debconf.*`: the answers that Debian's packages are configured with.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Rest, arguments};
use natron_value::{Map, Value};

use super::LoadSelections;
use super::client::{self, DebconfAnswer};
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_selections).add(show).add(set).add(set_file);
}

arguments! {
    /// Every answer as `[question, type, value]`, by package. Needs the package debconf-utils.
    #[nature(read_only)]
    struct GetSelections for "debconf.get_selections" {
        /// Whether to include empty answers.
        fetchempty: bool = true,
    }

    /// One package's answers as `[question, type, value]`. Needs the package debconf-utils.
    #[nature(read_only)]
    struct Show for "debconf.show" {
        /// A package.
        name: String,
    }

    /// Answers one question.
    struct Set for "debconf.set" {
        /// The package that asks.
        package: String,
        /// The question, such as `postfix/mailname`.
        question: String,
        /// Its type, such as `string`, `boolean` or `select`.
        r#type: String,
        /// The answer.
        value: String,
        /// Further words of the answer.
        extra: Rest<String>,
    }

    /// Loads answers from a preseed file.
    struct SetFile for "debconf.set_file" {
        /// Its URL or path.
        path: String,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
    }
}

fn rows(answers: Vec<DebconfAnswer>) -> Value {
    answers.into_iter().map(|answer| vec![answer.question, answer.kind, answer.value]).collect()
}

fn get_selections(context: &Context, args: GetSelections) -> CallResult<Map> {
    let mut all = client::answers(&context.host)?;
    all.retain(|_, answers| {
        answers.retain(|answer| args.fetchempty || !answer.value.is_empty());
        !answers.is_empty()
    });
    Ok(all.into_iter().map(|(package, answers)| (package, rows(answers))).collect())
}

fn show(context: &Context, args: Show) -> CallResult<Option<Value>> {
    Ok(client::answers(&context.host)?.remove(&args.name).map(rows))
}

fn set(context: &Context, args: Set) -> CallResult<bool> {
    let mut value = [vec![args.value], args.extra.0].concat().join(" ");
    if args.r#type == "boolean" {
        value.make_ascii_lowercase();
    }
    client::set(&context.host, &args.package, &DebconfAnswer { question: args.question, kind: args.r#type, value })?;
    Ok(true)
}

fn set_file(context: &Context, args: SetFile) -> CallResult<bool> {
    let host = &context.host;
    let fetcher = Fetcher::new(host, context.minion_view(), &args.saltenv);
    LoadSelections::fetch(host, fetcher, &args.path)?.run(host)?;
    Ok(true)
}
