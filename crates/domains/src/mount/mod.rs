//! File systems and swap areas: what is mounted now, and what the fstab mounts at boot.

mod actions;
mod client;
mod functions;
mod resources;
mod restore;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<resources::MountPoint>().watch::<resources::SwapArea>();
}
