//! Having the kernel say that none of a tree's files has been written to.
//!
//! Each file has a watch of its own, since one on its folder would miss an edit through a hard link elsewhere. The
//! kernel queues an event before the write returns, so an empty queue is as good as a look at every file.

use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use parking_lot::Mutex;

use crate::footprint::are_unchanged;
use crate::stamp::Stamp;

const WATCH_LIMIT: &str = "/proc/sys/fs/inotify/max_user_watches";
/// A tree takes at most this part of the user's watches, since other programs need some too.
const SHARE_OF_LIMIT: usize = 3;

#[derive(Default)]
pub(crate) struct Watch(Arc<Mutex<Stage>>);

#[derive(Default)]
enum Stage {
    #[default]
    Off,
    /// It is being set up, or that has failed.
    Tried,
    On(Inotify),
}

impl Watch {
    /// Whether the files are watched, and nothing has happened to any. An event ends the watch.
    pub fn is_quiet(&self) -> bool {
        let mut stage = self.0.lock();
        let Stage::On(inotify) = &*stage else { return false };
        let is_quiet = matches!(inotify.read_events(), Err(Errno::EAGAIN));
        if !is_quiet {
            *stage = Stage::Off;
        }
        is_quiet
    }

    /// Sets the watches in the background. They count only if the files still have their stamps afterwards.
    pub fn start(&self, files: Arc<[(PathBuf, Stamp)]>) {
        let mut stage = self.0.lock();
        if !matches!(*stage, Stage::Off) {
            return;
        }
        *stage = Stage::Tried;
        let shared = self.0.clone();
        let set_up = move || {
            if let Some(inotify) = watch_all(&files).filter(|_| are_unchanged(&files)) {
                *shared.lock() = Stage::On(inotify);
            }
        };
        let _ = std::thread::Builder::new().name("watch".to_owned()).spawn(set_up);
    }
}

fn watch_all(files: &[(PathBuf, Stamp)]) -> Option<Inotify> {
    let limit: usize = std::fs::read_to_string(WATCH_LIMIT).ok()?.trim().parse().ok()?;
    if files.len() > limit / SHARE_OF_LIMIT {
        tracing::debug!("{WATCH_LIMIT} is too low to watch {} files, so each job looks at them all", files.len());
        return None;
    }
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
    // A write through a memory mapping shows only when the file is closed.
    let events = AddWatchFlags::IN_MODIFY
        | AddWatchFlags::IN_CLOSE_WRITE
        | AddWatchFlags::IN_ATTRIB
        | AddWatchFlags::IN_MOVE_SELF
        | AddWatchFlags::IN_DELETE_SELF
        | AddWatchFlags::IN_DONT_FOLLOW;
    files.iter().try_for_each(|(path, _)| inotify.add_watch(path, events).map(drop)).ok()?;
    Some(inotify)
}
