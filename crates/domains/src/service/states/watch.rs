//! What a service does when something that it watches has changed.

use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_host::Host;
use natron_model::{CallResult, RequisiteKind};
use natron_value::{Map, map};

use super::run::Running;
use super::{Service, offline};
use crate::service::systemd::Action;

#[derive(Clone, Copy)]
pub(super) struct Reaction {
    action: Action,
    verb: &'static str,
    done: &'static str,
}

impl Reaction {
    const START: Reaction = Reaction { action: Action::Start, verb: "start", done: "started" };
    const STOP: Reaction = Reaction { action: Action::Stop, verb: "stop", done: "stopped" };

    /// Of a service that is running.
    pub fn renewal(args: &Running) -> Reaction {
        let (action, verb, done) = match (args.reload, args.force) {
            (true, true) => (Action::ForceReload, "forcefully reload", "forcefully reloaded"),
            (true, false) => (Action::Reload, "reload", "reloaded"),
            (false, _) => (Action::Restart, "restart", "restarted"),
        };
        Reaction { action, verb, done }
    }

    pub fn carry_out(self, host: &Host, service: &Service, args: &Running) -> CallResult<Outcome> {
        args.manner().act(host, &service.unit, self.action)?;
        let stays_up = self.action != Action::Stop && !args.no_block && !service.unit.status(host)?.oneshot;
        let death = if stays_up { service.death(host, args.init_delay)? } else { None };
        let changes = map! { &service.name => death.is_none() };
        Ok(match death {
            None => Outcome::changed(format!("Service {}", self.done), changes),
            Some(how) => Outcome::failed(format!("Failed to {} the service: {how}", self.verb)).with_changes(changes),
        })
    }
}

pub(super) fn is_triggered(state: Observer<'_>) -> bool {
    [RequisiteKind::Watch, RequisiteKind::WatchAny].into_iter().any(|kind| !state.changed_requisites(kind).is_empty())
}

pub(super) fn on_watch(state: Observer<'_>, args: Running) -> Planned<'_> {
    if let Some(plan) = offline(state, &args.name) {
        return Ok(plan);
    }
    let service = Service::observe(state, &args.name)?;
    let reaction = match (state.chunk.function.as_str(), service.status.is_active()) {
        ("dead", false) => return Ok(Plan::nothing("Service is already stopped")),
        ("dead", true) => Reaction::STOP,
        ("running", false) => Reaction::START,
        ("running", true) => Reaction::renewal(&args),
        (other, _) => return fail(format!("Unable to trigger watch for service.{other}")),
    };
    let obstacle = (!service.status.available && !service.may_arrive()).then(|| service.unavailable());
    let comment = format!("Service is set to be {}", reaction.done);
    Ok(Plan::change(comment, Map::new(), move |host| reaction.carry_out(host, &service, &args)).doomed_by(obstacle))
}
