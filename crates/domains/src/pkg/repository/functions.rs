//! The `pkg` functions for repositories.

use natron_engine::Context;
use natron_model::{Arguments, CallError, CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, map};

use super::{Repositories, RepositoryComparison, RepositoryDefinition, apt, refresh_after_change, yum, zypper};
use crate::pkg::client::{FileUpdate, add_ppa};
use crate::pkg::manager::PackageManager;
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_repos).add(get_repo).add(mod_repo).add(del_repo);
}

arguments! {
    /// Every repository: for apt a list for each URI, and otherwise the settings of each id.
    #[nature(read_only)]
    struct ListRepos for "pkg.list_repos" {}

    /// One repository, or an empty mapping if it is not defined.
    #[nature(read_only)]
    struct GetRepo for "pkg.get_repo" {
        /// apt: its `deb ...` line. dnf and zypper: its id.
        repo: String,
    }

    /// Defines or changes a repository.
    struct ModRepo for "pkg.mod_repo" {
        /// apt: its `deb ...` line. dnf and zypper: its id.
        repo: String,
        /// The environment of a `salt://` key.
        saltenv: String = "base",
        /// The arguments of `pkgrepo.managed`, with `name` in place of `humanname`.
        definition: Keywords,
    }

    /// Removes a repository, and its file if that defines no other.
    struct DelRepo for "pkg.del_repo" {
        /// apt: its `deb ...` line. dnf and zypper: its id.
        repo: String,
    }
}

fn repositories(context: &Context) -> CallResult<Repositories<'_>> {
    Repositories::on_host(&context.host, context.minion_view())
}

fn list_repos(context: &Context, _: ListRepos) -> CallResult<Map> {
    let repositories = repositories(context)?;
    match repositories.manager {
        PackageManager::Apt => apt::list(&repositories.files),
        PackageManager::Dnf => yum::list(&repositories.files),
        PackageManager::Zypper => zypper::list(&repositories.files),
    }
}

fn get_repo(context: &Context, GetRepo { repo }: GetRepo) -> CallResult<Map> {
    let repositories = repositories(context)?;
    match repositories.manager {
        PackageManager::Apt => apt::get(&repositories.files, &repo),
        PackageManager::Dnf => yum::get(&repositories.files, &repo),
        PackageManager::Zypper => zypper::get(&repositories.files, &repo),
    }
}

fn mod_repo(context: &Context, ModRepo { repo, saltenv, definition }: ModRepo) -> CallResult<Map> {
    let mut keywords = definition.0;
    if let Some(name) = keywords.remove("name") {
        keywords.insert("humanname", name);
    }
    let repositories = repositories(context)?;
    let bound = RepositoryDefinition::SIGNATURE.bind(&[Value::from(&repo)], &keywords)?;
    bound.refuse_unknown(|_| repositories.manager == PackageManager::Apt)?;
    let definition = RepositoryDefinition::from_bound(bound)?;

    if let RepositoryComparison::Differs(update) = repositories.compare(&definition)? {
        let host = &context.host;
        if let Some(key) = &update.key {
            key.install(host, Fetcher::new(host, context.minion_view(), &saltenv))?;
        }
        if let Some(archive) = &update.ppa {
            add_ppa(host, archive)?;
        }
        for file in &update.files {
            file.save(host)?;
        }
        if let Some(renewal) = &update.renewal {
            renewal.run(host, context.minion_view())?;
        } else if definition.wants_refresh() {
            refresh_after_change(host, context.minion_view())?;
        }
    }
    match repositories.manager {
        PackageManager::Apt => Ok(map! { &repo => apt::get(&repositories.files, &repo)? }),
        PackageManager::Dnf => yum::describe_file(&repositories.files, &repo),
        PackageManager::Zypper => zypper::get(&repositories.files, &repo),
    }
}

fn del_repo(context: &Context, DelRepo { repo }: DelRepo) -> CallResult<Value> {
    let repositories = repositories(context)?;
    let files = repositories.without(&repo)?;
    if files.is_empty() {
        return Err(CallError::failed(format!("Repo {repo} doesn't exist")));
    }
    let zypper_name = match repositories.manager {
        PackageManager::Zypper => {
            Some(zypper::get(&repositories.files, &repo)?.remove("name").unwrap_or((&repo).into()))
        }
        _ => None,
    };
    for file in &files {
        file.save(&context.host)?;
    }
    refresh_after_change(&context.host, context.minion_view())?;
    if let Some(name) = zypper_name {
        return Ok(map! { &repo => true, "message" => format!("Repository '{name}' has been removed.") }.into());
    }
    let sentences: Vec<_> = files.iter().map(|file| removal_sentence(repositories.manager, &repo, file)).collect();
    Ok(sentences.join(if repositories.manager == PackageManager::Dnf { "\n" } else { "" }).into())
}

fn removal_sentence(manager: PackageManager, repo: &str, file: &FileUpdate) -> String {
    let path = file.path.display();
    match (manager, file.removes_file()) {
        (PackageManager::Apt, false) => format!("Repo '{repo}' has been removed from {path}.\n"),
        (PackageManager::Apt, true) => format!("File {path} containing repo '{repo}' has been removed."),
        (_, false) => format!("Repo {repo} has been removed from {path}"),
        (_, true) => format!("File {path} containing repo {repo} has been removed"),
    }
}
