//! A tree as the compiler sees it: environments, SLS names, rendered files and settings.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use natron_inputs::Inputs;
use natron_model::{Diagnostic, FileError, SaltUrl, Scope, glob, nearest};
use natron_render::{DataFile, RenderAhead, Renderer};
use natron_value::{Map, Origin, Value};

use crate::name_index::NameIndex;

pub struct Tree {
    renderer: Renderer,
    ahead: RenderAhead,
    /// `base` first, then as configured.
    environments: Vec<String>,
    /// Whether a `__env__` root serves every name.
    serves_any_environment: bool,
    sls_names: RefCell<HashMap<String, Rc<NameIndex<String>>>>,
}

/// A file that exists.
#[derive(Clone)]
pub struct TreeFile {
    pub environment: String,
    pub path: String,
    /// The name that origins give it.
    pub full_path: String,
}

impl TreeFile {
    /// The SLS name of its folder, where relative includes start. It is empty at the top of the tree.
    pub fn package(&self) -> String {
        self.path.rsplit_once('/').map(|(folder, _)| folder.replace('/', ".")).unwrap_or_default()
    }

    pub fn start(&self) -> Origin {
        Origin { file: self.full_path.as_str().into(), line: 1 }
    }
}

pub fn unreadable(error: FileError) -> Diagnostic {
    Diagnostic::new(error.0)
}

impl Tree {
    pub fn new(inputs: &Arc<Inputs>) -> Result<Tree, Diagnostic> {
        let configured = inputs.environments().map_err(unreadable)?;
        let serves_any_environment = configured.iter().any(|name| name == "__env__");
        let others = configured.into_iter().filter(|name| name != "base" && name != "__env__");
        let environments = std::iter::once("base".to_owned()).chain(others).collect();
        let renderer = Renderer::new(inputs.clone());
        Ok(Tree {
            renderer,
            ahead: RenderAhead::default(),
            environments,
            serves_any_environment,
            sls_names: RefCell::default(),
        })
    }

    pub fn inputs(&self) -> &Arc<Inputs> {
        self.renderer.inputs()
    }

    pub fn is_suspended(&self) -> bool {
        self.inputs().waiting_for().is_some()
    }

    pub fn setting(&self, key: &str) -> Option<Value> {
        self.inputs().get(Scope::Opts, key).filter(|value| !value.is_null())
    }

    pub fn text_setting(&self, key: &str) -> Option<String> {
        self.setting(key).filter(Value::is_truthy).map(|value| value.to_string())
    }

    pub fn flag_setting(&self, key: &str, default: bool) -> bool {
        self.setting(key).map_or(default, |value| value.is_truthy())
    }

    pub fn list_setting(&self, key: &str) -> Vec<String> {
        self.setting(key).iter().flat_map(Value::one_or_many).map(Value::to_string).collect()
    }

    pub fn environments(&self) -> &[String] {
        &self.environments
    }

    pub fn has_environment(&self, name: &str) -> bool {
        self.serves_any_environment || self.environments.iter().any(|known| known == name)
    }

    pub fn file(&self, environment: &str, path: &str) -> Result<Option<TreeFile>, Diagnostic> {
        let manifest = self.inputs().manifest(environment).map_err(unreadable)?;
        let path = SaltUrl::normalise(path);
        let full_path = manifest.files.contains_key(&path).then(|| manifest.full_path(&path));
        Ok(full_path.map(|full_path| TreeFile { environment: environment.to_owned(), path, full_path }))
    }

    /// The file of an SLS. `NAME.sls` wins over `NAME/init.sls`.
    pub fn sls_file(&self, environment: &str, name: &str) -> Result<Option<TreeFile>, Diagnostic> {
        let stem = name.replace('.', "/");
        match self.file(environment, &format!("{stem}.sls"))? {
            None => self.file(environment, &format!("{stem}/init.sls")),
            found => Ok(found),
        }
    }

    /// An environment that cannot be listed has none; looking up any of its files tells why.
    pub fn sls_names(&self, environment: &str) -> Rc<NameIndex<String>> {
        let list = || {
            let manifest = self.inputs().manifest(environment).unwrap_or_default();
            let stems = manifest.files.keys().filter_map(|path| path.strip_suffix(".sls"));
            Rc::new(NameIndex::new(stems.map(|stem| stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))))
        };
        self.sls_names.borrow_mut().entry(environment.to_owned()).or_insert_with(list).clone()
    }

    /// The SLS that a glob matches, or else the text itself, to be found or reported as a name.
    pub fn expand(&self, environment: &str, pattern: &str) -> Vec<String> {
        let mut names = Vec::new();
        if glob::is_pattern(pattern) {
            names.extend(
                self.sls_names(environment).matching(&pattern.replace('/', ".")).into_iter().map(str::to_owned),
            );
        }
        if names.is_empty() { vec![pattern.to_owned()] } else { names }
    }

    pub fn missing_sls(&self, environment: &str, name: &str) -> Diagnostic {
        if !self.has_environment(environment) {
            let message = format!("there is no environment '{environment}' to take the SLS '{name}' from");
            return self.with_known_environments(Diagnostic::new(message), environment);
        }
        let diagnostic = Diagnostic::new(format!("No matching sls found for '{name}' in env '{environment}'"));
        diagnostic.with_hint(self.hint_for_missing(environment, name))
    }

    /// Adds a hint to an error about an unknown environment.
    pub fn with_known_environments(&self, error: Diagnostic, unknown: &str) -> Diagnostic {
        let hint = format!("the environments are {}", self.environments.join(", "));
        error.with_hint(hint).suggesting(unknown, self.environments.iter().map(String::as_str))
    }

    fn hint_for_missing(&self, environment: &str, name: &str) -> Option<String> {
        let exists = |environment: &str, name: &str| matches!(self.sls_file(environment, name), Ok(Some(_)));
        if let Some(stem) = name.strip_suffix(".sls").filter(|stem| exists(environment, stem)) {
            return Some(format!("leave out the extension: '{stem}'"));
        }
        if let Some(other) = self.environments.iter().find(|other| exists(other, name)) {
            return Some(format!("the environment '{other}' has it"));
        }
        let names = self.sls_names(environment);
        if names.iter().any(|known| known == name) {
            return Some(
                "a dot in an SLS name stands for '/', so its file and folder names cannot have one".to_owned(),
            );
        }
        if let Some(near) = nearest(name, names.iter()) {
            return Some(format!("did you mean '{near}'?"));
        }
        let stem = name.replace('.', "/");
        let roots = self.inputs().manifest(environment).ok()?.roots.join(", ");
        (!roots.is_empty()).then(|| format!("there is no {stem}.sls or {stem}/init.sls in {roots}"))
    }

    /// Says that these SLS, each with its environment, will probably be rendered next, without any context.
    pub fn expect<'n>(&self, sls: impl Iterator<Item = (&'n str, &'n str)>) {
        let to_render = |(environment, name): (&str, &str)| {
            let TreeFile { environment, path, .. } = self.sls_file(environment, name).ok()??;
            Some(DataFile { environment, path, sls: Some(name.to_owned()), context: Map::new() })
        };
        self.ahead.expect(&self.renderer, || sls.filter_map(to_render).collect());
    }

    /// A file that renders to nothing gives an empty mapping.
    pub fn render(&self, file: &TreeFile, sls: Option<&str>, context: Map) -> Result<Map, Diagnostic> {
        let environment = file.environment.clone();
        let path = file.path.clone();
        let to_render = DataFile { environment, path, sls: sls.map(str::to_owned), context };
        let rendered = match self.ahead.take(&self.renderer, &to_render) {
            Some(data) => data,
            None if sls.is_some() => self.renderer.data(&to_render)?,
            None => self.renderer.top_file(&to_render)?,
        };
        match rendered {
            Value::Map(data) => Ok(data),
            other if !other.is_truthy() => Ok(Map::new()),
            other => {
                let what = sls.map_or("the top file".to_owned(), |name| format!("the SLS '{name}'"));
                Err(Diagnostic::new(format!("{what} must render to a mapping, not {}", other.kind())).at(file.start()))
            }
        }
    }

    /// Like [`Tree::render`], for text that is not the tree's.
    pub fn render_text(&self, file: &DataFile, source: &str) -> Result<Map, Diagnostic> {
        match self.renderer.data_of_text(file, source, None)? {
            Value::Map(data) => Ok(data),
            other if !other.is_truthy() => Ok(Map::new()),
            _ => Err(Diagnostic::new(format!("Template {} does not render to a dictionary", file.path))),
        }
    }

    /// The text of the file that origins call `full_path`.
    pub fn source(&self, full_path: &str) -> Option<String> {
        self.environments.iter().find_map(|environment| {
            let manifest = self.inputs().manifest(environment).ok()?;
            let roots = manifest.roots.iter().map(|root| root.trim_end_matches('/')).chain(["salt:/"]);
            let mut paths = roots.filter_map(|root| full_path.strip_prefix(root)?.strip_prefix('/'));
            let path = paths.find(|path| manifest.full_path(path) == full_path)?;
            self.inputs().text(environment, path).ok()?
        })
    }
}
