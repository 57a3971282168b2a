//! Watching paths with inotify, for drift and for beacons.
//!
//! A path is watched by its name in its folder, since editors replace files. So is every folder above, which may be moved.
//!
//! Each user has an instance of its own. An instance has one queue, so a busy folder of one would cost the others
//! their events, and drift starts afresh after every run.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use nix::errno::Errno;
pub use nix::sys::inotify::AddWatchFlags as Flags;
use nix::sys::inotify::{InitFlags, Inotify, InotifyEvent, WatchDescriptor};

/// The events after which a name in a folder stands for something else.
pub const NAME_CHANGES: Flags = Flags::IN_CREATE.union(Flags::IN_DELETE).union(Flags::IN_MOVE);

/// Keeps the events that an earlier watch of the same file has asked for.
const MASK_ADD: Flags = Flags::from_bits_retain(nix::libc::IN_MASK_ADD);

/// A name in a watched folder. It is only a hash, so that many paths take little memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step(u64);

/// The folders that have been tried, so that each is watched only once.
pub type Folders<'a> = HashMap<&'a Path, Option<WatchDescriptor>>;

pub struct PathWatcher {
    inotify: Inotify,
    /// Whether the kernel has refused a watch for lack of room.
    pub is_partial: bool,
}

impl Step {
    fn new(folder: WatchDescriptor, name: &OsStr) -> Step {
        let mut hasher = DefaultHasher::new();
        (folder, name).hash(&mut hasher);
        Step(hasher.finish())
    }

    /// `None` for an event that is not about a name in a folder.
    pub fn of(event: &InotifyEvent) -> Option<Step> {
        Some(Step::new(event.wd, event.name.as_ref()?))
    }
}

impl PathWatcher {
    pub fn new() -> io::Result<PathWatcher> {
        Ok(PathWatcher { inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?, is_partial: false })
    }

    /// Watches what is at the path now, wherever that goes later.
    pub fn watch(&mut self, path: &Path, flags: Flags) -> nix::Result<WatchDescriptor> {
        self.inotify.add_watch(path, flags | MASK_ADD).inspect_err(|error| self.is_partial |= *error == Errno::ENOSPC)
    }

    /// It fails only for a watch that the kernel has ended already.
    pub fn unwatch(&self, watch: WatchDescriptor) {
        let _ = self.inotify.rm_watch(watch);
    }

    /// Watches the folders above a path, as far as they exist. Gives each step down, with whether it is the last.
    pub fn watch_way<'a>(&mut self, path: &'a Path, flags: Flags, folders: &mut Folders<'a>) -> Vec<(Step, bool)> {
        let way: Vec<_> = path.ancestors().filter_map(|path| path.parent().zip(path.file_name())).collect();
        let mut steps = Vec::new();
        // From the top, so that a folder which is made meanwhile is either found or reported.
        for (height, (folder, name)) in way.into_iter().enumerate().rev() {
            let watch = *folders.entry(folder).or_insert_with(|| self.watch(folder, flags | Flags::IN_ONLYDIR).ok());
            steps.extend(watch.map(|watch| (Step::new(watch, name), height == 0)));
        }
        steps
    }

    /// Some of the events that wait. It fails with `WouldBlock` if there are none.
    pub fn read(&self) -> io::Result<Vec<InotifyEvent>> {
        Ok(self.inotify.read_events()?)
    }
}

impl AsFd for PathWatcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
