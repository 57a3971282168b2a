//! `user.*`, `group.*` and `shadow.*`.

mod group;
mod shadow;
mod user;

use natron_engine::Context;
use natron_model::Registry;

pub use group::group_info;
pub use shadow::shadow_info;
pub use user::{check_gecos, user_info};

pub fn register(registry: &mut Registry<Context>) {
    group::register(registry);
    shadow::register(registry);
    user::register(registry);
}
