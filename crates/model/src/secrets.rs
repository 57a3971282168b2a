//! Keeping pillar's secrets out of results, logs and history.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use natron_value::{Map, Value, json, str_repr};

use crate::{Call, Inputs, glob};

/// What stands in a secret's place.
pub const REDACTED: &str = "**********";

/// Shorter text occurs by chance, and hiding it would garble every result. It is hidden only as a whole value.
const SHORTEST_WITHIN_TEXT: usize = 4;

/// YAML makes a number of a password that is all digits. Smaller ones are more likely ports, lengths and lifetimes.
const SMALLEST_NUMBER: i64 = 100_000;

/// The text found under keys that match `secret_keys`, and the text that was decrypted.
#[derive(Clone, Default)]
pub struct Secrets {
    key_patterns: Vec<String>,
    texts: BTreeSet<String>,
}

impl Secrets {
    /// The patterns are globs, matched without regard to case.
    pub fn new(key_patterns: &[String]) -> Secrets {
        Secrets { key_patterns: key_patterns.iter().map(|key| key.to_lowercase()).collect(), texts: BTreeSet::new() }
    }

    pub fn is_secret_key(&self, key: &Value) -> bool {
        let key = key.as_str().map(str::to_lowercase);
        key.is_some_and(|key| self.key_patterns.iter().any(|pattern| glob::matches(pattern, &key)))
    }

    /// Learns all text that lies under a secret key of `data`, at any depth, and the secrets that it is marked with.
    pub fn learn(&mut self, data: &Map) {
        data.secrets().iter().for_each(|secret| self.add_value(secret));
        for (key, value) in data {
            self.learn_value(value, self.is_secret_key(key));
        }
    }

    /// Learns the secrets in a minion's pillar, config and grains, without coming to depend on the rest of them.
    pub fn learn_facts(&mut self, inputs: &Inputs) {
        self.texts.extend(inputs.secrets(&self.key_patterns));
    }

    /// Whether `other` has no secret that is not also one of these.
    pub fn holds_all_of(&self, other: &Secrets) -> bool {
        other.texts.is_subset(&self.texts)
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.texts.iter()
    }

    /// Learns the secrets among a call's arguments, such as those of `pillar=`.
    pub fn learn_call(&mut self, call: &Call) {
        self.learn(&call.kwargs);
        call.args.iter().for_each(|value| self.learn_value(value, false));
    }

    fn learn_value(&mut self, value: &Value, is_secret: bool) {
        match value {
            Value::Str(text) if is_secret => self.add(text),
            Value::Int(number) if is_secret && *number >= SMALLEST_NUMBER => self.add(&number.to_string()),
            Value::List(items) => items.iter().for_each(|item| self.learn_value(item, is_secret)),
            Value::Map(map) if is_secret => map.values().for_each(|inner| self.learn_value(inner, true)),
            Value::Map(map) => self.learn(map),
            _ => {}
        }
    }

    /// Learns one secret, in the spellings that diffs and templates give it.
    pub fn add(&mut self, text: &str) {
        let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let in_json = unquoted(json::dump(&text.into(), &json::Style::default()));
        let escaped = [unquoted(str_repr(text)), in_json, text.replace('\'', "''"), text.replace('\'', "'\"'\"'")];
        // A diff or an indented block puts something before each line.
        let lines = text.lines().map(|line| line.trim().to_owned());
        self.texts.extend(lines.chain(escaped).chain([text.to_owned()]).filter(|text| !text.is_empty()));
    }

    /// Learns a secret that need not be text.
    pub fn add_value(&mut self, secret: &Value) {
        if let Value::Bytes(bytes) = secret {
            self.add(&String::from_utf8_lossy(bytes));
        }
        self.add(&secret.to_string());
    }

    /// Prepares to redact any number of values.
    pub fn redactor(&self) -> Redactor<'_> {
        let long = self.texts.iter().filter(|text| text.len() >= SHORTEST_WITHIN_TEXT);
        Redactor { whole: &self.texts, within: AhoCorasick::new(long).ok() }
    }
}

pub struct Redactor<'a> {
    whole: &'a BTreeSet<String>,
    /// `None` if there are too many secrets to search for. Then all text is hidden.
    within: Option<AhoCorasick>,
}

impl Redactor<'_> {
    pub fn text(&self, text: &str) -> String {
        if self.whole.contains(text) { REDACTED.to_owned() } else { self.within_text(text) }
    }

    fn is_in(&self, text: &str) -> bool {
        self.whole.contains(text) || self.within.as_ref().is_none_or(|within| within.is_match(text))
    }

    fn within_text(&self, text: &str) -> String {
        let Some(within) = &self.within else { return REDACTED.to_owned() };
        // Overlapping secrets become one span, so that no part of either shows.
        let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
        for found in within.find_overlapping_iter(text) {
            let mut span = found.range();
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end > span.start) {
                span.start = span.start.min(earlier.start);
            }
            spans.push(span);
        }
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        for span in spans {
            out.extend([&text[copied..span.start], REDACTED]);
            copied = span.end;
        }
        out + &text[copied..]
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            _ if self.whole.is_empty() => value.clone(),
            Value::Str(text) => self.text(text).into(),
            Value::Int(number @ SMALLEST_NUMBER..) if self.whole.contains(&number.to_string()) => REDACTED.into(),
            Value::Bytes(bytes) if self.is_in(&String::from_utf8_lossy(bytes)) => REDACTED.into(),
            Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Map(map) => self.map(map).into(),
            _ => value.clone(),
        }
    }

    pub fn call(&self, call: &Call) -> Call {
        let args = call.args.iter().map(|value| self.value(value)).collect();
        Call { function: call.function.clone(), args, kwargs: self.map(&call.kwargs) }
    }

    /// Keys are redacted too, since a state's tag holds its command. Keys that become alike are numbered.
    pub fn map(&self, map: &Map) -> Map {
        let mut out = Map::new();
        for (index, (key, value)) in map.iter().enumerate() {
            let mut shown = key.as_str().map_or_else(|| key.clone(), |key| self.within_text(key).into());
            if out.contains_key(&shown) {
                shown = shown.to_string().replacen(REDACTED, &format!("{REDACTED}{index}"), 1).into();
            }
            out.insert(shown, self.value(value));
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn hides_secrets_wherever_they_stand() {
        let mut secrets = Secrets::new(&["*password*".to_owned(), "keys".to_owned()]);
        let db =
            map! { "Password" => "hunter2", "old_password" => "ter2x\"y", "pin_password" => "ab", "user" => "admin" };
        secrets.learn(&map! { "db" => db, "keys" => map! { "a" => vec!["first line\nsecond line\n"] } });
        secrets.learn(&map! { "pin_password" => 98_765_432, "password_days" => 3650 });
        let redactor = secrets.redactor();
        let numbers = vec![Value::from(98_765_432), "pin=98765432, days=3650".into()];
        assert_eq!(redactor.value(&numbers.into()), vec![REDACTED, "pin=**********, days=3650"].into());
        assert_eq!(redactor.text("admin:hunter2x\"y, tab"), "admin:**********, tab");
        assert_eq!(redactor.text("ab"), REDACTED);
        assert_eq!(redactor.text(r#"{"p": "ter2x\"y"}"#), r#"{"p": "**********"}"#);
        assert_eq!(redactor.text("+first line\n+second line\n"), "+**********\n+**********\n");
        let results = redactor.map(&map! { "login hunter2" => 1, "login first line" => 2 });
        assert_eq!(results, map! { "login **********" => 1, "login **********1" => 2 });
    }
}
