//! `service.running` and `service.dead`.

use std::time::Duration;

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, fail};
use natron_model::{CallResult, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::boot::{BootChange, only_set_boot};
use super::mask::MaskReport;
use super::watch::{self, WatchReaction};
use super::{ObservedService, enablement_of, plan_unless_offline};
use crate::service::actions::{ControlUnit, UnitCheck};
use crate::service::systemd::{ControlOptions, UnitVerb};

arguments! {
    /// Makes sure that a service runs. When something that it watches changes, it is restarted.
    /// A service that ends within half a second of its start has failed.
    #[unsupported(root)]
    #[nature(owes_reactions)]
    pub(super) struct Running for "service.running" {
        /// A service, or another unit with its suffix.
        name: String,
        /// Whether it starts at boot. Without this, that stays as it is.
        enable: Option<bool>,
        /// Has no effect: systemd knows a service's processes.
        _sig: Option<String>,
        /// Seconds to wait after starting it, before it is checked.
        init_delay: Option<Duration>,
        /// Neither waits for the start nor checks it.
        no_block: bool = false,
        /// Removes a mask first.
        unmask: bool = false,
        /// Removes a runtime mask first.
        unmask_runtime: bool = false,
        /// On a watched change, reloads in place of restarting.
        reload: bool = false,
        /// With `reload`, restarts a service that cannot reload.
        force: bool = false,
        /// Has no effect: systemd's restart is a full one.
        _full_restart: bool = false,
        /// A slip for `enable`, which fails the state.
        enabled: Option<Value>,
        /// Has no effect outside Windows.
        _timeout: Option<Value>,
    }

    /// Makes sure that a service does not run. One that does not exist counts as stopped.
    #[unsupported(root)]
    pub(super) struct Dead for "service.dead" {
        /// A service, or another unit with its suffix.
        name: String,
        /// Whether it starts at boot. Without this, that stays as it is.
        enable: Option<bool>,
        /// Has no effect: systemd knows a service's processes.
        _sig: Option<String>,
        /// Seconds to wait after stopping it, before it is checked.
        init_delay: Option<Duration>,
        /// Neither waits for the stop nor checks it.
        no_block: bool = false,
        /// A slip for `enable`, which fails the state.
        enabled: Option<Value>,
        /// Has no effect outside Windows.
        _timeout: Option<Value>,
    }
}

impl Running {
    pub(super) fn control_options(&self) -> ControlOptions {
        ControlOptions { no_block: self.no_block, unmask: self.unmask, unmask_runtime: self.unmask_runtime }
    }
}

fn refuse_enabled(name: &str, enabled: Option<&Value>) -> CallResult<()> {
    match enabled {
        Some(_) => fail(format!(
            r#"Service {name} uses non-existent option "enabled".  Perhaps "enable" option was intended?"#
        )),
        None => Ok(()),
    }
}

pub(super) fn running(state: Observer<'_>, args: Running) -> Planned<'_> {
    refuse_enabled(&args.name, args.enabled.as_ref())?;
    let stays_up = std::cell::Cell::new(false);
    plan_unless_offline(state, &args.name, |service| {
        stays_up.set(service.status.available && !service.status.oneshot);
        if service.status.available && service.unit.is_template() {
            return fail(format!("{} is a template, which cannot run: name one of its instances", args.name));
        }
        if service.status.is_active() { keep_running(&service, &args) } else { Ok(start(&service, &args)) }
    })
    .map(|plan| plan.expecting(stays_up.get().then_some("running")))
    .map(|plan| plan.also_watching(args.enable.and_then(|_| enablement_of(&args.name))))
}

/// What the `unmask` argument adds to a state's report. Its comments start a new line, or are empty.
fn unmask_report(service: &ObservedService, args: &Running) -> MaskReport {
    if !args.unmask {
        return MaskReport::default();
    }
    let runtime = args.unmask_runtime;
    let report = MaskReport::new(&args.name, false, runtime, service.is_masked(runtime));
    MaskReport { preview: format!("\n{}", report.preview), result: format!("\n{}", report.result), ..report }
}

fn keep_running<'a>(service: &ObservedService<'a>, args: &Running) -> CallResult<Proposal<'a>> {
    let options = args.control_options();
    let unmasking = unmask_report(service, args);
    let unmasks = !unmasking.changes.is_empty();
    let already = format!("The service {} is already running", args.name);
    // The engine skips `mod_watch` after any change, so being enabled would cost the service its restart.
    let owes_restart = watch::is_triggered(service.state) && (unmasks || service.boot_differs(args.enable)?);
    if !unmasks && !owes_restart {
        return only_set_boot(service, args.enable, options, already + &unmasking.result);
    }

    let mut proposal = Proposal::pending(format!("{already}{}", unmasking.preview), unmasking.changes.clone());
    if owes_restart || args.enable == Some(true) {
        proposal = proposal.then_all(service.unmaskings(options)).expect_failure(service.remaining_mask(options));
    } else {
        proposal = proposal.then(service.unmasking(args.unmask_runtime));
    }
    let reaction = WatchReaction::restart_or_reload(args);
    let restart = owes_restart.then(|| proposal.push(reaction.action(service, args)));
    let unmasked = Outcome::changed(already + &unmasking.result, unmasking.changes);
    let name = args.name.clone();
    let boot = args.enable.map(|enable| BootChange::push(&mut proposal, service, enable));
    Ok(proposal.done_with(move |applied| {
        let outcome = match restart {
            Some(restart) => reaction.report(&name, applied.output(restart)?),
            None => unmasked,
        };
        let is_up = outcome.verdict != Verdict::Failed;
        Ok(with_boot_change(outcome, boot, applied, is_up))
    }))
}

fn start<'a>(service: &ObservedService<'a>, args: &Running) -> Proposal<'a> {
    let name = args.name.clone();
    let options = args.control_options();
    let unmasking = unmask_report(service, args);
    let mut proposal = if service.status.available {
        Proposal::pending(format!("Service {name} is set to start{}", unmasking.preview), Map::new())
    } else {
        service.pending_while_missing("started").blocked_by(service.absence())
    };
    proposal = proposal
        .expect_partial_failure(service.absence_once_unmasked(options))
        .expect_failure(service.remaining_mask(options))
        .then_all(service.unmaskings(options));
    let control = proposal.push(ControlUnit {
        unit: service.unit.clone(),
        verb: UnitVerb::Start,
        no_block: args.no_block,
        check: UnitCheck::StaysUp,
        init_delay: args.init_delay,
    });
    let boot = args.enable.map(|enable| BootChange::push(&mut proposal, service, enable));

    let delay = args.init_delay.filter(|delay| !delay.is_zero());
    proposal.done_with(move |applied| {
        let ending = applied.output(control)?;
        let outcome = match &ending {
            None => Outcome::changed(format!("Started service {name}"), map! { &name => true }),
            Some(ending) => Outcome::failed(format!("Service {name} failed to start: {ending}")),
        };
        let mut outcome = with_boot_change(outcome, boot, applied, ending.is_none());
        if let Some(delay) = delay {
            outcome.comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        outcome.comment += &unmasking.result;
        Ok(outcome)
    })
}

pub(super) fn dead(state: Observer<'_>, args: Dead) -> Planned<'_> {
    refuse_enabled(&args.name, args.enabled.as_ref())?;
    plan_unless_offline(state, &args.name, |service| {
        let name = &args.name;
        if service.may_arrive() {
            // Debian's packages start their services.
            return Ok(stop(service.pending_while_missing("stopped"), &service, &args));
        }
        if !service.status.available {
            return Ok(service.pending_while_missing("stopped").done(Outcome::unchanged(service.unavailable())));
        }
        if !service.status.is_stopped() {
            let proposal = Proposal::pending(format!("Service {name} is set to be killed"), Map::new());
            return Ok(stop(proposal, &service, &args));
        }
        let already = format!("The service {name} is already dead");
        let proposal = only_set_boot(&service, args.enable, ControlOptions::default(), already)?;
        let instances = service.unit.active_instances(state.view)?.join(", ");
        if instances.is_empty() {
            return Ok(proposal);
        }
        Ok(proposal.warn(format!("{name} is a template, so these instances of it keep running: {instances}")))
    })
    .map(|plan| plan.also_watching(args.enable.and_then(|_| enablement_of(&args.name))))
}

fn stop<'a>(mut proposal: Proposal<'a>, service: &ObservedService<'a>, args: &Dead) -> Proposal<'a> {
    let name = args.name.clone();
    let control = proposal.push(ControlUnit {
        unit: service.unit.clone(),
        verb: UnitVerb::Stop,
        no_block: args.no_block,
        check: UnitCheck::IsStopped,
        init_delay: args.init_delay,
    });
    let boot = args.enable.map(|enable| BootChange::push(&mut proposal, service, enable));
    // A masked service cannot be enabled, but it is stopped all the same.
    let mask = service.remaining_mask(ControlOptions::default()).filter(|_| args.enable == Some(true));
    let proposal = proposal.expect_partial_failure(mask);
    proposal.done_with(move |applied| {
        let is_up = match applied.output(control) {
            Ok(shortfall) => shortfall.is_some(),
            Err(error) => return fail(format!("Service {name} failed to die: {error}")),
        };
        let outcome = if is_up {
            Outcome::failed(format!("Service {name} failed to die"))
        } else {
            Outcome::changed(format!("Service {name} was killed"), map! { &name => false })
        };
        Ok(with_boot_change(outcome, boot, applied, is_up))
    })
}

/// Adds what came of the `enable` argument after a start or a stop.
fn with_boot_change(outcome: Outcome, boot: Option<BootChange>, applied: &mut Applied<'_>, is_up: bool) -> Outcome {
    match boot {
        Some(boot) => boot.add_to(outcome, applied, if is_up { "running" } else { "dead" }),
        None => outcome,
    }
}
