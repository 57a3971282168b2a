//! Mounts and swap areas as resources.

use natron_engine::Resource;
use natron_host::View;
use natron_host::http::redact;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::client::{ActiveMount, canonical, mounted_at, swap_in_use};

/// The topmost file system at a path.
#[derive(Clone)]
pub struct MountPoint(pub String);

impl MountPoint {
    pub fn at(view: &View, path: &str) -> MountPoint {
        MountPoint(canonical(view, path))
    }
}

impl Resource for MountPoint {
    type State = ActiveMount;

    fn id(&self) -> ResourceId {
        ResourceId::new("mount", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<ActiveMount>> {
        mounted_at(view, &self.0)
    }

    /// The kernel lists no password among the options, but a remote source can be a URL with one.
    fn describe(_: &View, mount: &ActiveMount) -> Map {
        map! { "device" => redact(&mount.device), "fstype" => &mount.fstype, "options" => mount.options.0.clone() }
    }
}

/// A device or a file, which exists as a swap area while it is active.
#[derive(Clone)]
pub struct SwapArea(pub String);

impl Resource for SwapArea {
    /// The figures that the kernel lists.
    type State = Map;

    fn id(&self) -> ResourceId {
        ResourceId::new("swap", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Map>> {
        swap_in_use(view, &self.0)
    }

    fn describe(_: &View, figures: &Map) -> Map {
        let mut attributes = figures.clone();
        attributes.remove("used");
        attributes
    }
}

/// Names the entry for a mount point or a swap area as the subject of a state. Its changes are those of the file.
pub fn fstab_entry_id(name: &str, fstab: &str) -> ResourceId {
    ResourceId::new("fstab_entry", name).within(fstab)
}
