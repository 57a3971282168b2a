//! Setting the owner, the mode and the times of a path.

use std::path::PathBuf;

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, Undo};

/// Sets the owner and the mode of a path that exists.
pub struct SetAttributes {
    pub path: PathBuf,
    pub attributes: Attributes,
    pub links: Links,
}

impl Action for SetAttributes {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(PathResource::reached_by(view, &self.path, self.links).without_content())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, self.links)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set_attributes(&self.path, self.attributes, self.links)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.set_attributes(self.path, self.attributes, self.links)?)
    }
}

/// Sets the times of what a path leads to. They are seconds since 1970, and `None` is now.
pub struct SetTimes {
    pub path: PathBuf,
    pub atime: Option<i64>,
    pub mtime: Option<i64>,
}

impl Action for SetTimes {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(PathResource::reached_by(view, &self.path, Links::Follow).with_times())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::Follow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set_times(&self.path, self.atime, self.mtime)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.set_times(self.path, self.atime, self.mtime)?)
    }
}
