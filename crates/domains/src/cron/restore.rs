//! Watching crontabs for drift, and putting them back.

use natron_engine::{Actor, Findable, Resource, Restorable};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};
use serde::Deserialize;

use super::client::{install_crontab, read_crontab, remove_crontab};
use super::crontab::Crontab;
use super::resources::{CronJobResource, CronVariableResource, CrontabResource};

impl Findable for CronJobResource {
    const KIND: &'static str = "cron_job";

    fn find(id: &ResourceId, view: &View, _: MinionView<'_>) -> Option<CronJobResource> {
        let user = id.scope.as_ref()?;
        let tab = Crontab::parse(&read_crontab(view, user).ok()?);
        // The name is an identifier, unless it is the fingerprint of a command.
        let mut commands = tab.jobs().map(|job| job.command.trim());
        Some(match commands.find(|command| view.fingerprint_text(command) == id.name) {
            Some(command) => CronJobResource::new(view, user, command, Some(command)),
            None => CronJobResource::new(view, user, "", Some(&id.name)),
        })
    }
}

impl Findable for CronVariableResource {
    const KIND: &'static str = "cron_variable";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<CronVariableResource> {
        Some(CronVariableResource { user: id.scope.clone()?, name: id.name.clone() })
    }
}

impl Findable for CrontabResource {
    const KIND: &'static str = "crontab";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<CrontabResource> {
        Some(CrontabResource(id.name.clone()))
    }
}

#[derive(Deserialize)]
pub struct SavedCrontab {
    text: String,
}

impl Restorable for CrontabResource {
    type Snapshot = SavedCrontab;

    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.read(view, minion)?.map(|text| map! { "text" => text }))
    }

    fn restore(&self, wanted: Option<SavedCrontab>, actor: &mut Actor<'_>) -> CallResult<()> {
        match wanted {
            Some(SavedCrontab { text }) => install_crontab(actor.host, &self.0, &text),
            None => remove_crontab(actor.host, &self.0),
        }
    }
}
