//! `archive.*`: listing, packing and unpacking archives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_engine::command::{CommaList, CommandLine};
use natron_host::archive::{Archive, Format, Member};
use natron_host::fs::{Attributes, FileKind};
use natron_host::{Command, Host};
use natron_model::{CallError, CallResult, FromArgument, Registry, Returned, Unsupported, arguments};
use natron_value::{Map, Value, map};

use crate::support::source::{Fetcher, Verify};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(is_encrypted).add(unzip).add(tar).add(gzip).add(gunzip);
}

arguments! {
    /// The names in a tar or zip archive.
    #[unsupported(use_etag)]
    struct List for "archive.list" {
        /// Its URL or path.
        name: String,
        /// `tar` or `zip`. By default the name's ending tells.
        archive_format: Option<String>,
        _options: Unsupported,
        /// How many leading folders to take off each name.
        strip_components: usize = 0,
        /// Whether to remove the cached copy afterwards.
        clean: bool = false,
        /// Whether to sort the names into folders, files and links.
        verbose: bool = false,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
        /// The digest that the archive must have.
        source_hash: Option<String>,
    }

    /// Whether a zip file needs a password.
    #[unsupported(clean, source_hash, use_etag)]
    #[nature(read_only)]
    struct IsEncrypted for "archive.is_encrypted" {
        /// Its URL or path.
        name: String,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
    }

    /// Unpacks a zip file, and returns the names in it.
    struct Unzip for "archive.unzip" {
        /// Its path.
        zip_file: PathBuf,
        /// The folder to unpack it in.
        dest: PathBuf,
        _excludes: Unsupported,
        _options: Unsupported,
        _template: Unsupported,
        _runas: Unsupported,
        /// How many names to return. `True` means 100.
        trim_output: Trim = false,
        /// Its password.
        password: Option<String>,
        /// Whether files get the modes that the archive holds.
        extract_perms: bool = true,
    }

    /// Runs `tar`, and returns the lines that it prints.
    struct Tar for "archive.tar" {
        /// Its options, ending in `f`: `czf`.
        options: String,
        /// The archive.
        tarfile: String,
        /// What to pack or unpack. Wildcards work in the last part of a path.
        sources: CommaList<String>,
        /// The folder to unpack in.
        dest: Option<String>,
        /// The folder to run in.
        cwd: Option<PathBuf>,
        _template: Unsupported,
        /// The user to run as.
        runas: Option<String>,
    }

    /// Replaces a file with a compressed one.
    struct Gzip for "archive.gzip" {
        /// Its path.
        sourcefile: String,
        _template: Unsupported,
        /// The user to run as.
        runas: Option<String>,
        /// An option for `gzip`.
        options: Option<String>,
    }

    /// Replaces a compressed file with its content.
    struct Gunzip for "archive.gunzip" {
        /// Its path.
        gzipfile: String,
        _template: Unsupported,
        /// The user to run as.
        runas: Option<String>,
        /// An option for `gunzip`.
        options: Option<String>,
    }
}

/// How many names of an archive to report.
#[derive(Clone, Copy)]
pub struct Trim(pub Option<usize>);

impl FromArgument for Trim {
    const EXPECTS: &'static str = "a boolean or an integer";

    fn from_value(value: Value) -> Result<Trim, String> {
        match value {
            Value::Bool(trim) => Ok(Trim(trim.then_some(100))),
            other => usize::from_value(other).map(|count| Trim((count > 0).then_some(count))),
        }
    }
}

impl Trim {
    /// Salt notes the cut in the list of a zip file only.
    pub fn apply(self, mut names: Vec<String>, format: Format) -> Vec<String> {
        if let Some(count) = self.0.filter(|count| names.len() > *count) {
            names.truncate(count);
            names.extend((format == Format::Zip).then(|| format!("List trimmed after {count} files.")));
        }
        names
    }
}

/// Splits the options for `tar` or `unzip` as a shell would.
pub fn split_options(options: &str) -> CallResult<Vec<String>> {
    let words = CommandLine::Line(options.to_owned()).words();
    words.map_err(|reason| CallError::arguments(format!("The argument 'options' {reason}")))
}

/// The format that is `named`, or else that of the file's name.
pub fn format_of(named: Option<&str>, file_name: &str) -> CallResult<Format> {
    let message = match named.filter(|named| !named.is_empty()).map(str::to_lowercase).as_deref() {
        Some("tar") => return Ok(Format::Tar),
        Some("zip") => return Ok(Format::Zip),
        named if named.map_or(file_name.ends_with(".rar"), |named| named == "rar") => {
            "Natron does not support rar archives".to_owned()
        }
        Some(other) => format!(
            "Invalid archive_format '{other}'. Either set it to a supported value (tar, rar, zip) or remove this \
             argument and the archive format will be guessed based on file extension."
        ),
        None => match Format::guess(file_name) {
            Some(format) => return Ok(format),
            None => "Could not guess archive_format from the value of the 'source' argument. Please set this \
                     archive_format to one of the following: tar, rar, zip"
                .to_owned(),
        },
    };
    Err(CallError::failed(message))
}

fn list(Context { host, minion }: &Context, args: List) -> CallResult<Value> {
    let fetcher = Fetcher::new(host, natron_model::MinionView::new(&**minion), &args.saltenv);
    let source = fetcher.locate(&args.name.as_str().into(), &Verify::if_given(args.source_hash))?;
    let format = format_of(args.archive_format.as_deref(), source.file_name())?;
    let members = Archive::new(&fetcher.cache(host, &source)?, format).members(host)?;
    if args.clean {
        host.remove(fetcher.cache_path(&source))?;
    }
    let names = |wanted: Option<FileKind>| -> BTreeSet<String> {
        let stripped = |member: &Member| {
            let name = member.shown();
            let rest = name.splitn(args.strip_components.saturating_add(1), '/').nth(args.strip_components)?;
            (!rest.is_empty() && wanted.is_none_or(|kind| kind == member.kind)).then(|| rest.to_owned())
        };
        members.iter().filter_map(stripped).collect()
    };
    if !args.verbose {
        return Ok(names(None).into_iter().collect());
    }
    let top_folder = |name: &String| name.split_once('/').map(|(folder, _)| format!("{folder}/"));
    let top_folders: BTreeSet<String> = names(None).iter().filter_map(top_folder).collect();
    let mut listing: Map = map! { "top_level_dirs" => top_folders.iter().collect::<Value>() };
    for (key, kind) in [("dirs", FileKind::Directory), ("files", FileKind::File), ("links", FileKind::Symlink)] {
        let names = names(Some(kind));
        listing.insert(key, names.iter().collect::<Value>());
        if kind != FileKind::Directory {
            listing
                .insert(format!("top_level_{key}"), names.iter().filter(|name| !name.contains('/')).collect::<Value>());
        }
    }
    Ok(listing.into())
}

fn is_encrypted(Context { host, minion }: &Context, args: IsEncrypted) -> CallResult<bool> {
    let fetcher = Fetcher::new(host, natron_model::MinionView::new(&**minion), &args.saltenv);
    Ok(Archive::new(&fetcher.cache(host, &fetcher.find(&args.name)?)?, Format::Zip).is_encrypted(host)?)
}

fn unzip(Context { host, .. }: &Context, args: Unzip) -> CallResult<Vec<String>> {
    let (password, zip_modes) = (args.password.as_deref(), args.extract_perms);
    let archive = Archive { password, zip_modes, ..Archive::new(&args.zip_file, Format::Zip) };
    let members = archive.members(host)?;
    host.make_dirs(&args.dest, Attributes::KEEP)?;
    Ok(args.trim_output.apply(archive.extract(host, &members, &args.dest)?, Format::Zip))
}

fn lines(host: &Host, command: Command, runas: Option<String>) -> CallResult {
    let output = host.run(&command.runas(runas.as_deref()).merge_stderr(true))?;
    Ok(Returned { value: output.stdout.lines().collect(), retcode: output.code })
}

/// The paths that a wildcard in the last part matches, or else the text as it is.
fn expand(host: &Host, source: String) -> Vec<PathBuf> {
    let (folder, pattern) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
    let names = natron_model::glob::is_pattern(pattern).then(|| host.list_dir(folder).unwrap_or_default());
    let matches =
        |name: &str| natron_model::glob::matches(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'));
    let found = names.into_iter().flatten().filter(|name| matches(&name.to_string_lossy()));
    let found: Vec<PathBuf> = found.map(|name| Path::new(folder).join(name)).collect();
    if found.is_empty() { vec![source.into()] } else { found }
}

fn tar(Context { host, .. }: &Context, args: Tar) -> CallResult {
    let command = Command::new("tar")
        .args(args.options.split_whitespace())
        .arg(args.tarfile)
        .args(args.dest.iter().flat_map(|dest| ["-C", dest]))
        .arg("--")
        .args(args.sources.0.into_iter().flat_map(|source| expand(host, source)));
    lines(host, args.cwd.iter().fold(command, Command::cwd), args.runas)
}

fn gzip(context: &Context, args: Gzip) -> CallResult {
    lines(&context.host, Command::new("gzip").args(args.options).args(["--", &args.sourcefile]), args.runas)
}

fn gunzip(context: &Context, args: Gunzip) -> CallResult {
    lines(&context.host, Command::new("gunzip").args(args.options).args(["--", &args.gzipfile]), args.runas)
}
