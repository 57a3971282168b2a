//! The flags of `salt`, `salt-run` and `salt-cp` that Natron lacks, each with what to do instead.

use std::ffi::OsString;
use std::io::BufRead;

use anyhow::Context;
use clap::Parser;
use clap::error::{ContextKind, ErrorKind};

use crate::exit::BadUsage;

/// A flag's spellings, and the advice.
const LACKING: &[(&[&str], &str)] = &[
    (&["--saltfile"], "Give the flags on the command line, or in a shell alias."),
    (&["--hard-crash"], "Errors are always printed in full."),
    (&["--module-executors", "--executor-opts"], "Natron has no executors."),
    (&["--return_config", "--return_kwargs"], "A returner takes its settings from the minion's config."),
    (&["--start-event"], "`natron-run jobs.active` shows where a job has started."),
    (&["--config-dump"], "The settings are in the config folder."),
    (&["-H", "--hosts"], "`natron-key` lists the minions."),
    (&["-R", "--range"], "Use a nodegroup or a list."),
    (&["--jid"], "The master gives each job its id."),
    (&["--skip-grains"], "Leave it out."),
    (&["--enable-profiling", "--profiling-path"], "`--out=profile` shows how long each state took."),
];

const READS_STDIN: &str = "--args-stdin";

/// Like [`crate::arguments::parse`]. It also adds the lines of standard input after `--args-stdin`.
pub fn parse<P: Parser>(mut words: Vec<OsString>) -> anyhow::Result<P> {
    if flags(&words).any(|flag| flag == READS_STDIN) {
        for line in std::io::stdin().lock().lines() {
            let line = line.context("cannot read the arguments on standard input")?;
            let word = line.trim_start_matches('\u{feff}');
            words.extend((!word.is_empty()).then(|| word.into()));
        }
    }
    // Most command lines are spared the second parse.
    if flags(&words).any(|flag| advice(flag).is_some())
        && let Err(error) = P::try_parse_from(&words)
        && error.kind() == ErrorKind::UnknownArgument
        && let Some(flag) = error.get(ContextKind::InvalidArg).map(ToString::to_string)
        && let Some(advice) = advice(&flag)
    {
        return Err(BadUsage(format!("Natron does not support Salt's {flag}. {advice}")).into());
    }
    Ok(crate::arguments::parse(words))
}

/// The words that may be flags, without their values.
fn flags(words: &[OsString]) -> impl Iterator<Item = &str> {
    let words = words.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--");
    words.filter_map(|word| word.split('=').next())
}

fn advice(flag: &str) -> Option<&'static str> {
    LACKING.iter().find(|(spellings, _)| spellings.contains(&flag)).map(|(_, advice)| *advice)
}
