//! `file.pruned`: removing empty folders.

use std::path::Path;

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_host::fs::Links;
use natron_model::{CallResult, arguments};
use natron_value::map;

use crate::file::actions::RemoveBelow;
use crate::file::planning::{absolute_without_slash, plan_path};
use crate::file::pruning::{Found, Pruning, walk_bottom_up};

arguments! {
    /// Removes a folder if it is empty, and otherwise fails. It enters no symbolic link.
    #[nature(strict_arguments)]
    pub struct Pruned for "file.pruned" {
        /// The folder's absolute path.
        name: String,
        /// Whether to remove the empty folders in it first.
        recurse: bool = false,
        /// Whether folders that are not empty are no failure. It implies `recurse`.
        ignore_errors: bool = false,
        /// Spares the folders that have changed within so many days.
        older_than: Option<u32>,
    }
}

pub fn pruned(state: Observer<'_>, args: Pruned) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        let path = absolute_without_slash(name)?;
        let follow = |path: &Path| disk.stat(path, Links::Follow).ok().flatten();
        match disk.stat(path, Links::NoFollow)?.map(|stat| Found::new(path.to_owned(), stat, follow)) {
            Some(top) if top.folder.is_some() => args.propose(disk, name, &top),
            _ => Ok(Proposal::nothing(format!("Directory {name} is not present"))),
        }
    })
}

impl Pruned {
    fn recurses(&self) -> bool {
        self.recurse || self.ignore_errors
    }

    fn propose(&self, disk: &Disk<'_>, name: &str, top: &Found) -> CallResult<Proposal<'static>> {
        let below = if self.recurses() {
            walk_bottom_up(disk, &top.path)?
        } else {
            disk.walk(&top.path, 1)?.into_iter().map(|(path, node)| Found::new(path, node.stat, |_| None)).collect()
        };
        let pruning = Pruning::of(top, &below, self.recurses(), self.older_than);
        let mut deleted: Vec<String> = pruning.deleted.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        deleted.sort();

        // Salt's dry run says this of any folder. The warnings tell what will really happen.
        let mut proposal =
            Proposal::pending(format!("Directory {name} is set for removal"), map! { "deleted" => name });
        if !deleted.is_empty() && pruning.deleted.last() != Some(&top.path) {
            proposal = proposal.warn_in_preview(format!("A real run will remove only {}", deleted.join(", ")));
        }
        let done = if !pruning.succeeds() && !self.ignore_errors {
            let comment = format!("Failed to remove directory {name}");
            proposal = proposal.expect_partial_failure([comment.clone()]);
            Outcome::failed(comment).with_changes(pruning.to_map())
        } else if !self.recurses() {
            Outcome::changed(format!("Removed directory {name}"), map! { "deleted" => name })
        } else if deleted.is_empty() {
            Outcome::unchanged("")
        } else {
            let comment = format!("Recursively removed empty directories under {name}");
            Outcome::changed(comment, map! { "deleted" => deleted })
        };
        let removal = |path| RemoveBelow { top: top.path.clone(), path, with_content: false };
        Ok(proposal.then_all(pruning.deleted.into_iter().map(removal)).done(done))
    }
}
