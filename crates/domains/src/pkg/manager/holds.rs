//! Keeping packages at their version.

use natron_host::Host;
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::{PackageManager, Packages};

/// Holding or releasing one package, in the words that Salt uses for its manager.
#[derive(Clone, Debug)]
pub struct HoldChange {
    pub name: String,
    /// Whether the package is not yet as it should be.
    pub needed: bool,
    pub hold: bool,
    manager: PackageManager,
}

impl HoldChange {
    pub fn comment(&self) -> String {
        let state = match (self.hold, self.needed, self.manager) {
            (true, true, _) => "is now being held",
            (true, false, _) => "is already set to be held",
            (false, true, PackageManager::Apt) => "is no longer being held",
            (false, true, _) => "is no longer held",
            (false, false, PackageManager::Apt) => "is already set not to be held",
            (false, false, PackageManager::Dnf) => "is not being held",
            (false, false, PackageManager::Zypper) => "was already unheld",
        };
        format!("Package {} {state}.", self.name)
    }

    pub fn preview_comment(&self) -> String {
        let state = match (self.hold, self.manager) {
            _ if !self.needed => return self.comment(),
            (true, _) => "to be held",
            (false, PackageManager::Apt) => "not to be held",
            (false, _) => "to be unheld",
        };
        format!("Package {} is set {state}.", self.name)
    }

    /// The selection before and after.
    pub fn selections(&self) -> (&'static str, &'static str) {
        let free = if self.manager == PackageManager::Apt { "install" } else { "" };
        if self.hold { (free, "hold") } else { ("hold", free) }
    }

    pub fn changes(&self) -> Map {
        let (old, new) = self.selections();
        if self.needed {
            map! { "old" => old, "new" => new }
        } else {
            Map::new()
        }
    }

    /// What `pkg.hold` returns for the package.
    pub fn report(&self) -> Map {
        map! { "name" => &self.name, "changes" => self.changes(), "result" => true, "comment" => self.comment() }
    }
}

impl Packages<'_> {
    /// What it takes to hold these packages, or to release them.
    pub fn hold_changes<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        hold: bool,
    ) -> CallResult<Vec<HoldChange>> {
        let held = self.held()?;
        let change = |name: &String| HoldChange {
            name: name.clone(),
            needed: held.contains(name) != hold,
            hold,
            manager: self.manager,
        };
        Ok(names.into_iter().map(change).collect())
    }

    /// Checks the result, since dpkg passes over a package that it does not know.
    pub fn apply_holds(&self, host: &Host, changes: &[HoldChange]) -> CallResult<()> {
        let needed = || changes.iter().filter(|change| change.needed);
        for change in needed() {
            self.provider.set_hold(host, &change.name, change.hold)?;
        }
        let held = self.provider.holds(host)?;
        match needed().find(|change| held.contains(&change.name) != change.hold) {
            Some(HoldChange { name, hold: true, .. }) => {
                Err(CallError::failed(format!("Package {name} was unable to be held.")))
            }
            Some(HoldChange { name, .. }) => Err(CallError::failed(format!("Package {name} was unable to be unheld."))),
            None => Ok(()),
        }
    }
}
