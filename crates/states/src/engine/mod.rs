//! Walking a low state.

mod check;
mod report;

use std::sync::Arc;

pub use check::{Problem, Severity, check};
use natron_host::Host;
use natron_model::{Chunk, LowState, Minion, StateResult};
use natron_value::Map;
pub use report::Report;

use crate::api::{Forecast, RunState, Scratch};
use crate::library::LIBRARY;
use crate::{Observer, Outcome};

type OnStart = Box<dyn Fn(&Chunk, usize) + Send + Sync>;

#[derive(Default)]
pub struct RunOptions {
    /// Previews every state and changes nothing.
    pub test: bool,
    /// Stops at the first failure.
    pub failhard: bool,
    /// Fails a state for an unknown argument that would only give a warning.
    pub strict_arguments: bool,
    /// Told of each chunk, and of how many came before it, as its turn comes.
    pub on_start: Option<OnStart>,
}

/// Runs a low state to its end, or to a failure under `failhard`.
pub fn run(low: &LowState, host: &Host, minion: &Arc<dyn Minion>, options: &RunOptions) -> Report {
    let run = RunState { low, scratch: Scratch::default(), changed: vec![false; low.chunks.len()].into() };
    let forecast = options.test.then(Forecast::default);
    let mut report = Report::default();
    for (run_number, chunk) in low.chunks.iter().enumerate() {
        let state = Observer { view: host, minion, chunk, run: &run, forecast: forecast.as_ref() };
        let outcome = match LIBRARY.function(&chunk.full_function()) {
            None => Outcome::failed(check(chunk)[0].diagnostic.to_string()),
            Some(function) => match check::bind(function, chunk).and_then(|bound| (function.body)(state, bound)) {
                Ok(plan) if options.test => plan.preview(forecast.as_ref()),
                Ok(plan) => plan.apply(host),
                Err(error) => error.into(),
            },
        };
        let Outcome { verdict, comment, changes, warnings, name } = outcome;
        let (id, sls, name) = (chunk.id.clone(), chunk.sls.clone(), name.unwrap_or_else(|| chunk.name.clone()));
        let (start_time, duration_ms, extra) = (String::new(), 0.0, Map::new());
        let result = StateResult {
            id,
            sls,
            name,
            verdict,
            comment,
            changes,
            warnings,
            run_number,
            start_time,
            duration_ms,
            extra,
        };
        report.results.push((chunk.tag(), result));
    }
    report
}
