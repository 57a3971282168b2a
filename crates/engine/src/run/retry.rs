//! `retry`: calling a state again until it gives the wanted result.

use std::fmt::Write;
use std::time::Duration;

use natron_host::View;
use natron_model::Chunk;
use natron_value::Value;

use super::call::Attempt;

pub(super) struct Retry {
    until: Value,
    attempts: usize,
    interval: u64,
    splay: u64,
    /// The settings that could not be used. As in Salt, each falls back to its default.
    ignored: Vec<String>,
}

impl Retry {
    pub fn of(chunk: &Chunk) -> Option<Retry> {
        let given = chunk.args.get("retry")?;
        let mut retry = Retry { until: true.into(), attempts: 2, interval: 30, splay: 0, ignored: Vec::new() };
        match given {
            Value::Bool(true) => {}
            Value::Bool(false) => retry.attempts = 0,
            Value::Map(settings) => settings.iter().for_each(|(key, value)| retry.set(&key.to_string(), value)),
            other => retry.ignored.push(format!("'retry' must be a mapping or True, not {}", other.kind())),
        }
        Some(retry)
    }

    fn set(&mut self, key: &str, value: &Value) {
        match (key, value.as_int().and_then(|number| u32::try_from(number).ok())) {
            ("until", _) if value.as_bool().is_some() => self.until = value.clone(),
            ("attempts", Some(count)) => self.attempts = count as usize,
            ("interval", Some(seconds)) => self.interval = seconds.into(),
            ("splay", Some(seconds)) => self.splay = seconds.into(),
            _ => self.ignored.push(format!("'retry' cannot take '{key}: {value}'")),
        }
    }

    pub fn repeat(self, view: &View, once: impl Fn() -> Attempt) -> Attempt {
        let mut history = String::new();
        let mut calls = 1;
        let mut attempt = once();
        while Value::from(attempt.outcome.verdict) != self.until && calls < self.attempts && !attempt.refused {
            view.pause(Duration::from_secs(self.interval + fastrand::u64(..=self.splay)));
            if view.is_stopped() {
                break;
            }
            let result = Value::from(attempt.outcome.verdict);
            let comment = &attempt.outcome.comment;
            let _ = writeln!(
                history,
                "Attempt {calls}: Returned a result of \"{result}\", with the following comment: \"{comment}\""
            );
            let earlier = std::mem::replace(&mut attempt, once());
            attempt.effects.follow(earlier.effects);
            calls += 1;
        }
        attempt.outcome.comment.insert_str(0, &history);
        self.with_warnings(Attempt { calls, ..attempt })
    }

    /// For a preview, which is never repeated.
    pub fn describe(self, mut attempt: Attempt) -> Attempt {
        let Retry { until, attempts, interval, splay, .. } = &self;
        let _ = write!(
            attempt.outcome.comment,
            "  The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) a maximum \
             of {attempts} times or until a result of {until} is returned"
        );
        self.with_warnings(attempt)
    }

    fn with_warnings(self, mut attempt: Attempt) -> Attempt {
        attempt.outcome.warnings.extend(self.ignored.into_iter().map(|problem| format!("{problem}; it is ignored")));
        attempt
    }
}
