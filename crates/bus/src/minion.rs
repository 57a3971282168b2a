//! The messages between a minion and its master.
//!
//! Released minions must keep working with later masters: add optional fields, and raise
//! [`PROTOCOL_VERSION`](crate::PROTOCOL_VERSION) before sending a minion anything else that is new.

use natron_fileserver::{FileReply, FileRequest, Outline};
use natron_model::{
    Answer, Call, CompileRequest, Compiled, Diagnostics, Jid, MinionId, Moment, Outcome, PillarRequest,
};
use natron_value::Map;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromMinion {
    /// The first message, and the only one allowed until the key is accepted.
    Enrol {
        id: MinionId,
    },
    /// The second. Without `daemon` it comes from `natron-call`, which takes no jobs.
    Introduce {
        report: Report,
        daemon: Option<Resumption>,
    },
    /// The grains have changed.
    Report(Report),
    /// Asks leave to start a job that can change something. Without it, the job never starts.
    Claim(Jid),
    Progress {
        jid: Jid,
        activity: String,
    },
    /// Repeated until the master says [`FromMaster::Stored`].
    Finished {
        jid: Jid,
        outcome: Outcome,
    },
    Ask {
        serial: u64,
        jid: Jid,
        request: Box<Request>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromMaster {
    Admission(Admission),
    /// Answers the introduction, with the master's settings that the minion's jobs follow.
    Welcome {
        settings: Map,
    },
    /// May come more than once.
    Offer {
        jid: Jid,
        call: Call,
    },
    /// Answers a claim. A granted one is on the master's disk.
    Permit {
        jid: Jid,
        granted: bool,
    },
    /// The minion may forget the job.
    Stored(Jid),
    Reply {
        serial: u64,
        reply: Box<Reply>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Admission {
    Accepted,
    /// The connection stays open, and another admission follows when the operator decides.
    Pending,
    Rejected,
    /// The id belongs to another key.
    Denied,
    /// The master can't take the enrolment now, for the given reason.
    Deferred(String),
}

/// What a minion says about itself. None of it is trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub grains: Map,
    pub opts: Map,
}

/// What a daemon brings to a new connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resumption {
    /// The jobs that it has claimed, is running or holds a result of.
    pub jobs: Vec<Jid>,
}

/// What a job needs from the master. Asking twice does no harm, so a request is repeated after a lost connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Outline,
    Files(FileRequest),
    Pillar(PillarRequest),
    Compile(Box<Compile>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compile {
    pub request: CompileRequest,
    pub pillar: PillarRequest,
    /// The minion's config, with the run's options.
    pub opts: Map,
    /// The grains at the start of the compile. Its own host calls may have changed them since.
    pub grains: Map,
    pub moment: Moment,
    /// The host-bound calls so far, in order. The master keeps nothing between attempts.
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Outline(Outline),
    Files(FileReply),
    Pillar(Map),
    Compiled(Compiled),
    /// The compile needs the answer to this call.
    Suspended(Call),
    Failed(Diagnostics),
}

impl Reply {
    pub fn failed(reason: impl ToString) -> Reply {
        Reply::Failed(natron_model::Diagnostic::new(reason.to_string()).into())
    }
}
