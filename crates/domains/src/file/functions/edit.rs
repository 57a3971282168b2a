//! The `file` functions that change a file's text.

use natron_engine::Context;
use natron_host::fs::{Attributes, Links, stray};
use natron_model::{CallError, CallResult, OneOrMany, Registry, Rest, Unsupported, arguments};
use natron_regex::Flags;
use natron_value::Value;

use super::{is_dry_run, not_found, path_of};
use crate::support::text::{
    self, Backup, Edge, Encoding, LineEdit, MarkedBlock, PatternReplacement, Placement, TextFile,
};

/// Declares the functions that put lines in a file: at an edge, or in place of all that it holds.
macro_rules! line_writers {
    ($($name:ident $function:literal $doc:literal $verb:literal $edge:expr;)*) => {
        arguments! {$(
            #[doc = $doc]
            struct $name for $function {
                /// The path.
                path: String,
                /// The lines.
                lines: Rest<String>,
                /// The lines, by name. Use this for those that hold `=`.
                args: OneOrMany<String>,
            }
        )*}

        fn register_line_writers(registry: &mut Registry<Context>) {
            $(registry.add(|context, $name { path, lines, args }| {
                let lines = if args.0.is_empty() { lines.0 } else { args.0 };
                write_lines(context, &path, &lines, $edge)?;
                Ok(format!("{} {} lines to \"{path}\"", $verb, lines.len()))
            });)*
        }
    };
}

line_writers! {
    Write "file.write" " Replaces a file's content with lines." "Wrote" None;
    Append "file.append" " Adds lines at the end of a file that exists." "Wrote" Some(Edge::End);
    Prepend "file.prepend" " Adds lines at the start of a file." "Prepended" Some(Edge::Start);
}

pub fn register(registry: &mut Registry<Context>) {
    register_line_writers(registry);
    registry.add(replace).add(line).add(blockreplace).add(psed);
    registry.add(|context, CommentLine { path, regex, char, cmnt, backup }| {
        let change = if cmnt { text::comment_lines } else { text::uncomment_lines };
        toggle(context, &path, &backup, |text| change(text, &regex, &char))
    });
    registry.add(|context, Comment { path, regex, char, backup }| {
        toggle(context, &path, &backup, |text| text::comment_lines(text, &regex, &char))
    });
    registry.add(|context, Uncomment { path, regex, char, backup }| {
        toggle(context, &path, &backup, |text| text::uncomment_lines(text, &regex, &char))
    });
}

arguments! {
    /// Replaces the matches of a regular expression, and gives the diff. The `file.replace` state explains the rest.
    struct Replace for "file.replace" {
        /// The path.
        path: String,
        /// The regular expression.
        pattern: String,
        /// The replacement.
        repl: String,
        /// The most matches to replace, or 0 for all.
        count: usize = 0,
        /// The expression's flags.
        flags: Flags = 8,
        /// Has no effect.
        _bufsize: Option<String>,
        /// Without a match, adds a line at the end.
        append_if_not_found: bool = false,
        /// Without a match, adds a line at the start.
        prepend_if_not_found: bool = false,
        /// That line, in place of `repl`.
        not_found_content: Option<String>,
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
        /// Changes nothing.
        dry_run: bool = false,
        /// Only tells whether there is a match.
        search_only: bool = false,
        /// Without this the answer is whether anything changed.
        show_changes: bool = true,
        /// Gives `False` for a missing file.
        ignore_if_missing: bool = false,
        /// Whether to edit in place. Otherwise a new file takes its place, and its hard links keep the old text.
        preserve_inode: bool = true,
        /// Takes backslashes in `repl` as they are.
        backslash_literal: bool = false,
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// Edits one line, and gives the diff or `False`. The `file.line` state explains the rest.
    struct Line for "file.line" {
        /// The path.
        path: String,
        /// The line.
        content: Option<String>,
        /// Finds the line to replace or delete.
        r#match: Option<String>,
        /// `ensure`, `replace`, `delete` or `insert`.
        mode: Option<String>,
        /// `start` or `end`.
        location: Option<String>,
        /// Finds the line below it.
        before: Option<String>,
        /// Finds the line above it.
        after: Option<String>,
        /// Without this the answer is whether anything changed.
        show_changes: bool = true,
        /// Keeps a dated copy of the old file.
        backup: bool = false,
        /// Gives `False` for a missing file.
        quiet: bool = false,
        /// Copies the neighbour's indentation.
        indent: bool = true,
    }

    /// Replaces the text between two markers, and gives the diff. The `file.blockreplace` state explains the rest.
    struct Blockreplace for "file.blockreplace" {
        /// The path.
        path: String,
        /// Text in the line that opens the block.
        marker_start: String = text::DEFAULT_MARKERS[0],
        /// Text in the line that closes it.
        marker_end: String = text::DEFAULT_MARKERS[1],
        /// What goes between them.
        content: String = "",
        /// Adds a missing block at the end.
        append_if_not_found: bool = false,
        /// Adds it at the start.
        prepend_if_not_found: bool = false,
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
        /// Changes nothing.
        dry_run: bool = false,
        /// Without this the answer is whether anything changed.
        show_changes: bool = true,
        /// Puts a newline before the end marker.
        append_newline: Option<bool> = false,
        /// Adds a missing block before the first match.
        insert_before_match: Option<String>,
        /// Adds it after the first match.
        insert_after_match: Option<String>,
    }

    /// Comments out the lines that a regular expression matches, and gives the diff or `False`.
    struct Comment for "file.comment" {
        /// The path.
        path: String,
        /// Matches at the start of a line.
        regex: String,
        /// What starts a comment.
        char: String = "#",
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
    }

    /// Does what `file.comment` or `file.uncomment` does.
    struct CommentLine for "file.comment_line" {
        /// The path.
        path: String,
        /// Matches the line without a comment mark.
        regex: String,
        /// What starts a comment.
        char: String = "#",
        /// Whether to comment lines out, and not in.
        cmnt: bool = true,
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
    }

    /// An older form of `file.replace`.
    struct Psed for "file.psed" {
        /// The path.
        path: String,
        /// The regular expression.
        before: String,
        /// What replaces its matches.
        after: String,
        /// Must be empty.
        limit: String = "",
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
        /// `g` for every match, and any of Python's flags `I`, `L`, `M`, `S`, `U` and `X`.
        flags: String = "gMS",
        /// Whether `before` is plain text.
        escape_all: bool = false,
        _multi: Unsupported,
    }

    /// Uncomments the lines that a regular expression matches, and gives the diff or `False`.
    struct Uncomment for "file.uncomment" {
        /// The path.
        path: String,
        /// Matches the line without its comment mark.
        regex: String,
        /// What starts a comment.
        char: String = "#",
        /// The suffix of a copy of the old file.
        backup: Backup = ".bak",
    }
}

fn write_lines(context: &Context, written: &str, lines: &[String], edge: Option<Edge>) -> CallResult<()> {
    let host = &context.host;
    let path = path_of(context, written);
    let addition: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    let Some(edge) = edge else { return Ok(host.overwrite_file(path, addition.as_bytes())?) };
    let file = TextFile::decode(&path, host.read_for_edit(&path)?, None)?;
    if edge == Edge::End && !file.exists {
        return Err(not_found(written));
    }
    file.write(host, &edge.add(&file.text, &addition, "\n"), Attributes::KEEP)
}

fn content_of(context: &Context, written: &str) -> CallResult<Vec<u8>> {
    context.host.read_for_edit(path_of(context, written))?.ok_or_else(|| not_found(written))
}

fn open_lines(context: &Context, written: &str) -> CallResult<TextFile> {
    TextFile::editable(&path_of(context, written), content_of(context, written)?, None)?.of_lines()
}

/// How an edit is saved.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Saving {
    InPlace,
    AsNewFile,
    DryRun,
}

impl Saving {
    fn unless_dry_run(self, dry_run: bool) -> Saving {
        if dry_run { Saving::DryRun } else { self }
    }
}

/// Writes `new` unless it is the same, and gives the diff.
fn save(context: &Context, file: &TextFile, new: &str, backup: &Backup, saving: Saving) -> CallResult<String> {
    let host = &context.host;
    if new == file.text {
        return Ok(String::new());
    }
    let content = file.encode(new)?;
    if saving == Saving::DryRun {
        return Ok(file.diff(new));
    }
    if let Some(refusal) = host.refusal(&file.path, Links::Follow) {
        return Err(CallError::Failed(refusal));
    }
    let original = file.original().map(|bytes| &bytes[..]);
    let real = host.real_path(&file.path)?;
    if let Some((copy, attributes)) = host.stat(&real)?.and_then(|stat| backup.of(&real, &stat)) {
        host.write_stream(copy, original.unwrap_or_default(), attributes, Links::NoFollow)?;
    }
    match saving {
        Saving::AsNewFile => host.write_file(&file.path, &content, Attributes::KEEP)?,
        _ => host.edit_file(&file.path, original, &content, Attributes::KEEP)?,
    }
    Ok(file.diff(new))
}

/// The diff, or without `show_changes` whether there is one.
fn diff_or_flag(diff: String, show_changes: bool) -> Value {
    if show_changes { diff.into() } else { (!diff.is_empty()).into() }
}

fn replace(context: &Context, args: Replace) -> CallResult<Value> {
    if args.ignore_if_missing && !context.host.exists(path_of(context, &args.path)) {
        return Ok(false.into());
    }
    let file = TextFile::editable(&path_of(context, &args.path), content_of(context, &args.path)?, args.encoding)?;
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
    let file = replacement.subject(file);
    if args.search_only {
        return Ok(replacement.is_found(&file.text)?.into());
    }
    let saving = if args.preserve_inode { Saving::InPlace } else { Saving::AsNewFile }.unless_dry_run(args.dry_run);
    let diff = save(context, &file, &replacement.apply(&file.text)?, &args.backup.without_owner(), saving)?;
    Ok(diff_or_flag(diff, args.show_changes))
}

fn psed(context: &Context, args: Psed) -> CallResult<()> {
    if !args.limit.is_empty() {
        return Err(CallError::argument("limit", "file.psed: Natron does not support the argument 'limit'"));
    }
    let mut flags = Flags::NONE;
    for letter in args.flags.chars().filter(|letter| *letter != 'g') {
        let flag = Flags::from_name(&letter.to_string());
        flags = flags
            | flag.ok_or_else(|| CallError::argument("flags", format!("file.psed: there is no flag '{letter}'")))?;
    }
    let pattern = if args.escape_all { natron_regex::escape(&args.before) } else { args.before };
    let replacement = PatternReplacement {
        pattern: &pattern,
        flags,
        with: &args.after,
        is_literal: false,
        count: usize::from(!args.flags.contains('g')),
        if_not_found: None,
        addition: None,
        is_unicode: true,
    };
    let file = TextFile::editable(&path_of(context, &args.path), content_of(context, &args.path)?, None)?;
    save(context, &file, &replacement.apply(&file.text)?, &args.backup, Saving::InPlace).map(drop)
}

fn line(context: &Context, args: Line) -> CallResult<Value> {
    if args.quiet && !context.host.is_file(path_of(context, &args.path)) {
        return Ok(false.into());
    }
    let edit = LineEdit {
        mode: args.mode.as_deref(),
        content: args.content.as_deref(),
        matching: args.r#match.as_deref(),
        location: args.location.as_deref(),
        before: args.before.as_deref(),
        after: args.after.as_deref(),
        indent: args.indent,
    };
    let file = open_lines(context, &args.path)?;
    let new = edit.apply(&file)?;
    let dry_run = is_dry_run(context);
    let diff = save(context, &file, &new, &Backup::dated_if(args.backup), Saving::InPlace.unless_dry_run(dry_run))?;
    Ok(diff_or_flag(diff, args.show_changes && new != file.text))
}

fn blockreplace(context: &Context, args: Blockreplace) -> CallResult<Value> {
    let before = args.insert_before_match.as_deref();
    let after = args.insert_after_match.as_deref();
    let if_not_found = Placement::choose(args.append_if_not_found, args.prepend_if_not_found, before, after)?;
    let bytes = content_of(context, &args.path)?;
    let encoding = Encoding::declared_by(&bytes);
    let file = TextFile::editable(&path_of(context, &args.path), bytes, encoding)?.of_lines()?;
    let block = MarkedBlock {
        start: &args.marker_start,
        end: &args.marker_end,
        content: &args.content,
        append_newline: args.append_newline,
        if_not_found,
    };
    let diff = save(context, &file, &block.apply(&file)?, &args.backup, Saving::InPlace.unless_dry_run(args.dry_run))?;
    Ok(diff_or_flag(diff, args.show_changes))
}

/// Comments lines out or in.
fn toggle(
    context: &Context,
    path: &str,
    backup: &Backup,
    change: impl Fn(&str) -> CallResult<String>,
) -> CallResult<Value> {
    let file = open_lines(context, path)?;
    let new = change(&file.text)?;
    save(context, &file, &new, backup, Saving::InPlace)?;
    // Salt's diff here is of the changed lines alone.
    let pairs = file.text.split_inclusive('\n').zip(new.split_inclusive('\n'));
    let (old_lines, new_lines): (String, String) = pairs.filter(|(old, new)| old != new).unzip();
    let diff = stray::shown(&text::unified_diff(&old_lines, &new_lines)).into_owned();
    Ok(diff_or_flag(diff, new != file.text))
}
