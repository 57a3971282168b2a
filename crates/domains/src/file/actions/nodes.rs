//! Making hard links, named pipes and device nodes.

use std::path::PathBuf;

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, DeviceNumber, FileKind, Links};
use natron_model::{CallResult, Undo};

/// Makes `path` another name of `existing`. It replaces any file or link at `path` in one step.
pub struct MakeHardLink {
    pub path: PathBuf,
    pub existing: PathBuf,
}

impl Action for MakeHardLink {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.path).with_inode())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("a file that it replaced would come back without its other names")
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::NoFollow).or_else(|| view.refusal(&self.existing, Links::NoFollow))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.hard_link(&self.path, &self.existing)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.replace_with_hard_link(self.path, self.existing)?)
    }
}

/// Makes a named pipe or a device node where there is nothing.
pub struct MakeNode {
    pub path: PathBuf,
    pub kind: FileKind,
    pub device: DeviceNumber,
    pub attributes: Attributes,
}

impl Action for MakeNode {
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
        simulator.make_node(&self.path, self.kind, self.device, self.attributes)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(actor.host.make_node(self.path, self.kind, self.device, self.attributes)?)
    }
}
