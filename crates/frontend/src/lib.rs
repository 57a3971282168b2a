//! What all the programs share: arguments, output, exit codes, logging and the allocator.
//!
//! The minion's executable holds this crate, so it must not depend on the master or on a database.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod allocator;
pub mod arguments;
pub mod exit;
pub mod output;
pub mod printer;
pub mod refusals;
pub mod version;

use std::process::ExitCode;

use crate::exit::Exit;

/// Rendering and walking deeply nested data need more stack than a main thread has.
const STACK_SIZE: usize = 64 << 20;

/// Runs a program, and reports how it ended. Call it before any other thread starts.
///
/// `meanwhile` runs beside the program's start, and makes what that will soon need.
pub fn main(program: impl FnOnce() -> anyhow::Result<Exit> + Send + 'static, meanwhile: fn()) -> ExitCode {
    natron_nss::keep_to_built_in_sources();
    natron_host::login::supply_variables();
    let thread = std::thread::Builder::new().name("main".to_owned()).stack_size(STACK_SIZE);
    // The thread ends the process itself, which spares taking the thread apart first.
    let started = thread.spawn(|| std::process::exit(exit::report(program()).into()));
    meanwhile();
    let failure = match started.map(std::thread::JoinHandle::<()>::join) {
        Ok(_) => anyhow::anyhow!("this is a bug in Natron"),
        Err(error) => error.into(),
    };
    exit::report(Err(failure)).into()
}

/// Runs a process that a daemon started from its own executable.
pub fn helper(name: &str, logging: &str, work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<Exit> {
    // `ps` would otherwise call it "exe".
    let _ = natron_fs::write("/proc/self/comm", name);
    natron_log::start_in_helper(logging)?;
    work().map(|()| Exit::Succeeded)
}
