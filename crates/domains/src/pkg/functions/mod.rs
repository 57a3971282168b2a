//! `pkg.*`, and the work on packages that the functions share with the `pkg` and `pkgrepo` states.

mod arguments;
mod change;
mod functions;
mod hold;
mod queries;
pub mod repo;
mod requirement;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use natron_engine::Context;
use natron_engine::files::Content;
use natron_host::{AtPath, View};
use natron_model::{CallError, CallResult, MinionView, Registry, glob, version};
use natron_value::Value;

use super::client::yum_repos::DEFAULT_PRIORITY;
use super::client::{Apt, Dnf, Inventory, Offer, Options, Provider};
use crate::support::source::Fetcher;

pub use arguments::{PackageFiles, PackageList, Wanted};
pub use change::{Done, Installation};
pub use hold::HoldChange;
pub use requirement::Requirement;

pub fn register(registry: &mut Registry<Context>) {
    functions::register(registry);
    queries::register(registry);
    repo::register(registry);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Apt,
    Dnf,
}

impl Manager {
    /// By the `os_family` grain.
    pub fn of(minion: MinionView<'_>) -> CallResult<Manager> {
        match minion.grains().get_str("os_family").unwrap_or_default() {
            "Debian" => Ok(Manager::Apt),
            "RedHat" => Ok(Manager::Dnf),
            other => Err(CallError::failed(format!(
                "Natron does not support packages on the os_family '{other}': it has apt for Debian and dnf for RedHat"
            ))),
        }
    }

    pub fn compare(self, a: &str, b: &str) -> std::cmp::Ordering {
        match self {
            Manager::Apt => version::debian(a, b),
            Manager::Dnf => version::rpm(a, b),
        }
    }
}

/// Whether the run still owes the one refresh that its first installation brings.
#[derive(Clone, Copy, Default, PartialEq)]
enum Refresh {
    #[default]
    NotAsked,
    Due,
    Done,
}

/// The host's package manager, with the options of one call.
pub struct Packages<'a> {
    pub manager: Manager,
    pub provider: Box<dyn Provider>,
    pub options: Options,
    view: &'a View,
}

impl<'a> Packages<'a> {
    pub fn new(view: &'a View, minion: MinionView<'_>, mut options: Options) -> CallResult<Packages<'a>> {
        let manager = Manager::of(minion)?;
        let architecture = minion.grains().get_str("osarch").unwrap_or_default().to_owned();
        let provider: Box<dyn Provider> = match manager {
            Manager::Apt => Box::new(Apt { architecture }),
            Manager::Dnf => Box::new(Dnf { architecture }),
        };
        options.no_scope = minion.opts().get("systemd.scope").is_some_and(|scope| !scope.is_truthy());
        Ok(Packages { manager, provider, options, view })
    }

    /// Read once per run, and again after a command that may have changed it. Versions are oldest first.
    pub fn inventory(&self) -> CallResult<Arc<Inventory>> {
        self.view.cached(|| {
            let mut inventory = self.provider.inventory(self.view)?;
            inventory.installed.values_mut().for_each(|versions| self.sort(versions));
            Ok(inventory)
        })
    }

    pub fn installed_versions(&self, name: &str) -> CallResult<Vec<String>> {
        Ok(self.inventory()?.installed.get(self.provider.normalise(name)).cloned().unwrap_or_default())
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
    pub fn offers(&self, names: &[&str]) -> CallResult<BTreeMap<String, Offer>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut offers = self.provider.offers(self.view, names, &self.options)?;
        for offer in offers.values_mut() {
            self.sort(&mut offer.versions);
            offer.versions.reverse();
        }
        if self.manager == Manager::Dnf {
            self.choose_by_priority(&mut offers)?;
        }
        Ok(offers)
    }

    /// dnf takes the newest version among the repositories of the best priority that have a package.
    fn choose_by_priority(&self, offers: &mut BTreeMap<String, Offer>) -> CallResult<()> {
        let has_choice = |offer: &Offer| BTreeSet::from_iter(offer.repositories.values().flatten()).len() > 1;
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
        if !self.installed_versions(name)?.is_empty() {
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
                    Requirement::parse(versions, self.manager, Some(false))?.is_met_by(candidate)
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
        let inventory = self.inventory()?;
        let is_newer = |(name, candidate): &(String, String)| {
            inventory.installed.get(name).into_iter().flatten().all(|had| self.manager.compare(had, candidate).is_lt())
        };
        let candidates = self.offers(names)?.into_iter().filter_map(|(name, offer)| Some((name, offer.candidate?)));
        Ok(candidates.filter(is_newer).collect())
    }

    /// Whether a name that is no real package could be installed all the same.
    pub fn can_resolve(&self, name: &str) -> CallResult<bool> {
        Ok(self.provider.can_resolve(self.view, name, &self.options)?)
    }

    /// Whether an installed package stands in for a name.
    pub fn is_provided(&self, name: &str) -> CallResult<bool> {
        Ok(!self.provider.providers_of(self.view, name)?.is_empty())
    }

    /// The version of the package in a file, wherever that is.
    pub fn version_in(&self, fetcher: Fetcher, url: &str) -> CallResult<String> {
        let content = fetcher.fetch(&fetcher.find(url)?)?;
        if let Content::Local(path, _) = &content {
            return Ok(self.provider.identify(self.view, path)?.1);
        }
        let mut copy = tempfile::NamedTempFile::new().at(std::env::temp_dir())?;
        std::io::copy(&mut content.open(self.view)?, &mut copy).at(copy.path())?;
        Ok(self.provider.identify(self.view, copy.path())?.1)
    }

    /// Makes one refresh due, unless this run has had it.
    pub fn expect_refresh(&self) {
        self.advance_refresh(Refresh::NotAsked, Refresh::Due);
    }

    /// Refreshes if `asked`, or if nothing was asked and a refresh is due.
    pub fn refresh_if(&self, asked: Option<bool>) -> CallResult<()> {
        let is_due = *self.view.slot::<parking_lot::Mutex<Refresh>>().lock() == Refresh::Due;
        if asked.unwrap_or(is_due) { self.refresh().map(drop) } else { Ok(()) }
    }

    /// A refresh that fails counts too, so that one broken repository fails one state.
    pub fn refresh(&self) -> CallResult<Value> {
        self.advance_refresh(Refresh::Due, Refresh::Done);
        Ok(self.provider.refresh(self.view, &self.options)?)
    }

    fn advance_refresh(&self, from: Refresh, to: Refresh) {
        let slot = self.view.slot::<parking_lot::Mutex<Refresh>>();
        let mut refresh = slot.lock();
        if *refresh == from {
            *refresh = to;
        }
    }
}
