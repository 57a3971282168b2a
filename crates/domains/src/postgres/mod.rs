//! The database server PostgreSQL, through `psql`.

mod client;
mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
}
