//! `service.running` and `service.dead`.

use std::time::Duration;

use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_host::Host;
use natron_model::{CallResult, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::mask::Wording;
use super::watch::{self, Reaction};
use super::{Service, offline};
use crate::service::functions::Manner;
use crate::service::systemd::Action;

arguments! {
    /// Makes sure that a service runs. When something that it watches changes, it is restarted.
    /// A service that ends within half a second of its start has failed.
    #[unsupported(root)]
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
    }
}

impl Running {
    pub(super) fn manner(&self) -> Manner {
        Manner { no_block: self.no_block, unmask: self.unmask, unmask_runtime: self.unmask_runtime }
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
    if let Some(plan) = offline(state, &args.name) {
        return Ok(plan);
    }
    let service = Service::observe(state, &args.name)?;
    if !service.status.available {
        return Ok(service.missing("started"));
    }
    if service.unit.is_template() {
        return fail(format!("{} is a template, which cannot run: name one of its instances", args.name));
    }
    let runtime = args.unmask_runtime;
    let unmasking = args.unmask.then(|| Wording::new(&args.name, false, runtime, service.is_masked(runtime)));
    if service.status.is_active() {
        return keep_running(service, args, unmasking);
    }
    let (would, did) = Wording::extra_lines(unmasking.as_ref());
    let stays_masked = (service.is_masked(false) && !args.unmask) || (service.is_masked(true) && !runtime);
    let is_blocked = stays_masked || service.has_masked_template();
    let obstacle = is_blocked.then(|| format!("{} is masked", args.name));
    let plan = Plan::change(format!("Service {} is set to start{would}", args.name), Map::new(), move |host| {
        let mut outcome = start(host, &service, &args)?;
        outcome.comment += &did;
        Ok(outcome)
    });
    Ok(obstacle.into_iter().fold(plan, Plan::expect_failure))
}

fn keep_running(service: Service<'_>, args: Running, unmasking: Option<Wording>) -> Planned<'_> {
    let already = format!("The service {} is already running", args.name);
    let (would, did) = Wording::extra_lines(unmasking.as_ref());
    let unmasked = unmasking.map(|words| words.changes).unwrap_or_default();
    // The engine skips `mod_watch` after any change, so being enabled would cost the service its restart.
    let owes_renewal =
        watch::is_triggered(service.state) && (!unmasked.is_empty() || service.boot_differs(args.enable)?);
    if unmasked.is_empty() && !owes_renewal {
        return service.plan_boot(args.enable, args.manner(), already + &did);
    }
    Ok(Plan::change(format!("{already}{would}"), unmasked.clone(), move |host| {
        if !unmasked.is_empty() {
            service.unit.control(host, Action::Unmask { runtime: args.unmask_runtime }, true)?;
        }
        let outcome = match owes_renewal {
            true => Reaction::renewal(&args).carry_out(host, &service, &args)?,
            false => Outcome::changed(already + &did, unmasked),
        };
        service.finish(host, args.enable, args.manner(), outcome.verdict != Verdict::Failed, outcome)
    }))
}

fn start(host: &Host, service: &Service, args: &Running) -> CallResult<Outcome> {
    let name = &service.name;
    args.manner().act(host, &service.unit, Action::Start)?;
    let outcome = match if args.no_block { None } else { service.death(host, args.init_delay)? } {
        None => Outcome::changed(format!("Started service {name}"), map! { name => true }),
        Some(how) => Outcome::failed(format!("Service {name} failed to start: {how}")),
    };
    let mut outcome = service.finish(host, args.enable, args.manner(), outcome.verdict != Verdict::Failed, outcome)?;
    if let Some(delay) = args.init_delay.filter(|delay| !delay.is_zero()) {
        outcome.comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
    }
    Ok(outcome)
}

pub(super) fn dead(state: Observer<'_>, args: Dead) -> Planned<'_> {
    refuse_enabled(&args.name, args.enabled.as_ref())?;
    if let Some(plan) = offline(state, &args.name) {
        return Ok(plan);
    }
    let service = Service::observe(state, &args.name)?;
    let manner = Manner { no_block: args.no_block, ..Manner::default() };
    if !service.status.available {
        let outcome = Outcome::unchanged(service.unavailable());
        let plan = Plan::change(service.awaited("stopped"), Map::new(), |_| Ok(outcome));
        return Ok(if service.may_arrive() {
            plan
        } else {
            plan.warn_in_preview("A real run will find nothing to stop")
        });
    }
    if service.status.is_stopped() {
        let instances = service.unit.active_instances(state.view)?.join(", ");
        let plan = service.plan_boot(args.enable, manner, format!("The service {} is already dead", args.name))?;
        return Ok(match instances.is_empty() {
            true => plan,
            false => {
                plan.warn(format!("{} is a template, so these instances of it keep running: {instances}", args.name))
            }
        });
    }
    Ok(Plan::change(format!("Service {} is set to be killed", args.name), Map::new(), move |host| {
        let name = &service.name;
        manner
            .act(host, &service.unit, Action::Stop)
            .or_else(|error| fail(format!("Service {name} failed to die: {error}")))?;
        std::thread::sleep(args.init_delay.unwrap_or_default());
        let outcome = match args.no_block || service.unit.status(host)?.is_stopped() {
            true => Outcome::changed(format!("Service {name} was killed"), map! { name => false }),
            false => Outcome::failed(format!("Service {name} failed to die")),
        };
        service.finish(host, args.enable, manner, outcome.verdict == Verdict::Failed, outcome)
    }))
}

impl Service<'_> {
    /// Sees to the `enable` argument after a start or a stop.
    fn finish(
        &self,
        host: &Host,
        enable: Option<bool>,
        manner: Manner,
        is_up: bool,
        outcome: Outcome,
    ) -> CallResult<Outcome> {
        match enable {
            Some(enable) => self.set_boot(host, enable, manner, if is_up { "running" } else { "dead" }, outcome),
            None => Ok(outcome),
        }
    }
}
