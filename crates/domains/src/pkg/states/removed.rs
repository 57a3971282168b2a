//! `pkg.removed` and `pkg.purged`.

use std::collections::BTreeSet;

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::{CallResult, glob};
use natron_value::map;

use super::{failed_after, listed, requested, subjects, taken_along};
use crate::pkg::actions::RemovePackages;
use crate::pkg::arguments::package_arguments;
use crate::pkg::manager::{PackageList, PackageRequest, Packages, RemoveOptions};

package_arguments! {
    /// Makes sure that packages are not installed. Those that depend on them go too.
    /// `pkg.purged` also removes their configuration files.
    #[nature(may_install_code)]
    pub(super) struct Removed for "pkg.removed" | "pkg.purged" {
        /// A package.
        name: String,
        /// Removes it only in this version: exact, with wildcards, or comparisons such as `<2`.
        version: Option<String>,
        /// Packages, each with a version if it needs one. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Has no effect: the machine's own architecture is always dropped from names.
        _normalize: bool = true,
        /// Whether epochs are left out when versions are compared.
        ignore_epoch: Option<bool>,
    }
}

pub(super) fn removed(state: Observer<'_>, args: Removed) -> Planned<'_> {
    let how = RemoveOptions { purge: state.chunk.function == "purged", ignore_epoch: args.ignore_epoch };
    let packages = args.packages(state.view, state.minion)?;
    let named = PackageRequest::new(&args.name, args.version.as_deref());
    let requests = packages.select([named], args.pkgs.as_ref(), None)?;
    for request in &requests {
        // A version that makes no sense is a mistake in the arguments, whatever the host has.
        packages.constraint(request, args.ignore_epoch)?;
    }
    let companions = state.companions::<Removed>();
    let others = companions.iter().map(|it| requested(&packages, &it.name, it.version.as_deref(), it.pkgs.as_ref()));
    let mut others = taken_along(&requests, others, &packages);
    if !others.is_empty() {
        let held = packages.held_against_removal(&others, how)?;
        others.retain(|request| !held.contains(&request.name));
    }
    let all = [requests.as_slice(), &others].concat();
    let mut proposal = state.propose(|state| propose(packages.seen_by(state), all.clone(), how));
    for warning in unexpanded_patterns(&packages, &requests)? {
        proposal = proposal.warn(warning);
    }
    Ok(proposal.about_all(subjects(&requests)))
}

fn propose(packages: Packages<'_>, requests: Vec<PackageRequest>, how: RemoveOptions) -> CallResult<Proposal<'_>> {
    let targets = still_present(&packages, &requests, how)?;
    if targets.is_empty() {
        return Ok(Proposal::nothing(already_absent(&packages, &requests, how)?));
    }

    let verb = if how.purge { "purge" } else { "remove" };
    let ending = format!("{verb}d: {}.", listed(&targets));
    let names = requests.iter().map(|request| &request.name);
    let absent: BTreeSet<_> = names.filter(|name| !targets.contains(*name)).collect();
    let success = if absent.is_empty() {
        format!("All targeted packages were {verb}d.")
    } else {
        format!("The following packages were not installed: {} The following packages were {ending}", listed(absent))
    };
    let expected = targets.iter().map(|name| (name, map! { "new" => format!("{verb}d"), "old" => "" })).collect();
    let mut proposal = Proposal::pending(format!("The following packages will be {ending}"), expected);
    let held = packages.held_against_removal(&requests, how)?;
    proposal = proposal.expect_failure(held.iter().map(|name| format!("{name} is held")));
    let removal = proposal.push(RemovePackages { requests: requests.clone(), how, options: packages.options.clone() });

    let before = packages.inventory()?;
    Ok(proposal.done_with(move |applied| {
        let changes = match applied.output(removal) {
            Ok(changes) => changes,
            Err(error) => return failed_after(error, packages.removed_since(&before, how)),
        };
        let left = still_present(&packages, &requests, how)?;
        if left.is_empty() {
            return Ok(Outcome::changed(success, changes));
        }
        Ok(Outcome::failed(format!("The following packages failed to {verb}: {}.", listed(left))).with_changes(changes))
    }))
}

fn still_present(packages: &Packages, requests: &[PackageRequest], how: RemoveOptions) -> CallResult<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for request in requests {
        if !packages.removable_versions(request, how)?.is_empty() {
            names.insert(request.name.clone());
        }
    }
    Ok(names)
}

fn already_absent(packages: &Packages, requests: &[PackageRequest], how: RemoveOptions) -> CallResult<&'static str> {
    if how.purge {
        return Ok("None of the targeted packages are installed or partially installed");
    }
    for request in requests {
        if packages.is_installed(&request.name)? {
            return Ok("All specified packages (matching specified versions) are already absent");
        }
    }
    Ok("All specified packages are already absent")
}

/// Salt's state takes a pattern as a plain name. Expanding it would remove what a tree has never removed.
fn unexpanded_patterns(packages: &Packages, requests: &[PackageRequest]) -> CallResult<Vec<String>> {
    let mut warnings = Vec::new();
    for pattern in requests.iter().map(|request| &request.name).filter(|name| name.contains('*')) {
        let inventory = packages.inventory()?;
        let matching = listed(inventory.installed.keys().filter(|name| glob::matches(pattern, name)));
        if !matching.is_empty() {
            warnings.push(format!("'{pattern}' is taken as a name, not a pattern, so these stay: {matching}"));
        }
    }
    Ok(warnings)
}
