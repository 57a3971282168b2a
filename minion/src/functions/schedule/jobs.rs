//! The functions that add, change and remove scheduled jobs. A job in pillar can only be changed there.

use std::sync::Arc;

use natron_model::{CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, map};

use super::access::{self, Manner};
use super::item::Item;
use super::{failure, is_job, job_in, report};
use crate::session::Session;

/// Declares functions that change the schedule, each with the arguments of a [`Manner`] after its own.
macro_rules! changes {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($own:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            $(#[nature $nature])?
            struct $name for $function {
                $($own)*
                /// Whether to only tell what would happen.
                test: bool = false,
                /// Whether the change outlasts a restart of the daemon.
                persist: bool = true,
                /// Whether to save the change for the daemon's next start if it is not running.
                offline: bool = false,
            }
        }

        impl $name {
            fn manner(&self) -> Manner {
                Manner { test: self.test, persist: self.persist, offline: self.offline }
            }
        }
    )*};
}

changes! {
    /// Adds a job to the schedule.
    #[nature(serves_states)]
    struct Add for "schedule.add" {
        /// The job.
        name: String,
        /// As for `schedule.build_schedule_item`.
        job: Keywords,
    }

    /// Replaces a scheduled job. Of the old one only `function` is kept, if none is given.
    #[nature(serves_states)]
    struct Modify for "schedule.modify" {
        /// The job.
        name: String,
        /// As for `schedule.build_schedule_item`.
        job: Keywords,
    }

    /// Removes a job from the schedule.
    #[nature(serves_states)]
    struct Delete for "schedule.delete" {
        /// The job.
        name: String,
    }

    /// Removes all jobs from the schedule. Those in pillar stay, and make it fail.
    struct Purge for "schedule.purge" {}

    /// Switches a scheduled job on.
    #[nature(serves_states)]
    struct EnableJob for "schedule.enable_job" {
        /// The job.
        name: String,
    }

    /// Switches a scheduled job off. A run that is under way goes on.
    #[nature(serves_states)]
    struct DisableJob for "schedule.disable_job" {
        /// The job.
        name: String,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(add).add(modify).add(delete).add(purge);
    registry.add(|session, args: EnableJob| switch(session, &args.name, true, args.manner()));
    registry.add(|session, args: DisableJob| switch(session, &args.name, false, args.manner()));
}

fn refusal(comment: String) -> CallResult<Map> {
    Ok(report(false, comment, Map::new()))
}

pub(super) fn in_pillar(verb: &str, name: &str) -> String {
    format!("Failed to {verb} job {name}: it is in pillar, and can only be changed there.")
}

fn add(session: &Arc<Session>, args: Add) -> CallResult<Map> {
    let manner = args.manner();
    let Add { name, job, .. } = args;
    let (survey, _) = access::survey(session)?;
    if job_in(&survey.all(), &name).is_some() {
        return refusal(format!("Job {name} already exists in schedule."));
    }
    let entry = match Item::of(&name, &job.0)?.into_entry(session) {
        Ok(entry) => entry,
        Err(reason) => return refusal(reason),
    };
    if manner.test {
        return Ok(report(true, format!("Job: {name} would be added to schedule."), Map::new()));
    }
    access::set(session, &name, Some(entry.into()), manner)?;
    Ok(report(true, format!("Added job: {name} to schedule."), map! { name => "added" }))
}

fn modify(session: &Arc<Session>, args: Modify) -> CallResult<Map> {
    let manner = args.manner();
    let Modify { name, job, .. } = args;
    let (survey, _) = access::survey(session)?;
    let Some(old) = job_in(&survey.all(), &name) else {
        return refusal(format!("Job {name} does not exist in schedule."));
    };
    let mut keywords = job.0;
    keywords.get_or_insert_with("function", || old.get("function").into());
    let new = match Item::of(&name, &keywords)?.into_entry(session) {
        Ok(new) => new,
        Err(reason) => return Ok(failure(reason)),
    };
    if new == old {
        return Ok(report(true, format!("Job {name} in correct state"), Map::new()));
    }
    if !survey.own.contains_key(&name) {
        return refusal(in_pillar("modify", &name));
    }
    let changes = map! { &name => map! { "old" => old, "new" => new.clone() } };
    if manner.test {
        return Ok(report(true, format!("Job: {name} would be modified in schedule."), changes));
    }
    access::set(session, &name, Some(new.into()), manner)?;
    Ok(report(true, format!("Modified job: {name} in schedule."), changes))
}

fn delete(session: &Arc<Session>, args: Delete) -> CallResult<Map> {
    let manner = args.manner();
    let Delete { name, .. } = args;
    let (survey, _) = access::survey(session)?;
    if job_in(&survey.all(), &name).is_none() {
        return refusal(format!("Job {name} does not exist."));
    }
    let mut changes = Map::new();
    if survey.own.contains_key(&name) && !manner.test {
        access::set(session, &name, None, manner)?;
        changes.insert(&name, "removed");
    }
    Ok(if survey.pillar.contains_key(&name) {
        report(false, in_pillar("delete", &name), changes)
    } else if manner.test {
        report(true, format!("Job: {name} would be deleted from schedule."), changes)
    } else {
        report(true, format!("Deleted Job {name} from schedule."), changes)
    })
}

fn purge(session: &Arc<Session>, args: Purge) -> CallResult<Map> {
    let manner = args.manner();
    let (survey, _) = access::survey(session)?;
    let names = |entries: &Map| -> Vec<String> {
        entries.iter().filter(|(_, entry)| is_job(entry)).map(|(name, _)| name.to_string()).collect()
    };
    let mut comments = Vec::new();
    let mut changes = Map::new();
    for name in names(&survey.own) {
        if manner.test {
            comments.push(format!("Job: {name} would be deleted from schedule."));
        } else {
            access::set(session, &name, None, manner)?;
            comments.push(format!("Deleted job: {name} from schedule."));
            changes.insert(name, "removed");
        }
    }
    let left = names(&survey.pillar);
    comments.extend(left.iter().map(|name| in_pillar("delete", name)));
    Ok(report(left.is_empty(), comments, changes))
}

fn switch(session: &Session, name: &str, enabled: bool, manner: Manner) -> CallResult<Map> {
    let (verb, done) = if enabled { ("enable", "Enabled") } else { ("disable", "Disabled") };
    let (survey, _) = access::survey(session)?;
    let Some(mut job) = job_in(&survey.all(), name) else { return refusal(format!("Job {name} does not exist.")) };
    let is_own = survey.own.contains_key(name);
    let was_enabled = job.insert("enabled", enabled);
    if !is_own && was_enabled != Some(Value::Bool(enabled)) {
        return refusal(in_pillar(verb, name));
    }
    if manner.test {
        return Ok(report(true, format!("Job: {name} would be {verb}d in schedule."), Map::new()));
    }
    if is_own {
        access::set(session, name, Some(job.into()), manner)?;
    }
    Ok(report(true, format!("{done} Job {name} in schedule."), map! { name => format!("{verb}d") }))
}
