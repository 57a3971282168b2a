//! `archive.extracted`.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_engine::files::{Content, Disk, Sources};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_model::CallResult;
use natron_value::Map;

use super::actions::{Extract, FetchAndExtract};
use super::arguments::Extracted;
use super::cache::SaveHash;
use super::extraction::{ArchiveComparison, Extraction, PRESENT, fetch_failure};
use super::options::format_of;
use crate::file::actions::DropCachedCopy;
use crate::file::{OwnerAndMode, path_id};
use crate::support::reporting::then_report;
use crate::support::source::{Fetcher, LocatedSource, SourceError, Verify, signing_of};

pub fn extracted(state: Observer<'_>, args: Extracted) -> Planned<'_> {
    args.check()?;
    let target = args.target();
    let disk = state.disk();
    if disk.stat(&target, Links::Follow)?.is_some_and(|stat| stat.is_file()) {
        return fail(format!("{} exists and is not a directory", target.display()));
    }
    if let Some(path) = &args.if_missing
        && disk.exists(path).unwrap_or(false)
    {
        return Ok(Proposal::nothing(format!("Path {} exists", path.display())).about_all([path_id(target)]));
    }
    let ignores_hash_update = args.source_hash_update && args.source_hash.is_none();
    // An error goes through `propose` too, which adds that an earlier command may make what is missing.
    let mut proposal = propose(state, args).unwrap_or_else(|error| state.propose(|_| Err(error.clone())));
    if ignores_hash_update {
        proposal =
            proposal.warn("The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.");
    }
    Ok(proposal.about_all([path_id(target)]))
}

fn fetcher(state: Observer<'_>) -> Fetcher<'_> {
    Fetcher::new(state.view, state.minion, state.environment())
}

fn propose(state: Observer<'_>, args: Extracted) -> CallResult<Proposal<'_>> {
    let access = OwnerAndMode::new(state, args.user.clone(), args.group.clone(), None);
    if let Some(account) = access.missing_accounts().first() {
        return fail(format!("{account} does not exist"));
    }
    let source = locate(state, &args)?;
    let format = format_of(args.archive_format.as_deref(), source.file_name())?;
    let save_hash = SaveHash::of(fetcher(state), &args, &source);
    let is_saved = match &save_hash {
        Some(save_hash) => save_hash.is_saved(&state.disk())?,
        None => None,
    };
    if args.skip_files_list_verify && is_saved == Some(true) {
        let comment = format!(
            "Archive {} existing source sum is the same as the expected one and skip_files_list_verify argument was \
             set to True. Extraction is not needed",
            source.shown()
        );
        // Salt's dry run reports this as pending.
        let preview = Outcome::pending(&comment, Map::new());
        return Ok(state.propose(|_| Ok(Proposal::new(preview.clone(), Outcome::unchanged(&comment)))));
    }
    let extraction = Rc::new(Extraction {
        options: args.program_options(format)?,
        owner: access.attributes(),
        has_new_hash: is_saved == Some(false),
        args,
        source,
        format,
    });
    let save_hash = save_hash.filter(|_| is_saved != Some(true));
    if extraction.source.is_local() {
        from_local_file(state, &extraction, &save_hash)
    } else {
        Ok(from_cache(state, &extraction, &save_hash))
    }
}

/// A download without a hash is located too, since Salt's dry run does not object to one.
fn locate(state: Observer<'_>, args: &Extracted) -> CallResult<LocatedSource> {
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = fetcher(state).with_local_files(&local_files);

    let has_own_hashes = matches!(&args.source, Sources::FirstOf(list) if list.iter().any(|(_, hash)| hash.is_some()));
    let source_hash = args.source_hash.clone().filter(|hash| !hash.is_empty() && !args.skip_verify);
    let verify = Verify {
        skip: args.skip_verify || (source_hash.is_none() && !has_own_hashes),
        names: args.source_hash_name.iter().cloned().collect(),
        source_hash,
        use_etag: args.use_etag,
        signing: signing_of!(args, args.signature.clone()),
    };
    let mut source = match (fetcher.locate(&args.source, &verify), &args.source) {
        (Err(SourceError::NotFound(_)), Sources::One(url)) if !url.starts_with("salt://") => {
            let path = url.strip_prefix("file://").unwrap_or(url);
            return fail(format!("Source file '{path}' does not exist"));
        }
        (located, _) => located?,
    };
    // Other states need no hash for a file of the tree, but this one acts on it.
    if let (None, Some(hash)) = (&source.expected, &verify.source_hash) {
        source.expected = Some(fetcher.expected(hash, &verify, source.file_name())?);
    }
    if !args.skip_verify {
        verify.signing.require_digest(&source)?;
    }
    Ok(source)
}

fn from_local_file<'a>(
    state: Observer<'a>,
    extraction: &Rc<Extraction>,
    save_hash: &Option<SaveHash>,
) -> CallResult<Proposal<'a>> {
    let Some(file) = extraction.source.local_file() else {
        // An earlier state of a dry run would have written the archive, so it cannot be listed.
        let shown = extraction.source.shown();
        let comment = format!("Archive {shown} would be extracted to {}, if that is needed", extraction.args.folder());
        let action = FetchAndExtract { extraction: extraction.clone(), save_hash: save_hash.clone() };
        return Ok(then_report(Proposal::pending(comment, Map::new()), action));
    };
    let file = state.view.real_path(file)?;
    // Hashing is slow, so it is left out where the archive is neither unpacked nor its hash saved.
    let verified = LazyCell::new(|| match fetcher(state).fetch(&extraction.source) {
        Ok(_) => Ok(()),
        Err(SourceError::Mismatch { subject, expected, .. }) => {
            fail(format!("{subject} does not match the desired source_hash {}", expected.hex))
        }
        Err(error) => Err(fetch_failure(error)),
    });
    if extraction.source.is_signed() {
        verified.clone()?;
    }
    let members = extraction.list(state.view, &file)?;
    Ok(state.propose(|state| {
        let disk = state.disk();
        let comparison = extraction.compare(&disk, members.clone())?;
        if comparison.reason_to_unpack.is_some() {
            verified.clone()?;
        }
        // A hash is only worth keeping if the archive was checked against it.
        let save_hash = save_hash.clone().filter(|_| verified.is_ok());
        extract(&disk, extraction, &file, comparison, save_hash, None)
    }))
}

/// A dry run downloads nothing. It reports pending, as Salt's does, and warns of what the cache can tell.
fn from_cache<'a>(state: Observer<'a>, extraction: &Rc<Extraction>, save_hash: &Option<SaveHash>) -> Proposal<'a> {
    let Extraction { source, args, .. } = &**extraction;
    let shown = source.shown();
    let comment =
        format!("Archive {shown} would be cached (if necessary) and checked to discover if extraction is needed");
    let preview = Outcome::pending(comment, Map::new());
    let is_unverifiable = source.is_remote() && source.expected.is_none() && !args.skip_verify && !args.use_etag;
    let obstacle = is_unverifiable.then(|| {
        format!(
            "Unable to verify upstream hash of source file {shown}, please set source_hash or set skip_verify to True"
        )
    });
    let drops_copy = args.keep_source.or(args.keep) == Some(false);
    let cached = current_copy(state, source).map(|file| (extraction.list(state.view, &file), file));

    state.propose(|state| {
        let disk = state.disk();
        let proposal = match &cached {
            Some((members, file)) => members
                .clone()
                .and_then(|members| extraction.compare(&disk, members))
                .and_then(|comparison| extract(&disk, extraction, file, comparison, save_hash.clone(), Some(&preview)))
                .unwrap_or_else(|error| Proposal::previewed_as(preview.clone()).blocked_by(Some(error.to_string()))),
            None => {
                let action = FetchAndExtract { extraction: extraction.clone(), save_hash: save_hash.clone() };
                then_report(Proposal::previewed_as(preview.clone()), action)
            }
        };
        let drop_copy = drops_copy.then(|| DropCachedCopy { path: fetcher(state).cache_path(source) });
        Ok(proposal.then_all(drop_copy).blocked_by(obstacle.clone()))
    })
}

/// The proposal for an archive that is at hand. A `fixed_preview` is reported whatever there is to do.
fn extract(
    disk: &Disk<'_>,
    extraction: &Rc<Extraction>,
    file: &Path,
    comparison: ArchiveComparison,
    save_hash: Option<SaveHash>,
    fixed_preview: Option<&Outcome>,
) -> CallResult<Proposal<'static>> {
    let Some(preview) = extraction.preview(disk, &comparison)? else {
        let done = Outcome::unchanged(PRESENT);
        let proposal = Proposal::new(fixed_preview.unwrap_or(&done).clone(), done);
        return Ok(proposal.then_all(save_hash).blocked_by(extraction.missing_ownership_path(disk, PRESENT)?));
    };
    let action = Extract { extraction: extraction.clone(), file: file.to_owned(), comparison, save_hash };
    Ok(then_report(Proposal::previewed_as(fixed_preview.cloned().unwrap_or(preview)), action))
}

/// The cached copy, if it will do. As in Salt, an unchecked download is not repeated without `use_etag`.
fn current_copy(state: Observer<'_>, source: &LocatedSource) -> Option<PathBuf> {
    let fetcher = fetcher(state);
    let copy = fetcher.cached(source)?;
    let is_current = match source.is_remote() {
        true => source.expected.is_some() || !source.uses_etag(),
        false => fetcher.fetch(source).ok()?.equals(state.view, &copy).ok()?,
    };
    match copy {
        Content::Local(path, _) if is_current => Some(path),
        _ => None,
    }
}
