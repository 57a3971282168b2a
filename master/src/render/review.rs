//! The workers' part in `fleet.check` and `fleet.diff`.

use std::sync::Arc;

use natron_inputs::sharing::{Reads, Renders};
use natron_inputs::{HostAccess, Inputs};
use natron_model::{Facts, Files, Moment, PillarRequest};
use natron_review::{Offline, Problem, Review, Reviewed};
use natron_secrets::Secrets;
use natron_value::Map;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum ReviewWork {
    Pillar { request: PillarRequest, moment: Moment, secret_keys: Vec<String> },
    States(Offline),
}

#[derive(Serialize, Deserialize)]
pub enum ReviewResult {
    Pillar(#[serde(with = "natron_model::with_secrets::optional")] Option<Map>, Vec<Problem>),
    States(Reviewed),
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
            ReviewWork::States(offline) => {
                let (reviewed, reads) = offline.review(files, facts, renders);
                (ReviewResult::States(reviewed), reads)
            }
        }
    }
}
