//! The `file` functions that choose, check, render and compare sources. A tree's own states are built on them.

use std::path::Path;

use natron_engine::files::{Content, Sources};
use natron_engine::{Context, fail};
use natron_host::fs::HashAlgorithm;
use natron_host::http::redact;
use natron_model::{CallResult, FromArgument, Keywords, OneOrMany, Registry, SaltUrl, arguments};
use natron_value::{Map, Value, map};

use super::{not_found, path_of};
use crate::file::states::managed::cosmetic::Cosmetics;
use crate::file::states::managed::sourced::{engine, layered};
use crate::file::states::managed::write::{HIDDEN_DIFF, diff};
use crate::support::source::{
    Fetcher, Signature, SourceError, Verify, checksum_to_map, find_checksum, name_in_url, signing_of,
};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(source_list).add(get_source_sum).add(extract_hash).add(get_managed).add(get_diff).add(apply_template);
}

arguments! {
    /// The first of some sources that exists, and its hash.
    #[nature(read_only)]
    struct SourceList for "file.source_list" {
        /// A list of URLs, each of which may map to its own hash. Anything else is given back unchecked.
        source: Value,
        /// The hash for those without one.
        source_hash: Value,
        /// The environment.
        saltenv: String,
    }

    /// The `hsum` and `hash_type` that a `source_hash` stands for.
    #[nature(read_only)]
    struct GetSourceSum for "file.get_source_sum" {
        /// The target's path, whose name is looked for in a file of digests.
        file_name: String = "",
        /// The source, likewise.
        source: String = "",
        /// A digest, or the URL or path of a file of digests.
        source_hash: String,
        /// The name to look for first.
        source_hash_name: Option<String>,
        /// The environment.
        saltenv: String = "base",
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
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
    }

    /// The `hsum` and `hash_type` for a name in a file of digests, or else its first digest.
    #[nature(read_only)]
    struct ExtractHash for "file.extract_hash" {
        /// The path of that file.
        hash_fn: String,
        /// The type of digest. Empty text takes any.
        hash_type: String = "sha256",
        /// The target's path.
        file_name: String = "",
        /// The source.
        source: String = "",
        /// The name to look for first.
        source_hash_name: Option<String>,
    }

    /// Fetches and renders a source. Gives a path to its content, its digest and an error, each empty if there is none.
    struct GetManaged for "file.get_managed" {
        /// The target's path.
        name: String,
        /// `jinja` renders the source.
        template: Option<String>,
        /// The source.
        source: Option<Sources>,
        /// A digest, or the URL or path of a file of digests.
        source_hash: Value = "",
        /// The name to look for in that file.
        source_hash_name: Option<String>,
        /// A variable for the template.
        user: Value = (),
        /// Likewise.
        group: Value = (),
        /// Likewise.
        mode: Value = (),
        /// Likewise.
        attrs: Value = (),
        /// The environment.
        saltenv: String = "base",
        /// Variables for the template.
        context: Option<Map>,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
        /// Whether to download without checking a hash.
        skip_verify: bool = false,
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
        /// Whether to do without a hash and follow the server's current content.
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
        /// Further variables for the template.
        variables: Keywords,
    }

    /// The unified diff of two files. With an `ignore_` argument, it comes after whether more than that differs.
    #[nature(read_only, returns_file_text)]
    struct GetDiff for "file.get_diff" {
        /// The URL or path of the old file.
        file1: String,
        /// That of the new one.
        file2: String,
        /// The environment.
        saltenv: String = "base",
        /// Whether the diff's header names them.
        show_filenames: bool = true,
        /// Whether to give the diff, and not just a placeholder.
        show_changes: bool = true,
        /// Has no effect.
        _template: Option<Value>,
        /// The digest that the old file must have.
        source_hash_file1: Option<String>,
        /// That of the new one.
        source_hash_file2: Option<String>,
        /// Whether the order of lines does not count.
        ignore_ordering: bool = false,
        /// The same, and also for blank lines and the white space around lines.
        ignore_whitespace: bool = false,
        /// The same, and also for comments that start with one of these.
        ignore_comment_characters: OneOrMany<String>,
    }

    /// Renders text as a template.
    struct ApplyTemplate for "file.apply_template_on_contents" {
        /// The text.
        contents: String,
        /// The template engine.
        template: String,
        /// Variables for the template.
        context: Option<Map>,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
        /// The environment.
        saltenv: String = "base",
    }
}

fn fetcher<'a>(context: &'a Context, environment: &'a str) -> Fetcher<'a> {
    Fetcher::new(&context.host, context.minion_view(), environment)
}

fn source_list(context: &Context, args: SourceList) -> CallResult<Vec<Value>> {
    let Some(candidates) = args.source.as_list() else { return Ok(vec![args.source, args.source_hash]) };
    for candidate in candidates {
        let Ok(Sources::FirstOf(one)) = Sources::from_value(vec![candidate].into()) else { continue };
        let Some((url, own_hash)) = one.first().cloned() else { continue };
        let exists = match fetcher(context, &args.saltenv).locate(&Sources::FirstOf(one), &Verify::by(None, true)) {
            Err(SourceError::NoneFound) => is_tree_folder(context, &url, &args.saltenv)?,
            located => located.map(|_| true)?,
        };
        if exists {
            return Ok(vec![url.into(), own_hash.map_or(args.source_hash, Value::from)]);
        }
    }
    Err(SourceError::NoneFound.into())
}

fn is_tree_folder(context: &Context, url: &str, own_environment: &str) -> CallResult<bool> {
    let Some(SaltUrl { path, environment }) = SaltUrl::parse(url) else { return Ok(false) };
    let manifest = context.minion.files()?.manifest(environment.as_deref().unwrap_or(own_environment))?;
    Ok(manifest.directories.contains(&path))
}

/// The names to look for in a file of digests before the source's own.
fn names(source_hash_name: &Option<String>, target: &str) -> Vec<String> {
    let own_name = Path::new(target).file_name().map(|name| name.to_string_lossy().into_owned());
    source_hash_name.iter().cloned().chain(own_name).collect()
}

fn get_source_sum(context: &Context, args: GetSourceSum) -> CallResult<Map> {
    let names = names(&args.source_hash_name, &args.file_name);
    let verify = Verify { names, signing: signing_of!(args, Signature::None), ..Verify::default() };
    let fetcher = fetcher(context, &args.saltenv).verify_tls(args.verify_ssl);
    Ok(checksum_to_map(&fetcher.expected(&args.source_hash, &verify, name_in_url(&args.source))?))
}

fn extract_hash(context: &Context, args: ExtractHash) -> CallResult<Option<Map>> {
    let content = context.host.read(path_of(context, &args.hash_fn))?.ok_or_else(|| not_found(&args.hash_fn))?;
    let listing = String::from_utf8_lossy(&content);
    let wanted = HashAlgorithm::from_name(&args.hash_type).ok();
    let is_of_type = |line: &&str| wanted.is_none() || find_checksum(line, &[]).map(|found| found.algorithm) == wanted;
    let lines: String = listing.split_inclusive('\n').filter(is_of_type).collect();
    let names = names(&args.source_hash_name, &args.file_name);
    let names: Vec<&str> = names.iter().map(String::as_str).chain([name_in_url(&args.source)]).collect();
    Ok(find_checksum(&lines, &names).as_ref().map(checksum_to_map))
}

fn get_managed(context: &Context, args: GetManaged) -> CallResult<Vec<Value>> {
    Ok(match args.fetch(context) {
        Ok((path, sum)) => vec![path.into(), sum.into(), "".into()],
        Err(error) => vec!["".into(), Map::new().into(), error.to_string().into()],
    })
}

impl GetManaged {
    fn fetch(&self, context: &Context) -> CallResult<(String, Map)> {
        let host = &context.host;
        let Some(sources) = self.source.as_ref().filter(|sources| !sources.is_empty()) else {
            return Ok(Default::default());
        };
        let verify = Verify {
            source_hash: self.source_hash.is_truthy().then(|| self.source_hash.to_string()),
            names: names(&self.source_hash_name, &self.name),
            skip: self.skip_verify,
            use_etag: self.use_etag,
            signing: signing_of!(self, Signature::None),
        };
        let fetcher = fetcher(context, &self.saltenv).verify_tls(self.verify_ssl);
        let source = fetcher.locate(sources, &verify)?;
        let Some(engine) = engine(self.template.as_deref()) else {
            // As in Salt, a file of the tree is left for `file.manage_file` to fetch.
            if !source.is_remote() && !source.is_local() {
                return Ok((String::new(), checksum_to_map(&fetcher.sha256(&source)?)));
            }
            let path = fetcher.cache(host, &source)?;
            let sum = source.expected.clone().map_or_else(|| host.checksum(&path, HashAlgorithm::Sha256), Ok)?;
            return Ok((path.to_string_lossy().into_owned(), checksum_to_map(&sum)));
        };
        let given = map! {
            "name" => &self.name,
            "source" => &source.url,
            "user" => &self.user,
            "group" => &self.group,
            "mode" => &self.mode,
            "attrs" => &self.attrs,
        };
        let variables = layered([Some(&given), Some(&self.variables.0), self.defaults.as_ref(), self.context.as_ref()]);
        let content = fetcher.render(&source, engine, variables)?;
        let key = format!("{}\0{}", source.url, self.name);
        let path = fetcher.keep_rendered(host, &key, &content)?;
        Ok((path.to_string_lossy().into_owned(), checksum_to_map(&content.checksum(host, HashAlgorithm::Sha256)?)))
    }
}

fn get_diff(context: &Context, args: GetDiff) -> CallResult<Value> {
    let view = &context.host;
    let fetcher = fetcher(context, &args.saltenv);
    let read = |url: &str, hash: Option<String>| -> CallResult<(String, Content)> {
        let source = match fetcher.locate(&url.into(), &Verify::if_given(hash)) {
            Err(SourceError::NotFound(_)) => return fail(format!("File {} not found", redact(url))),
            located => located?,
        };
        let path = source.local_file().map_or_else(|| fetcher.cache_path(&source), Path::to_owned);
        Ok((path.to_string_lossy().into_owned(), fetcher.fetch(&source)?))
    };
    let (old_name, old) = read(&args.file1, args.source_hash_file1)?;
    let (new_name, new) = read(&args.file2, args.source_hash_file2)?;
    let text = match old.equals(view, &new)? {
        true => String::new(),
        false if !args.show_changes => HIDDEN_DIFF.to_owned(),
        false => diff(view, &old, &new)?,
    };
    let text = match text.strip_prefix("--- \n+++ \n").filter(|_| args.show_filenames) {
        Some(hunks) => format!("--- {old_name}\n+++ {new_name}\n{hunks}"),
        None => text,
    };
    let cosmetics = Cosmetics::of(args.ignore_ordering, args.ignore_whitespace, &args.ignore_comment_characters.0);
    let Some(cosmetics) = cosmetics else { return Ok(text.into()) };
    let matters = !text.is_empty() && !cosmetics.explain(view, &old, &new)?;
    Ok(vec![Value::from(matters), text.into()].into())
}

fn apply_template(context: &Context, args: ApplyTemplate) -> CallResult<String> {
    let variables = layered([args.defaults.as_ref(), args.context.as_ref()]);
    Ok(fetcher(context, &args.saltenv).render_text(args.contents, &args.template, variables)?)
}
