//! Users' crontabs, in the format that Salt keeps them in. They are read and installed with the `crontab` program.

mod actions;
mod client;
mod crontab;
mod functions;
mod job;
mod resources;
mod restore;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

use self::resources::{CronJobResource, CronVariableResource, CrontabResource};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<CrontabResource>().watch::<CronJobResource>().watch::<CronVariableResource>();
}
