//! What a job can ask of its master, each with the type of its answer.

use natron_fileserver::{FileReply, FileRequest, Outline};
use natron_inputs::Compiled;
use natron_model::provenance::Question;
use natron_model::{Answer, Call, Diagnostic, Diagnostics, PillarRequest};
use natron_value::{Map, Value};

use crate::mine::{MineChange, MineQuery};
use crate::minion::{
    Compile, JobRequest, MinionEvent, PauseToken, PeerCall, PeerResults, PeerReturn, Publication, Reply,
};
use crate::push::PushedPiece;

pub trait Ask {
    type Answer: FromReply;

    fn into_request(self) -> JobRequest;
}

pub trait FromReply: Sized {
    /// `None` if the reply is of another kind.
    fn from_reply(reply: Reply) -> Option<Self>;
}

impl Reply {
    pub fn read<T: FromReply>(self) -> Result<T, Diagnostics> {
        match self {
            Reply::Failed(errors) => Err(errors),
            reply => T::from_reply(reply).ok_or_else(|| Diagnostic::new("a reply does not fit its request").into()),
        }
    }
}

/// How far a render has come.
pub enum Rendered<T> {
    Done(T),
    /// It needs the answer to this call, and then starts over.
    Suspended(Call),
}

impl From<Rendered<Compiled>> for Reply {
    fn from(rendered: Rendered<Compiled>) -> Reply {
        match rendered {
            Rendered::Done(compiled) => Reply::Compiled(compiled),
            Rendered::Suspended(call) => Reply::Suspended(call),
        }
    }
}

impl<T: FromReply> FromReply for Rendered<T> {
    fn from_reply(reply: Reply) -> Option<Rendered<T>> {
        match reply {
            Reply::Suspended(call) => Some(Rendered::Suspended(call)),
            done => T::from_reply(done).map(Rendered::Done),
        }
    }
}

/// What a master says to a compile.
pub enum CompileStep {
    Done(Compiled),
    /// It needs the answer to this call. Without a token it has to start over.
    Asks(Call, Option<PauseToken>),
    Forgotten,
}

impl FromReply for CompileStep {
    fn from_reply(reply: Reply) -> Option<CompileStep> {
        match reply {
            Reply::Compiled(compiled) => Some(CompileStep::Done(compiled)),
            Reply::Suspended(call) => Some(CompileStep::Asks(call, None)),
            Reply::Paused(call, token) => Some(CompileStep::Asks(call, Some(token))),
            Reply::Forgotten => Some(CompileStep::Forgotten),
            _ => None,
        }
    }
}

macro_rules! answers {
    ($($answer:ty: $pattern:pat => $content:expr;)*) => {$(
        impl FromReply for $answer {
            fn from_reply(reply: Reply) -> Option<$answer> {
                if let $pattern = reply { Some($content) } else { None }
            }
        }
    )*};
}

answers! {
    Outline: Reply::Outline(outline) => outline;
    FileReply: Reply::Files(files) => files;
    Map: Reply::Pillar(pillar) => pillar;
    Compiled: Reply::Compiled(compiled) => compiled;
    Value: Reply::Data(data) => data;
    PeerResults: Reply::Published(results) => results;
    PeerReturn: Reply::Returned(returned) => returned;
    (String, natron_secrets::Trail): Reply::Text(text, trail) => (text, trail);
}

// These are described at the `JobRequest` of the same name.
pub struct GetOutline;
pub struct ExplainPillar(pub PillarRequest, pub Question);
pub struct PillarOutsideJob(pub PillarRequest);
pub struct Answers(pub PillarRequest, pub Vec<Answer>);
pub struct Resume(pub PauseToken, pub Answer);
pub struct ForgetPillar;
pub struct Runner(pub PeerCall);

macro_rules! requests {
    ($($question:ty => $answer:ty: |$pattern:pat_param| $request:expr;)*) => {$(
        impl Ask for $question {
            type Answer = $answer;

            fn into_request(self) -> JobRequest {
                let $pattern = self;
                $request
            }
        }
    )*};
}

requests! {
    GetOutline => Outline: |GetOutline| JobRequest::Outline;
    FileRequest => FileReply: |files| JobRequest::Files(files);
    PillarRequest => Map: |pillar| JobRequest::Pillar(pillar);
    ExplainPillar => Map: |ExplainPillar(pillar, question)| JobRequest::ExplainPillar(pillar, question);
    PillarOutsideJob => Map: |PillarOutsideJob(pillar)| JobRequest::PillarOutsideJob(pillar);
    Box<Compile> => CompileStep: |compile| JobRequest::Compile(compile);
    Resume => CompileStep: |Resume(token, answer)| JobRequest::Resume(token, answer.into());
    Answers => Value: |Answers(pillar, answers)| JobRequest::Answers(pillar, answers);
    MinionEvent => Value: |event| JobRequest::Event(event);
    MineQuery => Value: |query| JobRequest::GetMine(query);
    MineChange => Value: |change| JobRequest::ChangeMine(change);
    ForgetPillar => Value: |ForgetPillar| JobRequest::ForgetPillar;
    PushedPiece => Value: |piece| JobRequest::Push(piece);
    Publication => PeerResults: |publication| JobRequest::Publish(publication);
    Runner => PeerReturn: |Runner(call)| JobRequest::Runner(call);
}
