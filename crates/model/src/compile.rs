//! What can be asked of the compiler, and what it gives.

use natron_value::Map;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::{LowState, Trail};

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
    /// Whether the answer may be [`Compiled::Traced`].
    #[serde(default)]
    pub wants_trail: bool,
}

impl CompileRequest {
    pub fn new(selection: Selection, layer: Layer) -> CompileRequest {
        let (exclude_sls, exclude_ids, only_ids) = Default::default();
        CompileRequest { selection, layer, saltenv: None, exclude_sls, exclude_ids, only_ids, wants_trail: false }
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Compiled {
    /// SLS names by environment, as `state.show_top` returns them.
    Top(Map),
    /// As `state.show_highstate` returns it.
    High(Map),
    Low(LowState),
    Plan(Plan),
    /// One of the above, with what its templates did that bears on secrets. [`Secrets::learn_compiled`] unwraps it.
    ///
    /// [`Secrets::learn_compiled`]: crate::Secrets::learn_compiled
    Traced(Box<Compiled>, Trail),
}

impl Compiled {
    /// The low chunks, also of a compile that comes with its trail.
    pub fn low(&self) -> Option<&LowState> {
        match self {
            Compiled::Low(low) => Some(low),
            Compiled::Traced(compiled, _) => compiled.low(),
            _ => None,
        }
    }

    pub fn trail(&self) -> Trail {
        if let Compiled::Traced(_, trail) = self { trail.clone() } else { Trail::default() }
    }
}
