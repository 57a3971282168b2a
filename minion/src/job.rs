//! What is the same for the whole of a job.

use std::path::PathBuf;
use std::sync::Arc;

use natron_model::{Call, Jid, Secrets};
use parking_lot::Mutex;

use crate::master::Master;
use crate::profile::Profile;

pub struct Job {
    pub jid: Jid,
    pub function: String,
    /// The minion's own folder.
    pub data_dir: PathBuf,
    pub master: Arc<dyn Master>,
    pub profile: Mutex<Arc<Profile>>,
    /// All that the job has met in its arguments and in pillar so far.
    pub secrets: Mutex<Secrets>,
}

impl Job {
    pub fn new(
        jid: Jid,
        call: &Call,
        data_dir: PathBuf,
        secret_keys: &[String],
        profile: Arc<Profile>,
        master: Arc<dyn Master>,
    ) -> Job {
        let mut secrets = Secrets::new(secret_keys);
        secrets.learn(&call.kwargs);
        let function = call.function.clone();
        Job { jid, function, data_dir, master, profile: Mutex::new(profile), secrets: Mutex::new(secrets) }
    }
}
