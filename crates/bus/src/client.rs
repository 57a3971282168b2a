//! The messages between the master and its local clients. A client sends one request on a connection, and
//! makes it through [`Query`](crate::query::Query), which names its replies.

use std::time::Duration;

use natron_jobs::{ClearResult, FullResult, Order};
use natron_model::target::Target;
use natron_model::{Call, Jid, KeyState, MinionId, Return};
use natron_secrets::Sensitive;
use serde::{Deserialize, Serialize};

use crate::PublicKey;

/// How often a master that is at work on a request says so.
pub const HEARTBEAT: Duration = Duration::from_millis(400);

/// It has no `Debug`, since arguments may be secrets.
#[derive(Clone, Serialize, Deserialize)]
pub enum ClientRequest {
    /// Answered by `Started` and, if `follow` is set, by the job's updates.
    Submit { order: Box<Order>, follow: bool },
    /// Answered by `Started`, everything that has happened to the job, and its further updates.
    Follow(Jid),
    /// Answered by `Matched`.
    Preview(Target),
    /// Answered by `Keys`.
    ListKeys,
    /// Answered by `Keys`, with those that were changed.
    ChangeKeys { action: KeyAction, keys: Vec<KeyEntry> },
    /// Answered by `Returned` or `ReturnedInParts`, perhaps after any number of `Printed`, `Remark` and `Started`.
    Runner { call: Call, user: String },
    /// Comes before a request, which is then made as this user of `external_auth`. It has no answer of its own.
    Login(Credentials),
    /// Accepts a key that the operator has seen elsewhere, unless the id has another. Answered by `Keys`.
    PinKey { id: MinionId, key: PublicKey },
    /// Like `Login`, with a token.
    LoginWithToken(Sensitive<String>),
    /// Answered by `Token`. It must follow `Login`.
    MakeToken,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssuedToken {
    pub token: Sensitive<String>,
    pub expires: std::time::SystemTime,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    /// The back end.
    pub eauth: String,
    pub username: String,
    pub password: String,
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").field("username", &self.username).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ClientReply {
    Started {
        jid: Jid,
        minions: Vec<MinionId>,
    },
    Update(Update),
    /// The rollout has failed, and this job takes it back. `Done` follows.
    Undoing(Jid),
    /// Every minion of the job has ended.
    Done,
    NoMatch,
    Matched(Vec<MinionId>),
    Keys(Vec<KeyEntry>),
    Token(IssuedToken),
    /// A line for the terminal, from a runner that is still at work.
    Printed(String),
    /// A line about its progress, which is no part of its output.
    Remark(String),
    Returned(ClearResult),
    /// A return that is too large for one message, or that holds state runs. Each text in it that starts with `marker` stands for a `Part`.
    ReturnedInParts {
        #[serde(rename = "outcome")]
        result: ClearResult,
        marker: String,
    },
    /// The value may hold further markers.
    Part {
        marker: String,
        value: Sensitive<Return>,
    },
    /// Can come at any time, so that a client can tell a long job from a frozen master.
    Heartbeat,
    /// The request is wrong, and nothing was done.
    Invalid(String),
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    /// The minion is at work, and perhaps says at what.
    Running { minion: MinionId, activity: Option<String> },
    Ended {
        minion: MinionId,
        #[serde(rename = "outcome")]
        result: Box<FullResult>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyEntry {
    pub id: MinionId,
    pub key: PublicKey,
    pub state: KeyState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyAction {
    Accept,
    Reject,
    Delete,
}
