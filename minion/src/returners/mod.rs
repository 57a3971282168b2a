//! Giving a job's result to returners. It waits in the `spool` until each has taken it, and what fails is logged.

mod spool;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use natron_jobs::JobResult;
use natron_model::{CallError, CallResult, FromArgument, JobStatus, Minion};
use natron_returners::Returner;
use natron_secrets::Redacted;
use natron_value::{Map, Value, map};

pub use self::spool::Spool;
use self::spool::{Claim, Parcel};
use crate::job::Assignment;
use crate::session::Session;

/// The default of `returner_timeout`.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each has a process of its own.
const MOST_RETURNERS: usize = 16;
/// A returner may render templates.
const STACK_BYTES: usize = 8 << 20;

/// A job's result on its way to its returners.
pub struct Copies<'a> {
    session: &'a Arc<Session>,
    assignment: &'a Assignment,
    /// One that could not be kept has a single attempt.
    parcels: Vec<(Parcel, Option<Claim>)>,
}

/// A call of a returner. If it is given up, it ends with this process.
struct Attempt {
    started: Instant,
    outcome: std::io::Result<mpsc::Receiver<CallResult<()>>>,
}

enum Failure {
    /// No later attempt would find the returner either.
    Missing(String),
    Failed(String),
    TimedOut(Duration),
}

impl<'a> Copies<'a> {
    /// Puts the result on the disk, so that it reaches the returners whatever becomes of this process.
    pub fn keep(session: &'a Arc<Session>, assignment: &'a Assignment, result: &JobResult) -> Copies<'a> {
        let mut copies = Copies { session, assignment, parcels: Vec::new() };
        let names: BTreeSet<&String> = assignment.returners.iter().collect();
        let jid = &assignment.jid;
        if names.len() > MOST_RETURNERS {
            tracing::error!("job {jid}: no returner gets the result, since the limit is {MOST_RETURNERS} of them");
        } else if !names.is_empty() {
            let data = describe(session, assignment, result);
            let spool = Spool::new(&session.job.data_dir);
            for name in names {
                let parcel = Parcel { returner: name.clone(), data: data.clone() };
                let kept = spool.add(&parcel);
                let kept = kept.inspect_err(|error| tracing::warn!("job {jid}: cannot keep the result: {error}"));
                copies.parcels.push((parcel, kept.ok()));
            }
        }
        copies
    }

    /// Runs all of the job's returners side by side.
    pub fn deliver(self) {
        let Copies { session, assignment, parcels } = self;
        let begin = |(parcel, claim): (Parcel, _)| (parcel.returner.clone(), Attempt::begin(session, parcel), claim);
        for (name, attempt, claim) in parcels.into_iter().map(begin).collect::<Vec<_>>() {
            let failure = attempt.end(session).err();
            let is_kept = matches!(failure, Some(Failure::Failed(_) | Failure::TimedOut(_))) && claim.is_some();
            if let Some(failure) = failure {
                let fate =
                    if is_kept { "The result is kept for another attempt" } else { "It will not get the result" };
                tracing::error!("job {}: {} {fate}.", assignment.jid, failure.describe(session, &name));
            }
            match claim {
                Some(claim) if !is_kept => claim.remove(),
                Some(_) => Spool::new(&session.job.data_dir).trim(),
                None => {}
            }
        }
    }
}

/// Makes another attempt with each result that is due. One that a returner keeps refusing holds up no other.
pub fn retry(session: &Arc<Session>) {
    let spool = Spool::new(&session.job.data_dir);
    spool.trim();
    // By returner: its latest failure, and how many results it has left waiting.
    let mut troubles = BTreeMap::<String, (Failure, usize)>::new();
    for claim in spool.due() {
        claim.note_attempt();
        let Ok(parcel) = claim.read().inspect_err(|reason| tracing::error!("{reason}")) else { continue };
        let name = parcel.returner.clone();
        if let Some((Failure::TimedOut(_), count)) = troubles.get_mut(&name) {
            *count += 1;
        } else if let Err(failure) = Attempt::begin(session, parcel).end(session) {
            let earlier = troubles.remove(&name).map_or(0, |(_, count)| count);
            troubles.insert(name, (failure, earlier + 1));
        } else {
            claim.remove();
        }
    }
    for (name, (failure, count)) in troubles {
        tracing::error!("{} Results that it has again not taken: {count}.", failure.describe(session, &name));
    }
}

impl Attempt {
    fn begin(session: &Arc<Session>, parcel: Parcel) -> Attempt {
        let session = session.clone();
        let (sender, outcome) = mpsc::channel();
        let work = move || drop(sender.send(send(&session, parcel)));
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
        Attempt { started: Instant::now(), outcome: thread.map(|_| outcome) }
    }

    fn end(self, session: &Session) -> Result<(), Failure> {
        let configured = session.opts().get("returner_timeout").cloned();
        let patience = configured.and_then(|seconds| Duration::from_value(seconds).ok()).unwrap_or(PATIENCE);
        let outcome = self.outcome.map_err(|error| Failure::Failed(error.to_string()))?;
        match outcome.recv_timeout(patience.saturating_sub(self.started.elapsed())) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(CallError::NotAvailable(reason))) => Err(Failure::Missing(reason)),
            Ok(Err(error)) => Err(Failure::Failed(error.to_string())),
            Err(_) => Err(Failure::TimedOut(patience)),
        }
    }
}

impl Failure {
    /// A sentence without secrets.
    fn describe(&self, session: &Session, returner: &str) -> String {
        let problem = match self {
            Failure::Missing(reason) | Failure::Failed(reason) => format!("failed: {}", reason.trim_end_matches('.')),
            Failure::TimedOut(time) => {
                format!("was stopped, since it had not ended within {time:?} (`returner_timeout`)")
            }
        };
        format!("the returner '{}' {}.", returner.escape_debug(), session.job.all_secrets().redactor().text(&problem))
    }
}

fn send(session: &Arc<Session>, Parcel { returner: name, data }: Parcel) -> CallResult<()> {
    let record = [Value::Map(data.into_inner())];
    let is_built_in = natron_returners::NAMES.contains(&name.as_str());
    if crate::python::returner(session, &name, is_built_in, &record)? {
        return Ok(());
    }
    let opts = session.opts();
    let grains = session.grains();
    // Without pillar the result has to wait, since pillar may say where it goes. Unless the config does.
    let is_in_config = natron_returners::has_settings(&name, &opts);
    let pillar = match session.pillar() {
        Ok(pillar) => pillar,
        Err(_) if is_in_config => Map::new(),
        Err(error) => return Err(CallError::Failed(format!("its settings may be in pillar: {error}"))),
    };
    let returner = Returner::configure(&name, &[&opts, &grains, &pillar]);
    let returner = returner.ok_or_else(|| CallError::NotAvailable("it is not built in".to_owned()))?;
    returner.and_then(|returner| returner.send(&record)).map_err(CallError::Failed)
}

/// The mapping that Salt gives a returner.
fn describe(session: &Session, assignment: &Assignment, result: &JobResult) -> Redacted<Map> {
    let secrets = session.job.all_secrets();
    let call = secrets.redactor().redact(assignment.call.clone()).into_inner();
    let mut arguments = call.args;
    if !call.kwargs.is_empty() {
        arguments.push(Value::Map(call.kwargs));
    }
    let mut data = map! {
        "id" => &assignment.profile.id,
        "jid" => &assignment.jid,
        "fun" => call.function,
        "fun_args" => arguments,
        "return" => result.value.to_value(),
        "retcode" => result.retcode,
        "success" => result.status == JobStatus::Succeeded,
    };
    if let Some(metadata) = &assignment.metadata {
        data.insert("metadata", metadata);
    }
    if result.is_state_run {
        data.insert("out", "highstate");
    }
    if let Some(schedule) = assignment.local_job.as_ref().and_then(|job| job.schedule.as_ref()) {
        data.insert("schedule", schedule);
    }
    if let Some(metadata) = assignment.local_job.as_ref().and_then(|job| job.metadata.clone()) {
        data.insert("metadata", metadata.into_inner());
    }
    secrets.redactor().redact(data)
}
