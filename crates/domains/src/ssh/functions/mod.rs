//! OpenSSH's `authorized_keys` and `known_hosts` files, and the `ssh.*` functions on them.

mod authorized;
mod file;
mod functions;
mod key;
mod known_hosts;

pub use authorized::{AuthorizedKey, AuthorizedKeys, KeyStatus};
pub(crate) use functions::register;
pub use key::Digest;
pub use known_hosts::{HostKey, HostRequest, KnownHosts};
