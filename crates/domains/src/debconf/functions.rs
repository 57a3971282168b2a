//! `debconf.*`: the answers that Debian's packages are configured with.

use natron_engine::Context;
use natron_host::Host;
use natron_model::{CallResult, Registry, Rest, arguments};
use natron_value::{Map, Value};

use crate::pkg::client::debconf::{self, Answer};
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

/// Loads the answers of a preseed file.
pub fn load(host: &Host, fetcher: Fetcher, url: &str) -> CallResult<()> {
    Ok(debconf::set_selections(host, fetcher.fetch(&fetcher.find(url)?)?.read(host)?.into_owned())?)
}

fn rows(answers: Vec<Answer>) -> Value {
    answers.into_iter().map(|answer| vec![answer.question, answer.kind, answer.value]).collect()
}

fn get_selections(context: &Context, args: GetSelections) -> CallResult<Map> {
    let mut all = debconf::answers(&context.host)?;
    all.retain(|_, answers| {
        answers.retain(|answer| args.fetchempty || !answer.value.is_empty());
        !answers.is_empty()
    });
    Ok(all.into_iter().map(|(package, answers)| (package, rows(answers))).collect())
}

fn show(context: &Context, args: Show) -> CallResult<Option<Value>> {
    Ok(debconf::answers(&context.host)?.remove(&args.name).map(rows))
}

fn set(context: &Context, args: Set) -> CallResult<bool> {
    let mut value = [vec![args.value], args.extra.0].concat().join(" ");
    if args.r#type == "boolean" {
        value.make_ascii_lowercase();
    }
    debconf::set(&context.host, &args.package, &Answer { question: args.question, kind: args.r#type, value })?;
    Ok(true)
}

fn set_file(Context { host, minion }: &Context, args: SetFile) -> CallResult<bool> {
    load(host, Fetcher::new(host, natron_model::MinionView::new(&**minion), &args.saltenv), &args.path).map(|()| true)
}
