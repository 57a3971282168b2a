//! The `cp` functions that bring files onto the machine.

use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_engine::files::Content;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallError, CallResult, Keywords, Registry, SaltUrl, arguments};
use natron_value::{Map, Value, map};
use nix::sys::stat::SFlag;

use crate::file::Mode;
use crate::support::source::{Fetcher, LocatedSource, SourceError, Verify};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_file).add(get_template).add(get_url).add(get_dir);
    registry.add(hash_file).add(stat_file);
}

arguments! {
    /// Copies a file of the tree to the machine. Gives its path, or empty text if there is no such file.
    struct GetFile for "cp.get_file" {
        /// A `salt://` URL.
        path: String,
        /// Where to put it. In a folder it keeps its name.
        dest: String,
        /// The environment.
        saltenv: Option<String>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// `jinja` renders `path` and `dest` first.
        template: Option<String>,
        /// Has no effect.
        _gzip: Option<i64>,
    }

    /// Renders a template into a file. Gives its path, or empty text if there is no such template.
    struct GetTemplate for "cp.get_template" {
        /// The template's URL or path.
        path: String,
        /// Where to put the result. Empty text means the cache.
        dest: String,
        /// The template engine.
        template: String = "jinja",
        /// The environment.
        saltenv: Option<String>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Variables for the template.
        context: Option<Map>,
        /// Further variables.
        variables: Keywords,
    }

    /// Fetches a URL. Gives the path of the copy, or `False` if the tree has no such file.
    #[nature(returns_file_text)]
    struct GetUrl for "cp.get_url" {
        /// A `salt://`, `http://`, `https://` or `file://` URL.
        path: String,
        /// Where to put it. Empty text means the cache, and `None` gives the content itself.
        dest: Option<String> = "",
        /// The environment.
        saltenv: Option<String>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// The digest that it must have.
        source_hash: Option<String>,
    }

    /// Copies a folder of the tree into a folder of the machine, and lists the copies.
    struct GetDir for "cp.get_dir" {
        /// A `salt://` URL.
        path: String,
        /// The folder that is to hold the copy.
        dest: String,
        /// The environment.
        saltenv: Option<String>,
        /// `jinja` renders `path` and `dest` first.
        template: Option<String>,
        /// Has no effect.
        _gzip: Option<i64>,
    }

    /// The SHA-256 of a file of the tree or the machine, or empty text if there is no such file.
    #[nature(read_only)]
    struct HashFile for "cp.hash_file" {
        /// A `salt://` URL or a path.
        path: String,
        /// The environment.
        saltenv: Option<String>,
    }

    /// The mode of a file of the tree or the machine, or `None` if there is no such file.
    #[nature(read_only)]
    struct StatFile for "cp.stat_file" {
        /// A `salt://` URL or a path.
        path: String,
        /// The environment.
        saltenv: Option<String>,
        /// Whether to give text such as `0644`, and not the kernel's number.
        octal: bool = true,
    }
}

/// Finds sources in one call's environment, and saves them on the machine.
pub struct Downloader<'a> {
    context: &'a Context,
    pub environment: String,
}

impl<'a> Downloader<'a> {
    pub fn new(context: &'a Context, saltenv: Option<String>) -> Downloader<'a> {
        let configured = || context.minion.opts().get_str("saltenv").unwrap_or("base").to_owned();
        Downloader { context, environment: saltenv.filter(|name| !name.is_empty()).unwrap_or_else(configured) }
    }

    pub fn fetcher(&self) -> Fetcher<'_> {
        Fetcher::new(&self.context.host, self.context.minion_view(), &self.environment)
    }

    pub fn find(&self, url: &str, source_hash: Option<String>) -> CallResult<Option<LocatedSource>> {
        match self.fetcher().locate(&url.into(), &Verify::if_given(source_hash)) {
            Err(SourceError::NotFound(_)) => Ok(None),
            located => Ok(Some(located?)),
        }
    }

    fn rendered(&self, text: String, engine: Option<&str>) -> CallResult<String> {
        let Some(engine) = engine else { return Ok(text) };
        Ok(self.fetcher().render_text(text, engine, Map::new())?.trim_end_matches('\n').to_owned())
    }

    fn save(&self, source: &LocatedSource, content: &Content, dest: &str, makedirs: bool) -> CallResult<PathBuf> {
        let host = &self.context.host;
        let mut path = PathBuf::from(dest);
        if dest.is_empty() {
            return self.fetcher().keep(host, source, content);
        }
        if dest.ends_with('/') || host.is_dir(&path) {
            path.push(source.file_name());
        }
        if makedirs {
            host.make_dirs(path.parent().unwrap_or(&path), Attributes::KEEP)?;
        }
        host.write_stream(&path, content.open(host)?, Attributes::KEEP, Links::Follow)?;
        Ok(path)
    }
}

fn get_file(context: &Context, args: GetFile) -> CallResult<PathBuf> {
    let downloader = Downloader::new(context, args.saltenv);
    let engine = args.template.as_deref();
    let Some(source) = downloader.find(&downloader.rendered(args.path, engine)?, None)? else {
        return Ok(PathBuf::new());
    };
    downloader.save(
        &source,
        &downloader.fetcher().fetch(&source)?,
        &downloader.rendered(args.dest, engine)?,
        args.makedirs,
    )
}

fn get_template(context: &Context, args: GetTemplate) -> CallResult<PathBuf> {
    let downloader = Downloader::new(context, args.saltenv);
    let mut variables = args.variables.0;
    let Some(source) = downloader.find(&args.path, None)? else { return Ok(PathBuf::new()) };
    variables.update(&args.context.unwrap_or_default());
    let content = downloader.fetcher().render(&source, &args.template, variables)?;
    if !args.dest.is_empty() {
        return downloader.save(&source, &content, &args.dest, args.makedirs);
    }
    downloader.fetcher().keep_rendered(&context.host, &source.url, &content)
}

fn get_url(context: &Context, args: GetUrl) -> CallResult<Value> {
    let downloader = Downloader::new(context, args.saltenv);
    let Some(source) = downloader.find(&args.path, args.source_hash)? else { return Ok(false.into()) };
    let content = downloader.fetcher().fetch(&source)?;
    Ok(match args.dest {
        Some(dest) => downloader.save(&source, &content, &dest, args.makedirs)?.into(),
        None => String::from_utf8(content.read(&context.host)?.into_owned())
            .map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str),
    })
}

fn get_dir(context: &Context, args: GetDir) -> CallResult<Vec<PathBuf>> {
    let downloader = Downloader::new(context, args.saltenv);
    let engine = args.template.as_deref();
    let url = downloader.rendered(args.path, engine)?;
    let dest = downloader.rendered(args.dest, engine)?;
    let url = SaltUrl::parse(&url).ok_or_else(|| CallError::arguments(format!("Unsupported path: {url}")))?;
    let host = &context.host;
    let files = context.minion.files()?;
    let manifest = files.manifest(url.environment.as_deref().unwrap_or(&downloader.environment))?;
    let above = Path::new(&url.path).parent().unwrap_or(Path::new(""));
    let copy_of = |path: &String| {
        let path = Path::new(path);
        Some(Path::new(&dest).join(path.strip_prefix(above).ok().filter(|_| path.starts_with(&url.path))?))
    };
    for folder in manifest.directories.iter().filter_map(copy_of).chain([PathBuf::from(&dest)]) {
        host.make_dirs(folder, Attributes::KEEP)?;
    }
    let copies = manifest.files_under(&url.path).filter_map(|(path, entry)| Some((copy_of(path)?, entry)));
    copies
        .map(|(copy, entry)| {
            host.write_stream(&copy, files.open(entry)?, Attributes::KEEP, Links::Follow)?;
            Ok(copy)
        })
        .collect()
}

fn hash_file(context: &Context, args: HashFile) -> CallResult<Value> {
    let downloader = Downloader::new(context, args.saltenv);
    let Some(source) = downloader.find(&args.path, None)? else { return Ok("".into()) };
    Ok(map! { "hsum" => downloader.fetcher().sha256(&source)?.hex, "hash_type" => "sha256" }.into())
}

fn stat_file(context: &Context, args: StatFile) -> CallResult<Option<Value>> {
    let mode = Downloader::new(context, args.saltenv).find(&args.path, None)?.and_then(|source| source.mode);
    Ok(mode.map(|mode| if args.octal { Mode(mode).into() } else { (SFlag::S_IFREG.bits() | mode).into() }))
}
