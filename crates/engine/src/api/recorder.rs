//! What a run tells the keeper of its undo log, around each action.

use std::path::PathBuf;

use natron_host::View;
use natron_model::{Change, Chunk, MinionView, ResourceId, Undo};
use serde::{Deserialize, Serialize};

pub trait Recorder: Send + Sync {
    /// In a dry run: why the step could not be taken back, if it could not.
    fn foresee(&self, step: &Step<'_>) -> Option<String>;

    /// Saves what the step is about to change. Gives the number for [`Recorder::end`].
    fn begin(&self, step: &Step<'_>) -> usize;

    /// Notes how the step has left things. It corrects the `undo` of the changes that it could not save.
    fn end(&self, number: usize, step: &Step<'_>, changes: &mut [&mut Change]);

    /// The state has said that it had nothing to do, so whatever it ran changed nothing.
    fn dismiss(&self, chunk: &Chunk);
}

/// One action, as undo sees it.
pub struct Step<'a> {
    pub chunk: &'a Chunk,
    pub view: &'a View,
    pub minion: MinionView<'a>,
    pub undo: Undo,
    /// What has to be saved.
    pub targets: Vec<Target>,
    /// Whether putting the targets back also takes back the changes to other resources, such as the entries of a file.
    pub covers_all_changes: bool,
    pub follow_up: Option<FollowUp>,
}

#[derive(Clone, Debug)]
pub enum Target {
    Path(PathBuf, Extent),
    Resource(ResourceId),
}

/// How much of a path an action may change. Each includes its kind, owner, mode and extended attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    Attributes,
    Times,
    Content,
    /// The content of a file, or all that is below a folder.
    Tree,
}

/// What has to be done again after an undo has put the files back, since it made something read them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FollowUp {
    /// A program and its arguments, such as `newaliases`.
    Tool(Vec<String>),
    /// [`Restorable::refresh`](super::Restorable::refresh), unless the undo has changed that resource itself.
    Refresh { resource: ResourceId, how: String },
}

impl FollowUp {
    pub fn tool(words: &[&str]) -> FollowUp {
        FollowUp::Tool(words.iter().map(ToString::to_string).collect())
    }
}
