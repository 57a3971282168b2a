//! How large data is, for the limits on it.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use crate::{Map, Value};

/// The size of data as a message carries it: a mapping that is shared counts each time that it occurs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Scalars, keys and collections.
    pub values: usize,
    /// Never less than the data takes in MessagePack, and for text hardly more.
    pub bytes: usize,
}

impl Size {
    pub fn of(value: &Value) -> Size {
        match value {
            Value::Null | Value::Bool(_) | Value::Int(0..=127) => Size::one(1),
            Value::Int(number) if i32::try_from(*number).is_ok() => Size::one(5),
            Value::Int(_) | Value::Float(_) => Size::one(9),
            Value::Str(text) => Size::of_text(text),
            Value::Bytes(bytes) => Size::one(5 + bytes.len()),
            Value::List(items) => Size::header(items.len()) + items.iter().map(Size::of).sum(),
            Value::Map(map) => Size::of_map(map),
        }
    }

    pub fn of_map(map: &Map) -> Size {
        let entries = map.iter().map(|(key, value)| Size::of(key) + Size::of(value));
        Size::header(map.len()) + entries.sum()
    }

    pub fn of_text(text: &str) -> Size {
        let header = match text.len() {
            ..32 => 1,
            32..256 => 2,
            _ => 5,
        };
        Size::one(header + text.len())
    }

    fn one(bytes: usize) -> Size {
        Size { values: 1, bytes }
    }

    fn header(members: usize) -> Size {
        Size::one(if members < 16 { 1 } else { 5 })
    }

    #[must_use]
    pub fn times(self, count: usize) -> Size {
        Size { values: self.values.saturating_mul(count), bytes: self.bytes.saturating_mul(count) }
    }

    /// Whether either measure is past the limit.
    pub fn exceeds(self, limit: Size) -> bool {
        self.values > limit.values || self.bytes > limit.bytes
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        Size { values: self.values.saturating_add(other.values), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        *self = *self + other;
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Size>>(sizes: I) -> Size {
        sizes.fold(Size::default(), Add::add)
    }
}
