//! Asking systemd once for a state's service and for those of the states after it.
//!
//! The answers count only while the run has done nothing to the host, and only for a moment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use natron_engine::Observer;
use natron_host::{HostResult, View};

use crate::service::systemd::{self, Unit, UnitStatus, many};

const MOST_AT_ONCE: usize = 32;
/// A service can end by itself, so an older answer is not used.
const FRESH_FOR: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Lookahead {
    /// The run's units in their order, each with whether a state asks if it starts at boot.
    units: Option<IndexMap<Unit, bool>>,
    answers: Option<Answers>,
    /// The host's count of activity when the last state asked.
    last_activity: Option<u64>,
}

struct Answers {
    asked: Instant,
    activity: u64,
    statuses: HashMap<Unit, UnitStatus>,
    enablements: HashMap<Unit, bool>,
}

/// For the start of a state.
pub(super) fn status(state: Observer<'_>, unit: &Unit) -> HostResult<UnitStatus> {
    let known = state.scratch(|ahead: &mut Lookahead| ahead.status(state, unit));
    known.map_or_else(|| unit.status(state.view), Ok)
}

/// Like [`Unit::boots_as`].
pub(super) fn boots_as(state: Observer<'_>, unit: &Unit, enabled: bool) -> HostResult<bool> {
    let known = state.scratch(|ahead: &mut Lookahead| ahead.valid_answers(state.view)?.enablements.get(unit).copied());
    known.map_or_else(|| unit.boots_as(state.view, enabled), |is_enabled| Ok(is_enabled == enabled))
}

impl Lookahead {
    fn valid_answers(&self, view: &View) -> Option<&Answers> {
        let is_valid =
            |answers: &&Answers| answers.activity == view.activity_count() && answers.asked.elapsed() < FRESH_FOR;
        self.answers.as_ref().filter(is_valid)
    }

    fn status(&mut self, state: Observer<'_>, unit: &Unit) -> Option<UnitStatus> {
        let view = state.view;
        let activity = view.activity_count();
        // In a run that keeps changing things, the answers for later states would be thrown away.
        let is_quiet = self.last_activity.replace(activity).is_none_or(|earlier| earlier == activity);
        if !systemd::is_booted(view) || view.runas().is_some() {
            return None;
        }
        if self.valid_answers(view).is_none_or(|answers| !answers.statuses.contains_key(unit)) {
            let units = self.units.get_or_insert_with(|| units_of(state));
            let upcoming = units[units.get_index_of(unit)?..].iter().take(if is_quiet { MOST_AT_ONCE } else { 1 });
            self.answers = Some(Answers::ask(view, &upcoming.collect::<Vec<_>>()));
        }
        self.answers.as_ref()?.statuses.get(unit).cloned()
    }
}

impl Answers {
    /// Both questions are put at the same time, since each is mostly the start of a process.
    fn ask(view: &View, units: &[(&Unit, &bool)]) -> Answers {
        let asked = Instant::now();
        let activity = view.activity_count();
        let all: Vec<_> = units.iter().map(|(unit, _)| *unit).collect();
        let at_boot: Vec<_> = units.iter().filter(|(_, asks)| **asks).map(|(unit, _)| *unit).collect();
        std::thread::scope(|scope| {
            let enablements = std::thread::Builder::new().spawn_scoped(scope, || many::enablements(view, &at_boot));
            let statuses = many::statuses(view, &all);
            let enablements = enablements.ok().and_then(|thread| thread.join().ok()).unwrap_or_default();
            Answers { asked, activity, statuses, enablements }
        })
    }
}

fn units_of(state: Observer<'_>) -> IndexMap<Unit, bool> {
    let mut units = IndexMap::new();
    for chunk in state.chunks().iter().filter(|chunk| chunk.module == "service") {
        let unit = chunk.name.as_str().and_then(|name| Unit::named(name).ok());
        let Some(unit) = unit.filter(|unit| !unit.is_template()) else { continue };
        let has_enable = chunk.args.get("enable").is_some_and(|enable| !enable.is_null());
        *units.entry(unit).or_default() |= has_enable || matches!(chunk.function.as_str(), "enabled" | "disabled");
    }
    units
}
