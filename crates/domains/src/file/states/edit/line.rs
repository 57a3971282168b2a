//! `file.line`.

use natron_engine::{Observer, Planned, fail};
use natron_host::fs::Links;
use natron_model::arguments;

use super::{Rewrite, not_found, read_lines};
use crate::file::functions::{Account, Mode};
use crate::file::states::access::Access;
use crate::file::states::managed::write::{Body, Writer};
use crate::file::states::parent_of;
use crate::file::states::proposal::{Proposal, decide};
use crate::support::text::{Backup, LineEdit};

arguments! {
    /// Edits one line of a file. Each pattern is tried as a regular expression and as plain text.
    #[nature(strict_arguments)]
    pub struct Line for "file.line" {
        /// The file's absolute path.
        name: String,
        /// The line.
        content: Option<String>,
        /// A pattern for the line to replace or delete. The default is `content`.
        r#match: Option<String>,
        /// `ensure` keeps the line next to `before` or `after`, `insert` adds it there or at `location`,
        /// `replace` puts it in place of the first match, and `delete` removes that match.
        mode: Option<String>,
        /// Where `insert` adds the line: `start` or `end`.
        location: Option<String>,
        /// A pattern for the one line that it goes before.
        before: Option<String>,
        /// A pattern for the one line that it goes after.
        after: Option<String>,
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether to keep the old content under the file's name with the time added.
        backup: bool = false,
        /// Has no effect on the state: a missing file always fails it.
        _quiet: bool = false,
        /// Whether the line takes its neighbour's indentation.
        indent: bool = true,
        /// Whether to create a file that is missing.
        create: bool = false,
        /// The file's owner.
        user: Option<Account>,
        /// The file's group.
        group: Option<Account>,
        /// The file's permissions.
        file_mode: Option<Mode>,
    }
}

pub fn line(state: Observer<'_>, args: Line) -> Planned<'_> {
    let [mode, content, location] = [&args.mode, &args.content, &args.location].map(Option::as_deref);
    let [matching, before, after] = [&args.r#match, &args.before, &args.after].map(Option::as_deref);
    let edit = LineEdit { mode, content, matching, location, before, after, indent: args.indent };
    let backup = &Backup::dated_if(args.backup);
    let rewrite = Rewrite { backup, show_changes: args.show_changes, preview_comment: "Changes would be made" };
    let writer = Writer::new(Access::new(state, args.user.clone(), args.group.clone(), args.file_mode));
    decide(state, &args.name, |disk, name| {
        let file = read_lines(disk, name)?;
        let can_create = args.create && disk.is_dir(parent_of(&file.path))?;
        if !file.exists && !can_create {
            return fail(not_found(name));
        }
        let edited = rewrite.propose(disk, &file, &edit.apply(&file)?)?;
        let prepared = writer.propose(disk, name, disk.node(&file.path, Links::Follow)?.as_ref(), &Body::Any)?;
        // Creating the file and setting its owner are reported only when they are all that happens.
        let proposal = if edited.steps.is_empty() && !prepared.steps.is_empty() {
            prepared
        } else {
            Proposal { steps: prepared.steps.into_iter().chain(edited.steps).collect(), ..edited }
        };
        Ok(proposal.doomed_by(writer.access.unavailable()))
    })
}
