//! Archives that are unpacked in a folder.

mod arguments;
mod contents;
mod job;

use std::path::{Path, PathBuf};

use natron_engine::files::{Content, Sources};
use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::Host;
use natron_host::archive::Format;
use natron_host::fs::Attributes;
use natron_model::{CallResult, ContentHash, Verdict};
use natron_value::Map;

use self::arguments::Extracted;
use self::job::{Job, Work};
use super::functions::{format_of, split_options};
use crate::file::functions::Account;
use crate::support::source::{Fetcher, Source, SourceError, Verify};

pub fn register(library: &mut Library) {
    library.add(extracted);
}

fn fetcher(state: Observer<'_>) -> Fetcher<'_> {
    Fetcher::new(state.view, state.minion, state.environment())
}

fn extracted(state: Observer<'_>, args: Extracted) -> Planned<'_> {
    if let Some(mistake) = args.mistake() {
        return fail(mistake);
    }
    let target = args.target();
    if state.foresees(&Thing::File(target.clone())).unwrap_or_else(|| state.view.is_file(&target)) {
        return fail(format!("{} exists and is not a directory", target.display()));
    }
    let exists = |path: &&PathBuf| state.foresees_at(path).map_or_else(|| state.view.exists(path), |at| at.is_some());
    if let Some(path) = args.if_missing.as_ref().filter(exists) {
        return Ok(Plan::nothing(format!("Path {} exists", path.display())));
    }
    let owner = Attributes {
        uid: account_id(state, "User", Thing::User, &args.user, |user| user.uid(state.view))?,
        gid: account_id(state, "Group", Thing::Group, &args.group, |group| group.gid(state.view))?,
        mode: None,
    };
    let is_ignored = args.source_hash_update && args.source_hash.is_none();
    let plan = match &args.source {
        Sources::One(url) if matches!(state.foresees_at(local_path(url)), Some(Some(_))) => {
            let comment = format!("Archive {url} would be extracted to {}, if that is needed", args.folder());
            Plan::report(Outcome::pending(comment, Map::new())).creates(Thing::Directory(target)).unpredictable()
        }
        _ => plan(state, args, owner)?,
    };
    const IGNORED: &str = "The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.";
    Ok(if is_ignored { plan.warn(IGNORED) } else { plan })
}

fn local_path(url: &str) -> &Path {
    Path::new(url.strip_prefix("file://").unwrap_or(url))
}

fn account_id(
    state: Observer<'_>,
    kind: &str,
    thing: fn(String) -> Thing,
    account: &Option<Account>,
    look_up: impl Fn(&Account) -> Option<u32>,
) -> CallResult<Option<u32>> {
    let Some(account) = account.as_ref().filter(|account| !account.is_blank()) else { return Ok(None) };
    let id = look_up(account);
    match state.foresees(&thing(account.to_string())).unwrap_or(id.is_some()) {
        // An account that only a dry run knows owns no file yet, and no file has this id.
        true => Ok(id.or(Some(u32::MAX))),
        false => fail(format!("{kind} {account} does not exist")),
    }
}

/// A download without a hash is located too, since Salt's dry run does not object to one.
fn locate(fetcher: Fetcher, args: &Extracted) -> CallResult<Source> {
    let names: Vec<String> = args.source_hash_name.iter().cloned().collect();
    let own_hashes = matches!(&args.source, Sources::FirstOf(list) if list.iter().any(|(_, hash)| hash.is_some()));
    let source_hash = args.source_hash.clone().filter(|hash| !hash.is_empty() && !args.skip_verify);
    let skip = args.skip_verify || (source_hash.is_none() && !own_hashes);
    let mut source = match (
        fetcher.locate(&args.source, &Verify { source_hash: source_hash.clone(), names: names.clone(), skip }),
        &args.source,
    ) {
        (Err(SourceError::NotFound(_)), Sources::One(url)) if !url.starts_with("salt://") => {
            return fail(format!("Source file '{}' does not exist", local_path(url).display()));
        }
        (located, _) => located?,
    };
    // Other states need no hash for a file of the tree, but this one acts on it.
    if let (None, Some(hash)) = (&source.expected, source_hash) {
        source.expected = Some(fetcher.expected(&hash, &names, &source)?);
    }
    Ok(source)
}

fn options(args: &Extracted, format: Format) -> CallResult<Option<Vec<String>>> {
    let options = args.options.as_deref().map(split_options).transpose()?;
    let has_options = options.as_ref().is_some_and(|options| !options.is_empty());
    match (format, args.use_cmd_unzip) {
        (Format::Tar, _) if args.password.is_some() => {
            fail("The 'password' argument is only supported for zip archives")
        }
        (Format::Tar, _) => Ok(options),
        (Format::Zip, Some(false)) if has_options => fail(
            "'use_cmd_unzip' cannot be set to False if CLI options are being specified (via the 'options' argument). \
             Either remove 'use_cmd_unzip', or set it to True.",
        ),
        (Format::Zip, unzip) => Ok((has_options || unzip == Some(true)).then(|| options.unwrap_or_default())),
    }
}

/// The file that holds the `source_hash` with which a source was last unpacked in a folder.
struct Receipt {
    path: PathBuf,
    hash: String,
}

impl Receipt {
    fn of(fetcher: Fetcher, args: &Extracted, source: &Source) -> Option<Receipt> {
        let hash = source.expected.as_ref().filter(|_| args.source_hash_update)?.hex.clone();
        let key = ContentHash::of(format!("{}\0{}", source.url, args.folder()).as_bytes());
        Some(Receipt { path: fetcher.cache_folder().join(format!("archives/{key}")), hash })
    }

    fn write(&self, host: &Host) -> CallResult<()> {
        host.make_dirs(self.path.parent().unwrap_or(&self.path), Attributes::mode(0o700))?;
        Ok(host.write_file(&self.path, self.hash.as_bytes(), Attributes::KEEP)?)
    }
}

fn plan(state: Observer<'_>, args: Extracted, owner: Attributes) -> Planned<'_> {
    let source = locate(fetcher(state), &args)?;
    let format = format_of(args.archive_format.as_deref(), source.file_name())?;
    let receipt = Receipt::of(fetcher(state), &args, &source);
    let last_hash = receipt.as_ref().map(|receipt| state.view.read_text(&receipt.path)).transpose()?.flatten();
    let is_same = receipt.as_ref().zip(last_hash).map(|(receipt, last)| receipt.hash == last);
    if args.skip_files_list_verify && is_same == Some(true) {
        let comment = format!(
            "Archive {} existing source sum is the same as the expected one and skip_files_list_verify argument was \
             set to True. Extraction is not needed",
            source.shown()
        );
        return Ok(
            Plan::change(comment.clone(), Map::new(), |_| Ok(Outcome::unchanged(comment))).warn_in_preview(NO_CHANGE)
        );
    }
    let options = options(&args, format)?;
    let job = Job { state, args, source, format, options, owner, has_new_hash: is_same == Some(false) };
    let receipt = receipt.filter(|_| is_same != Some(true));
    if job.source.is_remote() || job.source.url.starts_with("salt://") {
        Ok(from_afar(job, receipt))
    } else {
        from_here(job, receipt)
    }
}

const NO_CHANGE: &str = "A real run will change nothing";

fn finish(job: &Job, host: &Host, file: &Path, work: &Work, receipt: Option<Receipt>) -> Outcome {
    let mut changes = Map::new();
    let comment = job.perform(host, file, work, &mut changes);
    let comment = comment.and_then(|comment| receipt.map_or(Ok(()), |receipt| receipt.write(host)).map(|()| comment));
    comment.map_or_else(Outcome::from, Outcome::unchanged).with_changes(changes)
}

fn from_here(job: Job<'_>, receipt: Option<Receipt>) -> Planned<'_> {
    let file = job.state.view.real_path(local_path(&job.source.url))?;
    let work = job.decide(&file)?;
    if work.unpacks() {
        match fetcher(job.state).fetch(&job.source) {
            Err(SourceError::Mismatch { subject, expected, .. }) => {
                return fail(format!("{subject} does not match the desired source_hash {}", expected.hex));
            }
            verified => verified?,
        };
    }
    // A hash is only worth keeping if the archive was checked against it.
    let receipt = receipt.filter(|_| work.unpacks() || fetcher(job.state).fetch(&job.source).is_ok());
    let (job, work) = (std::rc::Rc::new(job), std::rc::Rc::new(work));
    let (previewed, simulated) = ((job.clone(), work.clone()), (job.clone(), work.clone()));
    let plan = Plan::change("", Map::new(), move |host| Ok(finish(&job, host, &file, &work, receipt)));
    Ok(plan
        .preview_by(move || previewed.0.preview(&previewed.1))
        .effects_by(move || simulated.0.products(&simulated.1)))
}

/// A dry run downloads nothing. It reports pending, as Salt's does, and adds what the cache can tell.
fn from_afar(job: Job<'_>, receipt: Option<Receipt>) -> Plan<'_> {
    let (fetcher, shown) = (fetcher(job.state), job.source.shown());
    let comment =
        format!("Archive {shown} would be cached (if necessary) and checked to discover if extraction is needed");
    let unverifiable = (job.source.is_remote() && job.source.expected.is_none() && !job.args.skip_verify).then(|| {
        format!(
            "Unable to verify upstream hash of source file {shown}, please set source_hash or set skip_verify to True"
        )
    });
    let cached = current_copy(&job);
    let foreseen = cached.as_ref().filter(|_| job.state.is_dry()).map(|file| {
        let work = job.decide(file)?;
        CallResult::Ok((job.preview(&work)?.verdict, job.products(&work)))
    });
    let folder = Thing::Directory(job.args.target());
    let plan = Plan::change(comment, Map::new(), move |host| {
        let file = cached.map_or_else(|| fetcher.cache(host, &job.source), Ok)?;
        let outcome = finish(&job, host, &file, &job.decide(&file)?, receipt);
        if job.args.keep_source.or(job.args.keep) == Some(false) {
            host.remove(file)?;
        }
        Ok(outcome)
    });
    match foreseen {
        None => plan.creates(folder).unpredictable(),
        Some(Ok((Verdict::Succeeded, _))) => plan.warn_in_preview(NO_CHANGE),
        Some(Ok((_, products))) => plan.effects_by(|| products),
        Some(Err(error)) => plan.expect_failure(error.to_string()),
    }
    .doomed_by(unverifiable)
}

/// The cached copy, if it will do. As in Salt, an unchecked download is not repeated.
fn current_copy(job: &Job) -> Option<PathBuf> {
    let fetcher = fetcher(job.state);
    let copy = fetcher.cached(&job.source)?;
    let is_current = job.source.is_remote() || fetcher.fetch(&job.source).ok()?.equals(job.state.view, &copy).ok()?;
    if let (Content::Local(path, _), true) = (copy, is_current) { Some(path) } else { None }
}
