//! Conversions from Rust's types.

use std::path::{Path, PathBuf};

use crate::{Map, Value};

macro_rules! convert {
    ($($source:ty => $build:expr;)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                $build(source)
            }
        }
    )*};
}

convert! {
    () => |()| Value::Null;
    bool => Value::Bool;
    i64 => Value::Int;
    i32 => |number| Value::Int(i64::from(number));
    u32 => |number| Value::Int(i64::from(number));
    u16 => |number| Value::Int(i64::from(number));
    // As text, a number past the range keeps every digit.
    u64 => |number: u64| i64::try_from(number).map_or_else(|_| Value::Str(number.to_string()), Value::Int);
    usize => |number| Value::from(number as u64);
    f64 => Value::Float;
    String => Value::Str;
    &String => |text: &String| Value::Str(text.clone());
    &str => |text: &str| Value::Str(text.to_owned());
    &Path => |path: &Path| Value::Str(path.to_string_lossy().into_owned());
    PathBuf => |path: PathBuf| Value::from(path.as_path());
    Map => Value::Map;
    &Value => Value::clone;
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Value {
        option.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}
