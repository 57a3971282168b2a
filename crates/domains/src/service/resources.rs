//! A unit as a resource: whether it runs now, and whether it starts at boot. Its mask is a path.

use natron_engine::{Observer, Resource};
use natron_host::View;
use natron_host::fs::Links;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use super::systemd::{Unit, UnitStatus};

/// Where the link that masks a unit points.
pub const MASK_TARGET: &str = "/dev/null";

impl Resource for Unit {
    type State = UnitStatus;

    fn id(&self) -> ResourceId {
        ResourceId::new("unit", self.name())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<UnitStatus>> {
        Ok(Some(self.status(view)?).filter(|status| status.available))
    }

    fn describe(_: &View, status: &UnitStatus) -> Map {
        status.attributes()
    }
}

/// Whether a unit starts at boot.
pub struct UnitEnablement(pub Unit);

impl Resource for UnitEnablement {
    type State = bool;

    fn id(&self) -> ResourceId {
        ResourceId::new("unit_enablement", self.0.name())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<bool>> {
        Ok(Some(self.0.is_enabled(view)?))
    }

    fn describe(_: &View, is_enabled: &bool) -> Map {
        map! { "enabled" => *is_enabled }
    }
}

/// In a dry run, what earlier states would have done counts.
pub fn is_masked(state: Observer<'_>, unit: &Unit, runtime: bool) -> bool {
    let node = state.disk().node(&unit.mask_path(runtime), Links::NoFollow);
    matches!(node, Ok(Some(link)) if link.stat.is_symlink() && link.target.as_os_str() == MASK_TARGET)
}

/// Whether a file or a mask would define a unit after the earlier states of a dry run. `None` if they touch neither.
pub fn would_be_defined(state: Observer<'_>, unit: &Unit) -> Option<bool> {
    let disk = state.disk();
    let definitions = unit.definitions();
    let is_touched = definitions.iter().any(|path| disk.is_simulated_at_or_below(path).unwrap_or(false));
    is_touched.then(|| definitions.iter().any(|path| disk.exists(path).unwrap_or(false)))
}
