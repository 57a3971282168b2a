//! `--local`: the master's work, done in this process from the minion's own config.

use std::sync::{Arc, OnceLock};

use natron_bus::mine::MineQuery;
use natron_catalogue::PillarPlace;
use natron_config::MinionConfig;
use natron_inputs::{Compiled, HostAccess, Inputs};
use natron_model::provenance::{Provenance, Question};
use natron_model::{
    Call, CallError, CompileRequest, Diagnostics, Facts, FileError, Files, Functions, Moment, PillarRequest,
};
use natron_sources::{Edition, Release, Source, TreeKind};
use natron_value::Map;
use parking_lot::Mutex;

use super::{LocalMine, Master};

#[derive(Clone)]
pub struct LocalMaster {
    config: Arc<MinionConfig>,
    trees: Arc<Mutex<Trees>>,
}

struct Trees {
    /// The states and pillar. Each is opened, and its remotes are fetched, when it is first needed.
    sources: [OnceLock<Result<Source, FileError>>; 2],
    release: Release,
}

impl LocalMaster {
    /// For a job that calls `function`.
    pub fn new(config: MinionConfig, function: &str) -> LocalMaster {
        let trees = Trees { sources: Default::default(), release: Release::for_function(function) };
        LocalMaster { config: Arc::new(config), trees: Arc::new(Mutex::new(trees)) }
    }

    fn pillar_inputs(&self, mut facts: Facts) -> Result<Arc<Inputs>, FileError> {
        let may_hold = |folder| Source::states_may_hold(&self.config.common, folder);
        let states = (may_hold("_modules") || may_hold("_renderers")).then(|| self.files()).transpose();
        let overridden = states.and_then(|states| PillarPlace::overridden(states.as_deref(), &facts.opts));
        // A state tree that cannot be read takes pillar down with it only where states would be built on that pillar.
        let is_for_states = self.trees.lock().release.expects_both();
        facts.overridden = overridden.or_else(|error| if is_for_states { Err(error) } else { Ok(Vec::new()) })?;
        let files = self.snapshot(TreeKind::Pillar)?;
        let mine = LocalMine::new(&self.config.common.data_dir);
        let known = facts.clone();
        let no_pillar = || Err(CallError::failed("a target that needs pillar cannot be used while pillar is compiled"));
        let mine =
            Box::new(move |call: &Call| mine.get(&MineQuery::of(call)?, known.grains.clone(), &known.opts, no_pillar));
        let this = self.clone();
        let load = Box::new(move || PillarPlace::python_of(this.files()?.as_ref()));
        let host = HostAccess::Live(PillarPlace::new(facts.clone(), files.clone(), mine, load));
        Ok(Inputs::new(files, facts, host, Moment::now()))
    }

    fn snapshot(&self, kind: TreeKind) -> Result<Arc<dyn Files>, FileError> {
        Ok(self.edition(kind)?.snapshot)
    }

    fn edition(&self, kind: TreeKind) -> Result<Edition, FileError> {
        let Trees { sources, release } = &mut *self.trees.lock();
        let source = |kind: TreeKind| {
            let open = if kind == TreeKind::States { Source::states } else { Source::pillar };
            let opened = sources[kind as usize].get_or_init(|| open(&self.config.common).inspect(Source::update_all));
            opened.as_ref().map_err(Clone::clone)
        };
        let edition = match release.get(kind) {
            Some(edition) => edition.clone(),
            None if release.needs_both_for(kind) => {
                let both = Source::editions([source(TreeKind::States)?, source(TreeKind::Pillar)?]);
                release.take_both(kind, both)?
            }
            None => release.take_alone(kind, source(kind)?.edition()?),
        };
        Ok(edition)
    }
}

impl Master for LocalMaster {
    fn files(&self) -> Result<Arc<dyn Files>, FileError> {
        self.snapshot(TreeKind::States)
    }

    fn pillar(&self, facts: Facts, request: &PillarRequest) -> Result<Map, Diagnostics> {
        natron_compile::pillar(&self.pillar_inputs(facts)?, request)
    }

    /// A state may have written a file of pillar, so this is the one way in which a job sees a later tree.
    fn forget_pillar(&self) -> Result<(), Diagnostics> {
        let Trees { sources, release } = &mut *self.trees.lock();
        if let Some(Ok(source)) = sources[TreeKind::Pillar as usize].get() {
            release.take_alone(TreeKind::Pillar, source.edition()?);
        }
        Ok(())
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
        let edition = self.edition(TreeKind::States)?;
        let inputs = Inputs::new(edition.snapshot.clone(), facts, HostAccess::Live(host), Moment::now());
        let mut compiled = natron_compile::states(&inputs, request)?;
        if let Some(low) = compiled.low_mut() {
            low.revision = Some(edition.tree_revision());
        }
        Ok(compiled)
    }
}
