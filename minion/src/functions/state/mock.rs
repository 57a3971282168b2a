//! `mock=True`: a walk through the states that calls none of them.

use std::sync::Arc;

use jiff::Timestamp;
use natron_engine::{Outcome, RunOptions, Runner};
use natron_model::{LowState, Minion, RunRecord};

use super::options::is_set;
use super::settings::StateSettings;
use crate::session::Session;

/// The keywords that act once a state has its result, whether or not its function was called.
const AFTER_EFFECTS: [&str; 4] = ["fire_event", "reload_grains", "reload_modules", "reload_pillar"];

/// The record is that of a dry run. A state whose function is missing, or has a wrong argument's name, still fails.
pub fn run(session: &Arc<Session>, mut low: LowState, settings: &StateSettings, started: Timestamp) -> RunRecord {
    for chunk in &mut low.chunks {
        chunk.args.retain(|key, _| !key.as_str().is_some_and(|key| AFTER_EFFECTS.contains(&key)));
    }
    let options = RunOptions {
        test: true,
        strict_arguments: is_set(&session.opts(), "strict_arguments"),
        tree_states: Some(Box::new(crate::python::States(session.clone()))),
        ..RunOptions::default()
    };
    let library = natron_domains::library();
    let runner = Runner { library, host: &session.host, executor: session.as_ref(), options: &options };
    let report =
        runner.run_barring(&low, &|chunk| settings.bar(chunk).or(Some(Outcome::unchanged("Not called, mocked"))));
    report.into_record(&low, &options, started)
}
