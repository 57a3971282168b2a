//! `state.*`: compiling and running states, at every layer.

mod apply;
mod check;
mod disabled;
mod drift;
mod execute;
mod hold;
mod mock;
mod options;
mod plan;
mod requests;
mod running;
mod safeguards;
mod settings;
mod show;
mod template;
mod undo;

use std::sync::Arc;

use natron_bus::layer::CompileLayer;
use natron_model::{CallError, CallResult, CompileRequest, Diagnostics, Registry, Returned};
use natron_value::Value;

use crate::session::Session;

pub use self::apply::RunFunction;

pub const OPTIONS: &natron_model::Signature = <options::RunArguments as natron_model::Arguments>::SIGNATURE;

pub fn register(registry: &mut Registry<Arc<Session>>) {
    apply::register(registry);
    check::register(registry);
    disabled::register(registry);
    drift::register(registry);
    hold::register(registry);
    plan::register(registry);
    requests::register(registry);
    running::register(registry);
    show::register(registry);
}

/// Compiles, or gives the list of errors that a failed compile returns.
fn compile<L: CompileLayer>(session: &Session, request: &CompileRequest) -> Result<L::Output, Returned> {
    session.compile::<L>(request).map_err(listed)
}

fn listed(Diagnostics(errors): Diagnostics) -> Returned {
    failure(errors.iter().map(ToString::to_string))
}

fn failure(errors: impl IntoIterator<Item = String>) -> Returned {
    Returned { value: errors.into_iter().collect::<Value>(), retcode: 1 }
}

/// Waits until no other job holds the lock of this name, and holds it until the file is dropped.
fn take_turn(session: &Session, name: &str) -> CallResult<std::fs::File> {
    let data_dir = &session.job.data_dir;
    let lock = || {
        natron_config::create_data_dir(data_dir)?;
        let file = natron_fs::create(data_dir.join(name))?;
        file.lock().map(|()| file)
    };
    lock().map_err(|error| CallError::Failed(format!("cannot take a lock in {}: {error}", data_dir.display())))
}
