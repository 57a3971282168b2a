//! Installing and removing packages.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, ResourceId, ResourceState, Undo};
use natron_value::{Map, Value};

use super::client::{Npm, Package, summary, version_in};
use super::spec::Spec;

pub struct Install {
    pub npm: Npm,
    /// Without any, it installs what the project's `package.json` lists.
    pub specs: Vec<Spec>,
    pub registry: Option<String>,
}

/// Whether the summary of an installation counts any package as added, changed or removed.
pub fn counts_changes(summary: &Value) -> bool {
    ["added", "changed", "removed"].iter().any(|count| summary.get(count).is_some_and(Value::is_truthy))
}

impl Action for Install {
    /// Whether anything has changed.
    type Output = bool;

    /// Which packages a URL or a project brings shows only afterwards, so it keeps the record itself.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("a package's scripts can do anything, and an earlier version may no longer be published")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for spec in &self.specs {
            let (name, version) = spec.parts().unwrap_or((&spec.0, None));
            simulator.set(&self.npm.package(name), version.unwrap_or("latest").to_owned());
        }
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<bool> {
        let host = actor.host;
        let earlier = self.npm.installed(host)?;
        let output = host.run(&self.npm.installing(&self.specs, self.registry.as_deref()))?;
        let later = self.npm.installed(host)?;
        let described = |installed: &Map, name: &str| match version_in(installed, name) {
            Some(version) => ResourceState::Present(Package::describe(host, &version)),
            None => ResourceState::Absent,
        };
        let mut has_changed = false;
        let new_names = later.keys().filter(|name| !earlier.contains_key(*name));
        for name in earlier.keys().chain(new_names).map(Value::to_string) {
            let before = described(&earlier, &name);
            let after = described(&later, &name);
            has_changed |= before != after;
            actor.record(self.npm.package(&name).id(), before, after);
        }
        let printed = output.checked()?;
        // In a project, what changes may be only the dependencies of its packages.
        if let (Some(dir), false) = (&self.npm.dir, has_changed)
            && self.specs.is_empty()
            && summary(&printed).is_some_and(|summary| counts_changes(&summary))
        {
            let project = ResourceId::new("npm_project", dir.to_string_lossy());
            actor.record(project, ResourceState::Unknown, ResourceState::Unknown);
            has_changed = true;
        }
        Ok(has_changed)
    }
}

pub struct Uninstall {
    pub npm: Npm,
    pub name: Spec,
}

impl Action for Uninstall {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.npm.package(&self.name.0))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the version that was removed may no longer be published")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove(&self.npm.package(&self.name.0));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.npm.uninstall(actor.host, &self.name)?;
        // npm leaves a package that another one needs, and calls that success.
        match self.npm.installed(actor.host)?.contains_key(&self.name.0) {
            true => fail("npm has kept it, as it does with a package that another one needs"),
            false => Ok(()),
        }
    }
}
