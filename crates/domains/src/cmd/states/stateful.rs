//! Commands that report their own changes.

use natron_engine::Outcome;
use natron_model::{FromArgument, Verdict};
use natron_value::{Map, Value, json};

pub struct Stateful {
    pub is_on: bool,
    /// The command that a dry run runs in place of the state's.
    pub test_name: Option<String>,
}

impl FromArgument for Stateful {
    const EXPECTS: &'static str = "a boolean or a list with test_name";

    fn from_value(value: Value) -> Result<Stateful, String> {
        let test_name = value.one_or_many().iter().find_map(|item| item.get("test_name")).cloned();
        let test_name = test_name.filter(Value::is_truthy).map(String::from_value).transpose()?;
        Ok(Stateful { is_on: bool::from_value(value)?, test_name })
    }
}

/// Reads the outcome from what a command printed. `ran` is what `cmd.run_all` returned.
pub fn interpret(verdict: Verdict, ran: Map) -> Outcome {
    let stdout = ran.get_str("stdout").unwrap_or_default();
    if stdout.is_empty() {
        return Outcome::new(verdict, ran.get_str("stderr").unwrap_or_default(), Map::new());
    }
    let (mut report, other_output) = match json::load(stdout) {
        Ok(Value::Map(report)) => (report, ""),
        Ok(_) => return Outcome::failed("script JSON output must be a JSON object (e.g., {})!"),
        Err(_) => {
            let (earlier, last_line) = stdout.trim_end().rsplit_once('\n').unwrap_or((without_last(stdout), stdout));
            let Some(report) = pairs(last_line) else {
                let comment = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
                return Outcome::failed(comment).with_changes(ran);
            };
            (report, earlier)
        }
    };
    let comment = report.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    let changed = report.get("changed").map_or("no".to_owned(), Value::to_string);
    match changed.to_lowercase().as_str() {
        "false" | "no" | "0" => Outcome::new(verdict, comment, Map::new()),
        "true" | "yes" | "1" => {
            for (key, value) in &ran {
                report.get_or_insert_with(key, || value.clone());
            }
            report.insert("stdout", other_output);
            Outcome::new(verdict, comment, report)
        }
        other => Outcome::failed(format!("Failed parsing boolean value: {other}")).with_changes(ran),
    }
}

/// When the report is the only line, Salt shows it as the output, less one character.
fn without_last(text: &str) -> &str {
    text.strip_suffix(|_: char| true).unwrap_or(text)
}

fn pairs(line: &str) -> Option<Map> {
    let pair = |word: &String| word.split_once('=').map(|(key, value)| (Value::from(key), Value::from(value)));
    shlex::split(line)?.iter().map(pair).collect()
}
