//! The states that edit part of a text file.

mod add;
mod block;
mod comment;
mod keyvalue;
mod line;
mod replace;

use std::path::Path;

use natron_engine::files::{Content, Disk, Sources};
use natron_engine::{Library, Observer, Outcome, fail};
use natron_host::fs::{Attributes, Links};
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use super::absolute;
use super::managed::sourced;
use super::proposal::Proposal;
use super::step::Step;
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

/// The steps that give a file new text, after keeping a copy of the old.
fn save(disk: &Disk<'_>, file: &TextFile, new: &str, backup: &Backup) -> CallResult<Vec<Step>> {
    let mut steps = Vec::new();
    if let (real, Some(old)) = disk.resolve(&file.path, Links::Follow)?
        && let Some((copy, attributes)) = backup.of(&real, &old.stat)
        && let Some(original) = file.original()
    {
        steps.push(Step::write(copy, Content::Bytes(original.clone()), attributes, Links::NoFollow));
    }
    steps.push(Step::edit(file, new, Attributes::KEEP)?);
    Ok(steps)
}

/// How `replace`, `line` and `blockreplace` report and save an edit.
struct Rewrite<'a> {
    backup: &'a Backup,
    show_changes: bool,
    preview_comment: &'a str,
}

impl Rewrite<'_> {
    fn propose(&self, disk: &Disk<'_>, file: &TextFile, new: &str) -> CallResult<Proposal> {
        if new == file.text {
            return Ok(Proposal::nothing(NO_CHANGES));
        }
        let changes = map! { "diff" => if self.show_changes { Value::from(file.diff(new)) } else { true.into() } };
        Ok(Proposal {
            preview: Outcome::pending(self.preview_comment, changes.clone()),
            done: Outcome::changed("Changes were made", changes),
            steps: save(disk, file, new, self.backup)?,
        })
    }
}

/// The arguments with which `append`, `prepend` and `blockreplace` take their text from files.
struct TextSources<'a> {
    source: &'a Option<String>,
    source_hash: &'a Option<String>,
    sources: &'a [String],
    source_hashes: &'a [Option<String>],
    template: &'a Option<String>,
    /// `defaults`, then `context`.
    variables: [&'a Option<Map>; 2],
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
        let all = self.source.iter().zip([self.source_hash]).chain(self.sources.iter().zip(hashes));
        all.map(|(url, hash)| {
            let source = fetcher.locate(&Sources::from(url.as_str()), &Verify::if_given(hash.clone()))?;
            let content = match sourced::engine(self.template.as_deref()) {
                Some(engine) => {
                    fetcher.render(&source, engine, sourced::layered(self.variables.map(Option::as_ref)))?
                }
                None => fetcher.fetch(&source)?,
            };
            let content = content.read(state.view)?.into_owned();
            Ok(TextFile::decode(source.shown().as_ref(), Some(content), None)?.text)
        })
        .collect()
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
            variables: [&$args.defaults, &$args.context],
        }
    };
}
use text_sources;
