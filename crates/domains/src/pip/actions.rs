//! What the `pip` and `virtualenv` states do.
//!
//! A dry run simulates the packages that are named. Their dependencies, and the files that they bring, are unknown
//! changes. An installation gives pip's output whatever its exit code, since each state has its own words for a
//! failure.

use std::collections::BTreeSet;
use std::path::Path;

use natron_engine::files::{Content, PathResource};
use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::fs::{Attributes, Links};
use natron_host::{Output, View};
use natron_model::{CallResult, ResourceState, Undo};

use super::client::{CreateVirtualenv, Pip, PipCommand, PipUpgrade, PythonVersions, Requirement, normalize};
use super::resources::{InstalledVersion, PythonPackage, VIRTUALENV_MARKER};
use crate::support::source::Fetcher;

const MAY_BE_UNAVAILABLE: &str = "a package's own code may have run, and an earlier version may no longer be on offer";

/// Installs packages by name.
pub struct InstallPythonPackages {
    pub command: PipCommand,
    pub requirements: Vec<Requirement>,
    /// Whether pip is told to install again what is there already.
    pub is_forced: bool,
}

impl Action for InstallPythonPackages {
    type Output = Output;

    fn resources(&self, _: &View) -> Resources {
        self.requirements.iter().filter_map(|requirement| PythonPackage::of(&self.command.pip, requirement)).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(MAY_BE_UNAVAILABLE)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_installation(simulator, &self.command.pip, &self.requirements);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Output> {
        let host = actor.host;
        let pip = &self.command.pip;
        let before = pip.installed(host)?;
        let packages: Vec<_> = self.requirements.iter().map(|requirement| requirement.written.clone()).collect();
        let output = run(actor, &self.command, "install", &packages)?;
        let after = pip.installed(host)?;
        let named: Vec<_> = self.requirements.iter().filter_map(|requirement| requirement.name.as_ref()).collect();
        record_others(actor, pip, &before, &after, &named);

        // A package that was installed again looks as it did before, but its files are new.
        for name in named.into_iter().filter(|_| self.is_forced && output.success()) {
            let state = recorded(host, before.get(name));
            if let ResourceState::Present(mut attributes) = state.clone()
                && before.get(name) == after.get(name)
            {
                attributes.insert("reinstalled", true);
                actor.record(PythonPackage::new(pip, name).id(), state, ResourceState::Present(attributes));
            }
        }
        Ok(output)
    }
}

/// Leaves it to pip to work out what requirements files, editable projects and packages call for.
pub struct ResolveRequirements {
    pub command: PipCommand,
    pub packages: Vec<String>,
    /// What pip is expected to install. `None` if it is expected to find all in place.
    pub expected: Option<Vec<Requirement>>,
}

pub struct ResolvedRequirements {
    pub output: Output,
    /// The lines of `pip freeze`.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Action for ResolveRequirements {
    type Output = ResolvedRequirements;

    /// Only pip knows them, so they are recorded afterwards.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(MAY_BE_UNAVAILABLE)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if let Some(expected) = &self.expected {
            simulate_installation(simulator, &self.command.pip, expected);
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<ResolvedRequirements> {
        let host = actor.host;
        let pip = &self.command.pip;
        let before = pip.freeze(host)?;
        let versions_before = pip.frozen_versions(host)?;
        let output = run(actor, &self.command, "install", &self.packages)?;
        record_others(actor, pip, &versions_before, &pip.frozen_versions(host)?, &[]);
        Ok(ResolvedRequirements { output, before, after: pip.freeze(host)? })
    }
}

pub struct RemovePythonPackage {
    pub command: PipCommand,
    /// As the user wrote it.
    pub name: String,
    /// The packages that the command's requirements files name.
    pub others: Vec<Requirement>,
}

impl RemovePythonPackage {
    fn package(&self) -> PythonPackage {
        PythonPackage::new(&self.command.pip, &normalize(&self.name))
    }
}

impl Action for RemovePythonPackage {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.package())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the version may no longer be on offer")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove(&self.package());
        for package in self.others.iter().filter_map(|other| PythonPackage::of(&self.command.pip, other)) {
            simulator.remove(&package);
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let pip = &self.command.pip;
        let before = pip.installed(actor.host)?;
        let output = run(actor, &self.command, "uninstall", std::slice::from_ref(&self.name))?;
        let after = pip.installed(actor.host)?;
        let name = normalize(&self.name);
        record_others(actor, pip, &before, &after, &[&name]);
        // pip exits 0 when it declines to remove a package that is outside its environment.
        if !output.success() || after.contains_key(&name) {
            return fail(format!("Could not remove package. {} {}", output.stdout, output.stderr));
        }
        Ok(())
    }
}

pub struct UpgradePythonPackages {
    pub pip: Pip,
    /// The version that each is expected to get.
    pub newer: PythonVersions,
}

impl Action for UpgradePythonPackages {
    type Output = PipUpgrade;

    fn resources(&self, _: &View) -> Resources {
        self.newer.keys().map(|name| PythonPackage::new(&self.pip, name)).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(MAY_BE_UNAVAILABLE)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        for (name, version) in &self.newer {
            simulator.set(&PythonPackage::new(&self.pip, name), InstalledVersion::Known(version.clone()));
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<PipUpgrade> {
        let host = actor.host;
        let before = self.pip.installed(host)?;
        let upgrade = PipUpgrade::run(host, &self.pip, self.newer.keys().cloned())?;
        let named: Vec<_> = self.newer.keys().collect();
        record_others(actor, &self.pip, &before, &self.pip.installed(host)?, &named);
        Ok(upgrade)
    }
}

impl Action for CreateVirtualenv {
    type Output = ();

    /// A folder that is cleared may end up as large as it was, so the marker's time tells that it is new.
    fn resources(&self, _: &View) -> Resources {
        let marker = PathResource::new(Path::new(&self.path).join(VIRTUALENV_MARKER)).with_times();
        Resources::of(PathResource::new(&self.path).with_tree()).and(marker)
    }

    fn undo(&self) -> Undo {
        if self.clear {
            Undo::impossible("all that was in the folder is gone")
        } else {
            Undo::best_effort("the files that it adds to a folder which was there are not recorded one by one")
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        let folder = Path::new(&self.path);
        if self.clear {
            simulator.remove_path(folder)?;
        }
        simulator.make_dirs(&folder.join("bin"), Attributes::KEEP)?;
        for (file, mode) in [(VIRTUALENV_MARKER, 0o644), ("bin/python", 0o755), ("bin/pip", 0o755)] {
            simulator.write(&folder.join(file), Content::default(), Attributes::mode(mode), Links::NoFollow)?;
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let output = self.run(actor.host)?;
        if output.success() { Ok(()) } else { fail(output.stdout + &output.stderr) }
    }
}

fn run(actor: &Actor<'_>, command: &PipCommand, verb: &str, packages: &[String]) -> CallResult<Output> {
    command.run(actor.host, Fetcher::new(actor.host, actor.minion, actor.environment), verb, packages)
}

fn simulate_installation(simulator: &Simulator<'_>, pip: &Pip, requirements: &[Requirement]) {
    simulator.note_unknown_changes();
    for requirement in requirements {
        let Some(package) = PythonPackage::of(pip, requirement) else { continue };
        let is_met = simulator.state.simulated(&package).flatten().is_some_and(|version| version.meets(requirement));
        match requirement.pinned_version() {
            Some(version) => simulator.set(&package, InstalledVersion::Known(version.to_owned())),
            None if is_met => {}
            None => simulator.set(&package, InstalledVersion::ChosenFor(requirement.clone())),
        }
    }
}

/// Records the packages that have changed besides the `named` ones, such as dependencies.
fn record_others(actor: &mut Actor<'_>, pip: &Pip, before: &PythonVersions, after: &PythonVersions, named: &[&String]) {
    let view = actor.host;
    let names: BTreeSet<_> = before.keys().chain(after.keys()).filter(|name| !named.contains(name)).collect();
    for name in names {
        let package = PythonPackage::new(pip, name);
        actor.record(package.id(), recorded(view, before.get(name)), recorded(view, after.get(name)));
    }
}

fn recorded(view: &View, version: Option<&String>) -> ResourceState {
    match version {
        Some(version) => {
            ResourceState::Present(PythonPackage::describe(view, &InstalledVersion::Known(version.clone())))
        }
        None => ResourceState::Absent,
    }
}
