//! The `apache_module`, `apache_site` and `apache_conf` states.

use natron_engine::files::PathResource;
use natron_engine::{Library, Observer, Outcome, Planned, Proposal, fail};
use natron_model::arguments;
use natron_value::map;

use super::item::{Item, Kind};
use super::switch::{Switch, is_enabled};

pub fn register(library: &mut Library) {
    library.add(|state, args: ModuleEnabled| switched(state, Kind::Module, &args.name, true));
    library.add(|state, args: ModuleDisabled| switched(state, Kind::Module, &args.name, false));
    library.add(|state, args: SiteEnabled| switched(state, Kind::Site, &args.name, true));
    library.add(|state, args: SiteDisabled| switched(state, Kind::Site, &args.name, false));
    library.add(|state, args: ConfEnabled| switched(state, Kind::Conf, &args.name, true));
    library.add(|state, args: ConfDisabled| switched(state, Kind::Conf, &args.name, false));
}

arguments! {
    /// Enables an Apache module, and those that it depends on.
    struct ModuleEnabled for "apache_module.enabled" {
        /// Its name.
        name: String,
    }

    /// Disables an Apache module.
    struct ModuleDisabled for "apache_module.disabled" {
        /// Its name.
        name: String,
    }

    /// Enables an Apache site.
    struct SiteEnabled for "apache_site.enabled" {
        /// Its name.
        name: String,
    }

    /// Disables an Apache site.
    struct SiteDisabled for "apache_site.disabled" {
        /// Its name.
        name: String,
    }

    /// Enables an Apache configuration file.
    struct ConfEnabled for "apache_conf.enabled" {
        /// Its name.
        name: String,
    }

    /// Disables an Apache configuration file.
    struct ConfDisabled for "apache_conf.disabled" {
        /// Its name.
        name: String,
    }
}

fn switched<'a>(state: Observer<'a>, kind: Kind, name: &str, enables: bool) -> Planned<'a> {
    let named = Item::new(kind, name)?;
    let program = kind.program(enables);
    if state.view.which(&program).is_none() && !state.expects_unknown_changes() {
        return fail(format!("{program} is not installed. It comes with Apache on Debian and its derivatives"));
    }
    let noun = kind.noun();
    let [verb, result] = if enables { ["enable", "enabled"] } else { ["disable", "disabled"] };
    let changes = map! { "old" => (!enables).then_some(name), "new" => enables.then_some(name) };
    let resolve = |state: Observer<'a>| named.clone().or_alias(|path| state.disk().exists(path));
    let proposal = state.propose(|state| {
        let item = resolve(state)?;
        if is_enabled(state, &item, enables)? == enables {
            return Ok(Proposal::nothing(format!("{name} already {result}.")));
        }
        let failure = format!("Failed to {verb} {name} Apache {noun}");
        let (action, obstacle) = Switch::plan(state, item, enables)?;
        let obstacle =
            obstacle.filter(|_| !state.awaits_program(&program)).map(|reason| format!("{failure} ({reason})"));
        let proposal = Proposal::pending(format!("Apache {noun} {name} is set to be {result}."), changes.clone());
        let done = Outcome::changed("", changes.clone());
        Ok(proposal.then(action).blocked_by(obstacle).done_with(move |applied| match applied.check() {
            Ok(()) => Ok(done),
            Err(error) => fail(format!("{failure} ({error})")),
        }))
    });
    Ok(proposal.about(&PathResource::new(resolve(state)?.link())).ignoring(PathResource::CONTENT))
}
