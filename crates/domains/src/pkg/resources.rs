//! Packages and their holds as resources.

use std::collections::BTreeSet;

use natron_engine::Resource;
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::client::{ManagerOptions, PackageInventory};
use super::manager::Packages;

/// A package, by its name without the machine's own architecture.
pub struct Package(String);

impl Package {
    pub fn named(name: impl Into<String>) -> Package {
        Package(name.into())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageState {
    pub status: PackageStatus,
    /// Oldest first. Only rpm can hold several.
    pub versions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackageStatus {
    Installed,
    /// Its installation or removal stopped halfway.
    Broken,
    /// It was removed, and its configuration files remain.
    ConfigFiles,
}

impl PackageState {
    pub fn installed(version: impl Into<String>) -> PackageState {
        PackageState { status: PackageStatus::Installed, versions: vec![version.into()] }
    }

    pub fn in_inventory(inventory: &PackageInventory, name: &str) -> Option<PackageState> {
        let groups = [
            (PackageStatus::Installed, &inventory.installed),
            (PackageStatus::Broken, &inventory.broken),
            (PackageStatus::ConfigFiles, &inventory.leftovers),
        ];
        let (status, versions) = groups.into_iter().find_map(|(status, group)| Some((status, group.get(name)?)))?;
        Some(PackageState { status, versions: versions.clone() })
    }
}

fn packages<'a>(view: &'a View, minion: MinionView<'_>) -> CallResult<Packages<'a>> {
    Packages::new(view, minion, ManagerOptions::default())
}

impl Resource for Package {
    type State = PackageState;

    fn id(&self) -> ResourceId {
        ResourceId::new("package", &self.0)
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<PackageState>> {
        packages(view, minion)?.state_of(&self.0)
    }

    fn describe(_: &View, package: &PackageState) -> Map {
        let status = match package.status {
            PackageStatus::Installed => "installed",
            PackageStatus::Broken => "broken",
            PackageStatus::ConfigFiles => "config-files",
        };
        map! { "status" => status, "version" => package.versions.join(",") }
    }
}

/// The hold on one package. It exists while the package is held.
pub struct PackageHold(pub String);

impl Resource for PackageHold {
    type State = ();

    fn id(&self) -> ResourceId {
        ResourceId::new("package_hold", &self.0)
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<()>> {
        Ok(packages(view, minion)?.held()?.contains(&self.0).then_some(()))
    }

    fn describe(_: &View, (): &()) -> Map {
        Map::new()
    }
}

/// All holds together. A dry run simulates these, since a state can ask for every held package.
pub struct HeldPackages;

impl Resource for HeldPackages {
    type State = BTreeSet<String>;

    fn id(&self) -> ResourceId {
        ResourceId::new("packages", "held")
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<BTreeSet<String>>> {
        packages(view, minion)?.held().map(Some)
    }

    fn describe(_: &View, names: &BTreeSet<String>) -> Map {
        map! { "names" => Value::from_iter(names) }
    }
}
