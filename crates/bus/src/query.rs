//! What a local client can ask of the master, each with the type of its replies.

use natron_jobs::{ClearResult, Order};
use natron_model::target::Target;
use natron_model::{Call, Jid, MinionId, Return};
use natron_secrets::Sensitive;

use crate::client::{ClientReply, ClientRequest, IssuedToken, KeyAction, KeyEntry, Update};

pub trait Query {
    type Reply: FromClientReply;

    fn into_request(self) -> ClientRequest;
}

pub trait FromClientReply: Sized {
    /// The replies that can follow this kind, once it has had its last.
    type Next;

    /// `None` if the reply is of another kind.
    fn from_reply(reply: ClientReply) -> Option<Self>;
}

pub struct Submit {
    pub order: Box<Order>,
    /// Whether the job's updates are to follow.
    pub follow: bool,
}

pub struct Follow(pub Jid);
pub struct Preview(pub Target);
pub struct MakeToken;

#[derive(Clone)]
pub enum Keys {
    List,
    Change(KeyAction, Vec<KeyEntry>),
    Pin(MinionId, crate::PublicKey),
}

#[derive(Clone)]
pub struct Runner {
    pub call: Call,
    pub user: String,
}

pub enum Submitted {
    Started { jid: Jid, minions: Vec<MinionId> },
    NoMatch,
}

pub enum JobProgress {
    Update(Update),
    Remark(String),
    Undoing(Jid),
    Done,
}

pub enum RunnerProgress {
    /// It has started a job that would go on without the client.
    Started(Jid),
    Printed(String),
    Remark(String),
    /// With a marker, each text in the result that starts with it stands for a [`Part`].
    Returned(ClearResult, Option<String>),
}

pub struct Part {
    pub marker: String,
    pub value: Sensitive<Return>,
}

impl Query for Submit {
    type Reply = Submitted;

    fn into_request(self) -> ClientRequest {
        ClientRequest::Submit { order: self.order, follow: self.follow }
    }
}

impl Query for Follow {
    type Reply = Submitted;

    fn into_request(self) -> ClientRequest {
        ClientRequest::Follow(self.0)
    }
}

impl Query for Preview {
    type Reply = Vec<MinionId>;

    fn into_request(self) -> ClientRequest {
        ClientRequest::Preview(self.0)
    }
}

impl Query for MakeToken {
    type Reply = IssuedToken;

    fn into_request(self) -> ClientRequest {
        ClientRequest::MakeToken
    }
}

impl Query for Keys {
    type Reply = Vec<KeyEntry>;

    fn into_request(self) -> ClientRequest {
        match self {
            Keys::List => ClientRequest::ListKeys,
            Keys::Change(action, keys) => ClientRequest::ChangeKeys { action, keys },
            Keys::Pin(id, key) => ClientRequest::PinKey { id, key },
        }
    }
}

impl Query for Runner {
    type Reply = RunnerProgress;

    fn into_request(self) -> ClientRequest {
        ClientRequest::Runner { call: self.call, user: self.user }
    }
}

macro_rules! replies {
    ($($type:ty, then $next:ty { $($pattern:pat => $content:expr,)* })*) => {$(
        impl FromClientReply for $type {
            type Next = $next;

            fn from_reply(reply: ClientReply) -> Option<$type> {
                match reply {
                    $($pattern => Some($content),)*
                    _ => None,
                }
            }
        }
    )*};
}

replies! {
    Submitted, then JobProgress {
        ClientReply::Started { jid, minions } => Submitted::Started { jid, minions },
        ClientReply::NoMatch => Submitted::NoMatch,
    }
    JobProgress, then () {
        ClientReply::Update(update) => JobProgress::Update(update),
        ClientReply::Remark(line) => JobProgress::Remark(line),
        ClientReply::Undoing(jid) => JobProgress::Undoing(jid),
        ClientReply::Done => JobProgress::Done,
    }
    RunnerProgress, then Part {
        ClientReply::Started { jid, .. } => RunnerProgress::Started(jid),
        ClientReply::Printed(line) => RunnerProgress::Printed(line),
        ClientReply::Remark(line) => RunnerProgress::Remark(line),
        ClientReply::Returned(result) => RunnerProgress::Returned(result, None),
        ClientReply::ReturnedInParts { result, marker } => RunnerProgress::Returned(result, Some(marker)),
    }
    Part, then () {
        ClientReply::Part { marker, value } => Part { marker, value },
    }
    Vec<MinionId>, then () {
        ClientReply::Matched(minions) => minions,
    }
    IssuedToken, then () {
        ClientReply::Token(token) => token,
    }
    Vec<KeyEntry>, then () {
        ClientReply::Keys(keys) => keys,
    }
}
