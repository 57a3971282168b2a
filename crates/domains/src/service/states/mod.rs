//! The `service` states.

mod boot;
mod lookahead;
mod mask;
mod observed;
mod run;
mod watch;

use natron_engine::{Library, Observer, Planned, Proposal, Resource};
use natron_model::{CallResult, ResourceId};

use self::observed::ObservedService;
use super::resources::UnitEnablement;
use super::systemd::{self, Unit};

pub fn register(library: &mut Library) {
    library.add(run::running).add(run::dead).add(boot::enabled).add(mask::masked);
    library.on_watch("service", watch::on_watch);
}

/// The plan of a state that decides by how its service stands.
fn plan<'a>(
    state: Observer<'a>,
    name: &str,
    decide: impl Fn(ObservedService<'a>) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    let unit = Unit::named(name)?;
    let on_host = lookahead::status(state, &unit)?;
    let proposal = state.propose(|state| decide(ObservedService::new(state, name, &unit, &on_host)));
    Ok(proposal.about(&unit))
}

/// Like [`plan`], for a state that needs systemd to run. In a chroot or an image build there is a `systemctl` and
/// nothing for it to talk to, and Salt passes such states.
fn plan_unless_offline<'a>(
    state: Observer<'a>,
    name: &str,
    decide: impl Fn(ObservedService<'a>) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    if systemd::is_booted(state.view) || state.view.which("systemctl").is_none() {
        return plan(state, name, decide);
    }
    let warning = format!("systemd is not running on this host, so {name} was left as it is");
    let proposal = Proposal::nothing("Running in OFFLINE mode. Nothing to do").warn(warning);
    Ok(match Unit::named(name) {
        Ok(unit) => proposal.about(&unit),
        Err(_) => proposal.about_nothing(),
    })
}

fn enablement_of(name: &str) -> Option<ResourceId> {
    Some(UnitEnablement(Unit::named(name).ok()?).id())
}
