//! Watching mounts for drift, and putting them back.

use natron_engine::{Actor, Findable, Resource, Restorable};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};
use serde::Deserialize;

use super::client::{MountOptions, MountRequest, mounted_at, unmount};
use super::resources::{MountPoint, SwapArea};

impl Findable for SwapArea {
    const KIND: &'static str = "swap";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<SwapArea> {
        Some(SwapArea(id.name.clone()))
    }
}

impl Findable for MountPoint {
    const KIND: &'static str = "mount";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<MountPoint> {
        Some(MountPoint(id.name.clone()))
    }
}

#[derive(Deserialize)]
pub struct SavedMount {
    device: String,
    fstype: String,
    options: Vec<String>,
}

impl Restorable for MountPoint {
    type Snapshot = SavedMount;

    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        let mount = self.read(view, minion)?;
        Ok(mount.map(|it| map! { "device" => it.device, "fstype" => it.fstype, "options" => it.options.0 }))
    }

    fn restore(&self, wanted: Option<SavedMount>, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let point = self.0.clone();
        let current = mounted_at(host, &point)?;
        let is_same = current.as_ref().zip(wanted.as_ref()).is_some_and(|(now, saved)| now.device == saved.device);
        if current.is_some() && !is_same {
            unmount(host, &point, None, false)?;
        }
        let Some(SavedMount { device, fstype, options }) = wanted else { return Ok(()) };
        let request = MountRequest { point, device, fstype, options: MountOptions(options), user: None };
        if is_same { request.remount(host) } else { request.mount(host) }
    }
}
