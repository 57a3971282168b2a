//! `natron`.

mod arguments;
mod progress;
mod report;

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use natron_bus::client::{ClientReply, ClientRequest};
use natron_config::MasterConfig;
use natron_model::{Jid, Order};
use natron_value::Value;

pub use self::arguments::Arguments;
use self::report::Report;
use super::detach::Detacher;
use crate::exit::{Exit, complain};
use crate::master_socket::{self, Frozen, NotRunning, Replies};
use crate::output::{Form, Outputter};
use crate::printer::Printer;

/// How long a waiting client rides out the master's absence.
const MASTER_PATIENCE: Duration = Duration::from_secs(300);

/// Sends a request as the user who is logged in.
type Sender<'a> = &'a dyn Fn(&ClientRequest) -> anyhow::Result<Replies>;

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let target = arguments.target();
    let call = if arguments.preview_target { None } else { Some(arguments.call()?) };
    let mut config = MasterConfig::load(&arguments.config.config_dir)?;
    config.timeout = arguments.rollout().timeout.unwrap_or(config.timeout);
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    let login = arguments.login.credentials()?;
    let send = |request: &ClientRequest| master_socket::send_as(&config, login.as_ref(), request);
    let Some(call) = call else {
        let ClientReply::Matched(minions) = send(&ClientRequest::Preview(target))?.expect()? else {
            return Err(master_socket::unexpected());
        };
        printer.print(&minions.iter().collect::<Value>(), false, false)?;
        return Ok(if minions.is_empty() { Exit::NoTargetMatched } else { Exit::Succeeded });
    };

    printer.expect(Form::of_function(&call.function));
    let order = Box::new(Order { rollout: arguments.rollout(), ..Order::new(target, call, master_socket::operator()) });
    let detacher = Detacher::start()?;
    let with_advice = |error: anyhow::Error| match error.is::<Frozen>() {
        true => anyhow::anyhow!("{error}. {}", detacher.advice()),
        false => error,
    };
    let mut replies = send(&ClientRequest::Submit { order, follow: !arguments.r#async })?;
    let unsure =
        "the master stopped before it confirmed the job. To see whether it started, run: natron-run jobs.list_jobs";
    let (jid, minions) = match replies.next().map_err(with_advice)?.context(unsure)? {
        ClientReply::Started { jid, minions } => (jid, minions),
        ClientReply::NoMatch => {
            complain("No minions matched the target. No command was sent, no jid was assigned.");
            return Ok(Exit::NoTargetMatched);
        }
        _ => return Err(master_socket::unexpected()),
    };
    detacher.note_job(&jid);
    if arguments.r#async {
        printer.write(&format!("Executed command with job ID: {jid}\n"))?;
        return Ok(Exit::Succeeded);
    }
    if arguments.verbose || arguments.show_jid {
        complain(&if arguments.verbose { format!("Executing job with jid {jid}") } else { format!("jid: {jid}") });
    }
    let collects = arguments.r#static || printer.chosen().is_some_and(Outputter::needs_all_returns);
    let mut report = Report::new(printer, minions, collects);
    if let Err(error) = follow(&send, &jid, replies, &mut report) {
        report.flush()?;
        return Err(with_advice(error));
    }
    report.finish(arguments.summary)
}

/// Passes on the job's updates until it is done, through any restarts of the master.
fn follow(send: Sender<'_>, jid: &Jid, mut replies: Replies, report: &mut Report) -> anyhow::Result<()> {
    // A master that cannot write drops its clients each time that it tries.
    let mut remarked: Option<Instant> = None;
    loop {
        match replies.next()? {
            Some(ClientReply::Update(update)) => report.take(update)?,
            Some(ClientReply::Done) => return Ok(()),
            Some(ClientReply::Remark(line)) => report.remark(&line),
            Some(_) => {}
            None => {
                if remarked.replace(Instant::now()).is_none_or(|last| last.elapsed() > Duration::from_secs(30)) {
                    report.remark("Lost the master. The job goes on; waiting for the master to come back.");
                }
                replies = follow_again(send, jid)?;
            }
        }
    }
}

fn follow_again(send: Sender<'_>, jid: &Jid) -> anyhow::Result<Replies> {
    let since = Instant::now();
    while since.elapsed() < MASTER_PATIENCE {
        std::thread::sleep(Duration::from_millis(100));
        match send(&ClientRequest::Follow(jid.clone())) {
            Ok(mut replies) => match replies.next()? {
                Some(_started) => return Ok(replies),
                None => continue,
            },
            Err(error) if error.is::<NotRunning>() || error.is::<natron_bus::BusError>() => continue,
            Err(error) => return Err(error),
        }
    }
    bail!("the master has not come back. When it has, run: natron-run jobs.lookup_jid {jid}")
}
