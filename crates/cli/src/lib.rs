//! The master's programs and the lab. The executable `natron` also acts as the minion's programs.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod login;
mod master_socket;
mod programs;
#[cfg(test)]
mod reference;
mod saved_token;

use std::process::ExitCode;

use natron_frontend::{allocator, arguments, exit, output, printer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Client,
    Master,
    Minion,
    Call,
    Copy,
    Key,
    Run,
    Ssh,
    Lab,
}

/// The whole of each program's `main`.
pub fn main(program: Program) -> ExitCode {
    natron_minion::add_to_catalogue();
    natron_frontend::main(move || programs::run(program), || ())
}
