//! Repositories: what it takes to define or remove one, for `pkgrepo` states and `pkg.mod_repo` alike.

mod apt;
mod keys;
mod yum;

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::{Host, View};
use natron_model::{Arguments, CallError, CallResult, Keywords, MinionView, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use super::{Manager, Packages};
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_repos).add(get_repo).add(mod_repo).add(del_repo);
}

arguments! {
    /// Defines a package repository. For dnf every further argument is a setting, such as `baseurl` or `gpgcheck`,
    /// and an empty one removes that setting.
    #[unsupported(copr, ppa_auth, consolidate, basedir)]
    #[nature(reads_tree_files(&["key_url"]))]
    pub struct Definition for "pkgrepo.managed" {
        /// apt: the whole `deb ...` line. dnf: the repository's id.
        name: String,
        /// apt on Ubuntu: a Launchpad archive as `owner/name`, added with `add-apt-repository`. Replaces `name`.
        ppa: Option<String>,
        /// dnf: the name that people see.
        humanname: Option<String>,
        /// Whether the repository is used. It is unless this or `disabled` says otherwise.
        enabled: Option<bool>,
        /// The opposite of `enabled`.
        disabled: Option<bool>,
        /// Comments to keep with the definition.
        comments: OneOrMany<String>,
        /// apt: the file to put a new definition in. One named `*.sources` gets a deb822 stanza.
        file: Option<String>,
        /// apt: removes everything else from `file`.
        clean_file: bool = false,
        /// apt: replaces the line's URI.
        uri: Option<String>,
        /// apt: replaces the line's suite.
        dist: Option<String>,
        /// apt: replaces the line's components.
        comps: CommaList<String>,
        /// apt: replaces the line's `arch` option.
        architectures: CommaList<String>,
        /// apt: replaces the line's `signed-by` option.
        signedby: Option<String>,
        /// apt: replaces the line's `trusted` option.
        trusted: Option<bool>,
        /// apt: the types of a deb822 stanza.
        types: OneOrMany<String>,
        /// apt: the URIs of a deb822 stanza.
        uris: OneOrMany<String>,
        /// apt: the suites of a deb822 stanza.
        suites: OneOrMany<String>,
        /// apt: the URL or path of the signing key.
        key_url: Option<String>,
        /// apt: the signing key itself.
        key_text: Option<String>,
        /// apt: the keys to fetch from `keyserver`.
        keyid: OneOrMany<String>,
        /// apt: where to fetch `keyid` from.
        keyserver: Option<String>,
        /// apt: whether the key goes to the keyring for all repositories. Otherwise it goes to the `signed-by` file.
        aptkey: bool = true,
        /// apt: whether `key_url` may use plain HTTP.
        allow_insecure_key: bool = true,
        /// apt: whether to refresh the package lists after a change.
        refresh: bool = true,
        /// Another name for `refresh`.
        refresh_db: Option<bool>,
        /// dnf: the repository's settings.
        settings: Keywords,
    }

    /// Every repository: for apt a list for each URI, and for dnf the settings of each id.
    #[nature(read_only)]
    struct ListRepos for "pkg.list_repos" {}

    /// One repository, or an empty mapping if it is not defined.
    #[nature(read_only)]
    struct GetRepo for "pkg.get_repo" {
        /// apt: its `deb ...` line. dnf: its id.
        repo: String,
    }

    /// Defines or changes a repository.
    struct ModRepo for "pkg.mod_repo" {
        /// apt: its `deb ...` line. dnf: its id.
        repo: String,
        /// The environment of a `salt://` key.
        saltenv: String = "base",
        /// The arguments of `pkgrepo.managed`, with `name` in place of `humanname`.
        definition: Keywords,
    }

    /// Removes a repository, and its file if that defines no other.
    struct DelRepo for "pkg.del_repo" {
        /// apt: its `deb ...` line. dnf: its id.
        repo: String,
    }
}

impl Definition {
    fn wants_enabled(&self) -> CallResult<Option<bool>> {
        match (self.enabled, self.disabled) {
            (Some(_), Some(_)) => Err(CallError::arguments("Only one of enabled/disabled is allowed")),
            (enabled, disabled) => Ok(enabled.or(disabled.map(|disabled| !disabled))),
        }
    }
}

type Step<'a, T> = Box<dyn FnOnce(&Host) -> CallResult<T> + 'a>;

pub enum RepoPlan<'a> {
    /// Nothing differs. `verbatim` is false where Salt would write the same definition again.
    Configured { verbatim: bool },
    /// `changes` is empty for a repository that is new.
    Change { changes: Map, write: Step<'a, ()> },
}

/// The host's repositories.
#[derive(Clone, Copy)]
pub struct Repositories<'a> {
    view: &'a View,
    minion: MinionView<'a>,
    pub manager: Manager,
}

impl<'a> Repositories<'a> {
    pub fn new(view: &'a View, minion: MinionView<'a>) -> CallResult<Repositories<'a>> {
        Ok(Repositories { view, minion, manager: Manager::of(minion)? })
    }

    pub fn plan(self, definition: &Definition, environment: &'a str) -> CallResult<RepoPlan<'a>> {
        match self.manager {
            Manager::Apt => apt::plan(self.view, definition, Fetcher::new(self.view, self.minion, environment)),
            Manager::Dnf => yum::plan(self.view, definition),
        }
    }

    /// The step that removes a repository and says what it did, or `None` if there is no such repository.
    pub fn plan_removal(self, name: &str) -> CallResult<Option<Step<'a, String>>> {
        match self.manager {
            Manager::Apt => apt::plan_removal(self.view, name),
            Manager::Dnf => yum::plan_removal(self.view, name),
        }
    }

    /// dnf fetches the list of a new repository by itself.
    pub fn refresh_after_change(self) -> CallResult<()> {
        Packages::new(self.view, self.minion, Default::default())?.refresh_if(Some(self.manager == Manager::Apt))
    }
}

/// `{key: {new, old}}` for each key whose value differs.
fn differences(old: &Map, new: &Map) -> Map {
    let differing = new.keys().chain(old.keys()).filter(|key| old.get(*key) != new.get(*key));
    differing.map(|key| (key, map! { "new" => new.get(key), "old" => old.get(key) })).collect()
}

fn list_repos(context: &Context, _: ListRepos) -> CallResult<Map> {
    match Manager::of(context.minion_view())? {
        Manager::Apt => apt::list(&context.host),
        Manager::Dnf => yum::list(&context.host),
    }
}

fn get_repo(context: &Context, GetRepo { repo }: GetRepo) -> CallResult<Map> {
    match Manager::of(context.minion_view())? {
        Manager::Apt => apt::get(&context.host, &repo),
        Manager::Dnf => yum::get(&context.host, &repo),
    }
}

fn mod_repo(context: &Context, ModRepo { repo, saltenv, definition }: ModRepo) -> CallResult<Map> {
    let mut keywords = definition.0;
    if let Some(name) = keywords.remove("name") {
        keywords.insert("humanname", name);
    }
    let repositories = Repositories::new(&context.host, context.minion_view())?;
    let bound = Definition::SIGNATURE.bind(&[Value::from(&repo)], &keywords)?;
    bound.refuse_unknown(|_| repositories.manager == Manager::Apt)?;
    let definition = Definition::from_bound(bound)?;
    if let RepoPlan::Change { write, .. } = repositories.plan(&definition, &saltenv)? {
        write(&context.host)?;
        if definition.refresh_db.unwrap_or(definition.refresh) {
            repositories.refresh_after_change()?;
        }
    }
    match repositories.manager {
        Manager::Apt => Ok(map! { &repo => apt::get(&context.host, &repo)? }),
        Manager::Dnf => yum::describe_file(&context.host, &repo),
    }
}

fn del_repo(context: &Context, DelRepo { repo }: DelRepo) -> CallResult<String> {
    let repositories = Repositories::new(&context.host, context.minion_view())?;
    let remove =
        repositories.plan_removal(&repo)?.ok_or_else(|| CallError::failed(format!("Repo {repo} doesn't exist")))?;
    let report = remove(&context.host)?;
    repositories.refresh_after_change()?;
    Ok(report)
}
