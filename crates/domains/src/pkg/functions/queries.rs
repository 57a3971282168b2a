//! The `pkg` functions that only look.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::Context;
use natron_model::{CallResult, OneOrMany, Registry, Rest, arguments, glob};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use super::packages;
use crate::pkg::arguments::package_arguments;
use crate::pkg::client::zypper::PATTERN;
use crate::pkg::manager::PackageManager;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(list_pkgs).add(latest_version).add(upgrade_available).add(list_upgrades);
    registry.add(list_repo_pkgs).add(info_installed).add(owner).add(file_list).add(file_dict).add(get_selections);
    registry.add(list_holds);
    registry.add(|context, args: Normalize| Ok(packages(context)?.provider.normalise(&args.name).to_owned()));
}

package_arguments! {
    /// The version that installing a package would bring, or an empty text if it is up to date or unknown.
    /// For several names it returns a mapping.
    struct LatestVersion for "pkg.latest_version" | "pkg.available_version" {
        /// Packages.
        names: Rest<String>,
        /// Whether to refresh the package lists first.
        refresh: bool = true,
        /// Gives the version even if it is installed.
        show_installed: bool = false,
    }

    /// Whether a newer version of a package can be installed.
    struct UpgradeAvailable for "pkg.upgrade_available" {
        /// A package.
        name: String,
        /// Whether to refresh the package lists first.
        refresh: bool = true,
    }

    /// The version that an upgrade would bring, by package.
    struct ListUpgrades for "pkg.list_upgrades" {
        /// Whether to refresh the package lists first.
        refresh: bool = true,
        /// apt: includes upgrades that install or remove other packages.
        dist_upgrade: bool = true,
    }

    /// The versions that the repositories have, by package and newest first.
    #[unsupported(byrepo, cacheonly)]
    #[nature(read_only)]
    struct ListRepoPkgs for "pkg.list_repo_pkgs" {
        /// Packages or patterns. Without one it lists all.
        names: Rest<String>,
    }
}

arguments! {
    /// The installed version of a package, or an empty text. For several names or a pattern it returns a mapping.
    #[nature(read_only)]
    struct Version for "pkg.version" | "pkg_resource.version" {
        /// Packages or patterns.
        names: Rest<String>,
        /// Gives a list of versions in place of a text.
        versions_as_list: bool = false,
        /// Has no effect: no repository is asked.
        _refresh: bool = false,
    }

    /// The version of every installed package.
    #[unsupported(attr)]
    #[nature(read_only)]
    struct ListPkgs for "pkg.list_pkgs" {
        /// Gives a list of versions in place of a text.
        versions_as_list: bool = false,
        /// Lists the removed packages whose configuration files remain.
        removed: bool = false,
        _purge_desired: natron_model::Unsupported,
        /// zypper: with `pattern` in it, also lists the patterns, as `pattern:NAME`.
        includes: OneOrMany<String>,
    }

    /// Details of installed packages, by name.
    #[unsupported(attr, all_versions)]
    #[nature(read_only)]
    struct InfoInstalled for "pkg.info_installed" {
        /// Packages. Without one it describes all.
        names: Rest<String>,
        /// Whether a package that is not installed is an error.
        failhard: bool = true,
    }

    /// The package that a file belongs to, or an empty text. For several paths it returns a mapping.
    #[nature(read_only)]
    struct Owner for "pkg.owner" {
        /// Paths.
        paths: Rest<String>,
    }

    /// The files of installed packages, as one list.
    #[nature(read_only)]
    struct FileList for "pkg.file_list" {
        /// Packages. Without one it lists the files of all.
        packages: Rest<String>,
    }

    /// The files of installed packages, by package.
    #[nature(read_only)]
    struct FileDict for "pkg.file_dict" {
        /// Packages. Without one it lists the files of all.
        packages: Rest<String>,
    }

    /// apt: the packages in each of dpkg's selections, such as `install` and `hold`.
    #[nature(read_only)]
    struct GetSelections for "pkg.get_selections" {
        /// Lists only the packages that match this.
        pattern: Option<String>,
        /// Lists only this selection.
        state: Option<String>,
    }

    /// The names of the held packages.
    #[nature(read_only)]
    struct ListHolds for "pkg.list_holds" {
        /// Only the packages that match this regular expression.
        pattern: Option<String>,
        /// zypper: gives the installed ones, as `name-0:1.0-1.*`.
        full: bool = true,
    }

    /// A package's name without the machine's own architecture.
    #[nature(read_only)]
    struct Normalize for "pkg.normalize_name" {
        /// A package.
        name: String,
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// The answer itself for one name, and a mapping for several.
fn one_or_mapping(answers: Map) -> Value {
    if answers.len() > 1 { answers.into() } else { answers.values().next().cloned().unwrap_or("".into()) }
}

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.iter().collect() } else { versions.join(",").into() }
}

fn version(context: &Context, Version { names, versions_as_list, .. }: Version) -> CallResult<Value> {
    let packages = packages(context)?;
    let inventory = packages.inventory()?;
    let mut found = Map::new();
    for name in &names.0 {
        if name.contains('*') {
            let matching = inventory.installed.iter().filter(|(known, _)| glob::matches(name, known));
            found.update(&matching.map(|(known, versions)| (known, shown(versions, versions_as_list))).collect());
        } else {
            found.insert(name, shown(&packages.installed_versions(name)?, versions_as_list));
        }
    }
    let is_one_name = matches!(&names.0[..], [name] if !name.contains('*'));
    Ok(if is_one_name { one_or_mapping(found) } else { found.into() })
}

fn list_pkgs(context: &Context, args: ListPkgs) -> CallResult<Map> {
    let inventory = packages(context)?.inventory()?;
    let listed = if args.removed { &inventory.leftovers } else { &inventory.installed };
    let has_patterns = args.includes.0.iter().any(|kind| kind == "pattern");
    let listed = listed.iter().filter(|(name, _)| has_patterns || !name.starts_with(PATTERN));
    Ok(listed.map(|(name, versions)| (name, shown(versions, args.versions_as_list))).collect())
}

fn list_holds(context: &Context, args: ListHolds) -> CallResult<Vec<String>> {
    let packages = packages(context)?;
    let pattern = Regex::new(args.pattern.as_deref().unwrap_or_default(), Flags::NONE)?;
    let mut holds = Vec::new();
    for name in packages.held()? {
        if !pattern.is_at_start(&name)? {
            continue;
        }
        if packages.manager != PackageManager::Zypper || !args.full {
            holds.push(name);
            continue;
        }
        for version in packages.installed_versions(&name)? {
            let epoch = if version.contains(':') { "" } else { "0:" };
            holds.push(format!("{name}-{epoch}{version}.*"));
        }
    }
    Ok(holds)
}

fn latest_version(context: &Context, args: LatestVersion) -> CallResult<Value> {
    let packages = args.packages(&context.host, context.minion_view())?;
    let names = borrowed(&args.names.0);
    packages.refresh_if(Some(args.refresh && !names.is_empty()))?;
    let found = if args.show_installed {
        let offers = packages.offers(&names)?;
        offers.into_iter().filter_map(|(name, offer)| Some((name, offer.candidate?))).collect()
    } else {
        packages.newer_versions(&names)?
    };
    let version = |name| found.get(packages.provider.normalise(name)).cloned().unwrap_or_default();
    Ok(one_or_mapping(names.into_iter().map(|name| (name, version(name))).collect()))
}

fn upgrade_available(context: &Context, args: UpgradeAvailable) -> CallResult<bool> {
    let packages = args.packages(&context.host, context.minion_view())?;
    packages.refresh_if(Some(args.refresh))?;
    Ok(packages.newer_versions(&[&args.name])?.contains_key(packages.provider.normalise(&args.name)))
}

fn list_upgrades(context: &Context, args: ListUpgrades) -> CallResult<Map> {
    let mut packages = args.packages(&context.host, context.minion_view())?;
    packages.options.dist_upgrade = args.dist_upgrade;
    packages.refresh_if(Some(args.refresh))?;
    let upgrades = packages.provider.upgrades(&context.host, &packages.options)?;
    Ok(upgrades.into_iter().map(|(name, upgrade)| (name, upgrade.version)).collect())
}

fn list_repo_pkgs(context: &Context, args: ListRepoPkgs) -> CallResult<Map> {
    let names = if args.names.0.is_empty() { vec!["*"] } else { borrowed(&args.names.0) };
    let offers = args.packages(&context.host, context.minion_view())?.offers(&names)?;
    Ok(offers.into_iter().map(|(name, offer)| (name, offer.versions)).collect())
}

fn info_installed(context: &Context, args: InfoInstalled) -> CallResult<Map> {
    let packages = packages(context)?;
    let mut described = match packages.provider.describe(&context.host, &borrowed(&args.names.0)) {
        Err(_) if !args.failhard => Map::new(),
        result => result?,
    };
    for details in described.iter_mut().filter_map(|(_, details)| details.as_map_mut()) {
        for key in ["build_date", "install_date"] {
            let seconds = details.get_str(key).and_then(|text| text.parse().ok());
            let Some(time) = seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()) else { continue };
            details.insert(key, time.to_string());
            if packages.manager != PackageManager::Apt {
                details.insert(format!("{key}_time_t"), time.as_second());
            }
        }
    }
    Ok(described)
}

fn owner(context: &Context, Owner { paths }: Owner) -> CallResult<Value> {
    let provider = packages(context)?.provider;
    let owner = |path: &String| Ok((path.clone(), provider.owner(&context.host, path)?.unwrap_or_default()));
    Ok(one_or_mapping(paths.0.iter().map(owner).collect::<CallResult<_>>()?))
}

fn get_selections(context: &Context, GetSelections { pattern, state }: GetSelections) -> CallResult<Map> {
    let pattern = pattern.as_deref().filter(|pattern| !pattern.is_empty()).unwrap_or("*");
    let listing = context.host.query_tool("dpkg", &["--get-selections", "--", pattern])?;
    let mut selections: BTreeMap<&str, Vec<&str>> = state.iter().map(|state| (state.as_str(), Vec::new())).collect();
    for (name, selection) in listing.lines().filter_map(|line| line.split_once(char::is_whitespace)) {
        if state.as_ref().is_none_or(|state| state == selection.trim()) {
            selections.entry(selection.trim()).or_default().push(name);
        }
    }
    Ok(selections.into_iter().collect())
}

fn files_by_package(context: &Context, mut names: Vec<String>) -> CallResult<Vec<(String, Vec<String>)>> {
    let packages = packages(context)?;
    if names.is_empty() {
        names.extend(packages.inventory()?.installed.keys().cloned());
    }
    names.into_iter().map(|name| Ok((name.clone(), packages.provider.files(&context.host, &name)?))).collect()
}

fn file_list(context: &Context, args: FileList) -> CallResult<Map> {
    let files: BTreeSet<_> =
        files_by_package(context, args.packages.0)?.into_iter().flat_map(|(_, files)| files).collect();
    Ok(map! { "errors" => Value::List(Vec::new()), "files" => Value::from_iter(files) })
}

fn file_dict(context: &Context, args: FileDict) -> CallResult<Map> {
    let files = Map::from_iter(files_by_package(context, args.packages.0)?);
    Ok(map! { "errors" => Value::List(Vec::new()), "packages" => files })
}
