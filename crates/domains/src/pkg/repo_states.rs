//! Package repositories, on apt and dnf.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, fail};
use natron_model::{Arguments, CallError, CallResult, arguments, did_you_mean};
use natron_value::{Map, map};

use super::client::apt_keys;
use super::functions::Manager;
use super::functions::repo::{Definition, RepoPlan, Repositories};
use super::states::repository_change;

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated without \
                      test=True, due to the differences in the configured repositories.";

pub fn register(library: &mut Library) {
    library.add_open(managed).add(absent);
}

arguments! {
    /// Removes a package repository, and its file if that defines no other.
    #[unsupported(copr, ppa_auth, keyid_ppa, basedir)]
    struct Absent for "pkgrepo.absent" {
        /// apt: the `deb ...` line. dnf: the repository's id.
        name: String,
        /// apt on Ubuntu: a Launchpad archive as `owner/name`. Replaces `name`.
        ppa: Option<String>,
        /// apt: a key to remove from the keyring for all repositories along with it.
        keyid: Option<String>,
        /// Has no effect: every file is searched.
        _file: Option<String>,
    }
}

fn managed(state: Observer<'_>, mut args: Definition) -> Planned<'_> {
    if args.settings.0.contains_key("repo") {
        return fail(
            "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.",
        );
    }
    args.enabled = args.enabled.or(args.disabled.is_none().then_some(true));
    args.humanname.get_or_insert_with(|| args.name.clone());
    let repositories = Repositories::new(state.view, state.minion)?;
    let typos = if repositories.manager == Manager::Apt { near_misses(&args) } else { Vec::new() };
    let name = args.name.clone();
    let failure = move |error: CallError| format!("Failed to configure repo '{name}': {error}");
    let configured = format!("Configured package repo '{}'", args.name);
    let plan = match repositories.plan(&args, state.environment()).or_else(|error| fail(failure(error)))? {
        RepoPlan::Configured { verbatim: true } => {
            Plan::nothing(format!("Package repo '{}' already configured", args.name))
        }
        RepoPlan::Configured { verbatim: false } => Plan::nothing(configured),
        RepoPlan::Change { changes, write } => {
            let repo = args.ppa.as_ref().map_or(args.name.clone(), |archive| format!("ppa:{archive}"));
            let changes = if changes.is_empty() {
                map! { "repo" => repo }
            } else {
                changes
            };
            let comment = format!("Package repo '{}' would be configured. {CAVEAT}", args.name);
            let plan = Plan::change(comment, changes.clone(), move |host| {
                write(host).or_else(|error| fail(failure(error)))?;
                let refreshed =
                    if args.refresh_db.unwrap_or(args.refresh) { repositories.refresh_after_change() } else { Ok(()) };
                Ok(refreshed
                    .map_or_else(|error| Outcome::failed(failure(error)), |()| Outcome::unchanged(configured))
                    .with_changes(changes))
            });
            plan.creates(repository_change())
        }
    };
    Ok(typos.into_iter().fold(plan, Plan::warn))
}

/// One state often carries dnf's settings too, so only what looks like a slip gets a warning.
fn near_misses(args: &Definition) -> Vec<String> {
    let hints =
        args.settings.0.keys().map(|key| (key, did_you_mean(&key.to_string(), Definition::SIGNATURE.keywords())));
    hints
        .filter(|(_, hint)| !hint.is_empty())
        .map(|(key, hint)| format!("pkgrepo.managed has no argument '{key}'.{hint}"))
        .collect()
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let repositories = Repositories::new(state.view, state.minion)?;
    let name = args.ppa.map_or(args.name, |archive| format!("ppa:{}", archive.trim_start_matches("ppa:")));
    if args.keyid.is_some() && repositories.manager != Manager::Apt {
        return fail("Repo key management is not implemented for this platform");
    }
    let Some(remove) = repositories.plan_removal(&name)? else {
        return Ok(Plan::nothing(format!("Package repo {name} is absent")));
    };
    let plan = Plan::change(format!("Package repo '{name}' will be removed. {CAVEAT}"), Map::new(), move |host| {
        remove(host)?;
        let mut outcome = Outcome::changed(format!("Removed repo {name}"), map! { "repo" => &name });
        let finish = |outcome: &mut Outcome| -> CallResult<()> {
            if let Some(id) = &args.keyid {
                apt_keys::remove_from_shared_keyring(host, id)?;
                outcome.comment += &format!(", and keyid {id}");
                outcome.changes.insert("keyid", id);
            }
            repositories.refresh_after_change()
        };
        Ok(match finish(&mut outcome) {
            Ok(()) => outcome,
            Err(error) => Outcome::failed(format!("{}, but {error}", outcome.comment)).with_changes(outcome.changes),
        })
    });
    Ok(plan.creates(repository_change()))
}
