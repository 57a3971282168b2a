//! Git repositories and their settings.

mod checkout;
mod clone;
mod config;
mod latest;
mod present;
mod update;
mod wanted;

use std::path::Path;

use natron_engine::{Library, Observer, Outcome, Thing};
use natron_host::Host;
use natron_model::CallResult;
use natron_value::Map;

pub fn register(library: &mut Library) {
    library.add(latest::latest).add(present::cloned).add(present::present).add(config::set).add(config::unset);
}

/// What a state has done so far.
#[derive(Default)]
struct Progress {
    actions: Vec<String>,
    changes: Map,
}

impl Progress {
    /// Does work that gives a comment. A failure is reported with what had been done by then.
    fn track(work: impl FnOnce(&mut Progress) -> CallResult<String>) -> Outcome {
        let mut progress = Progress::default();
        match work(&mut progress) {
            Ok(comment) => Outcome::unchanged(comment),
            Err(error) if progress.actions.is_empty() => error.into(),
            Err(error) => Outcome::failed(format!("{error}\n\nChanges already made: {}", progress.summary())),
        }
        .with_changes(progress.changes)
    }

    fn did(&mut self, action: impl Into<String>) {
        self.actions.push(action.into());
    }

    fn summary(&self) -> String {
        self.actions.join(". ") + if self.actions.len() > 1 { "." } else { "" }
    }
}

fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// Whether anything is at a path, counting what a dry run would have done.
fn exists(state: Observer<'_>, path: &Path) -> bool {
    state.foresees_at(path).map_or_else(|| state.view.exists(path), |thing| thing.is_some())
}

/// Whether a repository is there now, and no earlier state of a dry run would have removed it.
fn holds(state: Observer<'_>, folder: &Path, mark: &str) -> bool {
    let mark = folder.join(mark);
    state.view.exists(&mark) && exists(state, &mark)
}

fn has_content(state: Observer<'_>, folder: &Path) -> CallResult<bool> {
    Ok(state.view.list_dir(folder)?.iter().any(|name| state.foresees_at(&folder.join(name)) != Some(None)))
}

fn empty(host: &Host, folder: &Path) -> CallResult<()> {
    Ok(host.list_dir(folder)?.iter().try_for_each(|name| host.remove(folder.join(name)).map(drop))?)
}

/// Whether git, its user or a key may be lacking only because this is a dry run.
fn is_awaited(state: Observer<'_>, user: Option<&str>, keys: &[String]) -> bool {
    let is_coming = |key: &String| matches!(state.foresees_at(Path::new(key)), Some(Some(_)));
    user.is_some_and(|user| state.view.user(user).is_none() && state.foresees(&Thing::User(user.into())) == Some(true))
        || (state.view.which("git").is_none() && state.expects_unknown_changes())
        || keys.iter().any(is_coming)
}
