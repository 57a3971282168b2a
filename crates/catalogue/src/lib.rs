//! Which functions there are, and which one a name means in each place.
//!
//! A built-in function has one of three homes: `render` has the pure ones, `domains` those that act on a host, and
//! the minion those that need its session. [`signature`] and [`nature`] know them all. The [`resolver`] calls one, by
//! the policy of a [`Place`]: a minion's job, an orchestration, or a pillar compile ([`PillarPlace`]). A review calls
//! nothing, and only looks names up here.

pub mod allowed;
mod left_out;
mod pillar;
mod private_files;
pub mod resolver;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use natron_model::{Call, CallError, CallResult, Minion, Nature, Secrecy, Signature, Signatures};
use natron_render::pure_functions;
use natron_value::Value;

pub use self::pillar::{GetGrant, GetMine, LoadPython, PillarPlace};
pub use self::private_files::is_private_text;
pub use self::resolver::Place;

/// Built only when a function is not found elsewhere.
type MinionFunctions = fn() -> &'static dyn Signatures;

static MINION_FUNCTIONS: OnceLock<MinionFunctions> = OnceLock::new();

/// Adds the minion's own functions, such as `state.apply`. Only the program that holds both daemons knows them, and
/// it calls this first of all.
pub fn add_minion_functions(functions: MinionFunctions) {
    MINION_FUNCTIONS.get_or_init(|| functions);
}

fn homes() -> impl Iterator<Item = &'static dyn Signatures> {
    let shared: [&'static dyn Signatures; 2] = [pure_functions(), &natron_domains::library().functions];
    shared.into_iter().chain(MINION_FUNCTIONS.get().into_iter().map(|functions| functions()))
}

/// The declaration of a function that a minion has built in.
pub fn signature(function: &str) -> Option<&'static Signature> {
    homes().find_map(|home| home.signature(function))
}

/// Also for a function that only a tree defines.
pub fn nature(function: &str) -> Nature {
    Nature::of(function, signature(function))
}

/// Whether what a call gave in `place` is a secret, because of its function or of the file that it read.
pub fn tells_secret(place: &dyn Minion, call: &Call, result: &Value) -> bool {
    place.nature(&call.function).secrecy == Secrecy::Certain || is_private_text(call, result, &place.opts())
}

/// Every function that a minion has built in, aliases included.
pub fn signatures() -> BTreeMap<&'static str, &'static Signature> {
    homes().flat_map(Signatures::all).collect()
}

/// The error for a function that no minion has built in, with the name that was probably meant.
pub fn not_available(function: &str) -> CallError {
    match left_out::reason(function) {
        Some(reason) => CallError::NotAvailable(format!("'{function}' is not available. {reason}")),
        None => CallError::not_available(function, signatures().into_keys()),
    }
}

/// The declaration of a call's function, and then those of the functions that it hands its other keywords to.
pub fn signatures_for(call: &Call) -> Vec<&'static Signature> {
    let Some(own) = signature(&call.function) else { return Vec::new() };
    let mut signatures = vec![own];
    signatures.extend(own.nature.options);
    if own.nature.runs_named_state {
        let state = call.kwargs.get("fun").or(call.args.first()).and_then(Value::as_str);
        signatures.extend(state.and_then(|state| natron_domains::library().state_signature(state)));
    }
    signatures
}

/// Refuses a compound command that is malformed, or that has a function which the master must know a job by.
pub fn check_compound(call: &Call) -> CallResult<()> {
    call.check_parts()?;
    for function in call.function.split(',').filter(|_| call.is_compound()) {
        let reason = match nature(function) {
            Nature { runs_states: true, .. } => "status, history and undo go by the job of a state run",
            Nature { kills_job: true, .. } => "the master also has to stop the job that it names",
            _ => continue,
        };
        let message = format!("{function} cannot be part of a compound command, since {reason}. Run it by itself");
        return Err(CallError::Arguments(message));
    }
    Ok(())
}

/// Every built-in state function, with the `mod_watch` of each module that has one.
pub fn state_names() -> Vec<String> {
    let library = natron_domains::library();
    let watcher = |name: &str| {
        let (module, _) = name.split_once('.')?;
        library.has_watcher(module).then(|| format!("{module}.mod_watch"))
    };
    library.states().flat_map(|(name, _)| [Some(name.to_owned()), watcher(name)]).flatten().collect()
}
