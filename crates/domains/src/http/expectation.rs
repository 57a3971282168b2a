//! What a state expects of an answer.

use std::rc::Rc;

use natron_engine::{Outcome, fail};
use natron_model::{CallResult, Verdict};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

/// How much of a body a state's result keeps.
const LONGEST_SHOWN_BODY: usize = 1 << 20;

enum Check {
    Text(String),
    TextPattern(Regex),
    /// One status, or a list of which any will do.
    Status(Value),
    StatusPattern(Regex),
}

#[derive(Clone)]
pub struct Expectation(Rc<[Check]>);

impl Expectation {
    /// Takes Salt's `match`, `match_type`, `status` and `status_type`.
    pub fn new(
        text: Option<String>,
        text_type: &str,
        status: Option<Value>,
        status_type: &str,
    ) -> CallResult<Expectation> {
        let mut checks = Vec::new();
        match (text, text_type) {
            (None, _) => {}
            (Some(text), "string") => checks.push(Check::Text(text)),
            (Some(pattern), "pcre") => checks.push(Check::TextPattern(Regex::new(&pattern, Flags::NONE)?)),
            (Some(_), other) => return fail(format!("'match_type' must be string or pcre, not '{other}'")),
        }
        match (status, status_type) {
            (None, _) => {}
            (Some(status), "string" | "list") => checks.push(Check::Status(status)),
            (Some(pattern), "pcre") => {
                checks.push(Check::StatusPattern(Regex::new(&pattern.to_string(), Flags::NONE)?))
            }
            (Some(_), other) => return fail(format!("'status_type' must be string, list or pcre, not '{other}'")),
        }
        if checks.is_empty() {
            return fail("Either match text (match) or a status code (status) is required.");
        }
        Ok(Expectation(checks.into()))
    }

    pub fn is_met_by(&self, answer: &Map) -> bool {
        self.0.iter().all(|check| check.judge(answer).is_ok_and(|(holds, _)| holds))
    }

    /// The result has the answer as `data`.
    pub fn report(&self, mut answer: Map) -> CallResult<Outcome> {
        let mut verdict = Verdict::Succeeded;
        let mut sentences = Vec::new();
        for check in self.0.iter() {
            let (holds, sentence) = check.judge(&answer)?;
            sentences.push(sentence);
            if !holds {
                verdict = Verdict::Failed;
            }
        }
        let mut outcome = Outcome::new(verdict, sentences.join(" "), Map::new());
        if let Some(error) = answer.get_str("error").filter(|_| verdict == Verdict::Failed) {
            outcome.comment += &format!("\n{error}");
        }
        answer.iter_mut().for_each(|(_, value)| shorten(value));
        outcome.extra = map! { "data" => answer };
        Ok(outcome)
    }
}

fn shorten(value: &mut Value) {
    match value {
        Value::Str(text) => text.truncate(text.floor_char_boundary(LONGEST_SHOWN_BODY)),
        Value::Bytes(bytes) => bytes.truncate(LONGEST_SHOWN_BODY),
        _ => {}
    }
}

impl Check {
    /// Whether it holds, and Salt's sentence for that.
    fn judge(&self, answer: &Map) -> CallResult<(bool, String)> {
        let status = answer.get("status").map(Value::to_string).unwrap_or_default();
        let text = match answer.get("text") {
            Some(Value::Bytes(bytes)) => String::from_utf8_lossy(bytes),
            text => text.and_then(Value::as_str).unwrap_or_default().into(),
        };
        let (subject, holds) = match self {
            Check::Text(wanted) => (format!("Match text \"{wanted}\""), text.contains(wanted)),
            Check::TextPattern(pattern) => {
                (format!("Match pattern \"{}\"", pattern.as_str()), pattern.is_found(&text)?)
            }
            Check::StatusPattern(pattern) => {
                (format!("Status pattern \"{}\"", pattern.as_str()), pattern.is_found(&status)?)
            }
            Check::Status(wanted) if wanted.one_or_many().iter().any(|one| one.to_string() == status) => {
                (format!("Status {status}"), true)
            }
            Check::Status(wanted @ Value::List(_)) => return Ok((false, format!("Statuses {wanted} were not found."))),
            Check::Status(wanted) => (format!("Status {wanted}"), false),
        };
        Ok((holds, format!("{subject} was {}.", if holds { "found" } else { "not found" })))
    }
}
