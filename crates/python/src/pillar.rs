//! Python for pillar: `#!py` files, `_pillar`, and the `_modules` that those and pillar templates call.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use natron_model::{
    Call, CallError, CallResult, Facts, FileError, Files, Functions, HostAccess, Inputs, Moment, Registry, arguments,
};
use natron_render::pure_functions;
use natron_value::{Map, Value};
use parking_lot::Mutex;

use crate::{Caller, Folder, Library, Python, Render};

arguments! {
    struct External for "python.ext_pillar" {
        name: String,
        argument: Value,
    }

    struct SoFar for "python.set_pillar" {
        pillar: Map,
    }
}

/// The key of `opts` at which templates look before they call a pure function.
const OVERRIDDEN: &str = "__overridden";

type Load = Box<dyn Fn() -> Result<Library, FileError> + Send + Sync>;

/// The host of one pillar compile, with the tree's Python added. The state tree is not read until that is needed.
pub struct PillarPython {
    host: Arc<dyn Functions>,
    facts: Mutex<Facts>,
    files: Arc<dyn Files>,
    load: Load,
    python: OnceLock<Result<Python, FileError>>,
    own: Registry<PillarPython>,
    this: Weak<PillarPython>,
}

impl PillarPython {
    /// `files` is the pillar tree. `load` gives [`PillarPython::library`] of the state tree.
    pub fn new(host: Arc<dyn Functions>, facts: Facts, files: Arc<dyn Files>, load: Load) -> Arc<PillarPython> {
        let mut own = Registry::<PillarPython>::default();
        own.add(|this, args: Render| this.python()?.render(this, &args)).add(PillarPython::external).add(
            |this, args: SoFar| {
                this.facts.lock().pillar = args.pillar;
                Ok(true)
            },
        );
        let (facts, python) = (Mutex::new(facts), OnceLock::new());
        Arc::new_cyclic(|this| PillarPython { host, facts, files, load, python, own, this: this.clone() })
    }

    /// What pillar may use of a state tree.
    pub fn library(states: &dyn Files) -> Result<Library, FileError> {
        Library::of_tree(states, &["base".to_owned()], &[Folder::Pillar, Folder::Modules, Folder::Utils])
    }

    /// The built-in functions, pure or `on_host`, that `_modules` seems to replace.
    pub fn overridden(
        states: Option<&dyn Files>,
        opts: &Map,
        on_host: impl IntoIterator<Item = &'static str>,
    ) -> Result<Vec<&'static str>, FileError> {
        let of_tree = states.map(|states| Library::of_tree(states, &["base".to_owned()], &[Folder::Modules]));
        let library = with_directories(of_tree.transpose()?.unwrap_or_default(), opts)?;
        let all = pure_functions().signatures().map(|(name, _)| name).chain(on_host);
        Ok(all.filter(|function| library.may_define(Folder::Modules, function)).collect())
    }

    /// Tells a compile of them. They are among its facts, so that no render is shared across a change to them.
    pub fn announce(opts: &mut Map, overridden: &[&str]) {
        if overridden.is_empty() {
            opts.remove(OVERRIDDEN);
        } else {
            opts.insert(OVERRIDDEN, overridden.to_vec());
        }
    }

    fn python(&self) -> Result<&Python, FileError> {
        let load = || Ok(Python::new(with_directories((self.load)()?, &self.facts.lock().opts)?));
        self.python.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    fn external(&self, External { name, argument }: External) -> CallResult<Value> {
        let python = self.python()?;
        if !python.defines(self, Folder::Pillar, &format!("{name}.ext_pillar"), false)? {
            return Err(CallError::Failed(format!(
                "Natron has no such kind, and there is no _pillar/{name}.py with a function ext_pillar in 'base'"
            )));
        }
        python.pillar(self, &name, &argument)
    }

    fn is_from_tree(&self, function: &str) -> CallResult<bool> {
        let is_built_in = self.host.has(function) || pure_functions().signature(function).is_some();
        let is_listed = |names: &Value| names.one_or_many().iter().any(|name| name.as_str() == Some(function));
        if is_built_in && !self.facts.lock().opts.get(OVERRIDDEN).is_some_and(is_listed) {
            return Ok(false);
        }
        self.python()?.defines(self, Folder::Modules, function, is_built_in)
    }
}

/// Adds the folders outside the tree that the config names.
fn with_directories(mut library: Library, opts: &Map) -> Result<Library, FileError> {
    let paths = |key| opts.get(key).map(Value::one_or_many).unwrap_or_default().iter().filter_map(Value::as_str);
    for (folder, key) in
        [(Folder::Pillar, "pillar_dirs"), (Folder::Modules, "module_dirs"), (Folder::Utils, "utils_dirs")]
    {
        let extensions = paths("extension_modules").map(|root| Path::new(root).join(folder.name()));
        for directory in paths(key).map(Into::into).chain(extensions) {
            library.add_directory(folder, &directory)?;
        }
    }
    Ok(library)
}

impl Functions for PillarPython {
    fn has(&self, function: &str) -> bool {
        self.host.has(function) || self.is_from_tree(function).unwrap_or(false)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        self.host.tells_secret(call, result)
    }

    fn call(&self, call: &Call) -> CallResult {
        if self.own.signature(&call.function).is_some() {
            self.own.call(self, call)
        } else if call.function == "sys.list_functions" {
            let is_known = |name: &&Value| name.as_str().is_some_and(|name| self.has(name));
            Ok(call.args.iter().filter(is_known).collect::<Value>().into())
        } else if self.is_from_tree(&call.function)? {
            self.python()?.call(self, call)
        } else {
            Caller::call(self, call)
        }
    }
}

impl Caller for PillarPython {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        Ok(self.facts.lock().clone())
    }

    fn built_ins(&self, folder: Folder) -> Vec<String> {
        let on_host = self.host.call(&Call::new("sys.list_functions")).map(|listed| listed.value).unwrap_or_default();
        let pure = pure_functions().signatures().map(|(name, _)| name);
        let all = pure.chain(on_host.one_or_many().iter().filter_map(Value::as_str));
        all.filter(|_| folder == Folder::Modules).map(str::to_owned).collect()
    }

    fn call(&self, call: &Call) -> CallResult {
        if pure_functions().signature(&call.function).is_some() {
            let this = self.this.upgrade().ok_or_else(|| CallError::failed("the compile has ended"))?;
            let inputs = Inputs::new(self.files.clone(), self.facts(true)?, HostAccess::Live(this), Moment::now());
            pure_functions().call(&inputs, call)
        } else {
            self.host.call(call)
        }
    }
}
