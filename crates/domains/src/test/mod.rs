//! The module `test`: functions that show that a minion answers, and states that only pretend.

mod functions;
mod states;
mod versions;

use natron_engine::Library;

pub use versions::versions_report;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    versions::register(&mut library.functions);
    states::register(library);
}
