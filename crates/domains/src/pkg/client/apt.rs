//! apt and dpkg.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use natron_host::{Command, Host, HostError, HostResult, View};
use natron_value::{Map, Value};

use super::locks::{LockFile, when_unlocked};
use super::{
    AvailableUpgrade, AvailableVersions, ManagerOptions, PackageInventory, PackageProvider, PackageSpec,
    PackageTransaction, apt_sources, launcher, query_format, query_records,
};
use crate::debconf;

const UNATTENDED: [(&str, &str); 4] = [
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("UCF_FORCE_CONFFOLD", "1"),
];
const DPKG_LOCKS: [LockFile; 2] =
    [LockFile::Fcntl("/var/lib/dpkg/lock-frontend"), LockFile::Fcntl("/var/lib/dpkg/lock")];
const ARCHIVES_LOCK: LockFile = LockFile::Fcntl("/var/cache/apt/archives/lock");
const LISTS_LOCK: LockFile = LockFile::Fcntl("/var/lib/apt/lists/lock");
const LISTS: &str = "/var/lib/apt/lists";
const DETAILS: [(&str, &str); 12] = [
    ("name", "${Package}"),
    ("status", "${db:Status-Status}"),
    ("revision", "${binary:Revision}"),
    ("architecture", "${Architecture}"),
    ("packager", "${Maintainer}"),
    ("source", "${source:Package}"),
    ("version", "${Version}"),
    ("group", "${Section}"),
    ("vendor", "${Origin}"),
    ("url", "${Homepage}"),
    ("install_date", "${db-fsys:Last-Modified}"),
    ("description", "${Description}\n"),
];

pub struct Apt {
    /// The machine's own, such as `amd64`.
    pub architecture: String,
}

/// All that one `dpkg-query` tells.
#[derive(Default)]
struct DpkgDatabase {
    inventory: PackageInventory,
    held: BTreeSet<String>,
    providers: BTreeMap<String, Vec<String>>,
}

impl Apt {
    fn qualified(&self, name: &str, architecture: &str) -> String {
        self.normalise(&format!("{name}:{architecture}")).to_owned()
    }

    fn database(&self, view: &View) -> HostResult<std::sync::Arc<DpkgDatabase>> {
        const FORMAT: &str = "--showformat=${Status} ${Package} ${Architecture} ${Version} ${Provides}\n";
        view.cached(|| Ok(self.parse_database(&view.query_tool("dpkg-query", &[FORMAT, "--show"])?)))
    }

    fn parse_database(&self, listing: &str) -> DpkgDatabase {
        let mut database = DpkgDatabase::default();
        for line in listing.lines() {
            let fields: Vec<_> = line.splitn(7, ' ').collect();
            let [selection, _, status, name, architecture, version, provides] = fields[..] else { continue };
            let name = self.qualified(name, architecture);
            if selection == "hold" {
                database.held.insert(name.clone());
            }
            let group = match status {
                "not-installed" => continue,
                "config-files" => &mut database.inventory.leftovers,
                "installed" | "triggers-awaited" | "triggers-pending" => {
                    for provided in provides.split(',').filter_map(|entry| entry.split_whitespace().next()) {
                        database.providers.entry(provided.to_owned()).or_default().push(name.clone());
                    }
                    &mut database.inventory.installed
                }
                _ => &mut database.inventory.broken,
            };
            group.entry(name).or_default().push(version.to_owned());
        }
        database
    }
}

impl PackageProvider for Apt {
    fn normalise<'n>(&self, name: &'n str) -> &'n str {
        let is_implied = |suffix: &str| matches!(suffix, "" | "all" | "any") || suffix == self.architecture;
        name.rsplit_once(':').filter(|(_, suffix)| is_implied(suffix)).map_or(name, |(bare, _)| bare)
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &[apt_sources::MAIN_FILE, apt_sources::FOLDER]
    }

    fn inventory(&self, view: &View) -> HostResult<PackageInventory> {
        Ok(self.database(view)?.inventory.clone())
    }

    fn refresh(&self, view: &View, options: &ManagerOptions) -> HostResult<Value> {
        let age = || {
            let modified = std::fs::metadata(LISTS).and_then(|lists| lists.modified()).ok()?;
            modified.elapsed().ok()
        };
        if options.cache_valid_time.is_some_and(|valid| age().is_some_and(|age| age < valid)) {
            return Ok(Map::new().into());
        }
        let command = Command::tool("apt-get").args(["-q", "update"]).envs(options.environment.clone());
        let command = command.args(options.strict_refresh.then_some("-oAPT::Update::Error-Mode=any"));
        Ok(parse_update(&when_unlocked(&[LISTS_LOCK], || view.query(&command))?).into())
    }

    fn offers(
        &self,
        view: &View,
        names: &[&str],
        options: &ManagerOptions,
    ) -> HostResult<BTreeMap<String, AvailableVersions>> {
        let command = Command::tool("apt-cache").args(default_release(options)).args(["-q", "policy", "--"]);
        Ok(parse_policy(&view.query(&command.args(names))?.checked()?))
    }

    fn can_resolve(&self, view: &View, name: &str, options: &ManagerOptions) -> HostResult<bool> {
        let command = Command::tool("apt-get").args(default_release(options));
        Ok(view.query(&command.args(["--just-print", "install", "--", name]))?.success())
    }

    fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        Ok(self.database(view)?.providers.get(name).cloned().unwrap_or_default())
    }

    fn upgrades(&self, view: &View, options: &ManagerOptions) -> HostResult<BTreeMap<String, AvailableUpgrade>> {
        let command = Command::tool("apt-get").args(default_release(options)).arg("--just-print");
        let plan = view.query(&command.arg(upgrade_verb(options)))?.checked()?;
        let steps = plan.lines().filter_map(|line| line.strip_prefix("Conf ")?.split_once(" ("));
        let upgrade = |(name, rest): (&str, &str)| {
            let version = rest.split_whitespace().next()?.to_owned();
            Some((name.to_owned(), AvailableUpgrade { version, replaces: Vec::new() }))
        };
        Ok(steps.filter_map(upgrade).collect())
    }

    fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)> {
        let command = Command::tool("dpkg-deb").args(["--showformat=${Package} ${Architecture} ${Version}", "--show"]);
        let output = view.query(&command.arg("--").arg(file))?.checked()?;
        match output.split_whitespace().collect::<Vec<_>>()[..] {
            [name, architecture, version] => Ok((self.qualified(name, architecture), version.to_owned())),
            _ => Err(HostError::other(format!("{}: the package has no name, architecture or version", file.display()))),
        }
    }

    fn apply(&self, host: &Host, transaction: PackageTransaction, options: &ManagerOptions) -> HostResult<()> {
        let (verb, items): (&[&str], &[PackageSpec]) = match transaction {
            PackageTransaction::Install(items) if items.iter().any(names_a_version) => {
                (&["install", "--allow-downgrades"], items)
            }
            PackageTransaction::Install(items) => (&["install"], items),
            PackageTransaction::Reinstall(items) => (&["install", "--reinstall"], items),
            PackageTransaction::Remove(items) => (&["remove"], items),
            PackageTransaction::Purge(items) => (&["purge"], items),
            PackageTransaction::Upgrade([]) => (&[upgrade_verb(options)], &[]),
            PackageTransaction::Upgrade(items) => (&["install", "--only-upgrade"], items),
            PackageTransaction::Autoremove { purge: false } => (&["autoremove"], &[]),
            PackageTransaction::Autoremove { purge: true } => (&["autoremove", "--purge"], &[]),
        };
        let command = launcher(host, "apt-get", options).envs(UNATTENDED).args(["-q", "-y"]).args(flags(options));
        let command = command.args(default_release(options)).args(hold_flags(&options.held_targets)?);
        let command = command.args(verb).arg("--").args(items.iter().map(argument));
        // The scripts of packages use debconf.
        let locks = [&DPKG_LOCKS[..], &[ARCHIVES_LOCK], &debconf::LOCKS].concat();
        when_unlocked(&locks, || host.run(&command)).map(drop)
    }

    fn remove_alone(&self, host: &Host, names: &[String]) -> HostResult<()> {
        let dpkg = launcher(host, "dpkg", &ManagerOptions::default()).envs(UNATTENDED);
        let command = dpkg.args(["--remove", "--"]).args(names);
        when_unlocked(&[&DPKG_LOCKS[..], &debconf::LOCKS].concat(), || host.run(&command)).map(drop)
    }

    fn holds(&self, view: &View) -> HostResult<BTreeSet<String>> {
        Ok(self.database(view)?.held.clone())
    }

    fn set_hold(&self, host: &Host, name: &str, hold: bool) -> HostResult<()> {
        let selection = format!("{name} {}\n", if hold { "hold" } else { "install" });
        let command = Command::tool("dpkg").arg("--set-selections").stdin(selection);
        when_unlocked(&DPKG_LOCKS, || host.run(&command)).map(drop)
    }

    fn owner(&self, view: &View, path: &str) -> HostResult<Option<String>> {
        const NOT_FOUND: i32 = 1;
        let answer = view.query(&Command::tool("dpkg-query").args(["--search", "--", path]))?;
        if answer.code == NOT_FOUND {
            return Ok(None);
        }
        let found = answer.checked()?;
        let line = found.lines().find(|line| !line.contains("diversion "));
        Ok(line.and_then(|line| line.split_once(':')).map(|(names, _)| names.to_owned()))
    }

    fn files(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        Ok(view.query_tool("dpkg-query", &["--listfiles", "--", name])?.lines().map(str::to_owned).collect())
    }

    fn describe(&self, view: &View, names: &[&str]) -> HostResult<Map> {
        let command = Command::tool("dpkg-query").arg("--showformat").arg(query_format(&DETAILS));
        let output = view.query(&command.args(["--show", "--"]).args(names))?.checked()?;
        let mut described = Map::new();
        for mut details in query_records(&output, &DETAILS) {
            let name = details.get_str("name").unwrap_or_default().to_owned();
            if details.remove("status") == Some("installed".into()) {
                if let Some(licences) = licences(view, &name) {
                    details.insert("license", licences);
                }
                described.insert(name, details);
            }
        }
        Ok(described)
    }
}

/// Adds one of Ubuntu's Launchpad archives, given as `owner/name`, and fetches its lists.
pub fn add_ppa(host: &Host, archive: &str) -> HostResult<()> {
    let command = Command::tool("add-apt-repository").arg("-y").arg(format!("ppa:{archive}"));
    when_unlocked(&[LISTS_LOCK], || host.run(&command)).map(drop)
}

/// Lets apt change the held packages that it is asked for by name. It still leaves all other held ones alone.
///
/// dpkg drops a hold as it unpacks the package. apt runs the hook before it lets go of dpkg's lock, even after a
/// failure, so no other program finds the package unheld.
fn hold_flags(held: &[String]) -> HostResult<Vec<String>> {
    if held.is_empty() {
        return Ok(Vec::new());
    }
    let names =
        shlex::try_join(held.iter().map(String::as_str)).map_err(|error| HostError::other(error.to_string()))?;
    let hook = format!(r"printf '%s hold\n' {names} | dpkg --set-selections");
    Ok(vec!["--allow-change-held-packages".to_owned(), format!("-oDPkg::Post-Invoke::={hook}")])
}

fn flags(options: &ManagerOptions) -> impl Iterator<Item = &'static str> {
    let flags = [
        (options.new_conffiles, "-oDPkg::Options::=--force-confnew"),
        (!options.new_conffiles, "-oDPkg::Options::=--force-confold"),
        (!options.new_conffiles, "-oDPkg::Options::=--force-confdef"),
        (options.recommends == Some(true), "--install-recommends"),
        (options.recommends == Some(false), "--no-install-recommends"),
        (options.only_upgrade, "--only-upgrade"),
        (options.download_only, "--download-only"),
        (options.skip_verify, "--allow-unauthenticated"),
        (options.allow_downgrades, "--allow-downgrades"),
        (options.force_yes, "--force-yes"),
    ];
    flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag))
}

fn default_release(options: &ManagerOptions) -> Option<String> {
    options.from_repo.as_ref().map(|release| format!("-oAPT::Default-Release={release}"))
}

fn upgrade_verb(options: &ManagerOptions) -> &'static str {
    if options.dist_upgrade { "dist-upgrade" } else { "upgrade" }
}

fn names_a_version(item: &PackageSpec) -> bool {
    !matches!(item, PackageSpec::Named { version: None, .. })
}

fn argument(item: &PackageSpec) -> OsString {
    match item {
        PackageSpec::Named { name, version: Some(version) } => format!("{name}={version}").into(),
        PackageSpec::Named { name, version: None } => name.into(),
        PackageSpec::File(path) => path.into(),
    }
}

/// Each index with `True` if it was fetched, `None` if it was current and `False` if it was not to be had.
fn parse_update(log: &str) -> Map {
    let entry = |line: &str| {
        let (tag, index) = line.split_once(' ')?;
        let fetched = match tag.split(':').next()? {
            "Get" => Some(true),
            "Hit" => None,
            "Ign" | "Err" => Some(false),
            _ => return None,
        };
        let without_size = index.rsplit_once(" [").filter(|(_, size)| size.ends_with("B]"));
        Some((without_size.map_or(index, |(index, _)| index).to_owned(), fetched))
    };
    log.lines().filter_map(entry).collect()
}

fn parse_policy(policy: &str) -> BTreeMap<String, AvailableVersions> {
    let mut offers: Vec<(String, AvailableVersions)> = Vec::new();
    for line in policy.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            offers.push((name.to_owned(), AvailableVersions::default()));
        } else if let Some((_, offer)) = offers.last_mut() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Candidate:", version] if version != "(none)" => offer.candidate = Some(version.to_owned()),
                [version, priority] | ["***", version, priority, ..] | [version, priority, "(phased", ..]
                    if priority.parse::<i32>().is_ok() =>
                {
                    offer.versions.push(version.to_owned());
                }
                _ => {}
            }
        }
    }
    offers.into_iter().filter(|(_, offer)| !offer.versions.is_empty()).collect()
}

fn licences(view: &View, package: &str) -> Option<String> {
    let copyright = view.read(format!("/usr/share/doc/{package}/copyright")).ok()??;
    let copyright = String::from_utf8_lossy(&copyright);
    let names: BTreeSet<_> =
        copyright.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_configured_packages_count_as_installed() {
        let database = Apt { architecture: "arm64".into() }.parse_database(
            "hold ok installed mawk arm64 1.3 awk, editor (= 1)\n\
             install ok installed libc6 armhf 2.36 \n\
             install ok half-configured nginx all 1.22 httpd\n\
             deinstall ok config-files old all 1:2 \n\
             purge ok not-installed gone   \n",
        );
        let names = |versions: &super::super::PackageVersions| versions.keys().cloned().collect::<Vec<_>>().join(" ");
        let PackageInventory { installed, broken, leftovers } = &database.inventory;
        assert_eq!([installed, broken, leftovers].map(names), ["libc6:armhf mawk", "nginx", "old"]);
        assert_eq!(names(&database.providers), "awk editor");
        assert_eq!(database.held, ["mawk".to_owned()].into());
    }

    #[test]
    fn the_policy_gives_versions_and_the_candidate() {
        let offers = parse_policy(
            "awk:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n\
             vim:i386:\n  Installed: 2:9.0\n  Candidate: 2:9.0\n  Version table:\n     2:9.1 100 (phased 10%)\n        \
             100 file:/srv ./ Packages\n *** 2:9.0 500\n        100 /var/lib/dpkg/status\n     2:8 -1\n",
        );
        let versions = ["2:9.1", "2:9.0", "2:8"].map(String::from).into();
        let offer = AvailableVersions { versions, candidate: Some("2:9.0".into()), ..AvailableVersions::default() };
        assert_eq!(offers, [("vim:i386".into(), offer)].into());
    }
}
