//! For the states of other modules that keep a text file: a dry run sees their edits and the file states' together.

use std::path::Path;

use natron_host::fs::{Attributes, Links};
use natron_model::CallResult;
use natron_modules::text::TextFile;

use super::disk::Disk;
use super::overlay::rehearse;
use super::parent_of;
use super::proposal::{Proposal, decide};
use super::step::Step;
use crate::{Observer, Outcome, Plan, Planned, fail};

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

fn read(disk: &Disk<'_>, path: &Path) -> CallResult<TextFile> {
    match disk.node(path, Links::Follow)? {
        Some(node) if !node.stat.is_file() => fail(format!("{} is not a regular file", path.display())),
        Some(node) => Ok(TextFile::from_bytes(path, Some(node.content.read(disk.state.view)?.into_owned()))),
        None => Ok(TextFile::from_bytes(path, None)),
    }
}

/// The plan of a state that does nothing but edit one file. `if_new` is for a file that has to be made.
pub fn revise<'a>(
    state: Observer<'a>,
    name: &str,
    if_new: Attributes,
    propose: impl Fn(&TextFile) -> CallResult<Revision>,
) -> Planned<'a> {
    decide(state, name, |disk, name| {
        let path = super::absolute(name)?;
        let file = read(disk, path)?;
        let Revision { preview, done, text } = propose(&file)?;
        let Some(text) = text else { return Ok(Proposal { preview, done, steps: Vec::new() }) };
        let attributes = if file.exists { Attributes::KEEP } else { if_new };
        let steps = vec![Step::write(path, file.encode(&text), attributes, Links::Follow)];
        let complaint = format!("Unable to write file '{name}': there is no folder {}", parent_of(path).display());
        Proposal { preview, done, steps }.in_folder_of(disk, path, None, complaint)
    })
}

/// A file as the earlier states of a dry run would have left it, and in a real run as it is.
pub fn foreseen_text(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<TextFile> {
    read(&Disk::foreseen(state), path.as_ref())
}

/// Likewise, whether a path leads to anything.
pub fn foreseen_to_exist(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<bool> {
    Ok(Disk::foreseen(state).node(path.as_ref(), Links::Follow)?.is_some())
}

/// Tells the later states of a dry run what a plan's own step writes.
pub struct ForeseenWrite(Option<Step>);

impl ForeseenWrite {
    pub fn of(file: &TextFile, text: Option<String>) -> ForeseenWrite {
        ForeseenWrite(text.map(|text| Step::write(&file.path, file.encode(&text), Attributes::KEEP, Links::Follow)))
    }

    pub fn by<'a>(self, state: Observer<'a>, plan: Plan<'a>) -> Plan<'a> {
        plan.simulated_by(move || rehearse(state, self.0.as_slice()))
    }
}
