//! The states that edit part of a text file.

mod add;
mod block;
mod comment;
mod keyvalue;
mod line;
mod replace;

use std::path::Path;

use natron_engine::files::{Content, Disk, Sources};
use natron_engine::{Library, Observer, Outcome, Proposal, fail};
use natron_host::fs::{Attributes, Links};
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use super::managed::sourced;
use crate::file::actions::{EditFile, WriteFile};
use crate::file::planning::absolute;
use crate::support::source::{Fetcher, Verify};
use crate::support::text::{Backup, Encoding, TextFile};

pub fn register(library: &mut Library) {
    library.add(add::append).add(add::prepend).add(replace::replace).add(line::line).add(block::blockreplace);
    library.add(comment::comment).add(comment::uncomment).add(keyvalue::keyvalue);
}

const NO_CHANGES: &str = "No changes needed to be made";

/// The file's text, which is empty if it does not exist.
fn read(disk: &Disk<'_>, name: &str, encoding: Option<Encoding>) -> CallResult<TextFile> {
    let path = absolute(name)?;
    match disk.read_for_edit(path)? {
        Some(content) => TextFile::editable(path, content, encoding),
        None => TextFile::decode(path, None, encoding),
    }
}

fn read_lines(disk: &Disk<'_>, name: &str) -> CallResult<TextFile> {
    read(disk, name, None)?.of_lines()
}

fn read_existing(disk: &Disk<'_>, name: &str) -> CallResult<TextFile> {
    let file = read_lines(disk, name)?;
    if file.exists { Ok(file) } else { fail(not_found(name)) }
}

fn not_found(name: &str) -> String {
    format!("{name}: file not found")
}

/// Adds the actions that give a file new text, after keeping a copy of the old.
fn save<'a>(
    disk: &Disk<'_>,
    mut proposal: Proposal<'a>,
    file: &TextFile,
    new: &str,
    backup: &Backup,
) -> CallResult<Proposal<'a>> {
    if let (real, Some(old)) = disk.resolve(&file.path, Links::Follow)?
        && let Some((path, attributes)) = backup.of(&real, &old.stat)
        && let Some(original) = file.original()
    {
        let content = Content::Bytes(original.clone());
        proposal = proposal.then(WriteFile { path, content, attributes, links: Links::NoFollow });
    }
    Ok(proposal.then(EditFile::of(file, new, Attributes::KEEP)?))
}

/// How `replace`, `line` and `blockreplace` report and save an edit.
struct Rewrite<'a> {
    backup: &'a Backup,
    show_changes: bool,
    preview_comment: &'a str,
}

impl Rewrite<'_> {
    fn propose(&self, disk: &Disk<'_>, file: &TextFile, new: &str) -> CallResult<Proposal<'static>> {
        if new == file.text {
            return Ok(Proposal::nothing(NO_CHANGES));
        }
        let diff = if self.show_changes { Value::from(file.diff(new)) } else { true.into() };
        let changes = map! { "diff" => diff };
        let preview = Outcome::pending(self.preview_comment, changes.clone());
        let done = Outcome::changed("Changes were made", changes);
        save(disk, Proposal::new(preview, done), file, new, self.backup)
    }
}

/// The arguments with which `append`, `prepend` and `blockreplace` take their text from files.
struct TextSources<'a> {
    source: &'a Option<String>,
    source_hash: &'a Option<String>,
    sources: &'a [String],
    source_hashes: &'a [Option<String>],
    template: &'a Option<String>,
    defaults: Option<&'a Map>,
    context: Option<&'a Map>,
}

impl TextSources<'_> {
    /// The text of each source, rendered.
    fn texts(&self, state: Observer<'_>) -> CallResult<Vec<String>> {
        if self.source.is_some() && !self.sources.is_empty() {
            return fail("source and sources are mutually exclusive");
        }
        if self.source_hash.is_some() && !self.source_hashes.is_empty() {
            return fail("source_hash and source_hashes are mutually exclusive");
        }
        let disk = state.disk();
        let local_files = |path: &Path| disk.source(path);
        let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
        let hashes = self.source_hashes.iter().chain(std::iter::repeat(&None));
        let single = self.source.iter().zip([self.source_hash]);
        let listed = self.sources.iter().zip(hashes);

        let mut texts = Vec::new();
        for (url, hash) in single.chain(listed) {
            let source = fetcher.locate(&Sources::from(url.as_str()), &Verify::if_given(hash.clone()))?;
            let content = match sourced::engine(self.template.as_deref()) {
                Some(engine) => fetcher.render(&source, engine, sourced::layered([self.defaults, self.context]))?,
                None => fetcher.fetch(&source)?,
            };
            let bytes = content.read(state.view)?.into_owned();
            texts.push(TextFile::decode(source.shown().as_ref(), Some(bytes), None)?.text);
        }
        Ok(texts)
    }
}

/// Gathers [`TextSources`] from a state's arguments.
macro_rules! text_sources {
    ($args:expr) => {
        super::TextSources {
            source: &$args.source,
            source_hash: &$args.source_hash,
            sources: &$args.sources.0,
            source_hashes: &$args.source_hashes.0,
            template: &$args.template,
            defaults: $args.defaults.as_ref(),
            context: $args.context.as_ref(),
        }
    };
}
use text_sources;
