//! For the states of other modules that keep a text file: a dry run sees their edits and the file states' together.

use std::path::Path;

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Plan, Planned};
use natron_host::fs::{Attributes, Links, stray};
use natron_model::CallResult;

use super::parent_of;
use super::proposal::{Proposal, decide};
use super::step::Step;
use crate::support::text::{self, Encoding, TextFile};

/// What a state would make of a text file.
pub struct Revision {
    pub preview: Outcome,
    pub done: Outcome,
    /// `None` leaves the file alone.
    pub text: Option<String>,
}

impl Revision {
    pub fn nothing(comment: impl Into<String>) -> Revision {
        let outcome = Outcome::unchanged(comment);
        Revision { preview: outcome.clone(), done: outcome, text: None }
    }
}

fn read(disk: &Disk<'_>, path: &Path, encoding: Option<Encoding>) -> CallResult<TextFile> {
    TextFile::decode(path, disk.read_for_edit(path)?, encoding)?.of_lines()
}

/// The plan of a state that does nothing but edit one file. `if_new` is for a file that has to be made.
pub fn revise<'a>(
    state: Observer<'a>,
    name: &str,
    encoding: Option<Encoding>,
    if_new: Attributes,
    propose: impl Fn(&TextFile) -> CallResult<Revision>,
) -> Planned<'a> {
    decide(state, name, |disk, name| {
        let path = super::absolute(name)?;
        let file = read(disk, path, encoding)?;
        let Revision { preview, done, text } = propose(&file)?;
        let [preview, done] = [preview, done].map(shown);
        let Some(text) = text else { return Ok(Proposal { preview, done, steps: Vec::new() }) };
        let steps = vec![Step::edit(&file, &text, if_new)?];
        let complaint = format!("Unable to write file '{name}': there is no folder {}", parent_of(path).display());
        Proposal { preview, done, steps }.in_folder_of(disk, path, None, complaint)
    })
}

/// An outcome that may quote a file, without the stand-ins for the file's stray bytes.
pub(super) fn shown(outcome: Outcome) -> Outcome {
    let changes = outcome.changes.into_iter().map(|(key, change)| (text::shown(key), text::shown(change)));
    Outcome { comment: stray::shown(&outcome.comment).into_owned(), changes: changes.collect(), ..outcome }
}

/// A file as the earlier states of a dry run would have left it, and in a real run as it is.
pub fn foreseen_text(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<TextFile> {
    read(&state.disk(), path.as_ref(), None)
}

/// Likewise, whether a path leads to anything.
pub fn foreseen_to_exist(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<bool> {
    Ok(state.disk().node(path.as_ref(), Links::Follow)?.is_some())
}

/// Tells the later states of a dry run what a plan's own step writes.
pub struct ForeseenWrite(Option<Step>);

impl ForeseenWrite {
    pub fn of(file: &TextFile, text: Option<String>) -> ForeseenWrite {
        ForeseenWrite(text.and_then(|text| Step::edit(file, &text, Attributes::KEEP).ok()))
    }

    pub fn by<'a>(self, _: Observer<'a>, plan: Plan<'a>) -> Plan<'a> {
        plan.simulated_by(move |simulator| self.0.iter().for_each(|step| drop(step.simulate(simulator))))
    }
}
