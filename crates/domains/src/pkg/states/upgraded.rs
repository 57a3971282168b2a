//! `pkg.latest` and `pkg.uptodate`.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::{Observer, Outcome, Plan, Planned, Thing, fail};
use natron_model::{CallResult, Verdict};
use natron_value::{Map, map};

use super::{conclude, listed, refresh, repositories_will_change};
use crate::package_arguments;
use crate::pkg::functions::{Installation, Manager, PackageList, Packages, Wanted};
use crate::support::source::Fetcher;

/// Past this many, comments count packages instead of naming them.
const MOST_NAMED: usize = 10;

package_arguments! {
    /// Makes sure that packages are installed in the newest version on offer.
    #[unsupported(sources, diff_attr, downloadonly, branch, debconf)]
    #[nature(may_install_code)]
    pub(super) struct Latest for "pkg.latest" {
        /// A package.
        name: String,
        /// Whether to refresh the package lists first. By default a run does so once.
        refresh: Option<bool>,
        /// Packages. Replaces `name`.
        pkgs: Option<PackageList>,
        /// dnf: upgrades held packages too, and holds them again. apt always does.
        update_holds: bool = false,
        /// Has no effect on apt and dnf.
        _watch_flags: bool = true,
        /// Has no effect on apt and dnf.
        _resolve_capabilities: bool = false,
    }

    /// Upgrades every package.
    #[unsupported(minimal, security, exclude, diff_attr, downloadonly, download_only, branch)]
    #[nature(may_install_code)]
    pub(super) struct Uptodate for "pkg.uptodate" {
        /// Only names the state.
        _name: String,
        /// Whether to refresh the package lists first.
        refresh: bool = false,
        /// Upgrades only these packages.
        pkgs: Option<PackageList>,
        /// apt: also installs and removes packages where an upgrade needs that.
        dist_upgrade: bool = false,
    }
}

/// `{name: {new, old}}` for the versions that are to come.
fn expected(packages: &Packages, newer: &BTreeMap<String, String>) -> CallResult<Map> {
    newer
        .iter()
        .map(|(name, new)| Ok((name, map! { "new" => new, "old" => packages.installed_version(name)? })))
        .collect()
}

/// The names that have reached their version or have been obsoleted, and the others.
fn verify<'n>(
    packages: &Packages,
    newer: &'n BTreeMap<String, String>,
) -> CallResult<(Vec<&'n String>, Vec<&'n String>)> {
    let installed = &packages.inventory()?.installed;
    let mut reached = Vec::new();
    let mut failed = Vec::new();
    for (name, version) in newer {
        let is_new =
            installed.get(name).into_iter().flatten().any(|had| packages.manager.compare(had, version).is_ge());
        if is_new || packages.successor(name)?.is_some() { &mut reached } else { &mut failed }.push(name);
    }
    Ok((reached, failed))
}

pub(super) fn latest(state: Observer<'_>, args: Latest) -> Planned<'_> {
    let packages = args.packages(state.view, state.minion)?;
    packages.expect_refresh();
    if args.pkgs.as_ref().is_some_and(|list| list.0.is_empty()) {
        return Ok(Plan::nothing("No packages to install provided"));
    }
    let mut wanted = packages.select([Wanted::new(&args.name, None)], args.pkgs.as_ref(), None)?;
    refresh(state, &packages, args.refresh)?;
    for package in &mut wanted {
        if let Some(successor) = packages.successor(&package.name)? {
            package.name = successor;
        }
    }
    let names: Vec<_> = wanted.iter().map(|package| package.name.as_str()).collect();
    let mut newer = packages.newer_versions(&names)?;
    let (mut current, mut unknown) = (BTreeMap::new(), Vec::new());
    for name in &names {
        match packages.installed_version(name)? {
            _ if newer.contains_key(*name) => {}
            version if !version.is_empty() => drop(current.insert((*name).to_owned(), version)),
            _ if repositories_will_change(state, &packages) => {
                drop(newer.insert((*name).to_owned(), "installed".into()))
            }
            _ => unknown.push(format!("No information found for '{name}'.")),
        }
    }
    if !unknown.is_empty() {
        return fail(unknown.join(" "));
    }
    let names: BTreeSet<_> = names.into_iter().collect();
    newer.retain(|name, _| names.contains(name.as_str()));
    if newer.is_empty() {
        return Ok(Plan::nothing(match current.len() {
            1 => format!("Package {} is already up-to-date", listed(current.keys())),
            2..=MOST_NAMED => format!("All packages are up-to-date ({}).", listed(current.keys())),
            count => format!("All {count} packages are up-to-date."),
        }));
    }
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    upgrade(
        packages,
        Installation { fetcher, reinstall: false, update_holds: args.update_holds, ignore_epoch: Some(false) },
        newer,
        current,
    )
}

fn upgrade<'a>(
    packages: Packages<'a>,
    how: Installation<'a>,
    newer: BTreeMap<String, String>,
    current: BTreeMap<String, String>,
) -> Planned<'a> {
    let (already, were) = match current.len() {
        0 => (String::new(), None),
        1..=MOST_NAMED => (
            format!(
                "\nThe following packages are already up-to-date: {}",
                listed(current.iter().map(|(name, had)| format!("{name} ({had})")))
            ),
            Some(format!("The following packages were already up-to-date: {}", listed(current.keys()))),
        ),
        count => (
            format!("\n{count} packages are already up-to-date"),
            Some(format!("{count} packages were already up-to-date ")),
        ),
    };
    let comment = format!("The following packages would be installed/upgraded: {}{already}", listed(newer.keys()));
    let arriving: Vec<_> = newer.keys().cloned().map(Thing::Package).collect();
    let plan = Plan::change(comment, expected(&packages, &newer)?, move |host| {
        // dnf follows obsoletes only if it is left to choose.
        let names_versions = packages.manager == Manager::Apt;
        let target = |(name, version): (&String, &String)| Wanted::new(name, names_versions.then_some(version));
        let targets: Vec<_> = newer.iter().map(target).collect();
        conclude(packages.install(host, &targets, how)?, |changes| {
            let (reached, failed) = verify(&packages, &newer)?;
            let groups = [(&failed, "failed to update"), (&reached, "were successfully installed/upgraded")];
            let groups = groups.into_iter().filter(|(names, _)| !names.is_empty());
            let sentences = groups.map(|(names, fate)| format!("The following packages {fate}: {}", listed(names)));
            let verdict = if failed.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
            Ok(Outcome::new(verdict, sentences.chain(were).collect::<Vec<_>>().join(" "), changes))
        })
    });
    Ok(arriving.into_iter().fold(plan, Plan::creates))
}

pub(super) fn uptodate(state: Observer<'_>, args: Uptodate) -> Planned<'_> {
    let mut packages = args.packages(state.view, state.minion)?;
    packages.options.dist_upgrade = args.dist_upgrade;
    refresh(state, &packages, Some(args.refresh))?;
    let mut upgrades = packages.provider.upgrades(state.view, &packages.options)?;
    let only: BTreeSet<_> =
        packages.select([], args.pkgs.as_ref(), None)?.into_iter().map(|package| package.name).collect();
    // Without a name, everything is upgraded.
    let mut targets = BTreeSet::new();
    if args.pkgs.is_some() {
        let installed = &packages.inventory()?.installed;
        upgrades.retain(|name, upgrade| {
            let affected = upgrade.replaces.iter().chain([name]);
            let named: Vec<_> = affected.filter(|name| only.contains(*name) && installed.contains_key(*name)).collect();
            targets.extend(named.iter().map(|name| (*name).clone()));
            !named.is_empty()
        });
    }
    if upgrades.is_empty() {
        return Ok(Plan::nothing("System is already up-to-date"));
    }
    let newer = upgrades.iter().map(|(name, upgrade)| (name.clone(), upgrade.version.clone())).collect();
    let mut changes = expected(&packages, &newer)?;
    for name in upgrades.values().flat_map(|upgrade| &upgrade.replaces) {
        changes.insert(name, map! { "new" => "", "old" => packages.installed_version(name)? });
    }
    let plan = Plan::change("System update will be performed", changes, move |host| {
        conclude(packages.upgrade(host, targets)?, |changes| {
            Ok(match verify(&packages, &newer)?.1 {
                failed if failed.is_empty() => Outcome::changed("Upgrade ran successfully", changes),
                failed => Outcome::failed(format!("The following package(s) failed to update: {}", listed(failed)))
                    .with_changes(changes),
            })
        })
    });
    Ok(plan.unpredictable())
}
