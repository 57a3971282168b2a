//! `sdb.*` and `vault.show_policies`. Runners and orchestrations reach Vault with the master's own login.

use natron_host::Host;
use natron_model::{CallError, CallResult, Minion, MinionId, Registry, arguments};
use natron_value::{Map, Value};
use natron_vault::{Caller, sdb};

use super::{MasterHost, RunnerContext};
use crate::ledger::HeldReport;
use crate::vault::Policies;

arguments! {
    /// Lists the policies that a minion's tokens for Vault get.
    struct ShowPolicies for "vault.show_policies" {
        /// The minion's id.
        minion_id: String,
        /// Has no effect: policies are never cached.
        _refresh_pillar: Option<Value>,
        /// Has no effect either.
        _expire: Option<Value>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry
        .add(|context, args| sdb::get(context, args))
        .add(|context, args| sdb::set(context, args))
        .add(|context, args| sdb::delete(context, args))
        .add(|context, args| sdb::get_or_set_hash(context, args))
        .add(show_policies);
}

fn show_policies(context: &RunnerContext, args: ShowPolicies) -> CallResult<Vec<String>> {
    let id: MinionId = args.minion_id.parse().map_err(CallError::Arguments)?;
    let wanted = id.clone();
    let report = context.read(move |ledger| ledger.fleet.report(&wanted).map(HeldReport::unpack))?;
    let report = report.ok_or_else(|| CallError::failed(format!("no minion '{id}' has connected yet")))?;
    let names = async { Policies::of_minion(&context.master, None, &id, &report.grains).await.names().await };
    context.wait_unless_stopped(names).flatten().map_err(CallError::Failed)
}

impl Caller for RunnerContext {
    fn machine(&self) -> Host {
        Host::new()
    }

    fn config(&self) -> Map {
        self.master.config.common.opts.clone()
    }

    fn learn(&self, secret: &Value) {
        self.caller.secrets.lock().learn_private(secret);
    }
}

impl Caller for MasterHost {
    fn machine(&self) -> Host {
        self.machine.clone()
    }

    fn config(&self) -> Map {
        self.opts()
    }

    fn profile_in_pillar(&self, name: &str) -> CallResult<Option<Value>> {
        Ok(self.pillar()?.remove(name))
    }

    fn learn(&self, secret: &Value) {
        self.context.learn(secret);
    }
}
