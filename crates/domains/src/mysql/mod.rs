//! The database servers MySQL and MariaDB, through their client program.
//!
//! `objects` has each kind of thing that a server holds, with the action that changes it. States propose those
//! actions, and functions run them at once.

mod arguments;
mod client;
mod functions;
mod grant_syntax;
mod lookup;
mod objects;
mod results;
mod sql;
mod states;
#[cfg(test)]
mod tests;
mod watch;

use natron_engine::Library;

use self::objects::account::Account;
use self::objects::database::Database;
use self::objects::grants::Grants;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.watch::<Account>().watch::<Grants>().watch::<Database>();
}
