//! Compiling a minion's pillar. Its templates run on the master, so they see the master's config.

use natron_bus::minion::MinionReport;
use natron_model::provenance::{Provenance, Question};
use natron_model::{Answer, Diagnostics, Facts, Moment, PillarRequest};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::tasks::{ExplainWork, PillarWork};
use crate::Master;
use crate::pinned::{PillarTrees, Pinned};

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
        Ok(PillarCompiler { master, trees, facts, request, replay: None })
    }

    /// It trusts the grains. For a minion's own claims, use [`crate::approval::pillar`].
    pub async fn compile(&mut self, grains: &Map) -> Result<Map, Diagnostics> {
        let facts = Facts { grains: grains.clone(), ..self.facts.clone() };
        let replay = self.replay();
        let moment = replay.moment;
        let work = PillarWork(self.request.clone(), replay);
        let (pillar, answers) = self.master.workers.run(self.trees.clone(), facts, work).await?;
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

/// Where a key of a minion's pillar came from, which is not for that minion's eyes.
pub async fn explain_pillar(
    master: &Master,
    pinned: &Pinned,
    report: &MinionReport,
    request: PillarRequest,
    mut question: Question,
    replay: Replay,
) -> Result<Provenance, Diagnostics> {
    question.secret_keys.extend_from_slice(&master.config.common.secret_keys);
    let trees = pinned.pillar(master).await?;
    let (facts, request) = pillar_task(master, report, request, &trees.overridden);
    master.workers.run(trees, facts, ExplainWork(request, question, replay)).await
}

pub fn pillar_task(
    master: &Master,
    report: &MinionReport,
    mut request: PillarRequest,
    overridden: &[String],
) -> (Facts, PillarRequest) {
    let mut opts = master.config.common.opts.clone();
    opts.insert("id", report.opts.get("id"));
    opts.insert("__cli", "salt-master");
    if report.opts.get("pillarenv_from_saltenv").is_some_and(Value::is_truthy) {
        request.pillarenv = request.pillarenv.or(request.saltenv.clone());
    }
    (Facts { grains: report.grains.clone(), pillar: Map::new(), opts, overridden: overridden.to_vec() }, request)
}
