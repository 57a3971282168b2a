//! What the `mount` states do besides making a mount point and editing the fstab.

use std::path::Path;

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, Undo};
use natron_value::Map;

use super::client::{ActiveMount, MountRequest, active_mounts, mounted_at, swap_on, unmount};
use super::resources::{MountPoint, SwapArea};

pub struct MountFileSystem {
    pub request: MountRequest,
    /// Whether it is a failure if nothing is mounted afterwards. With `nofail`, `mount` succeeds without a device.
    pub must_appear: bool,
}

impl Action for MountFileSystem {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(MountPoint::at(view, &self.request.point))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("a file system cannot be unmounted while it is in use")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let view = simulator.state.view;
        if !self.request.makes_own_point() && !simulator.state.disk().exists(Path::new(&self.request.point))? {
            return fail(format!("the mount point {} does not exist", self.request.point));
        }
        simulator.set(&MountPoint::at(view, &self.request.point), ActiveMount::expected(view, &self.request, None));
        // A new tmpfs is empty. Any other file system brings files that nobody has seen yet.
        if self.request.fstype != "tmpfs" {
            simulator.note_unknown_changes();
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.request.mount(actor.host)?;
        let point = &self.request.point;
        if self.must_appear && mounted_at(actor.host, point)?.is_none() {
            return fail(format!("'mount' reported no error, but nothing is mounted at {point}"));
        }
        Ok(())
    }
}

/// Gives a mounted file system other options.
pub struct RemountFileSystem(pub MountRequest);

impl Action for RemountFileSystem {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(MountPoint::at(view, &self.0.point))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the kernel does not list every option, and may refuse the earlier ones")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let view = simulator.state.view;
        let point = MountPoint::at(view, &self.0.point);
        if let Some(earlier) = simulator.state.current(&point)? {
            simulator.set(&point, ActiveMount::expected(view, &self.0, Some(&earlier)));
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.0.remount(actor.host)
    }
}

/// Goes by the mount point, never by the device: `umount tmpfs` takes whichever of that name was mounted last.
pub struct UnmountFileSystem {
    pub point: String,
    /// The type of what is mounted there.
    pub fstype: String,
    /// Whom `umount` runs as.
    pub user: Option<String>,
    /// Whether a file system that is busy is detached all the same.
    pub detaches_if_busy: bool,
}

impl Action for UnmountFileSystem {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        Resources::of(MountPoint::at(view, &self.point))
    }

    fn undo(&self) -> Undo {
        if matches!(self.fstype.as_str(), "tmpfs" | "ramfs") {
            Undo::impossible("the files were only in memory, and are gone")
        } else {
            Undo::best_effort("the kernel does not list every option, such as a password")
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let view = simulator.state.view;
        let point = MountPoint::at(view, &self.point);
        let mut stack = active_mounts(view)?;
        stack.retain(|mount| mount.point == point.0);
        // Where file systems are stacked, taking off the host's topmost one uncovers the next.
        stack.pop();
        match stack.pop().filter(|_| simulator.state.simulated(&point).is_none()) {
            Some(uncovered) => simulator.set(&point, uncovered),
            None => simulator.remove(&point),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let unmount = |lazy| unmount(actor.host, &self.point, self.user.as_deref(), lazy);
        match unmount(false) {
            Err(_) if self.detaches_if_busy => unmount(true),
            result => result,
        }
    }
}

pub struct ActivateSwap(pub SwapArea);

impl Action for ActivateSwap {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.0.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("deactivating it needs enough free memory for what it holds")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&self.0, Map::new());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        swap_on(actor.host, &self.0.0, None)
    }
}
