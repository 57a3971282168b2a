//! A machine's settings: scheduled jobs, host names, kernel parameters, mounts and the like.

mod alias;
mod alternatives;
mod cron;
mod host;
mod ini;
mod kmod;
mod locale;
mod mount;
mod sysctl;
mod timezone;

use crate::{Library, Observer};

pub fn register(library: &mut Library) {
    alias::register(library);
    alternatives::register(library);
    cron::register(library);
    host::register(library);
    ini::register(library);
    kmod::register(library);
    locale::register(library);
    mount::register(library);
    sysctl::register(library);
    timezone::register(library);
}

/// Whether a program is missing only because a dry run has passed over what may install it.
fn awaits_program(state: Observer<'_>, program: &str) -> bool {
    state.foresees_unknown_changes() && state.view.which(program).is_none()
}
