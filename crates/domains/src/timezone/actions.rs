//! The time zone and the hardware clock's mode as resources, and the actions that change them.
//!
//! A dry run sees both in their files, so what a `file` state does to those counts too.

use std::path::Path;

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Findable, Resource, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{self, ADJTIME, LOCALTIME, ZONE_NAME};
use crate::file::actions::EditFile;
use crate::file::current_text;

pub struct SystemTimeZone;

impl Resource for SystemTimeZone {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("system_setting", "timezone")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        client::current_zone(view)
    }

    fn describe(_: &View, zone: &String) -> Map {
        map! { "value" => zone }
    }
}

/// Whether the hardware clock runs on UTC.
pub struct HardwareClockMode;

impl Resource for HardwareClockMode {
    type State = bool;

    fn id(&self) -> ResourceId {
        ResourceId::new("system_setting", "hardware_clock")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<bool>> {
        client::clock_is_utc(view).map(Some)
    }

    fn describe(_: &View, is_utc: &bool) -> Map {
        map! { "value" => if *is_utc { "UTC" } else { "localtime" } }
    }
}

pub struct SetTimeZone(pub String);

impl Action for SetTimeZone {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(SystemTimeZone).and_all([LOCALTIME, ZONE_NAME].map(PathResource::new))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some([LOCALTIME, ZONE_NAME].into_iter().map(PathResource::new).collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let zone = &self.0;
        simulator.symlink(Path::new(LOCALTIME), &Path::new(client::ZONES).join(zone), Attributes::KEEP)?;
        if simulator.state.disk().exists(Path::new(ZONE_NAME))? {
            simulator.write(Path::new(ZONE_NAME), format!("{zone}\n").into(), Attributes::KEEP, Links::Follow)?;
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        client::set_zone(actor.host, &self.0)
    }
}

pub struct SetHardwareClockToUtc;

impl Action for SetHardwareClockToUtc {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(HardwareClockMode).and(PathResource::new(ADJTIME))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the hardware clock may have been set to the time in UTC")
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some(Resources::of(PathResource::new(ADJTIME)))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let file = current_text(simulator.state, ADJTIME)?;
        EditFile::of(&file, client::with_clock_mode(&file, true), Attributes::KEEP)?.simulate(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        client::set_clock_mode(actor.host, true)
    }
}

impl Findable for SystemTimeZone {
    const KIND: &'static str = "system_setting";

    fn find(_: &ResourceId, _: &View, _: MinionView<'_>) -> Option<SystemTimeZone> {
        Some(SystemTimeZone)
    }
}
