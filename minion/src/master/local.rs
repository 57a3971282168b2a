//! `--local`: the master's work, done in this process from the minion's own config.

use std::sync::{Arc, OnceLock};

use natron_bus::mine::MineQuery;
use natron_config::{Common, MinionConfig};
use natron_model::provenance::{Provenance, Question};
use natron_model::{
    Call, CallError, CompileRequest, Compiled, Diagnostics, Facts, FileError, Files, Functions, HostAccess, Inputs,
    Moment, PillarRequest,
};
use natron_modules::PillarHost;
use natron_python::PillarPython;
use natron_sources::Source;
use natron_value::Map;

use super::{LocalMine, Master};

type Pinned = Arc<OnceLock<Result<Arc<dyn Files>, FileError>>>;

#[derive(Clone)]
pub struct LocalMaster {
    config: Arc<MinionConfig>,
    states: Pinned,
    pillar: Pinned,
}

impl LocalMaster {
    pub fn new(config: MinionConfig) -> LocalMaster {
        LocalMaster { config: Arc::new(config), states: Pinned::default(), pillar: Pinned::default() }
    }

    fn pillar_inputs(&self, mut facts: Facts) -> Result<Arc<Inputs>, FileError> {
        let on_host = natron_modules::registry().signatures().map(|(name, _)| name);
        // A state tree that cannot be read must not take pillar down with it.
        let states = Source::states_may_hold(&self.config.common, "_modules").then(|| self.files().ok()).flatten();
        let overridden = PillarPython::overridden(states.as_deref(), &facts.opts, on_host);
        PillarPython::announce(&mut facts.opts, &overridden.unwrap_or_default());
        let files = self.snapshot(&self.pillar, Source::pillar)?;
        let (mine, known) = (LocalMine::new(&self.config.common.data_dir), facts.clone());
        let no_pillar = || Err(CallError::failed("a target that needs pillar cannot be used while pillar is compiled"));
        let mine =
            Box::new(move |call: &Call| mine.get(&MineQuery::of(call)?, known.grains.clone(), &known.opts, no_pillar));
        let host = PillarHost::with_mine(facts.clone(), files.clone(), mine);
        let this = self.clone();
        let load = Box::new(move || PillarPython::library(this.files()?.as_ref()));
        let host = HostAccess::Live(PillarPython::new(host, facts.clone(), files.clone(), load));
        Ok(Inputs::new(files, facts, host, Moment::now()))
    }

    fn snapshot(
        &self,
        pinned: &Pinned,
        open: fn(&Common) -> Result<Source, FileError>,
    ) -> Result<Arc<dyn Files>, FileError> {
        pinned.get_or_init(|| Ok(open(&self.config.common)?.updated_edition()?.snapshot)).clone()
    }
}

impl Master for LocalMaster {
    fn files(&self) -> Result<Arc<dyn Files>, FileError> {
        self.snapshot(&self.states, Source::states)
    }

    fn pillar(&self, facts: Facts, request: &PillarRequest) -> Result<Map, Diagnostics> {
        natron_compile::pillar(&self.pillar_inputs(facts)?, request)
    }

    fn explain_pillar(
        &self,
        facts: Facts,
        request: &PillarRequest,
        question: &Question,
    ) -> Result<Provenance, Diagnostics> {
        Ok(natron_compile::explain::pillar(&self.pillar_inputs(facts)?, request, question)?.0)
    }

    fn compile(
        &self,
        facts: Facts,
        _: &PillarRequest,
        request: &CompileRequest,
        host: Arc<dyn Functions>,
    ) -> Result<Compiled, Diagnostics> {
        let files = self.files()?;
        natron_compile::states(&Inputs::new(files, facts, HostAccess::Live(host), Moment::now()), request)
    }
}
