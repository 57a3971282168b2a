//! A kind of argument that the states about accounts share.

use natron_model::{FromArgument, Given};
use natron_value::Value;

/// An optional argument that templates also leave out by writing `''` or `False`.
pub struct NonBlank<T>(pub Option<T>);

impl<T: FromArgument> FromArgument for NonBlank<T> {
    const EXPECTS: &'static str = T::EXPECTS;
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        let is_blank = matches!(value, Value::Null | Value::Bool(false)) || value.as_str() == Some("");
        if is_blank {
            return Ok(NonBlank(None));
        }
        Ok(NonBlank(Some(T::from_value(value)?)))
    }

    fn from_given(given: Given) -> Result<Self, String> {
        match given {
            Given::Value(value) => Self::from_value(value),
            _ => Ok(NonBlank(None)),
        }
    }
}
