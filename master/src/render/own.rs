//! What the master renders for itself: orchestrations, reactions, and the templates of their states.

use std::sync::Arc;

use natron_bus::minion::Reply;
use natron_fileserver::Snapshot;
use natron_inputs::{Compiled, Inputs};
use natron_model::{Answer, CompileRequest, Diagnostic, Diagnostics, Facts, Functions, LowState, Moment, TextTemplate};
use natron_render::{DataFile, Renderer};
use natron_value::Map;
use serde::{Deserialize, Serialize};

use super::{Pool, Work};
use crate::runners::Context;

/// Each host-bound call replays the render, so their number is bounded.
const MAX_HOST_CALLS: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub enum OwnWork {
    /// Gives `Reply::Compiled`.
    States(CompileRequest),
    /// Gives `Reply::Compiled`, with a chunk for each reaction.
    Reactions { file: ReactorFile, variables: Map },
    /// Gives `Reply::Text`.
    Text(TextTemplate),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ReactorFile {
    Tree { environment: String, path: String },
    Elsewhere { path: String, source: String },
}

impl Pool {
    /// Blocks. `host` answers the host-bound calls here, so that a runner which a template waits for holds no worker.
    pub fn run_own(
        &self,
        snapshot: &Arc<Snapshot>,
        facts: &Facts,
        work: &OwnWork,
        host: &dyn Functions,
        context: &Context,
    ) -> Result<Reply, Diagnostics> {
        let (moment, mut answers) = (Moment::now(), Vec::new());
        while answers.len() <= MAX_HOST_CALLS {
            let work = Work::Own { work: work.clone(), moment, answers: answers.clone() };
            match context
                .wait_unless_stopped(self.run(snapshot.clone(), facts.clone(), work))
                .map_err(Diagnostic::new)??
            {
                Reply::Suspended(call) => answers.push(Answer::ask(host, call)),
                reply => return Ok(reply),
            }
        }
        Err(Diagnostic::new(format!("the templates make more than the limit of {MAX_HOST_CALLS} calls")).into())
    }
}

/// The worker's side.
pub(super) fn perform(inputs: &Arc<Inputs>, work: OwnWork) -> Reply {
    let rendered = match work {
        OwnWork::States(request) => natron_compile::states(inputs, &request).map(Reply::Compiled),
        OwnWork::Reactions { file, variables } => reactions(inputs, file, variables).map_err(Into::into),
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
