//! The filters, tests and functions that templates can name.

mod aliases;
mod bridge;
mod data;
mod globals;
mod html;
mod lists;
mod predicates;
mod text;

use std::sync::LazyLock;

use foldhash::HashMap;
use minijinja::{State, Value};

pub use bridge::{salt, salt_has};
pub use globals::{global, global_names, traverse};
pub use predicates::test;

use super::error::{Result, unknown};
use super::python::Args;
use super::trail;

type Filter = fn(&mut State, &Value, &Args) -> Result<Value>;

/// The filters that work on a template's own values. Salt's filters of plain data come from `bridge`.
static FILTERS: LazyLock<HashMap<&str, Filter>> =
    LazyLock::new(|| [text::FILTERS, html::FILTERS, lists::FILTERS, data::FILTERS].concat().into_iter().collect());

fn filter_names() -> impl Iterator<Item = &'static str> {
    FILTERS.keys().copied().chain(bridge::filter_names())
}

/// Applies the filter that `args` names.
pub fn filter(state: &mut State, value: &Value, args: &Args) -> Result<Value> {
    let result = match FILTERS.get(args.name) {
        Some(filter) => filter(state, value, args),
        None => bridge::filter(state, value, args)?.ok_or_else(|| {
            unknown(
                format!("there is no filter '{}'", args.name),
                args.name,
                filter_names().map(|name| -> &str { name }),
            )
        }),
    }?;
    // Few filters get keywords, so the usual way copies nothing.
    match args.keywords.is_empty() {
        true => trail::conversion(state, args.name, value, args.positional, &result)?,
        false => trail::conversion(state, args.name, value, &args.values(), &result)?,
    }
    Ok(result)
}
