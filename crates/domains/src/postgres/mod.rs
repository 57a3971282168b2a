//! The database server PostgreSQL, through `psql`.
//!
//! `objects` has each kind of thing that a server holds, with the action that changes it. States propose those
//! actions, and functions run them at once.

mod arguments;
mod client;
mod functions;
mod lookup;
mod objects;
mod password;
mod sql;
mod states;
#[cfg(test)]
mod tests;
mod watch;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.watch::<objects::role::Role>().watch::<objects::database::Database>();
}
