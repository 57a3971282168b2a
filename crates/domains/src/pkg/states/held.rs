//! `pkg.held` and `pkg.unheld`.

use std::collections::BTreeSet;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource};
use natron_model::{CallResult, ResourceId, Unsupported, arguments};
use natron_value::Map;

use crate::pkg::actions::SetHolds;
use crate::pkg::client::ManagerOptions;
use crate::pkg::manager::{HoldChange, PackageList, PackageManager, PackageRequest, Packages};
use crate::pkg::resources::{HeldPackages, PackageHold};

arguments! {
    /// Keeps packages at their installed version.
    #[nature(may_install_code)]
    pub(super) struct Held for "pkg.held" {
        /// A package.
        name: String,
        _version: Unsupported,
        /// Packages. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Releases every other package.
        replace: bool = false,
    }

    /// Lets packages be upgraded again.
    #[nature(may_install_code)]
    pub(super) struct Unheld for "pkg.unheld" {
        /// A package.
        name: String,
        _version: Unsupported,
        /// Packages. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Releases every package.
        all: bool = false,
    }
}

pub(super) fn held(state: Observer<'_>, args: Held) -> Planned<'_> {
    let packages = Packages::new(state.view, state.minion, ManagerOptions::default())?;
    let names = names(&packages, &args.name, args.pkgs)?;
    let proposal = state.propose(|state| {
        let packages = packages.seen_by(state);
        let mut changes = packages.hold_changes(&names, true)?;
        if args.replace {
            let others = &packages.held()? - &names;
            changes.extend(packages.hold_changes(&others, false)?);
        }
        propose(&packages, changes)
    });
    Ok(proposal.about_all(subjects(names, args.replace)))
}

pub(super) fn unheld(state: Observer<'_>, args: Unheld) -> Planned<'_> {
    let packages = Packages::new(state.view, state.minion, ManagerOptions::default())?;
    let names = if args.all { BTreeSet::new() } else { names(&packages, &args.name, args.pkgs)? };
    let proposal = state.propose(|state| {
        let packages = packages.seen_by(state);
        let released = if args.all { packages.held()? } else { names.clone() };
        propose(&packages, packages.hold_changes(&released, false)?)
    });
    Ok(proposal.about_all(subjects(names, args.all)))
}

fn names(packages: &Packages, name: &str, pkgs: Option<PackageList>) -> CallResult<BTreeSet<String>> {
    let named = pkgs.is_none().then(|| PackageRequest::new(name, None));
    let requests = packages.select(named, pkgs.as_ref(), None)?;
    Ok(requests.into_iter().map(|request| request.name).collect())
}

fn subjects(names: BTreeSet<String>, is_about_all_holds: bool) -> impl Iterator<Item = ResourceId> {
    let holds = names.into_iter().map(|name| PackageHold(name).id());
    holds.chain(is_about_all_holds.then(|| HeldPackages.id()))
}

fn propose<'a>(packages: &Packages, mut changes: Vec<HoldChange>) -> CallResult<Proposal<'a>> {
    changes.retain(|change| change.needed);
    if changes.is_empty() {
        return Ok(Proposal::nothing("No changes made"));
    }
    let mut previews = Vec::new();
    let mut comments = Vec::new();
    for change in &changes {
        let name = &change.name;
        if change.hold {
            previews.push(format!("The following package would be held: {name}"));
            comments.push(format!("Package {name} is now being held"));
        } else {
            previews.push(format!("The following package would be unheld: {name}"));
            comments.push(change.comment());
        }
    }
    let reports = changes.iter().map(|change| (&change.name, change.report())).collect();
    let mut proposal = Proposal::pending(previews.join("\n"), Map::new());
    for hold in [true, false] {
        let matching = changes.iter().filter(|change| change.hold == hold);
        let names: Vec<_> = matching.map(|change| change.name.clone()).collect();
        if !names.is_empty() {
            proposal.push(SetHolds { names, hold });
        }
    }
    let obstacles = hold_obstacles(packages, &changes)?;
    Ok(proposal.done(Outcome::changed(comments.join("\n"), reports)).expect_failure(obstacles))
}

/// dpkg cannot hold a package that it has no record of.
pub(super) fn hold_obstacles(packages: &Packages, changes: &[HoldChange]) -> CallResult<Vec<String>> {
    let mut reasons = Vec::new();
    for change in changes.iter().filter(|change| change.needed && change.hold) {
        if packages.manager == PackageManager::Apt && packages.state_of(&change.name)?.is_none() {
            reasons.push(format!("{} is not installed, so it cannot be held", change.name));
        }
    }
    Ok(reasons)
}
