//! `pkg.held` and `pkg.unheld`.

use std::collections::BTreeSet;

use natron_engine::{Observer, Outcome, Plan, Planned};
use natron_model::{CallResult, Unsupported, arguments};
use natron_value::Map;

use crate::pkg::functions::{HoldChange, PackageList, Packages, Wanted};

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

fn names(packages: &Packages, name: &str, pkgs: Option<PackageList>) -> CallResult<BTreeSet<String>> {
    let named = pkgs.is_none().then(|| Wanted::new(name, None));
    Ok(packages.select(named, pkgs.as_ref(), None)?.into_iter().map(|package| package.name).collect())
}

pub(super) fn held(state: Observer<'_>, args: Held) -> Planned<'_> {
    let packages = Packages::new(state.view, state.minion, Default::default())?;
    let names = names(&packages, &args.name, args.pkgs)?;
    let others = if args.replace { &packages.provider.holds(state.view)? - &names } else { BTreeSet::new() };
    let changes = [packages.plan_holds(&names, true)?, packages.plan_holds(&others, false)?].concat();
    Ok(plan(packages, changes))
}

pub(super) fn unheld(state: Observer<'_>, args: Unheld) -> Planned<'_> {
    let packages = Packages::new(state.view, state.minion, Default::default())?;
    let names = if args.all { packages.provider.holds(state.view)? } else { names(&packages, &args.name, args.pkgs)? };
    let changes = packages.plan_holds(&names, false)?;
    Ok(plan(packages, changes))
}

fn plan(packages: Packages<'_>, mut changes: Vec<HoldChange>) -> Plan<'_> {
    changes.retain(|change| change.needed);
    if changes.is_empty() {
        return Plan::nothing("No changes made");
    }
    let lines = |line: fn(&HoldChange) -> String| changes.iter().map(line).collect::<Vec<_>>().join("\n");
    let preview = lines(|change| {
        format!("The following package would be {}: {}", if change.hold { "held" } else { "unheld" }, change.name)
    });
    let comment =
        lines(
            |change| if change.hold { format!("Package {} is now being held", change.name) } else { change.comment() },
        );
    Plan::change(preview, Map::new(), move |host| {
        packages.apply_holds(host, &changes)?;
        Ok(Outcome::changed(comment, changes.iter().map(|change| (&change.name, change.report())).collect()))
    })
}
