//! Python for pillar: `#!py` files, renderers, `ext_pillar`, and the functions that those and templates call.

use natron_model::{Call, CallResult, Facts, FileError, Files, Minion};
use natron_python::{Caller, Folder, Library, Python, Supplier};
use natron_value::Map;

use super::PillarPlace;
use crate::allowed::AllowedModules;
use crate::resolver;

/// The kinds of module that pillar can use.
const FOLDERS: [Folder; 4] = [Folder::Pillar, Folder::Modules, Folder::Renderers, Folder::Utils];

impl PillarPlace {
    /// What pillar may use of a state tree.
    pub fn python_of(states: &dyn Files) -> Result<Library, FileError> {
        Library::of_tree(states, &["base".to_owned()], &FOLDERS)
    }

    /// The built-in functions that `_modules` seems to replace, and the tree's renderers. They go into the compile's
    /// facts, so that no render is shared across a change to them.
    pub fn overridden(states: Option<&dyn Files>, opts: &Map) -> Result<Vec<String>, FileError> {
        let folders = [Folder::Modules, Folder::Renderers];
        let of_tree = states.map(|states| Library::of_tree(states, &["base".to_owned()], &folders));
        let library = of_tree.transpose()?.unwrap_or_default().with_directories(&folders, opts)?;
        let mut overridden = library.renderer_marks();
        if library.has_any(Folder::Modules) {
            let replaced = resolver::names::<PillarPlace>().filter(|name| library.may_define(Folder::Modules, name));
            overridden.extend(replaced.map(str::to_owned));
        }
        Ok(overridden)
    }

    pub(super) fn python(&self) -> Result<&Python, FileError> {
        let load = || {
            let opts = self.opts();
            let library = (self.load_python)()?.with_directories(&FOLDERS, &opts)?;
            Ok(Python::new(library).configured_by(&opts))
        };
        self.python.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Whether a function is Python's to answer.
    pub(super) fn is_in_python(&self, function: &str, is_built_in: bool) -> CallResult<bool> {
        if is_built_in && !self.facts.lock().overridden.iter().any(|name| name == function) {
            return Ok(false);
        }
        let supplier = self.python()?.supplier(self, Folder::Modules, function, is_built_in)?;
        if supplier == Some(Supplier::Salt) {
            let facts = self.facts.lock();
            AllowedModules { opts: &facts.opts, grains: &facts.grains }.check(function)?;
        }
        Ok(supplier.is_some())
    }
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
