//! Recorded answers to host-bound calls: which may be kept, and a host that is made of them.

use std::collections::HashMap;

use indexmap::IndexSet;
use natron_model::salt_modules::{ModuleKind, Provider, provider};
use natron_model::{
    Answer, Call, CallError, CallResult, Diagnostic, DiagnosticKind, Functions, ParameterKind, Secrecy, Signature,
};
use natron_python::{Folder, Library};
use natron_secrets::{Redactor, Secrets, Trail, looks_random};
use natron_value::{Map, Value};
use parking_lot::Mutex;

use crate::Machine;
use crate::review::holds_text;

/// Whether `result` is a secret because of what was asked for, as with `vault.read_secret` or `environ.get API_TOKEN`.
pub fn gives_secret(call: &Call, result: &Value) -> bool {
    let nature = natron_catalogue::nature(&call.function);
    let is_token = result.as_str().is_some_and(|text| !text.trim().contains(char::is_whitespace) && looks_random(text));
    let asks_for_one = || nature.returns_named_value && is_token && names_secret(call, &Secrets::default());
    nature.secrecy == Secrecy::Certain || asks_for_one()
}

/// Before the master asks for a file's text, it makes sure that everybody can read the call's first path. That says
/// nothing of a second file, nor of what a program's options reach, such as `-r` for `grep`.
fn may_be_asked(signature: &Signature, call: &Call) -> bool {
    let has_second_file = signature.keywords().any(|keyword| keyword == "file2");
    let first_option = signature.parameters().iter().position(|parameter| parameter.kind == ParameterKind::Rest);
    let has_options = first_option.is_some_and(|position| call.args.len() > position);
    let reads_further_files = signature.nature.returns_file_text && (has_second_file || has_options);
    signature.nature.read_only && !reads_further_files
}

fn names_secret(call: &Call, known: &Secrets) -> bool {
    let mut arguments = call.args.iter().chain(call.kwargs.values()).filter_map(Value::as_str);
    // The list of users has a name that it no longer deserves.
    arguments.any(|given| !given.ends_with("/etc/passwd") && known.is_secret_key(&given.into()))
}

/// Sets `is_secret` on each answer that may not be stored. `known` has the secrets of the minion's pillar and config.
/// A compile that failed leaves no `trail`, and then any argument that looks random may be an encoded secret.
pub fn mark_secret_answers(answers: &mut [Answer], mut known: Secrets, trail: Option<&Trail>) {
    for answer in answers.iter() {
        let Ok(result) = &answer.result else { continue };
        if natron_catalogue::nature(&answer.call.function).secrecy == Secrecy::Decrypted {
            result.one_or_many().iter().for_each(|plaintext| known.add_value(plaintext));
        } else if answer.is_secret || gives_secret(&answer.call, result) {
            known.learn_private(result);
        }
    }
    trail.into_iter().for_each(|trail| known.follow(trail));
    let redactor = known.redactor();
    for answer in answers {
        let mut arguments = answer.call.args.iter().chain(answer.call.kwargs.values());
        let is_doubtful = trail.is_none() && arguments.any(|given| looks_random(&given.to_string()));
        answer.is_secret = answer.is_secret || is_doubtful || holds_secret(answer, &known, &redactor);
    }
}

fn holds_secret(Answer { call, result, grains, .. }: &Answer, known: &Secrets, redactor: &Redactor) -> bool {
    let returned = result.clone().unwrap_or_else(|error| error.to_string().into());
    let asks_for_one = result.is_ok() && holds_text(&returned) && names_secret(call, known);
    if asks_for_one || natron_catalogue::nature(&call.function).secrecy != Secrecy::Ordinary {
        return true;
    }
    let parts =
        Value::from(vec![call.args.clone().into(), call.kwargs.clone().into(), returned, grains.clone().into()]);
    let mut own = known.without_texts();
    own.learn_declared(call, natron_catalogue::signature(&call.function));
    own.learn_call(&Call::new("").arg(parts.clone()));
    !own.is_empty() || redactor.changed(&parts).is_some()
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
    /// The calls without an answer that change nothing, so that the minion could be asked.
    askable: Mutex<IndexSet<Call>>,
    /// The tree's `_modules`.
    python: Library,
    has_salt_python: bool,
}

impl RecordedHost {
    pub fn new(answers: Vec<Answer>, grains: Map, python: Library, has_salt_python: bool) -> RecordedHost {
        let answers = answers.into_iter().map(|answer| (answer.call.clone(), answer)).collect();
        RecordedHost {
            answers,
            grains: Mutex::new(grains),
            first_unanswered: Mutex::default(),
            askable: Mutex::default(),
            python,
            has_salt_python,
        }
    }

    pub fn take_askable(&self) -> Vec<Call> {
        self.askable.lock().drain(..).collect()
    }

    pub fn take_unanswered(&self) -> Option<Diagnostic> {
        self.first_unanswered.lock().take()
    }
}

impl Functions for RecordedHost {
    fn has(&self, function: &str) -> bool {
        self.answers.keys().any(|call| call.function == function)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        natron_catalogue::signature(function)
    }

    fn call(&self, call: &Call) -> CallResult {
        // Templates read grains without the host. This call only follows one that may have changed them.
        if call.function == "grains.items" {
            return Ok(self.grains.lock().clone().into());
        }
        let Some(answer) = self.answers.get(call) else {
            let is_in_tree = self.python.may_define(Folder::Modules, &call.function);
            let is_salts = || provider(ModuleKind::Function, &call.function).is_some_and(Provider::is_within_reach);
            match self.signature(&call.function) {
                _ if is_in_tree => {}
                Some(signature) if may_be_asked(signature, call) => drop(self.askable.lock().insert(call.clone())),
                Some(_) => {}
                None if self.has_salt_python && is_salts() => {}
                None => return Err(natron_catalogue::not_available(&call.function)),
            }
            // Without the arguments, so that it is one problem for all minions.
            let message = format!("there is no recorded answer to this call of {}", call.function);
            let problem = || Diagnostic::new(&message).of_kind(DiagnosticKind::Unanswered);
            self.first_unanswered.lock().get_or_insert_with(problem);
            return Err(CallError::Unanswered(message));
        };
        if let Some(grains) = &answer.grains {
            *self.grains.lock() = grains.clone();
        }
        answer.result.clone().map(Into::into)
    }
}

impl Machine for RecordedHost {
    fn has_program(&self, program: &str) -> Option<bool> {
        self.answers.get(&asking_for_program(program))?.result.as_ref().ok()?.as_bool()
    }
}

/// The call by which `state.check` looks for a program, so that `fleet.check` finds its answer.
pub fn asking_for_program(program: &str) -> Call {
    Call::new("cmd.has_exec").arg(program)
}

pub(crate) fn is_unanswered(error: &Diagnostic) -> bool {
    error.kind == DiagnosticKind::Unanswered
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn asks_for_the_text_of_no_file_but_the_first() {
        let is_asked = |call: Call| may_be_asked(natron_catalogue::signature(&call.function).unwrap(), &call);
        assert!(is_asked(Call::new("file.read").arg("/etc/hosts")));
        assert!(is_asked(Call::new("file.grep").arg("/etc/hosts").arg("web")));
        assert!(!is_asked(Call::new("file.grep").arg("/etc").arg("root").arg("-r")));
        assert!(!is_asked(Call::new("file.get_diff").arg("/etc/hosts").arg("/etc/shadow")));
        assert!(!is_asked(Call::new("cmd.run").arg("uname")));
    }

    #[test]
    fn keeps_no_answer_that_has_a_secret_in_it() {
        let mut known = Secrets::default();
        known.add("hunter2");
        let storable = |function: &str, argument: &str, result: CallResult<Value>| {
            let mut answers = [Answer::new(Call::new(function).arg(argument), result)];
            mark_secret_answers(&mut answers, known.clone(), None);
            !answers[0].is_secret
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
