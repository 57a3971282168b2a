//! How a job reaches Vault: with tokens from the master, or with the minion's own login.

use natron_bus::ask::Runner;
use natron_bus::minion::PeerCall;
use natron_host::Host;
use natron_model::{Call, CallError, CallResult, Minion, from_data};
use natron_secrets::Sensitive;
use natron_value::{Map, Value};
use natron_vault::{Caller, Grant};

use crate::session::Session;

impl Caller for Session {
    fn machine(&self) -> Host {
        self.host.clone()
    }

    fn config(&self) -> Map {
        self.opts()
    }

    fn logs_in(&self) -> bool {
        natron_vault::has_own_login(&self.opts(), self.job.master.line().is_none())
    }

    fn ask_master(&self) -> CallResult<Grant> {
        let no_master = || CallError::failed("'vault:config_location' is master, but this call has no master");
        let line = self.job.master.line().ok_or_else(no_master)?;
        let wishes = natron_vault::issue_params(&self.opts()).map_err(CallError::Failed)?;
        let call = Sensitive::new(Call::new(Grant::RUNNER).kwarg("issue_params", wishes));
        let answer = line.ask(Runner(PeerCall { call, secrets: Sensitive::default() }))?.returned.into_exposed();
        from_data(&answer.value).ok_or_else(|| CallError::failed("the master is too old to give tokens for Vault"))
    }

    fn profile_in_pillar(&self, name: &str) -> CallResult<Option<Value>> {
        Ok(self.pillar()?.remove(name))
    }

    fn learn(&self, secret: &Value) {
        self.job.secrets.lock().learn_private(secret);
    }
}
