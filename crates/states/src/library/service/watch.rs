//! What a service does when something that it watches has changed.

use natron_host::systemd::Action;
use natron_value::{Map, map};

use super::run::Running;
use super::{Service, offline};
use crate::{Observer, Outcome, Plan, Planned, fail};

pub(super) fn on_watch(state: Observer<'_>, args: Running) -> Planned<'_> {
    if let Some(plan) = offline(state, &args.name) {
        return Ok(plan);
    }
    let service = Service::observe(state, &args.name)?;
    let (action, verb, done) = match (state.chunk.function.as_str(), service.status.is_active()) {
        ("dead", false) => return Ok(Plan::nothing("Service is already stopped")),
        ("dead", true) => (Action::Stop, "stop", "stopped"),
        ("running", false) => (Action::Start, "start", "started"),
        ("running", true) if args.reload && args.force => {
            (Action::ForceReload, "forcefully reload", "forcefully reloaded")
        }
        ("running", true) if args.reload => (Action::Reload, "reload", "reloaded"),
        ("running", true) => (Action::Restart, "restart", "restarted"),
        (other, _) => return fail(format!("Unable to trigger watch for service.{other}")),
    };
    let obstacle = (!service.status.available && !service.may_arrive()).then(|| service.unavailable());
    let plan = Plan::change(format!("Service is set to be {done}"), Map::new(), move |host| {
        args.manner().act(host, &service.unit, action)?;
        let stays_up = action != Action::Stop && !args.no_block && !service.unit.status(host)?.oneshot;
        Ok(match if stays_up { service.death(host, args.init_delay)? } else { None } {
            None => Outcome::changed(format!("Service {done}"), map! { &service.name => true }),
            Some(how) => Outcome::failed(format!("Failed to {verb} the service: {how}"))
                .with_changes(map! { &service.name => false }),
        })
    });
    Ok(plan.doomed_by(obstacle))
}
