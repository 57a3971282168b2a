//! dnf's repositories.

use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::{RepositoryComparison, RepositoryDefinition, RepositoryUpdate, differences};
use crate::pkg::client::yum_repos::{RepoFile, YumRepo, unquoted};
use crate::pkg::client::{FileUpdate, RepositoryFiles};

/// A repository has one of these.
const LOCATIONS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

fn describe(repo: &YumRepo) -> Map {
    let mut description: Map = repo.settings.iter().cloned().collect();
    if !repo.comments.is_empty() {
        description.insert("comments", repo.comments.clone());
    }
    description
}

/// dnf's words for yes and no, in any case.
fn truth(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Leaves a switch that says the same in other words. An empty value removes the setting.
pub(super) fn set(repo: &mut YumRepo, key: &str, value: &Value) {
    let text = match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Null => String::new(),
        Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    };
    let text = unquoted(text.trim());
    if truth(text).is_some() && truth(text) == repo.get(key).and_then(truth) {
        return;
    }
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    repo.set(key, (!lines.is_empty()).then(|| lines.join("\n")).as_deref());
}

fn updated(mut repo: YumRepo, definition: &RepositoryDefinition) -> CallResult<YumRepo> {
    let settings = &definition.settings.0;
    let is_given = |key: &&str| settings.get(*key).is_some_and(Value::is_truthy);
    match LOCATIONS.into_iter().filter(is_given).collect::<Vec<_>>()[..] {
        [] => {}
        [given] => {
            for other in LOCATIONS.into_iter().filter(|key| *key != given) {
                repo.set(other, None);
            }
        }
        _ => return Err(CallError::arguments(format!("One and only one of {} can be used", LOCATIONS.join(", ")))),
    }
    let is_new = repo.settings.is_empty();
    for (key, value) in settings {
        set(&mut repo, &key.to_string().to_lowercase(), value);
    }
    if let Some(name) = definition.humanname.as_ref().or(is_new.then_some(&definition.name)) {
        set(&mut repo, "name", &name.into());
    }
    // A repository that does not say is enabled.
    let must_say = |enabled: &bool| is_new || !enabled || repo.get("enabled").is_some();
    if let Some(enabled) = definition.wants_enabled()?.filter(must_say) {
        set(&mut repo, "enabled", &enabled.into());
    }
    if !definition.comments.0.is_empty() {
        let lines = definition.comments.0.iter().flat_map(|comment| comment.lines());
        repo.comments = lines.map(|line| line.trim_start_matches('#').trim().to_owned()).collect();
    }
    if LOCATIONS.iter().all(|key| repo.get(key).is_none()) {
        return Err(CallError::arguments(format!("The repo needs one of {}", LOCATIONS.join(", "))));
    }
    Ok(repo)
}

pub(super) fn compare(files: &RepositoryFiles, definition: &RepositoryDefinition) -> CallResult<RepositoryComparison> {
    let id = &definition.name;
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.:$".contains(letter);
    if matches!(id.as_str(), "" | "main") || !id.chars().all(is_allowed) {
        return Err(CallError::arguments(format!(
            "'{id}' is not a repository id: dnf allows letters, digits and -_.:"
        )));
    }
    let mut file = RepoFile::of(files, id)?;
    let old = file.get(id);
    let new = updated(old.clone().unwrap_or_else(|| YumRepo { id: id.clone(), ..YumRepo::default() }), definition)?;
    if old.as_ref() == Some(&new) {
        return Ok(RepositoryComparison::Configured { verbatim: true });
    }
    let changes = old.map(|old| differences(&describe(&old), &describe(&new))).unwrap_or_default();
    file.put(&new);
    let update = RepositoryUpdate { changes, files: vec![file.update()], ..RepositoryUpdate::default() };
    Ok(RepositoryComparison::Differs(update))
}

pub(super) fn without(files: &RepositoryFiles, id: &str) -> CallResult<Vec<FileUpdate>> {
    Ok(taken_out_of(RepoFile::all(files)?, id))
}

pub(super) fn taken_out_of(files: Vec<RepoFile>, id: &str) -> Vec<FileUpdate> {
    let mut updates = Vec::new();
    for mut file in files {
        if file.get(id).is_some() {
            file.remove(id);
            updates.push(file.update());
        }
    }
    updates
}

pub(super) fn list(files: &RepositoryFiles) -> CallResult<Map> {
    let mut all = Map::new();
    for file in RepoFile::all(files)? {
        for repo in file.repos() {
            let mut description = describe(&repo);
            description.insert("file", file.path.as_path());
            // Of two definitions, dnf takes the first.
            all.get_or_insert_with(&repo.id, || description.into());
        }
    }
    Ok(all)
}

pub(super) fn get(files: &RepositoryFiles, id: &str) -> CallResult<Map> {
    Ok(RepoFile::all(files)?.iter().find_map(|file| file.get(id)).as_ref().map(describe).unwrap_or_default())
}

/// The file that defines a repository, with all that it defines.
pub(super) fn describe_file(files: &RepositoryFiles, id: &str) -> CallResult<Map> {
    let file = RepoFile::of(files, id)?;
    let repos: Map = file.repos().map(|repo| (repo.id.clone(), describe(&repo))).collect();
    Ok(map! { file.path.as_path() => repos })
}
