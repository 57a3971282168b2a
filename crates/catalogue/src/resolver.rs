//! Finding and calling the function that a name means.
//!
//! A function of the tree's `_modules` comes first, then the place's own, then the pure ones, then the domains'.
//! Only a name that is none of these can be one of `salt_python`'s.

use std::sync::Arc;

use natron_engine::Context;
use natron_host::Host;
use natron_model::salt_modules::{ModuleKind, explain_missing};
use natron_model::{Call, CallError, CallResult, Minion, Nature, Registry, Returned, Signature};
use natron_render::pure_functions;

/// Somewhere that functions are called, and its policy for them.
pub trait Place: Minion + Sized + 'static {
    /// Goes after "is not available" in the error for a function that this place lacks.
    const LOCATION: &'static str = "";

    /// The functions that only this place has, or has in its own way.
    fn own_functions() -> &'static Registry<Arc<Self>>;

    /// Whether a function of the domains exists here.
    fn offers(_nature: &Nature) -> bool {
        true
    }

    /// Refuses a function, built in or the tree's, that the config forbids.
    fn admit(&self, _function: &str) -> CallResult<()> {
        Ok(())
    }

    /// Refuses a built-in function. Unlike [`Place::admit`], it is also asked when the tree's Python makes the call.
    fn admit_built_in(&self, _function: &str, _found: &Found) -> CallResult<()> {
        Ok(())
    }

    /// Calls the function of this name in Python: the tree's, or Salt's if it is not built in. `None` if there is none.
    fn call_in_tree(self: &Arc<Self>, _call: &Call, _is_built_in: bool) -> CallResult<Option<Returned>> {
        Ok(None)
    }

    /// Calls a pure function with what it can read here.
    fn call_pure(self: &Arc<Self>, call: &Call, nature: &Nature) -> CallResult;
}

/// Where a built-in function's code is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Place,
    Pure,
    Domain,
}

/// A built-in function that a place has.
pub struct Found {
    pub home: Home,
    pub signature: &'static Signature,
}

pub fn find<P: Place>(function: &str) -> Option<Found> {
    if let Some(signature) = P::own_functions().signature(function) {
        return Some(Found { home: Home::Place, signature });
    }
    if let Some(signature) = pure_functions().signature(function) {
        return Some(Found { home: Home::Pure, signature });
    }
    let signature = natron_domains::library().functions.signature(function)?;
    P::offers(&signature.nature).then_some(Found { home: Home::Domain, signature })
}

pub fn signature<P: Place>(function: &str) -> Option<&'static Signature> {
    find::<P>(function).map(|found| found.signature)
}

/// The names of the built-in functions that a place has, aliases included.
pub fn names<P: Place>() -> impl Iterator<Item = &'static str> {
    let of_domains = natron_domains::library().functions.signatures();
    let offered = of_domains.filter(|(_, signature)| P::offers(&signature.nature));
    P::own_functions().signatures().chain(pure_functions().signatures()).chain(offered).map(|(name, _)| name)
}

/// Calls a function. One of the domains acts through `host`, and so has its `runas` and `umask`.
pub fn call<P: Place>(place: &Arc<P>, host: &Host, call: &Call) -> CallResult {
    place.admit(&call.function)?;
    let is_built_in = find::<P>(&call.function).is_some();
    match place.call_in_tree(call, is_built_in)? {
        Some(returned) => Ok(returned),
        None => call_built_in(place, host, call),
    }
}

/// Like [`call`], whatever the tree defines. This is how the tree's Python reaches a function that it replaces.
pub fn call_built_in<P: Place>(place: &Arc<P>, host: &Host, call: &Call) -> CallResult {
    let function = call.function.as_str();
    let Some(found) = find::<P>(function) else {
        // A function that only this place leaves out is not one that Natron lacks.
        let is_elsewhere = crate::signature(function).is_some();
        let hint = match crate::left_out::reason(function) {
            _ if is_elsewhere => String::new(),
            Some(reason) => format!(" {reason}"),
            None => explain_missing(ModuleKind::Function, function, names::<P>()),
        };
        return Err(CallError::NotAvailable(format!("'{function}' is not available{}.{hint}", P::LOCATION)));
    };
    place.admit_built_in(function, &found)?;
    match found.home {
        Home::Place => match P::own_functions().call(place, call) {
            // `sdb` has only some of Salt's drivers built in, and has done nothing when it lacks one.
            Err(lack @ CallError::NotAvailable(_)) if function.starts_with("sdb.") => {
                place.call_in_tree(call, false)?.ok_or(lack)
            }
            result => result,
        },
        Home::Pure => place.call_pure(call, &found.signature.nature),
        Home::Domain => {
            let context = Context { host: host.clone(), minion: place.clone() };
            natron_domains::library().functions.call(&context, call)
        }
    }
}
