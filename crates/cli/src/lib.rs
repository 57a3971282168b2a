//! The programs: their arguments, their output and their exit codes.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod allocator;
mod arguments;
mod exit;
mod logging;
mod login;
mod master_socket;
mod output;
mod printer;
mod programs;
#[cfg(test)]
mod reference;

use std::process::ExitCode;

/// Rendering and walking deeply nested data need more stack than a main thread has.
const STACK_SIZE: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Client,
    Master,
    Minion,
    Call,
    Key,
    Run,
    Lab,
}

/// The whole of each program's `main`.
pub fn main(program: Program) -> ExitCode {
    natron_host::login::supply_variables();
    natron_minion::add_to_catalogue();
    let thread = std::thread::Builder::new().name("main".to_owned()).stack_size(STACK_SIZE);
    let finished = thread.spawn(move || programs::run(program)).map(std::thread::JoinHandle::join);
    exit::report(match finished {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(anyhow::anyhow!("this is a bug in Natron")),
        Err(error) => Err(error.into()),
    })
}
