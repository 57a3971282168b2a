//! `saltutil.sync_*`, which deployment scripts call. The master reads the tree's Python where it lies, and keeps no copy.

use natron_model::{OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::RunnerContext;

arguments! {
    /// Finds nothing to sync, since pillar always reads the current `_pillar`, `_modules` and `_utils`. The master runs
    /// no other kind.
    #[unsupported(extmod_whitelist, extmod_blacklist)]
    struct SyncAll for "saltutil.sync_all" {
        /// Has no effect.
        _saltenv: OneOrMany<String>,
    }

    /// Finds nothing to sync, since pillar always reads the current files.
    #[unsupported(extmod_whitelist, extmod_blacklist)]
    struct SyncOne for "saltutil.sync_pillar" | "saltutil.sync_modules" | "saltutil.sync_utils" {
        /// Has no effect.
        _saltenv: OneOrMany<String>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry
        .add(|_, _: SyncAll| Ok(Map::from_iter(["modules", "pillar", "utils"].map(|kind| (kind, nothing())))))
        .add(|_, _: SyncOne| Ok(nothing()));
}

fn nothing() -> Value {
    Value::List(Vec::new())
}
