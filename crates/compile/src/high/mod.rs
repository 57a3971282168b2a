//! High data: states by ID, as the SLS declare them.

mod exclude;
mod extend;
mod files;
mod in_forms;
mod load;
mod parse;
mod verify;

use foldhash::HashSet;
use indexmap::IndexMap;
use natron_model::Diagnostic;
use natron_model::plan::Extension;
use natron_value::{Map, Origin, Value, map};

pub use self::files::{FileIndex, Reached, Reference, SlsFile, SlsFiles};
pub use self::verify::parse_reference;

#[derive(Default)]
pub struct High {
    /// A file's states come before those of the files that it includes.
    pub states: IndexMap<String, State, foldhash::fast::RandomState>,
    pub files: SlsFiles,
    /// `None` if no file says `extend`, which shows in the displayed form.
    extensions: Option<Vec<State>>,
    exclusions: Option<Vec<Value>>,
    /// IDs and names of states that were dropped after an error, so that nobody is blamed for naming them.
    broken: HashSet<String>,
    /// IDs that `exclude` removed.
    removed: HashSet<String>,
}

/// Everything under one ID.
pub struct State {
    pub id: String,
    pub sls: Option<String>,
    pub environment: String,
    pub file: Option<FileIndex>,
    pub origin: Option<Origin>,
    pub declarations: Vec<Declaration>,
    pub extended_by: Vec<Extension>,
}

/// The part of a state that concerns one module.
#[derive(Clone)]
pub struct Declaration {
    pub module: String,
    pub origin: Option<Origin>,
    /// The function's name, and mappings of arguments whose keys know where they were written.
    pub items: Vec<Value>,
}

/// The argument that a list item sets. Salt goes by the first key.
fn argument(item: &Value) -> Option<(&str, &Value)> {
    let (key, value) = item.as_map()?.first()?;
    Some((key.as_str()?, value))
}

/// A mapping of one key that was written at `origin`.
fn placed(key: &str, value: Value, origin: Option<&Origin>) -> Value {
    let mut map = Map::new();
    match origin {
        Some(origin) => map.insert_at(key.into(), value, origin.clone(), Vec::new()),
        None => map.insert(key, value),
    };
    map.into()
}

impl Declaration {
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(Value::as_str)
    }

    fn arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.items.iter().filter_map(argument)
    }
}

impl State {
    fn position_of(&self, module: &str) -> Option<usize> {
        self.declarations.iter().position(|declaration| declaration.module == module)
    }

    fn to_map(&self) -> Map {
        let mut body: Map = self.declarations.iter().map(|each| (&each.module, each.items.clone())).collect();
        if let Some(sls) = &self.sls {
            body.insert("__sls__", sls);
        }
        body.insert("__env__", &self.environment);
        body
    }
}

impl High {
    /// As `state.show_highstate` returns it.
    pub fn to_map(&self) -> Map {
        let mut shown: Map = self.states.iter().map(|(id, state)| (id, state.to_map())).collect();
        if let Some(extensions) = &self.extensions {
            let each = extensions.iter().map(|extension| map! { &extension.id => extension.to_map() });
            shown.insert("__extend__", each.collect::<Value>());
        }
        if let Some(exclusions) = &self.exclusions {
            shown.insert("__exclude__", exclusions.clone());
        }
        shown
    }

    /// Completes an error about a state that nothing declares, or gives `None` if an earlier error explains it.
    pub fn explain_missing(&self, error: Diagnostic, module: Option<&str>, name: &str) -> Option<Diagnostic> {
        if self.broken.contains(name) || self.files.failed_sources().any(|source| source.contains(name)) {
            return None;
        }
        if self.removed.contains(name) {
            return Some(error.with_hint(format!("'{name}' is excluded")));
        }
        let mut names = Vec::new();
        for (state, declaration) in self.declarations() {
            let own_names = declaration.arguments().filter(|(key, _)| matches!(*key, "name" | "names"));
            let own_names = own_names.flat_map(|(_, value)| value.one_or_many()).filter_map(Value::as_str);
            let is_wanted = module.is_none_or(|module| module == declaration.module);
            for known in own_names.chain([state.id.as_str()]) {
                if is_wanted {
                    names.push(known);
                } else if known == name {
                    return Some(error.with_hint(format!("did you mean '{}: {name}'?", declaration.module)));
                }
            }
        }
        let unloaded =
            self.files.failed_sources().next().map(|_| "an SLS that failed to load may declare it".to_owned());
        let error = error.with_hint(unloaded);
        Some(error.suggesting(name, names))
    }

    pub fn declarations(&self) -> impl Iterator<Item = (&State, &Declaration)> {
        self.states.values().flat_map(|state| state.declarations.iter().map(move |declaration| (state, declaration)))
    }
}
