//! Recorded answers to host-bound calls: which may be kept, and a host that is made of them.

use std::collections::HashMap;

use natron_model::{Answer, Call, CallError, CallResult, Diagnostic, Functions, Secrets};
use natron_python::{Folder, Library};
use natron_value::{Map, Value};
use parking_lot::Mutex;

use crate::functions::{may_exist, not_available};
use crate::review::holds_text;

const NO_ANSWER: &str = "there is no recorded answer to this call of ";
/// Functions whose answers are secrets, whatever their keys are called.
const TELL_SECRETS: [&str; 6] = ["gpg.", "pillar.", "sdb.", "shadow.", "vault.", "grains.get_or_set_hash"];

/// Whether an answer is free of secrets. `known` has those of the minion's pillar and config.
pub fn is_storable(answer: &Answer, known: &Secrets) -> bool {
    let Answer { call, result, grains } = answer;
    let returned = result.clone().unwrap_or_else(|error| error.to_string().into());
    let arguments = || call.args.iter().chain(call.kwargs.values());
    // As with `file.read /etc/app/password` or `environ.get API_TOKEN`.
    let asks_for_one = result.is_ok() && holds_text(&returned) && arguments().any(|given| known.is_secret_key(given));
    if asks_for_one || TELL_SECRETS.iter().any(|start| call.function.starts_with(start)) {
        return false;
    }
    let parts =
        Value::from(vec![call.args.clone().into(), call.kwargs.clone().into(), returned, grains.clone().into()]);
    let mut secrets = known.clone();
    secrets.learn_call(&Call::new("").arg(parts.clone()));
    secrets.redactor().value(&parts) == parts && !has_private_key(&parts.to_string())
}

pub(crate) fn has_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY-----") || text.contains("PRIVATE KEY BLOCK-----")
}

/// Answers each call as the minion last did, and fails the others.
pub(crate) struct RecordedHost {
    answers: HashMap<Call, Answer>,
    /// As the calls so far have left them.
    grains: Mutex<Map>,
    first_unanswered: Mutex<Option<Diagnostic>>,
    /// The tree's `_modules`.
    python: Library,
}

impl RecordedHost {
    pub fn new(answers: Vec<Answer>, grains: Map, python: Library) -> RecordedHost {
        let answers = answers.into_iter().map(|answer| (answer.call.clone(), answer)).collect();
        RecordedHost { answers, grains: Mutex::new(grains), first_unanswered: Mutex::default(), python }
    }

    pub fn take_unanswered(&self) -> Option<Diagnostic> {
        self.first_unanswered.lock().take()
    }
}

impl Functions for RecordedHost {
    fn has(&self, function: &str) -> bool {
        self.answers.keys().any(|call| call.function == function)
    }

    fn call(&self, call: &Call) -> CallResult {
        // Templates read grains without the host. This call only follows one that may have changed them.
        if call.function == "grains.items" {
            return Ok(self.grains.lock().clone().into());
        }
        let Some(answer) = self.answers.get(call) else {
            if !may_exist(&call.function) && !self.python.may_define(Folder::Modules, &call.function) {
                return Err(not_available(&call.function));
            }
            // Without the arguments, so that it is one problem for all minions.
            let message = format!("{NO_ANSWER}{}", call.function);
            self.first_unanswered.lock().get_or_insert_with(|| Diagnostic::new(&message));
            return Err(CallError::NotAvailable(message));
        };
        if let Some(grains) = &answer.grains {
            *self.grains.lock() = grains.clone();
        }
        answer.result.clone().map(Into::into)
    }
}

pub(crate) fn is_unanswered(error: &Diagnostic) -> bool {
    error.message.contains(NO_ANSWER)
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn keeps_no_answer_that_has_a_secret_in_it() {
        let mut known = Secrets::new(&["*password*".to_owned()]);
        known.add("hunter2");
        let storable = |function: &str, argument: &str, result: CallResult<Value>| {
            is_storable(&Answer { call: Call::new(function).arg(argument), result, grains: None }, &known)
        };
        assert!(storable("cmd.run", "uname", Ok("Linux".into())));
        assert!(storable("file.file_exists", "/etc/password", Ok(true.into())));
        assert!(!storable("cmd.run", "login hunter2", Ok("welcome".into())));
        assert!(!storable("cmd.run", "cat conf", Ok("pw=hunter2".into())));
        assert!(!storable("cmd.run", "cat conf", Err(CallError::failed("bad: hunter2"))));
        assert!(!storable("file.read", "/etc/password", Ok("s3same".into())));
        assert!(!storable("ini.get_section", "db", Ok(map! { "password" => "s3same" }.into())));
        assert!(!storable("file.read", "/etc/key", Ok("-----BEGIN EC PRIVATE KEY-----".into())));
        assert!(!storable("sdb.get", "sdb://vault/a", Ok("s3same".into())));
    }
}
