//! Users, groups and host names, as the system's name service switch gives them.
//!
//! glibc loads a module for each source in `/etc/nsswitch.conf`, such as sssd or systemd. A static executable cannot do
//! that safely, so it has the host's `getent` do each look-up. `clippy.toml` bans the ways around this crate.
#![expect(clippy::disallowed_methods, reason = "this is the layer that asks the C library")]

mod getent;

use std::ffi::CString;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use nix::errno::Errno;
use nix::unistd::{self, Gid, Group, Uid, User};

use crate::getent::Getent;

/// Whether glibc is linked into this executable, which then cannot load its modules.
pub const IS_STATIC: bool = cfg!(all(target_env = "gnu", target_feature = "crt-static"));

/// A host without `getent` has no glibc, and so no sources but those that are built in here.
fn getent() -> Option<Getent> {
    IS_STATIC.then(Getent::find).flatten()
}

pub fn user_by_name(name: &str) -> nix::Result<Option<User>> {
    match getent().filter(|_| getent::takes_as_name(name)) {
        Some(getent) => getent.user(name),
        None => User::from_name(name),
    }
}

pub fn user_by_id(uid: Uid) -> nix::Result<Option<User>> {
    getent().map_or_else(|| User::from_uid(uid), |getent| getent.user(&uid.to_string()))
}

pub fn group_by_name(name: &str) -> nix::Result<Option<Group>> {
    match getent().filter(|_| getent::takes_as_name(name)) {
        Some(getent) => getent.group(name),
        None => Group::from_name(name),
    }
}

pub fn group_by_id(gid: Gid) -> nix::Result<Option<Group>> {
    getent().map_or_else(|| Group::from_gid(gid), |getent| getent.group(&gid.to_string()))
}

/// All the groups of a user, with the primary one.
pub fn groups_of(name: &str, primary: Gid) -> nix::Result<Vec<Gid>> {
    let c_name = CString::new(name).map_err(|_| Errno::EINVAL)?;
    getent().map_or_else(|| unistd::getgrouplist(&c_name, primary), |getent| getent.groups_of(name, primary))
}

/// The name of a user, or its number if it has no account, as in some containers.
pub fn name_or_number(uid: Uid) -> String {
    user_by_id(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

/// The addresses of a host, best first. It blocks for as long as the resolver takes.
pub fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    match getent().filter(|_| host.parse::<IpAddr>().is_err()) {
        Some(getent) => getent.addresses(host, port),
        None => Ok((host, port).to_socket_addrs()?.collect()),
    }
}

/// Keeps a static executable from loading any module when it does ask glibc, since one that was built for another
/// glibc can crash it. Call it before any other thread runs.
pub fn keep_to_built_in_sources() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    #[expect(unsafe_code, reason = "no crate wraps this function of <nss.h>")]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        let accounts = [c"passwd", c"group", c"initgroups"].map(|database| (database, c"files"));
        for (database, sources) in accounts.into_iter().chain([(c"hosts", c"files dns")]) {
            // SAFETY: both are C strings that live for ever.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}
