//! A Python package as a resource.

use std::path::Path;

use natron_engine::{Observer, Resource};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::client::{Pip, Requirement, redact_urls};

/// The file that marks a folder as a virtual environment.
pub const VIRTUALENV_MARKER: &str = "pyvenv.cfg";

/// A package in one environment.
pub struct PythonPackage {
    pip: Pip,
    /// Normalised.
    name: String,
}

#[derive(Clone)]
pub enum InstalledVersion {
    Known(String),
    /// In a dry run: whichever version pip would choose for this requirement.
    ChosenFor(Requirement),
}

impl InstalledVersion {
    pub fn meets(&self, requirement: &Requirement) -> bool {
        match self {
            InstalledVersion::Known(version) => requirement.allows(version),
            InstalledVersion::ChosenFor(earlier) => requirement.follows_from(earlier),
        }
    }
}

impl PythonPackage {
    pub fn new(pip: &Pip, normalised_name: &str) -> PythonPackage {
        PythonPackage { pip: pip.clone(), name: normalised_name.to_owned() }
    }

    /// `None` for a URL or a path that does not tell its package's name.
    pub fn of(pip: &Pip, requirement: &Requirement) -> Option<PythonPackage> {
        Some(PythonPackage::new(pip, requirement.name.as_ref()?))
    }

    /// Its version for a state. `on_host` is what pip has listed for it.
    pub fn version(&self, state: Observer<'_>, on_host: Option<&String>) -> Option<InstalledVersion> {
        let on_host = on_host.filter(|_| !is_replaced(state, &self.pip)).cloned();
        match (state.simulated(self), on_host) {
            // pip keeps a version that meets the requirement.
            (Some(Some(InstalledVersion::ChosenFor(requirement))), Some(version)) if requirement.allows(&version) => {
                Some(InstalledVersion::Known(version))
            }
            (Some(simulated), _) => simulated,
            (None, on_host) => on_host.map(InstalledVersion::Known),
        }
    }
}

/// Whether the earlier states of a dry run would have made a virtual environment anew, or removed it.
pub fn is_replaced(state: Observer<'_>, pip: &Pip) -> bool {
    let marker = Path::new(pip.environment()).join(VIRTUALENV_MARKER);
    let disk = state.disk();
    // Looking at the marker tells the engine that earlier states bear on this one.
    disk.is_simulated_at_or_below(&marker).unwrap_or(false) && disk.exists(&marker).is_ok()
}

impl Resource for PythonPackage {
    type State = InstalledVersion;

    fn id(&self) -> ResourceId {
        ResourceId::new("python_package", &self.name).within(self.pip.environment())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<InstalledVersion>> {
        Ok(self.pip.installed(view)?.remove(&self.name).map(InstalledVersion::Known))
    }

    fn describe(_: &View, version: &InstalledVersion) -> Map {
        match version {
            InstalledVersion::Known(version) => map! { "version" => version },
            InstalledVersion::ChosenFor(requirement) => map! { "requirement" => redact_urls(&requirement.written) },
        }
    }
}

/// Names all packages of an environment as the subject of a state.
pub fn environment_id(pip: &Pip) -> ResourceId {
    ResourceId::new("python_environment", pip.environment())
}
