//! Giving a job's result to returners. The job is over by then, so what becomes of them is only logged.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use natron_jobs::JobResult;
use natron_model::{FromArgument, JobStatus, Minion};
use natron_value::{Map, Value, map};

use crate::job::Assignment;
use crate::session::Session;

/// The default of `returner_timeout`.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each has a process of its own.
const MOST_RETURNERS: usize = 16;
/// A returner may render templates.
const STACK_BYTES: usize = 8 << 20;

/// Runs all of the job's returners side by side. One that is still at work on return ends with this process.
pub fn deliver(session: &Arc<Session>, assignment: &Assignment, result: &JobResult) {
    let mut awaited: BTreeSet<&str> = assignment.returners.iter().map(String::as_str).collect();
    if awaited.is_empty() {
        return;
    }
    let jid = &assignment.jid;
    if awaited.len() > MOST_RETURNERS {
        return tracing::error!("job {jid}: no returner gets the result, since the limit is {MOST_RETURNERS} of them");
    }
    let report = |name: &str, problem: &str| {
        let problem = session.job.all_secrets().redactor().text(problem);
        tracing::error!("job {jid}: the returner '{}' {problem}", name.escape_debug());
    };

    let data = describe(session, assignment, result);
    let (sender, outcomes) = mpsc::channel();
    awaited.retain(|name| {
        let session = session.clone();
        let data = data.clone();
        let sender = sender.clone();
        let own_name = (*name).to_owned();
        let work = move || {
            let outcome = crate::python::returner(&session, &own_name, &data);
            let _ = sender.send((own_name, outcome));
        };
        let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
        started.inspect_err(|error| report(name, &format!("could not be started: {error}"))).is_ok()
    });
    drop(sender);

    let configured = session.opts().get("returner_timeout").cloned();
    let patience = configured.and_then(|seconds| Duration::from_value(seconds).ok()).unwrap_or(PATIENCE);
    let started = Instant::now();
    while let Ok((name, outcome)) = outcomes.recv_timeout(patience.saturating_sub(started.elapsed())) {
        awaited.remove(name.as_str());
        if let Err(error) = outcome {
            report(&name, &format!("failed: {error}"));
        }
    }
    for name in awaited {
        report(name, &format!("was stopped, since it had not ended within {patience:?} (`returner_timeout`)"));
    }
}

/// The mapping that Salt gives a returner.
fn describe(session: &Session, assignment: &Assignment, result: &JobResult) -> Map {
    let call = session.job.all_secrets().redactor().redact(assignment.call.clone()).into_inner();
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
    data
}
