//! `file.append` and `file.prepend`.

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Attributes, Links, stray};
use natron_model::{CallResult, OneOrMany, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use super::{not_found, read, save, text_sources};
use crate::file::planning::{ParentFolder, plan_path};
use crate::file::states::managed::write::HIDDEN_DIFF;
use crate::file::states::presence::to_be_created;
use crate::support::text::{self, Backup, Edge, FilePattern, TextFile};

/// Declares a state with the arguments that both have, and its own.
macro_rules! adding_state {
    ($doc:literal $name:ident $function:literal { $($own:tt)* }) => {
        arguments! {
            #[doc = $doc]
            #[nature(strict_arguments, reads_tree_files(&["source_hash", "source_hashes"]))]
            pub struct $name for $function {
                /// The file's absolute path. It is created if it is missing.
                name: String,
                /// The text, or a list of pieces. Each piece that the file lacks is added.
                text: Option<Value>,
                /// Whether to make missing parent folders.
                makedirs: bool = false,
                /// The URL or path of a file that holds the text.
                source: Option<String>,
                /// Its digest.
                source_hash: Option<String>,
                /// The engine that renders sources.
                template: Option<String> = "jinja",
                /// Several such files, each one piece.
                sources: OneOrMany<String>,
                /// Their digests.
                source_hashes: OneOrMany<Option<String>>,
                /// Variables for the templates, which `context` overrides.
                defaults: Option<Map>,
                /// Variables for the templates.
                context: Option<Map>,
                $($own)*
                /// Whether the result shows a diff.
                show_changes: bool = true,
            }
        }
    };
}

adding_state!(" Adds text at the end of a file, unless the file has it." Append "file.append" {
    /// Whether text that differs only in spacing counts as present. Otherwise each piece is a regular expression.
    ignore_whitespace: bool = true,
});

adding_state!(" Adds text at the start of a file, unless the file has it." Prepend "file.prepend" {
    /// Whether the text counts as present only at the very start.
    header: bool = false,
});

pub fn append(state: Observer<'_>, args: Append) -> Planned<'_> {
    let pieces = pieces(text_sources!(args).texts(state)?, args.text.as_ref())?;
    let has = |text: &str, piece: &str| -> CallResult<bool> {
        if args.ignore_whitespace {
            return Ok(has_words(text, piece));
        }
        Ok(text.contains(piece) || matches(text, piece)?)
    };
    let addition = Addition { edge: Edge::End, makedirs: args.makedirs, show_changes: args.show_changes };
    plan_path(state, &args.name, |disk, name| {
        let file = read(disk, name, None)?;
        let mut missing = Vec::new();
        for piece in &pieces {
            if !has(&file.text, piece)? {
                missing.push(piece);
            }
        }
        addition.propose(disk, name, &file, &lines_of(missing.into_iter()))
    })
}

pub fn prepend(state: Observer<'_>, args: Prepend) -> Planned<'_> {
    let pieces = pieces(text_sources!(args).texts(state)?, args.text.as_ref())?;
    let addition = Addition { edge: Edge::Start, makedirs: args.makedirs, show_changes: args.show_changes };
    plan_path(state, &args.name, |disk, name| {
        let file = read(disk, name, None)?;
        let mut lines = lines_of(pieces.iter().filter(|piece| args.header || !has_words(&file.text, piece)));
        if args.header && text::split_lines(&file.text).take(lines.len()).eq(lines.iter().copied()) {
            lines.clear();
        }
        addition.propose(disk, name, &file, &lines)
    })
}

fn pieces(from_sources: Vec<String>, text: Option<&Value>) -> CallResult<Vec<String>> {
    match text {
        _ if !from_sources.is_empty() => Ok(from_sources),
        Some(text) => Ok(text.one_or_many().iter().map(Value::to_string).collect()),
        None => fail("No text found to add: give text, source or sources"),
    }
}

fn lines_of<'t>(pieces: impl Iterator<Item = &'t String>) -> Vec<&'t str> {
    pieces.flat_map(|piece| text::split_lines(piece)).collect()
}

/// A piece that is no valid regular expression matches nothing.
fn matches(text: &str, pattern: &str) -> CallResult<bool> {
    Ok(Regex::new(pattern, Flags::MULTILINE).is_ok() && FilePattern::new(pattern, Flags::MULTILINE).is_found(text)?)
}

/// Whether whole lines of `text` are the words of `piece`, with any spacing or none between them.
fn has_words(text: &str, piece: &str) -> bool {
    let is_blank = |line: &str| line.trim().is_empty();
    if is_blank(piece) {
        return !text.is_empty() && text.split('\n').any(is_blank);
    }
    let mut rest = text.trim_start();
    loop {
        let after = piece.split_whitespace().try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word));
        if after.is_some_and(|after| after.split('\n').next().is_none_or(is_blank)) {
            return true;
        }
        let Some((_, next)) = rest.split_once('\n') else { return false };
        rest = next.trim_start();
    }
}

/// How `append` or `prepend` adds its lines.
struct Addition {
    edge: Edge,
    makedirs: bool,
    show_changes: bool,
}

impl Addition {
    fn propose(&self, disk: &Disk<'_>, name: &str, file: &TextFile, lines: &[&str]) -> CallResult<Proposal<'static>> {
        if lines.is_empty() && file.exists {
            return Ok(Proposal::nothing(format!("File {name} is in correct state")));
        }
        let addition: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        let new = self.edge.add(&file.text, &addition, "\n");
        let changes = map! { "diff" => self.diff(file, &new) };
        let preview = if file.exists {
            Outcome::pending(format!("File {name} is set to be updated"), changes.clone())
        } else {
            to_be_created(name)
        };
        let verb = if self.edge == Edge::End { "Appended" } else { "Prepended" };
        let done = Outcome::changed(format!("{verb} {} lines", lines.len()), changes);

        let makedirs = self.makedirs.then_some(Attributes::KEEP);
        let parent = ParentFolder { path: &file.path, links: Links::Follow, makedirs, complaint: not_found(name) };
        let proposal = parent.ensure(disk, Proposal::new(preview, done))?;
        save(disk, proposal, file, &new, &Backup::NONE)
    }

    fn diff(&self, file: &TextFile, new: &str) -> String {
        if !self.show_changes {
            return HIDDEN_DIFF.to_owned();
        }
        if self.edge == Edge::Start {
            return file.diff(new);
        }
        // For `append`, Salt compares the lines without their endings, and so shows a blank line after each header.
        let old_lines: Vec<_> = text::split_lines(&file.text).collect();
        let new_lines: Vec<_> = text::split_lines(new).collect();
        stray::shown(&text::unified_diff_lines(&old_lines, &new_lines).join("\n")).into_owned()
    }
}
