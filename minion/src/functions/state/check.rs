//! `state.check`: a tree's problems, for this machine.

use std::sync::Arc;

use natron_model::{CallResult, Diagnostic, Keywords, Registry, Returned, Selection, arguments, to_data};
use natron_python::{Folder, LoadFailure};
use natron_review::{Kind, Machine, Review, Severity, Supplier, Tally};
use natron_value::{Map, Origin};

use super::OPTIONS;
use super::options::{Names, Run, named_sls};
use crate::python;
use crate::session::Session;

arguments! {
    /// Compiles, and reports errors, unknown functions and arguments, missing `salt://` sources, templates that do not
    /// parse, Python that does not load, schedules and beacons that cannot run, and the states that go through
    /// `salt_python`. It runs no state, and fails on an error.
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
    check_python(session, &mut review);
    let pillar = review.pillar(|| session.compiled_pillar());
    let low = pillar.and_then(|pillar| {
        review.states(&session.inputs(pillar), &ThisMachine(session), || session.compile_as_asked(&request))
    });
    session.hand_in_answers();
    let mut tally = Tally::default();
    let id = session.job.profile.lock().id.clone();
    tally.add(id, low.map_or(0, |low| low.chunks.len()), review.finish());
    let report = tally.finish();
    Ok(Returned { value: to_data(&report)?, retcode: (!report.ok).into() })
}

/// Loads each file of the tree's Python, as a run would when it needs one.
fn check_python(session: &Arc<Session>, review: &mut Review) {
    let failures = python::load_failures(session).unwrap_or_else(|error| {
        review.add(Severity::Error, Kind::Python, Diagnostic::new(format!("the tree's Python cannot run: {error}")));
        Vec::new()
    });
    for LoadFailure { place, reason, is_partial } in failures {
        let severity = if is_partial { Severity::Warning } else { Severity::Error };
        review.add(severity, Kind::Python, Diagnostic::new(reason).at(Origin { file: place.into(), line: 1 }));
    }
}

struct ThisMachine<'a>(&'a Arc<Session>);

impl Machine for ThisMachine<'_> {
    fn supplier(&self, folder: Folder, function: &str) -> CallResult<Supplier> {
        Ok(match python::supplier(self.0, folder, function)? {
            Some(natron_python::Supplier::Tree) => Supplier::Tree,
            Some(natron_python::Supplier::Salt) => Supplier::Salt,
            None => Supplier::Nobody,
        })
    }

    /// It is asked as a template would ask, so that the master gets the answer for `fleet.check`.
    fn has_program(&self, program: &str) -> Option<bool> {
        self.0.inputs(Map::new()).call_host(natron_review::asking_for_program(program)).ok()?.as_bool()
    }
}
