//! Finding a source, and getting its content.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::{Content, Sources};
use natron_host::fs::{Attributes, Checksum, HashAlgorithm, Links, TemporaryFile};
use natron_host::http::{Request, redact};
use natron_host::{AtPath, Host, View};
use natron_model::{CallError, CallResult, ContentHash, MinionView, SaltUrl, TemplatePlace, TextTemplate};
use natron_value::Map;

use super::checksum::find_checksum;
use super::{LocatedSource, Scheme, SourceError, SourceLocation, SourceResult, Verify, name_in_url, parse_checksum};
use crate::support::text;

const LARGEST_TEMPLATE: u64 = 16 << 20;
const NOT_MODIFIED: u16 = 304;

/// Gives the content and the mode of a local file, if it exists.
type LocalFiles<'a> = &'a dyn Fn(&Path) -> CallResult<Option<(Content, u32)>>;

/// Reads sources. Only [`Fetcher::cache`] and [`Fetcher::keep`] write anything that lasts.
#[derive(Clone, Copy)]
pub struct Fetcher<'a> {
    pub(super) view: &'a View,
    pub(super) minion: MinionView<'a>,
    environment: &'a str,
    verify_tls: bool,
    local_files: Option<LocalFiles<'a>>,
}

impl<'a> Fetcher<'a> {
    /// `environment` is where `salt://` URLs without `?saltenv=` are looked up.
    pub fn new(view: &'a View, minion: MinionView<'a>, environment: &'a str) -> Fetcher<'a> {
        Fetcher { view, minion, environment, verify_tls: true, local_files: None }
    }

    #[must_use]
    pub fn verify_tls(self, verify_tls: bool) -> Fetcher<'a> {
        Fetcher { verify_tls, ..self }
    }

    /// Looks local paths up with this function and not on the machine, so that a dry run sees simulated files.
    #[must_use]
    pub fn with_local_files(self, local_files: LocalFiles<'a>) -> Fetcher<'a> {
        Fetcher { local_files: Some(local_files), ..self }
    }

    /// Chooses among the sources and resolves `source_hash`.
    pub fn locate(&self, sources: &Sources, verify: &Verify) -> SourceResult<LocatedSource> {
        verify.signing.require_signature()?;
        let (mut source, own_hash) = match sources {
            Sources::One(url) => (self.find(url)?, None),
            Sources::FirstOf(candidates) => self.first_of(candidates)?,
        };
        source.signing = verify.signing.of_source.is_asked().then(|| Arc::new(verify.signing.clone()));
        source.etag = (verify.use_etag && source.is_remote()).then(Arc::default);
        let hash = own_hash.or(verify.source_hash.as_deref()).filter(|hash| !hash.is_empty());
        // The manifest stands in for a hash, and the server's tag for a missing one. Neither does for a signed one.
        let is_in_tree = matches!(source.place, SourceLocation::Tree { .. });
        let needs_no_hash = is_in_tree || (verify.use_etag && hash.is_none());
        if verify.skip || (needs_no_hash && !verify.signing.of_hash_file.is_asked()) {
            return Ok(source);
        }
        match hash {
            Some(hash) => source.expected = Some(self.expected(hash, verify, source.file_name())?),
            None if source.is_remote() => {
                return Err(SourceError::Other(format!(
                    "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify to True",
                    source.shown()
                )));
            }
            None => verify.signing.require_digest(&source)?,
        }
        Ok(source)
    }

    /// One source, to be taken unchecked. A remote one is assumed to exist.
    pub fn find(&self, url: &str) -> SourceResult<LocatedSource> {
        let (place, mode) = match Scheme::of(url) {
            Scheme::Salt(parsed) => self.find_in_tree(url, parsed)?,
            Scheme::Local(path) => match self.local(Path::new(path))? {
                Some((content, mode)) => (SourceLocation::Local(path.into(), content), Some(mode)),
                None => return Err(SourceError::NotFound(format!("Local file source {path} does not exist"))),
            },
            Scheme::Http => (SourceLocation::Remote, None),
            Scheme::Unsupported(scheme) => {
                return Err(SourceError::Other(format!(
                    "Natron does not support {scheme}:// sources: {}",
                    redact(url)
                )));
            }
        };
        Ok(LocatedSource { url: url.to_owned(), expected: None, mode, place, signing: None, etag: None })
    }

    fn find_in_tree(
        &self,
        url: &str,
        SaltUrl { path, environment }: SaltUrl,
    ) -> SourceResult<(SourceLocation, Option<u32>)> {
        let environment = environment.unwrap_or_else(|| self.environment.to_owned());
        let files = self.minion.files()?;
        let manifest = files.manifest(&environment).map_err(|error| SourceError::Other(error.0))?;
        match manifest.files.get(&path) {
            Some(entry) => Ok((
                SourceLocation::Tree { environment, path, content: Content::Tree(files, entry.clone()) },
                Some(entry.mode),
            )),
            None => Err(SourceError::NotFound(format!("Source file {url} not found in saltenv '{environment}'"))),
        }
    }

    fn local(&self, path: &Path) -> CallResult<Option<(Content, u32)>> {
        match self.local_files {
            Some(local_files) => local_files(path),
            None => Ok(self.view.stat(path)?.map(|stat| (Content::Local(path.to_owned(), stat.size), stat.mode))),
        }
    }

    fn first_of<'c>(
        &self,
        candidates: &'c [(String, Option<String>)],
    ) -> SourceResult<(LocatedSource, Option<&'c str>)> {
        for (url, hash) in candidates {
            match self.find(url) {
                Ok(source) if !source.is_remote() || self.is_served(url) => return Ok((source, hash.as_deref())),
                Ok(_) | Err(SourceError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(SourceError::NoneFound)
    }

    /// As in Salt, a source that cannot be had counts as missing, since a list is often one of mirrors.
    fn is_served(&self, url: &str) -> bool {
        let ask = |method| self.view.http(&self.request(method, url));
        let answer = match ask("HEAD") {
            // The server does not know that method.
            Ok(answer) if matches!(answer.status, 405 | 501) => ask("GET"),
            answer => answer,
        };
        let failure = match answer {
            Ok(answer) if matches!(answer.status, 404 | 410) => return false,
            Ok(answer) => answer.failure(),
            Err(error) => Some(error.to_string()),
        };
        if let Some(reason) = &failure {
            tracing::warn!("the source {} is passed over: {reason}", redact(url));
        }
        failure.is_none()
    }

    /// What a `source_hash` says that the source of this file name holds.
    pub fn expected(&self, source_hash: &str, verify: &Verify, file_name: &str) -> SourceResult<Checksum> {
        verify.signing.require_signature()?;
        if !source_hash.starts_with('/') && !source_hash.contains("://") {
            if verify.signing.of_hash_file.is_asked() {
                let reason = "'source_hash_sig' needs a 'source_hash' that names a file of digests, and not a digest";
                return Err(SourceError::Other(reason.to_owned()));
            }
            return parse_checksum(source_hash).map_err(SourceError::Other);
        }
        let shown = redact(source_hash);
        let listing = self.find(source_hash).and_then(|listing| self.fetch(&listing));
        let listing =
            listing.map_err(|error| SourceError::Other(format!("Source hash file {shown} not found: {error}")))?;
        let mut listing = listing.read(self.view)?.into_owned();
        if verify.signing.of_hash_file.is_asked() {
            listing = verify.signing.signed_part_of_hash_file(self, listing)?;
        }
        let names: Vec<&str> = verify.names.iter().map(String::as_str).chain([file_name]).collect();
        find_checksum(&String::from_utf8_lossy(&listing), &names)
            .ok_or_else(|| SourceError::Other(format!("Source hash file {shown} holds no digest of a supported type")))
    }

    /// The content, checked against `source_hash` and `signature`. A cached download with that hash saves the request.
    pub fn fetch(&self, source: &LocatedSource) -> SourceResult<Content> {
        match &source.place {
            // A copy is checked, so that the file cannot change between the check and its use.
            SourceLocation::Local(_, content) if source.is_signed() => {
                self.verified(source, self.spooled(content.open(self.view)?).map_err(CallError::from)?)
            }
            SourceLocation::Tree { content, .. } | SourceLocation::Local(_, content) => {
                self.verified(source, content.clone())
            }
            SourceLocation::Remote => match source.expected.as_ref().and_then(|_| self.cached(source)) {
                Some(content) => Ok(content),
                None => self.verified(source, self.download(source)?),
            },
        }
    }

    /// The copy that [`Fetcher::keep`] made of a download, if it still passes the source's checks.
    pub fn cached(&self, source: &LocatedSource) -> Option<Content> {
        self.verified(source, self.unchecked_copy(source)?).ok()
    }

    fn unchecked_copy(&self, source: &LocatedSource) -> Option<Content> {
        let path = self.cache_path(source);
        let size = self.view.stat(&path).ok()??.size;
        Some(Content::Local(path, size))
    }

    fn verified(&self, source: &LocatedSource, content: Content) -> SourceResult<Content> {
        if let Some(expected) = source.expected.clone() {
            let actual = content.checksum(self.view, expected.algorithm)?;
            if actual != expected {
                return Err(SourceError::Mismatch { subject: source.shown(), expected, actual: actual.hex });
            }
        }
        if let Some(signing) = &source.signing {
            signing.check_source(self, &content).map_err(|error| SourceError::Signature(error.to_string()))?;
        }
        Ok(content)
    }

    fn request(&self, method: &str, url: &str) -> Request {
        let mut request = Request::new(method, url, &self.minion.opts());
        request.verify_tls = self.verify_tls;
        request
    }

    fn download(&self, source: &LocatedSource) -> SourceResult<Content> {
        let shown = source.shown();
        let failed = |reason: String| {
            let path = shown.splitn(4, '/').nth(3).and_then(|rest| rest.split('?').next()).unwrap_or_default();
            SourceError::Other(format!("Failed to cache {shown}: Error: {reason} reading /{path}"))
        };
        let mut request = self.request("GET", &source.url);
        let tagged_copy = self.tagged_copy(source);
        request.headers.extend(tagged_copy.iter().map(|(tag, _)| ("If-None-Match".to_owned(), tag.clone())));
        let response = self.view.http(&request).map_err(|error| failed(error.to_string()))?;
        if let Some((_, copy)) = tagged_copy.filter(|_| response.status == NOT_MODIFIED) {
            return Ok(copy);
        }
        if let Some(reason) = response.failure() {
            return Err(failed(reason));
        }
        let tag = response.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("etag"));
        if let (Some(slot), Some((_, tag))) = (&source.etag, tag) {
            slot.get_or_init(|| tag.clone());
        }
        self.spooled(response.body).map_err(|error| failed(error.to_string()))
    }

    /// For `use_etag`: the tag with which the server sent the cached copy, and that copy.
    fn tagged_copy(&self, source: &LocatedSource) -> Option<(String, Content)> {
        source.etag.as_ref()?;
        let tag = self.view.read_text(etag_path(&self.cache_path(source))).ok()??;
        Some((tag, self.unchecked_copy(source)?))
    }

    fn spooled(&self, stream: impl Read) -> io::Result<Content> {
        let file = self.view.spool(&self.cache_folder(), stream)?;
        let size = file.metadata()?.len();
        Ok(Content::Spooled(Arc::new(file), size))
    }

    /// Fetches a source and renders it, with `context` as further variables. A binary file passes unchanged.
    pub fn render(&self, source: &LocatedSource, engine: &str, context: Map) -> SourceResult<Content> {
        let content = self.fetch(source)?;
        let start = content.head(self.view, LARGEST_TEMPLATE + 1)?.into_owned();
        let is_binary = str::from_utf8(&start).is_err() && text::is_binary(&start);
        let is_too_large = start.len() as u64 > LARGEST_TEMPLATE;
        let (environment, place) = match &source.place {
            SourceLocation::Tree { environment, path, .. } => (environment.as_str(), TemplatePlace::Tree(path.clone())),
            _ => (self.environment, TemplatePlace::Elsewhere(source.shown())),
        };
        match natron_value::decode_text(start) {
            Err(_) if is_binary => Ok(content),
            _ if is_too_large => Err(SourceError::Other(format!(
                "{} is larger than the limit of {} MiB for a template",
                source.shown(),
                LARGEST_TEMPLATE >> 20
            ))),
            Err(error) => Err(SourceError::Other(format!("{}:{error}", source.shown()))),
            Ok(source) => {
                let template = TextTemplate { source, environment: environment.to_owned(), place, context };
                Ok(self.run_engine(engine, template)?.into())
            }
        }
    }

    /// Renders the text of an argument.
    pub fn render_text(&self, source: String, engine: &str, context: Map) -> SourceResult<String> {
        let environment = self.environment.to_owned();
        let place = TemplatePlace::Inline;
        self.run_engine(engine, TextTemplate { source, environment, place, context })
    }

    fn run_engine(&self, engine: &str, template: TextTemplate) -> SourceResult<String> {
        match engine {
            "jinja" => Ok(self.minion.render(template)?),
            "py" => Ok(self.run_python(template)?),
            _ => Err(SourceError::Other(format!("Specified template format {engine} is not supported"))),
        }
    }

    /// What the template's `run()` returns.
    fn run_python(&self, TextTemplate { source, environment, place, context }: TextTemplate) -> CallResult<String> {
        let place = match place {
            TemplatePlace::Tree(path) => format!("salt://{path}"),
            TemplatePlace::Elsewhere(place) => place,
            TemplatePlace::Inline => "<inline template>".to_owned(),
        };
        let mut variables = context;
        variables.get_or_insert_with("saltenv", || environment.into());
        let text = self.minion.render_python(source, &place, variables)?;
        let wrong = || CallError::Failed(format!("{place}: run() must return text, not {}", text.kind()));
        text.as_str().map(str::to_owned).ok_or_else(wrong)
    }

    /// A path at which programs can read the source: a local file's own, or an up-to-date copy in the cache.
    pub fn cache(&self, host: &Host, source: &LocatedSource) -> SourceResult<PathBuf> {
        let content = self.fetch(source)?;
        match &source.place {
            SourceLocation::Local(path, _) => Ok(path.clone()),
            _ => Ok(self.keep(host, source, &content)?),
        }
    }

    /// A temporary copy of a source that only `user`, or the run's user, can read. The cache is closed to others.
    #[expect(clippy::disallowed_methods, reason = "the copy is Natron's own, and is removed again")]
    pub fn lend(&self, url: &str, user: Option<&str>) -> CallResult<TemporaryFile> {
        let mut content = self.fetch(&self.find(url)?)?.open(self.view)?;
        let owner = user.or(self.view.runas()).map(|name| self.view.require_user(name)).transpose()?;
        let copy = tempfile::NamedTempFile::with_prefix("natron-").and_then(|mut copy| {
            io::copy(&mut content, &mut copy)?;
            std::os::unix::fs::fchown(&copy, owner.map(|owner| owner.uid), None)?;
            Ok(copy.into_temp_path())
        });
        Ok(copy.at(std::env::temp_dir())?)
    }

    /// Stores fetched content in the cache.
    pub fn keep(&self, host: &Host, source: &LocatedSource, content: &Content) -> CallResult<PathBuf> {
        let path = self.cache_path(source);
        let is_there = match (content, self.view.stat(&path)?) {
            (Content::Local(read_from, _), _) if *read_from == path => true,
            (_, Some(stat)) => content.equals(host, &Content::Local(path.clone(), stat.size))?,
            (_, None) => false,
        };
        if !is_there {
            host.make_dirs(path.parent().unwrap_or(&path), Attributes::mode(0o700))?;
            if source.is_remote() {
                host.remove(etag_path(&path))?;
            }
            host.write_stream(&path, content.open(host)?, Attributes::mode(0o600), Links::NoFollow)?;
        }
        if let Some(tag) = source.etag.as_ref().and_then(|slot| slot.get()) {
            host.write_file(etag_path(&path), tag.as_bytes(), Attributes::mode(0o600))?;
        }
        Ok(path)
    }

    /// Stores a rendered template in the cache, under a name that is made from `key`.
    pub fn keep_rendered(&self, host: &Host, key: &str, content: &Content) -> CallResult<PathBuf> {
        // It may hold secrets, so it goes to a folder that only Natron can enter.
        let folder = self.cache_folder().join("rendered");
        let path = folder.join(ContentHash::of(key.as_bytes()).to_string());
        host.make_dirs(&folder, Attributes::mode(0o700))?;
        host.write_stream(&path, content.open(host)?, Attributes::KEEP, Links::NoFollow)?;
        Ok(path)
    }

    /// Where the cache holds a source, or would. The path ends in the source's own file name.
    pub fn cache_path(&self, source: &LocatedSource) -> PathBuf {
        match &source.place {
            SourceLocation::Tree { environment, .. } => Fetcher { environment, ..*self }.cache_path_of(&source.url),
            _ => self.cache_path_of(&source.url),
        }
    }

    /// Like [`Fetcher::cache_path`], for a source that need not exist.
    pub fn cache_path_of(&self, url: &str) -> PathBuf {
        let mut path = self.cache_folder();
        let mut add = |folder: &str, below: &str| {
            path.push(folder);
            path.extend(Path::new(below).iter().filter(|part| *part != "/" && *part != ".."));
        };
        match Scheme::of(url) {
            Scheme::Salt(SaltUrl { path, environment }) => {
                add("files", &format!("{}/{path}", environment.as_deref().unwrap_or(self.environment)));
            }
            Scheme::Local(path) => add("localfiles", path),
            // The folder is named by a hash, since a URL may hold a password, a query or `..`.
            Scheme::Http | Scheme::Unsupported(_) => {
                let name = Some(name_in_url(url)).filter(|name| !matches!(*name, "" | "." | ".."));
                add("downloads", &format!("{}/{}", ContentHash::of(url.as_bytes()), name.unwrap_or("index")));
            }
        }
        path
    }

    /// The minion's `cachedir`.
    pub fn cache_folder(&self) -> PathBuf {
        self.minion.opts().get_str("cachedir").unwrap_or("/var/lib/natron/cache").into()
    }

    /// The SHA-256 of a source, which for a file of the tree is known without fetching it.
    pub fn sha256(&self, source: &LocatedSource) -> SourceResult<Checksum> {
        Ok(self.fetch(source)?.checksum(self.view, HashAlgorithm::Sha256)?)
    }
}

/// Where the server's tag for a cached download is kept.
fn etag_path(copy: &Path) -> PathBuf {
    let mut name = copy.as_os_str().to_owned();
    name.push(".etag");
    name.into()
}
