//! The minion's programs, `natron-minion` and `natron-call`. One executable acts as either.
//!
//! It goes on every managed host, so it holds neither the master nor a database. `tests/fleet/executables.rs` checks that.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod call;
pub mod daemon;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use natron_frontend::allocator::pool_small_blocks;
use natron_frontend::arguments::{DaemonArguments, parse_refusing, with_piped_arguments};
use natron_frontend::exit::Exit;
use natron_frontend::{arguments, exit, helper, output, printer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Minion,
    Call,
}

impl Program {
    /// The program that a command line's first word stands for.
    fn at(path: &OsStr) -> Option<Program> {
        match Path::new(path).file_name()?.to_str()? {
            "natron-minion" | "salt-minion" => Some(Program::Minion),
            "natron-call" | "salt-call" => Some(Program::Call),
            _ => None,
        }
    }
}

/// The whole of each program's `main`. The executable is `program`, unless it is called by the name of the other.
pub fn main(program: Program) -> ExitCode {
    natron_minion::add_to_catalogue();
    let run = move || {
        let arguments: Vec<OsString> = std::env::args_os().collect();
        let named = arguments.first().and_then(|path| Program::at(path));
        run_helper(&arguments).unwrap_or_else(|| run(named.unwrap_or(program), arguments))
    };
    natron_frontend::main(run, natron_minion::warm_up)
}

/// Does the work of a process that the minion started from its own executable. `None` if this is no such process.
pub fn run_helper(arguments: &[OsString]) -> Option<anyhow::Result<Exit>> {
    let word = |index: usize| arguments.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    match word(1) {
        natron_minion::JOB_FLAG => {
            pool_small_blocks();
            Some(helper("natron-job", word(2), natron_minion::run_job))
        }
        natron_minion::AGENT_FLAG => {
            pool_small_blocks();
            Some(helper("natron-agent", word(2), natron_minion::run_agent))
        }
        _ => None,
    }
}

pub fn run(program: Program, arguments: Vec<OsString>) -> anyhow::Result<Exit> {
    match program {
        Program::Minion => daemon::run(parse_refusing(arguments, DaemonArguments::REFUSALS)),
        Program::Call => {
            pool_small_blocks();
            call::run(parse_refusing(with_piped_arguments(arguments)?, call::REFUSALS))
        }
    }
}
