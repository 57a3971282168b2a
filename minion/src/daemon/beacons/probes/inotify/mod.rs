//! The `inotify` beacon. It takes in the kernel's events as they come, and keeps them for the next look.

mod tree;

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_config::beacons::Inotify;
use natron_model::{CallError, CallResult};
use natron_value::map;
use nix::sys::inotify::{InotifyEvent, WatchDescriptor};

use self::tree::{Change, Trees};
use super::{Findings, Probe};
use crate::daemon::inotify::Flags;
use crate::run_marker::{self, StateRuns};
use crate::session::Session;

/// Beyond this many in one interval, events are summed up as an overflow.
const MOST_EVENTS: usize = 10_000;
/// A flood must not keep the beacon from ever sending anything. Each read has up to 256 events.
const MOST_READS: usize = 256;

pub struct Files {
    trees: Trees,
    runs: Option<Runs>,
    changes: Vec<Change>,
    /// With `coalesce`, the same changes again.
    seen: Option<HashSet<Change>>,
    has_overflowed: bool,
}

/// Where state runs begin and end among the events. See [`run_marker`].
struct Runs {
    data_dir: PathBuf,
    marker: WatchDescriptor,
    /// As of the event that was last taken in.
    is_under_way: bool,
    /// As of the last time that the kernel's queue was empty.
    known: StateRuns,
}

impl Files {
    /// With `runs_in`, the minion's folder, it leaves out what happens during state runs.
    pub fn start(settings: Inotify, runs_in: Option<&Path>) -> CallResult<Files> {
        let failed = |error| CallError::failed(format!("cannot use inotify: {error}"));
        let mut trees = Trees::new(settings.paths).map_err(failed)?;
        let mut runs = None;
        if let Some(data_dir) = runs_in {
            let marker = trees.watch_aside(&run_marker::path_to_watch(data_dir)?).map_err(failed)?;
            let known = run_marker::look(data_dir);
            runs = Some(Runs { data_dir: data_dir.to_owned(), marker, is_under_way: known.is_under_way, known });
        }
        trees.attach_all();
        let seen = settings.coalesce.then(HashSet::new);
        Ok(Files { trees, runs, changes: Vec::new(), seen, has_overflowed: false })
    }

    fn take_event(&mut self, event: &InotifyEvent) {
        if event.mask.contains(Flags::IN_Q_OVERFLOW) {
            // New folders may have gone unseen, and so may the start or the end of a run.
            self.trees.attach_all();
            if let Some(runs) = &mut self.runs {
                runs.is_under_way |= run_marker::look(&runs.data_dir) != runs.known;
            }
            self.has_overflowed |= !self.is_in_run();
        } else if let Some(runs) = self.runs.as_mut().filter(|runs| runs.marker == event.wd) {
            // Any other event, such as the closing of the marker by a run that was killed, only wakes the beacon.
            if event.mask.intersects(Flags::IN_MODIFY | Flags::IN_ATTRIB) {
                runs.is_under_way = event.mask.contains(Flags::IN_MODIFY);
            }
        } else {
            let changes = self.trees.follow(event);
            if !self.is_in_run() {
                changes.into_iter().for_each(|change| self.keep(change));
            }
        }
    }

    fn is_in_run(&self) -> bool {
        self.runs.as_ref().is_some_and(|runs| runs.is_under_way)
    }

    /// Like the kernel, it always drops a change that only repeats the one before.
    fn keep(&mut self, change: Change) {
        if self.changes.last() == Some(&change) || self.seen.as_ref().is_some_and(|seen| seen.contains(&change)) {
            return;
        }
        if self.changes.len() >= MOST_EVENTS {
            self.has_overflowed = true;
            return;
        }
        self.seen.iter_mut().for_each(|seen| _ = seen.insert(change.clone()));
        self.changes.push(change);
    }

    /// Tells whether the kernel's queue was emptied.
    fn drain(&mut self) -> bool {
        for _ in 0..MOST_READS {
            match self.trees.watcher().read() {
                Ok(events) => events.iter().for_each(|event| self.take_event(event)),
                Err(error) => return error.kind() == ErrorKind::WouldBlock,
            }
        }
        false
    }
}

impl Probe for Files {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        self.take_in();
        findings.problems = self.trees.try_missing();
        let mut changes = std::mem::take(&mut self.changes);
        self.seen.iter_mut().for_each(|seen| *seen = HashSet::new());
        if std::mem::take(&mut self.has_overflowed) {
            findings.problems.push("files changed too fast, so IN_Q_OVERFLOW stands for some events".to_owned());
            changes.extend(self.trees.paths().map(|path| Change::of_itself(path, Flags::IN_Q_OVERFLOW)));
        }
        for Change { watched, path, kind } in changes {
            let names: Vec<_> = kind.iter_names().map(|(name, _)| name).collect();
            let data = map! { "path" => path.to_string_lossy().into_owned(), "change" => names.join("|") };
            findings.add(watched.to_string_lossy(), data);
        }
        Ok(())
    }

    fn tells_runs_apart(&self) -> bool {
        true
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.trees.watcher().as_fd())
    }

    fn take_in(&mut self) {
        let before = self.runs.as_ref().map(|runs| run_marker::look(&runs.data_dir));
        let is_empty = self.drain();
        // A run that was killed has not told of its end. If none was under way before the queue was emptied, and none
        // has begun since, then all of its events have been seen.
        if let Some((runs, before)) = self.runs.as_mut().zip(before).filter(|_| is_empty) {
            runs.known = before;
            runs.is_under_way &= before.is_under_way || run_marker::look(&runs.data_dir) != before;
        }
    }
}
