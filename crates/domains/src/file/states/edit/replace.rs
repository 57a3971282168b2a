//! `file.replace`.

use natron_engine::{Observer, Planned, Proposal, fail};
use natron_model::arguments;
use natron_regex::Flags;

use super::{NO_CHANGES, Rewrite, not_found, read};
use crate::file::planning::plan_path;
use crate::support::text::{Backup, Edge, Encoding, PatternReplacement};

arguments! {
    /// Replaces what a regular expression matches in a file.
    #[nature(strict_arguments)]
    pub struct Replace for "file.replace" {
        /// The file's absolute path.
        name: String,
        /// A regular expression in Python's syntax.
        pattern: String,
        /// What replaces each match. `\1` and `\g<name>` stand for groups.
        repl: String,
        /// How many matches to replace. 0 means all.
        count: usize = 0,
        /// Python's flags, as a list of names or a number. The default is `MULTILINE`.
        flags: Flags = 8,
        /// Has no effect: the whole file is always searched.
        _bufsize: Option<String>,
        /// Whether to add `repl` as the last line if nothing matches.
        append_if_not_found: bool = false,
        /// Whether to add it as the first line.
        prepend_if_not_found: bool = false,
        /// What to add then, in place of `repl`.
        not_found_content: Option<String>,
        /// The old content is kept under the file's name with this added. `False` keeps none.
        backup: Backup = ".bak",
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether a missing file is no failure.
        ignore_if_missing: bool = false,
        /// Whether backslashes in `repl` are plain characters.
        backslash_literal: bool = false,
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }
}

pub fn replace(state: Observer<'_>, args: Replace) -> Planned<'_> {
    let replacement = PatternReplacement {
        pattern: &args.pattern,
        flags: args.flags,
        with: &args.repl,
        is_literal: args.backslash_literal,
        count: args.count,
        if_not_found: Edge::from_flags(args.append_if_not_found, args.prepend_if_not_found)?,
        addition: args.not_found_content.as_deref(),
        is_unicode: args.encoding.is_some(),
    };
    let backup = &args.backup.without_owner();
    let rewrite = Rewrite { backup, show_changes: args.show_changes, preview_comment: "Changes would have been made" };
    plan_path(state, &args.name, |disk, name| match read(disk, name, args.encoding)? {
        file if file.exists => {
            let file = replacement.subject(file);
            rewrite.propose(disk, &file, &replacement.apply(&file.text)?)
        }
        _ if args.ignore_if_missing => Ok(Proposal::nothing(NO_CHANGES)),
        _ => fail(not_found(name)),
    })
}
