//! What web pages need of the master: the way into the console, and two wheel functions that other clients ask for.

use natron_model::{CallError, CallResult, KeyState, Registry, arguments};
use natron_secrets::Secrets;
use natron_value::{Map, Value};

use super::RunnerContext;
use crate::console;

/// The settings that bear on how a client shows things. Any other may hold a secret, or tell how the master is guarded.
const SHOWN_SETTINGS: &str = "
    auto_accept keep_jobs keep_jobs_seconds netapi_enable_clients nodegroups presence_events state_compress_ids
    state_events state_output state_output_pct state_verbose timeout token_expire
";
/// How the settings begin that are there for a client alone.
const CLIENTS_OWN: &str = "saltgui_";

arguments! {
    /// Gives a link that logs the master's own user in to the web console, once and within an hour.
    struct Link for "console.link" {}

    /// Lists the minions that are connected.
    struct Connected for "minions.connected" {}

    /// Gives those of the master's settings that clients go by.
    struct Settings for "config.values" {}
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(link);
}

pub fn register_wheel(registry: &mut Registry<RunnerContext>) {
    registry.add(connected).add(settings);
}

fn link(context: &RunnerContext, _: Link) -> CallResult<String> {
    let user = &context.caller.user;
    // From anywhere else the link would come into the history, or make a login of a lesser one.
    if !user.is_masters_own() || context.terminal.is_none() {
        return Err(context.error(user.refusal("make a link: only the master's own user can, with natron-run")));
    }
    let api = context.master.config.api.as_ref().filter(|api| api.has_console);
    let api =
        api.ok_or_else(|| CallError::failed("there is no console, since `rest_cherrypy` is not set or turns it off"))?;
    let code = context.master.access.links.make(user).map_err(|error| context.error(error))?;
    let scheme = if api.tls.is_some() { "https" } else { "http" };
    let host = match api.host.trim_matches(['[', ']']) {
        "0.0.0.0" | "::" => nix::unistd::gethostname().map_err(|error| context.error(error))?.display().to_string(),
        address if address.contains(':') => format!("[{address}]"),
        name => name.to_owned(),
    };
    Ok(format!("{scheme}://{host}:{}{}{}/enter?code={code}", api.port, api.root_prefix, console::PATH))
}

fn connected(context: &RunnerContext, _: Connected) -> CallResult<Value> {
    let rights = context.wait(context.caller.user.for_roster().rights(&context.master))?;
    let ids: Vec<_> =
        context.read(|it| it.keys.ids(KeyState::Accepted).filter(|id| it.fleet.is_connected(id)).cloned().collect())?;
    Ok(ids.iter().filter(|id| rights.reaches(id)).collect())
}

fn settings(context: &RunnerContext, _: Settings) -> CallResult<Map> {
    let config = &context.master.config.common;
    let is_shown = |name: &str| name.starts_with(CLIENTS_OWN) || SHOWN_SETTINGS.split_whitespace().any(|it| it == name);
    let mut shown =
        natron_secrets::grains::redacted_config(&Secrets::new(&config.secret_keys), &config.opts).into_inner();
    shown.retain(|name, _| name.as_str().is_some_and(is_shown));
    Ok(shown)
}
