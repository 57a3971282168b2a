//! zypper. A pattern counts as a package, under the name `pattern:NAME`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use natron_host::{Command, Host, HostError, HostResult, Output, View};
use natron_model::glob;
use natron_value::{Map, Value};
use percent_encoding::percent_decode_str;

use super::locks::when_unlocked;
use super::rpm::{self, Rpm, rpm_search};
use super::rpm_architectures::is_architecture;
use super::{
    AvailableUpgrade, AvailableVersions, ManagerOptions, Obsoleter, PackageInventory, PackageProvider, PackageSpec,
    PackageTransaction, launcher,
};

pub const REPOSITORY_FOLDER: &str = "/etc/zypp/repos.d";
pub const PATTERN: &str = "pattern:";
const LOCKS_FILE: &str = "/etc/zypp/locks";
/// Has zypper wait for its own lock as long as Natron waits for others.
const WAIT_FOR_LOCK: (&str, &str) = ("ZYPP_LOCK_TIMEOUT", "1800");
/// The repository that a search gives for an installed package which no repository has.
const NO_REPOSITORY: &str = "(System Packages)";

/// Exit codes that only inform: of pending patches, a due restart, or a repository that was passed over.
const INFORMATIVE_CODES: [i32; 5] = [100, 101, 102, 103, 106];
const NO_REPOSITORIES: i32 = 6;
const NOTHING_FOUND: i32 = 104;

pub struct Zypper(pub Rpm);

/// The attributes of an element of zypper's XML, in its order.
pub type Element = Map;

impl Zypper {
    /// Each installed pattern, with the package that stands for it.
    fn installed_patterns(&self, view: &View) -> HostResult<BTreeMap<String, String>> {
        const FORMAT: &str = "[%{providename} %{provideversion} %{=name}.%{=arch}\n]";
        let mut patterns = BTreeMap::new();
        for line in rpm_search(view, "--whatprovides", "pattern()", FORMAT)?.lines() {
            // A name that starts with a dot is an alias, or hidden.
            if let ["pattern()", name, package] = line.split(' ').collect::<Vec<_>>()[..]
                && !name.is_empty()
                && !name.starts_with('.')
            {
                let name = percent_decode_str(name).decode_utf8_lossy();
                patterns.insert(format!("{PATTERN}{name}"), self.0.normalise(package).to_owned());
            }
        }
        Ok(patterns)
    }

    fn remove(&self, host: &Host, items: &[PackageSpec], options: &ManagerOptions) -> HostResult<()> {
        let patterns = self.installed_patterns(host)?;
        let as_package = |item: &PackageSpec| match item {
            PackageSpec::Named { name, version } => {
                PackageSpec::Named { name: patterns.get(name).unwrap_or(name).clone(), version: version.clone() }
            }
            file => file.clone(),
        };
        transact(host, vec!["remove".to_owned()], &items.iter().map(as_package).collect::<Vec<_>>(), options)
    }
}

impl PackageProvider for Zypper {
    fn normalise<'n>(&self, name: &'n str) -> &'n str {
        self.0.normalise(name.strip_prefix("package:").unwrap_or(name))
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &[REPOSITORY_FOLDER]
    }

    fn inventory(&self, view: &View) -> HostResult<PackageInventory> {
        let mut installed = self.0.installed(view)?;
        installed.retain(|name, _| !name.starts_with("gpg-pubkey"));
        for (pattern, package) in self.installed_patterns(view)? {
            let versions = installed.get(&package).cloned().unwrap_or_default();
            installed.insert(pattern, versions);
        }
        Ok(PackageInventory { installed, ..PackageInventory::default() })
    }

    /// For the name of each repository, whether its list is new.
    fn refresh(&self, view: &View, options: &ManagerOptions) -> HostResult<Value> {
        let command = with_settings(Command::tool("zypper"), options)
            .args(options.imports_keys.then_some("--gpg-auto-import-keys"))
            .arg("refresh")
            .args(options.forced_refresh.then_some("--force"));
        let output = view.query(&command.arg("--").args(&options.refreshed_repos).merge_stderr(true))?;
        let mut lists = Map::new();
        for line in excusing(output, &[NO_REPOSITORIES]).checked()?.lines() {
            let is_new = line.starts_with("Building");
            if let Some(name) = line.split('\'').nth(1).filter(|_| is_new || line.contains("is up to date")) {
                let was_new = lists.get(name).is_some_and(Value::is_truthy);
                lists.insert(name, is_new || was_new);
            }
        }
        Ok(lists.into())
    }

    fn offers(
        &self,
        view: &View,
        names: &[&str],
        options: &ManagerOptions,
    ) -> HostResult<BTreeMap<String, AvailableVersions>> {
        let terms: Vec<_> = names.iter().map(|name| search_term(self.normalise(name))).collect::<HostResult<_>>()?;
        let mut flags = vec!["--details"];
        // An exact search knows no wildcards, and any other also finds parts of names.
        flags.extend((!terms.iter().any(|term| glob::is_pattern(term))).then_some("--match-exact"));
        let mut offers: BTreeMap<String, AvailableVersions> = BTreeMap::new();
        for found in search(view, &flags, &terms, options)? {
            let field = |name| found.get_str(name).unwrap_or_default();
            let name = match field("kind") {
                _ if field("repository") == NO_REPOSITORY => continue,
                "package" => self.normalise(&format!("{}.{}", field("name"), field("arch"))).to_owned(),
                "pattern" => format!("{PATTERN}{}", field("name")),
                _ => continue,
            };
            let is_meant = |asked: &&str| {
                asked.starts_with(PATTERN) == name.starts_with(PATTERN) && glob::matches(self.normalise(asked), &name)
            };
            if names.iter().any(is_meant) {
                let offer = offers.entry(name).or_default();
                let version = field("edition").to_owned();
                offer.repositories.entry(version.clone()).or_default().push(field("repository").to_owned());
                offer.versions.push(version);
            }
        }
        Ok(offers)
    }

    /// By the repositories' names and aliases alike, since zypper's settings say which of them a search shows.
    fn priorities(&self, view: &View, options: &ManagerOptions) -> HostResult<Vec<(String, i32)>> {
        let mut priorities = Vec::new();
        for repository in elements(view, &query(options).arg("repos"), "repo")? {
            let priority = repository.get_str("priority").and_then(|text| text.parse::<i32>().ok());
            for key in ["name", "alias"] {
                priorities.extend(repository.get_str(key).map(str::to_owned).zip(priority));
            }
        }
        Ok(priorities)
    }

    fn can_resolve(&self, view: &View, name: &str, options: &ManagerOptions) -> HostResult<bool> {
        Ok(!search(view, &["--provides", "--match-exact"], &[name], options)?.is_empty())
    }

    fn obsoleters_of(&self, view: &View, name: &str) -> HostResult<Vec<Obsoleter>> {
        self.0.obsoleters_of(view, name)
    }

    fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        self.0.providers_of(view, name)
    }

    /// `list-updates` heeds priorities, vendors and locks.
    fn upgrades(&self, view: &View, options: &ManagerOptions) -> HostResult<BTreeMap<String, AvailableUpgrade>> {
        let command = query(options).arg("list-updates").args(repository_flag("--repo", options));
        let mut upgrades = BTreeMap::new();
        for update in elements(view, &command, "update")? {
            let field = |name| update.get_str(name).unwrap_or_default();
            if field("kind") == "package" {
                let name = self.normalise(&format!("{}.{}", field("name"), field("arch"))).to_owned();
                upgrades.insert(name, AvailableUpgrade { version: field("edition").to_owned(), replaces: Vec::new() });
            }
        }
        Ok(upgrades)
    }

    fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)> {
        self.0.identify(view, file)
    }

    fn apply(&self, host: &Host, transaction: PackageTransaction, options: &ManagerOptions) -> HostResult<()> {
        let is_versioned = |item: &PackageSpec| !matches!(item, PackageSpec::Named { version: None, .. });
        let mut words = Vec::new();
        let mut repository_option = "--from";
        let items = match transaction {
            PackageTransaction::Remove(items) | PackageTransaction::Purge(items) => {
                return self.remove(host, items, options);
            }
            PackageTransaction::Autoremove { .. } => return Err(HostError::other("zypper has no autoremove")),
            // As in Salt, naming the repository lets a package change its vendor.
            PackageTransaction::Install(items) if options.from_repo.is_some() => {
                words.extend(["install", "--force", "--force-resolution"]);
                items
            }
            PackageTransaction::Install(items) => {
                words.push("install");
                words.extend(items.iter().any(is_versioned).then_some("--oldpackage"));
                items
            }
            PackageTransaction::Reinstall(items) => {
                words.extend(["install", "--force"]);
                items
            }
            PackageTransaction::Upgrade([]) if options.dist_upgrade => {
                words.push("dist-upgrade");
                words.extend(options.keeps_vendor.then_some("--no-allow-vendor-change"));
                &[]
            }
            PackageTransaction::Upgrade(items) => {
                words.push("update");
                repository_option = "--repo";
                items
            }
        };
        words.push("--auto-agree-with-licenses");
        words.extend(options.download_only.then_some("--download-only"));
        words.extend(options.recommends.map(|wanted| if wanted { "--recommends" } else { "--no-recommends" }));
        let words = words.into_iter().map(str::to_owned).chain(repository_flag(repository_option, options));
        transact(host, words.collect(), items, options)
    }

    fn holds(&self, view: &View) -> HostResult<BTreeSet<String>> {
        Ok(locks(view)?.iter().filter_map(held_name).collect())
    }

    fn set_hold(&self, host: &Host, name: &str, hold: bool) -> HostResult<()> {
        let command = with_settings(Command::tool("zypper"), &ManagerOptions::default());
        let command = if hold {
            command.args(["addlock", "--", name])
        } else {
            // A lock on one version goes only if that version is named.
            let own = locks(host)?.into_iter().filter(|lock| held_name(lock).as_deref() == Some(name));
            let named = |lock: Map| format!("{name}{}", lock.get_str("version").unwrap_or_default().replace(' ', ""));
            command.args(["removelock", "--"]).args(own.map(named))
        };
        host.run(&command)?.checked().map(drop)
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

/// The settings of each entry in zypper's file of locks.
pub fn locks(view: &View) -> HostResult<Vec<Map>> {
    let text = view.read_text(LOCKS_FILE)?.unwrap_or_default();
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
    let settings = |entry: &[&str]| -> Map {
        entry.iter().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim())).collect()
    };
    Ok(lines.split(|line| line.is_empty()).map(settings).filter(|lock| lock.contains_key("solvable_name")).collect())
}

/// A lock on a range of versions only rules those out, and so is no hold.
fn held_name(lock: &Map) -> Option<String> {
    let name = lock.get_str("solvable_name")?;
    match lock.get_str("type") {
        _ if lock.get_str("version").is_some_and(|version| version.starts_with(['<', '>', '!'])) => None,
        None | Some("package") => Some(name.to_owned()),
        Some(kind) => Some(format!("{kind}:{name}")),
    }
}

/// Runs a command such as `cleanlocks`, which changes no package.
pub fn maintain(host: &Host, args: &[&str]) -> HostResult<()> {
    let command = with_settings(Command::tool("zypper"), &ManagerOptions::default()).arg("--no-refresh").args(args);
    excusing(host.run(&command)?, &INFORMATIVE_CODES).checked().map(drop)
}

pub fn search(view: &View, flags: &[&str], terms: &[&str], options: &ManagerOptions) -> HostResult<Vec<Element>> {
    let command = query(options).arg("search").args(flags).args(repository_flag("--repo", options));
    elements(view, &command.arg("--").args(terms), "solvable")
}

/// A name without its architecture, which a search does not understand.
fn search_term(name: &str) -> HostResult<&str> {
    if let Some(kind) = ["patch", "product", "srcpackage"].iter().find(|kind| name.starts_with(&format!("{kind}:"))) {
        return Err(HostError::other(format!("Natron installs packages and patterns, but no {kind}: '{name}'")));
    }
    Ok(name.rsplit_once('.').filter(|(_, suffix)| is_architecture(suffix)).map_or(name, |(bare, _)| bare))
}

fn with_settings(command: Command, options: &ManagerOptions) -> Command {
    let command = command.envs([WAIT_FOR_LOCK]).envs(options.environment.clone()).arg("--non-interactive");
    command.args(options.skip_verify.then_some("--no-gpg-checks"))
}

fn repository_flag(option: &str, options: &ManagerOptions) -> Option<String> {
    options.from_repo.as_ref().map(|repository| format!("{option}={repository}"))
}

fn query(options: &ManagerOptions) -> Command {
    with_settings(Command::tool("zypper"), options).args(["--no-refresh", "--xmlout"])
}

fn excusing(mut output: Output, codes: &[i32]) -> Output {
    if codes.contains(&output.code) {
        output.code = 0;
    }
    output
}

/// Runs a query, and gives the elements of one name from its answer.
fn elements(view: &View, command: &Command, name: &str) -> HostResult<Vec<Element>> {
    let output = excusing(view.query(command)?, &INFORMATIVE_CODES);
    let output = excusing(output, &[NO_REPOSITORIES, NOTHING_FOUND]);
    let text = output.stdout.clone();
    let document = match roxmltree::Document::parse(&text) {
        Ok(document) => document,
        Err(error) => {
            return output.checked().and(Err(HostError::other(format!("zypper's answer is no XML: {error}"))));
        }
    };
    if !output.success() {
        let errors = document.descendants().filter(|node| node.attribute("type") == Some("error"));
        let stdout = errors.filter_map(|node| node.text()).collect::<Vec<_>>().join("\n");
        Output { stdout, ..output }.checked()?;
    }
    let found = document.descendants().filter(|node| node.has_tag_name(name));
    Ok(found.map(|node| node.attributes().map(|attribute| (attribute.name(), attribute.value())).collect()).collect())
}

fn transact(host: &Host, words: Vec<String>, items: &[PackageSpec], options: &ManagerOptions) -> HostResult<()> {
    let argument = |item: &PackageSpec| -> HostResult<OsString> {
        match item {
            // To zypper these mean "remove" and "install", whatever the command.
            PackageSpec::Named { name, .. } if name.starts_with(['-', '!', '+', '~']) => {
                Err(HostError::other(format!("'{name}' is not the name of a package")))
            }
            PackageSpec::Named { name, version: Some(version) } => Ok(format!("{name}={version}").into()),
            PackageSpec::Named { name, version: None } => Ok(name.into()),
            PackageSpec::File(path) => Ok(path.into()),
        }
    };
    let arguments = items.iter().map(argument).collect::<HostResult<Vec<_>>>()?;
    let command = with_settings(launcher(host, "zypper", options), options).args(["--no-refresh", "--quiet"]);
    let command = command.args(words).args(arguments).merge_stderr(true);
    when_unlocked(&rpm::LOCKS, || Ok(excusing(host.run(&command)?, &INFORMATIVE_CODES))).map(drop)
}
