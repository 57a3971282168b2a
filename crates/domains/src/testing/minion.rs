//! A minion for unit tests, with the pure functions and those of the domains.

use std::sync::Arc;

use natron_engine::{Context, Executor};
use natron_host::Host;
use natron_inputs::{HostAccess, Inputs};
use natron_model::{Call, CallResult, Facts, Files, Functions, MemoryFiles, Minion, Moment, Signature, TextTemplate};
use natron_render::{Renderer, pure_functions};
use natron_value::{Map, Value, yaml};

#[derive(Clone, Default)]
pub struct TestMinion {
    pub facts: Facts,
    /// The state tree.
    pub files: Arc<MemoryFiles>,
}

impl TestMinion {
    fn inputs(&self) -> Arc<Inputs> {
        let host = HostAccess::Live(Arc::new(self.clone()));
        Inputs::new(self.files.clone(), self.facts.clone(), host, Moment::now())
    }
}

impl Executor for TestMinion {
    fn call_on(&self, host: &Host, call: &Call) -> CallResult {
        if pure_functions().signature(&call.function).is_some() {
            return pure_functions().call(&self.inputs(), call);
        }
        let context = Context { host: host.clone(), minion: Arc::new(self.clone()) };
        crate::library().functions.call(&context, call)
    }
}

impl Functions for TestMinion {
    fn has(&self, function: &str) -> bool {
        self.signature(function).is_some()
    }

    fn call(&self, call: &Call) -> CallResult {
        self.call_on(&Host::new(), call)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        pure_functions().signature(function).or_else(|| crate::library().functions.signature(function))
    }
}

impl Minion for TestMinion {
    /// With those of the `grains` file, if the test has given the minion a `config_dir`.
    fn grains(&self) -> Map {
        let mut grains = self.facts.grains.clone();
        if let Some(folder) = self.facts.opts.get_str("config_dir")
            && let Ok(text) = std::fs::read_to_string(format!("{folder}/grains"))
            && let Value::Map(custom) = yaml::load(&text).unwrap()
        {
            grains.update(&custom);
        }
        grains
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
        Ok(())
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        Ok(Renderer::new(self.inputs()).text(&template)?)
    }
}
