//! `natron-cp`.

mod sources;
mod steps;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use natron_bus::client::Update;
use natron_bus::query::{Preview, Submit, Submitted};
use natron_config::MasterConfig;
use natron_jobs::{COPY_FUNCTION, CopyStep, FullResult, Order};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, JobStatus, MinionId, Return, to_data};
use natron_value::{Map, Value};

use self::steps::Steps;
use super::client::{NO_MATCH, Watcher, duration, follow};
use super::targeting::TargetArguments;
use crate::arguments::ConfigArguments;
use crate::exit::{BadUsage, Exit, complain};
use crate::login::Login;
use crate::master_socket::{self, send_as};
use crate::printer::{OutputArguments, Printer};

/// Copies files to minions. Each file appears there whole, or not at all.
///
/// Exits with 0 if all minions have all files, 1 if any has not, 2 if no minion matched, and 64 after bad usage.
#[derive(Parser)]
#[command(name = "natron-cp", version, args_override_self = true)]
#[command(mut_arg("compound", |flag| flag.short(None::<char>)))]
pub struct Arguments {
    /// The minions: a glob on their ids, unless a flag says otherwise
    target: String,

    /// The files to copy, and last the absolute path to copy them to. For several files, that is a folder
    #[arg(value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    config: ConfigArguments,

    /// Also copy folders, make missing ones, and give files that are replaced the mode of their source
    #[arg(short = 'C', long)]
    chunked: bool,

    /// Send the files uncompressed, as Natron always does
    #[arg(short, long = "no-compression")]
    no_compression: bool,

    /// How long to wait for a minion that gives no sign of life
    #[arg(short, long, value_name = "SECONDS", value_parser = duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    targeting: TargetArguments,

    #[command(flatten)]
    login: crate::login::LoginArguments,

    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let Some((dest, paths @ [_, ..])) = arguments.paths.split_last() else {
        return Err(BadUsage("give the files to copy, and then their destination".to_owned()).into());
    };
    let Some(dest) = dest.to_str().filter(|dest| dest.starts_with('/')) else {
        return Err(BadUsage(format!("the destination {} is not an absolute path in UTF-8", dest.display())).into());
    };
    let sources = sources::list(paths, arguments.chunked)?;
    let mut config = MasterConfig::load(&arguments.config.config_dir)?;
    config.timeout = arguments.timeout.unwrap_or(config.timeout);
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    let login = arguments.login.log_in(&config)?;
    let target = arguments.targeting.target(&arguments.target);

    let minion_count = send_as(&config, login.as_ref(), Preview(target.clone()))?.expect()?.len();
    // Only the master's own user can see this socket.
    let is_masters_own = config.socket_path().exists();
    let blank_step = CopyStep {
        token: fastrand::u32(..),
        needs_folder: dest.ends_with('/') || sources.len() > 1 || sources.iter().any(|source| source.is_folder),
        makes_folders: arguments.chunked,
        sets_modes: arguments.chunked,
        entries: Vec::new(),
    };
    let steps = Steps::new(sources, blank_step, steps::size_for(minion_count, is_masters_own));
    let mut transfer = Transfer { config, login, timeout: arguments.timeout, reports: BTreeMap::new() };
    let sent = transfer.send(target, dest, steps);

    let reports = transfer.reports;
    let matched_none = reports.is_empty();
    let failed = reports.values().any(|report| report.has_failed);
    let returns: Vec<_> = reports.into_iter().map(|(minion, report)| (Value::from(&minion), report.into())).collect();
    if !matched_none {
        printer.print_returns(&returns, false, false)?;
    }
    sent.context("the copy did not finish")?;
    if matched_none {
        complain(NO_MATCH);
        return Ok(Exit::NoTargetMatched);
    }
    if failed {
        complain("ERROR: The copy stopped early on some minions. They have only the files that are listed as True.");
    }
    Ok(Exit::succeeded_if(!failed))
}

struct Transfer {
    config: MasterConfig,
    login: Option<Login>,
    timeout: Option<Duration>,
    reports: BTreeMap<MinionId, MinionReport>,
}

impl Transfer {
    /// The first job settles who the minions are. Each later one goes to those that have taken all so far.
    fn send(&mut self, mut target: Target, dest: &str, mut steps: Steps) -> anyhow::Result<()> {
        while let Some((step, content)) = steps.take()? {
            let step = to_data(&step).map_err(anyhow::Error::msg)?;
            let call = Call::new(COPY_FUNCTION).arg(dest).arg(step).arg(Value::Bytes(content));
            let mut results = self.run_job(target, call)?;
            if self.reports.is_empty() {
                self.reports = results.0.keys().map(|minion| (minion.clone(), MinionReport::default())).collect();
            }
            let mut remaining = Vec::new();
            for (minion, report) in self.reports.iter_mut().filter(|(_, report)| !report.has_failed) {
                report.add(results.0.remove(minion).flatten());
                // In a list, such an id would stand for other minions.
                if !steps.is_done() && minion.as_str().contains(|c: char| c == ',' || c.is_whitespace()) {
                    report.fail("A copy of this size cannot reach a minion with a comma or a space in its id.".into());
                }
                remaining.extend((!report.has_failed).then_some(minion.as_str()));
            }
            if remaining.is_empty() {
                break;
            }
            target = Target::new(TargetKind::List, remaining.join(","));
        }
        Ok(())
    }

    fn run_job(&self, target: Target, call: Call) -> anyhow::Result<Results> {
        let mut order = Box::new(Order::new(target, call, master_socket::operator()));
        order.rollout.timeout = self.timeout;
        let login = self.login.as_ref();
        let mut replies = send_as(&self.config, login, Submit { order, follow: true })?;
        let Submitted::Started { jid, minions } = replies.expect()? else { return Ok(Results::default()) };
        let mut results = Results(minions.into_iter().map(|minion| (minion, None)).collect());
        follow(&self.config, login, &jid, replies.go_on(), &mut results)?;
        Ok(results)
    }
}

/// What each minion of one job gave.
#[derive(Default)]
struct Results(BTreeMap<MinionId, Option<FullResult>>);

impl Watcher for Results {
    fn take(&mut self, update: Update) -> anyhow::Result<()> {
        if let Update::Ended { minion, result } = update {
            self.0.insert(minion, Some(*result));
        }
        Ok(())
    }

    fn remark(&self, text: &str) {
        complain(text);
    }
}

#[derive(Default)]
struct MinionReport {
    /// `True`, or an error, for each path.
    paths: Map,
    has_failed: bool,
}

impl MinionReport {
    fn add(&mut self, result: Option<FullResult>) {
        let Some(result) = result else { return self.fail("Minion did not return.".into()) };
        self.has_failed = result.redacted.status != JobStatus::Succeeded;
        match result.into_clear().into_value() {
            Value::Map(paths) => self.paths.update(&paths),
            reason => self.fail(reason),
        }
    }

    fn fail(&mut self, reason: Value) {
        self.paths.insert("error", reason);
        self.has_failed = true;
    }
}

impl From<MinionReport> for Return {
    fn from(report: MinionReport) -> Return {
        report.paths.into()
    }
}
