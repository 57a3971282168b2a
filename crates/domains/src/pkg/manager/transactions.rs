//! Installing, removing and upgrading, with what that changed.

use std::collections::BTreeSet;

use natron_host::{Host, HostError};
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::{PackageManager, PackageRequest, Packages, VersionConstraint};
use crate::pkg::client::{
    AvailableVersions, ManagerOptions, PackageInventory, PackageSpec, PackageTransaction, PackageVersions,
};
use crate::pkg::resources::PackageStatus;
use crate::support::source::Fetcher;

#[derive(Clone, Copy)]
pub struct InstallOptions {
    pub reinstall: bool,
    /// Whether dnf or zypper may change a held package. As in Salt, apt always changes one that is named.
    pub update_holds: bool,
    pub ignore_epoch: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct RemoveOptions {
    pub purge: bool,
    pub ignore_epoch: Option<bool>,
}

/// What a transaction changed. One that failed may have changed something too.
#[derive(Default)]
pub struct TransactionResult {
    pub changes: Map,
    pub failure: Option<String>,
}

impl TransactionResult {
    fn new(changes: Map, doing: &str, errors: &[String]) -> TransactionResult {
        let item = |error: &String| format!("\n    - {}", error.replace('\n', "\n      "));
        let listed: String = errors.iter().map(item).collect();
        let failure = format!("Problem encountered {doing} package(s). Additional info follows:\n\nerrors:{listed}");
        TransactionResult { changes, failure: (!errors.is_empty()).then_some(failure) }
    }

    /// The changes, or an error that includes them.
    pub fn into_result(self) -> CallResult<Map> {
        match self.failure {
            None => Ok(self.changes),
            Some(failure) if self.changes.is_empty() => Err(CallError::failed(failure)),
            Some(failure) => Err(CallError::failed(format!("{failure}\nchanges: {}", Value::from(self.changes)))),
        }
    }
}

/// What an installation hands to the package manager.
#[derive(Default)]
struct InstallLists {
    install: Vec<PackageSpec>,
    reinstall: Vec<PackageSpec>,
    reinstalled_names: Vec<String>,
    /// Held packages that are to change all the same.
    held: Vec<String>,
    /// Why some packages are left out.
    errors: Vec<String>,
}

impl Packages<'_> {
    pub fn install(
        &self,
        host: &Host,
        fetcher: Fetcher,
        requests: &[PackageRequest],
        how: InstallOptions,
    ) -> CallResult<TransactionResult> {
        let before = self.inventory()?;
        let InstallLists { install, reinstall, reinstalled_names, held, mut errors } =
            self.install_lists(host, fetcher, requests, how)?;

        // No error may end this part early, since the holds have to come back.
        let mut note = |result: Result<(), HostError>| errors.extend(result.err().map(tool_message));
        if self.manager != PackageManager::Apt {
            for name in &held {
                note(self.provider.set_hold(host, name, false));
            }
        }
        let options = ManagerOptions { held_targets: held.clone(), ..self.options.clone() };
        if !install.is_empty() {
            note(self.provider.apply(host, PackageTransaction::Install(&install), &options));
        }
        if !reinstall.is_empty() {
            note(self.provider.apply(host, PackageTransaction::Reinstall(&reinstall), &options));
        }
        for name in &held {
            if let Err(error) = self.hold_again(host, name) {
                errors.push(format!("Package {name} is no longer held: {}", tool_message(error)));
            }
        }

        let mut changes = self.installed_since(&before)?;
        if errors.is_empty() {
            for name in &reinstalled_names {
                let version = self.installed_version(name)?;
                changes.get_or_insert_with(name, || map! { "old" => &version, "new" => &version }.into());
            }
        }
        Ok(TransactionResult::new(changes, "installing", &errors))
    }

    fn hold_again(&self, host: &Host, name: &str) -> Result<(), HostError> {
        let is_held = self.provider.holds(host).is_ok_and(|held| held.contains(name));
        if is_held { Ok(()) } else { self.provider.set_hold(host, name, true) }
    }

    fn install_lists(
        &self,
        host: &Host,
        fetcher: Fetcher,
        requests: &[PackageRequest],
        how: InstallOptions,
    ) -> CallResult<InstallLists> {
        let versioned = requests.iter().filter(|request| request.version.is_some());
        let versioned: Vec<_> = versioned.map(|request| request.name.as_str()).collect();
        let offers = self.offers(&versioned)?;
        let mut lists = InstallLists::default();
        for request in requests {
            let name = &request.name;
            if let Some(url) = &request.source {
                let path = fetcher.cache(host, &fetcher.find(url)?)?;
                let (inside, version) = self.provider.identify(host, &path)?;
                if inside == *name {
                    self.add_to_lists(&mut lists, name, PackageSpec::File(path), Some(version), how)?;
                } else {
                    lists.errors.push(format!("The source of '{name}' holds the package '{inside}'"));
                }
                continue;
            }
            let mut version = None;
            if let Some(text) = request.version.as_ref().filter(|_| !request.wants_latest()) {
                let constraint = VersionConstraint::parse(text, self.manager, how.ignore_epoch)?;
                let best = offers.get(name).and_then(|offer| constraint.best_of(offer));
                // An exact version that is not on offer is left to the package manager, which may know better.
                let exact = constraint.is_exact().then(|| text.trim_start_matches('=').to_owned());
                version = best.cloned().or(exact);
                if version.is_none() {
                    lists.errors.push(no_such_version(request, offers.get(name)));
                    continue;
                }
            }
            let spec = PackageSpec::Named { name: name.clone(), version: version.clone() };
            self.add_to_lists(&mut lists, name, spec, version, how)?;
        }
        Ok(lists)
    }

    fn add_to_lists(
        &self,
        lists: &mut InstallLists,
        name: &str,
        spec: PackageSpec,
        version: Option<String>,
        how: InstallOptions,
    ) -> CallResult<()> {
        if let Some(refusal) = self.refusal_of_held(name, how)? {
            lists.errors.push(refusal);
            return Ok(());
        }
        let had = self.installed_versions(name)?;
        // dpkg also holds a package that is only half installed, and zypper one that is missing.
        let may_be_held = self.manager != PackageManager::Dnf || !had.is_empty();
        if may_be_held && self.held()?.contains(name) {
            lists.held.push(name.to_owned());
        }
        if how.reinstall && !had.is_empty() && version.is_none_or(|version| had.contains(&version)) {
            lists.reinstall.push(spec);
            lists.reinstalled_names.push(name.to_owned());
        } else {
            lists.install.push(spec);
        }
        Ok(())
    }

    /// Why an installation must leave a package alone, if its hold forbids a change.
    pub fn refusal_of_held(&self, name: &str, how: InstallOptions) -> CallResult<Option<String>> {
        let heeds_hold = match self.manager {
            PackageManager::Apt => false,
            PackageManager::Dnf => self.is_installed(name)?,
            PackageManager::Zypper => true,
        };
        let is_refused = heeds_hold && !how.update_holds && self.held()?.contains(name);
        Ok(is_refused.then(|| format!("Package {name} is held. Set 'update_holds' to True to change it all the same.")))
    }

    /// The versions of a package that a removal would take away.
    pub fn removable_versions(&self, request: &PackageRequest, how: RemoveOptions) -> CallResult<Vec<String>> {
        let constraint = self.constraint(request, how.ignore_epoch)?;
        let package = self.state_of(&request.name)?;
        let package = package.filter(|package| how.purge || package.status != PackageStatus::ConfigFiles);
        let mut versions = package.map(|package| package.versions).unwrap_or_default();
        if let Some(constraint) = constraint {
            versions.retain(|version| constraint.is_met_by(version));
        }
        Ok(versions)
    }

    /// The packages that apt or zypper will refuse to remove, since they are held.
    pub fn held_against_removal(&self, requests: &[PackageRequest], how: RemoveOptions) -> CallResult<Vec<String>> {
        let mut names = Vec::new();
        let is_forced = self.manager == PackageManager::Apt && self.options.force_yes;
        if self.manager == PackageManager::Dnf || is_forced {
            return Ok(names);
        }
        let held = self.held()?;
        for request in requests.iter().filter(|request| held.contains(&request.name)) {
            if !self.removable_versions(request, how)?.is_empty() {
                names.push(request.name.clone());
            }
        }
        Ok(names)
    }

    pub fn remove(
        &self,
        host: &Host,
        requests: &[PackageRequest],
        how: RemoveOptions,
    ) -> CallResult<TransactionResult> {
        let mut specs = Vec::new();
        for request in requests {
            for version in self.removable_versions(request, how)? {
                // Only rpm can hold several versions, of which some may have to stay.
                let version = (self.manager != PackageManager::Apt).then_some(version);
                specs.push(PackageSpec::Named { name: request.name.clone(), version });
            }
        }
        if specs.is_empty() {
            return Ok(TransactionResult::default());
        }
        let before = self.inventory()?;
        let transaction =
            if how.purge { PackageTransaction::Purge(&specs) } else { PackageTransaction::Remove(&specs) };
        let result = self.transact(host, transaction)?;
        Ok(TransactionResult { changes: self.removed_since(&before, how)?, ..result })
    }

    /// Upgrades the named packages, or without a name all.
    pub fn upgrade(&self, host: &Host, names: impl IntoIterator<Item = String>) -> CallResult<TransactionResult> {
        let specs: Vec<_> = names.into_iter().map(|name| PackageSpec::Named { name, version: None }).collect();
        self.transact(host, PackageTransaction::Upgrade(&specs))
    }

    pub fn autoremove(&self, host: &Host, purge: bool) -> CallResult<TransactionResult> {
        self.transact(host, PackageTransaction::Autoremove { purge })
    }

    fn transact(&self, host: &Host, transaction: PackageTransaction) -> CallResult<TransactionResult> {
        let before = self.inventory()?;
        let error = self.provider.apply(host, transaction, &self.options).err().map(tool_message);
        let doing = if matches!(transaction, PackageTransaction::Upgrade(_)) { "upgrading" } else { "removing" };
        Ok(TransactionResult::new(self.changed_since(&before)?, doing, error.as_slice()))
    }

    /// The changes that Salt reports for an installation.
    pub fn installed_since(&self, before: &PackageInventory) -> CallResult<Map> {
        Ok(differences(&before.installed, &self.inventory()?.installed))
    }

    /// The changes that Salt reports for an upgrade. Packages that are half installed count too.
    pub fn changed_since(&self, before: &PackageInventory) -> CallResult<Map> {
        let present = |inventory: &PackageInventory| {
            let mut versions = inventory.installed.clone();
            versions.extend(inventory.broken.clone());
            versions
        };
        Ok(differences(&present(before), &present(&*self.inventory()?)))
    }

    /// The changes that Salt reports for a removal.
    pub fn removed_since(&self, before: &PackageInventory, how: RemoveOptions) -> CallResult<Map> {
        let changes = self.changed_since(before)?;
        if !how.purge || self.manager != PackageManager::Apt {
            return Ok(changes);
        }
        let leftovers = differences(&before.leftovers, &self.inventory()?.leftovers);
        Ok(map! { "removed" => leftovers, "installed" => changes })
    }
}

fn no_such_version(request: &PackageRequest, offer: Option<&AvailableVersions>) -> String {
    let available = offer.map(|offer| offer.versions.join(", ")).filter(|versions| !versions.is_empty());
    let available = available.as_deref().unwrap_or("None");
    format!("No version matching '{}' could be found (available: {available})", request.label())
}

fn tool_message(error: HostError) -> String {
    match error {
        HostError::Exit { message, .. } if !message.is_empty() => message,
        other => other.to_string(),
    }
}

/// `{name: {old, new}}`, with an empty text for a side on which the package is missing.
fn differences(before: &PackageVersions, after: &PackageVersions) -> Map {
    let shown = |side: &PackageVersions, name: &str| side.get(name).map(|all| all.join(",")).unwrap_or_default();
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut changes = Map::new();
    for name in names {
        if before.get(name) != after.get(name) {
            changes.insert(name, map! { "old" => shown(before, name), "new" => shown(after, name) });
        }
    }
    changes
}
