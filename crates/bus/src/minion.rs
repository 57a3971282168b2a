//! The messages between a minion and its master.
//!
//! Released minions must keep working with later masters: add optional fields, and raise
//! [`PROTOCOL_VERSION`](crate::PROTOCOL_VERSION) before sending a minion anything else that is new.

use natron_fileserver::{FileReply, FileRequest, Outline};
use natron_inputs::Compiled;
use natron_jobs::{FullResult, JobResult};
use natron_model::condition::Condition;
use natron_model::provenance::Question;
use natron_model::target::Target;
use natron_model::{Answer, Call, CompileRequest, Diagnostics, Jid, MinionId, Moment, PillarRequest, Returned};
use natron_secrets::{Redacted, Sensitive};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::mine::{MineChange, MineQuery};
use crate::push::PushedPiece;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromMinion {
    /// The first message, and the only one allowed until the key is accepted.
    Enrol {
        id: MinionId,
        /// The grains that its `autosign_grains` names.
        #[serde(default)]
        autosign_grains: Map,
    },
    /// The second message. Without `daemon` it comes from `natron-call`, which takes no jobs.
    Introduce {
        report: MinionReport,
        daemon: Option<Resumption>,
    },
    /// The grains have changed.
    Report(MinionReport),
    /// Asks permission to start a job that can change something. Without it, the job never starts.
    Claim(Jid),
    Progress {
        jid: Jid,
        activity: String,
    },
    /// Repeated until the master says [`FromMaster::Stored`].
    Finished {
        jid: Jid,
        #[serde(rename = "outcome")]
        result: FullResult,
    },
    /// Answers [`FromMaster::Enquire`] about a job that the minion does not hold.
    Unknown(Jid),
    /// The result of a job that the minion started itself. Repeated like `Finished`.
    #[serde(rename = "RanErrand")]
    RanLocalJob {
        jid: Jid,
        #[serde(rename = "errand")]
        local_job: LocalJob,
        #[serde(rename = "outcome")]
        result: JobResult,
    },
    /// The job has asked for a reboot, and its result comes when the host is back.
    Rebooting(Jid),
    /// Sent on a daemon's first connection only.
    Started,
    Ask {
        serial: u64,
        jid: Jid,
        request: Box<JobRequest>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromMaster {
    Admission(Admission),
    /// Answers the introduction, with the master's settings that the minion's jobs follow.
    Welcome {
        settings: Map,
        /// Both ends keep to this from now on.
        heartbeat: std::time::Duration,
        /// Whether the master knows a [`RunRecord`](natron_model::RunRecord), a [`Condition`] and a reboot. Otherwise
        /// it gets a run in Salt's shape, and hears nothing of the rest.
        #[serde(default)]
        takes_run_records: bool,
    },
    /// The same offer may come more than once.
    Offer(Offer),
    /// Answers a claim. A granted one is on the master's disk.
    Permit {
        jid: Jid,
        granted: bool,
    },
    /// The minion may forget the job.
    Stored(Jid),
    /// Asks whether the minion still holds a job that it was allowed to start. It says nothing if it does.
    Enquire(Jid),
    Reply {
        serial: u64,
        reply: Box<Reply>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub jid: Jid,
    pub call: Sensitive<Call>,
    /// An orchestration's secrets that the minion is given, and that no key gives away.
    #[serde(default)]
    pub secrets: Sensitive<Vec<String>>,
    /// Whether the job has `--deliver-within`. As a state run it then waits for one that is under way.
    #[serde(default)]
    pub is_held: bool,
    /// The returners that get the result too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returners: Vec<String>,
    #[serde(default)]
    pub starter: Starter,
    /// The SLS to apply afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<String>,
    /// The order's, without secrets. It is for the returners.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

impl Offer {
    pub fn new(jid: Jid, call: Call) -> Offer {
        Offer {
            jid,
            call: Sensitive::new(call),
            secrets: Sensitive::default(),
            is_held: false,
            returners: Vec::new(),
            starter: Starter::default(),
            health_check: None,
            metadata: None,
        }
    }
}

/// Who has started a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Starter {
    /// Empty if the master did not say.
    pub user: String,
    /// Whether nobody typed it, so that a hold keeps it from applying states.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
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
pub struct MinionReport {
    pub grains: Map,
    pub opts: Map,
}

impl MinionReport {
    /// The master's `secret_keys`, and those of the minion's own config.
    pub fn secret_keys(&self, masters: &[String]) -> Vec<String> {
        let own = self.opts.get("secret_keys").into_iter().flat_map(Value::one_or_many).map(Value::to_string);
        masters.iter().cloned().chain(own).collect()
    }

    /// The pillar that the minion gets when a job asks for no other.
    pub fn usual_pillar(&self) -> PillarRequest {
        let option = |key| self.opts.get(key).filter(|value| !value.is_null()).map(Value::to_string);
        PillarRequest { pillarenv: option("pillarenv"), saltenv: option("saltenv"), overrides: Map::new() }
    }
}

/// What a daemon brings to a new connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resumption {
    /// The jobs that it has claimed, is running or holds a result of.
    pub jobs: Vec<Jid>,
}

/// A job that a minion starts itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalJob {
    /// The scheduled job's name.
    pub schedule: Option<String>,
    /// For a job that is not scheduled. `None` is `startup_states`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occasion: Option<Occasion>,
    pub call: Redacted<Call>,
    /// Whether it goes into the master's history and events.
    pub is_recorded: bool,
    /// The scheduled job's `metadata`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Redacted<Value>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occasion {
    /// This user of the host has run `natron-call`.
    Call(String),
    Drift,
    /// A run was not confirmed in time.
    Deadline,
}

impl LocalJob {
    /// What the log calls it.
    pub fn name(&self) -> &str {
        match (&self.schedule, &self.occasion) {
            (Some(name), _) => name,
            (None, None) => "startup_states",
            (None, Some(Occasion::Call(_))) => "natron-call",
            (None, Some(Occasion::Drift)) => "drift_repair",
            (None, Some(Occasion::Deadline)) => "confirm_within",
        }
    }

    /// Whom the history names. No minion can pass for a user of the master with it.
    pub fn user(&self) -> String {
        match (&self.schedule, &self.occasion) {
            (Some(name), _) => format!("schedule:{name}"),
            (None, Some(Occasion::Call(user))) => format!("natron-call:{user}"),
            (None, _) => self.name().to_owned(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MinionEvent {
    /// Random, so that the master can tell a repeated request from a new event.
    pub token: u64,
    pub tag: Redacted<String>,
    pub data: Redacted<Value>,
    /// As in Salt, subscribers get a beacon's data as it is, and any other event's inside an envelope.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_beacon: bool,
}

/// A call that a minion asks the master to make, and the secrets in its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerCall {
    pub call: Sensitive<Call>,
    pub secrets: Sensitive<Vec<String>>,
}

/// What such a call gave, and the secrets in that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerReturn {
    pub returned: Sensitive<Returned>,
    pub secrets: Sensitive<Vec<String>>,
}

/// A call that a minion makes on other minions, under the master's `peer`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publication {
    pub target: Target,
    pub call: PeerCall,
    /// How long to wait for their results.
    pub timeout: std::time::Duration,
}

/// What a [`Publication`] gave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PeerResults {
    /// `None` if no minion matched.
    pub jid: Option<Jid>,
    pub returned: Vec<(MinionId, PeerReturn)>,
    /// The minions that gave no return in time.
    pub missing: Vec<MinionId>,
}

/// What a job needs from the master. Jobs make them through [`Ask`](crate::ask::Ask), which names each one's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobRequest {
    Outline,
    Files(FileRequest),
    Pillar(PillarRequest),
    /// Answered like `Pillar`. The master keeps the explanation, and makes it the job's return.
    ExplainPillar(PillarRequest, Question),
    Compile(Box<Compile>),
    /// Gives a paused compile the answer that it waits for. Answered like `Compile`, or by [`Reply::Forgotten`].
    Resume(PauseToken, Box<Answer>),
    /// What the host told the templates of a run that had this pillar, to be recorded.
    Answers(PillarRequest, Vec<Answer>),
    /// For the daemon itself, so the master remembers nothing of it.
    PillarOutsideJob(PillarRequest),
    Event(MinionEvent),
    GetMine(MineQuery),
    ChangeMine(MineChange),
    /// For `reload_pillar`: the job's next request for pillar compiles it anew.
    ForgetPillar,
    Push(PushedPiece),
    Publish(Publication),
    /// Calls a runner, under the master's `peer_run`.
    Runner(PeerCall),
    /// For the daemon itself: how its host now stands.
    Condition(Redacted<Condition>),
}

impl JobRequest {
    /// Whether asking twice does no harm, so that it can be repeated after a lost connection.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self, JobRequest::Push(_) | JobRequest::Publish(_) | JobRequest::Runner(_))
    }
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
    /// The host-bound calls so far, in order. With them any master can take the compile up from its start.
    pub answers: Vec<Answer>,
    /// As in `Facts`. Without it, the master goes by the `_modules` of its own tree.
    #[serde(default)]
    pub overridden: Option<Vec<String>>,
    /// Whether the minion takes a [`Reply::Paused`].
    #[serde(default)]
    pub can_resume: bool,
}

/// Names one pause of one compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PauseToken(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Outline(Outline),
    Files(FileReply),
    Pillar(#[serde(with = "natron_model::with_secrets")] Map),
    Compiled(Compiled),
    Data(Value),
    /// A template's text and what its filters converted, from a render worker to the master.
    Text(String, natron_secrets::Trail),
    /// The compile needs the answer to this call, and then starts over.
    Suspended(Call),
    /// The compile needs the answer to this call, and waits for it where it is.
    Paused(Call, PauseToken),
    /// The master no longer has the paused compile, so it has to start over.
    Forgotten,
    Failed(Diagnostics),
    Published(PeerResults),
    Returned(PeerReturn),
}

impl Reply {
    pub fn failed(reason: impl ToString) -> Reply {
        Reply::Failed(natron_model::Diagnostic::new(reason.to_string()).into())
    }
}
