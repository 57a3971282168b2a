//! The minion, as the functions and states of one job see it.

use std::sync::Arc;

use natron_value::Map;
use serde::{Deserialize, Serialize};

use crate::{CallError, CallResult, Files, Functions};

/// What a job can ask of the minion that runs it. Whether a master stands behind it does not show.
pub trait Minion: Functions {
    fn grains(&self) -> Map;

    /// The configuration, with defaults filled in. In a state run `test` and `saltenv` are the run's.
    fn opts(&self) -> Map;

    /// Compiled at first use, and then the same until it is reloaded.
    fn pillar(&self) -> CallResult<Map>;

    /// Has pillar compiled anew at its next use, for `reload_pillar`.
    fn reload_pillar(&self) -> CallResult<()> {
        Err(CallError::failed("pillar cannot be reloaded in this kind of run"))
    }

    /// The snapshot of the tree that the job is pinned to.
    fn files(&self) -> CallResult<Arc<dyn Files>>;

    /// Reads the `grains` file again after a change, so that this job, later ones and targeting see it.
    fn reload_custom_grains(&self) -> CallResult<()>;

    /// Renders Jinja on this host, with the job's grains and pillar.
    fn render(&self, template: TextTemplate) -> CallResult<String>;
}

/// A Jinja template whose result is text, such as the source of a `file.managed`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TextTemplate {
    pub source: String,
    /// The environment that imports are looked up in.
    pub environment: String,
    pub place: TemplatePlace,
    /// Further variables.
    pub context: Map,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum TemplatePlace {
    /// A path of the environment's manifest.
    Tree(String),
    /// A local path or a URL.
    Elsewhere(String),
    /// The text of an argument.
    #[default]
    Inline,
}
