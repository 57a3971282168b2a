//! `natron-run`.

use std::path::{Path, PathBuf};

use clap::Parser;
use natron_bus::client::ClientReply;
use natron_config::MasterConfig;
use natron_model::{Call, Outcome};
use natron_value::{map, yaml};

use super::detach::Detacher;
use super::parts::Parts;
use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::Exit;
use crate::master_socket;
use crate::output::Form;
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

    #[command(flatten)]
    login: crate::login::LoginArguments,

    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let mut call =
        if arguments.doc { arguments.call.to_doc_call("doc.runner") } else { arguments.call.to_runner_call()? };
    if call.function == "fleet.diff" {
        settle_proposal(&mut call, &arguments.call.arguments)?;
    }
    let has_target = call.function.starts_with("fleet.");
    let is_stream = call.function == "state.event";
    let config = MasterConfig::load(&arguments.config.config_dir)?;
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    printer.expect(Form::of_runner(&call.function));
    let login = arguments.login.credentials()?;
    let works_offline = call.function == "store.migrate" && login.is_none();
    let is_by_minion = ["jobs.lookup_jid", "salt.execute"].contains(&call.function.as_str());
    let request = master_socket::runner(call);
    let mut replies = match master_socket::send_as(&config, login.as_ref(), &request) {
        Err(error) if works_offline && error.is::<master_socket::NotRunning>() => {
            let ClientReply::Returned(outcome) = natron_master::answer_offline(config, request)? else {
                return Err(master_socket::unexpected());
            };
            return print(&mut printer, outcome);
        }
        sent => sent?,
    };
    loop {
        match replies.expect()? {
            ClientReply::Started { jid, .. } => Detacher::start()?.note_job(&jid),
            ClientReply::Printed(line) => printer.write(&format!("{}\n", crate::output::printable(&line)))?,
            ClientReply::Remark(line) => crate::exit::complain(&line),
            ClientReply::Returned(outcome) if has_target && outcome.retcode == 2 => {
                crate::exit::complain(&outcome.value.to_string());
                return Ok(Exit::NoTargetMatched);
            }
            // Its output is a stream of lines for other programs, which a closing "None" would spoil.
            ClientReply::Returned(outcome) if is_stream && outcome.retcode == 0 => return Ok(Exit::succeeded_if(true)),
            ClientReply::Returned(outcome) => return print(&mut printer, outcome),
            ClientReply::ReturnedInParts { mut outcome, marker } => {
                let mut parts = Parts::new(&mut replies, marker);
                if is_by_minion && printer.prints_minions_apart() {
                    return print_by_minion(&mut printer, outcome, parts);
                }
                parts.fill(&mut outcome.value)?;
                return print(&mut printer, outcome);
            }
            _ => return Err(master_socket::unexpected()),
        }
    }
}

fn print(printer: &mut Printer, outcome: Outcome) -> anyhow::Result<Exit> {
    let succeeded = outcome.retcode == 0;
    let is_state_run = outcome.is_state_run;
    printer.print(&outcome.into_value(), is_state_run, !succeeded)?;
    Ok(Exit::succeeded_if(succeeded))
}

/// Prints each minion's return as it arrives, and so holds only one.
fn print_by_minion(printer: &mut Printer, outcome: Outcome, mut parts: Parts) -> anyhow::Result<Exit> {
    let succeeded = outcome.retcode == 0;
    for (minion, value) in outcome.value.as_map().ok_or_else(master_socket::unexpected)? {
        let mut one = map! { minion => value }.into();
        parts.fill(&mut one)?;
        printer.print(&one, outcome.is_state_run, !succeeded)?;
    }
    Ok(Exit::succeeded_if(succeeded))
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
