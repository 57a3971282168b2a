//! The work that a render worker can be given, each kind with the type of what it gives.

use std::marker::PhantomData;

use natron_bus::ask::{FromReply, Rendered};
use natron_inputs::Compiled;
use natron_model::provenance::{Provenance, Question};
use natron_model::{Answer, CompileRequest, Moment, PillarRequest};
use natron_review::{Offline, Problem, Reviewed};
use natron_value::Map;

use super::{CommonReview, OwnRender, Product, Replay, ReviewResult, ReviewWork, Work};

pub trait RenderTask {
    type Output;

    fn into_work(self) -> Work;

    /// `None` if the product is of other work.
    fn read(product: Product) -> Option<Self::Output>;
}

/// A minion's states, with the answers to their host-bound calls so far.
pub struct StatesWork {
    pub request: CompileRequest,
    pub moment: Moment,
    pub answers: Vec<Answer>,
}

impl RenderTask for StatesWork {
    type Output = Rendered<Compiled>;

    fn into_work(self) -> Work {
        Work::States { request: self.request, moment: self.moment, answers: self.answers }
    }

    fn read(product: Product) -> Option<Self::Output> {
        if let Product::Reply(reply) = product { Rendered::from_reply(reply) } else { None }
    }
}

pub(super) struct OwnAttempt<R>(Work, PhantomData<R>);

impl<R: OwnRender> OwnAttempt<R> {
    pub fn new(render: R, moment: Moment, answers: Vec<Answer>) -> OwnAttempt<R> {
        OwnAttempt(Work::Own { work: render.into_work(), moment, answers }, PhantomData)
    }
}

impl<R: OwnRender> RenderTask for OwnAttempt<R> {
    type Output = Rendered<R::Output>;

    fn into_work(self) -> Work {
        self.0
    }

    fn read(product: Product) -> Option<Self::Output> {
        if let Product::Reply(reply) = product { Rendered::from_reply(reply) } else { None }
    }
}

pub(super) struct PillarWork(pub PillarRequest, pub Replay);

impl RenderTask for PillarWork {
    /// The pillar, and what its commands gave.
    type Output = (Map, Vec<Answer>);

    fn into_work(self) -> Work {
        Work::Pillar(self.0, self.1)
    }

    fn read(product: Product) -> Option<Self::Output> {
        if let Product::Pillar(pillar, answers) = product { Some((pillar, answers)) } else { None }
    }
}

pub(super) struct ExplainWork(pub PillarRequest, pub Question, pub Replay);

impl RenderTask for ExplainWork {
    type Output = Provenance;

    fn into_work(self) -> Work {
        Work::ExplainPillar(self.0, self.1, self.2)
    }

    fn read(product: Product) -> Option<Provenance> {
        if let Product::Explained(answer) = product { Some(*answer) } else { None }
    }
}

pub struct PillarReview {
    pub request: PillarRequest,
    pub moment: Moment,
    pub secret_keys: Vec<String>,
}

impl RenderTask for PillarReview {
    /// The pillar, if it compiles.
    type Output = (Option<Map>, Vec<Problem>);

    fn into_work(self) -> Work {
        let PillarReview { request, moment, secret_keys } = self;
        Work::Review(ReviewWork::Pillar { request, moment, secret_keys })
    }

    fn read(product: Product) -> Option<Self::Output> {
        let Product::Review(ReviewResult::Pillar(pillar, problems)) = product else { return None };
        Some((pillar, problems))
    }
}

impl RenderTask for Offline {
    type Output = Reviewed;

    fn into_work(self) -> Work {
        Work::Review(ReviewWork::States(self))
    }

    fn read(product: Product) -> Option<Reviewed> {
        if let Product::Review(ReviewResult::States(reviewed)) = product { Some(*reviewed) } else { None }
    }
}

impl RenderTask for CommonReview {
    type Output = Vec<Problem>;

    fn into_work(self) -> Work {
        Work::Review(ReviewWork::Common(self))
    }

    fn read(product: Product) -> Option<Vec<Problem>> {
        if let Product::Review(ReviewResult::Common(problems)) = product { Some(problems) } else { None }
    }
}
