//! The words that all of Natron shares, and the traits that keep its parts apart. No I/O happens here.

mod arguments;
mod call;
mod change;
mod chunk;
mod compile;
mod compound;
pub mod condition;
mod diagnostic;
mod facts;
mod files;
pub mod git_pillar;
pub mod glob;
pub mod history;
pub mod ip;
mod job;
mod minion;
mod nature;
pub mod plan;
pub mod provenance;
mod registry;
mod report;
pub mod run;
pub mod salt_modules;
mod signature;
pub mod spelling;
mod state_result;
mod suggest;
pub mod target;
mod time_span;
pub mod version;
pub mod with_secrets;

pub use arguments::{Arguments, FromArgument, Given, Keywords, OneOrMany, Rest, Unsupported};
pub use call::{Call, CallError, CallResult, Functions, Returned};
pub use change::{Change, ResourceId, ResourceState, Undo};
pub use chunk::{Chunk, ChunkIndex, DanglingListen, GroupIndex, LowState, Requisite, RequisiteKind};
pub use compile::{CompileRequest, Layer, PillarRequest, Selection};
pub use diagnostic::{Diagnostic, DiagnosticKind, Diagnostics, Excerpt};
pub use facts::{Answer, Facts, Moment, Scope};
pub use files::{ContentHash, FileEntry, FileError, Files, Manifest, MemoryFiles, SaltUrl};
pub use job::{Jid, JobStatus, KeyState, MinionId};
pub use minion::{Minion, MinionView, TemplatePlace, TextTemplate};
pub use nature::{CommandKind, Nature, Secrecy};
pub use registry::{Registry, Signatures};
pub use report::{from_data, to_data};
pub use run::{Return, Revision, RunRecord, RunScope, TreeRevision};
pub use signature::{Bound, Parameter, ParameterKind, Signature, UnknownArgument, made_once};
pub use state_result::{StateLabel, StateResult, Timing, Verdict};
pub use suggest::{did_you_mean, nearest};
pub use time_span::TimeSpan;

#[doc(hidden)]
pub use natron_value::Value as MacroValue;

/// The Salt release whose behaviour Natron follows.
pub const SALT_VERSION: (u32, u32) = (3008, 4);
