//! Keeping secrets out of results, logs and history.
//!
//! [`Secrets`] gathers what is known to be secret, and its [`Redactor`] hides that in any data. What may still hold
//! secrets is [`Sensitive`], and what is fit to store is [`Redacted`].
//!
//! - A value is learnt by the name of its key (`names`), judged together with how it looks (`looks`). `calls` learns
//!   from arguments, `documents` from files, and `trail` from what templates made of other secrets.
//! - A known secret is found also where it was escaped (`escapes`).
//! - Some text needs no learning: `shapes`, `private_keys` and `assignments` show what they are.
//! - An old secret is found by what replaces it (`counterparts`) or by its hash (`past`), and learnt in `results`.
//! - `records` redacts a state run, and [`grains`] what a minion says about itself.

mod assignments;
mod calls;
mod counterparts;
mod documents;
mod escapes;
pub mod grains;
mod looks;
mod names;
mod past;
mod private_keys;
mod records;
mod redactor;
mod results;
mod shapes;
#[cfg(test)]
mod tests;
mod trail;
mod types;

use std::collections::BTreeSet;

use natron_value::{Map, Value};

use self::names::{Names, Naming, Source};

pub use self::looks::is_random as looks_random;
pub use self::past::PastSecrets;
pub use self::redactor::Redactor;
pub use self::trail::{Tracer, Trail};
pub use self::types::{Harmless, Redact, Redacted, Sensitive};

/// What stands in a secret's place.
pub const REDACTED: &str = natron_model::run::MASK;

/// The key under which a config lists the secrets that its `sdb://` addresses gave.
pub const RESOLVED_KEY: &str = "__sdb_secrets";

/// Shorter text occurs by chance, and hiding it everywhere would garble every result.
const SHORTEST_WITHIN_TEXT: usize = 4;

/// In a pair such as `{name: API_TOKEN, value: x}`, the keys that hold the name and those that hold the value.
const PAIR_NAMES: [&str; 3] = ["key", "name", "question"];
const PAIR_VALUES: [&str; 2] = ["value", "val"];

/// The text that is known to be secret.
#[derive(Clone, Default)]
pub struct Secrets {
    names: Names,
    texts: BTreeSet<String>,
    /// Plain words that are secret only where they stand, as a password in a URL does. They are not searched for.
    in_context: BTreeSet<String>,
    /// The commands of states with `no_log`. Their single lines are no secrets.
    commands: BTreeSet<String>,
}

impl Secrets {
    /// The patterns are those of `secret_keys`, which add to the built-in names. They are globs, matched without
    /// regard to case. One that starts with `!` is for names that are no secrets.
    pub fn new(key_patterns: &[String]) -> Secrets {
        Secrets { names: Names::new(key_patterns), ..Secrets::default() }
    }

    /// The same rules for names, with nothing learnt.
    pub fn without_texts(&self) -> Secrets {
        Secrets { names: self.names.clone(), ..Secrets::default() }
    }

    /// Whether a key's name speaks of a secret. Its value may still be none, such as a path or a public key.
    pub fn is_secret_key(&self, key: &Value) -> bool {
        self.naming(key) >= Naming::Likely
    }

    fn naming(&self, key: &Value) -> Naming {
        key.as_str().map_or(Naming::Ordinary, |name| self.names.naming(name))
    }

    /// Learns the secrets in a pillar, a config or grains, by their names and shapes, and those that it is marked with.
    pub fn learn(&mut self, data: &Map) {
        self.learn_map(data, Naming::Ordinary, Source::Settings);
    }

    /// Takes in the secrets that `find` gives for the patterns of `secret_keys`.
    pub fn learn_by_patterns(&mut self, find: impl FnOnce(&[String]) -> Vec<String>) {
        self.texts.extend(find(self.names.patterns()));
    }

    /// Whether `other` has no secret that is not also one of these.
    pub fn holds_all_of(&self, other: &Secrets) -> bool {
        let is_held = |text: &String| self.texts.contains(text) || self.in_context.contains(text);
        other.texts.iter().chain(&other.in_context).all(is_held)
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.in_context.is_empty() && self.commands.is_empty()
    }

    /// The secrets, in a form that [`Secrets::add`] takes.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.texts.iter()
    }

    /// The lines of the secrets that `earlier` lacks.
    pub fn lines_beyond<'a>(&'a self, earlier: &'a Secrets) -> impl Iterator<Item = &'a str> {
        self.texts.difference(&earlier.texts).flat_map(|text| lines_of(text))
    }

    fn learn_map(&mut self, data: &Map, outer: Naming, source: Source) {
        data.secrets().iter().for_each(|secret| self.add_value(secret));
        let has_value = PAIR_VALUES.iter().any(|key| data.contains_key(*key));
        let is_record = outer == Naming::Secret && names::is_record(data.iter().filter_map(|(key, _)| key.as_str()));
        for (key, value) in data {
            let name = key.as_str().unwrap_or_default();
            let own = match name {
                "key" if has_value => Naming::Ordinary,
                RESOLVED_KEY => Naming::Listed,
                _ if PAIR_VALUES.contains(&name) => self.naming_of_pair(data),
                _ => self.names.naming(name),
            };
            self.learn_value(value, outer.passed_to(name, own, is_record), source);
        }
    }

    fn naming_of_pair(&self, pair: &Map) -> Naming {
        // debconf says by an answer's type that it is a password.
        if pair.get_str("type") == Some("password") {
            return Naming::Secret;
        }
        let names = PAIR_NAMES.iter().filter_map(|key| pair.get_str(key));
        names.map(|name| self.names.naming(name)).max().unwrap_or(Naming::Ordinary)
    }

    fn learn_value(&mut self, value: &Value, naming: Naming, source: Source) {
        match value {
            Value::Str(text) => {
                if naming.marks(text, source) {
                    self.add(text);
                }
                self.learn_text(text);
            }
            Value::Int(number) if naming.marks_number(*number) => self.add_value(value),
            Value::Bytes(_) if naming >= Naming::Likely => self.add_value(value),
            Value::List(items) => items.iter().for_each(|item| self.learn_value(item, naming, source)),
            Value::Map(map) => self.learn_map(map, naming, source),
            _ => {}
        }
    }

    /// Learns one secret.
    pub fn add(&mut self, text: &str) {
        if !text.trim().is_empty() && text != REDACTED && !self.texts.contains(text) {
            self.texts.insert(text.to_owned());
        }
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
        Redactor::new(self)
    }
}

/// Builds the searchers now, which are otherwise built at their first use.
pub fn warm_up() {
    Secrets::default().learn_text("any text of some length");
}

/// The lines of a secret that are secret by themselves. A certificate beside a key is not, and nor is a bracket.
fn lines_of(secret: &str) -> impl Iterator<Item = &str> {
    let is_one_line = !secret.trim().contains('\n');
    let mut is_in_public_block = false;
    secret.lines().map(str::trim).filter(move |line| {
        let is_armour = line.starts_with("-----") && looks::is_public_armour(line);
        let is_public = is_in_public_block || is_armour;
        if line.starts_with("-----") {
            is_in_public_block = is_armour && line.starts_with("-----BEGIN");
        }
        let says_something = || line.contains(char::is_alphanumeric) && !looks::is_harmless(line);
        !line.is_empty() && (is_one_line || !is_public && says_something())
    })
}
