//! A service as it stands when its state begins. In a dry run, that is as the earlier states would have left it.

use std::path::PathBuf;

use natron_engine::{Observer, Proposal};
use natron_host::fs::Links;
use natron_model::CallResult;
use natron_value::Map;

use crate::service::actions::{ReloadUnitFiles, SetMask};
use crate::service::resources::{UnitEnablement, is_masked, would_be_defined};
use crate::service::systemd::{ControlOptions, Unit, UnitStatus};

pub(super) struct ObservedService<'a> {
    pub state: Observer<'a>,
    /// As the user wrote it.
    pub name: String,
    pub unit: Unit,
    pub status: UnitStatus,
}

impl<'a> ObservedService<'a> {
    pub fn new(state: Observer<'a>, name: &str, unit: &Unit, on_host: &UnitStatus) -> Self {
        let mut status = state.simulated(unit).flatten().unwrap_or_else(|| on_host.clone());
        if let Some(is_defined) = would_be_defined(state, unit) {
            status.available = is_defined || status.is_active();
        }
        ObservedService { state, name: name.to_owned(), unit: unit.clone(), status }
    }

    pub fn unavailable(&self) -> String {
        format!("The named service {} is not available", self.name)
    }

    /// Whether it is missing, and a dry run has passed over a package or a command that may bring it.
    pub fn may_arrive(&self) -> bool {
        !self.status.available && self.state.expects_unknown_changes()
    }

    /// Why it cannot be acted on, if it is missing for certain.
    pub fn absence(&self) -> Option<String> {
        (!self.status.available && !self.may_arrive()).then(|| self.unavailable())
    }

    /// A proposal with Salt's preview for a missing service, which would have been `done`, such as "started".
    pub fn pending_while_missing(&self, done: &str) -> Proposal<'a> {
        let name = &self.name;
        let comment = format!("Service {name} not present; if created in this state run, it would have been {done}");
        Proposal::pending(comment, Map::new())
    }

    /// For a service that is as it should be. A real run still has systemd read a unit file that has changed.
    pub fn settled(&self, comment: String) -> Proposal<'a> {
        Proposal::nothing(comment).then_all(self.status.stale.then_some(ReloadUnitFiles))
    }

    pub fn is_masked(&self, runtime: bool) -> bool {
        is_masked(self.state, &self.unit, runtime)
    }

    /// The actions that remove the masks which `options` ask to have removed.
    pub fn unmaskings(&self, options: ControlOptions) -> Vec<SetMask> {
        let removed = [false, true].into_iter().filter(|runtime| options.unmasks(*runtime) && self.is_masked(*runtime));
        removed.map(|runtime| self.unmasking(runtime)).collect()
    }

    pub fn unmasking(&self, runtime: bool) -> SetMask {
        SetMask { unit: self.unit.clone(), name: self.name.clone(), mask: false, runtime }
    }

    /// Why nothing will be left to start or enable, if the mask that `options` remove is all that there is of it.
    pub fn absence_once_unmasked(&self, options: ControlOptions) -> Option<String> {
        if self.unmaskings(options).is_empty() {
            return None;
        }
        let disk = self.state.disk();
        let is_file = |path: &PathBuf| matches!(disk.stat(path, Links::Follow), Ok(Some(stat)) if stat.is_file());
        (!self.unit.definitions().iter().any(is_file)).then(|| format!("{} has a mask, but no unit file", self.name))
    }

    /// Why systemd will refuse to start or enable it, if a mask stays in spite of `options`.
    pub fn remaining_mask(&self, options: ControlOptions) -> Option<String> {
        let template = self.unit.template();
        let stays = |runtime| {
            let has_own = self.is_masked(runtime) && !options.unmasks(runtime);
            has_own || template.as_ref().is_some_and(|template| is_masked(self.state, template, runtime))
        };
        (stays(false) || stays(true)).then(|| format!("{} is masked", self.name))
    }

    /// Whether enabling it, or with `false` disabling it, has nothing left to do.
    pub fn boots_as(&self, enable: bool) -> CallResult<bool> {
        let view = self.state.view;
        let simulated = self.state.simulated(&UnitEnablement(self.unit.clone())).flatten();
        let is_masked = self.is_masked(false) || self.is_masked(true);
        let is_masked_on_host = self.unit.is_masked(view, false) || self.unit.is_masked(view, true);
        let is_enabled = match simulated {
            None if is_masked == is_masked_on_host => {
                return Ok(super::lookahead::boots_as(self.state, &self.unit, enable)?);
            }
            None => self.unit.is_linked_for_boot(view)?,
            Some(is_enabled) => is_enabled,
        };
        // systemd counts no masked unit as enabled, whatever links it has.
        Ok((is_enabled && !is_masked) == enable)
    }

    /// Whether the `enable` argument calls for a change.
    pub fn boot_differs(&self, enable: Option<bool>) -> CallResult<bool> {
        match enable {
            Some(enable) => Ok(!self.boots_as(enable)?),
            None => Ok(false),
        }
    }
}
