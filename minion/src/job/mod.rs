//! What is the same for the whole of a job.

mod redaction;
mod undo;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use natron_bus::minion::{LocalJob, Starter};
use natron_model::{Call, Jid};
use natron_python::Python;
use natron_secrets::{Secrets, Trail};
use natron_undo::UndoLog;
use natron_value::{Map, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::baseline::Extent;
use crate::daemon::DaemonClient;
use crate::journal::Reboot;
use crate::master::Master;
use crate::profile::Profile;

/// All that a process needs to run a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub jid: Jid,
    pub call: Call,
    pub profile: Arc<Profile>,
    /// The settings that win over the minion's config, mostly the master's.
    pub settings: Map,
    /// Set if the minion started the job itself.
    pub local_job: Option<LocalJob>,
    /// Secrets that the arguments may hold without a key that gives them away, as those of a schedule in pillar.
    pub secrets: Vec<String>,
    /// Who gets the result besides the master.
    #[serde(default)]
    pub returners: Vec<String>,
    pub starter: Starter,
    /// The SLS to apply afterwards.
    pub health_check: Option<String>,
    pub task: Task,
    /// The order's, for the returners.
    #[serde(default)]
    pub metadata: Option<Value>,
}

/// What a job process is started for.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// To make the call.
    Call,
    /// To end a job whose host has come back.
    AfterReboot(Box<Reboot>),
    /// To look for drift. That is no job to the journal or the master.
    Sweep(Extent),
    /// To give returners the results that wait for them. That is no job either.
    RetryReturners,
}

impl Assignment {
    pub fn new(jid: Jid, call: Call, profile: Arc<Profile>, settings: Map) -> Assignment {
        Assignment {
            jid,
            call,
            profile,
            settings,
            local_job: None,
            secrets: Vec::new(),
            returners: Vec::new(),
            starter: Starter::default(),
            health_check: None,
            task: Task::Call,
            metadata: None,
        }
    }
}

pub struct JobContext {
    pub jid: Jid,
    pub function: String,
    pub settings: Map,
    /// The minion's own folder.
    pub data_dir: PathBuf,
    pub master: Arc<dyn Master>,
    pub daemon: Arc<DaemonClient>,
    pub profile: Mutex<Arc<Profile>>,
    /// All that the job has met in its arguments, the config and pillar so far. Finding them costs more than a ping.
    pub secrets: LazyLock<Mutex<Secrets>, Box<dyn FnOnce() -> Mutex<Secrets> + Send>>,
    /// What this host's templates did with text, and has not been followed yet.
    pub trail: Mutex<Trail>,
    /// Whether the latest attempt to get pillar failed.
    pub lacks_pillar: AtomicBool,
    pub starter: Starter,
    /// Whether the job has gone on to its health check.
    pub is_checking_health: AtomicBool,
    /// Of the run that is under way, for the runs within it.
    pub undo_log: Mutex<Option<Arc<UndoLog>>>,
    python: Mutex<Option<Arc<Python>>>,
}

impl JobContext {
    pub fn new(assignment: &Assignment, master: Arc<dyn Master>, daemon: Arc<DaemonClient>) -> JobContext {
        let Assignment { jid, call, profile, settings, .. } = assignment;
        let sources = assignment.clone();
        let first_secrets = move || {
            let Assignment { call, profile, settings, secrets: given, .. } = sources;
            let mut secrets = no_secrets_yet(&profile, &settings);
            for part in call.parts().iter() {
                secrets.learn_declared(part, natron_catalogue::signature(&part.function));
            }
            // The patterns are no secrets, and the grains are learnt below in their final form.
            let mut config = profile.opts.clone();
            config.retain(|key, _| !matches!(key.as_str(), Some("grains" | "secret_keys")));
            secrets.learn(&config);
            secrets.learn(&profile.grains);
            given.iter().for_each(|text| secrets.add(text));
            Mutex::new(secrets)
        };
        JobContext {
            jid: jid.clone(),
            function: call.function.clone(),
            settings: settings.clone(),
            data_dir: profile.data_dir.clone(),
            master,
            daemon,
            profile: Mutex::new(profile.clone()),
            secrets: LazyLock::new(Box::new(first_secrets)),
            trail: Mutex::default(),
            lacks_pillar: AtomicBool::new(false),
            starter: assignment.starter.clone(),
            is_checking_health: AtomicBool::new(false),
            undo_log: Mutex::default(),
            python: Mutex::new(None),
        }
    }

    /// The tree's Python as it was last synced. Its processes end with the job.
    pub fn python(&self) -> Arc<Python> {
        let load = || {
            let profile = self.profile.lock().clone();
            Arc::new(crate::python::synced(&self.data_dir, &profile.opts))
        };
        self.python.lock().get_or_insert_with(load).clone()
    }

    pub fn set_python(&self, python: Arc<Python>) {
        *self.python.lock() = Some(python);
    }
}

/// The minion's `secret_keys` and the master's.
pub fn secret_keys(profile: &Profile, settings: &Map) -> Vec<String> {
    let masters_keys = settings.get("secret_keys").map(Value::one_or_many).unwrap_or_default();
    profile.secret_keys.iter().cloned().chain(masters_keys.iter().map(Value::to_string)).collect()
}

pub fn no_secrets_yet(profile: &Profile, settings: &Map) -> Secrets {
    Secrets::new(&secret_keys(profile, settings))
}
