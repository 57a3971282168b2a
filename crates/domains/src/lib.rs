//! What Natron can manage. Each folder is one domain, with its tool's client, its execution functions, its states and
//! their actions, and its tests. `support` has what several domains use.
//!
//! To add a domain, copy `environ`, declare the module, and register it in [`library`]. The compiler warns of a module
//! that is not registered. A macro could do both from one line, but `rustfmt` would then pass over the module.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod accounts;
mod acl;
mod aliases;
mod alternatives;
mod apache;
mod archive;
pub mod beacon;
pub mod cmd;
mod cp;
mod cron;
mod debconf;
mod disk;
mod dns;
mod docker;
mod environ;
mod event;
mod file;
mod firewalld;
mod gem;
mod git;
pub mod gpg;
pub mod grains;
mod hosts;
mod http;
mod ini;
mod iptables;
mod kmod;
mod locale;
mod master_host;
mod module;
mod mount;
mod mysql;
mod network;
mod nftables;
mod nginx;
mod npm;
mod orchestration;
mod pip;
mod pkg;
mod postgres;
pub mod power;
mod ps;
mod rabbitmq;
mod saltutil;
mod schedule;
mod selinux;
mod server_query;
mod service;
mod ssh;
mod stateconf;
mod status;
pub mod support;
mod sysctl;
mod system;
mod test;
#[cfg(test)]
mod testing;
mod timezone;
mod tls;
mod x509;

use std::sync::LazyLock;

use natron_engine::Library;

pub use self::test::versions_report;

/// The functions and states of every domain.
pub fn library() -> &'static Library {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let mut library = Library::default();
        accounts::register(&mut library);
        acl::register(&mut library);
        aliases::register(&mut library);
        alternatives::register(&mut library);
        apache::register(&mut library);
        archive::register(&mut library);
        beacon::register(&mut library);
        cmd::register(&mut library);
        cp::register(&mut library);
        cron::register(&mut library);
        debconf::register(&mut library);
        disk::register(&mut library);
        dns::register(&mut library);
        docker::register(&mut library);
        environ::register(&mut library);
        event::register(&mut library);
        file::register(&mut library);
        firewalld::register(&mut library);
        gem::register(&mut library);
        git::register(&mut library);
        gpg::register(&mut library);
        grains::register(&mut library);
        hosts::register(&mut library);
        http::register(&mut library);
        ini::register(&mut library);
        iptables::register(&mut library);
        kmod::register(&mut library);
        locale::register(&mut library);
        master_host::register(&mut library);
        module::register(&mut library);
        mount::register(&mut library);
        mysql::register(&mut library);
        network::register(&mut library);
        nftables::register(&mut library);
        nginx::register(&mut library);
        npm::register(&mut library);
        orchestration::register(&mut library);
        pip::register(&mut library);
        pkg::register(&mut library);
        postgres::register(&mut library);
        power::register(&mut library);
        ps::register(&mut library);
        rabbitmq::register(&mut library);
        saltutil::register(&mut library);
        schedule::register(&mut library);
        selinux::register(&mut library);
        service::register(&mut library);
        ssh::register(&mut library);
        stateconf::register(&mut library);
        status::register(&mut library);
        sysctl::register(&mut library);
        system::register(&mut library);
        test::register(&mut library);
        timezone::register(&mut library);
        tls::register(&mut library);
        x509::register(&mut library);
        library
    });
    &LIBRARY
}
