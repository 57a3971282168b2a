//! `postgres.*`. A server that does not answer, or that refuses a statement, makes a function fail.

mod clusters;
mod databases;
mod extensions;
mod privileges;
mod query;
mod roles;
mod schemas;
mod tablespaces;

use indexmap::IndexMap;
use natron_engine::Context;
use natron_host::View;
use natron_model::{CallResult, Registry};
use natron_value::Map;
use serde_json::Value as Json;

use super::client::Server;

pub fn register(registry: &mut Registry<Context>) {
    clusters::register(registry);
    databases::register(registry);
    extensions::register(registry);
    privileges::register(registry);
    query::register(registry);
    roles::register(registry);
    schemas::register(registry);
    tablespaces::register(registry);
}

/// The server that a function's arguments name.
macro_rules! server {
    ($context:expr, $args:expr) => {
        $args.server(&$context.host, $context.minion_view())?
    };
}
use server;

/// A query's rows by their column `key`. As in Salt, every value is the text that `psql` would print.
fn rows_by(server: &Server, view: &View, key: &str, query: &str) -> CallResult<Map> {
    let rows: Vec<IndexMap<String, Json>> = server.rows(view, query)?;
    let as_text = |row: IndexMap<String, Json>| row.into_iter().map(|(column, value)| (column, text(value))).collect();
    Ok(rows.into_iter().map(as_text).map(|row: Map| (row.get(key).cloned(), row)).collect())
}

/// Like [`rows_by`], where the rows lack the key.
fn rows_without(server: &Server, view: &View, key: &str, query: &str) -> CallResult<Map> {
    let mut rows = rows_by(server, view, key, query)?;
    for row in rows.iter_mut().filter_map(|(_, row)| row.as_map_mut()) {
        row.remove(key);
    }
    Ok(rows)
}

fn text(value: Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Bool(true) => "t".to_owned(),
        Json::Bool(false) => "f".to_owned(),
        Json::String(text) => text,
        other => other.to_string(),
    }
}
