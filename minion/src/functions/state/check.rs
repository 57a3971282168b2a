//! `state.check`: a tree's problems, for this machine.

use std::sync::Arc;

use natron_model::{CallResult, Keywords, Registry, Returned, Selection, arguments, to_data};
use natron_review::{Review, Tally};

use super::OPTIONS;
use super::options::{Names, Run, named_sls};
use crate::session::Session;

arguments! {
    /// Compiles, and reports errors, unknown functions and arguments, missing `salt://` sources and templates that do
    /// not parse. It runs no state, and fails on an error.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct Check for "state.check" {
        /// The SLS. Without any, everything that the top file assigns.
        mods: Option<Names>,
        /// The options of `state.apply`.
        options: Keywords,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(check);
}

fn check(caller: &Arc<Session>, Check { mods, options }: Check) -> CallResult {
    let selection = mods.map_or(Ok(Selection::Top(None)), named_sls)?;
    let run = Run::new(caller, options, false)?;
    let session = &run.session;
    let request = run.request(selection);
    let mut review = Review::new(session.job.secrets.lock().clone());
    let pillar = review.pillar(|| session.compiled_pillar());
    let low = pillar.and_then(|pillar| review.states(&session.inputs(pillar), || session.compile_as_asked(&request)));
    let mut tally = Tally::default();
    let id = session.job.profile.lock().id.clone();
    tally.add(id, low.map_or(0, |low| low.chunks.len()), review.finish());
    let report = tally.finish();
    Ok(Returned { value: to_data(&report)?, retcode: (!report.ok).into() })
}
