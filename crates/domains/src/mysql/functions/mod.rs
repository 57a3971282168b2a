//! `mysql.*`. A server that does not answer, or that refuses a statement, makes a function fail.

mod databases;
mod grants;
mod query;
mod users;

use natron_engine::Context;
use natron_model::Registry;

pub fn register(registry: &mut Registry<Context>) {
    databases::register(registry);
    grants::register(registry);
    query::register(registry);
    users::register(registry);
}

/// The server that a function's arguments name.
macro_rules! server {
    ($context:expr, $args:expr) => {
        $crate::mysql::client::Server::new($context.minion_view(), $args.login())?
    };
}
use server;
