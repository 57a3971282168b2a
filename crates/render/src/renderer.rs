//! The crate's entry point.

use std::sync::Arc;

use natron_inputs::Inputs;
use natron_model::{Call, Diagnostic, FileError, SaltUrl, Scope, TemplatePlace, TextTemplate};
use natron_value::{Map, Value, map};
use parking_lot::Mutex;

use crate::jinja::{self, RenderRequest, Scopes};
use crate::pipeline::{self, Document};
use crate::stateconf::StateConfigs;

const DEFAULT_PIPELINE: &str = "jinja|yaml";
const INLINE: &str = "<inline template>";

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
///
/// What a template does to `grains`, `pillar` or `opts` is seen by the later templates of the same renderer.
/// Rendering needs a thread with 8 MiB of stack.
#[derive(Clone)]
pub struct Renderer {
    inputs: Arc<Inputs>,
    scopes: Arc<Scopes>,
    pub(crate) state_configs: Arc<Mutex<StateConfigs>>,
    /// Set while a file of a PillarStack is rendered.
    pub(crate) stack: Option<Arc<jinja::StackScope>>,
}

impl Renderer {
    /// The function that [`Renderer::render_for_template`] is.
    pub const FUNCTION: &str = "slsutil.renderer";

    pub fn new(inputs: Arc<Inputs>) -> Renderer {
        Renderer { inputs, scopes: Arc::default(), state_configs: Arc::default(), stack: None }
    }

    pub fn inputs(&self) -> &Arc<Inputs> {
        &self.inputs
    }

    pub(crate) fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    /// Sends a file through the renderers that its first line names. Every key of the result has its origin.
    pub fn data(&self, file: &DataFile) -> Result<Value, Diagnostic> {
        self.shared_data(file, Document::Data)
    }

    /// Like [`Renderer::data`], for a top file, whose environments, targets and SLS keep their spelling.
    pub fn top_file(&self, file: &DataFile) -> Result<Value, Diagnostic> {
        self.shared_data(file, Document::Top)
    }

    fn shared_data(&self, file: &DataFile, document: Document) -> Result<Value, Diagnostic> {
        let render = || {
            let configured = self.inputs.get(Scope::Opts, "renderer");
            self.data_by_default(
                file,
                configured.as_ref().and_then(Value::as_str).unwrap_or(DEFAULT_PIPELINE),
                document,
            )
        };
        // A file that sees or makes changes to `grains`, `pillar` or `opts` cannot stand in for another minion's.
        if !self.scopes.forget_if_untouched() {
            return render();
        }
        let DataFile { environment, path, sls, context } = file;
        let is_top = Value::from(document == Document::Top);
        let what = || vec![environment.into(), path.into(), sls.clone().into(), context.clone().into(), is_top].into();
        self.inputs.shared_render(what, render, || self.scopes.forget_if_untouched())
    }

    fn data_by_default(
        &self,
        file: &DataFile,
        default_pipeline: &str,
        document: Document,
    ) -> Result<Value, Diagnostic> {
        let DataFile { environment, path, .. } = file;
        let name = self.full_path(environment, path)?;
        let source = self.inputs.text(environment, path).map_err(unreadable)?;
        let source =
            source.ok_or_else(|| Diagnostic::new(format!("there is no {name} in the environment '{environment}'")))?;
        let variables = variables(file, &name);
        let directory = variables.get_str("tpldir").unwrap_or(".");
        pipeline::run(
            self,
            &source,
            default_pipeline,
            document,
            &RenderRequest { file: &name, environment, directory, variables: &variables },
        )
    }

    /// Like [`Renderer::data`], for a file outside the tree. Its imports are looked up in `base`.
    pub fn data_from_elsewhere(&self, path: &str, source: &str, context: Map) -> Result<Value, Diagnostic> {
        let file = DataFile { environment: "base".to_owned(), path: path.to_owned(), sls: None, context };
        self.data_of_text(&file, source, None)
    }

    /// Like [`Renderer::data`], for text that is not the tree's. The `path` of `file` only names it. `pipeline` takes
    /// the place of the configured one, where the text names none.
    pub fn data_of_text(&self, file: &DataFile, source: &str, pipeline: Option<&str>) -> Result<Value, Diagnostic> {
        let configured = self.inputs.get(Scope::Opts, "renderer");
        let default = pipeline.or(configured.as_ref().and_then(Value::as_str)).unwrap_or(DEFAULT_PIPELINE);
        let variables = variables(file, &file.path);
        let name = file.path.as_str().into();
        let job = RenderRequest { file: &name, environment: &file.environment, directory: ".", variables: &variables };
        pipeline::run(self, source, default, Document::Data, &job)
    }

    /// Renders a Jinja template to text. As in Salt, its lines end in `\n`, and it keeps a final newline.
    pub fn text(&self, template: &TextTemplate) -> Result<String, Diagnostic> {
        let TextTemplate { source, environment, place, context } = template;
        let (file, own_directory) = self.file_and_directory(environment, place)?;
        let mut variables = Map::with_capacity(1 + context.len());
        variables.insert("saltenv", environment);
        variables.update(context);
        let directory = variables.get_str("tpldir").unwrap_or(own_directory);
        let job = RenderRequest { file: &file, environment, directory, variables: &variables };
        Ok(jinja::render(self, source.strip_prefix('\u{feff}').unwrap_or(source), &job, jinja::Purpose::Text)?.text)
    }

    /// Parses a Jinja template and those that it names, and runs none of them.
    pub fn check_syntax(&self, template: &TextTemplate) -> Result<(), Diagnostic> {
        let TextTemplate { source, environment, place, .. } = template;
        let (file, directory) = self.file_and_directory(environment, place)?;
        jinja::check_syntax(&self.inputs, source, file, environment, directory)
    }

    fn file_and_directory<'a>(
        &self,
        environment: &str,
        place: &'a TemplatePlace,
    ) -> Result<(Arc<str>, &'a str), Diagnostic> {
        Ok(match place {
            TemplatePlace::Tree(path) => (self.full_path(environment, path)?, directory_of(path)),
            TemplatePlace::Elsewhere(name) => (name.as_str().into(), ""),
            TemplatePlace::Inline => (INLINE.into(), ""),
        })
    }

    /// `salt['slsutil.renderer'](path, string, default_renderer, **variables)`.
    pub fn render_for_template(&self, call: &Call) -> Result<Value, Diagnostic> {
        let mut context = call.kwargs.clone();
        let mut argument = |position: usize, name: &str| {
            call.args
                .get(position)
                .cloned()
                .or(context.remove(name))
                .filter(Value::is_truthy)
                .map(|value| value.to_string())
        };
        let path = argument(0, "path");
        let string = argument(1, "string");
        let default = argument(2, "default_renderer");
        let default = default.as_deref().unwrap_or(DEFAULT_PIPELINE);
        let environment = context.get_str("saltenv").unwrap_or("base").to_owned();
        if let Some(Value::Map(further)) = context.remove("context") {
            context.update(&further);
        }
        let (file, source): (Arc<str>, _) = match (path, string) {
            (Some(path), None) if let Some(url) = SaltUrl::parse(&path) => {
                let file = DataFile {
                    environment: url.environment.unwrap_or(environment),
                    path: url.path,
                    sls: None,
                    context,
                };
                return self.data_by_default(&file, default, Document::Data);
            }
            (Some(path), None) => {
                let Some(text) = self.read_on_host(path.strip_prefix("file://").unwrap_or(&path))? else {
                    crate::warn(&self.inputs, &format!("slsutil.renderer: {path} does not exist, and counts as empty"));
                    return Ok(Map::new().into());
                };
                (path.into(), text)
            }
            (None, Some(string)) => (INLINE.into(), string),
            _ => return Err(Diagnostic::new("slsutil.renderer needs either a path or a string")),
        };
        let variables =
            variables(&DataFile { environment: environment.clone(), context, ..DataFile::default() }, &file);
        pipeline::run(
            self,
            &source,
            default,
            Document::Data,
            &RenderRequest { file: &file, environment: &environment, directory: ".", variables: &variables },
        )
    }

    /// `None` if there is no such file. Trees read optional files this way.
    fn read_on_host(&self, path: &str) -> Result<Option<String>, Diagnostic> {
        let error = match self.inputs.call_host(Call::new("file.read").arg(path)) {
            Ok(text) => return Ok(Some(text.to_string())),
            Err(error) => error,
        };
        match self.inputs.call_host(Call::new("file.file_exists").arg(path)) {
            Ok(Value::Bool(false)) => Ok(None),
            _ => Err(Diagnostic::new(format!("slsutil.renderer: {error}")).caused_by(&error)),
        }
    }

    fn full_path(&self, environment: &str, path: &str) -> Result<Arc<str>, Diagnostic> {
        Ok(self.inputs.manifest(environment).map_err(unreadable)?.full_path(path).into())
    }
}

pub(crate) fn unreadable(FileError(message): FileError) -> Diagnostic {
    Diagnostic::new(message)
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// The variables that tell a file where it is. Without an SLS name, Salt keeps only the file's own name.
fn variables(file: &DataFile, full_path: &str) -> Map {
    let path = if file.sls.is_some() { &file.path } else { full_path.rsplit('/').next().unwrap_or_default() };
    let directory = directory_of(path);
    let mut variables = map! {
        "saltenv" => file.environment.as_str(),
        "sls" => file.sls.as_deref().unwrap_or_default(),
        "tplpath" => full_path,
        "tplfile" => path,
        "tpldir" => if directory.is_empty() { "." } else { directory },
        "tpldot" => directory.replace('/', "."),
        "slspath" => directory,
        "slsdotpath" => directory.replace('/', "."),
        "slscolonpath" => directory.replace('/', ":"),
        "sls_path" => directory.replace('/', "_"),
    };
    variables.update(&file.context);
    variables
}
