//! Git's settings, of a repository or of a user.

use std::path::Path;

use natron_engine::command::CommaList;
use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_host::View;
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::is_awaited;
use crate::git::client::{ConfigScope, Git, redact};
use crate::git::functions::{settings, values};

arguments! {
    /// Gives a setting of git its value.
    #[unsupported(password, output_encoding)]
    pub struct Set for "git.config_set" {
        /// The setting, such as `user.name`.
        name: String,
        /// Its one value.
        value: Option<String>,
        /// Several values, which replace all others.
        multivar: CommaList<String>,
        /// The repository whose setting it is.
        repo: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether it is the user's setting in place of a repository's.
        global: bool = false,
    }

    /// Removes settings of git.
    #[unsupported(password, output_encoding)]
    pub struct Unset for "git.config_unset" {
        /// A regular expression for the whole of their names.
        name: String,
        /// A regular expression for the values to remove.
        value_regex: Option<String>,
        /// The repository whose settings they are.
        repo: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether they are the user's settings in place of a repository's.
        global: bool = false,
        /// Whether several values of one setting may go.
        all: bool = false,
    }
}

fn open<'a>(
    view: &'a View,
    repo: Option<&str>,
    user: Option<&str>,
    global: bool,
) -> CallResult<(Git<'a>, ConfigScope)> {
    settings(view, repo, user, global)
        .map_or_else(|| fail("Non-global config options require the 'repo' argument to be set"), Ok)
}

/// What was read, or nothing if only an earlier state of a dry run makes it readable.
fn or_awaited<T: Default>(
    state: Observer<'_>,
    repo: Option<&str>,
    user: Option<&str>,
    read: natron_host::HostResult<T>,
) -> CallResult<T> {
    let is_coming = || repo.is_some_and(|repo| matches!(state.foresees_at(Path::new(repo)), Some(Some(_))));
    Ok(read.or_else(|error| if is_coming() || is_awaited(state, user, &[]) { Ok(T::default()) } else { Err(error) })?)
}

fn shown(values: &[String]) -> Value {
    values.iter().map(|value| redact(value)).collect()
}

pub fn set(state: Observer<'_>, Set { name, value, multivar, repo, user, global }: Set) -> Planned<'_> {
    let quoted = value.as_deref().map(|value| format!("'{}'", redact(value)));
    let new = values(value, multivar)?;
    let quoted = quoted.unwrap_or_else(|| shown(&new).repr());
    let (repo, user) = (repo.as_deref(), user.as_deref());
    let (git, scope) = open(state.view, repo, user, global)?;
    let old = or_awaited(state, repo, user, git.config(Some(scope), &name))?;
    let key = format!("{}'{}'", if global { "Global key " } else { "" }, redact(&name));
    if old.as_ref() == Some(&new) {
        return Ok(Plan::nothing(format!("{key} is already set to {quoted}")));
    }
    let action = format!("{} {quoted}", if old.is_none() { "added as" } else { "set to" });
    let change = map! { "old" => old.as_deref().map(shown), "new" => shown(&new) };
    Ok(Plan::change(format!("{key} would be {action}"), change.clone(), move |host| {
        git.set_config(host, scope, &name, &new, false)
            .or_else(|error| fail(format!("Failed to set {key} to {quoted}: {error}")))?;
        Ok(Outcome::changed(format!("{key} was {action}"), map! { redact(&name) => change }))
    }))
}

pub fn unset(state: Observer<'_>, Unset { name, value_regex, repo, user, global, all }: Unset) -> Planned<'_> {
    let (repo, user) = (repo.as_deref(), user.as_deref());
    let (git, scope) = open(state.view, repo, user, global)?;
    let keys = format!("^{}$", name.trim_start_matches('^').trim_end_matches('$'));
    let found = or_awaited(state, repo, user, git.config_matching(scope, &keys, value_regex.as_deref()))?;
    if found.is_empty() {
        return Ok(Plan::nothing("No matching keys are set"));
    }
    let several = found.iter().filter(|(_, values)| values.len() > 1 && !all);
    let several: Vec<String> = several.map(|(key, values)| redact(&format!("{key} ({})", values.join(", ")))).collect();
    if !several.is_empty() {
        let problem = match value_regex {
            Some(_) => "Multiple values are matched by value_regex for the following keys",
            None => "Multivar(s) matched by the key expression",
        };
        return fail(format!("{problem} (set 'all' to True to force removal): {}", several.join("; ")));
    }
    let changes: Map = found.iter().map(|(key, values)| (redact(key), shown(values))).collect();
    Ok(Plan::change(format!("{} key(s) would have value(s) unset", found.len()), changes.clone(), move |host| {
        found.iter().try_for_each(|(key, _)| git.unset_config(host, scope, key, value_regex.as_deref()))?;
        Ok(Outcome::changed("Value(s) successfully unset", changes))
    }))
}
