//! `file.blockreplace`.

use natron_engine::{Observer, Planned, fail};
use natron_model::{OneOrMany, arguments};
use natron_value::Map;

use super::{Rewrite, not_found, text_sources};
use crate::file::planning::{absolute, plan_path};
use crate::file::states::accumulated;
use crate::support::text::{Backup, DEFAULT_MARKERS, Encoding, MarkedBlock, Placement, TextFile};

arguments! {
    /// Keeps the text between two marker lines of a file. What `file.accumulated` gathered follows `content`.
    #[nature(strict_arguments, reads_tree_files(&["source_hash", "source_hashes"]))]
    pub struct Blockreplace for "file.blockreplace" {
        /// The file's absolute path.
        name: String,
        /// Text that the line before the block holds.
        marker_start: String = DEFAULT_MARKERS[0],
        /// Text that starts the line after the block.
        marker_end: String = DEFAULT_MARKERS[1],
        /// The URL or path of a file whose text is added to `content`.
        source: Option<String>,
        /// The digest of that file.
        source_hash: Option<String>,
        /// What renders that file.
        template: Option<String> = "jinja",
        /// A list of such files.
        sources: OneOrMany<String>,
        /// A list of their digests.
        source_hashes: OneOrMany<Option<String>>,
        /// Template variables that `context` overrides.
        defaults: Option<Map>,
        /// Template variables.
        context: Option<Map>,
        /// The text of the block.
        content: String = "",
        /// Whether a file without the markers gets the block at its end.
        append_if_not_found: bool = false,
        /// Whether it gets the block at its start.
        prepend_if_not_found: bool = false,
        /// The old content is kept under the file's name with this added. `False` keeps none.
        backup: Backup = ".bak",
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether a newline is added before the end marker. By default one is if the text has none.
        append_newline: Option<bool>,
        /// A file without the markers gets the block before the first line that this regular expression matches.
        insert_before_match: Option<String>,
        /// The same, after that line.
        insert_after_match: Option<String>,
    }
}

pub fn blockreplace(state: Observer<'_>, args: Blockreplace) -> Planned<'_> {
    let sourced = text_sources!(args).texts(state)?.concat();
    let before = args.insert_before_match.as_deref();
    let after = args.insert_after_match.as_deref();
    let if_not_found = Placement::choose(args.append_if_not_found, args.prepend_if_not_found, before, after)?;
    let rewrite =
        Rewrite { backup: &args.backup, show_changes: args.show_changes, preview_comment: "Changes would be made" };
    plan_path(state, &args.name, |disk, name| {
        let path = absolute(name)?;
        let Some(bytes) = disk.read_for_edit(path)? else { return fail(not_found(name)) };
        // As in Salt, this edit alone goes by the byte-order mark of UTF-16 or UTF-32.
        let encoding = Encoding::declared_by(&bytes);
        let file = TextFile::editable(path, bytes, encoding)?.of_lines()?;
        let own = Some(args.content.clone()).filter(|content| !content.is_empty());
        let lines: Vec<String> = own.into_iter().chain(accumulated::for_block(state, name)).collect();
        let block = MarkedBlock {
            start: &args.marker_start,
            end: &args.marker_end,
            content: &(lines.join("\n") + &sourced),
            append_newline: args.append_newline,
            if_not_found,
        };
        match block.apply(&file) {
            Ok(new) => rewrite.propose(disk, &file, &new),
            Err(error) => fail(format!("Encountered error managing block: {error}")),
        }
    })
}
