//! What the store holds.

use jiff::Timestamp;
use natron_model::target::Target;
use natron_model::{Ending, Jid, KeyState, MinionId, Order};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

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
    /// These, and the minion's config, have their secrets redacted.
    pub grains: Map,
    pub opts: Map,
    pub last_seen: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MineRecord {
    pub minion: MinionId,
    pub name: String,
    pub value: Value,
    /// The minions that may read it. `None` is all.
    pub readers: Option<Target>,
}

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub jid: Jid,
    pub created: Timestamp,
    pub order: Order,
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

/// A commit of a git tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    /// Without credentials.
    pub remote: String,
    pub reference: String,
    pub commit: String,
}

/// A login to the API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenRecord {
    /// The token itself is never stored.
    pub hash: [u8; 32],
    pub eauth: String,
    pub user: String,
    pub start: Timestamp,
    pub expires: Timestamp,
}

/// How far a job has come on one minion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has no leave to start.
    Waiting,
    /// It was given leave to start.
    Running,
    Ended(Ending),
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Standing::Waiting => "waiting",
            Standing::Running => "running",
            Standing::Ended(ending) => ending.name(),
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Standing> {
        let mut all = Ending::ALL.map(Standing::Ended).into_iter().chain([Standing::Waiting, Standing::Running]);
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
