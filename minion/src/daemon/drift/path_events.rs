//! Learning from inotify that a managed path may have changed.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use nix::sys::inotify::InotifyEvent;
use tokio::net::unix::pipe::Receiver;

use crate::baseline::summary;
use crate::daemon::inotify::{Flags, Folders, NAME_CHANGES, PathWatcher, Step};

const WATCHED: Flags = NAME_CHANGES.union(Flags::IN_CLOSE_WRITE).union(Flags::IN_ATTRIB);

#[derive(Default)]
pub struct PathEvents {
    watches: Option<Watches>,
    has_warned: bool,
}

struct Watches {
    inotify: PathWatcher,
    /// The same descriptor, for tokio to wait on.
    readiness: Receiver,
    /// For each step of the way to a path: whether the content behind it counts.
    steps: HashMap<Step, bool>,
}

impl Watches {
    /// `None` if there is no path to watch.
    fn of_baseline(data_dir: &Path) -> io::Result<Option<Watches>> {
        let paths = summary::paths(data_dir);
        if paths.is_empty() {
            return Ok(None);
        }
        let mut inotify = PathWatcher::new()?;
        let readiness = Receiver::from_owned_fd_unchecked(inotify.as_fd().try_clone_to_owned()?)?;
        let mut folders = Folders::new();
        let mut steps = HashMap::new();
        for (path, content_counts) in &paths {
            for (step, _) in inotify.watch_way(Path::new(path), WATCHED, &mut folders) {
                *steps.entry(step).or_default() |= *content_counts;
            }
        }
        Ok(Some(Watches { inotify, readiness, steps }))
    }

    fn matters(&self, event: &InotifyEvent) -> bool {
        let Some(step) = Step::of(event) else {
            return event.mask.intersects(Flags::IN_Q_OVERFLOW | Flags::IN_UNMOUNT);
        };
        let content_counts = self.steps.get(&step);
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
                let is_partial = self.watches.as_ref().is_some_and(|watches| watches.inotify.is_partial);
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
            match watches.readiness.try_io(|| watches.inotify.read()) {
                Ok(events) if events.iter().any(|event| watches.matters(event)) => return,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => break,
                _ => {}
            }
        }
        std::future::pending().await
    }
}
