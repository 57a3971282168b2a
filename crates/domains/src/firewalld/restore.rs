//! Watching firewalld for drift, and putting its default zone back. Zones and services come back with their files.

use natron_engine::{Action, Actor, Findable, Restorable, fail};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use serde::Deserialize;

use super::actions::SetDefaultZone;
use super::client::{DefaultZone, Object};

impl Findable for Object {
    const KIND: &'static str = "firewalld_zone";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Object> {
        Some(Object::Zone(id.name.clone()))
    }
}

impl Findable for DefaultZone {
    const KIND: &'static str = "firewalld_setting";

    fn find(_: &ResourceId, _: &View, _: MinionView<'_>) -> Option<DefaultZone> {
        Some(DefaultZone)
    }
}

#[derive(Deserialize)]
pub struct SavedDefault {
    zone: String,
}

impl Restorable for DefaultZone {
    type Snapshot = SavedDefault;

    fn restore(&self, wanted: Option<SavedDefault>, actor: &mut Actor<'_>) -> CallResult<()> {
        let Some(SavedDefault { zone }) = wanted else { return fail("there was no default zone") };
        SetDefaultZone(zone).apply(actor)
    }
}
