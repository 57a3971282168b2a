//! `pkg.removed` and `pkg.purged`.

use std::collections::BTreeSet;

use natron_engine::{Observer, Outcome, Plan, Planned, Thing};
use natron_model::{CallResult, glob};
use natron_value::map;

use super::{conclude, listed};
use crate::package_arguments;
use crate::pkg::functions::{PackageList, Packages, Wanted};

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
    let purge = state.chunk.function == "purged";
    let verb = if purge { "purge" } else { "remove" };
    let packages = args.packages(state.view, state.minion)?;
    let wanted = packages.select([Wanted::new(&args.name, args.version.as_deref())], args.pkgs.as_ref(), None)?;
    let present = move |packages: &Packages, wanted: &[Wanted]| -> CallResult<BTreeSet<String>> {
        let checked = wanted
            .iter()
            .map(|package| Ok(packages.is_removable(package, purge, args.ignore_epoch)?.then(|| package.name.clone())));
        checked.filter_map(Result::transpose).collect()
    };
    let targets = present(&packages, &wanted)?;
    let warnings = unexpanded_patterns(&packages, &wanted)?;
    if targets.is_empty() {
        let inventory = packages.inventory()?;
        let comment = match wanted.iter().any(|package| inventory.installed.contains_key(&package.name)) {
            _ if purge => "None of the targeted packages are installed or partially installed",
            true => "All specified packages (matching specified versions) are already absent",
            false => "All specified packages are already absent",
        };
        return Ok(warnings.into_iter().fold(Plan::nothing(comment), Plan::warn));
    }

    let fate = format!("{verb}d: {}.", listed(&targets));
    let absent: BTreeSet<_> =
        wanted.iter().map(|package| &package.name).filter(|name| !targets.contains(*name)).collect();
    let success = match listed(absent) {
        absent if absent.is_empty() => format!("All targeted packages were {verb}d."),
        absent => format!("The following packages were not installed: {absent} The following packages were {fate}"),
    };
    let changes = targets.iter().map(|name| (name, map! { "new" => format!("{verb}d"), "old" => "" })).collect();
    let plan = Plan::change(format!("The following packages will be {fate}"), changes, move |host| {
        conclude(packages.remove(host, &wanted, purge, args.ignore_epoch)?, |changes| {
            Ok(match listed(present(&packages, &wanted)?) {
                left if left.is_empty() => Outcome::changed(success, changes),
                left => {
                    Outcome::failed(format!("The following packages failed to {verb}: {left}.")).with_changes(changes)
                }
            })
        })
    });
    Ok(warnings.into_iter().fold(targets.into_iter().map(Thing::Package).fold(plan, Plan::removes), Plan::warn))
}

/// Salt's state takes a pattern as a plain name. Expanding it would remove what a tree has never removed.
fn unexpanded_patterns(packages: &Packages, wanted: &[Wanted]) -> CallResult<Vec<String>> {
    let installed = &packages.inventory()?.installed;
    let warning = |package: &Wanted| {
        let matching = listed(installed.keys().filter(|name| glob::matches(&package.name, name)));
        (!matching.is_empty())
            .then(|| format!("'{}' is taken as a name, not a pattern, so these stay: {matching}", package.name))
    };
    Ok(wanted.iter().filter(|package| package.name.contains('*')).filter_map(warning).collect())
}
