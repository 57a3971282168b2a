//! Local users, groups and passwords: the modules `user`, `group` and `shadow`.
//!
//! Accounts are read through the name service, and changed with the tools of the shadow suite, such as `useradd`.

mod actions;
mod argument;
mod client;
mod functions;
mod lookup;
mod resources;
mod restore;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub use self::argument::NonBlank;
pub use self::client::users::all_user_names;
pub use self::lookup::{find_group, find_user, group_exists, user_exists};
use self::resources::{GroupResource, PasswordResource, UserResource};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<UserResource>().restore::<PasswordResource>().restore::<GroupResource>();
}
