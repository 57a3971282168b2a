//! What the store holds.

use jiff::Timestamp;
use natron_jobs::Order;
use natron_model::target::Target;
use natron_model::{Jid, JobStatus, KeyState, MinionId};
use natron_secrets::Redacted;
use natron_value::{Map, Value};

/// An id has at most one denied key, and one other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRecord {
    pub minion: MinionId,
    pub state: KeyState,
    pub public_key: [u8; 32],
}

#[derive(Clone, Debug, PartialEq)]
pub struct MinionRecord {
    pub minion: MinionId,
    pub grains: Redacted<Map>,
    pub opts: Redacted<Map>,
    pub last_seen: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MineRecord {
    pub minion: MinionId,
    pub name: String,
    pub value: Redacted<Value>,
    /// The minions that may read it. `None` is all.
    pub readers: Option<Target>,
}

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub jid: Jid,
    pub created: Timestamp,
    pub order: Redacted<Order>,
    /// Whether secrets were taken out of the order's arguments, so that it can't be sent out from here.
    pub is_redacted: bool,
}

/// A request to stop a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cancellation {
    pub user: String,
    /// Whether the master that delivers or runs the job has acted on it.
    pub is_heeded: bool,
}

/// Notes that a minion's message has been acted on, so that a repeat of it is not.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub minion: MinionId,
    pub token: String,
    pub expires: Timestamp,
}

/// A login to the API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenRecord {
    /// The token itself is never stored.
    pub hash: [u8; 32],
    pub eauth: String,
    pub user: String,
    /// As they were at the login.
    pub groups: Vec<String>,
    pub start: Timestamp,
    pub expires: Timestamp,
}

/// How a token's back end, user, start and groups are stored. The first schema's rows end after the start.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct StoredLogin(
    pub String,
    pub String,
    pub i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] pub Vec<String>,
);

/// How far a job has come on one minion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has no permission to start.
    Waiting,
    /// It was given permission to start.
    Running,
    Ended(JobStatus),
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Standing::Waiting => "waiting",
            Standing::Running => "running",
            Standing::Ended(status) => status.name(),
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Standing> {
        let mut all = JobStatus::ALL.map(Standing::Ended).into_iter().chain([Standing::Waiting, Standing::Running]);
        all.find(|standing| standing.name() == name)
    }
}

pub(crate) const KEY_STATES: [KeyState; 4] =
    [KeyState::Accepted, KeyState::Denied, KeyState::Pending, KeyState::Rejected];

pub(crate) fn key_state_name(state: KeyState) -> &'static str {
    match state {
        KeyState::Accepted => "accepted",
        KeyState::Denied => "denied",
        KeyState::Pending => "pending",
        KeyState::Rejected => "rejected",
    }
}
