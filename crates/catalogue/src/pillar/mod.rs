//! The place in which pillar is compiled: the master, or a masterless minion.

mod functions;
mod python;
mod vault;

use std::sync::{Arc, OnceLock, Weak};

use natron_host::Host;
use natron_inputs::{HostAccess, Inputs};
use natron_model::{
    Call, CallError, CallResult, Facts, FileError, Files, Functions, Minion, Moment, Nature, Registry, Returned,
    Signature, TextTemplate,
};
use natron_python::{Library, Python};
use natron_render::pure_functions;
use natron_value::{Map, Value};
use parking_lot::Mutex;

pub use self::vault::GetGrant;
use crate::allowed::AllowedModules;
use crate::resolver::{self, Found, Home, Place};

/// Answers a call of `mine.get`.
pub type GetMine = Box<dyn Fn(&Call) -> CallResult<Value> + Send + Sync>;

/// Gives [`PillarPlace::python_of`] the state tree.
pub type LoadPython = Box<dyn Fn() -> Result<Library, FileError> + Send + Sync>;

/// This machine's functions as they can run before there is a pillar, and the tree's Python.
pub struct PillarPlace {
    host: Host,
    /// Their pillar grows as the compile goes on.
    facts: Mutex<Facts>,
    /// The pillar tree.
    files: Arc<dyn Files>,
    get_mine: GetMine,
    /// What the mine has answered. Like grains, it comes from minions.
    mined: Mutex<Vec<Value>>,
    /// The state tree is not read until its Python is needed.
    load_python: LoadPython,
    python: OnceLock<Result<Python, FileError>>,
    /// Set on the master.
    behalf: OnceLock<vault::Behalf>,
    this: Weak<PillarPlace>,
}

impl PillarPlace {
    pub fn new(facts: Facts, files: Arc<dyn Files>, get_mine: GetMine, load_python: LoadPython) -> Arc<PillarPlace> {
        Arc::new_cyclic(|this| PillarPlace {
            host: Host::new(),
            facts: Mutex::new(facts),
            files,
            get_mine,
            mined: Mutex::default(),
            load_python,
            python: OnceLock::new(),
            behalf: OnceLock::new(),
            this: this.clone(),
        })
    }

    fn shared(&self) -> CallResult<Arc<PillarPlace>> {
        self.this.upgrade().ok_or_else(|| CallError::failed("the compile has ended"))
    }
}

impl Place for PillarPlace {
    fn own_functions() -> &'static Registry<Arc<PillarPlace>> {
        &functions::FUNCTIONS
    }

    /// Setting grains here would change the master's, not those of the minion that the pillar is for.
    fn offers(nature: &Nature) -> bool {
        !nature.changes_grains
    }

    /// The config's lists of modules bind whatever acts on this machine.
    fn admit_built_in(&self, function: &str, found: &Found) -> CallResult<()> {
        if found.home == Home::Pure || found.signature.nature.is_plumbing {
            return Ok(());
        }
        let facts = self.facts.lock();
        AllowedModules { opts: &facts.opts, grains: &facts.grains }.check(function)
    }

    fn call_in_tree(self: &Arc<Self>, call: &Call, is_built_in: bool) -> CallResult<Option<Returned>> {
        if !self.is_in_python(&call.function, is_built_in)? {
            return Ok(None);
        }
        self.python()?.call(self.as_ref(), call).map(Some)
    }

    fn call_pure(self: &Arc<Self>, call: &Call, _: &Nature) -> CallResult {
        let facts = self.facts.lock().clone();
        let inputs = Inputs::new(self.files.clone(), facts, HostAccess::Live(self.clone()), Moment::now());
        pure_functions().call(&inputs, call)
    }
}

impl Functions for PillarPlace {
    fn has(&self, function: &str) -> bool {
        self.signature(function).is_some() || self.python().is_ok_and(|python| python.adds(self, function))
    }

    fn call(&self, call: &Call) -> CallResult {
        resolver::call(&self.shared()?, &self.host, call)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        resolver::signature::<PillarPlace>(function)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        crate::tells_secret(self, call, result)
    }
}

impl Minion for PillarPlace {
    fn grains(&self) -> Map {
        self.facts.lock().grains.clone()
    }

    fn opts(&self) -> Map {
        self.facts.lock().opts.clone()
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(self.facts.lock().pillar.clone())
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        Ok(self.files.clone())
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        Err(CallError::failed("grains cannot change while pillar is compiled"))
    }

    fn render(&self, _: TextTemplate) -> CallResult<String> {
        Err(CallError::failed("a function that pillar calls cannot render a template"))
    }
}
