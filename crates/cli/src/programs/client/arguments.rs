//! The command line of `natron`.

use std::time::Duration;

use clap::{Args, Parser};
use natron_jobs::{BatchSize, Rollout};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, TimeSpan};

use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::BadUsage;
use crate::printer::OutputArguments;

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

    /// Print how many minions ended in each way
    #[arg(long)]
    pub summary: bool,

    /// List the minions that the target matches, and run nothing
    #[arg(long, help_heading = "Targeting")]
    pub preview_target: bool,

    /// What separates the keys of a grain or pillar path
    #[arg(long, default_value = ":", help_heading = "Targeting")]
    delimiter: String,

    #[command(flatten)]
    kind: KindArguments,

    #[command(flatten)]
    rollout: RolloutArguments,

    #[command(flatten)]
    pub login: crate::login::LoginArguments,

    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Targeting")]
struct KindArguments {
    /// The target is a list of ids, separated by commas
    #[arg(short = 'L', long)]
    list: bool,
    /// The target is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// The target is GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// The target is GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// The target is PILLAR_KEY:GLOB
    #[arg(short = 'I', long)]
    pillar: bool,
    /// The target is PILLAR_KEY:REGEX
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// The target is an address or a subnet
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// The target is a nodegroup of the master's config
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// The target combines others, as in 'G@os:Debian and not db*'
    #[arg(short = 'C', long)]
    compound: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Rollout")]
#[command(group(clap::ArgGroup::new("gradual").args(["batch", "waves"]).multiple(true)))]
struct RolloutArguments {
    /// Run on this many minions at a time, or this percentage of them
    #[arg(short, long, visible_alias = "batch-size", value_name = "N|N%")]
    batch: Option<BatchSize>,
    /// Pause this long after a minion has finished, before the next one starts
    #[arg(long, value_name = "SECONDS", value_parser = duration, requires = "batch")]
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
        let flags = &self.kind;
        let kinds = [
            (flags.list, TargetKind::List),
            (flags.pcre, TargetKind::Pcre),
            (flags.grain, TargetKind::Grain),
            (flags.grain_pcre, TargetKind::GrainPcre),
            (flags.pillar, TargetKind::Pillar),
            (flags.pillar_pcre, TargetKind::PillarPcre),
            (flags.ipcidr, TargetKind::Ipcidr),
            (flags.nodegroup, TargetKind::Nodegroup),
            (flags.compound, TargetKind::Compound),
        ];
        let kind = kinds.into_iter().find(|(is_set, _)| *is_set).map_or(TargetKind::Glob, |(_, kind)| kind);
        let listed = || self.target.split([',', ' ', '\n']).filter(|id| !id.is_empty()).collect::<Vec<_>>().join(",");
        let expression = if kind == TargetKind::List { listed() } else { self.target.clone() };
        Target { kind, expression, delimiter: self.delimiter.clone() }
    }

    pub fn call(&self) -> Result<Call, BadUsage> {
        if self.doc { Ok(self.call.to_doc_call("sys.doc")) } else { self.call.to_call() }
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

fn duration(text: &str) -> Result<Duration, String> {
    let TimeSpan(time) = text.parse().map_err(|_| "give seconds, or a time such as 90s, 10m or 1h")?;
    Ok(time)
}
