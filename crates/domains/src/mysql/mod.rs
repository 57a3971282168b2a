//! The database servers MySQL and MariaDB, through the `mysql` program.

mod client;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
}
