//! The kernel's parameters, now and at boot.

mod actions;
mod client;
mod functions;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present);
    library.restore::<client::KernelParameter>();
}
