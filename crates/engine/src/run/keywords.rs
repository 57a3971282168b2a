//! The arguments that every state takes, which are meant for the engine.

use natron_host::Host;
use natron_model::{CallError, CallResult, Chunk, FromArgument, RequisiteKind};

use crate::command::Umask;

/// Apart from the requisites. The reloading of modules only tunes Salt, and has nothing to do here.
const GLOBAL: &[&str] = &[
    "aggregate",
    "check_cmd",
    "cmd_opts_exclude",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "fun",
    "listen_in",
    "name_order",
    "names",
    "no_log",
    "onchanges_in",
    "onfail_in",
    "onfail_stop",
    "onlyif",
    "order",
    "parallel",
    "prereq_in",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "require_in",
    "retry",
    "runas",
    "runas_password",
    "saltenv",
    "state",
    "test",
    "umask",
    "unless",
    "use",
    "use_in",
    "watch_in",
];

pub(super) fn all() -> impl Iterator<Item = &'static str> {
    GLOBAL.iter().copied().chain(RequisiteKind::ALL.map(RequisiteKind::keyword))
}

pub(super) fn is_global(keyword: &str) -> bool {
    keyword.starts_with("__") || GLOBAL.contains(&keyword) || RequisiteKind::from_keyword(keyword).is_some()
}

/// In its own form or the `_in` form.
pub(super) fn is_requisite(keyword: &str) -> bool {
    RequisiteKind::from_keyword(keyword.strip_suffix("_in").unwrap_or(keyword)).is_some()
}

/// A keyword's value, if it has one of the right type.
fn value<T: FromArgument>(chunk: &Chunk, keyword: &str) -> Option<T> {
    T::from_value(chunk.args.get(keyword).filter(|value| !value.is_null())?.clone()).ok()
}

pub(super) fn flag(chunk: &Chunk, keyword: &str) -> Option<bool> {
    value(chunk, keyword)
}

pub(super) fn umask(chunk: &Chunk) -> CallResult<Option<u32>> {
    let Some(given) = chunk.args.get("umask").filter(|given| !given.is_null()) else { return Ok(None) };
    let umask =
        Umask::from_value(given.clone()).map_err(|_| CallError::arguments(format!("Invalid umask: {given}")))?;
    Ok(Some(umask.0))
}

/// The host with the chunk's `runas`.
pub(super) fn host_for(chunk: &Chunk, host: &Host) -> Host {
    match chunk.args.get("runas").filter(|user| user.is_truthy()) {
        Some(user) => host.with_runas(&user.to_string()),
        None => host.clone(),
    }
}
