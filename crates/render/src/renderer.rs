//! The crate's entry point.

use std::sync::Arc;

use natron_model::{Diagnostic, Inputs, TextTemplate};
use natron_value::{Map, Value};

/// An SLS, pillar or top file of the tree.
#[derive(Clone, Debug, Default)]
pub struct DataFile {
    pub environment: String,
    /// A path of the environment's manifest.
    pub path: String,
    /// The SLS name that the file was reached by. A top file has none.
    pub sls: Option<String>,
    /// Further variables.
    pub context: Map,
}

/// Renders the files of one compile, or the templates of one state run.
pub struct Renderer {
    inputs: Arc<Inputs>,
}

impl Renderer {
    pub fn new(inputs: Arc<Inputs>) -> Renderer {
        Renderer { inputs }
    }

    pub fn inputs(&self) -> &Arc<Inputs> {
        &self.inputs
    }

    /// Sends a file through the renderers that its first line names. Every key of the result has its origin.
    pub fn data(&self, file: &DataFile) -> Result<Value, Diagnostic> {
        Err(Diagnostic::new(format!("{}: rendering is not written yet", file.path)))
    }

    /// Renders a Jinja template to text.
    pub fn text(&self, _template: &TextTemplate) -> Result<String, Diagnostic> {
        Err(Diagnostic::new("rendering is not written yet"))
    }
}
