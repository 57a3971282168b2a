//! pip, and the tools that make virtual environments.

mod command;
mod requirement;
mod virtualenv;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use natron_host::{Command, Host, HostError, HostResult, Output, View};
use natron_value::{Value, json};
use parking_lot::Mutex;

pub use self::command::{PipCommand, PipUpgrade, redact_urls, restore_commas};
pub use self::requirement::{Requirement, normalize};
pub use self::virtualenv::CreateVirtualenv;

/// Versions by normalised name.
pub type PythonVersions = BTreeMap<String, String>;

/// The pip of one Python environment, and how to run it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pip {
    /// A virtual environment, a Python or a pip. Without it, the system's `python3`.
    pub bin_env: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    /// A folder that packages go to, in place of the environment.
    pub target: Option<String>,
}

/// Starting pip takes half a second, so states share what it has listed while nothing changes.
#[derive(Default)]
struct CachedListings(Mutex<HashMap<(Pip, &'static str), String>>);

impl Pip {
    /// The folder that packages go to, or the system's Python. It is the same however `bin_env` names an environment.
    pub fn environment(&self) -> &str {
        let place = self.target.as_deref().or(self.bin_env.as_deref()).filter(|place| !place.is_empty());
        let place = place.unwrap_or("python3").trim_end_matches('/');
        match place.rsplit_once("/bin/") {
            Some((folder, program)) if program.starts_with("pip") || program.starts_with("python") => folder,
            _ => place,
        }
    }

    fn command(&self, view: &View) -> HostResult<Command> {
        let place = self.bin_env.as_deref().filter(|place| !place.is_empty()).unwrap_or("python3");
        let is_folder = view.is_dir(place);
        let program = if is_folder {
            let pythons = ["python", "bin/python", "bin/python3"].map(|python| Path::new(place).join(python));
            pythons.into_iter().find(|python| view.is_file(python))
        } else {
            view.which(place)
        };
        let program = program.ok_or_else(|| {
            let kind = if is_folder { "in virtualenv" } else { "at" };
            HostError::other(format!("Could not find a pip binary {kind} {place}"))
        })?;
        let is_python = program.file_name().is_some_and(|name| name.to_string_lossy().contains("python"));
        let command = Command::new(program)
            .args(["-m", "pip"].into_iter().filter(|_| is_python))
            .envs([("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("PIP_NO_INPUT", "1")])
            .envs(is_folder.then_some(("VIRTUAL_ENV", place)))
            .envs(self.env.iter().cloned())
            .runas(self.user.as_deref());
        Ok(match &self.cwd {
            Some(folder) => command.cwd(folder),
            None => command,
        })
    }

    fn read(&self, view: &View, args: &[&str]) -> HostResult<String> {
        view.query(&self.command(view)?.args(args))?.checked()
    }

    /// Runs a subcommand that changes something. A failing exit code is not an error.
    pub fn run(&self, host: &Host, args: &[String]) -> HostResult<Output> {
        host.run(&self.command(host)?.args(args))
    }

    pub fn version(&self, view: &View) -> HostResult<Option<String>> {
        Ok(self.read(view, &["--version"])?.split(' ').nth(1).map(str::to_owned))
    }

    /// What `list` or `freeze` prints with one option.
    fn listing(&self, view: &View, verb: &'static str, option: &str) -> HostResult<String> {
        let cache = view.cached(|| HostResult::Ok(CachedListings::default()))?;
        let key = (self.clone(), verb);
        if let Some(known) = cache.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let mut arguments = vec![verb, option];
        if let Some(target) = &self.target {
            arguments.extend(["--path", target]);
        }
        let printed = self.read(view, &arguments)?;
        cache.0.lock().insert(key, printed.clone());
        Ok(printed)
    }

    pub fn installed(&self, view: &View) -> HostResult<PythonVersions> {
        parse_list(&self.listing(view, "list", "--format=json")?, |entry| Some(entry.get("version")?.to_string()))
    }

    /// The packages that have a newer version, with that and its kind: `2.0 [wheel]`.
    pub fn outdated(&self, view: &View) -> HostResult<PythonVersions> {
        parse_list(&self.read(view, &["list", "--format=json", "--outdated"])?, |entry| {
            Some(format!("{} [{}]", entry.get("latest_version")?, entry.get("latest_filetype")?))
        })
    }

    /// The lines of `pip freeze`, with pip's own.
    pub fn freeze(&self, view: &View) -> HostResult<Vec<String>> {
        Ok(self.listing(view, "freeze", "--all")?.lines().map(str::to_owned).collect())
    }

    /// Like [`Pip::installed`], but a package from a URL or a folder has that origin in place of its version.
    pub fn frozen_versions(&self, view: &View) -> HostResult<PythonVersions> {
        Ok(self.freeze(view)?.iter().filter_map(|line| parse_frozen(line)).collect())
    }

    /// The versions of a package that the index offers, newest first. Needs pip 21.2.
    pub fn available(&self, view: &View, name: &str, index_options: &[String]) -> HostResult<Vec<String>> {
        let command = self.command(view)?.args(["index", "versions"]).args(index_options).args(["--", name]);
        let printed = view.query(&command)?.checked()?;
        let versions = printed.lines().filter_map(|line| line.strip_prefix("Available versions: "));
        Ok(versions.flat_map(|line| line.split(", ")).map(str::to_owned).collect())
    }
}

/// The output of `pip list`, with the text that `describe` makes of each entry.
fn parse_list(listing: &str, describe: fn(&Value) -> Option<String>) -> HostResult<PythonVersions> {
    let entries = listing.lines().find_map(|line| json::load(line).ok());
    let entries = entries.ok_or_else(|| HostError::other("'pip list' did not print JSON"))?;
    let pair = |entry: &Value| Some((normalize(entry.get("name")?.as_str()?), describe(entry)?));
    Ok(entries.one_or_many().iter().filter_map(pair).collect())
}

/// Reads `name==version`, `name @ URL` or `-e URL#egg=name`. An editable folder goes by its path.
fn parse_frozen(line: &str) -> Option<(String, String)> {
    if let Some(origin) = line.strip_prefix("-e ") {
        let name = Requirement::parse(origin).ok().and_then(|requirement| requirement.name);
        return Some((name.unwrap_or_else(|| redact_urls(origin)), redact_urls(origin)));
    }
    let (name, version) = line.split_once(" @ ").or(line.split_once("==")).filter(|_| !line.starts_with('#'))?;
    Some((normalize(name), redact_urls(version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frozen_lines_lose_their_credentials() {
        let parsed = |line| parse_frozen(line).map(|(name, version)| format!("{name} {version}"));
        assert_eq!(parsed("Big_Bee==1.0").unwrap(), "big-bee 1.0");
        assert_eq!(
            parsed("ant @ https://ann:pw@example.com/a.zip").unwrap(),
            "ant https://<redacted>@example.com/a.zip"
        );
        assert_eq!(
            parsed("-e git+ssh://ann:pw@example.com/c#egg=cat").unwrap(),
            "cat git+ssh://<redacted>@example.com/c#egg=cat"
        );
        assert_eq!(parsed("# Editable install with no version control (cat==1.0)"), None);
    }
}
