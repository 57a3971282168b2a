//! The `file` functions.

mod backups;
mod change;
mod edit;
mod find;
mod hashutil;
mod inspect;
mod managing;
mod marks;
mod nodes;
mod raw;
mod search;
mod sources;
mod tools;
mod usage;

use std::path::PathBuf;

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry};
use natron_value::Value;

pub use self::find::expand_glob;
pub use self::hashutil::decode_base64;
use super::{Account, Mode, expand_home};

pub fn register(registry: &mut Registry<Context>) {
    inspect::register(registry);
    search::register(registry);
    find::register(registry);
    change::register(registry);
    edit::register(registry);
    raw::register(registry);
    tools::register(registry);
    usage::register(registry);
    nodes::register(registry);
    marks::register(registry);
    backups::register(registry);
    sources::register(registry);
    managing::register(registry);
    hashutil::register(registry);
}

/// A path argument. A relative one starts at the run's working directory.
fn path_of(context: &Context, written: &str) -> PathBuf {
    let path = PathBuf::from(expand_home(&context.host, written));
    context.host.cwd().map_or(path.clone(), |cwd| cwd.join(path))
}

fn absolute_path(context: &Context, written: &str) -> CallResult<PathBuf> {
    absolute_as(context, "File path", written)
}

/// `role` starts the complaint about a relative path.
fn absolute_as(context: &Context, role: &str, written: &str) -> CallResult<PathBuf> {
    let path = PathBuf::from(expand_home(&context.host, written));
    if path.is_relative() {
        return Err(CallError::arguments(format!("{role} must be absolute: {written}")));
    }
    Ok(path)
}

/// As in Salt, the functions that a tree's own states are built on change nothing in a dry run.
fn is_dry_run(context: &Context) -> bool {
    context.minion.opts().get("test").is_some_and(Value::is_truthy)
}

fn not_found(path: &str) -> CallError {
    CallError::failed(format!("Path not found: {path}"))
}
