//! Questions about the state tree.

use std::collections::BTreeSet;
use std::sync::Arc;

use natron_model::{Call, CallError, CallResult, Manifest, OneOrMany, Registry, SaltUrl, Scope, arguments};
use natron_value::{Map, Value, json, yaml};

use super::{Context, paths};

arguments! {
    /// Lists the environments of the state tree.
    #[nature(read_only)]
    struct Environments for "cp.envs" {}

    /// Lists every SLS by its dotted name.
    #[nature(read_only)]
    struct ListStates for "cp.list_states" {
        /// The environment. It defaults to the minion's `saltenv`, or `base`.
        saltenv: Option<String>,
    }

    /// Lists the files of the state tree.
    #[nature(read_only)]
    struct ListFiles for "cp.list_master" {
        /// The environment. It defaults to the minion's `saltenv`, or `base`.
        saltenv: Option<String>,
        /// Only paths that start with this.
        prefix: String = "",
    }

    /// Lists the folders of the state tree.
    #[nature(read_only)]
    struct ListFolders for "cp.list_master_dirs" {
        /// The environment. It defaults to the minion's `saltenv`, or `base`.
        saltenv: Option<String>,
        /// Only paths that start with this.
        prefix: String = "",
    }

    /// Returns the symbolic links of the state tree, with their targets.
    #[nature(read_only)]
    struct ListLinks for "cp.list_master_symlinks" {
        /// The environment. It defaults to the minion's `saltenv`, or `base`.
        saltenv: Option<String>,
        /// Only paths that start with this.
        prefix: String = "",
    }

    /// Returns the text of a file, or `False` if the state tree has no such file.
    #[nature(read_only, returns_file_text)]
    struct FileText for "cp.get_file_str" {
        /// A `salt://`, `http://` or `https://` address, or a path on the minion.
        path: String,
        /// The environment. It defaults to the minion's `saltenv`, or `base`.
        saltenv: Option<String>,
    }

    /// Tells whether the state tree has a file.
    #[nature(read_only, reads_pillar)]
    struct FileExists for "slsutil.file_exists" {
        /// A path from the root of the tree.
        path: String,
        /// The environment.
        saltenv: String = "base",
    }

    /// Tells whether the state tree has a folder.
    #[nature(read_only, reads_pillar)]
    struct FolderExists for "slsutil.dir_exists" {
        /// A path from the root of the tree.
        path: String,
        /// The environment.
        saltenv: String = "base",
    }

    /// Tells whether the state tree has a file or a folder.
    #[nature(read_only, reads_pillar)]
    struct PathExists for "slsutil.path_exists" {
        /// A path from the root of the tree.
        path: String,
        /// The environment.
        saltenv: String = "base",
    }

    /// Returns the path of the nearest file of some name, in a folder of the state tree or above it.
    #[nature(read_only, reads_pillar)]
    struct FindUp for "slsutil.findup" {
        /// The folder to start in, such as `tpldir`.
        startpath: Option<String>,
        /// The names to look for.
        filenames: OneOrMany<String>,
        /// The environment.
        saltenv: String = "base",
    }

    /// Returns a value from a formula's `defaults.yaml` or `defaults.json`.
    #[nature(reads_pillar, carries_undefined)]
    struct DefaultsGet for "defaults.get" {
        /// The formula's folder, then the path within the file: `nginx:server:port`.
        key: String,
        /// What to return if there is no such value.
        default: Value = "",
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|inputs, _: Environments| Ok(inputs.environments()?))
        .add(list_states)
        .add(|inputs, ListFiles { saltenv, prefix }| {
            Ok(manifest(inputs, saltenv)?
                .files_under(prefix.trim_matches('/'))
                .map(|(path, _)| path)
                .collect::<Value>())
        })
        .add(|inputs, ListFolders { saltenv, prefix }| {
            let manifest = manifest(inputs, saltenv)?;
            Ok(manifest.directories.iter().filter(|path| path.starts_with(prefix.trim_matches('/'))).collect::<Value>())
        })
        .add(|inputs, ListLinks { saltenv, prefix }| {
            let manifest = manifest(inputs, saltenv)?;
            Ok(manifest.symlinks.iter().filter(|(path, _)| path.starts_with(prefix.trim_matches('/'))).collect::<Map>())
        })
        .add(file_text)
        .add(|inputs, FileExists { path, saltenv }| Ok(inputs.manifest(&saltenv)?.files.contains_key(&path)))
        .add(|inputs, FolderExists { path, saltenv }| Ok(inputs.manifest(&saltenv)?.directories.contains(&path)))
        .add(|inputs, PathExists { path, saltenv }| Ok(has(inputs.manifest(&saltenv)?.as_ref(), &path)))
        .add(find_up)
        .add(defaults_get);
}

fn environment(inputs: &Context, saltenv: Option<String>) -> String {
    let configured = || Some(inputs.get(Scope::Opts, "saltenv")?.as_str()?.to_owned());
    saltenv.filter(|name| !name.is_empty()).or_else(configured).unwrap_or_else(|| "base".to_owned())
}

fn manifest(inputs: &Context, saltenv: Option<String>) -> CallResult<Arc<Manifest>> {
    Ok(inputs.manifest(&environment(inputs, saltenv))?)
}

fn has(manifest: &Manifest, path: &str) -> bool {
    manifest.files.contains_key(path) || manifest.directories.contains(path)
}

fn list_states(inputs: &Context, list: ListStates) -> CallResult<Value> {
    let name = |path: &String| Some(path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?.replace('/', "."));
    Ok(manifest(inputs, list.saltenv)?.files.keys().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect())
}

fn file_text(inputs: &Context, FileText { path, saltenv }: FileText) -> CallResult<Value> {
    if ["http://", "https://"].iter().any(|scheme| path.starts_with(scheme)) {
        return inputs.call_host(Call::new("cp.get_url").arg(path).kwarg("dest", ()));
    }
    let Some(url) = SaltUrl::parse(&path) else {
        return inputs.call_host(Call::new("file.read").arg(path.strip_prefix("file://").unwrap_or(&path)));
    };
    let text = inputs.text(&environment(inputs, url.environment.or(saltenv)), &url.path)?;
    Ok(text.map_or(false.into(), |text| text.replace("\r\n", "\n").into()))
}

fn find_up(inputs: &Context, find: FindUp) -> CallResult<String> {
    let manifest = inputs.manifest(&find.saltenv)?;
    let start = SaltUrl::normalise(&find.startpath.unwrap_or_default());
    if !start.is_empty() && !has(&manifest, &start) {
        return Err(CallError::failed(format!("Starting path not found in the state tree: {start}")));
    }
    let folders = std::iter::successors(Some(start.as_str()), |at| (!at.is_empty()).then(|| paths::dirname(at)));
    let names = &find.filenames.0;
    folders
        .flat_map(|folder| names.iter().map(move |name| SaltUrl::normalise(&format!("{folder}/{name}"))))
        .find(|path| has(&manifest, path))
        .ok_or_else(|| CallError::failed(format!("{} not found in salt://{start} or above it", names.join(" or "))))
}

fn defaults_get(inputs: &Context, DefaultsGet { key, default }: DefaultsGet) -> CallResult<Value> {
    let (formula, path) = key.split_once(':').unwrap_or((&key, ""));
    let file = |extension| format!("{formula}/defaults.{extension}");
    let invalid = |extension, error: String| CallError::failed(format!("salt://{}: {error}", file(extension)));
    let defaults = if let Some(text) = inputs.text("base", &file("yaml"))? {
        yaml::load(&text).map_err(|error| invalid("yaml", error.to_string()))?
    } else if let Some(text) = inputs.text("base", &file("json"))? {
        json::load(&text).map_err(|error| invalid("json", error.to_string()))?
    } else {
        Value::Null
    };
    Ok(if path.is_empty() {
        defaults
    } else {
        path.split(':').try_fold(&defaults, Value::step).cloned().unwrap_or(default)
    })
}
