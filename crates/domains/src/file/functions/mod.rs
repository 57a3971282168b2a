//! The `file` functions.

mod change;
mod edit;
mod find;
mod inspect;
mod search;

use std::path::PathBuf;

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry};

pub use self::find::expand_glob;
use super::{Account, Mode, expand_home};

pub fn register(registry: &mut Registry<Context>) {
    inspect::register(registry);
    search::register(registry);
    find::register(registry);
    change::register(registry);
    edit::register(registry);
}

/// A path argument. A relative one starts at the run's working directory.
fn path_of(context: &Context, written: &str) -> PathBuf {
    let path = PathBuf::from(expand_home(&context.host, written));
    context.host.cwd().map_or(path.clone(), |cwd| cwd.join(path))
}

fn absolute_path(context: &Context, written: &str) -> CallResult<PathBuf> {
    let path = PathBuf::from(expand_home(&context.host, written));
    if path.is_relative() {
        return Err(CallError::arguments(format!("File path must be absolute: {written}")));
    }
    Ok(path)
}

fn not_found(path: &str) -> CallError {
    CallError::failed(format!("Path not found: {path}"))
}
