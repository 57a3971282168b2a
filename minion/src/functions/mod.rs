//! All that a job can call: the minion's own functions, the pure ones and the host's.

mod event;
mod explain;
mod gpg;
mod jobs;
mod mine;
mod saltutil;
mod schedule;
mod state;
pub mod switches;
mod sync;
mod sys;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use natron_host::Host;
use natron_model::{Call, CallError, CallResult, Minion, Registry, Signature};
use natron_modules::Context;
use natron_python::{Folder, Library};
use natron_render::pure_functions;
use natron_value::{Map, Value};

use crate::session::Session;
pub use state::runs_states;

/// The functions that need more of the minion than [`Minion`] shows.
static OWN: LazyLock<Registry<Arc<Session>>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    explain::register(&mut registry);
    event::register(&mut registry);
    jobs::register(&mut registry);
    mine::register(&mut registry);
    saltutil::register(&mut registry);
    schedule::register(&mut registry);
    state::register(&mut registry);
    sync::register(&mut registry);
    sys::register(&mut registry);
    registry.add(gpg::render);
    registry.add(crate::python::render);
    registry
});

pub fn signature(function: &str) -> Option<&'static Signature> {
    let own = OWN.signature(function);
    own.or_else(|| pure_functions().signature(function)).or_else(|| natron_modules::registry().signature(function))
}

/// Every function by name, aliases included.
pub fn signatures() -> BTreeMap<&'static str, &'static Signature> {
    natron_modules::registry().signatures().chain(pure_functions().signatures()).chain(OWN.signatures()).collect()
}

/// A function of the tree's `_modules` wins over a built-in one.
pub fn dispatch(session: &Arc<Session>, call: &Call) -> CallResult {
    switches::check_inner_call(session, &call.function)?;
    crate::python::call(session, call)?.map_or_else(|| call_built_in(session, &session.host, call), Ok)
}

pub fn call_built_in(session: &Arc<Session>, host: &Host, call: &Call) -> CallResult {
    let function = call.function.as_str();
    switches::check_enabled(session, function)?;
    if OWN.signature(function).is_some() {
        OWN.call(session, call)
    } else if pure_functions().signature(function).is_some() {
        call_pure(session, call)
    } else if natron_modules::registry().signature(function).is_some() {
        natron_modules::registry().call(&Context { host: host.clone(), minion: session.clone() }, call)
    } else {
        Err(CallError::not_available(function, signatures().into_keys()))
    }
}

fn call_pure(session: &Arc<Session>, call: &Call) -> CallResult {
    let module = call.function.split('.').next().unwrap_or_default();
    let mut call = call.clone();
    let session = if module == "pillar" { with_asked_pillar(session, &mut call)? } else { session.clone() };
    let reads_pillar = matches!(module, "pillar" | "config" | "match" | "slsutil" | "jinja" | "defaults" | "log");
    let pillar = if reads_pillar { session.pillar()? } else { Map::new() };
    pure_functions().call(&session.inputs(pillar), &call)
}

/// Takes the arguments that choose a pillar out of `call`, and gives a session that has that pillar.
fn with_asked_pillar(session: &Arc<Session>, call: &mut Call) -> CallResult<Arc<Session>> {
    let mut take = |key| call.kwargs.remove(key).filter(|value| !value.is_null());
    let options: Map = ["pillarenv", "saltenv"].into_iter().filter_map(|key| Some((key, take(key)?))).collect();
    match take("pillar") {
        None if options.is_empty() => Ok(session.clone()),
        None => Ok(session.nested(&options, None, false)),
        Some(Value::Map(pillar)) => Ok(session.nested(&options, Some(pillar), false)),
        Some(other) => Err(CallError::arguments(format!("'pillar' must be a mapping, not {}", other.kind()))),
    }
}

/// Whether a function only reads the daemon's memory, so that it needs no process, journal or master.
pub fn is_instant(function: &str, synced: &Library) -> bool {
    let has_modules = synced.has_any(Folder::Modules);
    let instant = match function.split_once('.') {
        Some(("test", name)) => ["ping", "echo", "true", "false", "arg", "version"].contains(&name),
        Some(("grains", name)) => ["get", "item", "items", "ls", "has_value", "equals"].contains(&name),
        Some(("sys", _)) => !has_modules && !synced.has_any(Folder::States),
        _ => false,
    };
    (instant && !synced.may_define(Folder::Modules, function)) || (signature(function).is_none() && !has_modules)
}

/// Refuses a keyword that looks like a slip for a known one, even where the function would take any keyword.
/// An operator who types `tset=True` must not get a real run.
pub fn check_typed_call(call: &Call) -> CallResult<()> {
    let Some(signature) = signature(&call.function) else { return Ok(()) };
    // `state.single` checks its keywords against those of the state function.
    let is_slip = |name: &str| natron_model::nearest(name, signature.keywords()).is_some();
    signature.bind(&call.args, &call.kwargs)?.refuse_unknown(|key| is_slip(&key.name) && !runs_states(&call.function))
}

/// Every function, and under the name `state.*` the options that the state functions share.
pub fn documented_signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    signatures().into_iter().chain([(state::OPTIONS.name(), state::OPTIONS)])
}
