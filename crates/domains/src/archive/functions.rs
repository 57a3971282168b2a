//! `archive.*`: listing, packing and unpacking archives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::archive::{Archive, ArchiveFormat, ArchiveMember};
use natron_host::fs::{Attributes, FileKind};
use natron_host::{Command, Host};
use natron_model::{CallResult, Registry, Returned, Unsupported, arguments, glob};
use natron_value::{Map, Value, map};

use super::options::{Trim, format_of};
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

fn list(context: &Context, args: List) -> CallResult<Value> {
    let host = &context.host;
    let fetcher = Fetcher::new(host, context.minion_view(), &args.saltenv);
    let source = fetcher.locate(&args.name.as_str().into(), &Verify::if_given(args.source_hash))?;
    let format = format_of(args.archive_format.as_deref(), source.file_name())?;
    let members = Archive::new(&fetcher.cache(host, &source)?, format).members(host)?;
    if args.clean {
        host.remove(fetcher.cache_path(&source))?;
    }
    let names = |wanted: Option<FileKind>| -> BTreeSet<String> {
        let stripped = |member: &ArchiveMember| {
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
            let at_top: Value = names.iter().filter(|name| !name.contains('/')).collect();
            listing.insert(format!("top_level_{key}"), at_top);
        }
    }
    Ok(listing.into())
}

fn is_encrypted(context: &Context, args: IsEncrypted) -> CallResult<bool> {
    let host = &context.host;
    let fetcher = Fetcher::new(host, context.minion_view(), &args.saltenv);
    let file = fetcher.cache(host, &fetcher.find(&args.name)?)?;
    Ok(Archive::new(&file, ArchiveFormat::Zip).is_encrypted(host)?)
}

fn unzip(Context { host, .. }: &Context, args: Unzip) -> CallResult<Vec<String>> {
    let password = args.password.as_deref();
    let zip_modes = args.extract_perms;
    let archive = Archive { password, zip_modes, ..Archive::new(&args.zip_file, ArchiveFormat::Zip) };
    let members = archive.members(host)?;
    host.make_dirs(&args.dest, Attributes::KEEP)?;
    Ok(args.trim_output.apply(archive.extract(host, &members, &args.dest)?, ArchiveFormat::Zip))
}

fn printed_lines(host: &Host, command: Command, runas: Option<String>) -> CallResult {
    let output = host.run(&command.runas(runas.as_deref()).merge_stderr(true))?;
    Ok(Returned { value: output.stdout.lines().collect(), retcode: output.code })
}

/// The paths that a wildcard in the last part matches, or else the text as it is.
fn expand(host: &Host, source: String) -> Vec<PathBuf> {
    let (folder, pattern) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
    let names = if glob::is_pattern(pattern) { host.list_dir(folder).unwrap_or_default() } else { Vec::new() };
    let is_match = |name: &str| glob::matches(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'));
    let matching = names.into_iter().filter(|name| is_match(&name.to_string_lossy()));
    let found: Vec<PathBuf> = matching.map(|name| Path::new(folder).join(name)).collect();
    if found.is_empty() { vec![source.into()] } else { found }
}

fn tar(Context { host, .. }: &Context, args: Tar) -> CallResult {
    let mut command = Command::new("tar")
        .args(args.options.split_whitespace())
        .arg(args.tarfile)
        .args(args.dest.iter().flat_map(|dest| ["-C", dest]))
        .arg("--")
        .args(args.sources.0.into_iter().flat_map(|source| expand(host, source)));
    if let Some(cwd) = &args.cwd {
        command = command.cwd(cwd);
    }
    printed_lines(host, command, args.runas)
}

fn gzip(context: &Context, args: Gzip) -> CallResult {
    printed_lines(&context.host, Command::new("gzip").args(args.options).args(["--", &args.sourcefile]), args.runas)
}

fn gunzip(context: &Context, args: Gunzip) -> CallResult {
    printed_lines(&context.host, Command::new("gunzip").args(args.options).args(["--", &args.gzipfile]), args.runas)
}
