//! `fileserver.update` and `git_pillar.update`.

use natron_config::GitRemote;
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments};
use natron_sources::Source;
use natron_value::Map;

use super::RunnerContext;

arguments! {
    /// Fetches `gitfs_remotes` now, and fails if one cannot be fetched. Folders need no update.
    struct UpdateFiles for "fileserver.update" {
        /// `gitfs` or `roots`. Without it, both.
        backend: OneOrMany<String>,
        /// Only the remotes with these names or URLs, separated by commas.
        remotes: OneOrMany<String>,
    }

    /// Fetches the git remotes of `ext_pillar` now, and fails if one cannot be fetched. Each gives `True` if it has
    /// changed, and otherwise `None`.
    struct UpdatePillar for "git_pillar.update" {
        /// Only the remotes that are configured with this branch.
        branch: Option<String>,
        /// Only the remotes with this name or URL.
        repo: Option<String>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(update_files).add(update_pillar);
}

fn update_files(context: &RunnerContext, UpdateFiles { backend, remotes }: UpdateFiles) -> CallResult<bool> {
    let split = |lists: OneOrMany<String>| -> Vec<String> {
        lists.0.iter().flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect()
    };
    let backends = split(backend);
    let names = split(remotes);
    if let Some(other) = backends.iter().find(|name| !["git", "gitfs", "roots"].contains(&name.as_str())) {
        return Err(CallError::Arguments(format!("fileserver.update: the backend '{other}' is not gitfs or roots")));
    }
    if !backends.is_empty() && backends.iter().all(|name| name == "roots") {
        return Ok(true);
    }
    let configured = &context.master.config.common.git.states;
    if let Some(at) = names.iter().position(|name| !configured.iter().any(|it| is_called(&it.remote, name))) {
        return Err(no_such_remote(&format!("item {} of 'remotes'", at + 1), configured.iter().map(|it| &it.remote)));
    }
    let is_wanted = |at: &usize| names.is_empty() || names.iter().any(|name| is_called(&configured[*at].remote, name));
    update(context, &context.master.trees.states, &(0..configured.len()).filter(is_wanted).collect::<Vec<_>>())?;
    Ok(true)
}

fn update_pillar(context: &RunnerContext, UpdatePillar { branch, repo }: UpdatePillar) -> CallResult<Map> {
    let configured = &context.master.config.common.git.pillars;
    let branch_of = |at: usize| configured[at].branch.as_deref().unwrap_or("__env__");
    let is_wanted = |at: &usize| {
        branch.as_ref().is_none_or(|branch| branch == branch_of(*at))
            && repo.as_ref().is_none_or(|name| is_called(&configured[*at].remote, name))
    };
    let wanted: Vec<_> = (0..configured.len()).filter(is_wanted).collect();
    if wanted.is_empty() {
        return Err(no_such_remote("the request", configured.iter().map(|it| &it.remote)));
    }
    let changes = update(context, &context.master.trees.pillar, &wanted)?;
    let name = |at: usize| format!("{} {}", branch_of(at), configured[at].remote.url);
    Ok(wanted.into_iter().zip(changes).map(|(at, has_changed)| (name(at), has_changed.then_some(true))).collect())
}

fn is_called(remote: &GitRemote, name: &str) -> bool {
    remote.name == name || remote.url == name
}

/// What was asked for is not quoted, since it may hold a password.
fn no_such_remote<'a>(what: &str, remotes: impl Iterator<Item = &'a GitRemote>) -> CallError {
    let names: Vec<_> = remotes.map(|remote| remote.name.as_str()).collect();
    let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    CallError::Failed(format!("no git remote matches {what}; the config has {names}"))
}

/// Succeeds only if the next job can use the result.
fn update(context: &RunnerContext, source: &Source, remotes: &[usize]) -> CallResult<Vec<bool>> {
    let results = source.update(remotes);
    let mut failures: Vec<_> = results.iter().filter_map(|result| result.clone().err()).collect();
    failures.dedup();
    if !failures.is_empty() {
        return Err(CallError::Failed(failures.join("\n")));
    }
    source.edition()?;
    source.warnings().iter().for_each(|warning| context.caller.remark(&format!("Warning: {warning}")));
    Ok(results.into_iter().flatten().collect())
}
