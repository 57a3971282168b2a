//! Asking a connected minion the read-only calls that have no recorded answer.
//!
//! Each call is an ordinary job of the user who asked for the review. So that user's rules decide, the history shows
//! it, and a minion of any release can answer.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use natron_jobs::{FullResult, Order};
use natron_model::target::{Target, TargetKind};
use natron_model::{Answer, Call, Jid, MinionId, Secrecy};
use natron_secrets::Secrets;
use natron_value::Value;

use crate::Master;
use crate::access::User;
use crate::submission::{gather, submit};

/// For one minion. The review is repeated after each answer.
const MOST_CALLS: usize = 500;
const OTHERS_READ: u32 = 0o004;
const OTHERS_ENTER: u32 = 0o001;

/// In whose name minions are asked.
#[derive(Clone)]
pub struct Asker {
    pub user: User,
    /// The orchestrations that the review is a step of.
    pub parents: Vec<Jid>,
}

/// The questions put to one minion.
pub struct Questions {
    master: Arc<Master>,
    asker: Asker,
    minion: MinionId,
    tried: HashSet<Call>,
    /// Set once the minion has failed to return, so that nobody waits for it again.
    is_away: bool,
}

impl Questions {
    /// `None` if the minion cannot be asked.
    pub async fn of(master: &Arc<Master>, asker: Asker, minion: &MinionId) -> anyhow::Result<Option<Questions>> {
        let id = minion.clone();
        let is_connected = master.ledger.read(move |ledger| ledger.fleet.is_connected(&id)).await?;
        // A list target would take such an id for several.
        let is_listable = !minion.as_str().contains(',');
        let minion = minion.clone();
        let questions = Questions { master: master.clone(), asker, minion, tried: HashSet::new(), is_away: false };
        Ok((is_connected && is_listable).then_some(questions))
    }

    /// The answers to those of `calls` that may be asked. `known` has the secrets of the minion's pillar and config.
    pub async fn answers(&mut self, calls: Vec<Call>, known: &Secrets) -> Vec<Answer> {
        let mut answers = Vec::new();
        for call in calls {
            let is_new = self.tried.len() < MOST_CALLS && self.tried.insert(call.clone());
            if is_new && self.is_harmless(&call, known).await {
                answers.extend(self.ask(call.clone()).await.map(|value| Answer::new(call, Ok(value))));
            }
        }
        answers
    }

    /// A job is stored with its result. And a secret in the arguments may be one that the minion is not yet to have.
    async fn is_harmless(&mut self, call: &Call, known: &Secrets) -> bool {
        let nature = natron_catalogue::nature(&call.function);
        // The answer is taken to be text, which the arguments' names may mark as a secret.
        let expected = if nature.returns_named_value || nature.returns_file_text { "text".into() } else { Value::Null };
        let mut trial = [Answer::new(call.clone(), Ok(expected))];
        natron_review::mark_secret_answers(&mut trial, known.clone(), None);
        if !nature.read_only || nature.secrecy != Secrecy::Ordinary || trial[0].is_secret {
            return false;
        }
        let path = call.args.first().or(call.kwargs.get("path")).or(call.kwargs.get("file_name"));
        !nature.returns_file_text
            || self.is_public(path.and_then(Value::as_str).unwrap_or_default()).await == Some(true)
    }

    /// Whether every user of the minion can read a file.
    async fn is_public(&mut self, path: &str) -> Option<bool> {
        let allows = |mode: &Value, bit: u32| Some(u32::from_str_radix(mode.as_str()?, 8).ok()? & bit != 0);
        let stats = self.ask(Call::new("file.stats").arg(Some(path).filter(|path| path.starts_with('/'))?)).await?;
        let mut is_public = allows(stats.get("mode")?, OTHERS_READ)?;
        let mut folders = Path::new(stats.get("target")?.as_str()?).ancestors().skip(1).take(MOST_CALLS);
        while is_public && let Some(folder) = folders.next().filter(|folder| folder.parent().is_some()) {
            is_public = allows(&self.ask(Call::new("file.get_mode").arg(folder.to_owned())).await?, OTHERS_ENTER)?;
        }
        Some(is_public)
    }

    /// `None` if the user may not ask this, or the call failed, or its result holds a secret.
    async fn ask(&mut self, call: Call) -> Option<Value> {
        if self.is_away {
            return None;
        }
        let Asker { user, parents } = &self.asker;
        let target = Target::new(TargetKind::List, self.minion.as_str());
        let order = Order { parents: parents.clone(), ..Order::new(target, call, user.name()) };
        let (jid, minions, follower) = submit(&self.master, user, order, None).await.ok()??;
        let results = gather(&self.master, &jid, minions, follower, |_, result| result).await.ok()?;
        let (_, result): (_, FullResult) = results.into_iter().next()?;
        self.is_away = !result.redacted.status.has_returned();
        let is_usable = result.redacted.retcode == 0 && !result.redacted.withholds_secrets;
        is_usable.then(|| result.into_clear().into_value())
    }
}
