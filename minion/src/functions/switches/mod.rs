//! The switches with which an operator keeps jobs from a host, in its config, its grains or its pillar.

mod blackout;
mod commands;
mod modules;
mod pillar;
mod places;

use std::fs::File;

use natron_config::load_file;
use natron_model::{Call, CallResult, Minion};
use natron_value::Value;

pub use self::modules::{check_enabled, check_inner_call, forbidden_in_runs};
pub use self::pillar::take_up_pillar;
use crate::session::Session;

/// The grains that count as soon as they are in the `grains` file, since Salt or an editor may have put them there.
const GRAINS: [&str; 3] = ["minion_blackout", "minion_blackout_whitelist", "state_runs_disabled"];

/// Decides whether a job's function may start. What it gives must be held until the job ends.
pub fn admit(session: &Session, call: &Call) -> CallResult<Option<File>> {
    let opts = session.opts();
    let function = call.function.as_str();
    let nature = natron_catalogue::nature(function);
    modules::check_job(session, function)?;

    // As in Salt, a blackout does not bind whoever is at the host itself.
    if opts.get_str("__cli") == Some("salt-call") {
        if commands::may_run_command(call, &opts) {
            let switches = pillar::for_call(session)?;
            commands::check(call, [&opts, &session.grains(), &switches])?;
        }
        return Ok(None);
    }

    if nature.controls_jobs || super::is_instant(function, &session.job.python()) {
        blackout::check(function, [&session.grains(), &pillar::last_seen(&session.job.data_dir)?])?;
        return Ok(None);
    }

    let place = places::take(&session.job.data_dir, opts.get("process_count_max"))?;
    if opts.get("grains_refresh_pre_exec").is_some_and(Value::is_truthy) {
        session.reload_grains(true)?;
    }
    follow_grains_file(session)?;
    let switches = pillar::for_job(&session.job)?;
    let grains = session.grains();
    blackout::check(function, [&grains, &switches])?;
    commands::check(call, [&opts, &grains, &switches])?;
    Ok(place)
}

/// Reads the `grains` file again if a switch in it has changed. A broken file changes nothing, so a job can mend it.
pub fn follow_grains_file(session: &Session) -> CallResult<()> {
    let profile = session.job.profile.lock().clone();
    let loaded = &profile.grains_file;
    let Ok(current) = load_file(&loaded.path).map(Option::unwrap_or_default) else { return Ok(()) };
    if GRAINS.iter().any(|grain| current.get(*grain) != loaded.data.get(*grain)) {
        session.reload_grains(false)?;
    }
    Ok(())
}
