//! A user's rules with their targets resolved: which minions, jobs and events they may see.
//!
//! A result may be read by whoever could have got it themselves, by making the same call on the same minion.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_config::{Rule, Subject};
use natron_model::target::{KnownMinion, Matcher};
use natron_model::{Call, Jid, MinionId};
use natron_store::{JobRecord, StoreError};
use natron_value::{Map, Value};

use super::{MasterFunction, User};
use crate::events::Event;
use crate::{Master, targeting};

/// How long a stream of events goes by one look at grains and pillar.
const FRESH_FOR: Duration = Duration::from_secs(10);

pub struct Rights {
    user: User,
    rules: Vec<(Arc<Rule>, Reach)>,
}

enum Reach {
    All,
    /// It also holds for a minion whose key is not accepted.
    ById(Arc<Matcher>),
    These(HashSet<MinionId>),
}

impl Reach {
    fn has(&self, minion: &MinionId) -> bool {
        match self {
            Reach::All => true,
            Reach::ById(matcher) => {
                matcher.matches(&KnownMinion { id: minion.clone(), grains: Map::new(), pillar: Map::new() })
            }
            Reach::These(minions) => minions.contains(minion),
        }
    }
}

impl Rights {
    pub(super) async fn resolve(
        master: &Arc<Master>,
        user: &User,
        is_wanted: impl Fn(&Rule) -> bool,
    ) -> anyhow::Result<Rights> {
        let wanted: Vec<_> = user.rules().filter(|rule| !user.is_unlimited() && is_wanted(rule)).cloned().collect();
        let mut rules = Vec::new();
        for rule in wanted {
            let reach = match &rule.subject {
                Subject::Master(_) => continue,
                Subject::AllMinions => Reach::All,
                Subject::Minions(matcher) if matcher.reads_grains() || matcher.reads_pillar() => {
                    Reach::These(targeting::resolve(master, matcher).await?.matched.into_iter().collect())
                }
                Subject::Minions(matcher) => Reach::ById(matcher.clone()),
            };
            rules.push((rule, reach));
        }
        Ok(Rights { user: user.clone(), rules })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rules.is_empty() && !self.reaches_all()
    }

    fn reaches_all(&self) -> bool {
        self.user.is_unlimited() || self.user.knows_all_minions
    }

    /// Whether the user may know of it, and have its key.
    pub fn reaches(&self, minion: &MinionId) -> bool {
        self.reaches_all() || self.rules.iter().any(|(_, reach)| reach.has(minion))
    }

    /// As in Salt, one rule must cover all of the minions. Each function of a compound command needs such a rule.
    pub(super) fn may_run<'a>(&self, call: &Call, minions: impl Iterator<Item = &'a MinionId> + Clone) -> bool {
        let is_allowed = |part: &Call| {
            let mut allowing = self.rules.iter().filter(|(rule, _)| rule.allows(&part.function, part));
            allowing.any(|(_, reach)| minions.clone().all(|minion| reach.has(minion)))
        };
        self.user.is_unlimited() || call.parts().iter().all(is_allowed)
    }

    /// Whether the user may read what this call gave on the minion.
    pub fn may_read(&self, call: &Call, minion: &MinionId) -> bool {
        self.may_run(call, [minion].into_iter())
    }

    /// All of a job or nothing, since a part could pass for a success. Blocks on the store.
    pub fn may_read_job(&self, master: &Master, job: &JobRecord) -> Result<bool, StoreError> {
        let call = &job.order.call;
        if self.user.is_unlimited() {
            return Ok(true);
        }
        // An orchestration's result holds those of its jobs, which were within the rights of whoever started it.
        if let Some(runner) = call.function.strip_prefix("runner.") {
            let call = Call { function: runner.to_owned(), ..call.clone() };
            return Ok(job.order.user == self.user.name() && self.user.may_call(MasterFunction::Runner, &call));
        }
        if !self.may_run(call, [].into_iter()) {
            return Ok(false);
        }
        Ok(self.may_run(call, master.store.standings(&job.jid)?.iter().map(|(minion, _)| minion)))
    }

    /// A job, if it is kept. It fails if the user may not read it. Blocks on the store.
    pub fn find_job(&self, master: &Master, jid: &Jid) -> anyhow::Result<Option<JobRecord>> {
        match master.store.job(jid)? {
            Some(job) if !self.may_read_job(master, &job)? => {
                Err(self.user.refusal(format_args!("read the job {jid}, which they could not have run")).into())
            }
            found => Ok(found),
        }
    }

    /// `None` for an event that is not about certain minions.
    fn may_read_event(&self, Event { tag, data }: &Event) -> Option<bool> {
        let id = |value: &Value| value.as_str()?.parse::<MinionId>().ok();
        let minion = || id(data.get("id")?);
        Some(match tag.split('/').collect::<Vec<_>>()[..] {
            ["salt", "job", _, "new"] => {
                let minions = data.get("minions")?.as_list()?.iter().map(id).collect::<Option<Vec<_>>>()?;
                self.may_run(&call_of(data, "arg")?, minions.iter())
            }
            ["salt", "job", _, "ret", _] | ["natron", "job", _, "missing", _] => {
                self.may_run(&call_of(data, "fun_args")?, [minion()?].iter())
            }
            ["natron", "drift", ..] => self.may_read(&Call::new("state.drift"), &minion()?),
            ["salt", "auth" | "key"] | ["salt", "minion", _, "start"] => self.reaches(&minion()?),
            // What a minion sends can come from any of its jobs.
            _ if tag.starts_with("salt/beacon/") || data.get_str("cmd") == Some("_minion_event") => {
                let minion = minion()?;
                self.rules.iter().any(|(rule, reach)| rule.allows_anything() && reach.has(&minion))
            }
            ["salt", "run" | "wheel", _, "new" | "ret"] => data.get_str("user") == Some(self.user.name()),
            _ => return None,
        })
    }
}

fn call_of(data: &Map, arguments: &str) -> Option<Call> {
    Some(Call::from_listed(data.get_str("fun")?, data.get(arguments)?.as_list()?.to_vec()))
}

/// Picks a user's events from a stream, which may outlast what grains and pillar said at its start.
pub struct EventFilter {
    rights: Rights,
    resolved: Instant,
}

impl EventFilter {
    pub async fn new(master: &Arc<Master>, user: &User) -> anyhow::Result<EventFilter> {
        Ok(EventFilter { rights: user.rights(master).await?, resolved: Instant::now() })
    }

    pub async fn passes(&mut self, master: &Arc<Master>, event: &Event) -> anyhow::Result<bool> {
        if self.resolved.elapsed() > FRESH_FOR {
            *self = EventFilter::new(master, &self.rights.user).await?;
        }
        Ok(self.rights.user.is_unlimited() || self.rights.may_read_event(event) == Some(true))
    }
}
