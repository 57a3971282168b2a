//! Running npm, and its packages as resources.

use std::path::PathBuf;

use natron_engine::{Observer, Resource, fail};
use natron_host::{Command, Host, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId};
use natron_value::{Map, Value, json, map};

use super::spec::Spec;

/// Variables for npm: a mapping, or a list of mappings.
#[derive(Clone, Default)]
pub struct Variables(Vec<(String, String)>);

impl FromArgument for Variables {
    const EXPECTS: &'static str = "a mapping, or a list of mappings";

    fn from_value(value: Value) -> Result<Variables, String> {
        let mut variables = Vec::new();
        for item in value.one_or_many() {
            let Some(mapping) = item.as_map() else { return Self::mismatch(item) };
            variables.extend(mapping.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        }
        Ok(Variables(variables))
    }
}

/// Where and as whom npm works.
#[derive(Clone)]
pub struct Npm {
    /// The project. Without one, it works on the global packages.
    pub dir: Option<PathBuf>,
    user: Option<String>,
    variables: Variables,
}

impl Npm {
    pub fn new(dir: Option<PathBuf>, user: Option<String>, variables: Option<Variables>) -> Npm {
        Npm { dir, user, variables: variables.unwrap_or_default() }
    }

    pub fn command(&self) -> Command {
        let command = Command::tool("npm").env("npm_config_update_notifier", "false").envs(self.variables.0.clone());
        command.runas(self.user.as_deref()).cwd(self.dir.clone().unwrap_or_else(|| "/".into()))
    }

    /// `--prefix` keeps npm from choosing a project further up, as it does for a folder without a `package.json`.
    fn on_packages(&self, verb: &str) -> Command {
        let has_manifest = self.dir.as_ref().map(|dir| dir.join("package.json").exists());
        let place = has_manifest.map_or(Some("--global"), |has_manifest| (!has_manifest).then_some("--prefix=."));
        self.command().args([verb, "--json"]).args(place)
    }

    /// The packages by name. `depth` is that of their own dependencies, and `None` is npm's default.
    pub fn list(&self, view: &View, only: Option<&Spec>, depth: Option<u32>) -> CallResult<Map> {
        let command = self.on_packages("ls").args(depth.map(|depth| format!("--depth={depth}")));
        let output = view.query(&command.args(only.map(|spec| &spec.0)))?;
        let listing = json::load(&output.stdout).unwrap_or_default();
        // npm also fails if it finds no match, or finds that a project lacks a package. The listing is whole then.
        let is_whole = match listing.get("error").and_then(|error| error.get("code")).and_then(Value::as_str) {
            Some("ELSPROBLEMS") => true,
            // A prefix into which nothing has been installed has no `lib` folder yet.
            Some("ENOENT") => self.dir.is_none(),
            _ => listing.as_map().is_some() && listing.get("error").is_none(),
        };
        if !is_whole {
            output.checked()?;
            return fail("npm ls printed no list of packages");
        }
        Ok(listing.get("dependencies").and_then(Value::as_map).cloned().unwrap_or_default())
    }

    /// The packages that are really there, each with its `version`.
    pub fn installed(&self, view: &View) -> CallResult<Map> {
        let mut packages = self.list(view, None, Some(0))?;
        packages.retain(|_, details| details.get("version").is_some());
        Ok(packages)
    }

    /// Whether a dry run has passed over what may make npm, the project or the user.
    pub fn is_awaited(&self, state: Observer<'_>) -> CallResult<bool> {
        let is_coming = |would_exist: bool| would_exist || state.expects_unknown_changes();
        if let Some(dir) = self.dir.as_ref().filter(|dir| !state.view.is_dir(dir)) {
            return match is_coming(state.disk().is_dir(dir)?) {
                true => Ok(true),
                false => fail(format!("The folder {} does not exist", dir.display())),
            };
        }
        let missing_user = self.user.as_ref().filter(|user| state.view.user(user).is_none());
        Ok(state.awaits_program("npm")
            || missing_user.is_some_and(|user| is_coming(crate::accounts::user_exists(state, user))))
    }

    /// Without `specs` it installs what the project's `package.json` lists.
    pub fn installing(&self, specs: &[Spec], registry: Option<&str>) -> Command {
        // A registry's URL may hold a password, so it stays off the command line.
        let command = self.on_packages("install").envs(registry.map(|registry| ("npm_config_registry", registry)));
        command.args(specs.iter().map(|spec| &spec.0))
    }

    pub fn uninstall(&self, host: &Host, spec: &Spec) -> CallResult<()> {
        host.run(&self.on_packages("uninstall").arg(&spec.0))?.checked()?;
        Ok(())
    }

    pub fn package(&self, name: &str) -> Package {
        Package { npm: self.clone(), name: name.to_owned() }
    }
}

/// The summary that `npm install` prints last. A package's scripts, and a dry run's list, can come before it.
pub fn summary(printed: &str) -> Option<Value> {
    json::load(&printed[printed.rfind("\n{").unwrap_or(0)..]).ok()
}

pub struct Package {
    npm: Npm,
    name: String,
}

impl Resource for Package {
    /// Its version.
    type State = String;

    fn id(&self) -> ResourceId {
        let scope = match (&self.npm.dir, &self.npm.user) {
            (Some(dir), _) => dir.display().to_string(),
            (None, Some(user)) => format!("global for {user}"),
            (None, None) => "global".to_owned(),
        };
        ResourceId::new("npm_package", natron_host::http::redact(&self.name)).within(scope)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        Ok(version_in(&self.npm.installed(view)?, &self.name))
    }

    fn describe(_: &View, version: &String) -> Map {
        map! { "version" => version }
    }
}

pub fn version_in(installed: &Map, name: &str) -> Option<String> {
    installed.get(name)?.get("version").map(Value::to_string)
}
