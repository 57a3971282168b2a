//! Compiling a minion's pillar. Its templates run on the master, so they see the master's config.

use natron_bus::minion::MinionReport;
use natron_model::provenance::{Provenance, Question};
use natron_model::{Answer, Diagnostics, Facts, MinionId, Moment, PillarRequest};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::TaskFiles;
use super::tasks::{ExplainWork, PillarWork};
use crate::Master;
use crate::pinned::{PillarTrees, Pinned};
use crate::vault::Policies;

/// What makes a later compile of a pillar come out like the first: its time and random numbers, and what its commands
/// gave. Those are not run again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replay {
    pub moment: Moment,
    pub answers: Vec<Answer>,
}

/// Compiles one minion's pillar for any grains, so that only the grains can make a difference between the results.
pub struct PillarCompiler<'a> {
    master: &'a Master,
    trees: PillarTrees,
    facts: Facts,
    request: PillarRequest,
    /// `None` before the first compile.
    replay: Option<Replay>,
    /// What the compile may read in Vault. `None` goes by the grains that it is given.
    policies: Option<Policies>,
}

impl<'a> PillarCompiler<'a> {
    pub async fn new(
        master: &'a Master,
        pinned: &Pinned,
        report: &MinionReport,
        request: PillarRequest,
    ) -> Result<PillarCompiler<'a>, Diagnostics> {
        let trees = pinned.pillar(master).await?;
        let (facts, request) = pillar_task(master, report, request, &trees.overridden);
        Ok(PillarCompiler { master, trees, facts, request, replay: None, policies: None })
    }

    /// Keeps the grains that a minion claims from choosing what the compiles may read in Vault.
    pub async fn use_policies_of(&mut self, minion: &MinionId, claimed: &Map) {
        self.policies = Some(Policies::of_minion(self.master, Some(&self.trees), minion, claimed).await);
    }

    /// It trusts the grains. For a minion's own claims, use [`crate::approval::pillar`].
    pub async fn compile(&mut self, grains: &Map) -> Result<Map, Diagnostics> {
        let facts = Facts { grains: grains.clone(), ..self.facts.clone() };
        let replay = self.replay();
        let moment = replay.moment;
        let work = PillarWork(self.request.clone(), replay);
        let policies = match self.policies.clone() {
            Some(policies) => policies,
            None => {
                let id = facts.opts.get("id").map(Value::to_string).unwrap_or_default();
                Policies::for_grains(self.master, &self.trees, &id, grains).await
            }
        };
        let files = TaskFiles::of_pillar(self.trees.clone(), policies);
        let (pillar, answers) = self.master.workers.run(files, facts, work).await?;
        self.replay.get_or_insert(Replay { moment, answers });
        Ok(pillar)
    }

    pub fn replay(&self) -> Replay {
        self.replay.clone().unwrap_or_else(|| Replay { moment: Moment::now(), answers: Vec::new() })
    }
}

/// The pillar that the minion of `report` would have with `grains`, which are trusted.
pub async fn pillar_for_grains(
    master: &Master,
    pinned: &Pinned,
    report: &MinionReport,
    request: PillarRequest,
    grains: &Map,
) -> Result<Map, Diagnostics> {
    PillarCompiler::new(master, pinned, report, request).await?.compile(grains).await
}

/// The pillar that chooses a minion's policies in Vault. It leaves out the `ext_pillar` that needs them.
pub async fn pillar_for_policies(
    master: &Master,
    trees: PillarTrees,
    report: &MinionReport,
    policies: Policies,
) -> Result<Map, Diagnostics> {
    let (mut facts, request) = pillar_task(master, report, PillarRequest::default(), &trees.overridden);
    let excluded = facts.opts.get("exclude_ext_pillar").into_iter().flat_map(Value::one_or_many).cloned();
    let excluded: Value = excluded.filter(|kind| !kind.is_null()).chain(["vault".into()]).collect();
    facts.opts.insert("exclude_ext_pillar", excluded);
    let work = PillarWork(request, Replay { moment: Moment::now(), answers: Vec::new() });
    Ok(master.workers.run(TaskFiles::of_pillar(trees, policies), facts, work).await?.0)
}

/// Where a key of a minion's pillar came from, which is not for that minion's eyes.
pub async fn explain_pillar(
    master: &Master,
    pinned: &Pinned,
    minion: &MinionId,
    report: &MinionReport,
    request: PillarRequest,
    mut question: Question,
    replay: Replay,
) -> Result<Provenance, Diagnostics> {
    question.secret_keys.extend_from_slice(&master.config.common.secret_keys);
    let trees = pinned.pillar(master).await?;
    let (facts, request) = pillar_task(master, report, request, &trees.overridden);
    let policies = Policies::of_minion(master, Some(&trees), minion, &report.grains).await;
    master.workers.run(TaskFiles::of_pillar(trees, policies), facts, ExplainWork(request, question, replay)).await
}

pub fn pillar_task(
    master: &Master,
    report: &MinionReport,
    mut request: PillarRequest,
    overridden: &[String],
) -> (Facts, PillarRequest) {
    let mut opts = natron_vault::without_credentials(master.config.common.opts.clone());
    opts.insert("id", report.opts.get("id"));
    opts.insert("__cli", "salt-master");
    if report.opts.get("pillarenv_from_saltenv").is_some_and(Value::is_truthy) {
        request.pillarenv = request.pillarenv.or(request.saltenv.clone());
    }
    (Facts { grains: report.grains.clone(), pillar: Map::new(), opts, overridden: overridden.to_vec() }, request)
}
