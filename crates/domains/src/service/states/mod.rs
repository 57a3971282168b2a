//! Services, on systemd.

mod boot;
mod mask;
mod run;
mod watch;

use std::time::Duration;

use natron_engine::{Library, Observer, Outcome, Plan, Thing, fail};
use natron_host::Host;
use natron_model::CallResult;
use natron_value::Map;

use super::systemd::{self, PROBATION, Status, Unit};

pub fn register(library: &mut Library) {
    library.add(run::running).add(run::dead).add(boot::enabled).add(mask::masked);
    library.on_watch("service", watch::on_watch);
}

/// A service, as it stands when its state begins.
struct Service<'a> {
    state: Observer<'a>,
    name: String,
    unit: Unit,
    status: Status,
}

impl<'a> Service<'a> {
    fn observe(state: Observer<'a>, name: &str) -> CallResult<Service<'a>> {
        let unit = Unit::named(name)?;
        Ok(Service { state, name: name.to_owned(), status: unit.status(state.view)?, unit })
    }

    fn unavailable(&self) -> String {
        format!("The named service {} is not available", self.name)
    }

    /// Whether an earlier state of a dry run would have brought the service, or could have.
    fn may_arrive(&self) -> bool {
        let is_foreseen = |path: &std::path::PathBuf| matches!(self.state.foresees_at(path), Some(Some(_)));
        self.state.expects_unknown_changes() || self.unit.definitions().iter().any(is_foreseen)
    }

    fn is_masked(&self, runtime: bool) -> bool {
        is_masked(self.state, &self.unit, runtime)
    }

    fn has_masked_template(&self) -> bool {
        let template = self.unit.template();
        template
            .is_some_and(|template| is_masked(self.state, &template, false) || is_masked(self.state, &template, true))
    }

    fn awaited(&self, fate: &str) -> String {
        format!("Service {} not present; if created in this state run, it would have been {fate}", self.name)
    }

    /// The plan for a service that has to exist and does not.
    fn missing(&self, fate: &str) -> Plan<'a> {
        let (comment, reason) = (self.awaited(fate), self.unavailable());
        match self.may_arrive() {
            true => Plan::change(comment, Map::new(), |_| fail(reason)),
            false => Plan::doomed(comment, Map::new(), reason),
        }
    }

    /// The plan for a service that is as it should be. A real run still makes systemd read a changed unit file.
    fn settled(self, comment: String) -> Plan<'a> {
        Plan::new(Outcome::unchanged(&comment), move |host| {
            if self.status.stale {
                systemd::daemon_reload(host)?;
            }
            Ok(Outcome::unchanged(comment))
        })
    }

    /// How a service that was just started or reloaded ended, if it did.
    fn death(&self, host: &Host, init_delay: Option<Duration>) -> CallResult<Option<String>> {
        if let Some(delay) = init_delay {
            std::thread::sleep(delay.saturating_sub(PROBATION));
        }
        Ok(self.unit.early_death(host)?)
    }
}

/// In a dry run, what earlier states would have done counts.
fn is_masked(state: Observer<'_>, unit: &Unit, runtime: bool) -> bool {
    let foreseen = state.foresees(&Thing::Symlink(unit.mask_path(runtime)));
    foreseen.unwrap_or_else(|| unit.is_masked(state.view, runtime))
}

/// In a chroot or an image build there is a `systemctl` and nothing for it to talk to. Salt passes such states.
fn offline<'a>(state: Observer<'a>, name: &str) -> Option<Plan<'a>> {
    (!systemd::is_booted(state.view) && state.view.which("systemctl").is_some()).then(|| {
        let warning = format!("systemd is not running on this host, so {name} was left as it is");
        Plan::nothing("Running in OFFLINE mode. Nothing to do").warn(warning)
    })
}
