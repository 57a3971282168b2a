//! `natron-run`.

use std::path::{Path, PathBuf};

use clap::Parser;
use natron_bus::client::ClientReply;
use natron_config::MasterConfig;
use natron_model::Call;
use natron_value::yaml;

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
    let mut call = if arguments.doc { arguments.call.to_doc_call("doc.runner") } else { arguments.call.to_call()? };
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
    let request = master_socket::runner(call);
    let mut replies = master_socket::send_as(&config, login.as_ref(), &request);
    loop {
        let reply = match &mut replies {
            Ok(replies) => replies.expect()?,
            Err(error) if works_offline && error.is::<master_socket::NotRunning>() => {
                natron_master::answer_offline(config.clone(), request.clone())?
            }
            Err(_) => return replies.map(|_| Exit::succeeded_if(false)),
        };
        match reply {
            ClientReply::Printed(line) => printer.write(&format!("{}\n", crate::output::printable(&line)))?,
            ClientReply::Remark(line) => crate::exit::complain(&line),
            ClientReply::Returned(outcome) if has_target && outcome.retcode == 2 => {
                crate::exit::complain(&outcome.value.to_string());
                return Ok(Exit::NoTargetMatched);
            }
            // Its output is a stream of lines for other programs, which a closing "None" would spoil.
            ClientReply::Returned(outcome) if is_stream && outcome.retcode == 0 => return Ok(Exit::succeeded_if(true)),
            ClientReply::Returned(outcome) => {
                let (succeeded, is_state_run) = (outcome.retcode == 0, outcome.is_state_run);
                printer.print(&outcome.into_value(), is_state_run, !succeeded)?;
                return Ok(Exit::succeeded_if(succeeded));
            }
            _ => return Err(master_socket::unexpected()),
        }
    }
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
