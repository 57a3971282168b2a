//! Learning from inotify that a managed path may have changed.
//!
//! Folders are watched, and not files, since editors replace those. So is every folder above, which may be moved.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, InotifyEvent, WatchDescriptor};
use tokio::net::unix::pipe::Receiver;

use crate::baseline::summary;

const WATCHED: Flags = Flags::IN_CLOSE_WRITE
    .union(Flags::IN_ATTRIB)
    .union(Flags::IN_CREATE)
    .union(Flags::IN_DELETE)
    .union(Flags::IN_MOVE)
    .union(Flags::IN_ONLYDIR);

#[derive(Default)]
pub struct PathEvents {
    watches: Option<Watches>,
    has_warned: bool,
}

struct Watches {
    inotify: Inotify,
    /// The same descriptor, for tokio to wait on.
    readiness: Receiver,
    /// By the hash of a folder's watch and a name in it: whether the content behind that name counts.
    names: HashMap<u64, bool>,
    /// Whether the kernel has refused a folder for lack of room.
    is_partial: bool,
}

fn hash_of(folder: WatchDescriptor, name: &OsStr) -> u64 {
    let mut hasher = DefaultHasher::new();
    (folder, name).hash(&mut hasher);
    hasher.finish()
}

impl Watches {
    /// `None` if there is no path to watch.
    fn of_baseline(data_dir: &Path) -> io::Result<Option<Watches>> {
        let paths = summary::paths(data_dir);
        if paths.is_empty() {
            return Ok(None);
        }
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let readiness = Receiver::from_owned_fd_unchecked(inotify.as_fd().try_clone_to_owned()?)?;
        let mut folders = HashMap::new();
        let mut names = HashMap::new();
        for (path, content_counts) in &paths {
            for (folder, name) in Path::new(path).ancestors().filter_map(|path| path.parent().zip(path.file_name())) {
                if let Ok(watch) = *folders.entry(folder).or_insert_with(|| inotify.add_watch(folder, WATCHED)) {
                    *names.entry(hash_of(watch, name)).or_default() |= *content_counts;
                }
            }
        }
        let is_partial = folders.values().any(|watch| *watch == Err(Errno::ENOSPC));
        Ok(Some(Watches { inotify, readiness, names, is_partial }))
    }

    fn matters(&self, event: &InotifyEvent) -> bool {
        let Some(name) = &event.name else { return event.mask.intersects(Flags::IN_Q_OVERFLOW | Flags::IN_UNMOUNT) };
        let content_counts = self.names.get(&hash_of(event.wd, name));
        content_counts.is_some_and(|counts| *counts || !event.mask.contains(Flags::IN_CLOSE_WRITE))
    }
}

impl PathEvents {
    /// Watches the baseline's paths as they are now, and forgets the events so far.
    pub async fn renew(&mut self, data_dir: PathBuf) {
        let earlier = self.watches.take();
        // A folder may be on a network disk that does not answer.
        let watch = tokio::task::spawn_blocking(move || {
            drop(earlier);
            Watches::of_baseline(&data_dir)
        });
        let problem = match watch.await.map_err(io::Error::other).flatten() {
            Ok(watches) => {
                self.watches = watches;
                let is_partial = self.watches.as_ref().is_some_and(|watches| watches.is_partial);
                is_partial.then(|| "fs.inotify.max_user_watches is too low".to_owned())
            }
            Err(error) => Some(error.to_string()),
        };
        if let Some(problem) = problem.as_ref().filter(|_| !self.has_warned) {
            tracing::warn!("some drift of files is noticed only by the sweep, since inotify has failed: {problem}");
        }
        self.has_warned = problem.is_some();
    }

    /// Waits for an event that matters.
    pub async fn next(&self) {
        while let Some(watches) = &self.watches
            && watches.readiness.readable().await.is_ok()
        {
            match watches.readiness.try_io(|| Ok(watches.inotify.read_events()?)) {
                Ok(events) if events.iter().any(|event| watches.matters(event)) => return,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => break,
                _ => {}
            }
        }
        std::future::pending().await
    }
}
