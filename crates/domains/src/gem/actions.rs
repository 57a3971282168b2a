//! Installing and removing gems and their sources.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::client::{Installation, Package, Source, Version};
use super::requirement::Requirement;

pub struct Install {
    pub package: Package,
    /// The gem's name, or the path of its file.
    pub operand: String,
    pub how: Installation,
}

impl Action for Install {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.package.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the gems that it depends on stay, and building an extension can do anything")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let mut versions = self.package.current(simulator.state)?;
        let number = self.how.version.as_ref().map_or_else(|| "0".to_owned(), Requirement::example);
        versions.push(Version { number, is_default: false });
        simulator.set(&self.package, versions);
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.package.gem.install(actor.host, &[self.operand], &self.how).map(drop)
    }
}

/// Removes every version that is not a part of Ruby.
pub struct Uninstall(pub Package);

impl Action for Uninstall {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.0.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the versions that were removed may no longer be published")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let mut versions = self.0.current(simulator.state)?;
        versions.retain(|version| version.is_default);
        simulator.set(&self.0, versions);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let printed = self.0.gem.uninstall(actor.host, std::slice::from_ref(&self.0.name))?;
        // `gem` reports success for a gem that lies outside its own folder, such as one of the system's packages.
        let left = self.0.read(actor.host, actor.minion)?.unwrap_or_default();
        if left.iter().all(|version| version.is_default) { Ok(()) } else { fail(printed) }
    }
}

pub struct SetSource {
    pub source: Source,
    pub is_wanted: bool,
}

impl Action for SetSource {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.source.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("gem rewrites its whole configuration file, and adds a source only while it answers")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match self.is_wanted {
            true => simulator.set(&self.source, self.source.url.clone()),
            false => simulator.remove(&self.source),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.source.gem.set_source(actor.host, &self.source.url, self.is_wanted).map(drop)
    }
}
