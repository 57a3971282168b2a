//! `schedule.copy` and `schedule.move`, which publish `schedule.add` to other minions.

use std::sync::Arc;

use natron_model::{Call, CallResult, Functions, Registry, Returned, arguments};
use natron_value::{Map, Value};

use super::access::{self, Manner};
use super::jobs::in_pillar;
use super::{failure, job_in, success};
use crate::session::Session;

arguments! {
    /// Adds a scheduled job to other minions. The master's `peer` must let this minion call `schedule.add` on them.
    struct CopyJob for "schedule.copy" {
        /// The job.
        name: String,
        /// A glob of the minions.
        target: String,
        /// Whether to only tell what would happen.
        test: bool = false,
    }

    /// Like `schedule.copy`, and then deletes the job here if all of those minions have taken it.
    struct MoveJob for "schedule.move" {
        /// The job.
        name: String,
        /// A glob of the minions.
        target: String,
        /// Whether to only tell what would happen.
        test: bool = false,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(copy).add(move_job);
}

fn copy(session: &Arc<Session>, CopyJob { name, target, test }: CopyJob) -> CallResult<Map> {
    let Some(job) = job_in(&access::survey(session)?.0.all(), &name) else {
        return Ok(failure(format!("Job {name} does not exist.")));
    };
    if test {
        return Ok(success(format!("Job: {name} would be copied from schedule.")));
    }
    let handover = hand_over(session, &name, job, &target)?;
    Ok(handover.report(format!("Copied Job {name} from schedule to minion(s).")))
}

fn move_job(session: &Arc<Session>, MoveJob { name, target, test }: MoveJob) -> CallResult<Map> {
    let (survey, has_daemon) = access::survey(session)?;
    if job_in(&survey.pillar, &name).is_some() {
        return Ok(failure(in_pillar("move", &name)));
    }
    let Some(job) = job_in(&survey.own, &name) else { return Ok(failure(format!("Job {name} does not exist."))) };
    if !has_daemon {
        return Ok(failure(access::NO_DAEMON.to_owned()));
    }
    if test {
        return Ok(success(format!("Job: {name} would be moved from schedule.")));
    }
    let handover = hand_over(session, &name, job, &target)?;
    if handover.problem.is_none() {
        access::set(session, &name, None, Manner { test, persist: true, offline: true })?;
    }
    Ok(handover.report(format!("Moved Job {name} from schedule.")))
}

struct Handover {
    /// The minions that now have the job.
    takers: Vec<String>,
    problem: Option<String>,
}

impl Handover {
    fn report(self, done: String) -> Map {
        let mut report = self.problem.map_or_else(|| success(done), failure);
        report.insert("minions", self.takers);
        report
    }
}

fn hand_over(session: &Session, name: &str, mut job: Map, target: &str) -> CallResult<Handover> {
    if let Some(args) = job.remove("args") {
        job.insert("job_args", args.one_or_many().to_vec());
    }
    if let Some(kwargs) = job.remove("kwargs") {
        job.insert("job_kwargs", kwargs);
    }
    // As a keyword, since a name with `=` in it would be taken for one.
    job.insert("name", name);
    job.insert("__kwarg__", true);
    let publish = Call::new("publish.publish").arg(target).arg("schedule.add").arg(vec![Value::from(job)]);
    let Returned { value: answers, retcode } = session.call(&publish)?;

    let mut takers = Vec::new();
    let mut refusals = Vec::new();
    for (minion, answer) in answers.as_map().into_iter().flatten() {
        if answer.get("result") == Some(&true.into()) {
            takers.push(minion.to_string());
        } else {
            refusals.push(format!("{minion}: {}", answer.get("comment").unwrap_or(answer)));
        }
    }
    let problem = if !refusals.is_empty() {
        Some(format!("Not all minions have taken the job.\n{}", refusals.join("\n")))
    } else if takers.is_empty() {
        Some("no servers answered the published schedule.add command".to_owned())
    } else {
        (retcode != 0).then(|| "Not all minions have answered, and those may still take the job.".to_owned())
    };
    Ok(Handover { takers, problem })
}
