//! What can be asked of the compiler.

use natron_value::Map;
use serde::{Deserialize, Serialize};

/// Which pillar to compile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PillarRequest {
    /// Only this pillar environment, instead of all.
    pub pillarenv: Option<String>,
    /// The run's `saltenv`, which `pillarenv_from_saltenv` uses.
    pub saltenv: Option<String>,
    /// `pillar=` on the command line: the strongest layer.
    pub overrides: Map,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompileRequest {
    pub selection: Selection,
    pub layer: Layer,
    /// `None` means every environment for a top file, and `base` for named SLS.
    pub saltenv: Option<String>,
    /// SLS to leave out, as globs.
    pub exclude_sls: Vec<String>,
    /// State IDs to leave out.
    pub exclude_ids: Vec<String>,
    /// Keeps only the chunks of these IDs and what they need, as `state.sls_id` does.
    pub only_ids: Vec<String>,
    /// Whether the answer may be `Compiled::Traced`.
    #[serde(default)]
    pub wants_trail: bool,
}

impl CompileRequest {
    pub fn new(selection: Selection, layer: Layer) -> CompileRequest {
        CompileRequest {
            selection,
            layer,
            saltenv: None,
            exclude_sls: Vec::new(),
            exclude_ids: Vec::new(),
            only_ids: Vec::new(),
            wants_trail: false,
        }
    }
}

/// Where the states come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    /// Whatever a top file assigns to the minion: the named file, or `state_top`.
    Top(Option<String>),
    /// SLS names or globs.
    Sls(Vec<String>),
    /// High data from the caller.
    High(Map),
}

/// How far to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layer {
    Top,
    High,
    /// Chunks without `extend`, `exclude`, `use` and the `_in` forms, as `state.show_low_sls` shows them.
    LowAsWritten,
    Low,
    /// The reasons for the chunks' order.
    Plan,
}
