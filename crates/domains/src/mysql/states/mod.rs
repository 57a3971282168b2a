//! The `mysql_*` states.

mod database;
mod grants;
mod query;
mod user;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    library.add(user::present).add(user::absent);
    library.add(database::present).add(database::absent);
    library.add(grants::present).add(grants::absent);
    library.add(query::run).add(query::run_file);
}
