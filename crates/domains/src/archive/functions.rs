//! `archive.*`: listing, packing and unpacking archives.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::archive::{Archive, ArchiveFormat, ArchiveMember, ZipEntry, pack_zip};
use natron_host::fs::{Attributes, FileKind};
use natron_host::{Command, Host};
use natron_model::{CallError, CallResult, Registry, Returned, Unsupported, arguments, glob};
use natron_value::{Map, Value, map};

use super::options::{Trim, format_of, split_options};
use crate::support::fields::{operand, said};
use crate::support::source::{Fetcher, Verify};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(is_encrypted).add(unzip).add(tar).add(gzip).add(gunzip);
    registry.add(zip).add(cmd_zip).add(cmd_unzip);
}

arguments! {
    /// The names in a tar or zip archive.
    struct List for "archive.list" {
        /// Its URL or path.
        name: String,
        /// `tar` or `zip`. By default the name's ending tells.
        archive_format: Option<String>,
        /// Has no effect: the compression is recognised.
        _options: Option<String>,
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
        /// Whether a cached download is kept if the server's `ETag` is the same.
        use_etag: bool = false,
    }

    /// Whether a zip file needs a password.
    struct IsEncrypted for "archive.is_encrypted" {
        /// Its URL or path.
        name: String,
        /// Whether to remove the cached copy afterwards.
        clean: bool = false,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
        /// The digest that the archive must have.
        source_hash: Option<String>,
        /// Whether a cached download is kept if the server's `ETag` is the same.
        use_etag: bool = false,
    }

    /// Unpacks a zip file, and returns the names in it.
    struct Unzip for "archive.unzip" {
        /// Its path.
        zip_file: String,
        /// The folder to unpack it in.
        dest: String,
        /// The names of members to leave out.
        excludes: CommaList<String>,
        /// Has no effect, as in Salt. `archive.cmd_unzip` takes options.
        _options: Option<String>,
        /// `jinja` renders the paths first.
        template: Option<String>,
        _runas: Unsupported,
        /// How many names to return. `True` means 100.
        trim_output: Trim = false,
        /// Its password.
        password: Option<String>,
        /// Whether files get the modes that the archive holds.
        extract_perms: bool = true,
    }

    /// Runs `unzip`, and returns the lines that it prints.
    #[nature(needs_program("unzip"))]
    struct CmdUnzip for "archive.cmd_unzip" {
        /// The zip file's path.
        zip_file: String,
        /// The folder to unpack it in.
        dest: String,
        /// Patterns for the members to leave out.
        excludes: CommaList<String>,
        /// Options for `unzip`.
        options: Option<String>,
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The user to run as.
        runas: Option<String>,
        /// How many lines to return. `True` means 100.
        trim_output: Trim = false,
        /// Refused, since `unzip` takes it only on its command line. `archive.unzip` takes one.
        password: Option<String>,
    }

    /// Packs files and folders into a new zip file, and returns the names in it.
    struct Zip for "archive.zip" {
        /// Its path.
        zip_file: String,
        /// What to pack. Wildcards work in the last part of a path.
        sources: CommaList<String>,
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The folder that the names in it are relative to.
        cwd: Option<PathBuf>,
        _runas: Unsupported,
        /// Has no effect: a large archive gets the 64-bit format by itself.
        _zip64: bool = false,
    }

    /// Runs `zip -r`, and returns the lines that it prints.
    #[nature(needs_program("zip"))]
    struct CmdZip for "archive.cmd_zip" {
        /// The zip file's path.
        zip_file: String,
        /// What to pack. Wildcards work in the last part of a path.
        sources: CommaList<String>,
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The folder to run in.
        cwd: Option<PathBuf>,
        /// The user to run as.
        runas: Option<String>,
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
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The user to run as.
        runas: Option<String>,
    }

    /// Replaces a file with a compressed one.
    struct Gzip for "archive.gzip" {
        /// Its path.
        sourcefile: String,
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The user to run as.
        runas: Option<String>,
        /// An option for `gzip`.
        options: Option<String>,
    }

    /// Replaces a compressed file with its content.
    struct Gunzip for "archive.gunzip" {
        /// Its path.
        gzipfile: String,
        /// `jinja` renders the paths first.
        template: Option<String>,
        /// The user to run as.
        runas: Option<String>,
        /// An option for `gunzip`.
        options: Option<String>,
    }
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    let host = &context.host;
    let fetcher = Fetcher::new(host, context.minion_view(), &args.saltenv);
    let verify = Verify::if_given(args.source_hash).or_by_etag(args.use_etag);
    let source = fetcher.locate(&args.name.as_str().into(), &verify)?;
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
    let verify = Verify::if_given(args.source_hash).or_by_etag(args.use_etag);
    let source = fetcher.locate(&args.name.as_str().into(), &verify)?;
    let is_encrypted = Archive::new(&fetcher.cache(host, &source)?, ArchiveFormat::Zip).is_encrypted(host)?;
    if args.clean {
        host.remove(fetcher.cache_path(&source))?;
    }
    Ok(is_encrypted)
}

/// A path argument, rendered if the call names a template engine.
fn rendered(context: &Context, engine: &Option<String>, path: String) -> CallResult<String> {
    let Some(engine) = engine else { return Ok(path) };
    let text = Fetcher::new(&context.host, context.minion_view(), "base").render_text(path, engine, Map::new())?;
    Ok(text.trim_end_matches('\n').to_owned())
}

/// The sources to pack, rendered and with their wildcards expanded.
fn sources(
    context: &Context,
    engine: &Option<String>,
    given: CommaList<String>,
    cwd: Option<&Path>,
) -> CallResult<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for source in given.0 {
        paths.extend(expand(&context.host, rendered(context, engine, source)?, cwd));
    }
    Ok(paths)
}

fn unzip(context: &Context, args: Unzip) -> CallResult<Vec<String>> {
    let host = &context.host;
    let file = PathBuf::from(rendered(context, &args.template, args.zip_file)?);
    let dest = PathBuf::from(rendered(context, &args.template, args.dest)?);
    let archive = Archive {
        password: args.password.as_deref(),
        zip_modes: args.extract_perms,
        excluded: &args.excludes.0,
        ..Archive::new(&file, ArchiveFormat::Zip)
    };
    let members = archive.members(host)?;
    host.make_dirs(&dest, Attributes::KEEP)?;
    Ok(args.trim_output.apply(archive.extract(host, &members, &dest)?, ArchiveFormat::Zip))
}

fn zip(context: &Context, args: Zip) -> CallResult<Vec<String>> {
    let host = &context.host;
    let cwd = args.cwd.as_deref();
    if cwd.is_some_and(Path::is_relative) {
        return Err(CallError::argument("cwd", "cwd must be absolute"));
    }
    let file = PathBuf::from(rendered(context, &args.template, args.zip_file)?);
    let own_stat = host.stat(&file)?;
    let mut entries = Vec::new();
    for source in sources(context, &args.template, args.sources, cwd)? {
        if source.is_relative() && cwd.is_none() {
            return Err(CallError::argument("sources", "Relative paths require the 'cwd' parameter"));
        }
        let top = cwd.map_or(source.clone(), |cwd| cwd.join(&source));
        let below = host
            .walk(&top, usize::MAX)?
            .into_iter()
            .filter(|entry| !entry.stat.is_symlink() || host.is_file(&entry.path));
        for path in std::iter::once(top.clone()).chain(below.map(|entry| entry.path)) {
            // As in Salt, a source that is missing is passed over.
            let Some(stat) = host.stat(&path)?.filter(|stat| !own_stat.is_some_and(|own| own.is_same_file(stat)))
            else {
                continue;
            };
            let relative = cwd.and_then(|cwd| path.strip_prefix(cwd).ok()).unwrap_or(&path);
            let name: PathBuf = relative.components().filter(|part| matches!(part, Component::Normal(_))).collect();
            if name.file_name().is_some() {
                let name = format!("{}{}", name.display(), if stat.is_dir() { "/" } else { "" });
                entries.push(ZipEntry { path, name });
            }
        }
    }
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.name.clone()));
    pack_zip(host, &file, &entries)?;
    Ok(entries.into_iter().map(|entry| entry.name).collect())
}

fn cmd_zip(context: &Context, args: CmdZip) -> CallResult {
    let file = operand("zip file", &rendered(context, &args.template, args.zip_file)?)?.to_owned();
    let sources = sources(context, &args.template, args.sources, args.cwd.as_deref())?;
    let command = Command::new("zip").args(["-r", &file, "--"]).args(sources);
    printed_lines(&context.host, args.cwd.into_iter().fold(command, Command::cwd), args.runas)
}

fn cmd_unzip(context: &Context, args: CmdUnzip) -> CallResult<Vec<String>> {
    if args.password.is_some_and(|password| !password.is_empty()) {
        let reason = "archive.cmd_unzip would show the password to every user of the machine; use archive.unzip";
        return Err(CallError::argument("password", reason));
    }
    let file = rendered(context, &args.template, args.zip_file)?;
    let command = Command::new("unzip")
        .args(args.options.as_deref().map(split_options).transpose()?.unwrap_or_default())
        .args([operand("zip file", &file)?, "-d", &rendered(context, &args.template, args.dest)?])
        .args((!args.excludes.0.is_empty()).then_some("-x"))
        .args(&args.excludes.0);
    let printed = said(context.host.run(&command.runas(args.runas.as_deref()).merge_stderr(true))?)?;
    Ok(args.trim_output.apply(printed.lines().map(str::to_owned).collect(), ArchiveFormat::Zip))
}

fn printed_lines(host: &Host, command: Command, runas: Option<String>) -> CallResult {
    let output = host.run(&command.runas(runas.as_deref()).merge_stderr(true))?;
    Ok(Returned { value: output.stdout.lines().collect(), retcode: output.code })
}

/// The paths that a wildcard in the last part matches, or else the text as it is.
fn expand(host: &Host, source: String, cwd: Option<&Path>) -> Vec<PathBuf> {
    let (folder, pattern) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
    let searched = cwd.unwrap_or(Path::new("")).join(folder);
    let names = if glob::is_pattern(pattern) { host.list_dir(searched).unwrap_or_default() } else { Vec::new() };
    let is_match = |name: &str| glob::matches(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'));
    let matching = names.into_iter().filter(|name| is_match(&name.to_string_lossy()));
    let found: Vec<PathBuf> = matching.map(|name| Path::new(folder).join(name)).collect();
    if found.is_empty() { vec![source.into()] } else { found }
}

fn tar(context: &Context, args: Tar) -> CallResult {
    let dest = args.dest.map(|dest| rendered(context, &args.template, dest)).transpose()?;
    let command = Command::new("tar")
        .args(args.options.split_whitespace())
        .arg(rendered(context, &args.template, args.tarfile)?)
        .args(dest.iter().flat_map(|dest| ["-C", dest]))
        .arg("--")
        .args(sources(context, &args.template, args.sources, None)?);
    printed_lines(&context.host, args.cwd.into_iter().fold(command, Command::cwd), args.runas)
}

fn gzip(context: &Context, args: Gzip) -> CallResult {
    let file = rendered(context, &args.template, args.sourcefile)?;
    printed_lines(&context.host, Command::new("gzip").args(args.options).args(["--", &file]), args.runas)
}

fn gunzip(context: &Context, args: Gunzip) -> CallResult {
    let file = rendered(context, &args.template, args.gzipfile)?;
    printed_lines(&context.host, Command::new("gunzip").args(args.options).args(["--", &file]), args.runas)
}
