//! The changes that states make to accounts.
//!
//! An action's `refusal` tells what its tool will refuse, so that a dry run can warn of that.

mod group;
mod password;
mod simulate;
mod user;

pub use self::group::{AddGroup, ChangeGroup, RemoveGroup};
pub use self::password::ChangePassword;
pub use self::user::{AddUser, ChangeUser, EnsureHome, MakeHome, RemoveUser};
