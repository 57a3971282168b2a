//! Reading typed values from the merged config, and collecting what is wrong with them.

use natron_model::{Diagnostic, Diagnostics, FromArgument};
use natron_value::{Map, Value};

use crate::addresses::{self, KeyKind};

pub(crate) struct Reader {
    /// The merged files. Each default that is used goes in too, so that templates see it.
    pub opts: Map,
    /// The keys that were asked for.
    pub used: Vec<&'static str>,
    pub problems: Vec<Diagnostic>,
}

impl Reader {
    pub fn new(opts: Map) -> Reader {
        Reader { opts, used: Vec::new(), problems: Vec::new() }
    }

    /// A key's value, or `None` if it is absent, empty or wrong.
    pub fn optional<T: FromArgument>(&mut self, key: &'static str) -> Option<T> {
        self.parsed(key, T::from_value)
    }

    /// A key's value, or else the default. After a problem the default lets reading go on.
    pub fn or<T: FromArgument + Clone + Into<Value>>(&mut self, key: &'static str, default: T) -> T {
        self.provide(key, default.clone());
        self.optional(key).unwrap_or(default)
    }

    /// Unlike a function's argument, a switch here must be a real boolean: `auto_accept: nope` is not true.
    pub fn switch(&mut self, key: &'static str, default: bool) -> bool {
        self.provide(key, default);
        self.optional_switch(key).unwrap_or(default)
    }

    /// A switch whose default stays out of `opts`, where it would hide the same key in grains or pillar.
    pub fn optional_switch(&mut self, key: &'static str) -> Option<bool> {
        let parse = |value: Value| match value {
            Value::Bool(_) | Value::Int(0 | 1) => Ok(value.is_truthy()),
            other => Err(format!("must be True or False, not {}", other.repr())),
        };
        self.parsed(key, parse)
    }

    /// An error of `parse` continues the sentence "'key' …".
    pub fn parsed<T>(&mut self, key: &'static str, parse: impl FnOnce(Value) -> Result<T, String>) -> Option<T> {
        self.declare(key)?;
        let value = self.opts.get(key).filter(|value| !value.is_null())?.clone();
        parse(value).map_err(|reason| self.refuse(key, &reason)).ok()
    }

    /// Declares a key that another part reads from `opts`, with its default.
    pub fn provide(&mut self, key: &'static str, default: impl Into<Value>) {
        self.declare(key);
        self.opts.get_or_insert_with(key, || default.into());
    }

    /// Notes that a key is a setting, and follows its `sdb://` addresses. `None` if that fails.
    fn declare(&mut self, key: &'static str) -> Option<()> {
        self.used.push(key);
        let Err(reason) = addresses::resolve(&mut self.opts, key, KeyKind::Setting, false) else { return Some(()) };
        self.refuse(key, &reason);
        // The key may be read again, and one complaint is enough.
        *self.opts.get_or_insert_with(key, Value::default) = Value::Null;
        None
    }

    pub fn refuse(&mut self, key: &str, reason: &str) {
        self.problems.push(self.problem(key, reason));
    }

    pub fn problem(&self, key: &str, reason: &str) -> Diagnostic {
        Diagnostic::new(format!("'{key}' {reason}")).at(self.opts.origin(key).cloned())
    }

    pub fn finish(self) -> Result<Map, Diagnostics> {
        if self.problems.is_empty() { Ok(self.opts) } else { Err(Diagnostics(self.problems)) }
    }
}
