//! The returns of `fleet.status` and `history.*`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::condition::{Drift, Hold};
use crate::{Jid, MinionId, ResourceId, ResourceState, StateLabel};

/// Whether a host is as it should be. Where several hold, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Held,
    Failed,
    Drifted,
    Never,
    Stale,
    Ok,
}

impl Status {
    pub const ALL: [Status; 6] =
        [Status::Ok, Status::Failed, Status::Drifted, Status::Held, Status::Stale, Status::Never];

    pub fn name(self) -> &'static str {
        match self {
            Status::Held => "held",
            Status::Failed => "failed",
            Status::Drifted => "drifted",
            Status::Never => "never",
            Status::Stale => "stale",
            Status::Ok => "ok",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetStatus {
    pub minions: Vec<MinionStatus>,
    /// The most common first.
    pub failures: Vec<FailureGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MinionStatus {
    pub id: MinionId,
    pub status: Status,
    pub connected: bool,
    /// The time, job and revision of its last highstate, or of a later run that failed or was an undo.
    pub last_run: Option<Timestamp>,
    pub jid: Option<Jid>,
    pub revision: Option<String>,
    /// Why it is not `ok`, in a few words.
    pub reason: Option<String>,
    /// How many resources have drifted.
    pub drifted: usize,
    pub hold: Option<Hold>,
}

/// The minions whose last run failed in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureGroup {
    pub cause: FailureCause,
    pub minions: Vec<MinionId>,
}

/// The first thing that went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FailureCause {
    /// `None` if no state is to blame, as when the tree does not compile.
    pub state: Option<StateLabel>,
    pub comment: String,
}

/// A part of a history, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt<T> {
    pub entries: Vec<T>,
    /// Whether the limit has left older ones out.
    pub has_more: bool,
    /// How many of those within the limit the user may not read.
    pub withheld: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeEntry {
    pub time: Timestamp,
    pub minion: MinionId,
    pub user: String,
    pub jid: Jid,
    /// The job's function.
    pub function: String,
    pub revision: Option<String>,
    pub state: StateLabel,
    pub cause: Cause,
    pub resource: ResourceId,
    pub before: ResourceState,
    pub after: ResourceState,
    pub diff: Option<String>,
}

/// Why a change was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The tree or pillar asked for something new.
    Intended,
    /// The host had changed, and was put back.
    Corrective,
    Undo,
}

/// The time for which one resource had drifted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftInterval {
    pub minion: MinionId,
    pub drift: Drift,
    /// `None` while it lasts.
    pub until: Option<Timestamp>,
}
