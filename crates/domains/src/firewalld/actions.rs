//! The changes that states make to firewalld.

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, FollowUp, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::client::{self, DefaultZone, NewZones, Object};
use super::settings::Settings;

/// Changes the permanent configuration of a zone or a service, and has the daemon load it.
pub struct Configure {
    pub object: Object,
    pub is_new: bool,
    /// Options such as `--add-port=80/tcp`, in the order to apply them.
    pub edits: Vec<String>,
    /// What the object holds afterwards.
    pub result: Settings,
}

impl Action for Configure {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.object.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the reload drops every rule that was not permanent")
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        let (kind, name) = self.object.kind_and_name();
        // firewalld keeps the version before its last edit beside the file.
        let files = ["xml", "xml.old"].map(|ending| format!("/etc/firewalld/{kind}s/{name}.{ending}"));
        Some(files.into_iter().map(PathResource::new).collect())
    }

    fn follow_up(&self) -> Option<FollowUp> {
        Some(FollowUp::tool(&["firewall-cmd", "--reload"]))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if let (Object::Zone(name), true) = (&self.object, self.is_new) {
            simulator.state.scratch(|zones: &mut NewZones| zones.0.push(name.clone()));
        }
        simulator.set(&self.object, self.result.clone());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let (kind, name) = self.object.kind_and_name();
        let creation = self.is_new.then(|| vec![format!("--new-{kind}={name}")]);
        let edits = self.edits.into_iter().map(|edit| vec![format!("--{kind}={name}"), edit]);
        let mut has_changed = false;
        let result = creation.into_iter().chain(edits).try_for_each(|mut options| {
            options.push("--permanent".to_owned());
            client::run(actor.host, &options).map(|_| has_changed = true)
        });
        // A later run takes what is permanent for done, so the part before a failure must be loaded too.
        let reloaded = if has_changed { client::run(actor.host, &["--reload"]).map(drop) } else { Ok(()) };
        result.and(reloaded)
    }
}

pub struct SetDefaultZone(pub String);

impl Action for SetDefaultZone {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(DefaultZone)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&DefaultZone, self.0.clone());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        client::run(actor.host, &[format!("--set-default-zone={}", self.0)]).map(drop)
    }
}
