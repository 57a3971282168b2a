//! The functions of `natron-run`, which run on the master.

mod approve;
mod background;
mod caller;
mod cancel;
mod events;
mod fleet;
mod history;
mod job_filter;
mod jobs;
mod manage;
mod orchestrate;
mod orders;
pub mod peer;
mod python;
mod remotes;
mod returners;
mod saltutil;
mod store;
mod test;
mod trees;
mod unattended;
mod undo;
mod vault;
mod web;
mod wheel;

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use natron_jobs::{ClearResult, FullResult, JobResult};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallError, CallResult, Jid, MinionId, Registry, Rest, arguments, glob};
use natron_store::StoreError;
use natron_value::{Map, Value};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::Master;
use crate::access::{MasterFunction, Refusal, Rights};
use crate::large_results::Parts;
use crate::ledger::{Ledger, Recipients};

pub use self::background::{start_job, start_recorded};
pub use self::caller::Caller;
pub use self::orchestrate::{Identity, MasterHost, PythonReturners};
pub use self::orders::JobArguments;
pub use self::undo::changed_by;

/// The `retcode` of a runner that its user may not run, and of one that could not use the store, as in sysexits.h.
pub const REFUSED: i32 = 77;
pub const UNAVAILABLE: i32 = 69;

/// What a runner is called with. Runners block, each on a thread of its own.
pub struct RunnerContext {
    master: Arc<Master>,
    runtime: tokio::runtime::Handle,
    pub caller: Caller,
    /// Takes lines for the standard output of the `natron-run` that called this very runner. Closed when that has gone.
    terminal: Option<mpsc::Sender<String>>,
    /// Only for the runner whose return goes straight to a client.
    parts: Option<Arc<Parts>>,
    /// Set by a runner whose return holds state results.
    is_state_run: std::sync::atomic::AtomicBool,
    /// The `retcode` if the runner ends with an error.
    failure: AtomicI32,
    /// Only for a scheduled job, until its result is committed.
    owed_copy: parking_lot::Mutex<Option<unattended::OwedCopy>>,
}

impl RunnerContext {
    pub fn new(master: &Arc<Master>, runtime: tokio::runtime::Handle, caller: Caller) -> RunnerContext {
        RunnerContext {
            master: master.clone(),
            runtime,
            caller,
            terminal: None,
            parts: None,
            is_state_run: false.into(),
            failure: 1.into(),
            owed_copy: None.into(),
        }
    }

    /// For another runner of the same caller.
    pub fn fork(&self) -> RunnerContext {
        RunnerContext::new(&self.master, self.runtime.clone(), self.caller.clone())
    }

    /// The only way to a runner, since it checks the user's rights.
    fn call(&self, kind: MasterFunction, call: &Call) -> CallResult {
        self.caller.user.authorise_call(kind, call).map_err(|refusal| self.error(refusal))?;
        match kind {
            MasterFunction::Runner => match python::call(self, call)? {
                Some(returned) => Ok(returned),
                None => RUNNERS.call(self, call),
            },
            MasterFunction::Wheel => wheel::FUNCTIONS.call(self, call),
        }
    }

    fn run(&self, kind: MasterFunction, call: &Call) -> ClearResult {
        match self.call(kind, call) {
            Ok(returned) => ClearResult {
                is_state_run: self.is_state_run.load(Relaxed),
                ..ClearResult::returned(returned.value, returned.retcode)
            },
            Err(error) => ClearResult::returned(error.to_string(), self.failure.load(Relaxed)),
        }
    }

    fn wait<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> CallResult<T> {
        self.runtime.block_on(work).map_err(|error| self.error(error))
    }

    /// For work that is of no use once its client has gone, or its orchestration is cancelled. The error says which.
    pub fn wait_unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        self.runtime.block_on(self.caller.stop.unless_stopped(work))
    }

    /// A minion's return as a part of the runner's. It may be only a marker.
    fn for_return(&self, jid: &Jid, minion: &MinionId, result: FullResult) -> Value {
        let marker = self.parts.as_ref().and_then(|parts| parts.marker_for(jid, minion, &result));
        marker.unwrap_or_else(|| self.caller.reveal(result))
    }

    /// Likewise for the result of an orchestration, which may hold references to the results of its steps.
    fn with_steps(&self, orchestration: &Jid, result: JobResult) -> CallResult<Value> {
        let value = result.value.into_inner();
        match &self.parts {
            Some(parts) => parts.of_orchestration(orchestration, value).map_err(|error| self.error(error)),
            None => Ok(value.into_value()),
        }
    }

    /// Notes what kind of error it is, which a `CallError` cannot say.
    fn error(&self, error: impl Into<anyhow::Error>) -> CallError {
        let error = error.into();
        if error.is::<Refusal>() {
            self.failure.store(REFUSED, Relaxed);
        } else if error.is::<StoreError>() {
            self.failure.store(UNAVAILABLE, Relaxed);
        }
        CallError::Failed(format!("{error:#}"))
    }

    fn rights(&self) -> CallResult<Rights> {
        self.wait(self.caller.user.rights(&self.master))
    }

    /// Resolves a target, if the user may run `function` on all of it, or without one, may know of each.
    fn select(&self, expression: &str, kind: &str, function: Option<&str>) -> CallResult<Recipients> {
        let target = Target::new(TargetKind::from_name(kind)?, expression);
        let user = if function.is_some() { self.caller.user.clone() } else { self.caller.user.for_roster() };
        let selected = self.wait_unless_stopped(user.select(&self.master, &target, function.map(Call::new).as_ref()));
        selected.map_err(CallError::Failed)?.map_err(|error| self.error(error))
    }

    fn read<T: Send + 'static>(&self, look: impl FnOnce(&Ledger) -> T + Send + 'static) -> CallResult<T> {
        self.wait(self.master.ledger.read(look))
    }

    fn show_as_states(&self) {
        self.is_state_run.store(true, Relaxed);
    }
}

arguments! {
    /// Documents runners.
    struct Doc for "doc.runner" {
        /// Modules, functions or globs. Without any, all runners.
        names: Rest<String>,
    }
}

/// Of a runner, or else of a wheel function.
pub fn signature(function: &str) -> Option<&'static natron_model::Signature> {
    RUNNERS.signature(function).or_else(|| wheel::FUNCTIONS.signature(function))
}

static RUNNERS: LazyLock<Registry<RunnerContext>> = LazyLock::new(|| {
    let mut registry = Registry::of_runners();
    approve::register(&mut registry);
    cancel::register(&mut registry);
    fleet::register(&mut registry);
    history::register(&mut registry);
    jobs::register(&mut registry);
    manage::register(&mut registry);
    events::register(&mut registry);
    orchestrate::register(&mut registry);
    orders::register(&mut registry);
    peer::register(&mut registry);
    remotes::register(&mut registry);
    returners::register(&mut registry);
    saltutil::register(&mut registry);
    store::register(&mut registry);
    test::register(&mut registry);
    trees::register(&mut registry);
    undo::register(&mut registry);
    vault::register(&mut registry);
    web::register(&mut registry);
    registry.add(document);
    registry
});

/// The runner goes on whether or not anybody waits for it.
pub fn start(
    master: &Arc<Master>,
    kind: MasterFunction,
    call: Call,
    mut caller: Caller,
    terminal: Option<mpsc::Sender<String>>,
) -> Result<JoinHandle<ClearResult>, Refusal> {
    let place = master.access.place_for_runner(&caller.user)?;
    if place.is_some() {
        tracing::info!("{} calls {:?} on the master", caller.user.name(), call.function);
    }
    let parts = caller.parts.take();
    let context =
        RunnerContext { terminal, parts, ..RunnerContext::new(master, tokio::runtime::Handle::current(), caller) };
    Ok(tokio::task::spawn_blocking(move || {
        let _place = place;
        context.run(kind, &call)
    }))
}

fn document(context: &RunnerContext, Doc { names: Rest(names) }: Doc) -> CallResult<Map> {
    let is_named = |function: &str| {
        names.is_empty()
            || names.iter().any(|name| glob::matches(name, function) || function.starts_with(&format!("{name}.")))
    };
    let built_in = RUNNERS.signatures().filter(|(name, _)| is_named(name));
    let mut documented: Map = built_in.map(|(name, signature)| (name, signature.documentation())).collect();
    documented.update(&python::documentation(context, &names)?);
    documented.retain(|name, _| is_named(&name.to_string()));
    Ok(documented)
}

/// Every runner by name, aliases included.
pub fn runner_signatures() -> impl Iterator<Item = (&'static str, &'static natron_model::Signature)> {
    RUNNERS.signatures()
}

pub fn wheel_names() -> impl Iterator<Item = &'static str> {
    wheel::FUNCTIONS.signatures().map(|(name, _)| name)
}
