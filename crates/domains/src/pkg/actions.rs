//! What the `pkg` states do. The output of a transaction is its changes as Salt reports them.
//!
//! A dry run simulates the packages that are named. Their dependencies and their scripts are unknown changes.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, ResourceState, Undo};
use natron_value::Map;

use super::client::{AvailableUpgrade, ManagerOptions, PackageInventory};
use super::manager::{
    HoldChange, InstallOptions, PackageManager, PackageRequest, Packages, RemoveOptions, TransactionResult,
};
use super::resources::{HeldPackages, Package, PackageHold, PackageState, PackageStatus};
use crate::support::source::Fetcher;

/// What a dry run takes for the version of a package that comes from a download, or from a repository that is yet to
/// be added. Salt's previews use this word too.
pub const UNKNOWN_VERSION: &str = "installed";

const SCRIPTS_HAVE_RUN: &str = "the scripts of packages have run, and an earlier version may no longer be on offer";

/// Installs, upgrades, downgrades or reinstalls packages.
pub struct InstallPackages {
    pub requests: Vec<PackageRequest>,
    /// The version that each is expected to get, where that is known.
    pub expected: BTreeMap<String, String>,
    pub how: InstallOptions,
    pub options: ManagerOptions,
    /// Whether the certificate of an HTTPS source is checked.
    pub verify_tls: bool,
}

impl Action for InstallPackages {
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        self.requests.iter().map(|request| Package::named(&request.name)).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(SCRIPTS_HAVE_RUN)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        let packages = simulated_packages(simulator, &self.options)?;
        for request in &self.requests {
            if packages.refusal_of_held(&request.name, self.how)?.is_some() {
                continue;
            }
            let version = self.expected.get(&request.name).map_or(UNKNOWN_VERSION, String::as_str);
            simulator.set(&Package::named(&request.name), PackageState::installed(version));
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let host = actor.host;
        let fetcher = Fetcher::new(host, actor.minion, actor.environment).verify_tls(self.verify_tls);
        let packages = Packages::new(host, actor.minion, self.options)?;
        let before = packages.inventory()?;
        let named: Vec<_> = self.requests.iter().map(|request| &request.name).collect();
        let changes = transact(actor, &packages, &named, || packages.install(host, fetcher, &self.requests, self.how))?;

        // A package that was installed again looks as it did before, but its files are new.
        for name in named.into_iter().filter(|name| changes.contains_key(*name)) {
            let earlier = PackageState::in_inventory(&before, name);
            if let Some(package) = packages.state_of(name)?.filter(|package| Some(package) == earlier.as_ref()) {
                let mut after = Package::describe(host, &package);
                after.insert("reinstalled", true);
                actor.record(Package::named(name).id(), recorded(host, &before, name), ResourceState::Present(after));
            }
        }
        Ok(changes)
    }
}

pub struct RemovePackages {
    pub requests: Vec<PackageRequest>,
    pub how: RemoveOptions,
    pub options: ManagerOptions,
}

impl Action for RemovePackages {
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        self.requests.iter().map(|request| Package::named(&request.name)).collect()
    }

    fn undo(&self) -> Undo {
        if self.how.purge {
            Undo::best_effort("the packages can be installed again, but their configuration and data are gone")
        } else {
            Undo::best_effort(SCRIPTS_HAVE_RUN)
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        let packages = simulated_packages(simulator, &self.options)?;
        if !packages.held_against_removal(&self.requests, self.how)?.is_empty() {
            return fail("nothing is removed if one of the packages is held");
        }
        // Most of Debian's packages have configuration files, so each is taken to leave some.
        let leaves_configuration = packages.manager == PackageManager::Apt && !self.how.purge;
        for request in &self.requests {
            let removed = packages.removable_versions(request, self.how)?;
            let Some(mut package) = packages.state_of(&request.name)?.filter(|_| !removed.is_empty()) else { continue };
            if leaves_configuration {
                package.status = PackageStatus::ConfigFiles;
            } else {
                package.versions.retain(|version| !removed.contains(version));
            }
            if package.versions.is_empty() {
                simulator.remove(&Package::named(&request.name));
            } else {
                simulator.set(&Package::named(&request.name), package);
            }
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let host = actor.host;
        let packages = Packages::new(host, actor.minion, self.options)?;
        let named: Vec<_> = self.requests.iter().map(|request| &request.name).collect();
        transact(actor, &packages, &named, || packages.remove(host, &self.requests, self.how))
    }
}

pub struct UpgradePackages {
    /// Without a name, every package is upgraded.
    pub only: BTreeSet<String>,
    /// What the package manager has said that it would do.
    pub expected: BTreeMap<String, AvailableUpgrade>,
    pub options: ManagerOptions,
}

impl Action for UpgradePackages {
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        self.expected.keys().map(Package::named).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(SCRIPTS_HAVE_RUN)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        for (name, upgrade) in &self.expected {
            simulator.set(&Package::named(name), PackageState::installed(&upgrade.version));
            for replaced in &upgrade.replaces {
                simulator.remove(&Package::named(replaced));
            }
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let host = actor.host;
        let packages = Packages::new(host, actor.minion, self.options)?;
        let named: Vec<_> = self.expected.keys().collect();
        transact(actor, &packages, &named, || packages.upgrade(host, self.only))
    }
}

fn simulated_packages<'a>(simulator: &Simulator<'a>, options: &ManagerOptions) -> CallResult<Packages<'a>> {
    let state = simulator.state;
    Ok(Packages::new(state.view, state.minion, options.clone())?.seen_by(state))
}

/// Runs a transaction, and records the packages that it changed besides the `named` ones, also if it failed.
fn transact(
    actor: &mut Actor<'_>,
    packages: &Packages,
    named: &[&String],
    run: impl FnOnce() -> CallResult<TransactionResult>,
) -> CallResult<Map> {
    let before = packages.inventory()?;
    let result = run();
    let after = packages.inventory()?;
    let mut others: BTreeSet<_> = before.names().chain(after.names()).collect();
    for name in named {
        others.remove(name);
    }
    let view = actor.host;
    for name in others {
        actor.record(Package::named(name).id(), recorded(view, &before, name), recorded(view, &after, name));
    }
    let TransactionResult { changes, failure } = result?;
    failure.map_or(Ok(changes), fail)
}

fn recorded(view: &View, inventory: &PackageInventory, name: &str) -> ResourceState {
    match PackageState::in_inventory(inventory, name) {
        Some(package) => ResourceState::Present(Package::describe(view, &package)),
        None => ResourceState::Absent,
    }
}

/// Holds packages, or releases them. Its output says which of them needed that.
pub struct SetHolds {
    pub names: Vec<String>,
    pub hold: bool,
}

impl Action for SetHolds {
    type Output = Vec<HoldChange>;

    fn resources(&self, _: &View) -> Resources {
        self.names.iter().cloned().map(PackageHold).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let mut held = simulator.state.current(&HeldPackages)?.unwrap_or_default();
        if self.hold {
            held.extend(self.names.iter().cloned());
        } else {
            held.retain(|name| !self.names.contains(name));
        }
        simulator.set(&HeldPackages, held);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Vec<HoldChange>> {
        let packages = Packages::new(actor.host, actor.minion, ManagerOptions::default())?;
        let changes = packages.hold_changes(&self.names, self.hold)?;
        packages.apply_holds(actor.host, &changes)?;
        Ok(changes)
    }
}
