//! The renderer `gpg`: finds the messages in data, and has the host decrypt them.
//!
//! Decrypting is host-bound, so a state tree gets the minion's keys, and only pillar gets the master's.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use natron_inputs::Inputs;
use natron_model::{Call, Diagnostic};
use natron_value::{Map, Origin, Value};
use regex::bytes::Regex;

/// One without its last line matches too, so that it fails instead of being passed on.
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)-----BEGIN PGP MESSAGE-----.*?(?:-----END PGP MESSAGE-----|\z)").expect("the pattern is valid")
});

/// A compile of pillar, while it runs.
struct Watch {
    overrides: Map,
    plaintexts: Vec<Value>,
}

thread_local! {
    /// A compile stays on its thread, also where it renders through Python and back.
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// Gives all that `work` decrypted. `overrides` is its `pillar=`, which is not trusted to hold messages.
pub fn with_plaintexts<T>(overrides: &Map, work: impl FnOnce() -> T) -> (T, Vec<Value>) {
    let outer = WATCH.replace(Some(Watch { overrides: overrides.clone(), plaintexts: Vec::new() }));
    let result = work();
    (result, WATCH.replace(outer).map(|watch| watch.plaintexts).unwrap_or_default())
}

/// Those of `plaintexts` that `data` holds. The others may have been meant for another minion.
pub fn held_in(data: &Map, mut plaintexts: Vec<Value>) -> Vec<Value> {
    if plaintexts.is_empty() {
        return plaintexts;
    }
    let mut texts = HashSet::new();
    each_scalar(&data.clone().into(), &mut |scalar| _ = texts.insert(text_of(scalar)));
    let mut seen = HashSet::new();
    plaintexts.retain(|plaintext| {
        let wanted = text_of(plaintext);
        seen.insert(wanted.clone()) && (texts.contains(&wanted) || texts.iter().any(|text| text.contains(&wanted)))
    });
    plaintexts
}

/// For data that was parsed after decrypting: whatever value `encrypted` does not show in clear was secret.
pub(crate) fn note_parsed(encrypted: &str, data: &Value) {
    fn note_values(clear: &str, data: &Value) {
        match data {
            Value::List(items) => items.iter().for_each(|item| note_values(clear, item)),
            Value::Map(map) => map.values().for_each(|inner| note_values(clear, inner)),
            Value::Null | Value::Bool(_) => {}
            scalar if clear.contains(&text_of(scalar)) => {}
            scalar => note(scalar),
        }
    }
    note_values(&String::from_utf8_lossy(&MESSAGE.replace_all(encrypted.as_bytes(), b"")), data);
}

pub(crate) fn note(plaintext: &Value) {
    let trimmed = plaintext.as_str().map_or_else(|| plaintext.clone(), |text| text.trim_end_matches('\n').into());
    WATCH.with_borrow_mut(|watch| watch.iter_mut().for_each(|watch| watch.plaintexts.push(trimmed.clone())));
}

fn text_of(scalar: &Value) -> String {
    match scalar {
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned(),
        other => other.to_string(),
    }
}

fn each_scalar(value: &Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::List(items) => items.iter().for_each(|item| each_scalar(item, visit)),
        Value::Map(map) => map.iter().flat_map(<[_; 2]>::from).for_each(|part| each_scalar(part, visit)),
        scalar => visit(scalar),
    }
}

/// A value that holds messages.
struct Encrypted<'a> {
    value: &'a mut Value,
    key: String,
    origin: Option<Origin>,
}

/// Replaces each message in `data`, which is found under `key` and was written at `origin`. Keys stay as they are.
pub fn decrypt(inputs: &Inputs, data: &mut Value, key: &str, origin: Option<Origin>) -> Result<(), Diagnostic> {
    let mut found = Vec::new();
    find(data, key.to_owned(), origin.clone(), &mut found);
    let messages = found.iter().flat_map(|found| MESSAGE.find_iter(bytes_of(found.value)));
    let messages: Vec<Value> =
        messages.map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned().into()).collect();
    if messages.is_empty() {
        return Ok(());
    }
    // One call for all, since each costs a state tree another render.
    let overrides = WATCH.with_borrow(|watch| watch.as_ref().map(|watch| watch.overrides.clone()));
    let answer = inputs.call_host(Call::new("gpg.render").arg(messages).arg(overrides.unwrap_or_default()));
    let answer =
        answer.map_err(|error| Diagnostic::new(format!("the renderer 'gpg': {error}")).caused_by(&error).at(origin))?;
    let mut plaintexts = answer.one_or_many().iter();
    for Encrypted { value, key, origin } in found {
        *value = replaced(bytes_of(value), &mut plaintexts).map_err(|reason| {
            let what = if key.is_empty() { "the text".to_owned() } else { format!("'{key}'") };
            Diagnostic::new(format!("cannot decrypt {what}: {reason}")).at(origin)
        })?;
    }
    Ok(())
}

fn bytes_of(value: &Value) -> &[u8] {
    match value {
        Value::Bytes(bytes) => bytes,
        other => other.as_str().unwrap_or_default().as_bytes(),
    }
}

fn find<'a>(value: &'a mut Value, key: String, origin: Option<Origin>, found: &mut Vec<Encrypted<'a>>) {
    let below =
        |step: &dyn ToString| if key.is_empty() { step.to_string() } else { [key.clone(), step.to_string()].join(":") };
    match value {
        Value::List(items) => {
            items.iter_mut().enumerate().for_each(|(at, item)| find(item, below(&at), origin.clone(), found));
        }
        Value::Map(map) => {
            let origins: Vec<_> = map.keys().map(|name| map.origin(name).or(origin.as_ref()).cloned()).collect();
            map.iter_mut().zip(origins).for_each(|((name, inner), origin)| find(inner, below(name), origin, found));
        }
        value if MESSAGE.is_match(bytes_of(value)) => found.push(Encrypted { value, key, origin }),
        _ => {}
    }
}

/// As in Salt, the result has no final newlines, and is bytes if it is not UTF-8.
fn replaced<'a>(text: &[u8], plaintexts: &mut impl Iterator<Item = &'a Value>) -> Result<Value, String> {
    let mut between = MESSAGE.split(text);
    let mut whole = between.next().unwrap_or_default().to_vec();
    for _ in MESSAGE.find_iter(text) {
        match plaintexts.next() {
            Some(plaintext @ (Value::Str(_) | Value::Bytes(_))) => {
                note(plaintext);
                whole.extend_from_slice(bytes_of(plaintext));
            }
            other => {
                let reason = other.and_then(|failure| failure.get("error"));
                return Err(reason.map_or("the host gave no plaintext".to_owned(), Value::to_string));
            }
        }
        whole.extend_from_slice(between.next().unwrap_or_default());
    }
    while whole.pop_if(|last| *last == b'\n').is_some() {}
    Ok(String::from_utf8(whole).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Str))
}
