//! What Natron can manage. Each folder is one domain, with its tool's client, its execution functions, its states and
//! their actions, and its tests. `support` has what several domains use.
//!
//! To add a domain, copy `environ`, and name it in the list below.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod accounts;
pub mod aliases;
pub mod alternatives;
pub mod archive;
pub mod clients;
pub mod cmd;
pub mod cp;
pub mod cron;
pub mod debconf;
pub mod dns;
pub mod environ;
pub mod event;
pub mod file;
pub mod git;
pub mod gpg;
pub mod grains;
pub mod hosts;
pub mod http;
pub mod ini;
pub mod kmod;
pub mod locale;
pub mod module;
pub mod mount;
pub mod network;
pub mod orchestration;
pub mod pip;
pub mod pkg;
pub mod saltutil;
pub mod service;
pub mod ssh;
pub mod status;
pub mod support;
pub mod sysctl;
pub mod test;
#[cfg(test)]
mod testing;
pub mod timezone;

use std::sync::LazyLock;

use natron_engine::Library;

/// The functions and states of every domain.
pub fn library() -> &'static Library {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let mut library = Library::default();
        accounts::register(&mut library);
        aliases::register(&mut library);
        alternatives::register(&mut library);
        archive::register(&mut library);
        clients::register(&mut library);
        cmd::register(&mut library);
        cp::register(&mut library);
        cron::register(&mut library);
        debconf::register(&mut library);
        dns::register(&mut library);
        environ::register(&mut library);
        event::register(&mut library);
        file::register(&mut library);
        git::register(&mut library);
        grains::register(&mut library);
        hosts::register(&mut library);
        http::register(&mut library);
        ini::register(&mut library);
        kmod::register(&mut library);
        locale::register(&mut library);
        module::register(&mut library);
        mount::register(&mut library);
        network::register(&mut library);
        orchestration::register(&mut library);
        pip::register(&mut library);
        pkg::register(&mut library);
        saltutil::register(&mut library);
        service::register(&mut library);
        ssh::register(&mut library);
        status::register(&mut library);
        sysctl::register(&mut library);
        test::register(&mut library);
        timezone::register(&mut library);
        library
    });
    &LIBRARY
}
