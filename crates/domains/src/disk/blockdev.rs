//! The kernel's settings for a block device.

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::{Command, View};
use natron_model::{CallError, CallResult, FromArgument, Keywords, Registry, arguments};
use natron_value::Map;

use crate::support::fields::{operand, said};

/// The options of `blockdev` that each print one figure.
const QUESTIONS: &str =
    "getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra getfra";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(dump).add(tune);
}

arguments! {
    /// Returns the sizes and settings of a block device, under the names of `blockdev`'s options.
    #[nature(read_only)]
    struct Dump for "disk.dump" {
        /// The device.
        device: String,
        /// Only these, such as `getsize64` and `getra`.
        args: CommaList<String>,
    }

    /// Changes the settings of a block device until the next boot, and returns them as `disk.dump` does.
    struct Tune for "disk.tune" {
        /// The device.
        device: String,
        /// `read-ahead` and `filesystem-read-ahead` in sectors, and `read-only=True` or `read-write=True`.
        settings: Keywords,
    }
}

fn dump(context: &Context, Dump { device, args }: Dump) -> CallResult<Map> {
    let questions: Vec<_> = args.0.iter().map(String::as_str).collect();
    // Any other option could change the device.
    if let Some(unknown) = questions.iter().find(|question| !QUESTIONS.split(' ').any(|known| known == **question)) {
        return Err(CallError::arguments(format!(
            "disk.dump: '{unknown}' is none of {}",
            QUESTIONS.replace(' ', ", ")
        )));
    }
    ask(&context.host, &device, questions)
}

/// Without any questions, it asks them all.
fn ask(view: &View, device: &str, mut questions: Vec<&str>) -> CallResult<Map> {
    if questions.is_empty() {
        questions.extend(QUESTIONS.split(' '));
    }
    let flags = questions.iter().map(|question| format!("--{question}"));
    let answers = said(view.query(&Command::tool("blockdev").args(flags).arg(operand("device", device)?))?)?;
    Ok(questions.into_iter().zip(answers.lines()).collect())
}

fn tune(context: &Context, Tune { device, settings }: Tune) -> CallResult<Map> {
    let mut flags = Vec::new();
    let mut questions = Vec::new();
    for (key, value) in settings.0 {
        let wrong = |reason: &str| CallError::arguments(format!("disk.tune: '{key}' {reason}"));
        let (flag, question) = match key.as_str().unwrap_or_default() {
            "read-ahead" => ("--setra", "getra"),
            "filesystem-read-ahead" => ("--setfra", "getfra"),
            "read-only" => ("--setro", "getro"),
            "read-write" => ("--setrw", "getro"),
            _ => return Err(wrong("is none of read-ahead, filesystem-read-ahead, read-only and read-write")),
        };
        flags.push(flag.to_owned());
        if question != "getro" {
            flags.push(u64::from_value(value).map_err(|reason| wrong(&reason))?.to_string());
        } else if value.to_string() != "True" || questions.contains(&question) {
            return Err(wrong("can only be True, and only without its opposite"));
        }
        questions.push(question);
    }
    if flags.is_empty() {
        return Err(CallError::arguments("disk.tune: no setting is given"));
    }
    said(context.host.run(&Command::tool("blockdev").args(flags).arg(operand("device", &device)?))?)?;
    ask(&context.host, &device, questions)
}
