//! Looking up users and groups.

mod lookup;

pub use lookup::{Group, User, current_gid, current_uid, is_root};
