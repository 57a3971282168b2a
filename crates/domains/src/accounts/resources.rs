//! Users and groups as resources.

use natron_engine::Observer;
use natron_model::ResourceId;

/// Whether a user exists. In a dry run this counts what the earlier states would have done.
pub fn user_exists(state: Observer<'_>, name: &str) -> bool {
    state.would_exist(&ResourceId::new("user", name)).unwrap_or_else(|| state.view.user(name).is_some())
}

/// Whether a group exists. In a dry run this counts what the earlier states would have done.
pub fn group_exists(state: Observer<'_>, name: &str) -> bool {
    state.would_exist(&ResourceId::new("group", name)).unwrap_or_else(|| state.view.group(name).is_some())
}
