//! Installing, removing and upgrading, with what that changed.

use std::collections::BTreeSet;

use natron_host::{Host, HostError};
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::{Manager, Packages, Requirement, Wanted};
use crate::pkg::client::{Inventory, Item, Options, Transaction, Versions};
use crate::support::source::Fetcher;

/// How to install.
#[derive(Clone, Copy)]
pub struct Installation<'a> {
    pub fetcher: Fetcher<'a>,
    pub reinstall: bool,
    /// Whether dnf may change a held package. As in Salt, apt always changes one that is named.
    pub update_holds: bool,
    pub ignore_epoch: Option<bool>,
}

/// What a transaction changed, which need not be nothing when it failed.
pub struct Done {
    pub changes: Map,
    pub failure: Option<String>,
}

impl Done {
    fn new(changes: Map, doing: &str, errors: &[String]) -> Done {
        let item = |error: &String| format!("\n    - {}", error.replace('\n', "\n      "));
        let listed: String = errors.iter().map(item).collect();
        let failure = format!("Problem encountered {doing} package(s). Additional info follows:\n\nerrors:{listed}");
        Done { changes, failure: (!errors.is_empty()).then_some(failure) }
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
struct Order {
    install: Vec<Item>,
    reinstall: Vec<Item>,
    reinstalled_names: Vec<String>,
    /// Held packages that are to change all the same.
    held: Vec<String>,
    errors: Vec<String>,
}

impl Packages<'_> {
    pub fn install(&self, host: &Host, wanted: &[Wanted], how: Installation) -> CallResult<Done> {
        let before = self.inventory()?;
        let Order { install, reinstall, reinstalled_names, held, mut errors } = self.order(host, wanted, how)?;
        // No error may end this part early, since the holds have to come back.
        let mut note = |result: Result<(), HostError>| errors.extend(result.err().map(tool_message));
        if self.manager == Manager::Dnf {
            held.iter().for_each(|name| note(self.provider.set_hold(host, name, false)));
        }
        let options = Options { held_targets: held.clone(), ..self.options.clone() };
        if !install.is_empty() {
            note(self.provider.apply(host, Transaction::Install(&install), &options));
        }
        if !reinstall.is_empty() {
            note(self.provider.apply(host, Transaction::Reinstall(&reinstall), &options));
        }
        for name in &held {
            if let Err(error) = self.hold_again(host, name) {
                errors.push(format!("Package {name} is no longer held: {}", tool_message(error)));
            }
        }

        let mut changes = differences(&before.installed, &self.inventory()?.installed);
        for name in reinstalled_names.iter().filter(|_| errors.is_empty()) {
            let version = self.installed_version(name)?;
            changes.get_or_insert_with(name, || map! { "old" => &version, "new" => &version }.into());
        }
        Ok(Done::new(changes, "installing", &errors))
    }

    fn hold_again(&self, host: &Host, name: &str) -> Result<(), HostError> {
        let is_held = self.provider.holds(host).is_ok_and(|held| held.contains(name));
        if is_held { Ok(()) } else { self.provider.set_hold(host, name, true) }
    }

    fn order(&self, host: &Host, wanted: &[Wanted], how: Installation) -> CallResult<Order> {
        let versioned = wanted.iter().filter(|package| package.version.is_some());
        let offers = self.offers(&versioned.map(|package| package.name.as_str()).collect::<Vec<_>>())?;
        let mut order = Order::default();
        for Wanted { name, version, source } in wanted {
            let (item, version) = match (source, version.as_deref().filter(|version| *version != "latest")) {
                (Some(url), _) => {
                    let path = how.fetcher.cache(host, &how.fetcher.find(url)?)?;
                    let (inside, version) = self.provider.identify(host, &path)?;
                    if inside != *name {
                        order.errors.push(format!("The source of '{name}' holds the package '{inside}'"));
                        continue;
                    }
                    (Item::File(path), Some(version))
                }
                (None, Some(text)) => {
                    let available = offers.get(name).map_or(&[][..], |offer| &offer.versions);
                    let requirement = Requirement::parse(text, self.manager, how.ignore_epoch)?;
                    // An exact version that is not on offer is left to the package manager, which may know better.
                    let exact = requirement.is_exact().then(|| text.trim_start_matches('=').to_owned());
                    let best = offers.get(name).and_then(|offer| requirement.best_of(offer));
                    let Some(version) = best.cloned().or(exact) else {
                        let available = if available.is_empty() { "None".to_owned() } else { available.join(", ") };
                        let asked = Wanted::new(name, Some(text)).label();
                        order
                            .errors
                            .push(format!("No version matching '{asked}' could be found (available: {available})"));
                        continue;
                    };
                    (Item::Named { name: name.clone(), version: Some(version.clone()) }, Some(version))
                }
                (None, None) => (Item::Named { name: name.clone(), version: None }, None),
            };
            self.add_to_order(&mut order, name, item, version, how)?;
        }
        Ok(order)
    }

    fn add_to_order(
        &self,
        order: &mut Order,
        name: &str,
        item: Item,
        version: Option<String>,
        how: Installation,
    ) -> CallResult<()> {
        let had = self.installed_versions(name)?;
        // dpkg also holds a package that is only half installed.
        let may_be_held = self.manager == Manager::Apt || !had.is_empty();
        if may_be_held && self.provider.holds(self.view)?.contains(name) {
            if self.manager == Manager::Dnf && !how.update_holds {
                order
                    .errors
                    .push(format!("Package {name} is held. Set 'update_holds' to True to change it all the same."));
                return Ok(());
            }
            order.held.push(name.to_owned());
        }
        if how.reinstall && !had.is_empty() && version.is_none_or(|version| had.contains(&version)) {
            order.reinstall.push(item);
            order.reinstalled_names.push(name.to_owned());
        } else {
            order.install.push(item);
        }
        Ok(())
    }

    /// Whether removing has anything to do for a package.
    pub fn is_removable(&self, wanted: &Wanted, purge: bool, ignore_epoch: Option<bool>) -> CallResult<bool> {
        Ok(!self.removable(wanted, purge, ignore_epoch)?.is_empty())
    }

    fn removable(
        &self,
        Wanted { name, version, .. }: &Wanted,
        purge: bool,
        ignore_epoch: Option<bool>,
    ) -> CallResult<Vec<Item>> {
        let inventory = self.inventory()?;
        let requirement =
            version.as_ref().map(|text| Requirement::parse(text, self.manager, ignore_epoch)).transpose()?;
        let groups = [&inventory.installed, &inventory.broken].into_iter().chain(purge.then_some(&inventory.leftovers));
        let present = groups.filter_map(|group| group.get(name)).flatten();
        let matching = present.filter(|had| requirement.as_ref().is_none_or(|asked| asked.is_met_by(had)));
        // Only rpm can hold several versions, of which some may have to stay.
        let item = |had: &String| Item::Named {
            name: name.clone(),
            version: (self.manager == Manager::Dnf).then(|| had.clone()),
        };
        Ok(matching.map(item).collect())
    }

    pub fn remove(&self, host: &Host, wanted: &[Wanted], purge: bool, ignore_epoch: Option<bool>) -> CallResult<Done> {
        let items = wanted.iter().map(|package| self.removable(package, purge, ignore_epoch));
        let items = items.collect::<CallResult<Vec<_>>>()?.concat();
        if items.is_empty() {
            return Ok(Done { changes: Map::new(), failure: None });
        }
        let before = self.inventory()?;
        let mut done =
            self.transact(host, if purge { Transaction::Purge(&items) } else { Transaction::Remove(&items) })?;
        if purge && self.manager == Manager::Apt {
            let leftovers = differences(&before.leftovers, &self.inventory()?.leftovers);
            done.changes = map! { "removed" => leftovers, "installed" => done.changes };
        }
        Ok(done)
    }

    /// Upgrades the named packages, or without a name all.
    pub fn upgrade(&self, host: &Host, names: impl IntoIterator<Item = String>) -> CallResult<Done> {
        let items: Vec<_> = names.into_iter().map(|name| Item::Named { name, version: None }).collect();
        self.transact(host, Transaction::Upgrade(&items))
    }

    pub(super) fn transact(&self, host: &Host, transaction: Transaction) -> CallResult<Done> {
        let present =
            |inventory: &Inventory| inventory.installed.clone().into_iter().chain(inventory.broken.clone()).collect();
        let before: Versions = present(&*self.inventory()?);
        let error = self.provider.apply(host, transaction, &self.options).err().map(tool_message);
        let doing = if matches!(transaction, Transaction::Upgrade(_)) { "upgrading" } else { "removing" };
        Ok(Done::new(differences(&before, &present(&*self.inventory()?)), doing, error.as_slice()))
    }
}

fn tool_message(error: HostError) -> String {
    match error {
        HostError::Exit { message, .. } if !message.is_empty() => message,
        other => other.to_string(),
    }
}

/// `{name: {old, new}}`, with an empty text for a side on which the package is missing.
fn differences(before: &Versions, after: &Versions) -> Map {
    let shown = |side: &Versions, name: &str| side.get(name).map(|versions| versions.join(",")).unwrap_or_default();
    let names: BTreeSet<_> =
        before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)).collect();
    names.into_iter().map(|name| (name, map! { "old" => shown(before, name), "new" => shown(after, name) })).collect()
}
