//! Compiling for minions, in worker processes: a template can abort the process that renders it.
//!
//! Each worker shares rendered files among its tasks, and `results` spares the workers whole tasks.

mod own;
mod pool;
mod results;
mod review;
#[cfg(test)]
mod tests;
mod worker;

use natron_bus::minion::{Reply, Report};
use natron_config::MasterConfig;
use natron_fileserver::{FileReply, FileRequest, Outline};
use natron_model::provenance::{Provenance, Question};
use natron_model::sharing::Reads;
use natron_model::{Answer, CompileRequest, Diagnostic, Diagnostics, Facts, FileError, Moment, PillarRequest};
use natron_python::PillarPython;
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

pub use self::own::{OwnWork, ReactorFile};
pub use self::pool::{Pool, other_work};
pub use self::review::{ReviewResult, ReviewWork};
pub use self::worker::{WORKER_FLAG, run_worker};
use crate::Master;
use crate::trees::Pinned;

/// The settings in which the master's value counts for a minion's states.
const MASTERS_SAY: &[&str] = &[
    "file_roots",
    "pillar_roots",
    "nodegroups",
    "renderer",
    "jinja_env",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "jinja_lstrip_blocks",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
    "env_order",
    "default_top",
];

#[derive(Serialize, Deserialize)]
pub enum Work {
    Review(ReviewWork),
    Pillar(PillarRequest),
    ExplainPillar(PillarRequest, Question),
    Own { work: OwnWork, moment: Moment, answers: Vec<Answer> },
    States { request: CompileRequest, moment: Moment, answers: Vec<Answer> },
}

#[derive(Serialize, Deserialize)]
struct Task {
    tree: Outline,
    facts: Facts,
    work: Work,
}

/// While a task runs, each of a worker's file requests is answered by a [`FileAnswer`].
#[derive(Serialize, Deserialize)]
enum FromWorker {
    Files(FileRequest),
    /// From a pillar template. Answered by a `Result<Value, String>`.
    Mine(natron_bus::mine::MineQuery),
    /// For pillar. Answered by a `Result<Library, FileError>` from the state tree.
    Python,
    /// With what it read, if other minions may have it too.
    Done(Box<Product>, Option<Reads>),
}

#[derive(Serialize, Deserialize)]
enum Product {
    Reply(Reply),
    Review(ReviewResult),
    Explained(Box<Provenance>, #[serde(with = "natron_model::with_secrets")] Map),
}

type FileAnswer = Result<FileReply, FileError>;

/// The master's settings that a minion's runs follow.
pub fn shared_settings(config: &MasterConfig) -> Map {
    let opts = &config.common.opts;
    let is_set = |key| opts.get(key).is_some_and(Value::is_truthy);
    // Either side can ask for these.
    let strict = ["failhard", "strict_arguments"].into_iter().filter(|key| is_set(*key));
    let mut settings: Map =
        MASTERS_SAY.iter().copied().chain(strict).filter_map(|key| Some((key, opts.get(key)?))).collect();
    settings.insert("secret_keys", config.common.secret_keys.clone());
    settings
}

/// What a minion's state templates see: its own config and grains, but the master's trees and its word on the id.
pub fn state_facts(config: &MasterConfig, report: &Report, mut claimed: Facts) -> Facts {
    claimed.opts.update(&shared_settings(config));
    for data in [&mut claimed.opts, &mut claimed.grains] {
        data.insert("id", report.opts.get("id"));
    }
    claimed
}

/// A minion's pillar. Its templates run on the master, so they see the master's config.
pub async fn pillar(
    master: &Master,
    pinned: &Pinned,
    report: &Report,
    request: PillarRequest,
) -> Result<Map, Diagnostics> {
    let overridden = master.trees.overridden(&master.config.common, pinned).await;
    let (facts, request) = pillar_task(master, report, request, &overridden);
    match master.workers.run(master.trees.pillar(pinned).await?, facts, Work::Pillar(request)).await? {
        Reply::Pillar(pillar) => Ok(pillar),
        _ => Err(Diagnostic::new("the render worker gave something other than a pillar").into()),
    }
}

/// Where a key of a minion's pillar came from, which is not for that minion's eyes, and the pillar itself.
pub async fn explain_pillar(
    master: &Master,
    pinned: &Pinned,
    report: &Report,
    request: PillarRequest,
    mut question: Question,
) -> Result<(Provenance, Map), Diagnostics> {
    question.secret_keys.extend_from_slice(&master.config.common.secret_keys);
    let overridden = master.trees.overridden(&master.config.common, pinned).await;
    let (facts, request) = pillar_task(master, report, request, &overridden);
    let work = Work::ExplainPillar(request, question);
    match master.workers.produce(master.trees.pillar(pinned).await?, facts, work).await? {
        Product::Explained(answer, pillar) => Ok((*answer, pillar)),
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
