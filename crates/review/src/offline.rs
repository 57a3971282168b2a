//! Reviewing a minion's states without asking it, or this machine, anything.

use std::sync::Arc;

use natron_inputs::sharing::{Reads, Renders};
use natron_inputs::{HostAccess, Inputs};
use natron_model::{Answer, Call, CompileRequest, Facts, Files, Moment};
use natron_python::{Folder, Library};
use natron_secrets::Secrets;
use serde::{Deserialize, Serialize};

use crate::answers::{RecordedHost, is_unanswered};
use crate::diff::Desired;
use crate::supply::has_salt_python;
use crate::{Kind, Listing, Problem, Review, Severity};

#[derive(Serialize, Deserialize)]
pub struct Offline {
    pub request: CompileRequest,
    pub answers: Vec<Answer>,
    pub moment: Moment,
    pub secret_keys: Vec<String>,
    pub detail: Detail,
    /// If there are any, these SLS count as empty, and the rest is only described.
    pub left_out: Vec<String>,
}

/// What a review gives beside its problems.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    Nothing,
    /// [`Reviewed::desired`], for which the files are rendered too.
    Desired,
    /// [`Reviewed::listing`].
    Listing,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reviewed {
    pub problems: Vec<Problem>,
    /// How many states were checked.
    pub states: usize,
    pub desired: Option<Desired>,
    pub listing: Option<Listing>,
    /// The read-only calls that had no answer.
    pub askable: Vec<Call>,
    /// The SLS that did not compile for want of an answer.
    pub unanswered_sls: Vec<String>,
}

impl Offline {
    /// Also gives what the verdict rests on, if it can be shared.
    pub fn review(mut self, files: Arc<dyn Files>, facts: Facts, renders: Renders) -> (Reviewed, Option<Reads>) {
        let tree = Inputs::new(files.clone(), facts.clone(), HostAccess::Recorded(Vec::new()), self.moment);
        let python = Library::for_review(&tree, &[Folder::Modules]);
        let answers = std::mem::take(&mut self.answers);
        let host = Arc::new(RecordedHost::new(answers, facts.grains.clone(), python, has_salt_python(&tree)));
        let inputs = Inputs::new(files, facts, HostAccess::Live(host.clone()), self.moment);
        inputs.recording(renders, || self.judge(&inputs, &host))
    }

    fn judge(&self, inputs: &Arc<Inputs>, host: &RecordedHost) -> Reviewed {
        let mut review = Review::new(Secrets::new(&self.secret_keys));
        if !self.left_out.is_empty() {
            let low = natron_compile::states_without(inputs, &self.request, &self.left_out);
            let low = low.filter(|_| host.take_unanswered().is_none());
            return Reviewed { desired: low.map(|low| Desired::of(&low, inputs, &mut review)), ..Reviewed::default() };
        }
        let compile = || {
            let compiled = natron_compile::states(inputs, &self.request);
            let Some(unanswered) = host.take_unanswered() else { return compiled };
            match compiled {
                Err(errors) if errors.0.iter().any(is_unanswered) => Err(errors),
                // Whatever was made of the call's failure would be a guess.
                _ => Err(unanswered.into()),
            }
        };
        let low = review.states(inputs, host, compile);
        let low_for = |detail| low.as_ref().filter(|_| self.detail == detail);
        let desired = low_for(Detail::Desired).map(|low| Desired::of(low, inputs, &mut review));
        let listing = low_for(Detail::Listing).and_then(|low| Listing::of(low, &self.request, inputs, &mut review));
        if let Some(unanswered) = host.take_unanswered().filter(|_| !review.has(Kind::Unanswered)) {
            review.add(Severity::Incomplete, Kind::Unanswered, unanswered);
        }
        Reviewed {
            askable: host.take_askable(),
            unanswered_sls: std::mem::take(&mut review.unanswered_sls),
            problems: review.finish(),
            states: low.map_or(0, |low| low.chunks.len()),
            desired,
            listing,
        }
    }
}
