//! Git's settings as resources, and the actions that change them.

use std::path::{Path, PathBuf};

use natron_engine::command::CommaList;
use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::View;
use natron_model::{CallError, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{ConfigScope, ConfigValues, GitSetup, redact};
use crate::file::expand_home;

/// All the settings of one repository or user. A dry run simulates them whole, since `git.config_unset` searches them.
#[derive(Clone)]
pub struct ConfigFile {
    pub git: GitSetup,
    pub scope: ConfigScope,
    /// The repository's folder, or `~user`.
    pub owner: PathBuf,
}

impl ConfigFile {
    /// That of a repository, or with `global` that of the user. `None` if neither is asked for.
    pub fn choose(view: &View, repository: Option<&str>, user: Option<&str>, global: bool) -> Option<ConfigFile> {
        let git = GitSetup::new(user);
        if global {
            let named = user.filter(|user| !user.is_empty()).or(view.runas()).map(str::to_owned);
            let name = named.or_else(|| Some(view.current_user()?.name.clone())).unwrap_or_default();
            return Some(ConfigFile {
                git: git.within("/"),
                scope: ConfigScope::User,
                owner: format!("~{name}").into(),
            });
        }
        let folder = expand_home(view, repository.filter(|folder| !folder.is_empty())?);
        Some(ConfigFile::of_repository(&git, Path::new(&folder)))
    }

    pub fn of_repository(git: &GitSetup, folder: &Path) -> ConfigFile {
        ConfigFile { git: git.within(folder), scope: ConfigScope::Repository, owner: folder.components().collect() }
    }

    pub fn values_of(&self, view: &View, key: &str) -> CallResult<Option<Vec<String>>> {
        Ok(self.git.on(view).config(Some(self.scope), key)?)
    }

    pub fn key(&self, name: &str) -> ConfigKey {
        ConfigKey { file: self.clone(), name: canonical_key(name) }
    }

    /// The settings may be unreadable only because earlier states have yet to install git or make the repository.
    fn simulate(&self, simulator: &Simulator<'_>, change: impl FnOnce(&mut ConfigValues)) {
        let mut settings = simulator.state.current(self).ok().flatten().unwrap_or_default();
        change(&mut settings);
        simulator.set(self, settings);
    }
}

impl Resource for ConfigFile {
    type State = ConfigValues;

    fn id(&self) -> ResourceId {
        ResourceId::new("git_config_file", self.owner.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<ConfigValues>> {
        Ok(Some(self.git.on(view).config_matching(self.scope, ".", None)?))
    }

    fn describe(_: &View, settings: &ConfigValues) -> Map {
        map! { "keys" => settings.len() }
    }
}

/// One setting.
#[derive(Clone)]
pub struct ConfigKey {
    file: ConfigFile,
    /// It is spelled as git lists it.
    pub name: String,
}

/// Git ignores the case of a key's first and last part, and lists them in lower case.
fn canonical_key(key: &str) -> String {
    let Some((section, rest)) = key.split_once('.') else { return key.to_owned() };
    let section = section.to_lowercase();
    match rest.rsplit_once('.') {
        Some((subsection, name)) => format!("{section}.{subsection}.{}", name.to_lowercase()),
        None => format!("{section}.{}", rest.to_lowercase()),
    }
}

impl Resource for ConfigKey {
    type State = Vec<String>;

    /// A key such as `url.<URL>.insteadOf` can hold credentials.
    fn id(&self) -> ResourceId {
        ResourceId::new("git_config", redact(&self.name)).within(self.file.owner.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<String>>> {
        self.file.values_of(view, &self.name)
    }

    /// A setting such as `http.extraHeader` holds a token.
    fn describe(view: &View, values: &Vec<String>) -> Map {
        let fingerprints: Vec<String> = values.iter().map(|value| view.fingerprint_text(value)).collect();
        map! { "values" => fingerprints }
    }
}

/// Gives a setting exactly these values.
pub struct SetConfig {
    pub file: ConfigFile,
    /// It is written as the user spelled it.
    pub key: String,
    pub values: Vec<String>,
}

impl Action for SetConfig {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.file.key(&self.key))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.file.simulate(simulator, |settings| {
            settings.insert(canonical_key(&self.key), self.values.clone());
        });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        Ok(self.file.git.on(host).set_config(host, self.file.scope, &self.key, &self.values, false)?)
    }
}

/// Removes values of a setting.
pub struct UnsetConfig {
    pub key: ConfigKey,
    /// Without it, all values go.
    pub value_regex: Option<String>,
    /// The values that it was found to match.
    pub matched: Vec<String>,
}

impl Action for UnsetConfig {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.key.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.key.file.simulate(simulator, |settings| {
            let mut values = settings.remove(&self.key.name).unwrap_or_default();
            values.retain(|value| !self.matched.contains(value));
            if !values.is_empty() {
                settings.insert(self.key.name.clone(), values);
            }
        });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let ConfigKey { file, name } = self.key;
        Ok(file.git.on(host).unset_config(host, file.scope, &name, self.value_regex.as_deref())?)
    }
}

/// The values that `value` or `multivar` asks for.
pub fn wanted_values(value: Option<String>, multivar: CommaList<String>) -> CallResult<Vec<String>> {
    match (value, multivar.0) {
        (Some(value), others) if others.is_empty() => Ok(vec![value]),
        (Some(_), _) => Err(CallError::failed("Only one of 'value' and 'multivar' is permitted")),
        (None, values) if values.is_empty() => Err(CallError::failed("One of 'value' and 'multivar' is required")),
        (None, values) => Ok(values),
    }
}
