//! What the `service` states do.

use std::path::Path;
use std::time::Duration;

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, FollowUp, Observer, Resource, Resources, Simulator, fail};
use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallResult, ResourceState, Undo};

use super::resources::{MASK_TARGET, UnitEnablement, is_masked, would_be_defined};
use super::systemd::{self, ControlOptions, STARTUP_WATCH, Unit, UnitStatus, UnitVerb};

/// Starts, stops, restarts or reloads a unit. Its output says how the unit falls short of `check`, if it does.
pub struct ControlUnit {
    pub unit: Unit,
    pub verb: UnitVerb,
    /// Neither waits for systemd nor checks the unit.
    pub no_block: bool,
    pub check: UnitCheck,
    /// How long to wait before the check.
    pub init_delay: Option<Duration>,
}

/// What is expected of a unit once `systemctl` has returned.
#[derive(Clone, Copy)]
pub enum UnitCheck {
    None,
    StaysUp,
    StaysUpUnlessOneshot,
    IsStopped,
}

impl ControlUnit {
    fn shortfall(&self, view: &View) -> CallResult<Option<String>> {
        let delay = self.init_delay.unwrap_or_default();
        match self.check {
            UnitCheck::IsStopped => {
                std::thread::sleep(delay);
                let is_stopped = self.no_block || self.unit.status(view)?.is_stopped();
                Ok((!is_stopped).then(|| "it is still up".to_owned()))
            }
            UnitCheck::None => Ok(None),
            _ if self.no_block => Ok(None),
            UnitCheck::StaysUpUnlessOneshot if self.unit.status(view)?.oneshot => Ok(None),
            UnitCheck::StaysUp | UnitCheck::StaysUpUnlessOneshot => {
                std::thread::sleep(delay.saturating_sub(STARTUP_WATCH));
                Ok(self.unit.early_exit(view)?)
            }
        }
    }
}

impl Action for ControlUnit {
    type Output = Option<String>;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.unit.clone())
    }

    fn undo(&self) -> Undo {
        match self.verb {
            UnitVerb::Start => Undo::best_effort("stopping the service does not take back what it did while it ran"),
            UnitVerb::Stop => Undo::best_effort("the service can be started again, but its processes have ended"),
            _ => Undo::best_effort("the service is restarted or reloaded once more"),
        }
    }

    fn follow_up(&self) -> Option<FollowUp> {
        let reads_again = !matches!(self.verb, UnitVerb::Start | UnitVerb::Stop);
        reads_again.then(|| FollowUp::Refresh { resource: self.unit.id(), how: self.verb.arguments().join(" ") })
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if self.verb != UnitVerb::Stop {
            require_usable(simulator.state, &self.unit)?;
        }
        let status = simulator.state.current(&self.unit)?.unwrap_or_else(UnitStatus::never_started);
        simulator.set(&self.unit, status.with_activity(self.verb != UnitVerb::Stop));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Option<String>> {
        let host = actor.host;
        // These are only for the record, so a systemd that is too busy to answer does not fail the action.
        let attributes = || self.unit.status(host).ok().map(|status| status.attributes());
        let before = attributes();
        self.unit.control(host, self.verb, ControlOptions { no_block: self.no_block, ..ControlOptions::default() })?;
        let shortfall = self.shortfall(host)?;

        // A reload, a oneshot that has ended and a job that is only queued all leave the unit looking as it did.
        if let Some((before, mut after)) = before.zip(attributes()).filter(|(before, after)| before == after) {
            after.insert("job", self.verb.arguments().join(" "));
            actor.record(self.unit.id(), ResourceState::Present(before), ResourceState::Present(after));
        }
        Ok(shortfall)
    }
}

/// Stops a simulation where systemd would refuse, since the unit is masked or has lost its definition.
fn require_usable(state: Observer<'_>, unit: &Unit) -> CallResult<()> {
    let is_masked = is_masked(state, unit, false) || is_masked(state, unit, true);
    let is_gone = would_be_defined(state, unit) == Some(false) && !state.expects_unknown_changes();
    if is_masked || is_gone { fail(format!("{} is masked or missing", unit.name())) } else { Ok(()) }
}

/// Has a unit start at boot, or not.
pub struct SetEnablement {
    pub unit: Unit,
    pub enable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EnablementResult {
    WasAlreadySo,
    Changed,
    /// `systemctl` succeeded and yet nothing changed, as with a unit that is static or generated.
    HadNoEffect,
}

impl Action for SetEnablement {
    type Output = EnablementResult;

    fn resources(&self, view: &View) -> Resources {
        let default_instance = self.unit.default_instance(view).unwrap_or_default();
        Resources::of(UnitEnablement(self.unit.clone())).and_all(default_instance.map(UnitEnablement))
    }

    fn undo(&self) -> Undo {
        if self.enable { Undo::Exact } else { Undo::best_effort("links to the unit that were made by hand are gone") }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        // A masked unit already counts as disabled, so its links stay as they are either way.
        require_usable(simulator.state, &self.unit)?;
        simulator.set(&UnitEnablement(self.unit.clone()), self.enable);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<EnablementResult> {
        let host = actor.host;
        if self.unit.boots_as(host, self.enable)? {
            return Ok(EnablementResult::WasAlreadySo);
        }
        let verb = if self.enable { UnitVerb::Enable } else { UnitVerb::Disable };
        self.unit.control(host, verb, ControlOptions::default())?;
        let has_changed = self.unit.boots_as(host, self.enable)?;
        Ok(if has_changed { EnablementResult::Changed } else { EnablementResult::HadNoEffect })
    }
}

/// Masks a unit, or removes its mask.
pub struct SetMask {
    pub unit: Unit,
    /// The unit as the user named it.
    pub name: String,
    pub mask: bool,
    /// Whether it is the mask that lasts until the next boot.
    pub runtime: bool,
}

impl Action for SetMask {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(self.unit.mask_path(self.runtime)))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn follow_up(&self) -> Option<FollowUp> {
        ReloadUnitFiles.follow_up()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let link = self.unit.mask_path(self.runtime);
        if self.mask {
            simulator.symlink(&link, Path::new(MASK_TARGET), Attributes::KEEP)
        } else {
            simulator.remove_path(&link)
        }
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let SetMask { unit, name, mask, runtime } = self;
        let verb = if mask { UnitVerb::Mask { runtime } } else { UnitVerb::Unmask { runtime } };
        unit.control(actor.host, verb, ControlOptions::default())?;
        if unit.is_masked(actor.host, runtime) != mask {
            return fail(format!("Failed to {} service {name}", if mask { "mask" } else { "unmask" }));
        }
        Ok(())
    }
}

/// Has systemd read its unit files again. That refreshes its copy of them, and touches no running service.
pub struct ReloadUnitFiles;

impl Action for ReloadUnitFiles {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn follow_up(&self) -> Option<FollowUp> {
        let is_booted = Path::new("/run/systemd/system").is_dir();
        is_booted.then(|| FollowUp::tool(&["systemctl", "daemon-reload"]))
    }

    /// States already go by the files, whether systemd has read them or not.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(systemd::daemon_reload(actor.host)?)
    }
}
