//! The `cp` functions for the minion's cache.

use std::path::PathBuf;

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, OneOrMany, Registry, SaltUrl, arguments};
use natron_value::Value;

use super::functions::Downloader;
use crate::file::PathPatterns;
use crate::support::source::{Scheme, SourceError, Verify};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(cache_file).add(cache_files).add(cache_dir).add(cache_master).add(cache_local_file);
    registry.add(is_cached).add(cache_dest).add(list_minion);
}

arguments! {
    /// Copies a file into the cache. Gives its path there, or `False` if the tree has no such file.
    struct CacheFile for "cp.cache_file" {
        /// Its URL.
        path: String,
        /// The environment.
        saltenv: Option<String>,
        /// The digest that it must have. A cached download that has it is not fetched again.
        source_hash: Option<String>,
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
        /// Whether a cached download is kept if the server's `ETag` is the same.
        use_etag: bool = false,
    }

    /// Like `cp.cache_file`, for several files.
    struct CacheFiles for "cp.cache_files" {
        /// Their URLs, as a list or separated by commas.
        paths: OneOrMany<String>,
        /// The environment.
        saltenv: Option<String>,
    }

    /// The path of a file in the cache, or empty text if it is not there.
    #[nature(read_only)]
    struct IsCached for "cp.is_cached" {
        /// Its URL.
        path: String,
        /// The environment.
        saltenv: Option<String>,
    }

    /// Copies a folder of the tree into the cache, and lists the copies. A missing folder has none.
    struct CacheDir for "cp.cache_dir" {
        /// A `salt://` URL.
        path: String,
        /// The environment.
        saltenv: Option<String>,
        /// Whether to make and list empty folders too.
        include_empty: bool = false,
        /// What to copy, by its whole path in the tree: globs, or regular expressions after `E@`.
        include_pat: OneOrMany<String>,
        /// What to leave out, in the same form.
        exclude_pat: OneOrMany<String>,
    }

    /// Copies all of the tree into the cache, and lists the copies.
    struct CacheMaster for "cp.cache_master" {
        /// The environment.
        saltenv: Option<String>,
    }

    /// Copies a file of the machine into the cache. Gives its path there, or empty text if there is no such file.
    struct CacheLocalFile for "cp.cache_local_file" {
        /// Its path.
        path: String,
    }

    /// Where the cache holds a source, or would. A local path is its own.
    #[nature(read_only)]
    struct CacheDest for "cp.cache_dest" {
        /// Its URL.
        url: String,
        /// The environment.
        saltenv: Option<String>,
    }

    /// Lists the cached files of the tree and the machine.
    #[nature(read_only)]
    struct ListMinion for "cp.list_minion" {
        /// The environment.
        saltenv: Option<String>,
    }
}

fn cache_file(context: &Context, args: CacheFile) -> CallResult<Value> {
    let downloader = Downloader::new(context, args.saltenv);
    let fetcher = downloader.fetcher().verify_tls(args.verify_ssl);
    match fetcher.locate(&args.path.as_str().into(), &Verify::if_given(args.source_hash).or_by_etag(args.use_etag)) {
        Err(SourceError::NotFound(_)) => Ok(false.into()),
        located => Ok(fetcher.cache(&context.host, &located?)?.into()),
    }
}

fn cache_files(context: &Context, args: CacheFiles) -> CallResult<Vec<Value>> {
    let one = |path: &str| CacheFile {
        path: path.to_owned(),
        saltenv: args.saltenv.clone(),
        source_hash: None,
        verify_ssl: true,
        use_etag: false,
    };
    args.paths.0.iter().flat_map(|paths| paths.split(',')).map(|path| cache_file(context, one(path))).collect()
}

fn cache_dir(context: &Context, args: CacheDir) -> CallResult<Vec<PathBuf>> {
    let host = &context.host;
    let url =
        SaltUrl::parse(&args.path).ok_or_else(|| CallError::arguments(format!("Unsupported path: {}", args.path)))?;
    let downloader = Downloader::new(context, url.environment.or(args.saltenv));
    let fetcher = downloader.fetcher();
    let manifest = context.minion.files()?.manifest(&downloader.environment)?;
    let included = PathPatterns::new(&args.include_pat.0)?;
    let excluded = PathPatterns::new(&args.exclude_pat.0)?;
    let prefix = if url.path.is_empty() { url.path } else { url.path + "/" };
    let mut copies = Vec::new();
    for (path, _) in manifest.files_under(&prefix) {
        if (included.is_empty() || included.matches(path)?) && !excluded.matches(path)? {
            copies.push(fetcher.cache(host, &fetcher.find(&format!("salt:///{path}"))?)?);
        }
    }
    for folder in manifest.directories.iter().filter(|folder| args.include_empty && folder.starts_with(&prefix)) {
        let inside = format!("{folder}/");
        let next_folder = manifest.directories.range(inside.clone()..).next();
        if manifest.files_under(&inside).next().is_none() && !next_folder.is_some_and(|next| next.starts_with(&inside))
        {
            let copy = fetcher.cache_path_of(&format!("salt:///{folder}"));
            host.make_dirs(&copy, Attributes::mode(0o700))?;
            copies.push(copy);
        }
    }
    Ok(copies)
}

fn cache_master(context: &Context, CacheMaster { saltenv }: CacheMaster) -> CallResult<Vec<PathBuf>> {
    let [include_pat, exclude_pat] = [Vec::new(), Vec::new()].map(OneOrMany);
    cache_dir(context, CacheDir { path: "salt://".to_owned(), saltenv, include_empty: false, include_pat, exclude_pat })
}

fn cache_local_file(context: &Context, args: CacheLocalFile) -> CallResult<PathBuf> {
    let downloader = Downloader::new(context, None);
    let fetcher = downloader.fetcher();
    match downloader.find(&args.path, None)?.filter(|source| source.is_local()) {
        Some(source) => fetcher.keep(&context.host, &source, &fetcher.fetch(&source)?),
        None => Ok(PathBuf::new()),
    }
}

fn is_cached(context: &Context, args: IsCached) -> CallResult<PathBuf> {
    let path = Downloader::new(context, args.saltenv).fetcher().cache_path_of(&args.path);
    Ok(if context.host.exists(&path) { path } else { PathBuf::new() })
}

fn cache_dest(context: &Context, args: CacheDest) -> CallResult<PathBuf> {
    match Scheme::of(&args.url) {
        Scheme::Local(path) => Ok(path.into()),
        _ => Ok(Downloader::new(context, args.saltenv).fetcher().cache_path_of(&args.url)),
    }
}

fn list_minion(context: &Context, args: ListMinion) -> CallResult<Vec<PathBuf>> {
    let downloader = Downloader::new(context, args.saltenv);
    let mut files = Vec::new();
    for top in ["salt://", "/"].map(|root| downloader.fetcher().cache_path_of(root)) {
        let entries = context.host.walk(top, usize::MAX)?.into_iter();
        files.extend(entries.filter(|entry| entry.stat.is_file()).map(|entry| entry.path));
    }
    Ok(files)
}
