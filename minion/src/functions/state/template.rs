//! `state.template` and `state.template_str`: states whose text is not in the tree.
//!
//! The text is compiled here and never sent to the master, so it can read nothing that this minion could not.

use std::path::Path;
use std::sync::Arc;

use natron_bus::layer::{self, CompileLayer};
use natron_compile::Template;
use natron_jobs::ClearResult;
use natron_model::{CallResult, CompileRequest, Diagnostics, Keywords, LowState, arguments};

use super::OPTIONS;
use super::apply::{RunsStates, apply_template};
use crate::session::Session;

const LARGEST_MIB: u64 = 16;

arguments! {
    /// Applies an SLS file that is on the minion. It may include SLS of the tree.
    #[nature(runs_states, shares_options(OPTIONS))]
    pub(super) struct OfFile for "state.template" {
        /// The file's path, with or without `.sls`.
        tem: String,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies the text of an SLS. It cannot have `include` or `exclude`.
    #[secret(tem)]
    #[nature(runs_states, shares_options(OPTIONS))]
    pub(super) struct OfText for "state.template_str" {
        /// The text.
        tem: String,
        /// The options of `state.apply`.
        options: Keywords,
    }
}

impl RunsStates for OfFile {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let path = if self.tem.ends_with(".sls") { self.tem } else { self.tem + ".sls" };
        match read(&path) {
            Ok(source) => apply_template(caller, self.options, &Template { path: Some(path), source }),
            Err(reason) => {
                let failure = super::failure([reason]);
                Ok(ClearResult::returned(failure.value, failure.retcode))
            }
        }
    }
}

impl RunsStates for OfText {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let source = self.tem.trim_start_matches('\u{feff}').to_owned();
        apply_template(caller, self.options, &Template { path: None, source })
    }
}

fn read(path: &str) -> Result<String, String> {
    let Some(metadata) = Path::new(path).metadata().ok().filter(|metadata| metadata.is_file()) else {
        return Err(format!("Specified SLS {path} on local filesystem cannot be found."));
    };
    if metadata.len() > LARGEST_MIB << 20 {
        return Err(format!("{path} is larger than the limit of {LARGEST_MIB} MiB for a rendered file"));
    }
    let content = std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    natron_value::decode_text(content).map_err(|error| format!("{path}:{error}"))
}

/// `request` selects no states.
pub fn compile(session: &Session, request: &CompileRequest, template: &Template) -> Result<LowState, Diagnostics> {
    // The master is asked all the same: it refuses a job that was cancelled while it waited, and knows the revision.
    let revision = session.compile::<layer::Low>(request)?.revision;
    let inputs = session.inputs(session.compiled_pillar()?);
    let request = CompileRequest { wants_trail: true, ..request.clone() };
    let compiled = natron_compile::template(&inputs, &request, template).inspect_err(|_| {
        // The errors quote the text.
        session.job.secrets.lock().learn_source(&template.source);
    })?;
    let low = layer::Low::read(compiled.teach(&mut session.job.secrets.lock()))?;
    Ok(LowState { revision, ..low })
}
