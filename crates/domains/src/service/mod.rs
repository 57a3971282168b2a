//! Services and other units, on systemd.

mod actions;
mod functions;
mod resources;
mod restore;
mod states;
mod systemd;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub(crate) use self::systemd::{is_booted, scoped_tool};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<systemd::Unit>().restore::<resources::UnitEnablement>();
}
