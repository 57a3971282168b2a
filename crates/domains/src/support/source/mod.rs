//! Sources: `salt://`, local paths, `file://` and HTTP(S), with `source_hash`, signatures and templates.
//!
//! ```text
//! let fetcher = Fetcher::new(view, minion, environment);
//! let source = fetcher.locate(&args.source, &Verify::by(args.source_hash, args.skip_verify))?;
//! let content = fetcher.fetch(&source)?;              // or `render`
//! let path = fetcher.cache(host, &source)?;           // for a program that needs a file
//! ```

mod asymmetric;
mod checksum;
mod fetch;
mod signature;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use checksum::{checksum_to_map, find_checksum, parse_checksum};
pub use fetch::Fetcher;
use natron_engine::files::Content;
use natron_host::fs::Checksum;
use natron_model::{CallError, SaltUrl};
pub(crate) use signature::signing_of;
pub use signature::{Signature, Signing};

/// How a source is checked. The tree's files need nothing more than their manifest.
#[derive(Clone, Debug, Default)]
pub struct Verify {
    /// A digest, `type=digest`, or the path or URL of a file of digests.
    pub source_hash: Option<String>,
    /// The names to look for in a file of digests before the source's own: `source_hash_name`, then the target's.
    pub names: Vec<String>,
    /// Checks no digest, even if there is a `source_hash`. Without this a download needs one.
    pub skip: bool,
    /// Whether the server is asked if a cached download is still current.
    pub use_etag: bool,
    pub signing: Signing,
}

impl Verify {
    pub fn by(source_hash: Option<String>, skip: bool) -> Verify {
        Verify { source_hash, skip, ..Verify::default() }
    }

    /// Checks against `source_hash` if there is one, and otherwise takes what comes.
    pub fn if_given(source_hash: Option<String>) -> Verify {
        let skip = source_hash.as_deref().is_none_or(str::is_empty);
        Verify::by(source_hash, skip)
    }

    /// Has `use_etag` apply where nothing else is checked.
    #[must_use]
    pub fn or_by_etag(self, use_etag: bool) -> Verify {
        Verify { use_etag: use_etag && self.skip, ..self }
    }
}

/// The source that was chosen. Nothing has been downloaded yet.
#[derive(Clone)]
pub struct LocatedSource {
    /// As it was written, with any password. Messages use [`LocatedSource::shown`].
    pub url: String,
    /// What `source_hash` says that it holds.
    pub expected: Option<Checksum>,
    /// Its permission bits, unless it is remote.
    pub mode: Option<u32>,
    place: SourceLocation,
    /// Set if its content has to be signed.
    signing: Option<Arc<Signing>>,
    /// Set for `use_etag`. A download puts the server's tag here, to be cached with the content.
    etag: Option<Arc<OnceLock<String>>>,
}

#[derive(Clone)]
enum SourceLocation {
    Tree { environment: String, path: String, content: Content },
    Local(PathBuf, Content),
    Remote,
}

impl LocatedSource {
    pub fn shown(&self) -> String {
        natron_host::http::redact(&self.url)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, SourceLocation::Remote)
    }

    pub fn is_signed(&self) -> bool {
        self.signing.is_some()
    }

    /// Whether a cached copy has to be confirmed by the server.
    pub fn uses_etag(&self) -> bool {
        self.etag.is_some()
    }

    /// Whether it is a path of this machine.
    pub fn is_local(&self) -> bool {
        matches!(self.place, SourceLocation::Local(..))
    }

    /// The file of this machine that has its content now. A file that only a dry run has written has none.
    pub fn local_file(&self) -> Option<&Path> {
        match &self.place {
            SourceLocation::Local(_, Content::Local(path, _)) => Some(path),
            _ => None,
        }
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        let path = match &self.place {
            SourceLocation::Local(..) => &self.url,
            SourceLocation::Tree { path, .. } => path,
            SourceLocation::Remote => return name_in_url(&self.url),
        };
        path.rsplit('/').next().unwrap_or_default()
    }
}

/// The last part of a URL's path.
pub fn name_in_url(url: &str) -> &str {
    url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

/// What the start of a source says about where it is.
pub(crate) enum Scheme<'a> {
    Salt(SaltUrl),
    Local(&'a str),
    Http,
    Unsupported(&'a str),
}

impl Scheme<'_> {
    pub(crate) fn of(url: &str) -> Scheme<'_> {
        match url.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            None => Scheme::Local(url),
            Some(("file", path)) => Scheme::Local(path),
            Some((scheme, _)) if ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)) => Scheme::Http,
            Some((scheme, _)) => SaltUrl::parse(url).map_or(Scheme::Unsupported(scheme), Scheme::Salt),
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SourceError {
    /// The one source that was named does not exist. Holds the whole message.
    #[error("{0}")]
    NotFound(String),
    #[error("none of the specified sources were found")]
    NoneFound,
    #[error(
        "Specified {} checksum for {subject} ({}) does not match actual checksum ({actual})",
        expected.algorithm.name(),
        expected.hex
    )]
    Mismatch { subject: String, expected: Checksum, actual: String },
    /// The source's own signature does not hold. Holds the whole message.
    #[error("{0}")]
    Signature(String),
    #[error("{0}")]
    Other(String),
}

impl From<CallError> for SourceError {
    fn from(error: CallError) -> SourceError {
        SourceError::Other(error.to_string())
    }
}

pub type SourceResult<T> = Result<T, SourceError>;
