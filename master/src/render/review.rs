//! The workers' part in `fleet.check` and `fleet.diff`.

use std::sync::Arc;

use natron_inputs::sharing::{Reads, Renders};
use natron_inputs::{HostAccess, Inputs};
use natron_model::{Facts, Files, Moment, PillarRequest};
use natron_review::{Offline, Problem, Review, Reviewed};
use natron_secrets::Secrets;
use natron_value::Map;
use serde::{Deserialize, Serialize};

use super::ReactorFile;

#[derive(Serialize, Deserialize)]
pub enum ReviewWork {
    Pillar { request: PillarRequest, moment: Moment, secret_keys: Vec<String> },
    States(Offline),
    Common(CommonReview),
}

/// Checks what is no one minion's: the tree's Python, and these files of the reactor.
#[derive(Serialize, Deserialize)]
pub struct CommonReview(pub Vec<ReactorFile>);

#[derive(Serialize, Deserialize)]
pub enum ReviewResult {
    Pillar(#[serde(with = "natron_model::with_secrets::optional")] Option<Map>, Vec<Problem>),
    States(Box<Reviewed>),
    Common(Vec<Problem>),
}

impl ReviewWork {
    pub(super) fn perform(
        self,
        files: Arc<dyn Files>,
        facts: Facts,
        pillar_host: impl FnOnce() -> HostAccess,
        renders: Renders,
    ) -> (ReviewResult, Option<Reads>) {
        match self {
            ReviewWork::Pillar { request, moment, secret_keys } => {
                let inputs = Inputs::new(files, facts, pillar_host(), moment);
                inputs.recording(renders, || {
                    let mut review = Review::new(Secrets::new(&secret_keys));
                    let pillar = review.pillar(|| natron_compile::pillar(&inputs, &request));
                    ReviewResult::Pillar(pillar, review.finish())
                })
            }
            ReviewWork::Common(CommonReview(reactor_files)) => {
                let inputs = Inputs::new(files, facts, HostAccess::Recorded(Vec::new()), Moment::default());
                let mut problems = natron_review::judge_python_files(&inputs);
                problems.extend(crate::reactor::check::judge(&inputs, reactor_files));
                (ReviewResult::Common(problems), None)
            }
            ReviewWork::States(offline) => {
                let (reviewed, reads) = offline.review(files, facts, renders);
                (ReviewResult::States(reviewed.into()), reads)
            }
        }
    }
}
