//! The tools: [`PackageProvider`] says what a package manager does, and `apt`, `dnf` and `zypper` say how.
//!
//! Which packages need changing, and which version meets a requirement, is decided above this layer.

mod apt;
pub mod apt_keys;
pub mod apt_sources;
mod config_text;
mod deb822;
mod dnf;
mod dnf_listings;
mod locks;
mod rpm;
mod rpm_architectures;
pub mod yum_repos;
pub mod zypper;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_host::{Command, Host, HostResult, View};
use natron_value::{Map, Value};

pub use apt::{Apt, add_ppa};
pub use config_text::{FileUpdate, RepositoryFiles};
pub use dnf::Dnf;
pub use locks::{LockFile, when_unlocked};
pub use rpm::Rpm;
pub use zypper::Zypper;

/// Versions by package. A package of a foreign architecture has that in its name, and rpm can hold several versions.
pub type PackageVersions = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default)]
pub struct PackageInventory {
    pub installed: PackageVersions,
    /// Packages whose installation or removal stopped halfway.
    pub broken: PackageVersions,
    /// Removed packages whose configuration files remain.
    pub leftovers: PackageVersions,
}

impl PackageInventory {
    /// Every package of which the host has anything.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.installed.keys().chain(self.broken.keys()).chain(self.leftovers.keys())
    }
}

/// What the repositories have of one package.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AvailableVersions {
    pub versions: Vec<String>,
    /// The version that the package manager would pick, where that need not be the newest.
    pub candidate: Option<String>,
    /// dnf and zypper: the priority of the best repository that has each version. The lowest number wins, whatever the version.
    pub priorities: BTreeMap<String, i32>,
    /// dnf and zypper: the ids of the repositories that have each version.
    pub repositories: BTreeMap<String, Vec<String>>,
}

/// What upgrading brings of one package.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AvailableUpgrade {
    pub version: String,
    /// The installed packages of other names that it obsoletes.
    pub replaces: Vec<String>,
}

/// An installed package that takes the place of one with another name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obsoleter {
    pub name: String,
    /// The versions that it obsoletes, such as `< 2.0`. `None` stands for all.
    pub versions: Option<String>,
}

/// A package as it is handed to the package manager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PackageSpec {
    Named { name: String, version: Option<String> },
    File(PathBuf),
}

#[derive(Clone, Copy, Debug)]
pub enum PackageTransaction<'a> {
    /// Installs, upgrades or downgrades.
    Install(&'a [PackageSpec]),
    Reinstall(&'a [PackageSpec]),
    Remove(&'a [PackageSpec]),
    Purge(&'a [PackageSpec]),
    /// Everything, if there is no item.
    Upgrade(&'a [PackageSpec]),
    Autoremove {
        purge: bool,
    },
}

/// How to run the package manager. Each provider reads the settings that it has a meaning for.
#[derive(Clone, Debug, Default)]
pub struct ManagerOptions {
    pub from_repo: Option<String>,
    pub enable_repos: Vec<String>,
    pub disable_repos: Vec<String>,
    pub disable_excludes: Option<String>,
    pub settings: Vec<String>,
    pub skip_verify: bool,
    pub recommends: Option<bool>,
    pub only_upgrade: bool,
    pub download_only: bool,
    pub force_yes: bool,
    pub allow_downgrades: bool,
    pub new_conffiles: bool,
    pub dist_upgrade: bool,
    /// Package lists younger than this are not fetched again.
    pub cache_valid_time: Option<Duration>,
    /// A refresh fails on a repository that cannot be reached, instead of keeping its old list.
    pub strict_refresh: bool,
    /// zypper: a refresh fetches and rebuilds even the lists that look current.
    pub forced_refresh: bool,
    /// zypper: a refresh trusts the keys that the repositories offer.
    pub imports_keys: bool,
    /// zypper: the only repositories that a refresh is for.
    pub refreshed_repos: Vec<String>,
    /// zypper: a distribution upgrade keeps each package's vendor.
    pub keeps_vendor: bool,
    pub environment: Vec<(String, String)>,
    /// apt: held packages that the transaction may change. They are held again as it ends.
    pub held_targets: Vec<String>,
    /// Stays in the control group of Natron's own service.
    pub no_scope: bool,
}

/// A package manager. Names passed to it never count as options.
pub trait PackageProvider {
    /// Drops an architecture that goes without saying.
    fn normalise<'n>(&self, name: &'n str) -> &'n str;

    /// The files and folders that hold the definitions of repositories.
    fn repository_paths(&self) -> &'static [&'static str];

    fn inventory(&self, view: &View) -> HostResult<PackageInventory>;

    /// Fetches the package lists and reports on it. They are a cache, so a dry run may do this too.
    fn refresh(&self, view: &View, options: &ManagerOptions) -> HostResult<Value>;

    /// Leaves out the names that no repository has as a real package.
    fn offers(
        &self,
        view: &View,
        names: &[&str],
        options: &ManagerOptions,
    ) -> HostResult<BTreeMap<String, AvailableVersions>>;

    /// Whether the package manager could make something of a name that is no real package, such as a virtual one.
    fn can_resolve(&self, view: &View, name: &str, options: &ManagerOptions) -> HostResult<bool>;

    /// The installed packages that provide a virtual package or a capability.
    fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>>;

    /// dnf and zypper: patterns for the ids of repositories, each with a priority. The first that matches counts.
    fn priorities(&self, _view: &View, _options: &ManagerOptions) -> HostResult<Vec<(String, i32)>> {
        Ok(Vec::new())
    }

    /// dnf and zypper: the installed packages that obsolete a name.
    fn obsoleters_of(&self, _view: &View, _name: &str) -> HostResult<Vec<Obsoleter>> {
        Ok(Vec::new())
    }

    /// What an upgrade would bring, by package.
    fn upgrades(&self, view: &View, options: &ManagerOptions) -> HostResult<BTreeMap<String, AvailableUpgrade>>;

    /// The name and the version of the package in a file.
    fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)>;

    /// Waits while another program holds the package database.
    fn apply(&self, host: &Host, transaction: PackageTransaction, options: &ManagerOptions) -> HostResult<()>;

    /// Removes these and no others. It fails if a package that stays needs one of them.
    fn remove_alone(&self, host: &Host, names: &[String]) -> HostResult<()> {
        let command = launcher(host, "rpm", &ManagerOptions::default()).args(["--erase", "--"]).args(names);
        when_unlocked(&rpm::LOCKS, || host.run(&command)).map(drop)
    }

    fn holds(&self, view: &View) -> HostResult<BTreeSet<String>>;

    fn set_hold(&self, host: &Host, name: &str, hold: bool) -> HostResult<()>;

    fn owner(&self, view: &View, path: &str) -> HostResult<Option<String>>;

    fn files(&self, view: &View, name: &str) -> HostResult<Vec<String>>;

    /// Details of installed packages, by name. Of all, if there is no name.
    fn describe(&self, view: &View, names: &[&str]) -> HostResult<Map>;
}

/// Separators for the query formats of dpkg and rpm, which no field contains.
const FIELD: char = '\x1f';
const RECORD: char = '\x1e';

/// A format that prints `fields`, each of which is a key and the tool's placeholder.
fn query_format(fields: &[(&str, &str)]) -> String {
    fields.iter().map(|(_, placeholder)| format!("{placeholder}{FIELD}")).chain([RECORD.into()]).collect()
}

/// Reads what [`query_format`] prints, without the fields that are empty.
fn query_records<'a>(output: &'a str, fields: &'a [(&str, &str)]) -> impl Iterator<Item = Map> + 'a {
    output.split_terminator(RECORD).map(|record| {
        let pairs = fields.iter().map(|(key, _)| *key).zip(record.split(FIELD));
        pairs.filter(|(_, value)| !matches!(*value, "" | "(none)")).collect()
    })
}

/// The command for a transaction, which has to outlive the minion if it upgrades that.
fn launcher(view: &View, program: &str, options: &ManagerOptions) -> Command {
    let command = if options.no_scope { Command::tool(program) } else { crate::service::scoped_tool(view, program) };
    command.envs(options.environment.clone())
}
