//! `state.disable`: freezing highstates, SLS and state functions with the grain `state_runs_disabled`.
//!
//! The engine heeds the entries that name state functions.

use std::sync::Arc;

use natron_model::{Call, CallError, CallResult, Minion, Registry, Returned, Selection, arguments, glob};
use natron_value::{Map, Value, map};

use super::options::Names;
use crate::functions::switches;
use crate::session::Session;

const GRAIN: &str = "state_runs_disabled";

arguments! {
    /// Keeps states from running on this minion until `state.enable`.
    #[nature(changes_grains)]
    struct Disable for "state.disable" {
        /// `highstate`, SLS such as `web` or `web.*`, or state functions such as `pkg.installed` or `pkg.*`.
        states: Names,
    }

    /// Undoes `state.disable`.
    #[nature(changes_grains)]
    struct Enable for "state.enable" {
        /// What was disabled, as `state.list_disabled` shows it.
        states: Names,
    }

    /// Lists what `state.disable` has disabled.
    #[nature(read_only)]
    struct ListDisabled for "state.list_disabled" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, args: Disable| switch(session, args.states, true))
        .add(|session, args: Enable| switch(session, args.states, false))
        .add(|session, _: ListDisabled| Ok(session.grains().get(GRAIN).cloned().unwrap_or("".into())));
}

fn entries(session: &Session) -> Vec<String> {
    let grains = session.grains();
    let listed = grains.get(GRAIN).filter(|listed| listed.is_truthy());
    listed.map(Value::one_or_many).unwrap_or_default().iter().map(Value::to_string).collect()
}

fn switch(session: &Arc<Session>, Names(names): Names, disables: bool) -> CallResult<Map> {
    if names.is_empty() {
        return Err(CallError::arguments("no state was named"));
    }
    // Of two jobs that change the list at once, neither may drop the other's entry.
    let _turn = super::take_turn(session, "disable.lock")?;
    switches::follow_grains_file(session)?;
    let before = entries(session);
    let mut after = before.clone();
    let verb = if disables { "disabled" } else { "enabled" };
    let mut lines = Vec::new();
    for name in names {
        let already = if after.contains(&name) == disables { "already " } else { "" };
        lines.push(format!("Info: {name} state {already}{verb}."));
        if !disables {
            after.retain(|entry| *entry != name);
        } else if !after.contains(&name) {
            after.push(name);
        }
    }
    if after != before {
        if session.opts().get("grains").is_some_and(|grains| grains.get(GRAIN).is_some()) {
            let reason = format!("nothing was {verb}: the config sets the grain {GRAIN}, so change it there");
            return Err(CallError::Failed(reason));
        }
        natron_catalogue::resolver::call_built_in(
            session,
            &session.host,
            &Call::new("grains.setval").arg(GRAIN).arg(after),
        )?;
    }
    Ok(map! { "res" => true, "msg" => lines.join("\n") })
}

/// What a run returns in place of its results, if what it was asked to apply is disabled.
pub fn refusal(session: &Session, selection: &Selection) -> Option<Returned> {
    let entries = entries(session);
    match selection {
        Selection::Top(_) if entries.iter().any(|entry| entry == "highstate") => {
            let name = "Salt highstate run is disabled. To re-enable, run state.enable highstate";
            let value = map! { "name" => name, "result" => "False", "comment" => "Disabled" }.into();
            Some(Returned { value, retcode: 1 })
        }
        Selection::Sls(names) => {
            let of_sls = |name| entries.iter().filter_map(move |entry| sls_refusal(name, entry));
            let reasons: Vec<_> = names.iter().map(String::as_str).flat_map(of_sls).collect();
            (!reasons.is_empty()).then(|| super::failure(reasons))
        }
        _ => None,
    }
}

/// `name` may be a glob, and `web/conf` and `web.conf.init` are other ways to write `web.conf`.
fn sls_refusal(name: &str, entry: &str) -> Option<String> {
    let usual_form = |name: &str| name.replace('/', ".").trim_end_matches(".init").to_owned();
    let asked = usual_form(name);
    if entry.contains(".*") {
        // As in Salt, only the first part counts, so `web.conf.*` disables all that is under `web`.
        let folder = format!("{}.", entry.split('.').next()?);
        let fixed_part = name.split(['*', '?', '[']).next()?.replace('/', ".");
        let may_reach_it = glob::is_pattern(name) && folder.starts_with(&fixed_part);
        (fixed_part.starts_with(&folder) || may_reach_it).then(|| {
            format!("The state file \"{name}\" is currently disabled by \"{entry}\", to re-enable, run state.enable {entry}.")
        })
    } else {
        glob::matches(&asked, &usual_form(entry)).then(|| {
            format!("The state file \"{entry}\" is currently disabled, to re-enable, run state.enable {entry}.")
        })
    }
}
