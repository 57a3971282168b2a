//! `natron`.

mod arguments;
mod compound;
mod progress;
mod report;

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use natron_bus::client::Update;
use natron_bus::query::{Follow, JobProgress, Preview, Submit, Submitted};
use natron_config::MasterConfig;
use natron_jobs::Order;
use natron_model::{Jid, MinionId};
use natron_value::Value;

pub use self::report::ResultPrinter;
use super::detach::Detacher;
use crate::exit::{Exit, complain};
use crate::login::Login;
use crate::master_socket::{self, Frozen, NotRunning, Replies, send_as};
use crate::output::{Form, Outputter};
use crate::printer::Printer;

pub use self::arguments::{Arguments, duration};

pub const NO_MATCH: &str = "No minions matched the target. No command was sent, no jid was assigned.";

/// How long a waiting client rides out the master's absence.
const MASTER_PATIENCE: Duration = Duration::from_secs(300);

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let target = arguments.target();
    let call = if arguments.preview_target { None } else { Some(arguments.call()?) };
    let mut config = MasterConfig::load(&arguments.config.config_dir)?;
    config.timeout = arguments.rollout().timeout.unwrap_or(config.timeout);
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    let login = arguments.login.log_in(&config)?;
    let login = login.as_ref();
    let Some(call) = call else {
        let minions = send_as(&config, login, Preview(target))?.expect()?;
        printer.print(&minions.iter().collect::<Value>(), false, false)?;
        return Ok(if minions.is_empty() { Exit::NoTargetMatched } else { Exit::Succeeded });
    };

    printer.expect(Form::of_function(&call.function));
    if arguments.output_diff {
        printer.hide_unchanged_states();
    }
    let mut rollout = arguments.rollout();
    if let Some((limit, size)) = arguments.safe_batching()
        && send_as(&config, login, Preview(target.clone()))?.expect()?.len() >= limit
    {
        complain("NOTICE: Too many minions targeted, switching to batch execution.");
        rollout.batch = Some(size);
    }
    let returners = natron_config::returner_names(arguments.returners.as_slice());
    let order = Box::new(Order {
        rollout,
        returners,
        metadata: arguments.metadata(),
        ..Order::new(target, call, master_socket::operator())
    });
    let detacher = Detacher::start()?;
    let with_advice = |error: anyhow::Error| match error.is::<Frozen>() {
        true => anyhow::anyhow!("{error}. {}", detacher.advice()),
        false => error,
    };
    let mut replies = send_as(&config, login, Submit { order, follow: !arguments.r#async })?;
    let unsure =
        "the master stopped before it confirmed the job. To see whether it started, run: natron-run jobs.list_jobs";
    let (jid, minions) = match replies.next().map_err(with_advice)?.context(unsure)? {
        Submitted::Started { jid, minions } => (jid, minions),
        Submitted::NoMatch => {
            complain(NO_MATCH);
            return Ok(Exit::NoTargetMatched);
        }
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
    let mut report = ResultPrinter::new(printer, minions, collects);
    report.hides_missing = arguments.hide_timeout;
    let undo = match follow(&config, login, &jid, replies.go_on(), &mut report) {
        Ok(undo) => undo,
        Err(error) => {
            report.flush()?;
            return Err(with_advice(error));
        }
    };
    let exit = report.finish(arguments.summary)?;
    let Some(undo) = undo else { return Ok(exit) };

    complain(&format!("The rollout has failed. Job {undo} takes it back."));
    detacher.note_job(&undo);
    let (minions, replies) = follow_again(&config, login, &undo)?;
    let mut report = ResultPrinter::new(report.into_printer(), minions, collects);
    let followed = follow(&config, login, &undo, replies, &mut report);
    report.flush()?;
    followed.map_err(with_advice)?;
    complain(match report.has_succeeded() {
        true => "The rollout was taken back, and its minions are held.",
        false => "ERROR: The rollout was taken back only in part.",
    });
    Ok(Exit::succeeded_if(false))
}

/// What is told of a job as it goes.
pub trait Watcher {
    /// After a restart of the master, the same update can come again.
    fn take(&mut self, update: Update) -> anyhow::Result<()>;
    fn remark(&self, text: &str);
}

/// Passes on the job's updates until it is done, through any restarts of the master.
/// Gives the job that takes it back, if there is one.
pub fn follow(
    config: &MasterConfig,
    login: Option<&Login>,
    jid: &Jid,
    mut replies: Replies<JobProgress>,
    report: &mut impl Watcher,
) -> anyhow::Result<Option<Jid>> {
    let mut undo = None;
    // A master that cannot write drops its clients each time that it tries.
    let mut remarked: Option<Instant> = None;
    loop {
        match replies.next()? {
            Some(JobProgress::Update(update)) => report.take(update)?,
            Some(JobProgress::Undoing(jid)) => undo = Some(jid),
            Some(JobProgress::Done) => return Ok(undo),
            Some(JobProgress::Remark(line)) => report.remark(&line),
            None => {
                if remarked.replace(Instant::now()).is_none_or(|last| last.elapsed() > Duration::from_secs(30)) {
                    report.remark("Lost the master. The job goes on; waiting for the master to come back.");
                }
                (_, replies) = follow_again(config, login, jid)?;
            }
        }
    }
}

fn follow_again(
    config: &MasterConfig,
    login: Option<&Login>,
    jid: &Jid,
) -> anyhow::Result<(Vec<MinionId>, Replies<JobProgress>)> {
    let since = Instant::now();
    while since.elapsed() < MASTER_PATIENCE {
        std::thread::sleep(Duration::from_millis(100));
        match send_as(config, login, Follow(jid.clone())) {
            Ok(mut replies) => match replies.next()? {
                Some(Submitted::Started { minions, .. }) => return Ok((minions, replies.go_on())),
                Some(Submitted::NoMatch) => bail!("there is no job {jid}"),
                None => continue,
            },
            Err(error) if error.is::<NotRunning>() || error.is::<natron_bus::BusError>() => continue,
            Err(error) => return Err(error),
        }
    }
    bail!("the master has not come back. When it has, run: natron-run jobs.lookup_jid {jid}")
}
