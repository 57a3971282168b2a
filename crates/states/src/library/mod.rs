//! The state functions, one module for each of Salt's state modules.

mod cmd;
mod debconf;
mod environ;
mod file;
mod grains;
mod group;
mod module;
mod pkg;
mod pkgrepo;
mod service;
mod ssh_auth;
mod ssh_known_hosts;
mod test;
mod user;

use std::sync::LazyLock;

use crate::Library;

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    cmd::register(&mut library);
    debconf::register(&mut library);
    environ::register(&mut library);
    file::register(&mut library);
    grains::register(&mut library);
    group::register(&mut library);
    module::register(&mut library);
    pkg::register(&mut library);
    pkgrepo::register(&mut library);
    service::register(&mut library);
    ssh_auth::register(&mut library);
    ssh_known_hosts::register(&mut library);
    test::register(&mut library);
    user::register(&mut library);
    library
});
