//! Gathering the proposals for single paths into one for a whole folder.

use std::path::{Path, PathBuf};

use natron_engine::{Outcome, Proposal, Reports};
use natron_model::{CallResult, Verdict};
use natron_value::{Map, Value};

use crate::file::actions::RemovePath;
use crate::file::states::clean::outermost;

pub struct TreeProposal {
    actions: Proposal<'static>,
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
        TreeProposal { actions: Proposal::of_parts(), preview: TreeReport::default(), done: TreeReport::default() }
    }

    /// Takes over the actions for one path. An error fails the state, but does not keep it from the other paths.
    pub fn absorb(&mut self, part: CallResult<Proposal<'static>>) -> Reports {
        self.actions.absorb(part.unwrap_or_else(|error| Proposal::report(error.into())))
    }

    pub fn report(&mut self, path: &Path, reports: Reports) {
        self.preview.add(path, reports.preview);
        self.done.add(path, reports.done);
    }

    /// Removes a path without a word in the reports.
    pub fn remove(&mut self, path: PathBuf) {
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

    pub fn finish(self, name: &str) -> Proposal<'static> {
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
