//! Users, groups and passwords.

mod crypt;
mod groups;
mod lookup;
mod shadow;
mod users;

pub use crypt::{Scheme, hash_password, hash_password_like};
pub use groups::GroupChange;
pub use lookup::{Group, User, current_gid, current_uid, is_root};
pub use shadow::{Ageing, Shadow, ShadowChange};
pub use users::{GECOS_FIELDS, NewUser, UserChange};
