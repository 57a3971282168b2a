//! `user.*`, `group.*` and `shadow.*`.

mod group;
mod shadow;
mod user;

use natron_model::Registry;

pub use group::group_info;
pub use shadow::shadow_info;
pub use user::{check_gecos, user_info};

use crate::Context;

pub(crate) fn register(registry: &mut Registry<Context>) {
    group::register(registry);
    shadow::register(registry);
    user::register(registry);
}
