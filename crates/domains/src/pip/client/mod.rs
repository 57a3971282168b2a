//! Python's packages, through pip.

mod requirement;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use natron_host::{Command, Host, HostError, HostResult, Output, View};
use natron_value::{Value, json};
use parking_lot::Mutex;

pub use requirement::{Requirement, normalize};

/// Versions by normalised name.
pub type Installed = BTreeMap<String, String>;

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

/// Starting pip takes half a second, so states share a list while nothing changes.
#[derive(Default)]
struct Lists(Mutex<HashMap<Pip, Installed>>);

impl Pip {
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
        Ok(self.cwd.iter().fold(command, Command::cwd))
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

    /// `pip list`, with the text that `describe` makes of each entry.
    fn list(&self, view: &View, options: &[&str], describe: fn(&Value) -> Option<String>) -> HostResult<Installed> {
        let listing = self.read(view, &[&["list", "--format=json"], options].concat())?;
        let entries = listing.lines().find_map(|line| json::load(line).ok());
        let entries = entries.ok_or_else(|| HostError::other("'pip list' did not print JSON"))?;
        let pair = |entry: &Value| Some((normalize(entry.get("name")?.as_str()?), describe(entry)?));
        Ok(entries.one_or_many().iter().filter_map(pair).collect())
    }

    pub fn installed(&self, view: &View) -> HostResult<Installed> {
        let lists = view.cached(|| HostResult::Ok(Lists::default()))?;
        if let Some(known) = lists.0.lock().get(self) {
            return Ok(known.clone());
        }
        let options: Vec<&str> = self.target.iter().flat_map(|target| ["--path", target]).collect();
        let installed = self.list(view, &options, |entry| Some(entry.get("version")?.to_string()))?;
        lists.0.lock().insert(self.clone(), installed.clone());
        Ok(installed)
    }

    /// The packages that have a newer version, with that and its kind: `2.0 [wheel]`.
    pub fn outdated(&self, view: &View) -> HostResult<Installed> {
        self.list(view, &["--outdated"], |entry| {
            Some(format!("{} [{}]", entry.get("latest_version")?, entry.get("latest_filetype")?))
        })
    }

    /// The lines of `pip freeze`, with pip's own.
    pub fn freeze(&self, view: &View) -> HostResult<Vec<String>> {
        Ok(self.read(view, &["freeze", "--all"])?.lines().map(str::to_owned).collect())
    }

    /// The versions of a package that the index offers, newest first. Needs pip 21.2.
    pub fn available(&self, view: &View, name: &str, index_options: &[String]) -> HostResult<Vec<String>> {
        let command = self.command(view)?.args(["index", "versions"]).args(index_options).args(["--", name]);
        let printed = view.query(&command)?.checked()?;
        let versions = printed.lines().filter_map(|line| line.strip_prefix("Available versions: "));
        Ok(versions.flat_map(|line| line.split(", ")).map(str::to_owned).collect())
    }
}
