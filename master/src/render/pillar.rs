//! Compiling a minion's pillar. Its templates run on the master, so they see the master's config.

use natron_bus::minion::Report;
use natron_model::provenance::{Provenance, Question};
use natron_model::{Answer, Diagnostics, Facts, Moment, PillarRequest};
use natron_python::PillarPython;
use natron_value::{Map, Value};

use super::{Product, Work, other_work};
use crate::Master;
use crate::pinned::{PillarTrees, Pinned};

/// Compiles one minion's pillar for any grains. Every compile sees the time, the random numbers and the output of
/// commands that the first one saw, so that only the grains can make a difference between them.
pub struct PillarCompiler<'a> {
    master: &'a Master,
    trees: PillarTrees,
    facts: Facts,
    request: PillarRequest,
    moment: Moment,
    first_answers: Option<Vec<Answer>>,
}

impl<'a> PillarCompiler<'a> {
    pub async fn new(
        master: &'a Master,
        pinned: &Pinned,
        report: &Report,
        request: PillarRequest,
    ) -> Result<PillarCompiler<'a>, Diagnostics> {
        let trees = pinned.pillar(master).await?;
        let (facts, request) = pillar_task(master, report, request, &trees.overridden);
        Ok(PillarCompiler { master, trees, facts, request, moment: Moment::now(), first_answers: None })
    }

    /// It trusts the grains. For a minion's own claims, use [`crate::approval::pillar`].
    pub async fn compile(&mut self, grains: &Map) -> Result<Map, Diagnostics> {
        let facts = Facts { grains: grains.clone(), ..self.facts.clone() };
        let earlier = self.first_answers.clone().unwrap_or_default();
        let work = Work::Pillar { request: self.request.clone(), moment: self.moment, earlier };
        let Product::Pillar(pillar, answers) =
            self.master.workers.produce(self.trees.clone().into(), facts, work).await?
        else {
            return Err(other_work());
        };
        self.first_answers.get_or_insert(answers);
        Ok(pillar)
    }
}

/// Where a key of a minion's pillar came from, which is not for that minion's eyes.
pub async fn explain_pillar(
    master: &Master,
    pinned: &Pinned,
    report: &Report,
    request: PillarRequest,
    mut question: Question,
) -> Result<Provenance, Diagnostics> {
    question.secret_keys.extend_from_slice(&master.config.common.secret_keys);
    let trees = pinned.pillar(master).await?;
    let (facts, request) = pillar_task(master, report, request, &trees.overridden);
    match master.workers.produce(trees.into(), facts, Work::ExplainPillar(request, question)).await? {
        Product::Explained(answer) => Ok(*answer),
        _ => Err(other_work()),
    }
}

pub fn pillar_task(
    master: &Master,
    report: &Report,
    mut request: PillarRequest,
    overridden: &[&str],
) -> (Facts, PillarRequest) {
    let mut opts = master.config.common.opts.clone();
    opts.insert("id", report.opts.get("id"));
    opts.insert("__cli", "salt-master");
    PillarPython::announce(&mut opts, overridden);
    if report.opts.get("pillarenv_from_saltenv").is_some_and(Value::is_truthy) {
        request.pillarenv = request.pillarenv.or(request.saltenv.clone());
    }
    (Facts { grains: report.grains.clone(), pillar: Map::new(), opts }, request)
}
