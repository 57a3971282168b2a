//! `fileserver_backend`, `gitfs_remotes`, and the kind `git` of `ext_pillar`.

mod options;
mod remote;

use std::time::Duration;

use natron_model::{FromArgument, OneOrMany};
use natron_value::{Map, Value};

use self::options::{Options, entries};
pub use self::remote::GitRemote;
use crate::reader::Reader;
use crate::{is_name_barred, is_name_match};

/// Both families of settings, each without its prefix, and then what only one of them has.
macro_rules! keys {
    ($prefix:literal: $($own:literal)*) => {
        keys!(@ $prefix: "base" "root" "fallback" "ref_types" "refspecs" "update_interval" "ssl_verify" "proxy" "user"
            "password" "insecure_auth" "privkey" "pubkey" "passphrase" "disable_saltenv_mapping" $($own)*)
    };
    (@ $prefix:literal: $($name:literal)*) => { &[$((concat!($prefix, $name), $name)),*] };
}

const GITFS_KEYS: &[(&str, &str)] = keys!("gitfs_": "mountpoint" "saltenv_whitelist" "saltenv_blacklist");
const PILLAR_KEYS: &[(&str, &str)] = keys!("git_pillar_": "branch" "env");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Roots,
    Git,
}

#[derive(Clone, Debug, Default)]
pub struct GitConfig {
    /// A file of an earlier one hides that of a later one.
    pub backends: Vec<Backend>,
    /// Empty unless `backends` has git.
    pub states: Vec<StateRemote>,
    pub pillars: Vec<PillarRemote>,
    /// Whether a pillar remote sees the files of the others in its environment.
    pub pillar_includes: bool,
    pub fetch_timeout: Duration,
}

/// One of `gitfs_remotes`.
#[derive(Clone, Debug)]
pub struct StateRemote {
    pub remote: GitRemote,
    /// The `saltenv` settings, over those of `gitfs_saltenv`.
    pub environments: Vec<(String, EnvironmentOverride)>,
    /// Whether a branch or tag is an environment without being configured as one.
    pub maps_refs: bool,
    allowed: Vec<String>,
    denied: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct EnvironmentOverride {
    pub reference: Option<String>,
    pub root: Option<String>,
    pub mountpoint: Option<String>,
}

/// One `BRANCH URL` of `ext_pillar`.
#[derive(Clone, Debug)]
pub struct PillarRemote {
    pub remote: GitRemote,
    /// Which `git` of `ext_pillar` lists it, from 0.
    pub item: usize,
    /// `None` for `__env__`: the branch that is named like the run's environment.
    pub branch: Option<String>,
    pub environment: Option<String>,
}

impl StateRemote {
    /// Applies `saltenv_whitelist` and `saltenv_blacklist`, whose entries are names, globs or regular expressions.
    pub fn exposes(&self, environment: &str) -> bool {
        let is_denied = self.denied.iter().any(|pattern| is_name_barred(pattern, environment));
        let is_allowed = self.allowed.iter().any(|pattern| is_name_match(pattern, environment));
        !is_denied && (is_allowed || self.allowed.is_empty())
    }
}

/// Gives warnings too.
pub(crate) fn read(reader: &mut Reader) -> (GitConfig, Vec<String>) {
    reader.provide("fileserver_backend", vec!["roots"]);
    let backends = reader.parsed("fileserver_backend", parse_backends).unwrap_or_else(|| vec![Backend::Roots]);
    let defaults = read_defaults(reader, GITFS_KEYS);
    let shared = reader.parsed("gitfs_saltenv", |value| parse_environments(value, Vec::new())).unwrap_or_default();
    let parse = |value| entries(value)?.into_iter().map(|entry| state_remote(entry, &defaults, &shared)).collect();
    let mut states: Vec<_> = reader.parsed("gitfs_remotes", parse).unwrap_or_default();
    let mut warnings = Vec::new();
    if !states.is_empty() && !backends.contains(&Backend::Git) {
        warnings.push("'gitfs_remotes' has no effect, since 'fileserver_backend' does not list gitfs".to_owned());
        states.clear();
    }
    let defaults = read_defaults(reader, PILLAR_KEYS);
    let excluded = reader.opts.get("exclude_ext_pillar").is_some_and(|it| it.one_or_many().contains(&"git".into()));
    let pillars = reader.parsed("ext_pillar", |value| pillar_remotes(&value, &defaults)).filter(|_| !excluded);
    let config = GitConfig {
        backends,
        states,
        pillars: pillars.unwrap_or_default(),
        pillar_includes: reader.switch("git_pillar_includes", true),
        fetch_timeout: reader.optional("git_fetch_timeout").unwrap_or(Duration::from_secs(300)),
    };
    (config, warnings)
}

fn parse_backends(value: Value) -> Result<Vec<Backend>, String> {
    let backend = |name: String| match name.as_str() {
        "roots" => Ok(Backend::Roots),
        "git" | "gitfs" => Ok(Backend::Git),
        _ => Err(format!("is set to '{name}', and Natron supports only roots, gitfs")),
    };
    OneOrMany::<String>::from_value(value)?.0.into_iter().map(backend).collect()
}

fn read_defaults(reader: &mut Reader, keys: &[(&'static str, &str)]) -> Map {
    keys.iter().filter_map(|(key, name)| Some((*name, reader.optional::<Value>(key)?))).collect()
}

type Environments = Vec<(String, EnvironmentOverride)>;

fn parse_environments(value: Value, mut environments: Environments) -> Result<Environments, String> {
    for (name, given) in entries(value)? {
        let within = |reason| format!("has the environment '{name}', where {reason}");
        let mut options = Options::new(given, Map::new());
        let position = environments.iter().position(|(known, _)| *known == name);
        let earlier = position.map(|position| environments.remove(position).1).unwrap_or_default();
        let own = EnvironmentOverride {
            reference: options.text("ref").map_err(within)?.or(earlier.reference),
            root: options.folder("root").map_err(within)?.or(earlier.root),
            mountpoint: options.folder("mountpoint").map_err(within)?.or(earlier.mountpoint),
        };
        options.finish().map_err(within)?;
        environments.push((name, own));
    }
    Ok(environments)
}

fn state_remote((url, own): (String, Map), defaults: &Map, shared: &Environments) -> Result<StateRemote, String> {
    let mut options = Options::new(own, defaults.clone());
    let read = || {
        let mut remote = GitRemote::read(&url, &mut options)?;
        let own = parse_environments(options.get("saltenv")?.unwrap_or_default(), shared.clone());
        let environments = own.map_err(|reason| format!("'saltenv' {reason}"))?;
        let base = environments.iter().find(|(name, _)| name == "base").and_then(|(_, it)| it.reference.clone());
        remote.base = base.unwrap_or(remote.base);
        let allowed = options.list("saltenv_whitelist")?;
        let denied = options.list("saltenv_blacklist")?;
        let maps_refs = !options.get("disable_saltenv_mapping")?.unwrap_or(false);
        options.finish().map(|()| StateRemote { remote, environments, maps_refs, allowed, denied })
    };
    read().map_err(|reason| remote::complaint(&url, &reason))
}

fn pillar_remotes(ext_pillar: &Value, defaults: &Map) -> Result<Vec<PillarRemote>, String> {
    let mut remotes = Vec::new();
    for (item, listed) in ext_pillar.one_or_many().iter().filter_map(|item| item.get("git")).enumerate() {
        for (text, own) in entries(listed.clone())? {
            let (branch, url) = match text.trim().split_once(char::is_whitespace) {
                Some((branch, url)) => (Some(branch.to_owned()), url.trim()),
                None => (None, text.trim()),
            };
            let mut options = Options::new(own, defaults.clone());
            let read = || {
                if url.contains(" root=") || url.contains(" env=") {
                    return Err("options follow the URL; write them as a list under it".to_owned());
                }
                let remote = GitRemote::read(url, &mut options)?;
                let usual = options.text("branch")?;
                let branch = Some(branch.or(usual).unwrap_or("master".to_owned())).filter(|name| name != "__env__");
                let environment = options.text("env")?.filter(|name| name != "__env__");
                // It has no effect on pillar in Salt either.
                options.get::<bool>("disable_saltenv_mapping")?;
                options.finish().map(|()| PillarRemote { remote, item, branch, environment })
            };
            remotes.push(read().map_err(|reason| remote::complaint(url, &reason))?);
        }
    }
    Ok(remotes)
}
