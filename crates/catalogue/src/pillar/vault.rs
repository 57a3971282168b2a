//! Vault and `sdb://` while pillar is compiled. On the master, that is done with the minion's policies.

use natron_host::Host;
use natron_model::{CallError, CallResult, Minion};
use natron_value::{Map, Value};
use natron_vault::{Caller, Grant};

use super::PillarPlace;

/// Gives a token that has the policies of the minion whose pillar this is.
pub type GetGrant = Box<dyn Fn() -> CallResult<Grant> + Send + Sync>;

/// What a compile on the master knows of the minion that it works for.
pub(super) struct Behalf {
    get_grant: GetGrant,
    /// The minion's `pillar=`.
    overrides: Map,
}

impl PillarPlace {
    /// Says that this is the master, which compiles for a minion that it does not trust.
    pub fn act_for_minion(&self, get_grant: GetGrant, overrides: Map) {
        self.behalf.get_or_init(|| Behalf { get_grant, overrides });
    }
}

impl Caller for PillarPlace {
    fn machine(&self) -> Host {
        self.host.clone()
    }

    fn config(&self) -> Map {
        self.opts()
    }

    fn logs_in(&self) -> bool {
        self.behalf.get().is_none()
    }

    fn ask_master(&self) -> CallResult<Grant> {
        let behalf = self.behalf.get().ok_or_else(|| CallError::failed("there is no master"))?;
        (behalf.get_grant)()
    }

    /// A profile can name any of the master's files, so a minion's `pillar=` has no say in one.
    fn profile_in_pillar(&self, name: &str) -> CallResult<Option<Value>> {
        if self.behalf.get().is_some_and(|behalf| behalf.overrides.contains_key(name)) {
            return Err(CallError::failed(format!("the sdb profile '{name}' cannot come from the minion's pillar=")));
        }
        Ok(self.pillar()?.remove(name))
    }

    /// `config.get` follows an address that it finds in grains, which could be that of the master's own token.
    fn admit_address(&self, address: &str) -> CallResult<()> {
        let Some(behalf) = self.behalf.get() else { return Ok(()) };
        let claims = [self.grains().into(), behalf.overrides.clone().into(), self.mined.lock().clone().into()];
        if claims.iter().any(|claim| holds(claim, address)) {
            let reason = "comes from the minion's grains, its pillar= or the mine, so the master does not follow it";
            return Err(CallError::failed(format!("{address:?} {reason}")));
        }
        Ok(())
    }

    fn learn(&self, secret: &Value) {
        natron_render::note_pillar_secret(secret);
    }
}

fn holds(claim: &Value, address: &str) -> bool {
    match claim {
        Value::Str(text) => text.contains(address),
        Value::List(items) => items.iter().any(|item| holds(item, address)),
        Value::Map(map) => map.keys().chain(map.values()).any(|part| holds(part, address)),
        _ => false,
    }
}
