//! Keeping a pillar's secrets while it is compiled. They are known only at the end, so all that could show them waits.

use std::cell::RefCell;

use natron_inputs::Inputs;
use natron_model::{Diagnostics, PillarRequest, Scope};
use natron_secrets::{RESOLVED_KEY, Secrets};
use natron_value::{Map, Value};

use crate::gpg;

/// Writes a message to the log, at some level.
pub type Logger = fn(&str);

/// What a compile of pillar has held back.
#[derive(Default)]
struct Held {
    messages: Vec<(Logger, String)>,
    /// The texts of the files that failed, whose data cannot be had.
    sources: Vec<String>,
}

thread_local! {
    /// `Some` while this thread compiles a pillar.
    static HELD: RefCell<Option<Held>> = const { RefCell::new(None) };
}

/// Runs a compile, which gives as much of the pillar as it could make. That pillar is marked with the secrets in it
/// that have no telling name: what was decrypted, read from a private file or made from another secret. Errors and the
/// log show none. All plaintexts come with it, those that were overridden too.
pub fn guard_pillar(
    inputs: &Inputs,
    request: &PillarRequest,
    compile: impl FnOnce() -> (Map, Result<(), Diagnostics>),
) -> Result<(Map, Vec<Value>), Diagnostics> {
    let outer = HELD.replace(Some(Held::default()));
    let ((mut pillar, verdict), mut marked) = gpg::with_plaintexts(&request.overrides, compile);
    let held = HELD.replace(outer).unwrap_or_default();
    marked.extend(inputs.get(Scope::Opts, RESOLVED_KEY).iter().flat_map(Value::one_or_many).cloned());
    let trail = inputs.take_trail();
    if verdict.is_err() || !trail.is_empty() || !held.messages.is_empty() {
        let mut secrets = inputs.no_secrets_yet();
        secrets.learn(&pillar);
        marked.iter().for_each(|plaintext| secrets.add_value(plaintext));
        held.sources.iter().for_each(|source| secrets.learn_source(source));
        let named = secrets.clone();
        secrets.follow(&trail);
        write_log(&held.messages, &secrets);
        if let Err(mut errors) = verdict {
            secrets.redact_pillar_errors(&mut errors);
            return Err(errors);
        }
        marked.extend(secrets.lines_beyond(&named).map(Value::from));
    }
    pillar.set_secrets(gpg::held_in(&pillar, marked.clone()));
    Ok((pillar, marked))
}

/// Marks what was read from a vault, should it end up in the pillar that this thread compiles.
pub fn note_pillar_secret(read: &Value) {
    let mut secrets = Secrets::default();
    secrets.learn_private(read);
    secrets.texts().for_each(|text| gpg::note(&text.into()));
}

fn write_log(messages: &[(Logger, String)], secrets: &Secrets) {
    if !messages.is_empty() {
        let redactor = secrets.redactor();
        messages.iter().for_each(|(log, message)| log(&redactor.text(message)));
    }
}

/// Keeps a message until the pillar is complete. Gives it back if no pillar is being compiled.
pub fn hold_message(log: Logger, message: String) -> Option<String> {
    HELD.with_borrow_mut(|held| match held {
        Some(held) => {
            held.messages.push((log, message));
            None
        }
        None => Some(message),
    })
}

/// Notes a text that an error may quote.
pub(crate) fn note_failed(source: &str) {
    HELD.with_borrow_mut(|held| held.iter_mut().for_each(|held| held.sources.push(source.to_owned())));
}
