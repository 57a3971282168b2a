//! The filters that Salt adds to Jinja.

mod addresses;
mod combinatorics;
mod compare;
mod dates;
mod documents;
mod hashes;
mod lists;
mod mappings;
mod quoting;
mod regexes;
#[cfg(test)]
mod tests;
mod text;

use std::sync::{Arc, LazyLock};

use natron_inputs::Inputs;
use natron_model::{FromArgument, Registry};
use natron_value::Value;

use crate::functions::Context;

/// Filters that touch the host, each with the function that answers it there.
pub const HOST_BOUND: &[(&str, &str)] = &[
    ("dns_check", "network.dns_check"),
    ("file_hashsum", "file.get_hash"),
    ("get_uid", "file.user_to_uid"),
    ("http_query", "http.query"),
    ("is_bin_file", "file.is_bin_file"),
    ("is_empty", "file.is_empty"),
    ("is_text_file", "file.is_text_file"),
    ("list_files", "file.list_files"),
    ("which", "cmd.which"),
];

/// Every pure filter by name. The piped value is the first positional argument.
pub fn registry() -> &'static Registry<Arc<Inputs>> {
    static REGISTRY: LazyLock<Registry<Context>> = LazyLock::new(|| {
        let mut registry = Registry::default();
        addresses::register(&mut registry);
        combinatorics::register(&mut registry);
        dates::register(&mut registry);
        documents::register(&mut registry);
        hashes::register(&mut registry);
        lists::register(&mut registry);
        mappings::register(&mut registry);
        quoting::register(&mut registry);
        regexes::register(&mut registry);
        text::register(&mut registry);
        registry
    });
    &REGISTRY
}

/// What Python's `for` yields: a list's items, a mapping's keys or a text's characters.
struct Items(Vec<Value>);

impl FromArgument for Items {
    const EXPECTS: &'static str = "a list, a mapping or text";

    fn from_value(value: Value) -> Result<Items, String> {
        Ok(Items(match value {
            Value::List(items) => items,
            Value::Map(map) => map.keys().cloned().collect(),
            Value::Str(text) => text.chars().map(|c| Value::Str(c.into())).collect(),
            Value::Bytes(bytes) => bytes.into_iter().map(|byte| Value::Int(byte.into())).collect(),
            other => return Self::mismatch(&other),
        }))
    }
}
