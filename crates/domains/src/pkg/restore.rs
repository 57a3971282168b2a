//! Watching packages for drift, and putting them back as far as that goes.

use natron_engine::{Action, Actor, Findable, Restorable, fail};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::Map;
use serde::Deserialize;

use super::actions::SetHolds;
use super::client::ManagerOptions;
use super::manager::{InstallOptions, PackageRequest, Packages};
use super::resources::{Package, PackageHold};
use crate::support::source::Fetcher;

impl Findable for Package {
    const KIND: &'static str = "package";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Package> {
        Some(Package::named(&id.name))
    }
}

#[derive(Deserialize)]
pub struct SavedPackage {
    status: String,
    /// With commas between them, where rpm held several.
    version: String,
}

impl Restorable for Package {
    type Snapshot = SavedPackage;
    const GOES_TOGETHER: bool = true;

    fn restore(&self, wanted: Option<SavedPackage>, actor: &mut Actor<'_>) -> CallResult<()> {
        Package::restore_all(vec![(Package::named(self.name()), wanted)], actor)
    }

    /// It never purges, which can delete a database, and never removes a package that the run did not install.
    fn restore_all(all: Vec<(Package, Option<SavedPackage>)>, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let packages = Packages::new(host, actor.minion, ManagerOptions::default())?;
        let mut missing = Vec::new();
        let mut surplus = Vec::new();
        for (package, wanted) in &all {
            let name = package.name();
            let installed = packages.installed_versions(name)?;
            let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.status == "installed") else {
                surplus.extend(packages.state_of(name)?.map(|_| name.to_owned()));
                continue;
            };
            let versions: Vec<String> = wanted.version.split(',').map(str::to_owned).collect();
            let lacking = versions.iter().filter(|version| !installed.contains(version));
            missing.extend(lacking.map(|version| PackageRequest::new(name, Some(version))));
            // Kernels are installed side by side.
            let added = installed.iter().filter(|version| installed.len() > 1 && !versions.contains(version));
            surplus.extend(added.map(|version| format!("{name}-{version}")));
        }
        if !missing.is_empty() {
            let fetcher = Fetcher::new(host, actor.minion, actor.environment);
            let how = InstallOptions { reinstall: false, update_holds: true, ignore_epoch: None };
            packages.install(host, fetcher, &missing, how)?.into_result()?;
        }
        for PackageRequest { name, version, .. } in &missing {
            if !version.as_ref().is_some_and(|it| packages.installed_versions(name).is_ok_and(|now| now.contains(it))) {
                return fail(format!("the earlier version of {name} is no longer on offer"));
            }
        }
        // An installation may have replaced some of them.
        surplus.retain(|name| {
            !all.iter().any(|(it, _)| it.name() == name) || matches!(packages.state_of(name), Ok(Some(_)))
        });
        if !surplus.is_empty() {
            packages.provider.remove_alone(host, &surplus)?;
        }
        Ok(())
    }
}

impl Findable for PackageHold {
    const KIND: &'static str = "package_hold";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<PackageHold> {
        Some(PackageHold(id.name.clone()))
    }
}

impl Restorable for PackageHold {
    type Snapshot = Map;

    fn restore(&self, wanted: Option<Map>, actor: &mut Actor<'_>) -> CallResult<()> {
        SetHolds { names: vec![self.0.clone()], hold: wanted.is_some() }.apply(actor).map(drop)
    }
}
