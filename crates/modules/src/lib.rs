//! The execution functions that act on a machine, such as `cmd.run` and `pkg.install`.
//!
//! Each module declares its functions' arguments with `arguments!` and adds them in its `register`.

pub mod accounts;
pub mod allowed;
pub mod archive;
mod clients;
pub mod cmd;
mod cp;
pub mod debconf;
mod dnsutil;
mod environ;
pub mod file;
mod flags;
pub mod git;
pub mod gpg;
pub mod grains;
mod http;
mod network;
mod pillar_host;
pub mod pip;
pub mod pkg;
pub mod private_files;
pub mod service;
pub mod source;
pub mod ssh;
mod status;
pub mod system;
mod test;
pub mod text;

use std::sync::{Arc, LazyLock};

pub use clients::NEEDED_PROGRAMS;
pub use flags::Flags;
use natron_host::Host;
use natron_model::{Minion, Registry};
pub use pillar_host::PillarHost;

/// What a function is called with.
#[derive(Clone)]
pub struct Context {
    pub host: Host,
    pub minion: Arc<dyn Minion>,
}

/// Every function of this crate.
pub fn registry() -> &'static Registry<Context> {
    static REGISTRY: LazyLock<Registry<Context>> = LazyLock::new(|| {
        let mut registry = Registry::default();
        accounts::register(&mut registry);
        archive::register(&mut registry);
        clients::register(&mut registry);
        cmd::register(&mut registry);
        cp::register(&mut registry);
        file::register(&mut registry);
        http::register(&mut registry);
        debconf::register(&mut registry);
        dnsutil::register(&mut registry);
        environ::register(&mut registry);
        grains::register(&mut registry);
        network::register(&mut registry);
        git::register(&mut registry);
        pip::register(&mut registry);
        pkg::register(&mut registry);
        service::register(&mut registry);
        ssh::register(&mut registry);
        status::register(&mut registry);
        system::register(&mut registry);
        test::register(&mut registry);
        registry
    });
    &REGISTRY
}
