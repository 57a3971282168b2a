//! Users' crontabs, in the format that Salt keeps them in. They are read and installed with the `crontab` program.

mod actions;
mod client;
mod crontab;
mod functions;
mod job;
mod resources;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
}
