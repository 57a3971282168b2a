//! Low chunks and the requisite graph between them.

use natron_value::{Map, Origin, Value};
use serde::{Deserialize, Serialize};

use crate::TreeRevision;
use crate::run::salt;

/// A position in [`LowState::chunks`].
pub type ChunkIndex = usize;
/// A position in [`LowState::groups`].
pub type GroupIndex = usize;

/// A compiled run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LowState {
    /// In the order in which they run.
    pub chunks: Vec<Chunk>,
    /// The sets of chunks that requisites name. All who name the same glob or SLS share one, so the graph stays linear.
    pub groups: Vec<Vec<ChunkIndex>>,
    pub dangling_listens: Vec<DanglingListen>,
    /// Why a top file gave the minion no states. Such a run fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_no_states: Option<String>,
    /// What the tree was when this was compiled. Whoever holds the tree fills it in after the compile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<TreeRevision>,
}

/// A `listen` or `listen_in` that names no state. As in Salt the run goes ahead, and ends with a failed result for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DanglingListen {
    pub module: String,
    pub name: String,
    /// The chunk with the `listen_in`, which only matters if that chunk changes something. `None` for a `listen`.
    pub if_changed: Option<ChunkIndex>,
}

/// One call of one state function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chunk {
    pub id: String,
    /// `None` for a chunk that came from no SLS, as with `state.single`.
    pub sls: Option<String>,
    pub environment: String,
    /// The state module, such as `file`.
    pub module: String,
    /// The function within it, such as `managed`.
    pub function: String,
    pub name: Value,
    /// Every other key of the low chunk as users wrote it, `order` and requisites included.
    pub args: Map,
    pub origin: Option<Origin>,
    /// Where the keys of `args` were written.
    pub argument_origins: Vec<(String, Origin)>,
    /// The resolved requisites, with the `_in` forms turned around.
    pub requisites: Vec<Requisite>,
}

/// One item of a requisite list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requisite {
    pub kind: RequisiteKind,
    pub targets: GroupIndex,
}

/// Targets run before the chunk that names them, except those of `Prereq` (after it) and `Listen` (any time).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RequisiteKind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Onchanges,
    OnchangesAny,
    Onfail,
    OnfailAny,
    OnfailAll,
    Prereq,
    /// The other end of a `Prereq`: the targets run first, if this chunk is going to change something.
    Prerequired,
    Listen,
}

impl RequisiteKind {
    pub const ALL: [RequisiteKind; 12] = {
        use RequisiteKind::*;
        [
            Require,
            RequireAny,
            Watch,
            WatchAny,
            Onchanges,
            OnchangesAny,
            Onfail,
            OnfailAny,
            OnfailAll,
            Prereq,
            Prerequired,
            Listen,
        ]
    };

    pub fn keyword(self) -> &'static str {
        match self {
            RequisiteKind::Require => "require",
            RequisiteKind::RequireAny => "require_any",
            RequisiteKind::Watch => "watch",
            RequisiteKind::WatchAny => "watch_any",
            RequisiteKind::Onchanges => "onchanges",
            RequisiteKind::OnchangesAny => "onchanges_any",
            RequisiteKind::Onfail => "onfail",
            RequisiteKind::OnfailAny => "onfail_any",
            RequisiteKind::OnfailAll => "onfail_all",
            RequisiteKind::Prereq => "prereq",
            RequisiteKind::Prerequired => "prerequired",
            RequisiteKind::Listen => "listen",
        }
    }

    pub fn from_keyword(keyword: &str) -> Option<RequisiteKind> {
        RequisiteKind::ALL.into_iter().find(|kind| kind.keyword() == keyword)
    }
}

impl Chunk {
    /// The key of this chunk's result in Salt's shape.
    pub fn tag(&self) -> String {
        salt::tag(&self.module, &self.id, &self.name.to_string(), &self.function)
    }

    /// Such as `file.managed`.
    pub fn full_function(&self) -> String {
        [&self.module, ".", &self.function].concat()
    }

    /// Where an argument was written, or failing that, the state.
    pub fn origin_of(&self, argument: &str) -> Option<&Origin> {
        let written = self.argument_origins.iter().find(|(name, _)| name == argument);
        written.map(|(_, origin)| origin).or(self.origin.as_ref())
    }
}
