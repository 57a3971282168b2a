//! The command line of `natron`.

use std::time::Duration;

use clap::{Args, Parser};
use natron_jobs::{BatchSize, Rollout};
use natron_model::target::Target;
use natron_model::{Call, TimeSpan};
use natron_value::{Value, yaml};

use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::BadUsage;
use crate::printer::OutputArguments;
use crate::programs::targeting::TargetArguments;

/// Runs a function on minions.
///
/// Exits with 0 if it succeeded on all of them, 1 if anything failed or is missing, 2 if no minion matched,
/// and 64 after bad usage.
#[derive(Parser)]
#[command(name = "natron", version, args_override_self = true)]
pub struct Arguments {
    /// The minions: a glob on their ids, unless a flag says otherwise
    target: String,

    #[command(flatten)]
    call: CallArguments,

    #[command(flatten)]
    pub config: ConfigArguments,

    /// What stands between the arguments of the functions of a compound command, such as test.ping,cmd.run
    #[arg(long, default_value = ",", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    args_separator: String,

    /// Read further arguments from standard input, one from each line
    #[arg(long)]
    args_stdin: bool,

    /// Data to keep with the job, as YAML. Events and returners get it, and jobs.list_jobs can search for it
    #[arg(long, value_name = "DATA")]
    metadata: Option<String>,

    /// Show the documentation of FUNCTION, or of all functions
    #[arg(short, long, visible_alias = "documentation")]
    doc: bool,

    /// How long to wait for a minion that gives no sign of life. One that is running the job is always waited for
    #[arg(short, long, value_name = "SECONDS", value_parser = duration)]
    timeout: Option<Duration>,

    /// Print the job's id and do not wait
    #[arg(long)]
    pub r#async: bool,

    /// Print all results at the end, as one document
    #[arg(short, long)]
    pub r#static: bool,

    /// Have each minion also give its result to these returners, separated by commas
    #[arg(long = "return", value_name = "RETURNERS")]
    pub returners: Option<String>,

    /// Say which job is being run
    #[arg(short, long)]
    pub verbose: bool,

    /// Print the job's id first
    #[arg(long)]
    pub show_jid: bool,

    /// Print nothing for the minions that did not return. They still make the command fail
    #[arg(long)]
    pub hide_timeout: bool,

    /// Show only the states that changed something or failed
    #[arg(long)]
    pub output_diff: bool,

    /// Show the progress of a long job on a terminal, as Natron always does
    #[arg(short, long)]
    progress: bool,

    /// Print how many minions ended in each way
    #[arg(long)]
    pub summary: bool,

    /// List the minions that the target matches, and run nothing
    #[arg(long, help_heading = "Targeting")]
    pub preview_target: bool,

    #[command(flatten)]
    targeting: TargetArguments,

    #[command(flatten)]
    rollout: RolloutArguments,

    #[command(flatten)]
    pub login: crate::login::LoginArguments,

    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Rollout")]
#[command(group(clap::ArgGroup::new("gradual").args(["batch", "batch_safe_limit", "waves"]).multiple(true)))]
#[command(group(clap::ArgGroup::new("batched").args(["batch", "batch_safe_limit"]).multiple(true)))]
struct RolloutArguments {
    /// Run on this many minions at a time, or this percentage of them
    #[arg(short, long, visible_alias = "batch-size", value_name = "N|N%")]
    batch: Option<BatchSize>,
    /// Run in batches if the target matches at least N minions. 0 is never
    #[arg(long, value_name = "N")]
    batch_safe_limit: Option<usize>,
    /// The size of those batches
    #[arg(long, value_name = "N|N%", default_value = "8", requires = "batch_safe_limit")]
    batch_safe_size: BatchSize,
    /// Pause this long after a minion has finished, before the next one starts
    #[arg(long, value_name = "SECONDS", value_parser = duration, requires = "batched")]
    batch_wait: Option<Duration>,
    /// Start no further batch after a failure
    #[arg(long)]
    failhard: bool,
    /// Start no further minion once N have failed
    #[arg(long, value_name = "N", conflicts_with = "failhard", requires = "gradual")]
    max_failures: Option<usize>,
    /// Run on only N of the connected minions, chosen at random
    #[arg(long, value_name = "N")]
    subset: Option<std::num::NonZeroUsize>,
    /// Hold the job for minions that are offline, for example 90s or 1h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    deliver_within: Option<Duration>,
    /// Run in waves, such as 1,10%,100%: how many minions have had their turn by the end of each. A wave starts only
    /// if all before it have succeeded
    #[arg(long, value_name = "N|N%,...", value_delimiter = ',', action = clap::ArgAction::Set)]
    waves: Vec<BatchSize>,
    /// Have each minion apply this SLS afterwards. The job has succeeded there only if that does too
    #[arg(long, value_name = "SLS")]
    health_check: Option<String>,
    /// What to do when a minion fails or does not answer
    #[arg(long, value_name = "ACTION", conflicts_with = "max_failures")]
    on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnFailure {
    /// Take the run back on all minions that it has changed
    Undo,
}

impl Arguments {
    pub fn target(&self) -> Target {
        self.targeting.target(&self.target)
    }

    pub fn call(&self) -> Result<Call, BadUsage> {
        match &self.call.function {
            _ if self.doc => Ok(self.call.to_doc_call("sys.doc")),
            Some(names) if names.contains(',') => super::compound::read(names, &self.call, &self.args_separator),
            _ => self.call.to_call(),
        }
    }

    pub fn metadata(&self) -> Option<Value> {
        self.metadata.as_deref().map(yaml::load_argument)
    }

    /// From how many minions on the job is to run in batches, and their size. `--batch` wins over it.
    pub fn safe_batching(&self) -> Option<(usize, BatchSize)> {
        let limit = self.rollout.batch_safe_limit.filter(|limit| *limit > 0 && self.rollout.batch.is_none())?;
        Some((limit, self.rollout.batch_safe_size))
    }

    pub fn rollout(&self) -> Rollout {
        let RolloutArguments { batch, batch_wait, failhard, max_failures, subset, deliver_within, .. } = self.rollout;
        Rollout {
            timeout: self.timeout,
            deliver_within,
            batch,
            batch_wait: batch_wait.unwrap_or_default(),
            // The rollout counts the failures that it tolerates.
            max_failures: if failhard { Some(0) } else { max_failures.map(|count| count.saturating_sub(1)) },
            subset: subset.map(usize::from),
            waves: self.rollout.waves.clone(),
            health_check: self.rollout.health_check.clone(),
            undoes_on_failure: self.rollout.on_failure == Some(OnFailure::Undo),
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let TimeSpan(time) = text.parse().map_err(|_| "give seconds, or a time such as 90s, 10m or 1h")?;
    Ok(time)
}
