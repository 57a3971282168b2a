//! The order in which jobs that were held for a minion run on it: one at a time, oldest first.

use std::collections::{BTreeMap, HashMap};

use natron_jobs::Order;
use natron_model::{Jid, MinionId};

/// How a job stands to the older ones of its minions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queueing {
    /// It has `--deliver-within`, and waits for every older job that has.
    Held {
        /// Whether it is a state run that is due on all of its minions.
        holds_up_state_runs: bool,
    },
    /// It waits for the held state runs, which would otherwise undo its work.
    StateRun,
    Never,
}

impl Queueing {
    pub fn of(order: &Order) -> Queueing {
        let function = order.call.function.as_str();
        let is_state_run = applies_states(function);
        match order.rollout.deliver_within {
            _ if natron_catalogue::nature(function).controls_jobs => Queueing::Never,
            Some(_) => Queueing::Held { holds_up_state_runs: is_state_run && !order.rollout.is_gradual() },
            None if is_state_run => Queueing::StateRun,
            None => Queueing::Never,
        }
    }

    pub fn is_held(self) -> bool {
        matches!(self, Queueing::Held { .. })
    }
}

pub fn applies_states(function: &str) -> bool {
    let nature = natron_catalogue::nature(function);
    nature.runs_states && !nature.is_dry_run
}

/// The held jobs that have yet to end on each minion, whichever master delivers them.
#[derive(Default)]
pub struct Backlog(HashMap<MinionId, BTreeMap<Jid, Queueing>>);

impl Backlog {
    pub fn add(&mut self, jid: &Jid, queueing: Queueing, minions: impl Iterator<Item = MinionId>) {
        if queueing.is_held() {
            minions.for_each(|minion| _ = self.0.entry(minion).or_default().insert(jid.clone(), queueing));
        }
    }

    pub fn remove(&mut self, jid: &Jid, minion: &MinionId) {
        self.retain(minion, |other| other != jid);
    }

    pub fn retain(&mut self, minion: &MinionId, is_kept: impl Fn(&Jid) -> bool) {
        if let Some(jobs) = self.0.get_mut(minion) {
            jobs.retain(|jid, _| is_kept(jid));
            if jobs.is_empty() {
                self.0.remove(minion);
            }
        }
    }

    pub fn remove_everywhere(&mut self, jid: &Jid) {
        self.0.retain(|_, jobs| {
            jobs.remove(jid);
            !jobs.is_empty()
        });
    }

    pub fn must_wait(&self, jid: &Jid, queueing: Queueing, minion: &MinionId) -> bool {
        let mut older = self.0.get(minion).into_iter().flat_map(|jobs| jobs.range(..jid));
        match queueing {
            Queueing::Held { .. } => older.next().is_some(),
            Queueing::StateRun => older.any(|(_, its)| *its == Queueing::Held { holds_up_state_runs: true }),
            Queueing::Never => false,
        }
    }
}
