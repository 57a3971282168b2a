//! zypper's repositories. Their files are edited as dnf's are, so a dry run can tell exactly what becomes of them.

use std::path::Path;

use natron_host::Host;
use natron_model::{CallError, CallResult, MinionView};
use natron_value::{Map, Value};

use super::yum::{set, taken_out_of};
use super::{RepositoryComparison, RepositoryDefinition, RepositoryUpdate, differences};
use crate::pkg::client::yum_repos::{RepoFile, YumRepo};
use crate::pkg::client::zypper::{REPOSITORY_FOLDER, maintain};
use crate::pkg::client::{FileUpdate, ManagerOptions, RepositoryFiles};
use crate::pkg::manager::Packages;

/// The arguments that give the address, of which the first counts.
const LOCATIONS: [&str; 3] = ["url", "baseurl", "mirrorlist"];
/// The arguments that are zypper's own settings. Others are passed over, since one state often carries dnf's too.
const SETTINGS: [&str; 9] =
    ["autorefresh", "gpgcheck", "gpgkey", "keeppackages", "path", "pkg_gpgcheck", "priority", "repo_gpgcheck", "type"];

/// What becomes of a repository's cached list once its definition has changed.
#[derive(Clone)]
pub struct ListRenewal {
    alias: String,
    /// Whether the list is that of another address.
    is_stale: bool,
    /// Whether to fetch it now, and trust the key that comes with it.
    pub imports_key: bool,
}

impl ListRenewal {
    pub fn run(&self, host: &Host, minion: MinionView<'_>) -> CallResult<()> {
        if self.is_stale {
            maintain(host, &["clean", "--all", "--", &self.alias])?;
        }
        if self.imports_key {
            let refreshed_repos = vec![self.alias.clone()];
            let options = ManagerOptions { imports_keys: true, refreshed_repos, ..ManagerOptions::default() };
            // This does not count as the run's one refresh, which is for all repositories.
            Packages::new(host, minion, ManagerOptions::default())?.provider.refresh(host, &options)?;
        }
        Ok(())
    }
}

fn all_files(files: &RepositoryFiles) -> CallResult<Vec<RepoFile>> {
    Ok(RepoFile::in_folder(files, Path::new(REPOSITORY_FOLDER))?)
}

fn describe(repo: &YumRepo) -> Map {
    let typed = |text: &str| match text {
        "0" | "1" => Value::Bool(text == "1"),
        "NONE" => Value::Null,
        _ => text.into(),
    };
    let mut description: Map = repo.settings.iter().map(|(key, text)| (key, typed(text))).collect();
    description.insert("alias", &repo.id);
    description
}

/// As zypper writes an address without a host: `file:/srv/rpms`.
fn normal_url(url: &str) -> String {
    match url.split_once(":///") {
        Some((scheme, path)) if !scheme.contains('/') => format!("{scheme}:/{path}"),
        _ => url.to_owned(),
    }
}

fn has_url(repo: &YumRepo, url: &str) -> bool {
    repo.get("baseurl").is_some_and(|own| normal_url(own).trim_end_matches('/') == url.trim_end_matches('/'))
}

fn updated(mut repo: YumRepo, definition: &RepositoryDefinition, url: Option<&str>) -> CallResult<YumRepo> {
    let settings = &definition.settings.0;
    let is_new = repo.settings.is_empty();
    if let Some(name) = &definition.humanname {
        set(&mut repo, "name", &name.into());
    }
    if let Some(enabled) = definition.wants_enabled()?.or(is_new.then_some(true)) {
        set(&mut repo, "enabled", &enabled.into());
    }
    if let Some(refreshes) = definition.refresh.or(is_new.then_some(false)) {
        set(&mut repo, "autorefresh", &refreshes.into());
    }
    if let Some(url) = url.filter(|url| !has_url(&repo, url)) {
        set(&mut repo, "baseurl", &url.into());
    }
    if let Some(keeps) = settings.get("cache") {
        set(&mut repo, "keeppackages", keeps);
    }
    for key in SETTINGS {
        // zypper leaves the default priority out when it rewrites a file.
        let is_default = |value: &&Value| key == "priority" && value.to_string() == "99" && repo.get(key).is_none();
        if let Some(value) = settings.get(key).filter(|value| !is_default(value)) {
            set(&mut repo, key, value);
        }
    }
    Ok(repo)
}

pub(super) fn compare(files: &RepositoryFiles, definition: &RepositoryDefinition) -> CallResult<RepositoryComparison> {
    let alias = &definition.name;
    if matches!(alias.as_str(), "" | "main") || alias.starts_with('.') || alias.contains(['[', ']', '\n', '\r']) {
        return Err(CallError::arguments(format!("'{alias}' cannot be the alias of a repository")));
    }
    let settings = &definition.settings.0;
    let url = LOCATIONS.iter().find_map(|key| settings.get(*key).filter(|url| url.is_truthy()));
    let url = url.map(|url| normal_url(&url.one_or_many()[0].to_string()));
    let all = all_files(files)?;
    let mut file = match all.iter().find(|file| file.get(alias).is_some()) {
        Some(file) => file.clone(),
        None => {
            check_new(&all, alias, url.as_deref())?;
            RepoFile::read(files, &Path::new(REPOSITORY_FOLDER).join(format!("{}.repo", alias.replace('/', "_"))))?
        }
    };
    let old = file.get(alias);
    let blank = || YumRepo { id: alias.clone(), ..YumRepo::default() };
    let new = updated(old.clone().unwrap_or_else(blank), definition, url.as_deref())?;
    if old.as_ref() == Some(&new) {
        return Ok(RepositoryComparison::Configured { verbatim: true });
    }
    file.put(&new);
    let renewal = ListRenewal {
        alias: alias.clone(),
        is_stale: old.as_ref().is_none_or(|old| old.get("baseurl") != new.get("baseurl")),
        imports_key: settings.get("gpgautoimport").is_some_and(Value::is_truthy) && new.get("enabled") != Some("0"),
    };
    Ok(RepositoryComparison::Differs(RepositoryUpdate {
        changes: old.map(|old| differences(&describe(&old), &describe(&new))).unwrap_or_default(),
        files: vec![file.update()],
        renewal: Some(renewal),
        ..RepositoryUpdate::default()
    }))
}

fn check_new(all: &[RepoFile], alias: &str, url: Option<&str>) -> CallResult<()> {
    let refuse = |reason: &str| Err(CallError::failed(format!("Repository '{alias}' {reason}")));
    let Some(url) = url else { return refuse("not found, and neither 'baseurl' nor 'mirrorlist' was specified") };
    if url.split_once(':').is_none_or(|(scheme, _)| scheme.is_empty() || scheme.contains('/')) {
        return refuse("not found and URL for baseurl/mirrorlist is malformed");
    }
    match all.iter().flat_map(RepoFile::repos).find(|other| has_url(other, url)) {
        Some(other) => refuse(&format!("already exists as '{}'.", other.id)),
        None => Ok(()),
    }
}

pub(super) fn without(files: &RepositoryFiles, alias: &str) -> CallResult<Vec<FileUpdate>> {
    Ok(taken_out_of(all_files(files)?, alias))
}

pub(super) fn list(files: &RepositoryFiles) -> CallResult<Map> {
    Ok(all_files(files)?.iter().flat_map(RepoFile::repos).map(|repo| (repo.id.clone(), describe(&repo))).collect())
}

pub(super) fn get(files: &RepositoryFiles, alias: &str) -> CallResult<Map> {
    Ok(all_files(files)?.iter().find_map(|file| file.get(alias)).as_ref().map(describe).unwrap_or_default())
}
