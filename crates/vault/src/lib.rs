//! Secrets that are kept outside the trees: in Vault or OpenBao, or behind an `sdb://` address.
//!
//! - `settings` reads the config's `vault`, in the forms that saltext-vault takes.
//! - `server` makes one request. `client` adds a token to it, which comes from an own `login` or from a master.
//! - `issue` is the master's side of that: a minion's policies, made from a `pattern` each, and a token that has them.
//! - `kv` speaks both versions of the key-value engine, about a checked `path`.
//! - `functions` and [`sdb`] are what users call. Whose token they use depends on their [`Caller`].

mod client;
mod error;
mod functions;
mod issue;
mod kv;
mod login;
mod path;
mod pattern;
pub mod sdb;
mod server;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use natron_host::Host;
use natron_model::{CallError, CallResult, Registry};
use natron_value::{Map, Value};

pub use self::functions::{ExtPillar, ext_pillar};
pub use self::issue::{Entitlement, Grant, Rules, issue, keep_token_alive};
pub use self::pattern::{Source, Subject};
pub use self::settings::{check, has_own_login, issue_params, without_credentials};

/// Whoever calls these functions: a job, a compile of pillar, the master, or the loader of a config.
pub trait Caller {
    fn machine(&self) -> Host;

    fn config(&self) -> Map;

    /// Whether it logs in with its own config. Otherwise its tokens come from [`Caller::ask_master`].
    fn logs_in(&self) -> bool {
        true
    }

    fn ask_master(&self) -> CallResult<Grant> {
        Err(CallError::failed("there is no master that could give a token for Vault"))
    }

    /// An sdb profile that the config lacks.
    fn profile_in_pillar(&self, _name: &str) -> CallResult<Option<Value>> {
        Ok(None)
    }

    /// Refuses an `sdb://` address that somebody untrusted has chosen.
    fn admit_address(&self, _address: &str) -> CallResult<()> {
        Ok(())
    }

    /// Hears of each secret that is read.
    fn learn(&self, _secret: &Value) {}
}

/// A caller that has nothing but a config, and logs in with it.
pub struct ByConfig<'a>(pub &'a Map);

impl Caller for ByConfig<'_> {
    fn machine(&self) -> Host {
        Host::new()
    }

    fn config(&self) -> Map {
        self.0.clone()
    }
}

/// Adds `vault.*` and `sdb.*` to a place's own functions.
pub fn register<C: Caller + 'static>(registry: &mut Registry<Arc<C>>) {
    functions::register(registry);
    registry
        .add(|caller, args| sdb::get(caller.as_ref(), args))
        .add(|caller, args| sdb::set(caller.as_ref(), args))
        .add(|caller, args| sdb::delete(caller.as_ref(), args))
        .add(|caller, args| sdb::get_or_set_hash(caller.as_ref(), args));
}
