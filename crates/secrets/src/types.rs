//! The types that tell whether a value may hold secrets.

use std::fmt;
use std::ops::Deref;

use jiff::Timestamp;
use natron_model::{Answer, Call, Jid, JobStatus, MinionId};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::{Redactor, Secrets};

/// A value that may hold secrets. Formatting shows nothing of it, and neither the store nor the event hub takes it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sensitive<T>(T);

impl<T> Sensitive<T> {
    pub fn new(value: T) -> Sensitive<T> {
        Sensitive(value)
    }

    pub fn expose(&self) -> &T {
        &self.0
    }

    pub fn expose_mut(&mut self) -> &mut T {
        &mut self.0
    }

    pub fn into_exposed(self) -> T {
        self.0
    }
}

impl<T> fmt::Debug for Sensitive<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sensitive(..)")
    }
}

/// A value that is fit for the store, the journal, events and the log.
///
/// It comes from a [`Redactor`], from reading one that was stored or sent, or from other values that hold no secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redacted<T>(pub(crate) T);

impl<T> Redacted<T> {
    /// For a place that knows no secrets, such as Natron's own messages. It hides what shows itself as one.
    pub fn by_shape(value: T) -> Redacted<T>
    where
        T: Redact,
    {
        Secrets::default().redactor().redact(value)
    }

    /// Makes a value of `parts` and nothing else: `make` is no closure, so it cannot bring anything with it.
    pub fn derive<P: Harmless>(parts: P, make: fn(P) -> T) -> Redacted<T> {
        Redacted(make(parts))
    }

    /// Like [`Redacted::derive`], in place.
    pub fn edit<P: Harmless>(&mut self, parts: P, change: fn(&mut T, P)) {
        change(&mut self.0, parts);
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Display> fmt::Display for Redacted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A type that cannot hold a secret.
pub trait Harmless {}

macro_rules! harmless {
    ($($type:ty),*) => { $(impl Harmless for $type {})* };
}

harmless!((), bool, i32, usize, &'static str, Timestamp, Jid, JobStatus, MinionId);

impl<T> Harmless for Redacted<T> {}
impl<T: Harmless> Harmless for &T {}
impl<T: Harmless> Harmless for &[T] {}
impl<A, B> Harmless for fn(A) -> B {}
impl<A: Harmless, B: Harmless> Harmless for (A, B) {}
impl<A: Harmless, B: Harmless, C: Harmless> Harmless for (A, B, C) {}
impl<A: Harmless, B: Harmless, C: Harmless, D: Harmless> Harmless for (A, B, C, D) {}

/// A type whose secrets a [`Redactor`] can hide.
pub trait Redact: Sized {
    /// The value with its secrets hidden, or `None` if it has none.
    fn redacted(&self, redactor: &Redactor) -> Option<Self>;
}

impl Redactor<'_> {
    pub fn redact<T: Redact>(&self, value: T) -> Redacted<T> {
        self.separate(value).0
    }

    /// The redacted value, and the original if that is another.
    pub fn separate<T: Redact>(&self, value: T) -> (Redacted<T>, Option<Sensitive<T>>) {
        match value.redacted(self) {
            Some(redacted) => (Redacted(redacted), Some(Sensitive(value))),
            None => (Redacted(value), None),
        }
    }

    /// For data that is of no use unless it is whole. `None` if it holds a secret.
    pub fn check<T: Redact>(&self, value: T) -> Option<Redacted<T>> {
        value.redacted(self).is_none().then_some(Redacted(value))
    }
}

impl Redact for String {
    fn redacted(&self, redactor: &Redactor) -> Option<String> {
        redactor.changed_text(self)
    }
}

impl Redact for Value {
    fn redacted(&self, redactor: &Redactor) -> Option<Value> {
        redactor.changed(self)
    }
}

impl Redact for Map {
    fn redacted(&self, redactor: &Redactor) -> Option<Map> {
        redactor.changed_map(self, crate::names::Naming::Ordinary)
    }
}

impl Redact for Call {
    fn redacted(&self, redactor: &Redactor) -> Option<Call> {
        Some(redactor.call(self)).filter(|redacted| redacted != self)
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redacted(&self, redactor: &Redactor) -> Option<Option<T>> {
        self.as_ref()?.redacted(redactor).map(Some)
    }
}

impl<T: Redact + Clone> Redact for Vec<T> {
    fn redacted(&self, redactor: &Redactor) -> Option<Vec<T>> {
        let mut shown: Option<Vec<T>> = None;
        for (position, item) in self.iter().enumerate() {
            if let Some(redacted) = item.redacted(redactor) {
                shown.get_or_insert_with(|| self.clone())[position] = redacted;
            }
        }
        shown
    }
}

/// Redacts the named fields, and copies the value only once one of them has a secret.
macro_rules! redact_fields {
    ($value:expr, $redactor:expr, $($field:ident),*) => {{
        let mut shown = None;
        $(if let Some(redacted) = $value.$field.redacted($redactor) {
            shown.get_or_insert_with(|| $value.clone()).$field = redacted;
        })*
        shown
    }};
}

pub(crate) use redact_fields;

impl Redact for Answer {
    fn redacted(&self, redactor: &Redactor) -> Option<Answer> {
        let mut shown = redact_fields!(self, redactor, call, grains);
        let result = match &self.result {
            Ok(value) => value.redacted(redactor).map(Ok),
            Err(error) => error.to_string().redacted(redactor).map(|text| Err(natron_model::CallError::Failed(text))),
        };
        if let Some(result) = result {
            shown.get_or_insert_with(|| self.clone()).result = result;
        }
        shown
    }
}
