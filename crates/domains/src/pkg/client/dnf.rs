//! dnf.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use natron_host::{Command, Host, HostError, HostResult, View};
use natron_value::{Map, Value};

use super::locks::{LockFile, when_unlocked};
use super::rpm::{self, IDENTITY, Rpm};
use super::rpm_architectures::is_architecture;
use super::{
    AvailableUpgrade, AvailableVersions, ManagerOptions, Obsoleter, PackageInventory, PackageProvider, PackageSpec,
    PackageTransaction, RepositoryFiles, dnf_listings, launcher, yum_repos,
};

/// dnf 4 waits for its own locks unless its config says otherwise.
const WAIT_FOR_LOCKS: &str = "--setopt=exit_on_lock=False";
/// No dnf waits for rpm's locks, and some releases of dnf 5 do not for their own.
const LOCKS: [LockFile; 3] = [rpm::LOCKS[0], rpm::LOCKS[1], LockFile::Fcntl("/run/dnf/rpmtransaction.lock")];
/// dnf 5 does not know `all`, and its own `*` would lift every hold too. So the repositories' lists are emptied.
const NO_EXCLUDES: [&str; 3] =
    ["--setopt=disable_excludes=all,main", "--setopt=*.excludepkgs=", "--setopt=*.includepkgs="];
pub struct Dnf(pub Rpm);

/// The names in the versionlock plugin's list.
struct VersionLocks(BTreeSet<String>);

impl Dnf {
    /// dnf 5's `install` leaves an installed package as it is, unless a version is named.
    fn install_or_upgrade(&self, host: &Host, items: &[PackageSpec], options: &ManagerOptions) -> HostResult<()> {
        let installed = self.0.installed(host)?;
        let is_upgrade = |item: &PackageSpec| matches!(item, PackageSpec::Named { name, version: None } if installed.contains_key(name));
        let (to_upgrade, to_install): (Vec<_>, Vec<_>) = items.iter().cloned().partition(is_upgrade);
        // Upgrades go last, since they may bring a package that obsoletes one of the new ones.
        for (verb, items) in [("install", to_install), ("upgrade", to_upgrade)] {
            if !items.is_empty() {
                transact(host, &[verb, "--best", "--allowerasing"], &items, options)?;
            }
        }
        Ok(())
    }
}

impl PackageProvider for Dnf {
    fn normalise<'n>(&self, name: &'n str) -> &'n str {
        self.0.normalise(name)
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &yum_repos::DEFAULT_PATHS
    }

    fn inventory(&self, view: &View) -> HostResult<PackageInventory> {
        Ok(PackageInventory { installed: self.0.installed(view)?, ..PackageInventory::default() })
    }

    /// `True` if there are upgrades, and otherwise `None`.
    fn refresh(&self, view: &View, options: &ManagerOptions) -> HostResult<Value> {
        Ok(check_update(view, quiet_dnf(options).arg("--refresh"))?.map_or(Value::Null, |_| true.into()))
    }

    /// `repoquery` heeds excludes, but not priorities.
    fn offers(
        &self,
        view: &View,
        names: &[&str],
        options: &ManagerOptions,
    ) -> HostResult<BTreeMap<String, AvailableVersions>> {
        let listing = repoquery(view, &[], names, options)?;
        let mut offers: BTreeMap<String, AvailableVersions> = BTreeMap::new();
        for (repository, identity) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let Some((name, version)) = self.0.parse_identity(identity) else { continue };
            let offer = offers.entry(name).or_default();
            offer.repositories.entry(version.clone()).or_default().push(repository.to_owned());
            offer.versions.push(version);
        }
        Ok(offers)
    }

    fn priorities(&self, view: &View, options: &ManagerOptions) -> HostResult<Vec<(String, i32)>> {
        if is_dnf5(view) {
            let dump = view.query(&quiet_dnf(options).arg("--dump-repo-config=*"))?.checked()?;
            Ok(dnf_listings::priorities(&dump))
        } else {
            // Only a plugin of dnf 4 can print its settings.
            yum_repos::priorities(&RepositoryFiles::OnHost(view), &options.settings)
        }
    }

    fn can_resolve(&self, view: &View, name: &str, options: &ManagerOptions) -> HostResult<bool> {
        Ok(!repoquery(view, &["--whatprovides"], &[name], options)?.trim().is_empty())
    }

    fn obsoleters_of(&self, view: &View, name: &str) -> HostResult<Vec<Obsoleter>> {
        self.0.obsoleters_of(view, name)
    }

    fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        self.0.providers_of(view, name)
    }

    /// `check-update` heeds priorities, excludes and holds. Which packages get replaced, only dnf's solver knows.
    fn upgrades(&self, view: &View, options: &ManagerOptions) -> HostResult<BTreeMap<String, AvailableUpgrade>> {
        let mut upgrades = BTreeMap::new();
        for package in dnf_listings::updates(&check_update(view, quiet_dnf(options))?.unwrap_or_default()) {
            let upgrade = AvailableUpgrade { version: package.version, replaces: Vec::new() };
            upgrades.insert(self.normalise(&package.name).to_owned(), upgrade);
        }

        // Declining counts as a failure, so the exit code says nothing.
        let declined = dnf(options).args(["--assumeno", "upgrade"]);
        for (new, old) in dnf_listings::replacements(&view.query(&declined)?.stdout) {
            let new_name = self.normalise(&new.name);
            let old_name = self.normalise(&old.name);
            if new_name != old_name {
                upgrades.remove(old_name);
                let upgrade = upgrades.entry(new_name.to_owned()).or_default();
                upgrade.version = new.version;
                upgrade.replaces.push(old_name.to_owned());
            }
        }
        Ok(upgrades)
    }

    fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)> {
        self.0.identify(view, file)
    }

    fn apply(&self, host: &Host, transaction: PackageTransaction, options: &ManagerOptions) -> HostResult<()> {
        match transaction {
            PackageTransaction::Install(items) => self.install_or_upgrade(host, items, options),
            PackageTransaction::Reinstall(items) => transact(host, &["reinstall"], items, options),
            PackageTransaction::Remove(items) | PackageTransaction::Purge(items) => {
                transact(host, &["remove"], items, options)
            }
            PackageTransaction::Upgrade(items) => transact(host, &["upgrade"], items, options),
            PackageTransaction::Autoremove { .. } => transact(host, &["autoremove"], &[], options),
        }
    }

    fn holds(&self, view: &View) -> HostResult<BTreeSet<String>> {
        let held = view.cached(|| {
            let answer = view.query(&quiet_dnf(&ManagerOptions::default()).args([
                without_repositories(view),
                "versionlock",
                "list",
            ]))?;
            let no_plugin = answer.stderr.contains("No such command");
            let listing = if no_plugin { String::new() } else { answer.checked()? };
            Ok::<_, HostError>(VersionLocks(dnf_listings::held_names(&listing)))
        })?;
        Ok(held.0.clone())
    }

    fn set_hold(&self, host: &Host, name: &str, hold: bool) -> HostResult<()> {
        // A repository that is down must not keep an installed package from being held again.
        let needs_repositories = hold && !self.0.installed(host)?.contains_key(name);
        let command = dnf(&ManagerOptions::default()).args((!needs_repositories).then(|| without_repositories(host)));
        let command = command.args(["-y", "versionlock", if hold { "add" } else { "delete" }]);
        host.run(&command.args(checked_names(&[name])?))?.checked().map(drop)
    }

    fn owner(&self, view: &View, path: &str) -> HostResult<Option<String>> {
        self.0.owner(view, path)
    }

    fn files(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        self.0.files(view, name)
    }

    fn describe(&self, view: &View, names: &[&str]) -> HostResult<Map> {
        self.0.describe(view, names)
    }
}

fn is_dnf5(view: &View) -> bool {
    let program = view.which("dnf").and_then(|path| view.real_path(path).ok());
    program.is_some_and(|path| path.ends_with("dnf5"))
}

/// The flag that keeps dnf from loading repositories. dnf 5 refuses to disable `*` on a host that has none.
fn without_repositories(view: &View) -> &'static str {
    if is_dnf5(view) { "--setopt=reposdir=/nonexistent" } else { "--disablerepo=*" }
}

fn dnf(options: &ManagerOptions) -> Command {
    Command::tool("dnf").envs(options.environment.clone()).args(common_flags(options))
}

fn quiet_dnf(options: &ManagerOptions) -> Command {
    dnf(options).args(["--quiet", "-y"])
}

/// A line for each package on offer: the id of its repository, and its [`IDENTITY`].
fn repoquery(view: &View, filter: &[&str], names: &[&str], options: &ManagerOptions) -> HostResult<String> {
    let format = format!("%{{repoid}} {IDENTITY}");
    let command = quiet_dnf(options).args(["repoquery", "--available", "--queryformat", &format]).args(filter);
    view.query(&command.args(checked_names(names)?))?.checked()
}

/// dnf's list of upgrades, or `None` if it has none.
fn check_update(view: &View, dnf: Command) -> HostResult<Option<String>> {
    const UPGRADES_AVAILABLE: i32 = 100;
    let check = view.query(&dnf.arg("check-update"))?;
    if check.code == UPGRADES_AVAILABLE { Ok(Some(check.stdout)) } else { check.checked().map(|_| None) }
}

fn transact(host: &Host, verb: &[&str], items: &[PackageSpec], options: &ManagerOptions) -> HostResult<()> {
    let flags = [(options.skip_verify, "--nogpgcheck"), (options.download_only, "--downloadonly")];
    let flags = flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag));
    let arguments: Vec<_> = items.iter().map(argument).collect();
    let command = launcher(host, "dnf", options).arg("-y").args(common_flags(options)).args(verb).args(flags);
    let command = command.args(checked_names(&arguments)?).merge_stderr(true);
    when_unlocked(&LOCKS, || host.run(&command)).map(drop)
}

fn common_flags(options: &ManagerOptions) -> Vec<String> {
    let mut flags = vec![WAIT_FOR_LOCKS.to_owned(), "--setopt=color=never".to_owned()];
    if let Some(only) = &options.from_repo {
        flags.extend(["--disablerepo=*".to_owned(), format!("--enablerepo={only}")]);
    } else {
        flags.extend(options.disable_repos.iter().map(|repo| format!("--disablerepo={repo}")));
        flags.extend(options.enable_repos.iter().map(|repo| format!("--enablerepo={repo}")));
    }
    // dnf 5 has no `--disableexcludes`, only the setting.
    match options.disable_excludes.as_deref() {
        Some("all" | "*") => flags.extend(NO_EXCLUDES.map(str::to_owned)),
        Some(scope) => flags.push(format!("--setopt=disable_excludes={scope}")),
        None => {}
    }
    flags.extend(options.recommends.map(|wanted| format!("--setopt=install_weak_deps={wanted}")));
    flags.extend(options.settings.iter().map(|setting| format!("--setopt={setting}")));
    flags
}

/// Not every dnf understands `--`.
fn checked_names<N: AsRef<std::ffi::OsStr>>(names: &[N]) -> HostResult<&[N]> {
    match names.iter().map(|name| name.as_ref().to_string_lossy()).find(|name| name.starts_with('-')) {
        Some(name) => Err(HostError::other(format!("'{name}' is not the name of a package"))),
        None => Ok(names),
    }
}

fn argument(item: &PackageSpec) -> OsString {
    match item {
        PackageSpec::Named { name, version: Some(version) } => match name.rsplit_once('.') {
            Some((bare, arch)) if is_architecture(arch) => format!("{bare}-{version}.{arch}").into(),
            _ => format!("{name}-{version}").into(),
        },
        PackageSpec::Named { name, version: None } => name.into(),
        PackageSpec::File(path) => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_architectures_and_epochs_are_spelled_out() {
        let found = Rpm { architecture: "x86_64".into() }
            .parse_versions("python3.11 (none) 3.11.2 1.el9 x86_64\n\nglibc 0 2.34 6 i686\nvim 2 8.2 20 noarch\n");
        let shown: Vec<_> = found.iter().map(|(name, versions)| format!("{name} {}", versions.concat())).collect();
        assert_eq!(shown, ["glibc.i686 2.34-6", "python3.11 3.11.2-1.el9", "vim 2:8.2-20"]);
        let item = PackageSpec::Named { name: "glibc.i686".into(), version: Some("2.34-6".into()) };
        assert_eq!(argument(&item), "glibc-2.34-6.i686");
    }
}
