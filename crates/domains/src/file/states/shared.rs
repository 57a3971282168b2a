//! For the states whose plans are still closures. Nothing new uses it.

use std::path::Path;

use natron_engine::{Action, Observer, Plan};
use natron_host::fs::Attributes;
use natron_model::CallResult;

use crate::file::actions::EditFile;
pub use crate::file::current_text as foreseen_text;
use crate::support::text::TextFile;

pub fn foreseen_to_exist(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<bool> {
    state.disk().exists(path.as_ref())
}

/// Tells the later states of a dry run what a plan's own step writes.
pub struct ForeseenWrite(Option<EditFile>);

impl ForeseenWrite {
    pub fn of(file: &TextFile, text: Option<String>) -> ForeseenWrite {
        ForeseenWrite(text.and_then(|text| EditFile::of(file, text, Attributes::KEEP).ok()))
    }

    pub fn by<'a>(self, _: Observer<'a>, plan: Plan<'a>) -> Plan<'a> {
        plan.simulated_by(move |simulator| self.0.iter().for_each(|edit| drop(edit.simulate(simulator))))
    }
}
