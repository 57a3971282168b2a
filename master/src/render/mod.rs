//! Compiling for minions, in worker processes: a template can abort the process that renders it.
//!
//! Each worker shares rendered files among its tasks, and `results` spares the workers whole tasks.

mod own;
mod pauses;
mod pillar;
mod pool;
mod process;
mod repeated_calls;
mod results;
mod review;
mod tasks;
#[cfg(test)]
mod tests;
mod worker;

use natron_bus::minion::{MinionReport, Reply};
use natron_config::MasterConfig;
use natron_fileserver::{FileReply, FileRequest, Outline};
use natron_inputs::sharing::Reads;
use natron_model::provenance::{Provenance, Question};
use natron_model::{Answer, Call, CompileRequest, Facts, FileError, Moment, PillarRequest};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use self::own::OwnWork;
pub use self::own::{OwnRender, Reactions, ReactorFile};
pub use self::pillar::{PillarCompiler, Replay, explain_pillar, pillar_for_grains, pillar_for_policies, pillar_task};
pub use self::pool::{Pause, Pool, Progress};
pub use self::process::TaskFiles;
pub use self::review::CommonReview;
use self::review::{ReviewResult, ReviewWork};
pub use self::tasks::{PillarReview, StatesWork};
pub use self::worker::{WORKER_FLAG, run_worker};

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
    Pillar(PillarRequest, Replay),
    ExplainPillar(PillarRequest, Question, Replay),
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
    /// For a host that is elsewhere. Answered by an `Option<Answer>`, where `None` has the worker give the render up.
    HostCall(Call),
    /// From a pillar template. Answered by a `Result<Value, String>`.
    Mine(natron_bus::mine::MineQuery),
    /// For pillar. Answered by a `Result<Grant, String>` with the minion's policies in Vault.
    VaultToken,
    /// For pillar. Answered by a `Result<Library, FileError>` from the state tree.
    Python,
    /// The task is done. What it read comes along if other minions may have the product too.
    Done(Box<Product>, Option<Reads>),
}

#[derive(Serialize, Deserialize)]
pub enum Product {
    Reply(Reply),
    Review(ReviewResult),
    /// A pillar, with what its commands gave.
    Pillar(#[serde(with = "natron_model::with_secrets")] Map, Vec<Answer>),
    Explained(Box<Provenance>),
}

type FileAnswer = Result<FileReply, FileError>;

/// The master's settings that a minion's runs follow.
pub fn shared_settings(config: &MasterConfig) -> Map {
    let opts = &config.common.opts;
    let is_set = |key| opts.get(key).is_some_and(Value::is_truthy);
    // Either side can ask for these.
    let asked = ["failhard", "strict_arguments", "state_aggregate"].into_iter().filter(|key| is_set(*key));
    let mut settings: Map =
        MASTERS_SAY.iter().copied().chain(asked).filter_map(|key| Some((key, opts.get(key)?))).collect();
    settings.insert("secret_keys", config.common.secret_keys.clone());
    settings
}

/// What a minion's state templates see: its own config and grains, but the master's trees and its word on the id.
pub fn state_facts(config: &MasterConfig, report: &MinionReport, mut claimed: Facts) -> Facts {
    claimed.opts.update(&shared_settings(config));
    for data in [&mut claimed.opts, &mut claimed.grains] {
        data.insert("id", report.opts.get("id"));
    }
    claimed
}
