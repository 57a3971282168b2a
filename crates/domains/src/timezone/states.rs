//! `timezone.system`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource};
use natron_host::fs::Links;
use natron_model::{CallResult, arguments};
use natron_value::Map;

use super::actions::{HardwareClockMode, SetHardwareClockToUtc, SetTimeZone, SystemTimeZone};
use super::client::{self, ADJTIME, LOCALTIME};
use crate::file::current_text;

arguments! {
    /// Sets the machine's time zone.
    #[nature(strict_arguments)]
    pub struct System for "timezone.system" {
        /// The zone, such as `Europe/Oslo`.
        name: String,
        /// Whether to make the hardware clock run on UTC. `False` leaves it as it is.
        utc: bool = true,
    }
}

pub fn system(state: Observer<'_>, System { name, utc }: System) -> Planned<'_> {
    let subjects = [SystemTimeZone.id()].into_iter().chain(utc.then(|| HardwareClockMode.id()));
    Ok(state.propose(|state| propose(state, &name, utc)).about_all(subjects))
}

fn current_zone(state: Observer<'_>) -> CallResult<Option<String>> {
    let Some(node) = state.disk().node(Path::new(LOCALTIME), Links::NoFollow)? else { return Ok(Some("UTC".into())) };
    match client::zone_of_link(&node.target) {
        Some(zone) => Ok(Some(zone)),
        None => client::current_zone(state.view),
    }
}

fn propose<'a>(state: Observer<'a>, name: &str, utc: bool) -> CallResult<Proposal<'a>> {
    let sets_zone = current_zone(state)?.as_deref() != Some(name);
    let sets_clock = utc && !client::says_utc(&current_text(state, ADJTIME)?);
    if !sets_zone && !sets_clock {
        let clock = if utc { format!(", UTC already set to {name}") } else { String::new() };
        return Ok(Proposal::nothing(format!("Timezone {name} already set{clock}")));
    }

    let mut previews = Vec::new();
    let mut comments = Vec::new();
    let mut changes = Map::new();
    let mut unknown_zone = None;
    if sets_zone {
        previews.push(format!("Timezone {name} needs to be set"));
        comments.push(format!("Set timezone {name}"));
        changes.insert("timezone", name);
        unknown_zone = client::zone_file(state.view, name).err().map(|error| error.to_string());
    }
    if sets_clock {
        previews.push("UTC needs to be set to True".to_owned());
        comments.push("Set UTC to True".to_owned());
    }
    let mut proposal = Proposal::pending(previews.join(", "), Map::new())
        .then_all(sets_zone.then(|| SetTimeZone(name.to_owned())))
        .blocked_by(unknown_zone);
    let clock = sets_clock.then(|| proposal.push(SetHardwareClockToUtc));
    Ok(proposal.done_with(move |applied| {
        match clock.filter(|clock| applied.was_applied(clock)).map(|clock| applied.output(clock)) {
            Some(Err(error)) => {
                return Ok(Outcome::failed(format!("Failed to set UTC to True: {error}")).with_changes(changes));
            }
            Some(Ok(())) => drop(changes.insert("utc", true)),
            None => applied.check()?,
        }
        Ok(Outcome::changed(comments.join(", "), changes))
    }))
}
