//! What a service does when something that it watches has changed.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::RequisiteKind;
use natron_value::{Map, map};

use super::run::Running;
use super::{ObservedService, plan_unless_offline};
use crate::service::actions::{ControlUnit, UnitCheck};
use crate::service::systemd::UnitVerb;

/// A verb of `systemctl`, with the words to report it.
#[derive(Clone, Copy)]
pub(super) struct WatchReaction {
    verb: UnitVerb,
    infinitive: &'static str,
    participle: &'static str,
}

impl WatchReaction {
    const START: WatchReaction = WatchReaction::new(UnitVerb::Start, "start", "started");
    const STOP: WatchReaction = WatchReaction::new(UnitVerb::Stop, "stop", "stopped");

    const fn new(verb: UnitVerb, infinitive: &'static str, participle: &'static str) -> WatchReaction {
        WatchReaction { verb, infinitive, participle }
    }

    /// That of a service which is running.
    pub fn restart_or_reload(args: &Running) -> WatchReaction {
        match (args.reload, args.force) {
            (true, true) => WatchReaction::new(UnitVerb::ForceReload, "forcefully reload", "forcefully reloaded"),
            (true, false) => WatchReaction::new(UnitVerb::Reload, "reload", "reloaded"),
            (false, _) => WatchReaction::new(UnitVerb::Restart, "restart", "restarted"),
        }
    }

    pub fn action(self, service: &ObservedService, args: &Running) -> ControlUnit {
        ControlUnit {
            unit: service.unit.clone(),
            verb: self.verb,
            no_block: args.no_block,
            check: if self.verb == UnitVerb::Stop { UnitCheck::None } else { UnitCheck::StaysUpUnlessOneshot },
            init_delay: args.init_delay,
        }
    }

    /// `ending` is how the service ended, if it did not stay up.
    pub fn report(self, name: &str, ending: Option<String>) -> Outcome {
        let changes = map! { name => ending.is_none() };
        match ending {
            None => Outcome::changed(format!("Service {}", self.participle), changes),
            Some(ending) => {
                Outcome::failed(format!("Failed to {} the service: {ending}", self.infinitive)).with_changes(changes)
            }
        }
    }
}

pub(super) fn is_triggered(state: Observer<'_>) -> bool {
    let has_changed = |kind| !state.changed_requisites(kind).is_empty();
    has_changed(RequisiteKind::Watch) || has_changed(RequisiteKind::WatchAny) || state.owes_reaction()
}

pub(super) fn on_watch(state: Observer<'_>, args: Running) -> Planned<'_> {
    plan_unless_offline(state, &args.name, |service| {
        let reaction = match (state.chunk.function.as_str(), service.status.is_active()) {
            ("dead", false) => return Ok(Proposal::nothing("Service is already stopped")),
            ("dead", true) => WatchReaction::STOP,
            ("running", false) => WatchReaction::START,
            ("running", true) => WatchReaction::restart_or_reload(&args),
            (other, _) => return fail(format!("Unable to trigger watch for service.{other}")),
        };
        let options = args.control_options();
        let mask = service.remaining_mask(options).filter(|_| reaction.verb != UnitVerb::Stop);
        let mut proposal = Proposal::pending(format!("Service is set to be {}", reaction.participle), Map::new())
            .blocked_by(service.absence())
            .expect_failure(mask)
            .then_all(service.unmaskings(options));
        if state.owes_reaction() {
            proposal = proposal.warn(format!("An earlier run did not {} the service", reaction.infinitive));
        }
        let control = proposal.push(reaction.action(&service, &args));
        Ok(proposal.done_with(move |applied| Ok(reaction.report(&service.name, applied.output(control)?))))
    })
}
