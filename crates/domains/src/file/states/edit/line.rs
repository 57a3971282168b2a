//! `file.line`.

use natron_engine::files::parent_of;
use natron_engine::{Observer, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_model::arguments;

use super::{Rewrite, not_found, read_lines};
use crate::file::planning::plan_path;
use crate::file::states::access::OwnerAndMode;
use crate::file::states::managed::write::{FileBody, FileWriter};
use crate::file::{Account, Mode};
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
    let edit = LineEdit {
        mode: args.mode.as_deref(),
        content: args.content.as_deref(),
        matching: args.r#match.as_deref(),
        location: args.location.as_deref(),
        before: args.before.as_deref(),
        after: args.after.as_deref(),
        indent: args.indent,
    };
    let backup = &Backup::dated_if(args.backup);
    let rewrite = Rewrite { backup, show_changes: args.show_changes, preview_comment: "Changes would be made" };
    let writer = FileWriter::new(OwnerAndMode::new(state, args.user.clone(), args.group.clone(), args.file_mode));
    plan_path(state, &args.name, |disk, name| {
        let file = read_lines(disk, name)?;
        let can_create = args.create && disk.is_dir(parent_of(&file.path))?;
        if !file.exists && !can_create {
            return fail(not_found(name));
        }
        let edited = rewrite.propose(disk, &file, &edit.apply(&file)?)?;
        let current = disk.node(&file.path, Links::Follow)?;
        let prepared = writer.propose(disk, name, current.as_ref(), &FileBody::Any)?;
        // Creating the file and setting its owner are reported only when they are all that happens.
        let proposal = if prepared.makes_changes() && !edited.makes_changes() {
            prepared
        } else {
            let mut both = Proposal::of_parts();
            both.absorb(prepared);
            let reports = both.absorb(edited);
            both.reported_as(reports)
        };
        Ok(proposal.blocked_by(writer.access.unavailable()))
    })
}
