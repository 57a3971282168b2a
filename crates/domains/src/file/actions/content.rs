//! Giving a file new content.

use std::path::PathBuf;
use std::sync::Arc;

use natron_engine::files::{Content, PathResource};
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links, WriteGroup};
use natron_model::{CallResult, Undo};

use crate::support::text::TextFile;

/// Creates a file, or replaces it with a new one in one step.
#[derive(Clone)]
pub struct WriteFile {
    pub path: PathBuf,
    pub content: Content,
    /// What these leave open is kept from the old file.
    pub attributes: Attributes,
    pub links: Links,
}

impl Action for WriteFile {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(PathResource::reached_by(view, &self.path, self.links))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, self.links)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.write(&self.path, self.content.clone(), self.attributes, self.links)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let content = self.content.open(actor.host)?;
        Ok(actor.host.write_stream(self.path, content, self.attributes, self.links)?)
    }
}

/// Several [`WriteFile`]s as one step, so that they share their waits for the disk, and for the master.
#[derive(Default)]
pub struct WriteFiles {
    writes: Vec<WriteFile>,
}

impl WriteFiles {
    /// Undo saves all the files of a step or none, so one that replaces more than this needs a step of its own.
    pub const LARGEST_OLD_SIZE: u64 = 64 << 10;

    /// If there is no room for the file, gives those so far and starts anew.
    pub fn add(&mut self, write: WriteFile) -> Option<WriteFiles> {
        let earlier = if self.writes.len() < WriteGroup::MOST_FILES { None } else { self.take() };
        self.writes.push(write);
        earlier
    }

    /// The files so far, if there are any.
    pub fn take(&mut self) -> Option<WriteFiles> {
        (!self.writes.is_empty()).then(|| std::mem::take(self))
    }

    /// A failure is left for the reading of the file that it concerns.
    fn prefetch(&self) {
        let of_tree = self.writes.iter().filter_map(|write| match &write.content {
            Content::Tree(files, entry) => Some((files, entry.clone())),
            _ => None,
        });
        let (trees, entries): (Vec<_>, Vec<_>) = of_tree.unzip();
        if let Some(files) = trees.first() {
            let _ = files.prefetch(&entries);
        }
    }
}

impl Action for WriteFiles {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        self.writes.iter().map(|write| PathResource::reached_by(view, &write.path, write.links)).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        self.writes.iter().find_map(|write| write.obstacle(view))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.writes.iter().try_for_each(|write| write.simulate(simulator))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.prefetch();
        let mut group = actor.host.write_group();
        let added = self.writes.into_iter().try_for_each(|WriteFile { path, content, attributes, links }| {
            Ok(group.add(path, content.open(actor.host)?, attributes, links)?)
        });
        // Those before a failure still get their content.
        group.finish()?;
        added
    }
}

/// Changes a file in place, so that its hard links and bind mounts see the change. A missing file is created.
#[derive(Clone)]
pub struct EditFile {
    path: PathBuf,
    /// The content that the edit was worked out from, or `None` if there was no file.
    old: Option<Arc<[u8]>>,
    new: Arc<[u8]>,
    if_new: Attributes,
}

impl EditFile {
    /// `if_new` is the owner and mode of a file that has to be created. It fails if the file's encoding lacks a character.
    pub fn of(file: &TextFile, new_text: impl AsRef<str>, if_new: Attributes) -> CallResult<EditFile> {
        let new = file.encode(new_text.as_ref())?;
        Ok(EditFile { path: file.path.clone(), old: file.original().cloned(), new: new.into(), if_new })
    }
}

impl Action for EditFile {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(PathResource::reached_by(view, &self.path, Links::Follow))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::Follow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.edit_file(&self.path, Content::Bytes(self.new.clone()), self.if_new)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.edit_file(self.path, self.old.as_deref(), &self.new, self.if_new)?)
    }
}
