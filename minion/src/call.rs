//! `natron-call`: one function, run in this process.

use std::sync::Arc;

use natron_config::MinionConfig;
use natron_model::{Call, Jid, Outcome};
use natron_value::map;

use crate::master::LocalMaster;
use crate::profile::Profile;
use crate::job::Job;
use crate::session::Session;

#[derive(Default)]
pub struct CallOptions {
    /// Use the minion's own trees, and no master.
    pub local: bool,
}

/// Fails only if the function could not be started.
pub fn call(config: MinionConfig, call: &Call, _options: &CallOptions) -> anyhow::Result<Outcome> {
    let profile = Profile::collect(&config)?;
    let (data_dir, secret_keys) = (config.common.data_dir.clone(), config.common.secret_keys.clone());
    let master = Arc::new(LocalMaster::new(config));
    let job = Job::new(Jid::at(jiff::Timestamp::now()), call, data_dir, &secret_keys, profile, master);
    Ok(Session::new(job, map! { "__cli" => "salt-call", "file_client" => "local" }).run(call))
}
