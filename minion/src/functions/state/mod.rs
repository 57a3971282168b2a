//! `state.*`: compiling and running states, at every layer.

mod apply;
mod check;
mod disabled;
mod options;
mod plan;
mod settings;
mod show;

use std::sync::Arc;

use natron_bus::layer::CompileLayer;
use natron_model::{CompileRequest, Diagnostics, Registry, Returned};
use natron_value::Value;

use crate::session::Session;

pub use self::apply::RunFunction;

pub const OPTIONS: &natron_model::Signature = <options::RunArguments as natron_model::Arguments>::SIGNATURE;

pub fn register(registry: &mut Registry<Arc<Session>>) {
    apply::register(registry);
    check::register(registry);
    disabled::register(registry);
    plan::register(registry);
    show::register(registry);
}

/// Compiles, or gives the list of errors that a failed compile returns.
fn compile<L: CompileLayer>(session: &Session, request: &CompileRequest) -> Result<L::Output, Returned> {
    session.compile::<L>(request).map_err(|Diagnostics(errors)| failure(errors.iter().map(ToString::to_string)))
}

fn failure(errors: impl IntoIterator<Item = String>) -> Returned {
    Returned { value: errors.into_iter().collect::<Value>(), retcode: 1 }
}
