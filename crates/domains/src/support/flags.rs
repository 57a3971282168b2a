//! Building a program's options from a function's arguments.

use natron_value::Value;

/// Long options. A value is joined to its option, so it can never be taken for another.
#[derive(Clone, Default)]
#[must_use]
pub struct Flags(pub Vec<String>);

impl Flags {
    pub fn flag(mut self, name: &str, is_set: bool) -> Flags {
        self.0.extend(is_set.then(|| format!("--{name}")));
        self
    }

    /// Repeats an option for each value that is not empty.
    pub fn values(mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> Flags {
        let values = values.into_iter().map(|value| value.to_string()).filter(|value| !value.is_empty());
        self.0.extend(values.map(|value| format!("--{name}={value}")));
        self
    }

    /// Adds a user's own words, of which a mapping gives two for each entry.
    pub fn extra(mut self, words: &[Value]) -> Flags {
        for word in words {
            match word.as_map() {
                Some(pairs) => {
                    self.0.extend(pairs.iter().flat_map(|(name, value)| [name, value]).map(Value::to_string))
                }
                None => self.0.push(word.to_string()),
            }
        }
        self
    }
}
