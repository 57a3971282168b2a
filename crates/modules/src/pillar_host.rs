//! The host that answers pillar templates' calls: the master, or a masterless minion.

use std::sync::{Arc, Weak};

use natron_host::Host;
use natron_model::{Call, CallError, CallResult, Facts, Files, Functions, Minion, TextTemplate};
use natron_value::{Map, Value};

use crate::{Context, registry};

/// This machine's functions, as they can run before there is a pillar.
pub struct PillarHost {
    facts: Facts,
    files: Arc<dyn Files>,
    host: Host,
    this: Weak<PillarHost>,
}

impl PillarHost {
    pub fn new(facts: Facts, files: Arc<dyn Files>) -> Arc<PillarHost> {
        Arc::new_cyclic(|this| PillarHost { facts, files, host: Host::new(), this: this.clone() })
    }
}

impl Functions for PillarHost {
    fn has(&self, function: &str) -> bool {
        // Setting grains here would change the master's, not those of the minion that the pillar is for.
        !function.starts_with("grains.") && registry().signature(function).is_some()
    }

    fn call(&self, call: &Call) -> CallResult {
        if call.function == "sys.list_functions" {
            let is_known = |name: &&Value| name.as_str().is_some_and(|name| self.has(name));
            return Ok(call.args.iter().filter(is_known).collect::<Value>().into());
        }
        match self.this.upgrade().filter(|_| self.has(&call.function)) {
            Some(minion) => registry().call(&Context { host: self.host.clone(), minion }, call),
            None => Err(CallError::not_available(&call.function, registry().signatures().map(|(name, _)| name))),
        }
    }
}

impl Minion for PillarHost {
    fn grains(&self) -> Map {
        self.facts.grains.clone()
    }

    fn opts(&self) -> Map {
        self.facts.opts.clone()
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(self.facts.pillar.clone())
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
