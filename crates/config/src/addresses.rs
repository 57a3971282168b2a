//! Following the `sdb://` addresses in a config's values.
//!
//! Natron's own settings are resolved as they are read. The other keys matter only to templates and functions, so a
//! client such as `natron-key` leaves them alone, and works while Vault is sealed.

use natron_model::{CallError, CallResult, Diagnostic};
use natron_secrets::{RESOLVED_KEY, Secrets};
use natron_value::{Map, Value};
use natron_vault::ByConfig;
use natron_vault::sdb::{Driver, Entry, each_address, holds_address};

use crate::Common;

/// These are taken out of the config once they are read, so the config's list of secrets must not have them either.
const KEPT_FROM_TEMPLATES: [&str; 2] = ["auth.ldap.bindpw", "database"];

/// Whose key it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyKind {
    /// One of Natron's. Its value is a secret only by its name, or if it comes from Vault.
    Setting,
    /// A user's own, whose value is a secret as it would be from `sdb.get`.
    Other,
}

/// Replaces the addresses under one key. `is_local` says that a minion runs without a master.
/// An error continues the sentence "'key' …".
pub(crate) fn resolve(opts: &mut Map, key: &str, kind: KeyKind, is_local: bool) -> Result<(), String> {
    // Vault's own settings are resolved at each use.
    let Some(mut value) = opts.get(key).filter(|value| key != "vault" && holds_address(value)).cloned() else {
        return Ok(());
    };
    // Grains are stored and shown in clear.
    let reaches_vault =
        key != "grains" && (opts.get_str("__role") == Some("master") || natron_vault::has_own_login(opts, is_local));
    let caller = ByConfig(opts);
    let mut secrets = Secrets::default();
    let mut follow = |address: &mut Value| -> CallResult<()> {
        // What is left is followed by `config.get`, which also knows pillar's profiles and `salt_python`'s drivers.
        let Ok(Ok(entry)) = Entry::find(&caller, address) else { return Ok(()) };
        if entry.driver == Driver::Vault && !reaches_vault {
            return Ok(());
        }
        let found = entry.read(&caller).map_err(|error| CallError::failed(format!("has {address}: {error}")))?;
        if kind == KeyKind::Other || entry.driver == Driver::Vault {
            secrets.learn_private(&found);
        }
        *address = found;
        Ok(())
    };
    each_address(&mut value, &mut follow).map_err(|error| error.to_string())?;
    let is_withheld = KEPT_FROM_TEMPLATES.contains(&key) && value.as_str().is_some();
    *opts.get_or_insert_with(key, Value::default) = value;
    if !secrets.is_empty() && !is_withheld {
        let earlier = opts.get(RESOLVED_KEY).into_iter().flat_map(Value::one_or_many).cloned();
        let all: Value = earlier.chain(secrets.texts().map(Value::from)).collect();
        opts.insert(RESOLVED_KEY, all);
    }
    Ok(())
}

impl Common {
    /// Resolves the keys that are not Natron's own, for a program that renders templates or calls functions.
    pub(crate) fn resolve_addresses(&mut self, is_local: bool) -> Result<(), Diagnostic> {
        let with_address = self.opts.iter().filter(|(_, value)| holds_address(value));
        let keys: Vec<String> = with_address.map(|(key, _)| key.to_string()).collect();
        keys.iter().try_for_each(|key| {
            resolve(&mut self.opts, key, KeyKind::Other, is_local)
                .map_err(|reason| Diagnostic::new(format!("'{key}' {reason}")).at(self.opts.origin(key).cloned()))
        })
    }
}
