//! `natron-ssh`.

mod arguments;
mod pinning;
mod saltfile;

use std::ffi::OsString;

use anyhow::Context;
use natron_bus::client::Update;
use natron_config::MasterConfig;
use natron_master::ssh::{self, AgentTask, Enrolment, Job, News, Roster, Settings, Task};
use natron_model::target::TargetError;
use natron_model::{Call, Jid};
use natron_value::map;

pub use self::arguments::Arguments;
use self::saltfile::Saltfile;
use super::client::{ResultPrinter, Watcher};
use crate::exit::{BadUsage, Exit, complain};
use crate::master_socket;
use crate::output::{Form, Outputter};
use crate::printer::Printer;

/// Does the work of a process that `natron-ssh`, or its ssh, has started. `None` if this is no such process.
pub fn run_helper(words: &[OsString]) -> Option<anyhow::Result<Exit>> {
    let first = words.get(1)?.to_string_lossy();
    match std::env::var(ssh::ASKPASS_VARIABLE) {
        Ok(socket) => Some(ssh::answer_prompt(&socket, &first).map(Exit::succeeded_if)),
        Err(_) => (first == pinning::FLAG).then(|| pinning::run(words)),
    }
}

pub fn run(mut words: Vec<OsString>) -> anyhow::Result<Exit> {
    let parse = |words| crate::arguments::parse_refusing::<Arguments>(words, arguments::REFUSALS);
    let saltfile = Saltfile::load(parse(words.clone()).saltfile.as_deref())?;
    words.splice(1..1, saltfile.flags);
    let arguments = parse(words);
    let mut config = MasterConfig::load(&arguments.config.config_dir)?;
    config.resolve_addresses()?;
    arguments.config.start_logging(&config.common)?;
    config.common.warnings.iter().chain(&saltfile.warnings).for_each(|warning| tracing::warn!("{warning}"));
    let mut printer = Printer::new(&arguments.output, &config.common)?;

    let mut overrides = saltfile.settings;
    overrides.update(&arguments.overrides());
    if arguments.login.askpass {
        overrides
            .insert("ssh_passwd", rpassword::prompt_password("Password: ").context("cannot ask for the password")?);
    }
    let own_config = config.clone().for_ssh();
    let settings = Settings::new(&own_config, &overrides);
    let mut roster = Roster::load(&own_config, &settings)?;
    if arguments.hosts {
        printer.print(&map! { roster.path.as_path() => roster.addresses() }.into(), false, false)?;
        return Ok(Exit::Succeeded);
    }
    let task = task(&arguments, &config)?;
    let (hosts, unknown) = match roster.select(&arguments.target()) {
        Err(error) if error.is::<TargetError>() => return Err(BadUsage(error.to_string()).into()),
        selected => selected?,
    };
    if hosts.is_empty() {
        complain(&format!(
            "No hosts of {} matched the target. Any other is reached as USER@HOST.",
            roster.path.display()
        ));
        return Ok(Exit::NoTargetMatched);
    }
    hosts.iter().flat_map(|host| &host.warnings).for_each(|warning| tracing::warn!("{warning}"));

    let jid = arguments.jid.unwrap_or_else(|| Jid::at(jiff::Timestamp::now()));
    if arguments.verbose {
        complain(&format!("Executing job with jid {jid}"));
    }
    if let Task::Agent(AgentTask::Call(call)) = &task {
        printer.expect(Form::of_function(&call.function));
    }
    let collects = arguments.r#static || printer.chosen().is_some_and(Outputter::needs_all_returns);
    let ids = hosts.iter().map(|host| &host.id).chain(&unknown).cloned().collect();
    let mut report = ResultPrinter::new(printer, ids, collects);
    for minion in unknown {
        report.take(Update::Ended { minion, result: Box::new(ssh::not_connected("It is not in the roster.")) })?;
    }
    let private_files = saltfile.path.into_iter().chain(roster.private_files()).collect();
    let job = Job { jid, user: master_socket::operator(), hosts, task, private_files };
    ssh::run(own_config, &settings, job, |news| {
        match news {
            News::Update(update) => report.take(update)?,
            News::Remark(text) => report.remark(&text),
        }
        Ok(())
    })?;
    report.finish(arguments.summary)
}

/// `config` is the daemon's.
fn task(arguments: &Arguments, config: &MasterConfig) -> anyhow::Result<Task> {
    if arguments.raw {
        let words: Vec<_> = arguments.call.function.iter().chain(&arguments.call.arguments).cloned().collect();
        if words.is_empty() {
            return Err(BadUsage("no command was given; see --help".to_owned()).into());
        }
        return Ok(Task::Raw(words.join(" ")));
    }
    let call = arguments.call.to_call()?;
    if call.is_compound() {
        return Err(BadUsage("compound commands are not supported by natron-ssh".to_owned()).into());
    }
    Ok(Task::Agent(match call.function.as_str() {
        "minion.enrol" => {
            AgentTask::Enrol(Enrolment::new(config, read_arguments(&call)?, pinning::pin_key(&config.common.dir))?)
        }
        "pillar.approve" => AgentTask::Approve(read_arguments(&call)?),
        _ => AgentTask::Call(call),
    }))
}

/// For the functions that only `natron-ssh` has.
fn read_arguments<A: natron_model::Arguments>(call: &Call) -> Result<A, BadUsage> {
    let read = || {
        let bound = A::SIGNATURE.bind(&call.args, &call.kwargs)?;
        bound.refuse_unknown(|_| true)?;
        A::from_bound(bound)
    };
    read().map_err(|error| BadUsage(error.to_string()))
}
