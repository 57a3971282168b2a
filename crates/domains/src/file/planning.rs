//! What the plans of all states have in common whose name is a path.

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, PathResource, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::fs::{Attributes, Links, stray};
use natron_model::{CallResult, ResourceId};

use super::actions::MakeDirs;
use super::expand_home;
use crate::support::text;

/// A path as the subject of a state.
pub fn path_id(path: impl Into<PathBuf>) -> ResourceId {
    PathResource::new(path).id()
}

/// Makes the plan of a state that answers for one path. `decide` is given the state's name, with `~` expanded.
/// A dry run may ask it twice, as [`Observer::propose`] explains.
pub fn plan_path<'a>(
    state: Observer<'a>,
    name: &str,
    decide: impl Fn(&Disk<'a>, &str) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    plan_with_subjects(state, name, |path| vec![path_id(path)], decide)
}

/// Like [`plan_path`], for a state that works out its subjects from its path.
pub fn plan_with_subjects<'a>(
    state: Observer<'a>,
    name: &str,
    subjects: impl FnOnce(&Path) -> Vec<ResourceId>,
    decide: impl Fn(&Disk<'a>, &str) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    if name.is_empty() {
        return fail(format!("Must provide name to {}", state.chunk.full_function()));
    }
    let expanded = expand_home(state.view, name);
    let subjects = subjects(Path::new(&expanded));
    let mut proposal = state.propose(|state| decide(&state.disk(), &expanded));
    if expanded != name {
        proposal = proposal.named(expanded);
    }
    Ok(proposal.about_all(subjects))
}

/// A state's name as a path.
pub fn absolute(name: &str) -> CallResult<&Path> {
    if !name.starts_with('/') {
        return fail(format!("Specified file {name} is not an absolute path"));
    }
    Ok(Path::new(name))
}

/// Like [`absolute`], without a final slash. With one, a link to a folder would stand for the folder.
pub fn absolute_without_slash(name: &str) -> CallResult<&Path> {
    Ok(absolute(name)?.components().as_path())
}

/// The folder that has to be there before something is made at `path`.
pub struct ParentFolder<'p> {
    pub path: &'p Path,
    /// Whether the thing is made behind a link at `path`.
    pub links: Links,
    /// The owner and mode of missing folders, if the state may make them.
    pub makedirs: Option<Attributes>,
    /// What the state fails with if the folder is missing and it may not make it.
    pub complaint: String,
}

impl ParentFolder<'_> {
    /// Adds the action that makes a missing folder, or blocks the proposal. Call it before adding what needs the folder.
    pub fn ensure<'a>(self, disk: &Disk<'_>, proposal: Proposal<'a>) -> CallResult<Proposal<'a>> {
        let folder = parent_of(self.path);
        let Some(outermost) = disk.missing_folders(folder)?.pop() else {
            let lacks_folder = self.links == Links::Follow && !self.is_there_behind_links(disk)?;
            return Ok(proposal.blocked_by(lacks_folder.then_some(self.complaint)));
        };
        let Some(attributes) = self.makedirs else {
            return Ok(proposal.blocked_by(Some(self.complaint)));
        };
        let in_the_way = disk.node(outermost, Links::NoFollow)?;
        let obstacle = in_the_way.map(|_| format!("The path {} exists and is not a directory", outermost.display()));
        Ok(proposal.then(MakeDirs { path: folder.to_owned(), attributes }).blocked_by(obstacle))
    }

    /// For a link that leads nowhere, the folder that matters is that of its target.
    fn is_there_behind_links(&self, disk: &Disk<'_>) -> CallResult<bool> {
        let (target, _) = disk.resolve(self.path, Links::Follow)?;
        disk.is_dir(parent_of(&target))
    }
}

/// Makes an outcome that quotes a file fit to show: each of the file's [stray bytes](stray) becomes a replacement
/// character.
pub fn without_stray_bytes(outcome: Outcome) -> Outcome {
    let comment = stray::shown(&outcome.comment).into_owned();
    let changes = outcome.changes.into_iter().map(|(key, change)| (text::shown(key), text::shown(change)));
    Outcome { comment, changes: changes.collect(), ..outcome }
}
