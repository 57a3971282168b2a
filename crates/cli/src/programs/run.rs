//! `natron-run`.

use std::path::{Path, PathBuf};

use clap::Parser;
use natron_bus::query::RunnerProgress;
use natron_config::MasterConfig;
use natron_jobs::ClearResult;
use natron_model::{Call, Signature};
use natron_value::yaml;

use super::detach::Detacher;
use super::parts::IncomingParts;
use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::{BadUsage, Exit};
use crate::master_socket;
use crate::output::{self, Form, Outputter};
use crate::printer::{OutputArguments, Printer};

/// Runs a function on the master, such as jobs.list_jobs or manage.status.
#[derive(Parser)]
#[command(name = "natron-run", version, args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    call: CallArguments,

    #[command(flatten)]
    config: ConfigArguments,

    /// Show the documentation of FUNCTION, or of all functions
    #[arg(short, long, visible_alias = "documentation")]
    doc: bool,

    /// Read further arguments from standard input, one from each line
    #[arg(long)]
    args_stdin: bool,

    /// How long to wait for a master that gives no sign of life. A runner that is at work is always waited for
    #[arg(short, long, value_name = "SECONDS", value_parser = super::client::duration)]
    timeout: Option<std::time::Duration>,

    /// Print the job id of an orchestration, and do not wait for it
    #[arg(long)]
    r#async: bool,

    /// Do not print what the function returns
    #[arg(long)]
    quiet: bool,

    #[command(flatten)]
    login: crate::login::LoginArguments,

    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let mut call =
        if arguments.doc { arguments.call.to_doc_call("doc.runner") } else { arguments.call.read(signatures_for)? };
    if call.function == "fleet.diff" {
        settle_proposal(&mut call, &arguments.call.arguments)?;
    }
    let has_target = ["fleet.", "history."].iter().any(|module| call.function.starts_with(module));
    let is_stream = call.function == "state.event";
    if arguments.r#async && !["state.orch", "state.orchestrate", "state.sls"].contains(&call.function.as_str()) {
        let reason = format!("--async is for orchestrations. {} is no job, so its result would be lost", call.function);
        return Err(BadUsage(reason).into());
    }
    let mut config = MasterConfig::load(&arguments.config.config_dir)?;
    config.timeout = arguments.timeout.unwrap_or(config.timeout);
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    printer.expect(Form::of_runner(&call.function));
    if arguments.quiet {
        printer.silence();
    }
    let login = arguments.login.log_in(&config)?;
    let works_offline = call.function == "store.migrate" && login.is_none();
    let is_by_minion = ["jobs.lookup_jid", "jobs.undo", "salt.execute"].contains(&call.function.as_str());
    let query = master_socket::runner(call);
    let mut replies = match master_socket::send_as(&config, login.as_ref(), query.clone()) {
        Err(error) if works_offline && error.is::<master_socket::NotRunning>() => {
            return match master_socket::answer_offline(config, query)? {
                RunnerProgress::Returned(result, _) => print(&mut printer, result),
                _ => Err(error),
            };
        }
        sent => sent?,
    };
    loop {
        match replies.expect()? {
            RunnerProgress::Started(jid) if arguments.r#async => {
                printer.write(&format!("Executed command with job ID: {jid}\n"))?;
                return Ok(Exit::Succeeded);
            }
            RunnerProgress::Started(jid) => Detacher::start()?.note_job(&jid),
            RunnerProgress::Printed(line) => printer.write(&format!("{}\n", output::printable(&line)))?,
            RunnerProgress::Remark(line) => crate::exit::complain(&line),
            RunnerProgress::Returned(result, Some(marker)) => {
                let parts = IncomingParts::new(replies.go_on(), marker);
                return print_parts(&mut printer, result, parts, is_by_minion);
            }
            RunnerProgress::Returned(result, None) if has_target && result.retcode == 2 => {
                crate::exit::complain(&result.into_value().to_string());
                return Ok(Exit::NoTargetMatched);
            }
            // Its output is a stream of lines for other programs, which a closing "None" would spoil.
            RunnerProgress::Returned(result, None) if is_stream && result.retcode == 0 => return Ok(Exit::Succeeded),
            RunnerProgress::Returned(result, None) => return print(&mut printer, result),
        }
    }
}

fn print(printer: &mut Printer, result: ClearResult) -> anyhow::Result<Exit> {
    let succeeded = result.retcode == 0;
    let is_state_run = result.is_state_run;
    printer.print(&result.into_value(), is_state_run, !succeeded)?;
    Ok(Exit::succeeded_if(succeeded))
}

/// Where the outputter allows it, each minion's return is printed as it arrives, so that only one is held.
fn print_parts(
    printer: &mut Printer,
    result: ClearResult,
    mut parts: IncomingParts,
    is_by_minion: bool,
) -> anyhow::Result<Exit> {
    let ClearResult { retcode, is_state_run, .. } = result;
    let failed = retcode != 0;
    let data = result.into_value();
    let by_minion = match printer.outputter_for(is_state_run) {
        _ if is_by_minion => data.as_map(),
        Outputter::Highstate | Outputter::Profile => output::runs_within(&data),
        _ => None,
    };
    let Some(by_minion) = by_minion else {
        printer.print(&parts.resolve(data)?.into_value(), is_state_run, failed)?;
        return Ok(Exit::succeeded_if(!failed));
    };
    let mut held = Vec::new();
    for (minion, value) in by_minion {
        held.push((minion.clone(), parts.resolve(value.clone())?));
        if printer.prints_minions_apart() {
            printer.print_returns(&std::mem::take(&mut held), is_state_run, failed)?;
        }
    }
    if !held.is_empty() {
        printer.print_returns(&held, is_state_run, failed)?;
    }
    Ok(Exit::succeeded_if(!failed))
}

/// The master has a working directory of its own, so a folder is made absolute. A ref stays as it was typed, since
/// YAML would make 1.1 of the tag 1.10.
fn settle_proposal(call: &mut Call, typed: &[String]) -> anyhow::Result<()> {
    let named = |name| typed.iter().filter_map(|it| yaml::split_keyword(it)).find(|it| it.0 == name).map(|it| it.1);
    let first = typed.iter().map(String::as_str).find(|it| yaml::split_keyword(it).is_none());
    if let Some(reference) = named("ref").filter(|_| call.kwargs.get_str("ref").is_none()) {
        call.kwargs.insert("ref", reference);
    }
    if let Some((given, text)) = call.args.first_mut().zip(first).or(call.kwargs.get_mut("dir").zip(named("dir"))) {
        let text = given.as_str().unwrap_or(text);
        let is_folder = first.is_none() || text.starts_with('.') || text.ends_with('/') || Path::new(text).is_dir();
        *given = match is_folder {
            true => std::path::absolute(text)?.components().collect::<PathBuf>().into(),
            false => text.into(),
        };
    }
    Ok(())
}

fn signatures_for(call: &Call) -> Vec<&'static Signature> {
    let named = natron_master::runner_signatures().filter(|(name, _)| *name == call.function);
    named.map(|(_, signature)| signature).collect()
}
