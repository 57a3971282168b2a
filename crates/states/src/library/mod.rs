//! The state functions, one module for each of Salt's state modules.

mod archive;
mod cmd;
mod debconf;
mod environ;
pub mod event;
pub mod file;
mod git;
mod grains;
mod group;
mod module;
mod pip;
mod pkg;
mod pkgrepo;
mod salt;
mod saltutil;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod system;
mod test;
mod user;
mod virtualenv;

use std::sync::LazyLock;

use crate::Library;

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    archive::register(&mut library);
    cmd::register(&mut library);
    debconf::register(&mut library);
    environ::register(&mut library);
    event::register(&mut library);
    file::register(&mut library);
    git::register(&mut library);
    grains::register(&mut library);
    group::register(&mut library);
    module::register(&mut library);
    pip::register(&mut library);
    pkg::register(&mut library);
    pkgrepo::register(&mut library);
    salt::register(&mut library);
    saltutil::register(&mut library);
    service::register(&mut library);
    ssh_auth::register(&mut library);
    ssh_known_hosts::register(&mut library);
    system::register(&mut library);
    test::register(&mut library);
    user::register(&mut library);
    virtualenv::register(&mut library);
    library
});
