//! A file whose content comes from a source.

use std::cell::OnceCell;
use std::path::Path;

use natron_engine::files::{Content, Disk, Node, Sources};
use natron_engine::{Outcome, Proposal};
use natron_host::fs::Links;
use natron_model::{CallResult, FromArgument, SaltUrl};
use natron_value::{Map, Value, map};

use super::write::{FileBody, FileWriter, pending};
use crate::file::actions::{CacheDownload, DropCachedCopy};
use crate::file::marks::Attrs;
use crate::file::states::accumulated;
use crate::file::{Account, Mode};
use crate::support::source::{Fetcher, LocatedSource, SourceError, SourceResult, Verify};

/// A mode, or `keep` for the source's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileMode {
    Bits(Mode),
    Keep,
}

impl FromArgument for FileMode {
    const EXPECTS: &'static str = "an octal mode such as 0644, or keep";

    fn from_value(value: Value) -> Result<FileMode, String> {
        match value.as_str() {
            Some(word) if word.eq_ignore_ascii_case("keep") => Ok(FileMode::Keep),
            _ => Mode::from_value(value).map(FileMode::Bits),
        }
    }
}

impl FileMode {
    pub fn bits(self) -> Option<Mode> {
        if let FileMode::Bits(mode) = self { Some(mode) } else { None }
    }
}

/// What is the same for all the files of one state.
#[derive(Default)]
pub struct FetchOptions<'a> {
    pub verify: Verify,
    pub insecure: bool,
    /// Whether the cache keeps a copy. By default only a download without a hash is fetched once and then kept.
    pub keep_source: Option<bool>,
    pub keeps_mode: bool,
    pub engine: Option<&'a str>,
    /// The state's undeclared arguments, then `defaults`, then `context`.
    pub variables: Map,
}

/// One file's source. It is located, fetched and rendered at most once, however often the file is proposed.
pub struct FileSource {
    pub sources: Sources,
    located: OnceCell<SourceResult<LocatedSource>>,
    content: OnceCell<SourceResult<Content>>,
}

impl FileSource {
    pub fn new(sources: Sources) -> FileSource {
        FileSource { sources, located: OnceCell::new(), content: OnceCell::new() }
    }

    pub fn propose(
        &self,
        disk: &Disk<'_>,
        name: &str,
        current: Option<&Node>,
        writer: &FileWriter,
        how: &FetchOptions<'_>,
    ) -> CallResult<Proposal<'static>> {
        let state = disk.state;
        let local_files = |path: &Path| disk.source(path);
        let fetcher = Fetcher::new(state.view, state.minion, state.environment());
        let fetcher = fetcher.verify_tls(!how.insecure).with_local_files(&local_files);
        let source = match self.located.get_or_init(|| fetcher.locate(&self.sources, &how.verify)) {
            Ok(source) => source,
            Err(error) => return Ok(failure(error, name, current)),
        };
        if let (Some(old), Some(expected), None) = (current, &source.expected, how.engine)
            && source.is_remote()
            && old.content.checksum(state.view, expected.algorithm)? == *expected
        {
            return writer.propose(disk, name, current, &FileBody::Any);
        }
        let is_unhashed_download = source.is_remote() && source.expected.is_none();
        let caches = how.keep_source.unwrap_or(is_unhashed_download) && !source.is_local() && how.engine.is_none();
        let trusts_cache = caches && is_unhashed_download && !source.uses_etag();
        let fetch = || match how.engine {
            Some(engine) => fetcher.render(source, engine, variables(disk, name, source, writer, how)),
            None if trusts_cache => fetcher.cached(source).map_or_else(|| fetcher.fetch(source), Ok),
            None => fetcher.fetch(source),
        };
        let content = match self.content.get_or_init(fetch) {
            Ok(content) => content,
            Err(error) => return Ok(failure(error, name, current)),
        };
        if let Some(old) = current.filter(|_| how.engine.is_some())
            && is_same_file(disk, source, name, old, writer.links)?
        {
            let comment = "Unable to manage file: Source file cannot be the same as destination";
            return Ok(Proposal::report(Outcome::failed(comment)));
        }
        let body = FileBody::Fetched(content.clone());
        let proposal = if how.keeps_mode {
            let access = writer.access.with_mode(source.mode.map(Mode));
            FileWriter { access, ..writer.clone() }.propose(disk, name, current, &body)?
        } else {
            writer.propose(disk, name, current, &body)?
        };
        if caches && !matches!(content, Content::Local(..)) {
            return Ok(proposal.then(CacheDownload { source: source.clone(), content: content.clone() }));
        }
        let unwanted_copy = (how.keep_source == Some(false) && !source.is_local()).then(|| fetcher.cache_path(source));
        Ok(proposal.then_all(unwanted_copy.filter(|path| state.view.is_file(path)).map(|path| DropCachedCopy { path })))
    }
}

/// Whether a source is the very file `name`, which holds `old`. Rendering it there would destroy the template.
fn is_same_file(disk: &Disk<'_>, source: &LocatedSource, name: &str, old: &Node, links: Links) -> CallResult<bool> {
    let state = disk.state;
    let path = match SaltUrl::parse(&source.url) {
        _ if source.is_remote() => return Ok(false),
        None => source.url.strip_prefix("file://").unwrap_or(&source.url).to_owned(),
        Some(SaltUrl { path, environment }) => {
            let files = state.minion.files()?;
            let manifest = files.manifest(environment.as_deref().unwrap_or(state.environment()))?;
            // The tree may be on another machine, so the content has to be the same as well as the path.
            let Some(entry) = manifest.files.get(&path).filter(|entry| entry.size == old.stat.size) else {
                return Ok(false);
            };
            if !old.content.equals(state.view, &Content::Tree(files, entry.clone()))? {
                return Ok(false);
            }
            manifest.full_path(&path)
        }
    };
    let (target, _) = disk.resolve(Path::new(name), links)?;
    let leads_there = |links| disk.resolve(Path::new(&path), links).is_ok_and(|(template, _)| template == target);
    Ok(leads_there(Links::Follow) || leads_there(Links::NoFollow))
}

/// What a template with a source is told about the file's owner and mode.
pub fn access_variables(
    user: Option<Account>,
    group: Option<Account>,
    mode: Option<Mode>,
    attrs: Option<&Attrs>,
) -> Map {
    map! { "user" => user, "group" => group, "mode" => mode, "attrs" => attrs.map(|attrs| &attrs.written) }
}

fn variables(disk: &Disk<'_>, name: &str, source: &LocatedSource, writer: &FileWriter, how: &FetchOptions<'_>) -> Map {
    let user = writer.access.user.as_ref().map(|user| user.account.clone());
    let group = writer.access.group.as_ref().map(|group| group.account.clone());
    let mut variables = map! { "name" => name, "source" => &source.url };
    variables.update(&access_variables(user, group, writer.access.mode, writer.marks.attrs.as_ref()));
    variables.update(&how.variables);
    if how.engine == Some("py") {
        variables.insert("context", how.variables.clone());
    }
    if let Some(accumulators) = accumulated::for_template(disk.state, name) {
        variables.insert("accumulator", accumulators);
    }
    variables
}

/// Salt words these failures differently in a dry run. It does not notice a wrong checksum or signature there, and reports a change.
fn failure(error: &SourceError, name: &str, current: Option<&Node>) -> Proposal<'static> {
    let prefixed = Outcome::failed(format!("Unable to manage file: {error}"));
    let (preview, done) = match error.clone() {
        SourceError::NoneFound => (prefixed.clone(), prefixed),
        SourceError::Mismatch { expected, actual, .. } if current.is_none() => {
            let error = SourceError::Mismatch { subject: name.to_owned(), expected, actual };
            (pending(name, map! { "newfile" => name }), Outcome::failed(error.to_string()))
        }
        SourceError::Mismatch { .. } => {
            let hint = "If the 'source_hash' value refers to a remote file with multiple possible matches, \
                        then it may be necessary to set 'source_hash_name'.";
            (pending(name, map! { "sum" => "Checksum differs" }), Outcome::failed(format!("{error}. {hint}")))
        }
        SourceError::Signature(reason) => {
            let changes = if current.is_none() {
                map! { "newfile" => name }
            } else {
                map! { "sum" => "Checksum differs" }
            };
            (pending(name, changes), Outcome::failed(format!("Failed checking new file's signature: {reason}")))
        }
        _ => (Outcome::failed(error.to_string()), prefixed),
    };
    Proposal::new(preview, done)
}

/// Template variables: later layers replace earlier ones key by key.
pub fn layered<'m>(layers: impl IntoIterator<Item = Option<&'m Map>>) -> Map {
    let mut layers = layers.into_iter().flatten().filter(|layer| !layer.is_empty());
    let mut variables = layers.next().cloned().unwrap_or_default();
    layers.for_each(|layer| variables.update(layer));
    variables
}

/// The engine that a `template` argument names. YAML's `False` names none.
pub fn engine(template: Option<&str>) -> Option<&str> {
    template.filter(|engine| bool::from_value((*engine).into()) == Ok(true))
}
