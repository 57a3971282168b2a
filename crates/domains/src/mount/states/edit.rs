//! The part of a state that edits the fstab.

use natron_engine::{Applied, Observer, Outcome, Proposal};
use natron_host::fs::Attributes;
use natron_model::{CallResult, Verdict};

use crate::file::actions::EditFile;
use crate::file::current_text;
use crate::mount::client::Fstab;
use crate::support::fields::Edit;

pub(super) fn current_fstab(state: Observer<'_>, path: &str) -> CallResult<Fstab> {
    Ok(Fstab::parse(current_text(state, path)?))
}

/// What becomes of a state's entry.
pub(super) struct FstabEdit {
    pub kind: Edit,
    /// `None` if the file stays as it is.
    pub action: Option<EditFile>,
}

impl FstabEdit {
    pub const NONE: FstabEdit = FstabEdit { kind: Edit::None, action: None };

    /// `fstab` has the edit already.
    pub fn of(fstab: &Fstab, kind: Edit) -> CallResult<FstabEdit> {
        if kind == Edit::None {
            return Ok(FstabEdit::NONE);
        }
        Ok(FstabEdit { kind, action: Some(EditFile::of(&fstab.file, fstab.text(), Attributes::KEEP)?) })
    }

    /// Ends a proposal with this edit. `report` tells of the earlier actions, and the edit is added to that.
    pub fn finish<'a>(
        self,
        mut proposal: Proposal<'a>,
        report: impl FnOnce(&mut Applied<'_>) -> CallResult<Outcome> + 'a,
    ) -> Proposal<'a> {
        let saving = self.action.map(|action| proposal.push(action));
        let (change, sentence) = match self.kind {
            Edit::None => return proposal.done_with(report),
            Edit::Added => ("new", "Added new entry to the fstab."),
            Edit::Updated => ("update", "Updated the entry in the fstab."),
            Edit::Removed => ("purged", "Removed target from fstab"),
        };
        proposal.done_with(move |applied| {
            let mut outcome = report(applied)?;
            if outcome.verdict == Verdict::Failed {
                return Ok(outcome);
            }
            if let Some(Err(error)) = saving.map(|saving| applied.output(saving)) {
                let comment = format!("{}. However: {error}", outcome.comment);
                return Ok(Outcome::failed(comment).with_changes(outcome.changes));
            }
            outcome.changes.insert("persist", change);
            outcome.comment = format!("{}. {sentence}", outcome.comment);
            Ok(outcome)
        })
    }
}
