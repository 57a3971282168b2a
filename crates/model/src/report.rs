//! Returns that have a type: a function turns one into data, and the client turns it back to show it as text.

use natron_value::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{CallError, CallResult};

/// A struct becomes a mapping of its fields, which is what `--out=json` shows.
pub fn to_data(report: &impl Serialize) -> CallResult<Value> {
    let bytes = rmp_serde::to_vec_named(report).map_err(|error| CallError::failed(error.to_string()))?;
    rmp_serde::from_slice(&bytes).map_err(|error| CallError::failed(error.to_string()))
}

/// `None` if the data has another shape, as an error's text has.
pub fn from_data<T: DeserializeOwned>(data: &Value) -> Option<T> {
    rmp_serde::from_slice(&rmp_serde::to_vec(data).ok()?).ok()
}
