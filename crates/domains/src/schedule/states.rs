//! `schedule.present`, `absent`, `enabled` and `disabled`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::{Call, CallResult, Keywords, arguments};
use natron_value::{Map, Value, map};

use super::job::{ChangeJob, JobChange, ScheduledJob, check};

arguments! {
    /// Has a job in the minion's schedule.
    pub struct Present for "schedule.present" {
        /// The job.
        name: String,
        /// Whether a change outlasts a restart of the daemon.
        persist: bool = true,
        /// Whether to save a change for the daemon's next start if it is not running.
        offline: bool = false,
        /// As for the function `schedule.build_schedule_item`: `function`, `job_args`, `seconds`, `cron` and so on.
        job: Keywords,
    }

    /// Keeps a job out of the minion's schedule.
    pub struct Absent for "schedule.absent" {
        /// The job.
        name: String,
        /// Whether a change outlasts a restart of the daemon.
        persist: bool = true,
        /// Whether to save a change for the daemon's next start if it is not running.
        offline: bool = false,
    }

    /// Has a scheduled job switched on. As in Salt, it reports no changes.
    pub struct Enabled for "schedule.enabled" {
        /// The job.
        name: String,
        /// Whether a change outlasts a restart of the daemon.
        persist: bool = true,
        /// Whether to save a change for the daemon's next start if it is not running.
        offline: bool = false,
    }

    /// Has a scheduled job switched off. As in Salt, it reports no changes.
    pub struct Disabled for "schedule.disabled" {
        /// The job.
        name: String,
        /// Whether a change outlasts a restart of the daemon.
        persist: bool = true,
        /// Whether to save a change for the daemon's next start if it is not running.
        offline: bool = false,
    }
}

/// What all four states are given.
struct Request {
    job: ScheduledJob,
    persist: bool,
    offline: bool,
}

impl Request {
    /// Adds the action, unless it is sure to be refused.
    fn plan<'a>(
        &self,
        state: Observer<'a>,
        proposal: Proposal<'a>,
        change: JobChange,
        outcome: Option<Map>,
    ) -> CallResult<Proposal<'a>> {
        let found = self.job.inspect(state.minion)?;
        let has = |key| found.get(key).is_some_and(Value::is_truthy);
        // Deleting the minion's own job would only uncover the pillar's.
        let obstacle = if has("pillar") && (!has("own") || outcome.is_none()) {
            Some(format!("Job {} is in pillar, and can only be changed there", self.job.0))
        } else if !has("daemon") && !self.offline && !state.expects_unknown_changes() {
            Some("The minion's daemon is not running. With 'offline: True' the change waits for its start".to_owned())
        } else {
            None
        };
        let action = ChangeJob { job: self.job.clone(), change, outcome, persist: self.persist, offline: self.offline };
        Ok(proposal.then(action).blocked_by(obstacle))
    }
}

pub fn present(state: Observer<'_>, Present { name, persist, offline, job: arguments }: Present) -> Planned<'_> {
    let arguments = arguments.0;
    let build = Call { kwargs: arguments.clone(), ..Call::new("schedule.build_schedule_item").arg(&name) };
    if let Some(signature) = state.minion.signature(&build.function) {
        signature.bind(&build.args, &build.kwargs)?.refuse_unknown(|_| true)?;
    }
    let built = state.minion.query(&build)?;
    check(&built)?;
    let wanted = built.as_map().cloned().unwrap_or_default();

    let request = Request { job: ScheduledJob(name.clone()), persist, offline };
    let proposal = state.propose(|state| {
        let (change, changes, preview, done) = match state.current(&request.job)? {
            Some(old) if old == wanted => return Ok(Proposal::nothing(format!("Job {name} in correct state"))),
            Some(old) => (
                JobChange::Modify(arguments.clone()),
                map! { &name => map! { "old" => old, "new" => wanted.clone() } },
                format!("Job: {name} would be modified in schedule."),
                format!("Modifying job {name} in schedule"),
            ),
            None => (
                JobChange::Add(arguments.clone()),
                map! { &name => "added" },
                format!("Job: {name} would be added to schedule."),
                format!("Adding new job {name} to schedule"),
            ),
        };
        let proposal = Proposal::new(Outcome::changed(preview, changes.clone()), Outcome::changed(done, changes));
        request.plan(state, proposal, change, Some(wanted.clone()))
    });
    Ok(proposal.about(&request.job))
}

pub fn absent(state: Observer<'_>, Absent { name, persist, offline }: Absent) -> Planned<'_> {
    let request = Request { job: ScheduledJob(name.clone()), persist, offline };
    let proposal = state.propose(|state| {
        if state.current(&request.job)?.is_none() {
            return Ok(not_present(&name));
        }
        let preview = Outcome::unchanged(format!("Job: {name} would be deleted from schedule."));
        let done = Outcome::changed(format!("Removed job {name} from schedule"), map! { &name => "removed" });
        request.plan(state, Proposal::new(preview, done), JobChange::Delete, None)
    });
    Ok(proposal.about(&request.job))
}

pub fn enabled(state: Observer<'_>, Enabled { name, persist, offline }: Enabled) -> Planned<'_> {
    switch(state, &Request { job: ScheduledJob(name), persist, offline }, true)
}

pub fn disabled(state: Observer<'_>, Disabled { name, persist, offline }: Disabled) -> Planned<'_> {
    switch(state, &Request { job: ScheduledJob(name), persist, offline }, false)
}

fn switch<'a>(state: Observer<'a>, request: &Request, enabled: bool) -> Planned<'a> {
    let name = &request.job.0;
    let (wanted, done) = if enabled { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
    let proposal = state.propose(|state| {
        let Some(mut entry) = state.current(&request.job)? else {
            let proposal = not_present(name);
            return Ok(if enabled { proposal.warn("There is no such job to enable") } else { proposal });
        };
        let preview = Outcome::unchanged(format!("Job: {name} would be {wanted} in schedule."));
        let proposal = Proposal::new(preview, Outcome::unchanged(format!("{done} job {name} from schedule")));
        if entry.insert("enabled", enabled) == Some(enabled.into()) {
            return Ok(proposal);
        }
        request.plan(state, proposal, if enabled { JobChange::Enable } else { JobChange::Disable }, Some(entry))
    });
    Ok(proposal.about(&request.job))
}

fn not_present<'a>(name: &str) -> Proposal<'a> {
    Proposal::nothing(format!("Job {name} not present in schedule"))
}
