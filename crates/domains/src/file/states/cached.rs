//! `file.cached` and `file.not_cached`: sources in the minion's cache.

use std::cell::LazyCell;
use std::path::Path;

use natron_engine::files::{Content, Disk};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{HashAlgorithm, Links};
use natron_host::http::redact;
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::{Map, map};

use crate::file::actions::{RemovePath, StoreInCache};
use crate::file::{expand_home, path_id};
use crate::support::source::{Fetcher, LocatedSource, Scheme, Signature, SourceError, Verify, signing_of};

arguments! {
    /// Keeps a copy of a source in the cache, where `cp.is_cached` finds it. A local file is only checked.
    #[nature(strict_arguments, name_is_source, reads_tree_files(&["source_hash"]))]
    pub struct Cached for "file.cached" {
        /// Its URL or path.
        name: String,
        /// Its digest, or the URL or path of a file of digests. A download needs this, `skip_verify` or `use_etag`.
        source_hash: Option<String>,
        /// The name to look for in a file of digests.
        source_hash_name: Option<String>,
        /// Whether to take it unchecked. Every run then downloads it.
        skip_verify: bool = false,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
        /// Whether to do without a hash and follow the server's current content, by its `ETag`.
        use_etag: bool = false,
        /// The signature of the file that `source_hash` names: `True` if it holds its own, or a URL or path.
        source_hash_sig: Signature = false,
        /// Keys of which one must have signed: fingerprints, or for `asymmetric` public keys or their URLs.
        signed_by_any: OneOrMany<String>,
        /// Keys that must all have signed.
        signed_by_all: OneOrMany<String>,
        /// The keyring that holds the keys.
        keyring: Option<String>,
        /// GnuPG's home folder.
        gnupghome: Option<String>,
        /// `gpg`, or `asymmetric` for bare RSA, ECDSA and Edwards signatures.
        sig_backend: String = "gpg",
        /// `True` if the source holds its own signature, or else the URL or path of a detached one, or a list of them.
        signature: Signature = false,
    }

    /// Removes the cached copy of a source.
    #[nature(strict_arguments)]
    pub struct NotCached for "file.not_cached" {
        /// Its URL.
        name: String,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
    }
}

pub fn cached(state: Observer<'_>, args: Cached) -> Planned<'_> {
    let url = expand_home(state.view, &args.name);
    let verify = Verify {
        names: args.source_hash_name.iter().cloned().collect(),
        use_etag: args.use_etag,
        signing: signing_of!(args, args.signature.clone()),
        ..Verify::by(None, true)
    };
    let source_hash = args.source_hash.as_deref().filter(|hash| !hash.is_empty() && !args.skip_verify);
    if matches!(Scheme::of(&url), Scheme::Http) && source_hash.is_none() && !args.skip_verify && !args.use_etag {
        return fail(format!(
            "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify or use_etag \
             to True",
            redact(&url)
        ));
    }
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = Fetcher::new(state.view, state.minion, &args.saltenv).with_local_files(&local_files);
    let path = match Scheme::of(&url) {
        Scheme::Local(path) => path.into(),
        _ => fetcher.cache_path_of(&url),
    };
    let fetched = LazyCell::new(|| {
        let mut source = fetcher.locate(&url.as_str().into(), &verify)?;
        source.expected = source_hash.map(|hash| fetcher.expected(hash, &verify, source.file_name())).transpose()?;
        if !args.skip_verify {
            verify.signing.require_digest(&source)?;
        }
        fetcher.fetch(&source).map(|content| (source, content))
    });
    let proposal = state.propose(|state| {
        // Salt's dry run reports any source as pending.
        let preview = Outcome::pending(format!("File will be cached: {}", redact(&url)), Map::new());
        match &*fetched {
            Ok((source, _)) if source.is_local() => Ok(Proposal::new(preview, present_locally(&path, source))),
            Ok((source, content)) => store(&state.disk(), preview, &path, source, content),
            Err(error) => Ok(Proposal::previewed_as(preview).blocked_by(Some(reason(&url, error)))),
        }
    });
    Ok(proposal.about_all([path_id(path)]))
}

fn reason(url: &str, error: &SourceError) -> String {
    match (Scheme::of(url), error) {
        (Scheme::Local(path), SourceError::NotFound(_)) => format!("File {path} is not present on the minion"),
        _ => error.to_string(),
    }
}

fn present_locally(path: &Path, source: &LocatedSource) -> Outcome {
    let hash = source.expected.as_ref().map(|expected| format!(" and has hash {}", expected.hex));
    Outcome::unchanged(format!("File {} is present on the minion{}", path.display(), hash.unwrap_or_default()))
}

fn store(
    disk: &Disk<'_>,
    preview: Outcome,
    path: &Path,
    source: &LocatedSource,
    content: &Content,
) -> CallResult<Proposal<'static>> {
    let view = disk.state.view;
    let algorithm = source.expected.as_ref().map_or(HashAlgorithm::Sha256, |expected| expected.algorithm);
    let new = content.checksum(view, algorithm)?.hex;
    let copy = disk.node(path, Links::Follow)?;
    let old = copy.map(|copy| copy.content.checksum(view, algorithm)).transpose()?.map(|checksum| checksum.hex);
    let comment = match source.expected {
        Some(_) => format!("File is already cached to {} with hash {new}", path.display()),
        None => format!("File is cached to {}", path.display()),
    };
    if old.as_ref() == Some(&new) {
        return Ok(Proposal::new(preview, Outcome::unchanged(comment)));
    }
    let done = Outcome::changed(comment, map! { "hash" => map! { "old" => old, "new" => new } });
    let action = StoreInCache { source: source.clone(), content: content.clone(), path: path.to_owned() };
    Ok(Proposal::new(preview, done).then(action))
}

pub fn not_cached(state: Observer<'_>, args: NotCached) -> Planned<'_> {
    if let Scheme::Local(path) = Scheme::of(&args.name) {
        return Ok(
            Proposal::nothing(format!("File {path} is a local path, no action taken")).about_all([path_id(path)])
        );
    }
    let path = Fetcher::new(state.view, state.minion, &args.saltenv).cache_path_of(&args.name);
    let proposal = state.propose(|state| {
        if !state.disk().stat(&path, Links::NoFollow)?.is_some_and(|stat| stat.is_file()) {
            return Ok(Proposal::nothing(format!("{} is not cached", redact(&args.name))));
        }
        let changes = map! { "deleted" => true };
        let done = Outcome::changed(format!("{} was deleted", path.display()), changes.clone());
        let proposal = Proposal::pending(format!("{} would be deleted", path.display()), changes);
        Ok(proposal.then(RemovePath { path: path.clone() }).done(done))
    });
    Ok(proposal.about_all([path_id(path)]))
}
