//! Lists, tuples and Python's other sequences.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};
use parking_lot::Mutex;

use crate::jinja::error::Result;
use crate::jinja::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeqKind {
    List,
    Tuple,
    /// The pair that `groupby` makes, whose items have names.
    Group,
    Range,
    /// What a mapping's method of this name returns.
    View(&'static str),
    /// What `map`, `select` and their like return. As in Python, even an empty one is true.
    Generator,
}

impl SeqKind {
    pub fn is_tuple(self) -> bool {
        matches!(self, SeqKind::Tuple | SeqKind::Group)
    }

    pub fn of(self, items: Vec<Value>) -> Value {
        Value::from_object(Seq { kind: self, items: Mutex::new(items), was_changed: AtomicBool::new(false) })
    }
}

/// A sequence that every name for it shares. Only a list's methods change it.
pub struct Seq {
    pub kind: SeqKind,
    items: Mutex<Vec<Value>>,
    was_changed: AtomicBool,
}

impl Seq {
    pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        SeqKind::List.of(items.into_iter().map(Into::into).collect())
    }

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        SeqKind::Tuple.of(items.into_iter().map(Into::into).collect())
    }

    pub fn len(&self) -> usize {
        self.items.lock().len()
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.items.lock().get(index).cloned()
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        limits::visit(self.len())?;
        Ok(self.items.lock().clone())
    }

    /// `change` must not look inside any value.
    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        self.was_changed.store(true, Relaxed);
        change(&mut self.items.lock())
    }

    pub(super) fn is_untouched(&self) -> bool {
        !self.was_changed.load(Relaxed) && self.items.lock().iter().all(super::dict::is_untouched)
    }
}

impl Drop for Seq {
    fn drop(&mut self) {
        super::drop_flat(self.items.get_mut().drain(..));
    }
}

impl fmt::Debug for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[...]")
    }
}

impl Object for Seq {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Cursor { seq: self.clone(), next: 0 }))
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        super::compare::for_minijinja(self.clone(), other)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.kind == SeqKind::Generator || self.len() > 0
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// As in Python, a loop sees what its body does to the list.
struct Cursor {
    seq: Arc<Seq>,
    next: usize,
}

impl Iterator for Cursor {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.seq.get(self.next).inspect(|_| self.next += 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.seq.len().saturating_sub(self.next);
        (left, Some(left))
    }
}
