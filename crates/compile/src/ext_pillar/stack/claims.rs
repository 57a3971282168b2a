//! Keeping what a minion says of itself from acting as syntax in a stack's list of files.
//!
//! A line such as `roles/{{ __grains__.role }}.yml` lets the minion write into the list, where `*` or a line break
//! would reach other minions' files. So the list is rendered once more with such characters replaced by marks. Where a
//! mark shows up in that probe, the character came from the minion.

use foldhash::HashSet;
use natron_value::{Map, Value};

const SLASH: char = '\u{f8f0}';
const WILDCARD: char = '\u{f8f1}';
/// For what would end an item.
const SEPARATOR: char = '\u{f8f2}';

/// The minion's texts that have a special character.
pub struct Claims {
    texts: HashSet<String>,
    /// Whether the list has the form `[a, b]`, in which commas and quotes end an item too.
    is_in_brackets: bool,
}

impl Claims {
    /// For the list that rendered to this text.
    pub fn for_list(text: &str) -> Claims {
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', '-']));
        Claims { texts: HashSet::default(), is_in_brackets: first.is_some_and(|line| line.starts_with('[')) }
    }

    fn mark(&self, c: char) -> char {
        match c {
            '/' => SLASH,
            // Between quotes, an escape can stand for any character.
            '*' | '?' | '[' | '\\' => WILDCARD,
            '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => SEPARATOR,
            ',' | '\'' | '"' if self.is_in_brackets => SEPARATOR,
            other => other,
        }
    }

    pub fn add(&mut self, claimed: &Value) {
        match claimed {
            Value::Str(text) if text.contains(|c| self.mark(c) != c) => drop(self.texts.insert(text.clone())),
            Value::List(items) => items.iter().for_each(|item| self.add(item)),
            Value::Map(data) => data.keys().chain(data.values()).for_each(|part| self.add(part)),
            _ => {}
        }
    }

    /// The data, with marks in each of the minion's texts. Pillar may hold copies of those.
    pub fn marked(&self, data: &Map) -> Map {
        data.iter().map(|(key, value)| (self.marked_value(key), self.marked_value(value))).collect()
    }

    fn marked_value(&self, value: &Value) -> Value {
        match value {
            Value::Str(text) if self.texts.contains(text) => {
                text.chars().map(|c| self.mark(c)).collect::<String>().into()
            }
            Value::List(items) => items.iter().map(|item| self.marked_value(item)).collect(),
            Value::Map(data) => self.marked(data).into(),
            other => other.clone(),
        }
    }
}

/// Whether the minion wrote something into an item that would end it.
pub fn has_separator(probed_item: &str) -> bool {
    probed_item.contains(SEPARATOR)
}

/// Whether an item stays where the config put it: the minion gave it neither a wildcard nor its first folder.
pub fn is_confined(probed_item: &str) -> bool {
    !probed_item.contains(WILDCARD) && probed_item.chars().find(|c| ['/', SLASH].contains(c)) != Some(SLASH)
}
