//! Whether a service starts at boot: `service.enabled`, `service.disabled` and the `enable` argument.

use natron_engine::{Observer, Outcome, Plan, Planned};
use natron_host::Host;
use natron_model::{CallResult, Verdict, arguments};
use natron_value::Map;

use super::Service;
use crate::service::functions::Manner;
use crate::service::systemd::Action;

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
    let service = Service::observe(state, &args.name)?;
    if !service.status.available {
        return Ok(if enable { service.missing("enabled") } else { Plan::nothing(service.unavailable()) });
    }
    let already = format!("Service {} is already {}, and is {UNTOUCHED}", service.name, word(enable));
    service.plan_boot(
        Some(enable),
        Manner { no_block: false, unmask: args.unmask, unmask_runtime: args.unmask_runtime },
        already,
    )
}

impl<'a> Service<'a> {
    pub(super) fn boot_differs(&self, enable: Option<bool>) -> CallResult<bool> {
        enable.map_or(Ok(false), |enable| Ok(!self.unit.boots_as(self.state.view, enable)?))
    }

    /// The plan for a service that needs no starting or stopping.
    pub(super) fn plan_boot(self, enable: Option<bool>, manner: Manner, already: String) -> Planned<'a> {
        match enable {
            Some(enable) if self.boot_differs(Some(enable))? => {
                let comment = format!("Service {} set to be {}", self.name, word(enable));
                Ok(Plan::change(comment, Map::new(), move |host| {
                    self.set_boot(host, enable, manner, UNTOUCHED, Outcome::unchanged(""))
                }))
            }
            _ => Ok(self.settled(already)),
        }
    }

    /// Enables or disables, and adds that to an outcome. `condition` is "running", "dead" or [`UNTOUCHED`].
    pub(super) fn set_boot(
        &self,
        host: &Host,
        enable: bool,
        manner: Manner,
        condition: &str,
        mut outcome: Outcome,
    ) -> CallResult<Outcome> {
        let (name, word) = (&self.name, word(enable));
        let comment = if self.unit.boots_as(host, enable)? {
            format!("Service {name} is already {word}, and is {condition}")
        } else if let Err(error) = manner.act(host, &self.unit, if enable { Action::Enable } else { Action::Disable }) {
            let goal = if enable { "start" } else { "not start" };
            let comment = format!(
                "Failed when setting service {name} to {goal} at boot, and the service is {condition}. Additional information follows:\n\n{error}"
            );
            return Ok(Outcome::failed(comment).with_changes(outcome.changes));
        } else {
            if self.unit.boots_as(host, enable)? {
                outcome.changes.insert(name, true);
            } else {
                outcome
                    .warnings
                    .push(format!("systemd does not count {name} as {word}: it may be static or generated"));
            }
            format!("Service {name} has been {word}, and is {condition}")
        };
        // A failure keeps its reason.
        outcome.comment =
            if outcome.verdict == Verdict::Failed { format!("{}\n{comment}", outcome.comment) } else { comment };
        Ok(outcome)
    }
}
