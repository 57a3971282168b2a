//! One render: its global variables, and the templates that it loads.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use minijinja::value::Object;
use minijinja::{State, Value};
use natron_model::{ContentHash, Diagnostic, SaltUrl};
use parking_lot::Mutex;

use super::engine::{Engine, Template, TemplateKey};
use super::error::{Result, error, fail, problem};
use super::library;
use super::options::Options;
use super::python::convert::from_data;
use super::python::{Missing, Py, Seq, none, view};
use super::variables::Variables;
use crate::Renderer;
use crate::rendered::Rendered;
use crate::renderer::unreadable;

/// The variable through which filters reach the session. No template can spell it.
const SELF: &str = "the session";

pub struct Rendering {
    pub renderer: Renderer,
    pub engine: Arc<Engine>,
    pub options: Arc<Options>,
    /// The tree's environment that templates are loaded from.
    pub environment: String,
    pub variables: Variables,
    pub loads: Mutex<Loads>,
}

#[derive(Default)]
pub struct Loads {
    /// Salt's `tpldir` and `tplfile`. They follow whichever template was loaded last, even after it has ended.
    directory: String,
    file: String,
    /// By the name as it was written.
    templates: HashMap<String, Arc<Template>>,
    /// By id, how each template was last reached: "imported".
    pub verbs: HashMap<String, String>,
    /// By id, the templates that were imported without context, and so run only once.
    modules: HashMap<String, Value>,
}

impl Loads {
    pub fn starting_in(directory: &str) -> Mutex<Loads> {
        Mutex::new(Loads { directory: directory.to_owned(), ..Loads::default() })
    }
}

impl Rendering {
    pub fn of(state: &State) -> Result<Arc<Rendering>> {
        state
            .lookup(SELF)
            .and_then(|value| value.downcast_object())
            .ok_or_else(|| error("no template is being rendered"))
    }

    /// The id of the first template that exists among `names`, which is one name or a list.
    pub fn find(&self, names: &Value, verb: &str, may_be_missing: bool) -> Result<Value> {
        let names = if let Py::Seq(names) = view(names)? { names.items()? } else { vec![names.clone()] };
        let mut paths = Vec::new();
        for name in &names {
            let Py::Str(name) = view(name)? else {
                fail!("a template's name must be text, not {}", view(name)?.kind())
            };
            let path = self.resolve(name);
            if let Some(template) = self.load(name, &path).map_err(problem)? {
                self.loads.lock().verbs.insert(template.id.clone(), verb.to_owned());
                return Ok(template.id.as_str().into());
            }
            paths.push(path);
        }
        if may_be_missing { Ok(none()) } else { Err(problem(self.not_found(&paths))) }
    }

    fn resolve(&self, name: &str) -> String {
        let directory = if is_relative(name) { self.loads.lock().directory.clone() } else { String::new() };
        SaltUrl::normalise(&format!("{directory}/{name}"))
    }

    fn load(&self, name: &str, path: &str) -> std::result::Result<Option<Arc<Template>>, Diagnostic> {
        let mut loads = self.loads.lock();
        if let Some(template) = loads.templates.get(name) {
            return Ok(Some(template.clone()));
        }
        loads.file = name.to_owned();
        if !is_relative(name) {
            loads.directory = name.rsplit_once('/').map_or(".", |(directory, _)| directory).to_owned();
        }
        let inputs = self.renderer.inputs();
        let template = if let Some(stack) = &self.renderer.stack {
            let Some((file, source)) = stack.load(&self.renderer, name)? else { return Ok(None) };
            self.compile(file, ContentHash::of(source.as_bytes()), || Ok(source.clone()))?
        } else {
            let manifest = inputs.manifest(&self.environment).map_err(unreadable)?;
            let Some(entry) = manifest.files.get(path) else { return Ok(None) };
            let read = || inputs.text(&self.environment, path).map(Option::unwrap_or_default).map_err(unreadable);
            self.compile(manifest.full_path(path).into(), entry.hash, read)?
        };
        inputs.leave_trail(template.literals.clone());
        loads.templates.insert(name.to_owned(), template.clone());
        Ok(Some(template))
    }

    fn compile(
        &self,
        file: Arc<str>,
        content: ContentHash,
        read: impl Fn() -> std::result::Result<String, Diagnostic>,
    ) -> std::result::Result<Arc<Template>, Diagnostic> {
        let key = TemplateKey { file, content, options: self.options.clone(), header_line: None };
        let failed = |_: &Diagnostic| read().iter().for_each(|source| crate::pillar_secrets::note_failed(source));
        self.engine.template(key, &read).inspect_err(failed)
    }

    pub fn loaded(&self) -> Vec<Arc<Template>> {
        self.loads.lock().templates.values().cloned().collect()
    }

    fn not_found(&self, paths: &[String]) -> Diagnostic {
        let names = paths.join("' or '");
        if let Some(stack) = &self.renderer.stack {
            return stack.not_found(&names);
        }
        let environment = &self.environment;
        let missing = Diagnostic::new(format!("there is no template '{names}' in the environment '{environment}'"));
        match (paths, self.renderer.inputs().manifest(environment)) {
            ([path], Ok(manifest)) => missing.suggesting(path, manifest.files.keys().map(String::as_str)),
            _ => missing,
        }
    }

    /// The `tpldir`, `tplfile` and `tpldot` of a template that is imported without context.
    pub fn place(&self) -> Value {
        let Loads { directory, file, .. } = &*self.loads.lock();
        let dotted = if directory == "." { String::new() } else { directory.replace('/', ".") };
        Seq::tuple([directory.as_str(), file, &dotted])
    }

    pub fn keep_module(&self, id: &str, module: &Value) -> Value {
        self.loads.lock().modules.entry(id.to_owned()).or_insert_with(|| module.clone()).clone()
    }

    pub fn module(&self, id: &str) -> Option<Value> {
        self.loads.lock().modules.get(id).cloned()
    }

    fn template(&self, id: &str) -> Result<Arc<Template>> {
        self.engine.by_id(id).ok_or_else(|| error("the template was not loaded"))
    }

    /// What `from ... import name` gives.
    pub fn export(&self, id: &str, module: &Value, name: &str) -> Result<Value> {
        let value = module.get_attr(name)?;
        if !value.is_undefined() {
            return Ok(value);
        }
        let template = self.template(id)?;
        let suggestion = natron_model::did_you_mean(name, template.assigned.iter().map(String::as_str));
        Ok(Missing::described(format!("{} does not define '{name}'.{suggestion}", template.file)))
    }

    /// What `import_yaml` and its siblings give.
    pub fn data(&self, id: &str, module: &Value, filter: &str) -> Result<Value> {
        let template = self.template(id)?;
        let text = module.to_string();
        let mut loaded_yaml = template.loaded_yaml.lock();
        let rendered = |text| Rendered::captured(text, Some(template.clone()));
        match (filter, &*loaded_yaml) {
            ("load_yaml", Some((last, data))) if *last == text => Ok(from_data(data)),
            ("load_yaml", _) => {
                let data = rendered(text.clone()).unordered_yaml().map_err(problem)?;
                Ok(from_data(&loaded_yaml.insert((text, data)).1))
            }
            ("load_json", _) => rendered(text).json().map(|data| from_data(&data)).map_err(problem),
            _ => Ok(text.into()),
        }
    }
}

fn is_relative(name: &str) -> bool {
    matches!(name.split('/').next(), Some("." | ".."))
}

impl fmt::Debug for Rendering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rendering")
    }
}

/// The session is the outermost scope, so every name that nothing else defines ends here.
impl Object for Rendering {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if name == SELF {
            return Some(Value::from_dyn_object(self.clone()));
        }
        let defined = self.variables.get(name).or_else(|| self.renderer.stack.as_ref()?.get(name));
        let defined = defined.or_else(|| library::global(name));
        Some(defined.unwrap_or_else(|| Missing::Variable(name.to_owned()).into()))
    }
}
