//! Making, moving and removing paths.

use std::path::{Path, PathBuf};

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links, Stat};
use natron_model::{CallResult, Undo};

/// Makes a folder and its missing parents, each with `attributes`. Those that exist stay as they are.
pub struct MakeDirs {
    pub path: PathBuf,
    pub attributes: Attributes,
}

impl Action for MakeDirs {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let missing: Vec<&Path> = self.path.ancestors().take_while(|folder| !view.is_dir(folder)).collect();
        missing.into_iter().rev().map(PathResource::new).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::NoFollow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.make_dirs(&self.path, self.attributes)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.make_dirs(self.path, self.attributes)?)
    }
}

/// Makes a symbolic link. It replaces any file or link at `path` in one step.
pub struct MakeSymlink {
    pub path: PathBuf,
    pub target: PathBuf,
    pub owner: Attributes,
}

impl Action for MakeSymlink {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.path))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::NoFollow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.symlink(&self.path, &self.target, self.owner)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.symlink(self.path, self.target, self.owner)?)
    }
}

/// Removes a file, a link, or a folder with all that it holds. A path that is missing is no error.
pub struct RemovePath {
    pub path: PathBuf,
}

impl Action for RemovePath {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.path).with_tree())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::NoFollow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove_path(&self.path)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.host.remove(self.path)?;
        Ok(())
    }
}

/// Removes a path that was found by walking the folder `top`. It follows no link that has appeared on the way since.
pub struct RemoveBelow {
    pub top: PathBuf,
    pub path: PathBuf,
    /// Whether a folder goes with all that it holds. Otherwise it has to be empty.
    pub with_content: bool,
}

impl Action for RemoveBelow {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.path).with_tree())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.top, Links::Follow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove_path(&self.path)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.remove_below(&self.top, self.path.strip_prefix(&self.top)?, self.with_content)?)
    }
}

/// Moves a file, a link or a folder.
pub struct RenamePath {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Action for RenamePath {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        // A folder moves in one step, so the record does not look into it.
        Resources::of(PathResource::new(&self.from)).and(PathResource::new(&self.to))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.to, Links::NoFollow)
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some([&self.from, &self.to].into_iter().map(|path| PathResource::new(path).with_tree()).collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.rename(&self.from, &self.to)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.rename(self.from, self.to)?)
    }
}

/// Copies the file or folder that `from` leads to. The copies keep their originals' modes, and get this owner.
pub struct CopyPath {
    pub from: PathBuf,
    pub to: PathBuf,
    pub owner: Attributes,
}

impl CopyPath {
    /// A file's setuid and setgid bits do not pass to another owner.
    fn attributes_of_copy(&self, original: &Stat) -> Attributes {
        let keeps_owner = self.owner.uid == Some(original.uid) && self.owner.gid == Some(original.gid);
        let mode = if keeps_owner || original.is_dir() { original.mode } else { original.mode & 0o1777 };
        Attributes { mode: Some(mode), ..self.owner }
    }
}

impl Action for CopyPath {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.to).with_tree())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.to, Links::NoFollow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.copy(&self.from, &self.to, |original| self.attributes_of_copy(original))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.copy(&self.from, &self.to, |original| self.attributes_of_copy(original))?)
    }
}
