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
pub fn main(program: impl FnOnce() -> anyhow::Result<Exit> + Send + 'static) -> ExitCode {
    natron_nss::keep_to_built_in_sources();
    natron_host::login::supply_variables();
    let thread = std::thread::Builder::new().name("main".to_owned()).stack_size(STACK_SIZE);
    let finished = thread.spawn(program).map(std::thread::JoinHandle::join);
    exit::report(match finished {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(anyhow::anyhow!("this is a bug in Natron")),
        Err(error) => Err(error.into()),
    })
}

/// Runs a process that a daemon started from its own executable.
pub fn helper(name: &str, logging: &str, work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<Exit> {
    // `ps` would otherwise call it "exe".
    let _ = natron_fs::write("/proc/self/comm", name);
    natron_log::start_in_helper(logging)?;
    work().map(|()| Exit::Succeeded)
}
