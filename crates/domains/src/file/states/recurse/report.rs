//! Gathering the proposals for single paths into one for a whole folder.

use std::path::{Path, PathBuf};

use natron_engine::{Outcome, Proposal, Reports};
use natron_model::{CallResult, Verdict};
use natron_value::{Map, Value};

use crate::file::actions::{MakeDirs, RemovePath, WriteFile, WriteFiles};
use crate::file::states::clean::outermost;

pub struct TreeProposal {
    actions: Proposal<'static>,
    /// The latest files, which are not among the actions yet.
    writes: WriteFiles,
    latest_folder: Option<PathBuf>,
    preview: TreeReport,
    done: TreeReport,
}

/// What one kind of run reports for the paths so far.
#[derive(Default)]
struct TreeReport {
    is_failed: bool,
    is_pending: bool,
    changes: Map,
    comments: Vec<String>,
}

impl TreeProposal {
    pub fn new() -> TreeProposal {
        TreeProposal {
            actions: Proposal::of_parts(),
            writes: WriteFiles::default(),
            latest_folder: None,
            preview: TreeReport::default(),
            done: TreeReport::default(),
        }
    }

    /// Takes over the actions for one path. An error fails the state, but does not keep it from the other paths.
    pub fn absorb(&mut self, part: CallResult<Proposal<'static>>) -> Reports {
        let part = part.unwrap_or_else(|error| Proposal::report(error.into()));
        if part.has_actions() {
            self.end_files();
        }
        self.actions.absorb(part)
    }

    /// Like [`TreeProposal::absorb`] for a file, whose writing joins that of the next ones if it is the last step.
    pub fn absorb_file(&mut self, mut part: CallResult<Proposal<'static>>, old_size: u64) -> Reports {
        let is_small = old_size <= WriteFiles::LARGEST_OLD_SIZE;
        let write = part.as_mut().ok().filter(|_| is_small).and_then(Proposal::take_last::<WriteFile>);
        let folder = part.as_mut().ok().filter(|_| write.is_some()).and_then(Proposal::take_last::<MakeDirs>);
        let reports = self.absorb(part);
        // Each file of a new folder asks for it. Making it early harms nothing, so it does not end the group.
        if let Some(folder) = folder.filter(|folder| self.latest_folder.as_ref() != Some(&folder.path)) {
            self.latest_folder = Some(folder.path.clone());
            self.actions.push(folder);
        }
        if let Some(earlier) = write.and_then(|write| self.writes.add(write)) {
            self.actions.push(earlier);
        }
        reports
    }

    /// Comes before other actions, so that all keep their order, and a failure stops those after it.
    fn end_files(&mut self) {
        if let Some(writes) = self.writes.take() {
            self.actions.push(writes);
        }
    }

    pub fn report(&mut self, path: &Path, reports: Reports) {
        self.preview.add(path, reports.preview);
        self.done.add(path, reports.done);
    }

    /// Removes a path without a word in the reports.
    pub fn remove(&mut self, path: PathBuf) {
        self.end_files();
        self.actions.push(RemovePath { path });
    }

    /// Removes and reports what `clean` has found.
    pub fn clean(&mut self, strays: Vec<PathBuf>) {
        if strays.is_empty() {
            return;
        }
        let names: Vec<_> = strays.iter().map(|path| path.to_string_lossy()).collect();
        self.preview.add(Path::new("removed"), Outcome::pending(names.join("\n"), Map::new()));
        let removed = outermost(strays);
        self.done.changes.insert("removed", removed.clone());
        for path in removed {
            self.remove(path);
        }
    }

    pub fn finish(mut self, name: &str) -> Proposal<'static> {
        self.end_files();
        let reports = Reports { preview: self.preview.outcome(name), done: self.done.outcome(name) };
        self.actions.reported_as(reports)
    }
}

impl TreeReport {
    fn add(&mut self, path: &Path, outcome: Outcome) {
        self.is_failed |= outcome.verdict == Verdict::Failed;
        self.is_pending |= outcome.verdict == Verdict::Pending;
        if outcome.verdict != Verdict::Succeeded {
            self.comments.push(format!("#### {} ####\n{}", path.display(), outcome.comment));
        }
        if !outcome.changes.is_empty() {
            self.changes.insert(path, Value::Map(outcome.changes));
        }
    }

    fn outcome(self, name: &str) -> Outcome {
        let comment = self.comments.join("\n\n").trim_end().to_owned();
        if self.is_failed {
            Outcome::failed(comment).with_changes(self.changes)
        } else if self.is_pending {
            Outcome::pending(comment, self.changes)
        } else if self.changes.is_empty() {
            Outcome::unchanged(format!("The directory {name} is in the correct state"))
        } else {
            Outcome::changed(format!("Recursively updated {name}"), self.changes)
        }
    }
}
