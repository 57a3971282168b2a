//! Python for pillar: `#!py` files, `_pillar`, and the `_modules` that those and pillar templates call.

use std::path::Path;

use natron_model::{Call, CallResult, Facts, FileError, Files, Minion};
use natron_python::{Caller, Folder, Library, Python};
use natron_value::{Map, Value};

use super::PillarPlace;
use crate::resolver;

impl PillarPlace {
    /// What pillar may use of a state tree.
    pub fn python_of(states: &dyn Files) -> Result<Library, FileError> {
        Library::of_tree(states, &["base".to_owned()], &[Folder::Pillar, Folder::Modules, Folder::Utils])
    }

    /// The built-in functions that `_modules` seems to replace. They go into the compile's facts, so that no render
    /// is shared across a change to them.
    pub fn overridden(states: Option<&dyn Files>, opts: &Map) -> Result<Vec<String>, FileError> {
        let of_tree = states.map(|states| Library::of_tree(states, &["base".to_owned()], &[Folder::Modules]));
        let library = with_directories(of_tree.transpose()?.unwrap_or_default(), opts)?;
        if !library.has_any(Folder::Modules) {
            return Ok(Vec::new());
        }
        let replaced = resolver::names::<PillarPlace>().filter(|name| library.may_define(Folder::Modules, name));
        Ok(replaced.map(str::to_owned).collect())
    }

    pub(super) fn python(&self) -> Result<&Python, FileError> {
        let load = || Ok(Python::new(with_directories((self.load_python)()?, &self.opts())?));
        self.python.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub(super) fn tree_defines(&self, function: &str, is_built_in: bool) -> CallResult<bool> {
        if is_built_in && !self.facts.lock().overridden.iter().any(|name| name == function) {
            return Ok(false);
        }
        self.python()?.defines(self, Folder::Modules, function, is_built_in)
    }
}

/// Adds the folders outside the tree that the config names.
fn with_directories(mut library: Library, opts: &Map) -> Result<Library, FileError> {
    let paths = |key| opts.get(key).map(Value::one_or_many).unwrap_or_default().iter().filter_map(Value::as_str);
    let settings = [(Folder::Pillar, "pillar_dirs"), (Folder::Modules, "module_dirs"), (Folder::Utils, "utils_dirs")];
    for (folder, key) in settings {
        let extensions = paths("extension_modules").map(|root| Path::new(root).join(folder.name()));
        for directory in paths(key).map(Into::into).chain(extensions) {
            library.add_directory(folder, &directory)?;
        }
    }
    Ok(library)
}

impl Caller for PillarPlace {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        Ok(self.facts.lock().clone())
    }

    fn built_ins(&self, folder: Folder) -> Vec<String> {
        match folder {
            Folder::Modules => resolver::names::<PillarPlace>().map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }

    fn call(&self, call: &Call) -> CallResult {
        resolver::call_built_in(&self.shared()?, &self.host, call)
    }
}
