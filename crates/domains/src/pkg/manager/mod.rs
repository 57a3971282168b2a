//! The work on packages that is the same for apt, dnf and zypper, and that functions and states share.

mod constraint;
mod holds;
mod request;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;

use natron_engine::Observer;
use natron_engine::files::Content;
use natron_host::{AtPath, View};
use natron_model::{CallError, CallResult, MinionView, glob, version};
use natron_value::Value;
use parking_lot::Mutex;

pub use self::constraint::VersionConstraint;
pub use self::holds::HoldChange;
pub use self::request::{PackageFiles, PackageList, PackageRequest};
pub use self::transactions::{InstallOptions, RemoveOptions, TransactionResult};
use super::client::yum_repos::DEFAULT_PRIORITY;
use super::client::{Apt, AvailableVersions, Dnf, ManagerOptions, PackageInventory, PackageProvider, Rpm, Zypper};
use super::resources::{HeldPackages, Package, PackageState, PackageStatus};
use crate::support::source::Fetcher;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackageManager {
    Apt,
    Dnf,
    Zypper,
}

impl PackageManager {
    /// By the `os_family` grain.
    pub fn of(minion: MinionView<'_>) -> CallResult<PackageManager> {
        match minion.grains().get_str("os_family").unwrap_or_default() {
            "Debian" => Ok(PackageManager::Apt),
            "RedHat" => Ok(PackageManager::Dnf),
            "Suse" => Ok(PackageManager::Zypper),
            other => Err(CallError::failed(format!(
                "Natron does not support packages on the os_family '{other}': it has apt for Debian, dnf for RedHat \
                 and zypper for Suse"
            ))),
        }
    }

    pub fn compare(self, a: &str, b: &str) -> std::cmp::Ordering {
        match self {
            PackageManager::Apt => version::debian(a, b),
            PackageManager::Dnf | PackageManager::Zypper => version::rpm(a, b),
        }
    }
}

/// Whether the run still owes the one refresh that its first installation brings.
#[derive(Clone, Copy, Default, PartialEq)]
enum RefreshStatus {
    #[default]
    NotAsked,
    Due,
    Done,
}

/// The host's package manager, with the options of one call.
#[derive(Clone)]
pub struct Packages<'a> {
    pub manager: PackageManager,
    pub provider: Rc<dyn PackageProvider>,
    pub options: ManagerOptions,
    view: &'a View,
    /// Set for a state, which in a dry run sees packages and holds as the earlier states would have left them.
    state: Option<Observer<'a>>,
}

impl<'a> Packages<'a> {
    pub fn new(view: &'a View, minion: MinionView<'_>, mut options: ManagerOptions) -> CallResult<Packages<'a>> {
        let manager = PackageManager::of(minion)?;
        let architecture = minion.grains().get_str("osarch").unwrap_or_default().to_owned();
        let provider: Rc<dyn PackageProvider> = match manager {
            PackageManager::Apt => Rc::new(Apt { architecture }),
            PackageManager::Dnf => Rc::new(Dnf(Rpm { architecture })),
            PackageManager::Zypper => Rc::new(Zypper(Rpm { architecture })),
        };
        options.no_scope = minion.opts().get("systemd.scope").is_some_and(|scope| !scope.is_truthy());
        Ok(Packages { manager, provider, options, view, state: None })
    }

    #[must_use]
    pub fn seen_by(&self, state: Observer<'a>) -> Packages<'a> {
        Packages { state: Some(state), ..self.clone() }
    }

    /// The packages that the host really has. They are read once per run, and again after a command that may have
    /// changed them. Versions are oldest first.
    pub fn inventory(&self) -> CallResult<Arc<PackageInventory>> {
        self.view.cached(|| {
            let mut inventory = self.provider.inventory(self.view)?;
            for versions in inventory.installed.values_mut() {
                self.sort(versions);
            }
            Ok(inventory)
        })
    }

    /// `None` for a package of which the host has nothing at all.
    pub fn state_of(&self, name: &str) -> CallResult<Option<PackageState>> {
        let name = self.provider.normalise(name);
        match self.state.and_then(|state| state.simulated(&Package::named(name))) {
            Some(simulated) => Ok(simulated),
            None => Ok(PackageState::in_inventory(&*self.inventory()?, name)),
        }
    }

    pub fn installed_versions(&self, name: &str) -> CallResult<Vec<String>> {
        let installed = self.state_of(name)?.filter(|package| package.status == PackageStatus::Installed);
        Ok(installed.map(|package| package.versions).unwrap_or_default())
    }

    pub fn is_installed(&self, name: &str) -> CallResult<bool> {
        Ok(!self.installed_versions(name)?.is_empty())
    }

    /// Whether a package is installed in this version or a newer one.
    pub fn has_at_least(&self, name: &str, version: &str) -> CallResult<bool> {
        Ok(self.installed_versions(name)?.iter().any(|had| self.manager.compare(had, version).is_ge()))
    }

    /// The names of the held packages.
    pub fn held(&self) -> CallResult<BTreeSet<String>> {
        match self.state.and_then(|state| state.simulated(&HeldPackages)) {
            Some(simulated) => Ok(simulated.unwrap_or_default()),
            None => Ok(self.provider.holds(self.view)?),
        }
    }

    /// What a request says about the version, if anything.
    pub fn constraint(
        &self,
        request: &PackageRequest,
        ignore_epoch: Option<bool>,
    ) -> CallResult<Option<VersionConstraint>> {
        let parse = |text| VersionConstraint::parse(text, self.manager, ignore_epoch);
        request.version.as_deref().map(parse).transpose()
    }

    /// As Salt shows it: empty if the package is missing, and with commas if there are several.
    pub fn installed_version(&self, name: &str) -> CallResult<String> {
        Ok(self.installed_versions(name)?.join(","))
    }

    fn sort(&self, versions: &mut Vec<String>) {
        versions.sort_by(|a, b| self.manager.compare(a, b));
        versions.dedup();
    }

    /// What the repositories have of each name, newest first.
    pub fn offers(&self, names: &[&str]) -> CallResult<BTreeMap<String, AvailableVersions>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut offers = self.provider.offers(self.view, names, &self.options)?;
        for offer in offers.values_mut() {
            self.sort(&mut offer.versions);
            offer.versions.reverse();
        }
        if self.manager != PackageManager::Apt {
            self.choose_by_priority(&mut offers)?;
        }
        if self.manager == PackageManager::Zypper {
            self.choose_by_vendor(&mut offers)?;
        }
        Ok(offers)
    }

    /// zypper upgrades a package only to one of the same vendor, so it has the last word on those that are installed.
    /// It says nothing of a held one, and cannot know what the earlier states of a dry run would have installed.
    fn choose_by_vendor(&self, offers: &mut BTreeMap<String, AvailableVersions>) -> CallResult<()> {
        let inventory = self.inventory()?;
        if !offers.keys().any(|name| inventory.installed.contains_key(name)) {
            return Ok(());
        }
        let held = self.provider.holds(self.view)?;
        let mut upgrades = self.provider.upgrades(self.view, &self.options)?;
        for (name, offer) in offers {
            let is_simulated = self.state.is_some_and(|state| state.simulated(&Package::named(name)).is_some());
            if let Some(installed) = inventory.installed.get(name).filter(|_| !is_simulated && !held.contains(name)) {
                offer.candidate = upgrades.remove(name).map(|upgrade| upgrade.version).or(installed.last().cloned());
            }
        }
        Ok(())
    }

    /// dnf and zypper take the newest version among the repositories of the best priority that have a package.
    fn choose_by_priority(&self, offers: &mut BTreeMap<String, AvailableVersions>) -> CallResult<()> {
        let has_choice =
            |offer: &AvailableVersions| BTreeSet::from_iter(offer.repositories.values().flatten()).len() > 1;
        let rules = if offers.values().any(has_choice) {
            self.provider.priorities(self.view, &self.options)?
        } else {
            Vec::new()
        };
        let priority_of = |id: &String| {
            let rule = rules.iter().find(|(pattern, _)| glob::matches(pattern, id));
            rule.map_or(DEFAULT_PRIORITY, |(_, priority)| *priority)
        };
        for offer in offers.values_mut() {
            for (version, ids) in &offer.repositories {
                let best = ids.iter().map(priority_of).min().unwrap_or(DEFAULT_PRIORITY);
                offer.priorities.insert(version.clone(), best);
            }
            offer.candidate = offer.versions.iter().min_by_key(|version| offer.priorities.get(*version)).cloned();
        }
        Ok(())
    }

    /// The installed package that has taken the place of a missing one, so that dnf would not install that again.
    pub fn successor(&self, name: &str) -> CallResult<Option<String>> {
        if self.is_installed(name)? {
            return Ok(None);
        }
        let obsoleters = self.provider.obsoleters_of(self.view, name)?;
        if obsoleters.is_empty() {
            return Ok(None);
        }
        let candidate = self.offers(&[name])?.remove(name).and_then(|offer| offer.candidate);
        for obsoleter in obsoleters {
            let has_replaced = match (&candidate, &obsoleter.versions) {
                (Some(candidate), Some(versions)) => {
                    VersionConstraint::parse(versions, self.manager, Some(false))?.is_met_by(candidate)
                }
                (Some(_), None) => true,
                // A package that was retired is obsoleted too, but by one that does not provide it.
                (None, _) => self.provider.providers_of(self.view, name)?.contains(&obsoleter.name),
            };
            if has_replaced {
                return Ok(Some(obsoleter.name));
            }
        }
        Ok(None)
    }

    /// The version that installing would bring, for each name that is missing or behind.
    pub fn newer_versions(&self, names: &[&str]) -> CallResult<BTreeMap<String, String>> {
        let mut newer = BTreeMap::new();
        for (name, offer) in self.offers(names)? {
            if let Some(candidate) = offer.candidate
                && !self.has_at_least(&name, &candidate)?
                && !self.is_locked_by_earlier_state(&name)?
            {
                newer.insert(name, candidate);
            }
        }
        Ok(newer)
    }

    /// dnf offers no other version of a held package, but it cannot know of a hold that a dry run has passed over.
    fn is_locked_by_earlier_state(&self, name: &str) -> CallResult<bool> {
        let Some(state) = self.state.filter(|_| self.manager == PackageManager::Dnf) else { return Ok(false) };
        let is_held = state.simulated(&HeldPackages).flatten().is_some_and(|held| held.contains(name));
        Ok(is_held && self.is_installed(name)?)
    }

    /// Whether a name that is no real package could be installed all the same.
    pub fn can_resolve(&self, name: &str) -> CallResult<bool> {
        Ok(self.provider.can_resolve(self.view, name, &self.options)?)
    }

    /// Whether an installed package stands in for a name.
    pub fn is_provided(&self, name: &str) -> CallResult<bool> {
        for provider in self.provider.providers_of(self.view, name)? {
            if self.is_installed(&provider)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The version of the package in a file, wherever that is.
    pub fn version_in(&self, fetcher: Fetcher, url: &str) -> CallResult<String> {
        let content = fetcher.fetch(&fetcher.find(url)?)?;
        if let Content::Local(path, _) = &content {
            return Ok(self.provider.identify(self.view, path)?.1);
        }
        // The tools need a path. The copy has no name, so nothing of it can stay on the host.
        let folder = fetcher.cache_folder();
        let copy = self.view.spool(&folder, content.open(self.view)?).at(&folder)?;
        let path = self.view.real_path("/proc/self")?.join(format!("fd/{}", copy.as_raw_fd()));
        Ok(self.provider.identify(self.view, &path)?.1)
    }

    /// Makes one refresh due, unless this run has had it.
    pub fn expect_refresh(&self) {
        self.advance_refresh(RefreshStatus::NotAsked, RefreshStatus::Due);
    }

    /// Refreshes if `asked`, or if nothing was asked and a refresh is due.
    pub fn refresh_if(&self, asked: Option<bool>) -> CallResult<()> {
        let is_due = *self.view.slot::<Mutex<RefreshStatus>>().lock() == RefreshStatus::Due;
        if asked.unwrap_or(is_due) { self.refresh().map(drop) } else { Ok(()) }
    }

    /// This is the one thing that a state may write while it observes: the package lists are only a cache, and
    /// without them it could not tell what is to be done.
    ///
    /// A refresh that fails counts too, so that one broken repository fails one state.
    pub fn refresh(&self) -> CallResult<Value> {
        self.advance_refresh(RefreshStatus::Due, RefreshStatus::Done);
        Ok(self.provider.refresh(self.view, &self.options)?)
    }

    fn advance_refresh(&self, from: RefreshStatus, to: RefreshStatus) {
        let slot = self.view.slot::<Mutex<RefreshStatus>>();
        let mut refresh = slot.lock();
        if *refresh == from {
            *refresh = to;
        }
    }
}
