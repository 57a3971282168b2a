//! `pkg.*`, apart from the functions for repositories.

mod changes;
mod queries;
mod restarts;
mod zypper;

use natron_engine::Context;
use natron_model::{CallResult, Registry};

use super::client::ManagerOptions;
use super::manager::Packages;

pub fn register(registry: &mut Registry<Context>) {
    changes::register(registry);
    queries::register(registry);
    zypper::register(registry);
    registry.add(restarts::services_need_restart);
}

/// The package manager, for a function that takes no options for it.
fn packages(context: &Context) -> CallResult<Packages<'_>> {
    Packages::new(&context.host, context.minion_view(), ManagerOptions::default())
}
