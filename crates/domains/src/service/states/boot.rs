//! Whether a service starts at boot: `service.enabled`, `service.disabled` and the `enable` argument.

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, Ticket};
use natron_model::{CallResult, Verdict, arguments};
use natron_value::Map;

use super::{ObservedService, plan};
use crate::service::actions::{EnablementResult, SetEnablement};
use crate::service::systemd::ControlOptions;

arguments! {
    /// Makes sure that a service starts at boot, or with `service.disabled` that it does not. It is neither
    /// started nor stopped.
    #[unsupported(root)]
    pub(super) struct Enabled for "service.enabled" | "service.disabled" {
        /// A service, or another unit with its suffix.
        name: String,
        /// Removes a lasting mask before enabling.
        unmask: bool = false,
        /// Removes a runtime mask before enabling.
        unmask_runtime: bool = false,
    }
}

/// How a comment ends when the state did not have to start or stop the service.
const UNTOUCHED: &str = "in the desired state";

fn word(enable: bool) -> &'static str {
    if enable { "enabled" } else { "disabled" }
}

pub(super) fn enabled(state: Observer<'_>, args: Enabled) -> Planned<'_> {
    let enable = state.chunk.function == "enabled";
    let options = ControlOptions { no_block: false, unmask: args.unmask, unmask_runtime: args.unmask_runtime };
    plan(state, &args.name, |service| {
        if service.status.available {
            let already = format!("Service {} is already {}, and is {UNTOUCHED}", service.name, word(enable));
            return only_set_boot(&service, Some(enable), options, already);
        }
        if !enable {
            return Ok(Proposal::nothing(service.unavailable()));
        }
        let proposal = service.pending_while_missing("enabled").blocked_by(service.absence());
        Ok(set_boot(proposal, &service, enable))
    })
    .map(|plan| plan.watching(super::enablement_of(&args.name)))
}

/// The proposal for a service that needs no starting or stopping. `already` is its comment if nothing is to do.
pub(super) fn only_set_boot<'a>(
    service: &ObservedService<'a>,
    enable: Option<bool>,
    options: ControlOptions,
    already: String,
) -> CallResult<Proposal<'a>> {
    match enable {
        Some(enable) if !service.boots_as(enable)? => {
            let comment = format!("Service {} set to be {}", service.name, word(enable));
            let proposal = Proposal::pending(comment, Map::new()).then_all(service.unmaskings(options));
            let mask = service.remaining_mask(options).filter(|_| enable);
            let absence = service.absence_once_unmasked(options);
            Ok(set_boot(proposal, service, enable).expect_partial_failure(absence).expect_failure(mask))
        }
        _ => Ok(service.settled(already)),
    }
}

fn set_boot<'a>(mut proposal: Proposal<'a>, service: &ObservedService, enable: bool) -> Proposal<'a> {
    let change = BootChange::push(&mut proposal, service, enable);
    proposal.done_with(move |applied| Ok(change.add_to(Outcome::unchanged(""), applied, UNTOUCHED)))
}

/// The part of a proposal that enables or disables a service.
pub(super) struct BootChange {
    name: String,
    enable: bool,
    ticket: Ticket<EnablementResult>,
}

impl BootChange {
    pub fn push(proposal: &mut Proposal<'_>, service: &ObservedService, enable: bool) -> BootChange {
        let ticket = proposal.push(SetEnablement { unit: service.unit.clone(), enable });
        BootChange { name: service.name.clone(), enable, ticket }
    }

    /// Adds what came of it to an outcome. `condition` is "running", "dead" or [`UNTOUCHED`].
    pub fn add_to(self, mut outcome: Outcome, applied: &mut Applied<'_>, condition: &str) -> Outcome {
        let name = &self.name;
        let word = word(self.enable);
        let result = match applied.output(self.ticket) {
            Ok(result) => result,
            Err(error) => {
                let goal = if self.enable { "start" } else { "not start" };
                let comment = format!(
                    "Failed when setting service {name} to {goal} at boot, and the service is {condition}. \
                     Additional information follows:\n\n{error}"
                );
                return Outcome::failed(comment).with_changes(outcome.changes);
            }
        };
        match result {
            EnablementResult::WasAlreadySo => {}
            EnablementResult::Changed => drop(outcome.changes.insert(name, true)),
            EnablementResult::HadNoEffect => {
                outcome =
                    outcome.warn(format!("systemd does not count {name} as {word}: it may be static or generated"));
            }
        }
        let verb = if result == EnablementResult::WasAlreadySo { "is already" } else { "has been" };
        let comment = format!("Service {name} {verb} {word}, and is {condition}");
        // A failure keeps its reason.
        outcome.comment =
            if outcome.verdict == Verdict::Failed { format!("{}\n{comment}", outcome.comment) } else { comment };
        outcome
    }
}
