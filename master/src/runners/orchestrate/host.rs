//! The master's own machine, as orchestrations and reactions see it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use natron_bus::layer::CompileLayer;
use natron_bus::minion::MinionReport;
use natron_catalogue::{Place, resolver};
use natron_engine::Executor;
use natron_fileserver::Snapshot;
use natron_host::Host;
use natron_inputs::{HostAccess, Inputs};
use natron_model::{
    Call, CallError, CallResult, CompileRequest, Diagnostic, Diagnostics, Facts, FileError, Files, Functions, Minion,
    MinionId, Moment, Nature, PillarRequest, Registry, Returned, SALT_VERSION, Signature, TextTemplate,
};
use natron_python::{Folder, Python};
use natron_render::pure_functions;
use natron_value::{Map, Value, map};

use super::python;
use super::saltutil::FUNCTIONS;
use crate::Master;
use crate::pinned::Pinned;
use crate::render::{OwnRender, pillar_for_grains};
use crate::runners::RunnerContext;
use crate::withheld::without_source;

/// Who the master is when it stands in for a minion.
pub struct Identity {
    pub id: MinionId,
    grains: Map,
}

impl Identity {
    /// Collected at first use.
    pub fn of(master: &Master) -> Result<&Identity, Diagnostic> {
        let collect = || {
            let opts = &master.config.common.opts;
            let mut grains = natron_host::grains::detect();
            let by_host = || format!("{}_master", grains.get_str("fqdn").unwrap_or_default());
            let name = opts.get("id").filter(|id| !id.is_null()).map_or_else(by_host, Value::to_string);
            let id: MinionId = name.parse().map_err(|reason| {
                Diagnostic::new(format!("the master's id is wrong: {reason}")).at(opts.origin("id").cloned())
            })?;
            let (major, minor) = SALT_VERSION;
            grains
                .update(&map! { "saltversion" => format!("{major}.{minor}"), "saltversioninfo" => vec![major, minor] });
            grains.update(opts.get("grains").and_then(Value::as_map).unwrap_or(&Map::new()));
            grains.insert("id", &id);
            Ok(Identity { id, grains })
        };
        master.identity.get_or_init(collect).as_ref().map_err(Clone::clone)
    }
}

pub struct MasterHost {
    pub(in crate::runners) context: RunnerContext,
    pub(in crate::runners) machine: Host,
    /// Otherwise a step's large results are replaced by references.
    pub(super) keeps_all_results: AtomicBool,
    facts: Facts,
    pinned: Pinned,
    snapshot: Arc<Snapshot>,
    python: OnceLock<Result<Python, FileError>>,
    this: Weak<MasterHost>,
}

impl MasterHost {
    /// `settings` win over the config. With `pillar`, the master's own pillar is compiled and laid under it.
    pub fn new(context: &RunnerContext, settings: &Map, pillar: Option<Map>) -> Result<Arc<MasterHost>, Diagnostics> {
        let master = &context.master;
        let jid = settings.get_str("jid").and_then(|jid| jid.parse().ok());
        let pinned = match &jid {
            Some(jid) => Pinned::for_own_job(jid, "state.orchestrate"),
            None if pillar.is_some() => Pinned::of_both(),
            None => Pinned::default(),
        };
        let Identity { id, grains } = Identity::of(master)?;
        let mut opts = master.config.common.opts.clone();
        opts.update(&map! { "id" => id, "__cli" => "salt-run" });
        opts.update(settings);
        let mut context = context.fork();
        context.caller.is_dry |= opts.get("test").is_some_and(Value::is_truthy);
        opts.insert("test", context.caller.is_dry);

        let report = MinionReport { grains: grains.clone(), opts };
        let pillar = pillar.map(|overrides| context.compile_pillar(&pinned, &report, overrides)).transpose()?;
        let mut facts = Facts::new(report.grains, pillar.unwrap_or_default(), report.opts);
        let snapshot = context.runtime.block_on(pinned.states(master))?;
        facts.overridden = python::library(snapshot.as_ref(), &[Folder::Renderers], &facts.opts)?.renderer_marks();
        let machine = if jid.is_some() { context.caller.stop.machine.clone() } else { Host::new() };
        Ok(Arc::new_cyclic(|this| MasterHost {
            context,
            machine,
            keeps_all_results: false.into(),
            facts,
            pinned,
            snapshot,
            python: OnceLock::new(),
            this: this.clone(),
        }))
    }

    /// Read at first use. Its processes end with this host.
    pub fn python(&self) -> Result<&Python, FileError> {
        let load = || {
            let library = python::library(self.snapshot.as_ref(), python::FOLDERS, &self.facts.opts)?;
            Ok(Python::new(library).configured_by(&self.facts.opts))
        };
        self.python.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub(super) fn loaded_python(&self) -> Option<&Python> {
        self.python.get()?.as_ref().ok()
    }

    pub fn render_work<R: OwnRender>(&self, render: R) -> Result<R::Output, Diagnostics> {
        self.context.master.workers.run_own(&self.snapshot, &self.facts, &render, self, &self.context)
    }

    /// Compiles as far as `L`. The caller learns the secrets that this shows.
    pub(super) fn compile<L: CompileLayer>(&self, request: CompileRequest) -> Result<L::Output, Diagnostics> {
        let mut compiled = self.render_work(CompileRequest { layer: L::LAYER, wants_trail: true, ..request })?;
        self.context.runtime.block_on(self.pinned.label(&mut compiled));
        L::read(compiled.teach(&mut self.context.caller.secrets.lock()))
    }
}

impl RunnerContext {
    /// The pillar of whoever `report` describes, whose secrets the caller learns.
    pub(in crate::runners) fn compile_pillar(
        &self,
        pinned: &Pinned,
        report: &MinionReport,
        overrides: Map,
    ) -> Result<Map, Diagnostics> {
        self.caller.secrets.lock().learn(&overrides);
        let request = PillarRequest { overrides, ..report.usual_pillar() };
        let compile = pillar_for_grains(&self.master, pinned, report, request, &report.grains);
        let pillar = self.wait_unless_stopped(compile).map_err(Diagnostic::new)?.map_err(|errors| {
            Diagnostics(errors.0.iter().map(|error| Diagnostic::new(without_source(error))).collect())
        })?;
        self.caller.secrets.lock().learn(&pillar);
        self.caller.learn_of_minion(&self.master, report, &pillar);
        Ok(pillar)
    }
}

impl Place for MasterHost {
    const LOCATION: &'static str = " on the master";

    fn own_functions() -> &'static Registry<Arc<MasterHost>> {
        &FUNCTIONS
    }

    /// Setting a grain would write to the config of a minion on the same machine.
    fn offers(nature: &Nature) -> bool {
        !nature.changes_grains
    }

    fn call_in_tree(self: &Arc<Self>, call: &Call, is_built_in: bool) -> CallResult<Option<Returned>> {
        if is_built_in { Ok(None) } else { python::call(self, call) }
    }

    fn call_pure(self: &Arc<Self>, call: &Call, _: &Nature) -> CallResult {
        let host = HostAccess::Live(self.clone());
        let inputs = Inputs::new(self.snapshot.clone(), self.facts.clone(), host, Moment::now());
        pure_functions().call(&inputs, call)
    }
}

impl Executor for MasterHost {
    fn call_on(&self, host: &Host, call: &Call) -> CallResult {
        let this = self.this.upgrade().ok_or_else(|| CallError::failed("the run has ended"))?;
        if let Some(signature) = self.signature(&call.function).filter(|signature| !signature.secret.is_empty()) {
            self.context.caller.secrets.lock().learn_declared(call, Some(signature));
        }
        resolver::call(&this, host, call)
    }
}

impl Functions for MasterHost {
    fn has(&self, function: &str) -> bool {
        self.signature(function).is_some() || self.this.upgrade().is_some_and(|this| python::adds(&this, function))
    }

    fn call(&self, call: &Call) -> CallResult {
        self.call_on(&self.machine, call)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        resolver::signature::<MasterHost>(function)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        natron_catalogue::tells_secret(self, call, result)
    }
}

impl Minion for MasterHost {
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
        Ok(self.snapshot.clone())
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        Err(CallError::failed("the master's grains cannot be changed"))
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        let (text, trail) = self.render_work(template)?;
        self.context.caller.secrets.lock().follow(&trail);
        Ok(text)
    }
}
