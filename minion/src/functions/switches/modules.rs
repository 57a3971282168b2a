//! Applying `disable_modules` and `whitelist_modules` to the calls of a job.

use natron_catalogue::allowed::AllowedModules;
use natron_model::CallResult;

use crate::session::Session;

fn ask<T>(session: &Session, question: impl FnOnce(AllowedModules) -> T) -> T {
    let profile = session.job.profile.lock().clone();
    question(AllowedModules { opts: &profile.opts, grains: &profile.grains })
}

/// For the job's own function.
pub fn check_job(session: &Session, function: &str) -> CallResult<()> {
    ask(session, |allowed| allowed.check(function))
}

/// For a call that a function, a template or a state makes.
pub fn check_inner_call(session: &Session, function: &str) -> CallResult<()> {
    ask(session, |allowed| check_inner(allowed, function, session.is_in_state_run))
}

/// For a call that the tree's Python makes, to which the whitelist does not apply.
pub fn check_enabled(session: &Session, function: &str) -> CallResult<()> {
    ask(session, |allowed| allowed.check_enabled(function))
}

/// The built-in functions that the templates and states of a run may not call.
pub fn forbidden_in_runs(session: &Session) -> Vec<&'static str> {
    ask(session, |allowed| {
        let all = allowed.is_restricted().then(natron_catalogue::signatures).unwrap_or_default();
        all.into_keys().filter(|function| check_inner(allowed, function, true).is_err()).collect()
    })
}

/// As in Salt, a state that may run needs no entry in `whitelist_modules`. Its function can do no more than it can.
fn check_inner(allowed: AllowedModules, function: &str, is_in_state_run: bool) -> CallResult<()> {
    let nature = natron_catalogue::nature(function);
    let serves_a_state = || {
        let module = function.split('.').next().unwrap_or_default();
        // Only here do Salt's states and functions differ in their module's name.
        let module = if module == "beacons" { "beacon" } else { module };
        nature.serves_states
            && !allowed.is_left_out_of("whitelist_state_modules", module)
            && !allowed.is_disabled_by("disable_states", module)
    };
    if nature.is_plumbing || (is_in_state_run && serves_a_state()) {
        allowed.check_enabled(function)
    } else {
        allowed.check(function)
    }
}
