//! Watching units for drift, and putting them back.

use natron_engine::{Action, Actor, Findable, Resource, Restorable, fail};
use natron_host::{Command, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};
use serde::Deserialize;

use super::actions::{ControlUnit, SetEnablement, UnitCheck};
use super::resources::UnitEnablement;
use super::systemd::{Unit, UnitStatus, UnitVerb};

impl Findable for Unit {
    const KIND: &'static str = "unit";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Unit> {
        Unit::named(&id.name).ok()
    }

    fn lasting(_: &View, status: &UnitStatus) -> Map {
        map! { "running" => status.is_active() }
    }
}

#[derive(Deserialize)]
pub struct Activity {
    running: bool,
}

impl Unit {
    fn controlled(&self, verb: UnitVerb) -> ControlUnit {
        let check = if verb == UnitVerb::Stop { UnitCheck::IsStopped } else { UnitCheck::StaysUpUnlessOneshot };
        ControlUnit { unit: self.clone(), verb, no_block: false, check, init_delay: None }
    }
}

impl Restorable for Unit {
    type Snapshot = Activity;

    fn restore(&self, wanted: Option<Activity>, actor: &mut Actor<'_>) -> CallResult<()> {
        // The undo may have removed the package that had brought it.
        if !self.status(actor.host)?.available {
            return Ok(());
        }
        let verb = if wanted.is_some_and(|wanted| wanted.running) { UnitVerb::Start } else { UnitVerb::Stop };
        if verb == UnitVerb::Start {
            // After a crash loop, systemd would refuse to start it.
            actor.host.run(&Command::tool("systemctl").args(["reset-failed", "--", &self.id().name]))?;
        }
        self.controlled(verb).apply(actor)?.map_or(Ok(()), fail)
    }

    fn comes_last(wanted: &Activity) -> bool {
        wanted.running
    }

    fn refresh(&self, how: &str, actor: &mut Actor<'_>) -> CallResult<()> {
        let verb = [UnitVerb::Reload, UnitVerb::ForceReload].into_iter().find(|verb| verb.arguments() == [how]);
        if !self.status(actor.host)?.is_active() {
            return Ok(());
        }
        actor.apply(self.controlled(verb.unwrap_or(UnitVerb::Restart)))?.map_or(Ok(()), fail)
    }
}

impl Findable for UnitEnablement {
    const KIND: &'static str = "unit_enablement";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<UnitEnablement> {
        Unit::named(&id.name).ok().map(UnitEnablement)
    }
}

#[derive(Deserialize)]
pub struct Enablement {
    enabled: bool,
}

impl Restorable for UnitEnablement {
    type Snapshot = Enablement;

    fn restore(&self, wanted: Option<Enablement>, actor: &mut Actor<'_>) -> CallResult<()> {
        let enable = wanted.is_some_and(|wanted| wanted.enabled);
        SetEnablement { unit: self.0.clone(), enable }.apply(actor).map(drop)
    }
}
