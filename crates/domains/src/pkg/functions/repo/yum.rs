//! dnf's repositories.

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::{Definition, RepoPlan, Step, differences};
use crate::pkg::client::yum_repos::{Repo, RepoFile, unquoted};

/// A repository has one of these.
const LOCATIONS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

fn describe(repo: &Repo) -> Map {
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
fn set(repo: &mut Repo, key: &str, value: &Value) {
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

fn updated(mut repo: Repo, definition: &Definition) -> CallResult<Repo> {
    let settings = &definition.settings.0;
    let is_given = |key: &&str| settings.get(*key).is_some_and(Value::is_truthy);
    match LOCATIONS.into_iter().filter(is_given).collect::<Vec<_>>()[..] {
        [] => {}
        [given] => LOCATIONS.into_iter().filter(|key| *key != given).for_each(|key| repo.set(key, None)),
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
    if let Some(enabled) =
        definition.wants_enabled()?.filter(|enabled| is_new || !enabled || repo.get("enabled").is_some())
    {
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

pub(super) fn plan<'a>(view: &View, definition: &Definition) -> CallResult<RepoPlan<'a>> {
    let id = &definition.name;
    if matches!(id.as_str(), "" | "main")
        || !id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:$".contains(letter))
    {
        return Err(CallError::arguments(format!(
            "'{id}' is not a repository id: dnf allows letters, digits and -_.:"
        )));
    }
    let mut file = RepoFile::of(view, id)?;
    let old = file.get(id);
    let new = updated(old.clone().unwrap_or_else(|| Repo { id: id.clone(), ..Repo::default() }), definition)?;
    if old.as_ref() == Some(&new) {
        return Ok(RepoPlan::Configured { verbatim: true });
    }
    let changes = old.map(|old| differences(&describe(&old), &describe(&new))).unwrap_or_default();
    file.put(&new);
    Ok(RepoPlan::Change { changes, write: Box::new(move |host| Ok(file.save(host)?)) })
}

pub(super) fn plan_removal<'a>(view: &View, id: &str) -> CallResult<Option<Step<'a, String>>> {
    let mut files = RepoFile::all(view)?;
    files.retain(|file| file.get(id).is_some());
    if files.is_empty() {
        return Ok(None);
    }
    let id = id.to_owned();
    Ok(Some(Box::new(move |host| {
        let mut report = Vec::new();
        for mut file in files {
            file.remove(&id);
            file.save(host)?;
            let path = file.path.display();
            report.push(match host.exists(&file.path) {
                true => format!("Repo {id} has been removed from {path}"),
                false => format!("File {path} containing repo {id} has been removed"),
            });
        }
        Ok(report.join("\n"))
    })))
}

pub(super) fn list(view: &View) -> CallResult<Map> {
    let mut all = Map::new();
    for file in RepoFile::all(view)? {
        for repo in file.repos() {
            let mut description = describe(&repo);
            description.insert("file", file.path.as_path());
            // Of two definitions, dnf takes the first.
            all.get_or_insert_with(&repo.id, || description.into());
        }
    }
    Ok(all)
}

pub(super) fn get(view: &View, id: &str) -> CallResult<Map> {
    Ok(RepoFile::all(view)?.iter().find_map(|file| file.get(id)).as_ref().map(describe).unwrap_or_default())
}

/// The file that defines a repository, with all that it defines.
pub(super) fn describe_file(view: &View, id: &str) -> CallResult<Map> {
    let file = RepoFile::of(view, id)?;
    Ok(map! { file.path.as_path() => Map::from_iter(file.repos().map(|repo| (repo.id.clone(), describe(&repo)))) })
}
