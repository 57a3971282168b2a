//! The minion's own functions, and its policy for all that a job calls.

mod beacons;
mod event;
mod explain;
mod gpg;
mod jobs;
mod mine;
mod publish;
mod push;
mod receive;
mod saltutil;
mod schedule;
mod state;
mod status;
pub mod switches;
mod sync;
mod sys;
mod vault;

use std::sync::{Arc, LazyLock};

use natron_catalogue::resolver::{Found, Place};
use natron_model::{Call, CallError, CallResult, Minion, Nature, Registry, Returned, Signature};
use natron_python::{Folder, Python};
use natron_render::pure_functions;
use natron_value::{Map, Value};

pub use self::event::beacon_event;
pub use self::state::RunFunction;
use crate::session::Session;

/// The functions that need more of the minion than [`Minion`] shows.
static OWN: LazyLock<Registry<Arc<Session>>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    beacons::register(&mut registry);
    explain::register(&mut registry);
    event::register(&mut registry);
    jobs::register(&mut registry);
    mine::register(&mut registry);
    publish::register(&mut registry);
    push::register(&mut registry);
    receive::register(&mut registry);
    saltutil::register(&mut registry);
    schedule::register(&mut registry);
    state::register(&mut registry);
    status::register(&mut registry);
    sync::register(&mut registry);
    sys::register(&mut registry);
    natron_vault::register(&mut registry);
    registry.add(gpg::render);
    registry.add(crate::python::render).add(crate::python::renderer);
    registry
});

/// Makes these functions known to the catalogue, and so to the master and to reviews too.
pub fn add_to_catalogue() {
    natron_catalogue::add_minion_functions(|| &*OWN);
}

impl Place for Session {
    fn own_functions() -> &'static Registry<Arc<Session>> {
        &OWN
    }

    fn admit(&self, function: &str) -> CallResult<()> {
        switches::check_inner_call(self, function)
    }

    fn admit_built_in(&self, function: &str, _: &Found) -> CallResult<()> {
        switches::check_enabled(self, function)
    }

    fn call_in_tree(self: &Arc<Self>, call: &Call, is_built_in: bool) -> CallResult<Option<Returned>> {
        crate::python::call(self, call, is_built_in)
    }

    fn call_pure(self: &Arc<Self>, call: &Call, nature: &Nature) -> CallResult {
        let mut call = call.clone();
        let session = if nature.chooses_pillar { with_asked_pillar(self, &mut call)? } else { self.clone() };
        let pillar = if nature.reads_pillar { session.pillar()? } else { Map::new() };
        pure_functions().call(&session.inputs(pillar), &call)
    }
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
pub fn is_instant(function: &str, python: &Python) -> bool {
    if function.contains(',') {
        return function.split(',').all(|part| is_instant(part, python));
    }
    let has_modules = python.may_add_to(Folder::Modules);
    let Some(signature) = natron_catalogue::signature(function) else {
        // All that there is to do is to say that it is missing.
        return !has_modules;
    };
    let may_start_python = signature.nature.lists_functions && (has_modules || python.may_add_to(Folder::States));
    signature.nature.instant && !may_start_python && !python.library().may_define(Folder::Modules, function)
}

/// Refuses a keyword that looks like a slip for a known one, even where the function would take any keyword.
/// An operator who types `tset=True` must not get a real run.
pub fn check_typed_call(call: &Call) -> CallResult<()> {
    let Some(signature) = natron_catalogue::signature(&call.function) else { return Ok(()) };
    // `state.single` checks its keywords against those of the state function.
    let is_slip = |name: &str| natron_model::nearest(name, signature.keywords()).is_some();
    signature.bind(&call.args, &call.kwargs)?.refuse_unknown(|key| is_slip(&key.name) && !signature.nature.runs_states)
}

/// Every function, and under the name `state.*` the options that the state functions share.
pub fn documented_signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    add_to_catalogue();
    natron_catalogue::signatures().into_iter().chain([(state::OPTIONS.name(), state::OPTIONS)])
}
