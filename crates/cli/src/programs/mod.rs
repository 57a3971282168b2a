//! One module per program.

mod client;
mod copy;
mod daemons;
mod detach;
mod key;
mod lab;
mod manuals;
mod names;
mod parts;
mod run;
mod ssh;
mod targeting;

use std::ffi::OsString;

use anyhow::Context;
use natron_frontend::helper;
use natron_frontend::refusals::{HARD_CRASH, Refusal, SALTFILE};
use natron_minion_cli as minion;

use crate::Program;
use crate::allocator::pool_small_blocks;
use crate::arguments::{DaemonArguments, parse, parse_refusing, with_piped_arguments};
use crate::exit::Exit;

/// The flags of `salt`, `salt-run` and `salt-cp` that Natron lacks.
const CLIENT_REFUSALS: &[Refusal] = &[
    SALTFILE,
    HARD_CRASH,
    ("--module-executors --executor-opts", "there are no executors"),
    ("--return_config --return_kwargs", "a returner takes its settings from the minion's config"),
    ("--start-event", "`natron-run jobs.active` shows where a job has started"),
    ("--config-dump", "the settings are in the config folder"),
    ("-H --hosts", "`natron-key` lists the minions"),
    ("-R --range", "use a nodegroup or a list"),
    ("--jid", "the master gives each job its id"),
    ("--skip-grains", "leave it out"),
    ("--enable-profiling --profiling-path", "`--out=profile` shows how long each state took"),
];

/// A first argument that makes one program act as another. So `natron-lab` needs no other file.
const ACT_AS: [(&str, Program); 4] = [
    ("--as-client", Program::Client),
    ("--as-run", Program::Run),
    ("--as-master", Program::Master),
    ("--as-minion", Program::Minion),
];

pub fn run(mut program: Program) -> anyhow::Result<Exit> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let word = |index: usize| arguments.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    if program == Program::Client {
        program = arguments.first().and_then(|path| names::program_at(path)).unwrap_or(program);
    }
    if let Some(ended) = ssh::run_helper(&arguments).or_else(|| minion::run_helper(&arguments)) {
        return ended;
    }
    match word(1) {
        manuals::FLAG => {
            let folder = arguments.get(2).context("a folder must follow")?;
            return manuals::write(folder.as_ref()).map(|()| Exit::Succeeded);
        }
        natron_master::WORKER_FLAG => {
            let memory_mb = word(3).parse().context("the memory limit")?;
            pool_small_blocks();
            return helper("natron-render", word(2), || natron_master::run_worker(memory_mb));
        }
        natron_master::LOGIN_CHECK_FLAG => return natron_master::run_login_check().map(|()| Exit::Succeeded),
        lab::PACK_FLAG => return helper("natron-minions", word(2), lab::run_pack),
        first => {
            if let Some((_, other)) = ACT_AS.into_iter().find(|(flag, _)| *flag == first) {
                program = other;
                arguments.remove(1);
            }
        }
    }
    if program == Program::Client {
        pool_small_blocks();
    }
    match program {
        Program::Client => client::run(parse_refusing(with_piped_arguments(arguments)?, CLIENT_REFUSALS)),
        Program::Copy => copy::run(parse_refusing(with_piped_arguments(arguments)?, CLIENT_REFUSALS)),
        Program::Master => daemons::master(parse_refusing(arguments, DaemonArguments::REFUSALS)),
        Program::Minion => minion::run(minion::Program::Minion, arguments),
        Program::Call => minion::run(minion::Program::Call, arguments),
        Program::Key => key::run(parse_refusing(arguments, key::REFUSALS)),
        Program::Run => run::run(parse_refusing(with_piped_arguments(arguments)?, CLIENT_REFUSALS)),
        Program::Ssh => ssh::run(arguments),
        Program::Lab => lab::run(parse(arguments)),
    }
}
