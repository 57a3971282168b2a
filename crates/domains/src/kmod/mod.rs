//! Kernel modules, now and at boot.

mod actions;
mod client;
mod functions;
mod states;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::absent);
    library.watch::<actions::KernelModule>();
}
