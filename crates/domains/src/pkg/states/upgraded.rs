//! `pkg.latest` and `pkg.uptodate`.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, ResourceId, Verdict};
use natron_value::{Map, map};

use super::lists::{ListRefresh, repositories_will_change};
use super::{failed_after, listed, requested, subjects, taken_along};
use crate::pkg::actions::{InstallPackages, UNKNOWN_VERSION, UpgradePackages};
use crate::pkg::arguments::package_arguments;
use crate::pkg::client::AvailableUpgrade;
use crate::pkg::manager::{InstallOptions, PackageList, PackageManager, PackageRequest, Packages};
use crate::pkg::resources::{HeldPackages, Package};

/// One version for each package.
type VersionsByName = BTreeMap<String, String>;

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
        /// dnf and zypper: upgrades held packages too, and holds them again. apt always does.
        update_holds: bool = false,
        /// Has no effect.
        _watch_flags: bool = true,
        /// Has no effect.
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
        /// apt and zypper: also installs and removes packages where an upgrade needs that.
        dist_upgrade: bool = false,
    }
}

pub(super) fn latest(state: Observer<'_>, args: Latest) -> Planned<'_> {
    let packages = args.packages(state.view, state.minion)?;
    packages.expect_refresh();
    if args.pkgs.as_ref().is_some_and(|list| list.0.is_empty()) {
        return Ok(Proposal::nothing("No packages to install provided").about_nothing());
    }
    let requests = packages.select([PackageRequest::new(&args.name, None)], args.pkgs.as_ref(), None)?;
    ListRefresh::new(args.refresh).run(state, &packages)?;
    let how = InstallOptions { reinstall: false, update_holds: args.update_holds, ignore_epoch: Some(false) };
    let companions = state.companions::<Latest>();
    let others = companions.iter().map(|it| requested(&packages, &it.name, None, it.pkgs.as_ref()));
    let all = [requests.clone(), known(&packages, taken_along(&requests, others, &packages), how)?].concat();
    let proposal = state.propose(|state| propose_latest(state, packages.seen_by(state), &all, how));
    Ok(proposal.about_all(subjects(&requests)).ignoring(&["version"]))
}

/// Those that are up to date or can be brought there. Any other would fail the whole state.
fn known(packages: &Packages, requests: Vec<PackageRequest>, how: InstallOptions) -> CallResult<Vec<PackageRequest>> {
    if requests.is_empty() {
        return Ok(requests);
    }
    let offered = packages.newer_versions(&requests.iter().map(|request| request.name.as_str()).collect::<Vec<_>>())?;
    let mut known = Vec::new();
    for request in requests {
        let exists = offered.contains_key(&request.name) || packages.is_installed(&request.name)?;
        if exists && packages.refusal_of_held(&request.name, how)?.is_none() {
            known.push(request);
        }
    }
    Ok(known)
}

fn propose_latest<'a>(
    state: Observer<'a>,
    packages: Packages<'a>,
    requests: &[PackageRequest],
    how: InstallOptions,
) -> CallResult<Proposal<'a>> {
    let mut names = Vec::new();
    for request in requests {
        names.push(packages.successor(&request.name)?.unwrap_or_else(|| request.name.clone()));
    }
    let offered = packages.newer_versions(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut newer = VersionsByName::new();
    let mut current = VersionsByName::new();
    let mut unknown = Vec::new();
    for name in names {
        let installed = packages.installed_version(&name)?;
        if let Some(version) = offered.get(&name) {
            newer.insert(name, version.clone());
        } else if !installed.is_empty() {
            current.insert(name, installed);
        } else if repositories_will_change(state, &packages) {
            newer.insert(name, UNKNOWN_VERSION.to_owned());
        } else {
            unknown.push(format!("No information found for '{name}'."));
        }
    }
    if !unknown.is_empty() {
        return fail(unknown.join(" "));
    }
    if !newer.is_empty() {
        return install_newer(packages, how, newer, current);
    }
    Ok(Proposal::nothing(match current.len() {
        1 => format!("Package {} is already up-to-date", listed(current.keys())),
        2..=MOST_NAMED => format!("All packages are up-to-date ({}).", listed(current.keys())),
        count => format!("All {count} packages are up-to-date."),
    }))
}

/// `current` has the packages that need no upgrade.
fn install_newer(
    packages: Packages<'_>,
    how: InstallOptions,
    newer: VersionsByName,
    current: VersionsByName,
) -> CallResult<Proposal<'_>> {
    let mut comment = format!("The following packages would be installed/upgraded: {}", listed(newer.keys()));
    match current.len() {
        0 => {}
        1..=MOST_NAMED => {
            let versions = listed(current.iter().map(|(name, version)| format!("{name} ({version})")));
            comment += &format!("\nThe following packages are already up-to-date: {versions}");
        }
        count => comment += &format!("\n{count} packages are already up-to-date"),
    }
    let mut proposal = Proposal::pending(comment, expected_changes(&packages, &newer)?);
    let mut requests = Vec::new();
    for (name, version) in &newer {
        proposal = proposal.expect_failure(packages.refusal_of_held(name, how)?);
        // dnf follows obsoletes only if it is left to choose the version.
        let version = (packages.manager == PackageManager::Apt).then_some(version.as_str());
        requests.push(PackageRequest::new(name, version));
    }
    let options = packages.options.clone();
    let installation =
        proposal.push(InstallPackages { requests, expected: newer.clone(), how, options, verify_tls: true });

    let before = packages.inventory()?;
    Ok(proposal.done_with(move |applied| match applied.output(installation) {
        Ok(changes) => Ok(report_latest(&packages, &newer, &current)?.with_changes(changes)),
        Err(error) => failed_after(error, packages.installed_since(&before)),
    }))
}

fn report_latest(packages: &Packages, newer: &VersionsByName, current: &VersionsByName) -> CallResult<Outcome> {
    let failed = still_behind(packages, newer)?;
    let reached: Vec<_> = newer.keys().filter(|name| !failed.contains(name)).collect();
    let mut sentences = Vec::new();
    if !failed.is_empty() {
        sentences.push(format!("The following packages failed to update: {}", listed(&failed)));
    }
    if !reached.is_empty() {
        sentences.push(format!("The following packages were successfully installed/upgraded: {}", listed(reached)));
    }
    sentences.extend(match current.len() {
        0 => None,
        1..=MOST_NAMED => Some(format!("The following packages were already up-to-date: {}", listed(current.keys()))),
        count => Some(format!("{count} packages were already up-to-date ")),
    });
    let verdict = if failed.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
    Ok(Outcome::new(verdict, sentences.join(" "), Map::new()))
}

pub(super) fn uptodate(state: Observer<'_>, args: Uptodate) -> Planned<'_> {
    let mut packages = args.packages(state.view, state.minion)?;
    packages.options.dist_upgrade = args.dist_upgrade;
    ListRefresh::new(Some(args.refresh)).run(state, &packages)?;
    let upgrades = packages.provider.upgrades(state.view, &packages.options)?;
    let requests = packages.select([], args.pkgs.as_ref(), None)?;
    let only: Option<BTreeSet<_>> = args.pkgs.map(|_| requests.iter().map(|request| request.name.clone()).collect());
    let proposal = state.propose(|state| {
        let packages = packages.seen_by(state);
        let upgrades = after_earlier_states(state, &packages, &upgrades, &requests)?;
        propose_upgrade(packages, upgrades, only.as_ref())
    });
    let subjects = if only.is_some() { subjects(&requests) } else { vec![ResourceId::new("packages", "installed")] };
    Ok(proposal.about_all(subjects).watching([]))
}

/// The package manager knows nothing of what the earlier states of a dry run would have done, so its upgrades are
/// corrected for the packages that they name, and for the `requests`.
fn after_earlier_states(
    state: Observer<'_>,
    packages: &Packages,
    upgrades: &BTreeMap<String, AvailableUpgrade>,
    requests: &[PackageRequest],
) -> CallResult<BTreeMap<String, AvailableUpgrade>> {
    let is_simulated = |name: &str| state.would_exist(&Package::named(name).id()).is_some();
    let mut upgrades = upgrades.clone();
    let mut names: BTreeSet<_> = requests.iter().map(|request| request.name.clone()).collect();
    names.extend(upgrades.keys().cloned());
    let changed: Vec<_> = names.iter().map(String::as_str).filter(|name| is_simulated(name)).collect();
    upgrades.retain(|name, _| !is_simulated(name));
    for (name, version) in packages.newer_versions(&changed)? {
        if packages.is_installed(&name)? {
            upgrades.insert(name, AvailableUpgrade { version, replaces: Vec::new() });
        }
    }
    if !changed.is_empty() || state.simulated(&HeldPackages).is_some() {
        let held = packages.held()?;
        upgrades.retain(|name, _| !held.contains(name));
    }
    Ok(upgrades)
}

/// `only` limits the upgrade to some packages.
fn propose_upgrade<'a>(
    packages: Packages<'a>,
    mut upgrades: BTreeMap<String, AvailableUpgrade>,
    only: Option<&BTreeSet<String>>,
) -> CallResult<Proposal<'a>> {
    let mut targets = BTreeSet::new();
    if let Some(only) = only {
        for name in only {
            let is_replaced = upgrades.values().any(|upgrade| upgrade.replaces.contains(name));
            if (is_replaced || upgrades.contains_key(name)) && packages.is_installed(name)? {
                targets.insert(name.clone());
            }
        }
        upgrades.retain(|name, upgrade| upgrade.replaces.iter().chain([name]).any(|name| targets.contains(name)));
    }
    if upgrades.is_empty() {
        return Ok(Proposal::nothing("System is already up-to-date"));
    }
    let newer = upgrades.iter().map(|(name, upgrade)| (name.clone(), upgrade.version.clone())).collect();
    let mut expected = expected_changes(&packages, &newer)?;
    for name in upgrades.values().flat_map(|upgrade| &upgrade.replaces) {
        expected.insert(name, map! { "new" => "", "old" => packages.installed_version(name)? });
    }
    let mut proposal = Proposal::pending("System update will be performed", expected);
    let options = packages.options.clone();
    let upgrade = proposal.push(UpgradePackages { only: targets, expected: upgrades, options });

    let before = packages.inventory()?;
    Ok(proposal.done_with(move |applied| {
        let changes = match applied.output(upgrade) {
            Ok(changes) => changes,
            Err(error) => return failed_after(error, packages.changed_since(&before)),
        };
        let failed = still_behind(&packages, &newer)?;
        if failed.is_empty() {
            return Ok(Outcome::changed("Upgrade ran successfully", changes));
        }
        let comment = format!("The following package(s) failed to update: {}", listed(failed));
        Ok(Outcome::failed(comment).with_changes(changes))
    }))
}

/// `{name: {new, old}}` for the versions that are to come.
fn expected_changes(packages: &Packages, newer: &VersionsByName) -> CallResult<Map> {
    let mut changes = Map::new();
    for (name, version) in newer {
        changes.insert(name, map! { "new" => version, "old" => packages.installed_version(name)? });
    }
    Ok(changes)
}

/// The packages that have neither reached their version nor been obsoleted.
fn still_behind<'n>(packages: &Packages, newer: &'n VersionsByName) -> CallResult<Vec<&'n String>> {
    let mut behind = Vec::new();
    for (name, version) in newer {
        if !packages.has_at_least(name, version)? && packages.successor(name)?.is_none() {
            behind.push(name);
        }
    }
    Ok(behind)
}
