//! The checking process: takes a question on standard input, and answers on standard output.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use natron_bus::local;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{alarm, dup2_stdout};

use super::{Authority, Question};
use crate::access::{ldap, pam};

const MOST_MEMORY: u64 = 1 << 30;

pub fn run_login_check() -> anyhow::Result<()> {
    // A core file would hold the password.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let most_memory = getrlimit(Resource::RLIMIT_DATA)?.0.min(MOST_MEMORY);
    setrlimit(Resource::RLIMIT_DATA, most_memory, most_memory)?;
    // What a module prints must not pass for the answer.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    dup2_stdout(io::stderr())?;

    let question: Question = local::read(&mut io::stdin())?;
    // The master ends this process sooner, unless it has died itself.
    let lifetime = question.authority.timeout().as_secs().saturating_add(5);
    alarm::set(lifetime.try_into().unwrap_or(u32::MAX));
    let verdict = match &question.authority {
        Authority::Pam(config) => pam::check(config, &question),
        Authority::Ldap(config) => ldap::check(config, &question),
    };
    Ok(local::write(&mut output, &verdict.map_err(|error| format!("{error:#}")))?)
}
