//! What the master renders for itself: orchestrations, reactions, and the templates of their states.

use std::sync::Arc;

use natron_bus::ask::{FromReply, Rendered};
use natron_bus::minion::Reply;
use natron_fileserver::Snapshot;
use natron_inputs::{Compiled, Inputs};
use natron_model::{Answer, CompileRequest, Diagnostic, Diagnostics, Facts, Functions, LowState, Moment, TextTemplate};
use natron_render::{DataFile, Renderer};
use natron_secrets::Trail;
use natron_value::Map;
use serde::{Deserialize, Serialize};

use super::tasks::OwnAttempt;
use super::{Pool, Progress};
use crate::runners::RunnerContext;

#[derive(Clone, Serialize, Deserialize)]
pub enum OwnWork {
    States(CompileRequest),
    Reactions(Reactions),
    Text(TextTemplate),
}

/// Names what one kind of [`OwnWork`] gives.
pub trait OwnRender: Clone {
    type Output: FromReply;

    fn into_work(self) -> OwnWork;
}

impl OwnRender for CompileRequest {
    type Output = Compiled;

    fn into_work(self) -> OwnWork {
        OwnWork::States(self)
    }
}

impl OwnRender for Reactions {
    /// Low chunks, one for each reaction.
    type Output = Compiled;

    fn into_work(self) -> OwnWork {
        OwnWork::Reactions(self)
    }
}

impl OwnRender for TextTemplate {
    type Output = (String, Trail);

    fn into_work(self) -> OwnWork {
        OwnWork::Text(self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reactions {
    pub file: ReactorFile,
    pub variables: Map,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ReactorFile {
    Tree { environment: String, path: String },
    Elsewhere { path: String, source: String },
}

impl Pool {
    /// Blocks. `host` answers the host-bound calls here, so that a runner which a template waits for holds up no other render.
    pub fn run_own<R: OwnRender>(
        &self,
        snapshot: &Arc<Snapshot>,
        facts: &Facts,
        render: &R,
        host: &dyn Functions,
        context: &RunnerContext,
    ) -> Result<R::Output, Diagnostics> {
        let moment = Moment::now();
        let mut answers = Vec::new();
        let mut pause = None;
        while answers.len() <= Answer::MOST_IN_A_RENDER {
            let step = async {
                if let Some((pause, answer)) = pause.take().zip(answers.last())
                    && let Some(progress) = self.resume(pause, answer).await
                {
                    return progress;
                }
                let attempt = OwnAttempt::new(render.clone(), moment, answers.clone());
                self.begin(snapshot.clone(), facts.clone(), attempt, true).await
            };
            let call = match context.wait_unless_stopped(step).map_err(Diagnostic::new)?? {
                Progress::Ended(Rendered::Done(output)) => return Ok(output),
                Progress::Ended(Rendered::Suspended(call)) => call,
                Progress::Paused(call, paused) => {
                    pause = Some(paused);
                    call
                }
            };
            answers.push(Answer::ask(host, call));
        }
        let limit = Answer::MOST_IN_A_RENDER;
        Err(Diagnostic::new(format!("the templates make more than the limit of {limit} calls")).into())
    }
}

/// The worker's side.
pub(super) fn perform(inputs: &Arc<Inputs>, work: OwnWork) -> Reply {
    let rendered = match work {
        OwnWork::States(request) => natron_compile::states(inputs, &request).map(Reply::Compiled),
        OwnWork::Reactions(Reactions { file, variables }) => reactions(inputs, file, variables).map_err(Into::into),
        OwnWork::Text(template) => {
            let text = Renderer::new(inputs.clone()).text(&template);
            text.map(|text| Reply::Text(text, inputs.take_trail())).map_err(Into::into)
        }
    };
    inputs.waiting_for().map_or_else(|| rendered.unwrap_or_else(Reply::Failed), Reply::Suspended)
}

fn reactions(inputs: &Arc<Inputs>, file: ReactorFile, context: Map) -> Result<Reply, Diagnostic> {
    let renderer = Renderer::new(inputs.clone());
    let data = match file {
        ReactorFile::Tree { environment, path } => {
            renderer.data(&DataFile { environment, path, sls: None, context })?
        }
        ReactorFile::Elsewhere { path, source } => renderer.data_from_elsewhere(&path, &source, context)?,
    };
    let chunks = crate::reactor::chunks(&data)?;
    Ok(Reply::Compiled(Compiled::Low(LowState { chunks, ..LowState::default() })))
}
