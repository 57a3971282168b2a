//! The minion, as the functions and states of one job see it.

use std::sync::Arc;

use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::{Call, CallError, CallResult, Files, Functions, Signature};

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

/// The minion without the means to change it or its host. It is to [`Minion`] what a `View` is to a `Host`.
#[derive(Clone, Copy)]
pub struct MinionView<'a>(&'a dyn Minion);

impl<'a> MinionView<'a> {
    pub fn new(minion: &'a dyn Minion) -> MinionView<'a> {
        MinionView(minion)
    }

    pub fn grains(self) -> Map {
        self.0.grains()
    }

    pub fn opts(self) -> Map {
        self.0.opts()
    }

    pub fn pillar(self) -> CallResult<Map> {
        self.0.pillar()
    }

    pub fn files(self) -> CallResult<Arc<dyn Files>> {
        self.0.files()
    }

    pub fn has(self, function: &str) -> bool {
        self.0.has(function)
    }

    pub fn signature(self, function: &str) -> Option<&'static Signature> {
        self.0.signature(function)
    }

    /// Calls a function that is declared `read_only`, and refuses any other.
    pub fn query(self, call: &Call) -> CallResult<Value> {
        if !self.0.nature(&call.function).read_only {
            return Err(CallError::Failed(format!("{} may change the host, so it cannot be queried", call.function)));
        }
        Ok(self.0.call(call)?.value)
    }

    /// Renders Jinja. As in Salt, a template may call any function: its author answers for that.
    pub fn render(self, template: TextTemplate) -> CallResult<String> {
        self.0.render(template)
    }

    /// Likewise for a template in Python. Gives what its `run()` returns.
    pub fn render_python(self, source: String, place: &str, variables: Map) -> CallResult<Value> {
        let call = Call::new("python.render").arg(source).arg(place).arg(variables);
        Ok(self.0.call(&call)?.value)
    }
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
