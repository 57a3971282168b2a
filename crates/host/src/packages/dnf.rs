//! dnf and rpm.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use natron_value::{Map, Value};

use super::{Inventory, Item, Offer, Options, Provider, Transaction, Versions, launcher, query_format, query_records};
use crate::{Command, Host, HostError, HostResult, View};

/// Understood by rpm and by `dnf repoquery`.
const IDENTITY: &str = "%{name} %{epoch} %{version} %{release} %{arch}\n";
const ARCHITECTURES: [&str; 10] =
    ["x86_64", "i386", "i486", "i586", "i686", "aarch64", "armv7hl", "ppc64le", "s390x", "riscv64"];
const DETAILS: [(&str, &str); 17] = [
    ("name", "%{name}"),
    ("epoch", "%{epoch}"),
    ("version", "%{version}"),
    ("release", "%{release}"),
    ("arch", "%{arch}"),
    ("vendor", "%{vendor}"),
    ("group", "%{group}"),
    ("license", "%{license}"),
    ("packager", "%{packager}"),
    ("url", "%{url}"),
    ("size", "%{longsize}"),
    ("source", "%{sourcerpm}"),
    ("build_host", "%{buildhost}"),
    ("build_date", "%{buildtime}"),
    ("install_date", "%{installtime}"),
    ("summary", "%{summary}"),
    ("description", "%{description}"),
];

pub struct Dnf {
    /// The machine's own, such as `x86_64`.
    pub architecture: String,
}

/// The names in the versionlock plugin's list.
struct Locks(BTreeSet<String>);

impl Dnf {
    /// Reads lines of [`IDENTITY`].
    fn parse_versions(&self, listing: &str) -> Versions {
        let mut found = Versions::new();
        for line in listing.lines() {
            let [name, epoch, version, release, arch] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let epoch = if matches!(epoch, "(none)" | "0") { String::new() } else { format!("{epoch}:") };
            let versions = found.entry(self.normalise(&format!("{name}.{arch}")).to_owned()).or_default();
            versions.push(format!("{epoch}{version}-{release}"));
        }
        found
    }

    fn repoquery(&self, view: &View, filter: &[&str], names: &[&str], options: &Options) -> HostResult<Versions> {
        let command = quiet_dnf(options).args(["repoquery", "--queryformat", IDENTITY]).args(filter);
        Ok(self.parse_versions(&view.query(&command.args(checked_names(names)?))?.checked()?))
    }
}

impl Provider for Dnf {
    fn normalise<'n>(&self, name: &'n str) -> &'n str {
        let is_implied = |suffix: &str| suffix == "noarch" || suffix == self.architecture;
        name.rsplit_once('.').filter(|(_, suffix)| is_implied(suffix)).map_or(name, |(bare, _)| bare)
    }

    fn repository_folder(&self) -> &'static Path {
        Path::new(super::yum_repos::FOLDER)
    }

    fn inventory(&self, view: &View) -> HostResult<Inventory> {
        let listing = view.query_tool("rpm", &["-qa", "--nodigest", "--nosignature", "--queryformat", IDENTITY])?;
        Ok(Inventory { installed: self.parse_versions(&listing), ..Inventory::default() })
    }

    /// `True` if there are upgrades, and otherwise `None`.
    fn refresh(&self, view: &View, options: &Options) -> HostResult<Value> {
        const UPGRADES_AVAILABLE: i32 = 100;
        view.query(&quiet_dnf(options).args(["clean", "expire-cache"]))?;
        let check = view.query(&quiet_dnf(options).arg("check-update"))?;
        if check.code == UPGRADES_AVAILABLE { Ok(true.into()) } else { check.checked().map(|_| Value::Null) }
    }

    fn offers(&self, view: &View, names: &[&str], options: &Options) -> HostResult<BTreeMap<String, Offer>> {
        let found = self.repoquery(view, &["--available"], names, options)?;
        Ok(found.into_iter().map(|(name, versions)| (name, Offer { versions, candidate: None })).collect())
    }

    fn can_resolve(&self, view: &View, name: &str, options: &Options) -> HostResult<bool> {
        Ok(!self.repoquery(view, &["--available", "--whatprovides"], &[name], options)?.is_empty())
    }

    fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        let command = Command::tool("rpm").args(["-q", "--queryformat", IDENTITY, "--whatprovides", "--", name]);
        let answer = view.query(&command)?;
        Ok(if answer.success() { self.parse_versions(&answer.stdout).into_keys().collect() } else { Vec::new() })
    }

    fn upgrades(&self, view: &View, options: &Options) -> HostResult<BTreeMap<String, String>> {
        let held = self.holds(view)?;
        let found = self.repoquery(view, &["--upgrades", "--latest-limit=1"], &[], options)?;
        let free = found.into_iter().filter(|(name, _)| !held.contains(name));
        Ok(free.filter_map(|(name, mut versions)| Some((name, versions.pop()?))).collect())
    }

    fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)> {
        let command = Command::tool("rpm").args(["-qp", "--nosignature", "--queryformat", IDENTITY, "--"]).arg(file);
        let found = self.parse_versions(&view.query(&command)?.checked()?).pop_first();
        let identity = found.and_then(|(name, mut versions)| Some((name, versions.pop()?)));
        identity.ok_or_else(|| HostError::other(format!("{}: not an rpm package", file.display())))
    }

    fn apply(&self, host: &Host, transaction: Transaction, options: &Options) -> HostResult<()> {
        let (verb, items): (&[&str], &[Item]) = match transaction {
            Transaction::Install(items) => (&["install", "--best", "--allowerasing"], items),
            Transaction::Reinstall(items) => (&["reinstall"], items),
            Transaction::Remove(items) | Transaction::Purge(items) => (&["remove"], items),
            Transaction::Upgrade(items) => (&["upgrade"], items),
            Transaction::Autoremove { .. } => (&["autoremove"], &[]),
        };
        let flags = [(options.skip_verify, "--nogpgcheck"), (options.download_only, "--downloadonly")];
        let flags = flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag));
        let arguments: Vec<_> = items.iter().map(argument).collect();
        let command = launcher(host, "dnf", options).arg("-y").args(repository_flags(options)).args(verb).args(flags);
        host.run(&command.args(checked_names(&arguments)?).merge_stderr(true))?.checked().map(drop)
    }

    fn holds(&self, view: &View) -> HostResult<BTreeSet<String>> {
        let locks = view.cached(|| {
            let answer =
                view.query(&Command::tool("dnf").args(["--quiet", "--disablerepo=*", "versionlock", "list"]))?;
            let no_plugin = answer.stderr.contains("No such command");
            Ok::<_, HostError>(Locks(if no_plugin { BTreeSet::new() } else { parse_locks(&answer.checked()?) }))
        })?;
        Ok(locks.0.clone())
    }

    fn set_hold(&self, host: &Host, name: &str, hold: bool) -> HostResult<()> {
        let command = Command::tool("dnf").args(["-y", "versionlock", if hold { "add" } else { "delete" }]);
        host.run(&command.args(checked_names(&[name])?))?.checked().map(drop)
    }

    fn owner(&self, view: &View, path: &str) -> HostResult<Option<String>> {
        let answer = view.query(&Command::tool("rpm").args(["-qf", "--queryformat", "%{name}\n", "--", path]))?;
        Ok(answer.stdout.lines().next().filter(|_| answer.success()).map(str::to_owned))
    }

    fn files(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        let listing = view.query_tool("rpm", &["-ql", "--", name])?;
        Ok(listing.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect())
    }

    fn describe(&self, view: &View, names: &[&str]) -> HostResult<Map> {
        let command = Command::tool("rpm").arg(if names.is_empty() { "-qa" } else { "-q" }).arg("--queryformat");
        let output = view.query(&command.arg(query_format(&DETAILS)).arg("--").args(names))?.checked()?;
        Ok(query_records(&output, &DETAILS)
            .filter_map(|mut details| Some((details.remove("name")?, details)))
            .collect())
    }
}

fn quiet_dnf(options: &Options) -> Command {
    Command::tool("dnf").envs(options.environment.clone()).args(["--quiet", "-y"]).args(repository_flags(options))
}

fn repository_flags(options: &Options) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(only) = &options.from_repo {
        flags.extend(["--disablerepo=*".to_owned(), format!("--enablerepo={only}")]);
    } else {
        flags.extend(options.disable_repos.iter().map(|repo| format!("--disablerepo={repo}")));
        flags.extend(options.enable_repos.iter().map(|repo| format!("--enablerepo={repo}")));
    }
    flags.extend(options.disable_excludes.iter().map(|scope| format!("--disableexcludes={scope}")));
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

fn argument(item: &Item) -> OsString {
    match item {
        Item::Named { name, version: Some(version) } => match name.rsplit_once('.') {
            Some((bare, arch)) if ARCHITECTURES.contains(&arch) => format!("{bare}-{version}.{arch}").into(),
            _ => format!("{name}-{version}").into(),
        },
        Item::Named { name, version: None } => name.into(),
        Item::File(path) => path.into(),
    }
}

/// dnf 4 prints `name-0:1.0-1.*`, and dnf 5 `Package name: name`.
fn parse_locks(listing: &str) -> BTreeSet<String> {
    let name = |line: &str| {
        let is_entry = !line.contains(' ') && !line.starts_with(['#', '!']);
        let from_entry = || line.rsplitn(3, '-').nth(2).filter(|_| is_entry);
        line.strip_prefix("Package name: ").or_else(from_entry).map(str::to_owned)
    };
    listing.lines().filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_architectures_and_epochs_are_spelled_out() {
        let found = Dnf { architecture: "x86_64".into() }
            .parse_versions("python3.11 (none) 3.11.2 1.el9 x86_64\n\nglibc 0 2.34 6 i686\nvim 2 8.2 20 noarch\n");
        let shown: Vec<_> = found.iter().map(|(name, versions)| format!("{name} {}", versions.concat())).collect();
        assert_eq!(shown, ["glibc.i686 2.34-6", "python3.11 3.11.2-1.el9", "vim 2:8.2-20"]);
        let item = Item::Named { name: "glibc.i686".into(), version: Some("2.34-6".into()) };
        assert_eq!(argument(&item), "glibc-2.34-6.i686");
    }

    #[test]
    fn locks_of_both_generations_are_read() {
        let listing =
            "demo-app-0:1.0-1.el9.*\n!excluded-0:1-1.*\n# Added on 2024-01-02\nPackage name: vim\nevr = 9-1\n";
        assert_eq!(parse_locks(listing), ["demo-app", "vim"].map(String::from).into());
    }
}
