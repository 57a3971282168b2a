//! The words that all of Natron shares, and the traits that keep its parts apart. No I/O happens here.

mod arguments;
mod call;
mod chunk;
mod compile;
mod diagnostic;
mod files;
pub mod git_pillar;
pub mod glob;
mod inputs;
pub mod ip;
mod job;
mod minion;
pub mod plan;
pub mod provenance;
pub mod pyregex;
mod registry;
mod report;
mod secrets;
pub mod sharing;
mod signature;
pub mod spelling;
mod state_result;
mod suggest;
pub mod target;
pub mod version;
pub mod with_secrets;

pub use arguments::{Arguments, FromArgument, Given, Keywords, OneOrMany, Rest, Unsupported};
pub use call::{Call, CallError, CallResult, Functions, Returned};
pub use chunk::{Chunk, ChunkIndex, DanglingListen, GroupIndex, LowState, Requisite, RequisiteKind};
pub use compile::{CompileRequest, Compiled, Layer, PillarRequest, Selection};
pub use diagnostic::{Diagnostic, Diagnostics, Excerpt};
pub use files::{ContentHash, FileEntry, FileError, Files, Manifest, MemoryFiles, SaltUrl};
pub use inputs::{Answer, Facts, HostAccess, Inputs, Moment, Scope};
pub use job::{BatchSize, Ending, Jid, KeyState, MinionId, Order, Outcome, Rollout};
pub use minion::{Minion, TemplatePlace, TextTemplate};
pub use registry::Registry;
pub use report::{from_data, to_data};
pub use secrets::{PastSecrets, REDACTED, Redactor, Secrets, Trail, looks_random};
pub use signature::{Bound, Parameter, ParameterKind, Signature, UnknownArgument};
pub use state_result::{StateResult, Verdict};
pub use suggest::{did_you_mean, nearest};

#[doc(hidden)]
pub use natron_value::Value as MacroValue;

/// The Salt release whose behaviour Natron follows.
pub const SALT_VERSION: (u32, u32) = (3008, 4);
