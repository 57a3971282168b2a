//! The functions of `natron-run`, which run on the master.

mod caller;
mod events;
mod fleet;
mod jobs;
mod manage;
mod orchestrate;
mod orders;
mod test;
mod trees;

use std::sync::{Arc, LazyLock};

use natron_model::{Call, CallError, CallResult, Outcome, Registry, Rest, arguments, glob};
use natron_value::Map;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub use self::caller::Caller;
pub use self::orchestrate::{Identity, MasterHost};
pub use self::orders::Job;
use crate::Master;
use crate::ledger::Ledger;

/// What a runner is called with. Runners block, each on a thread of its own.
pub struct Context {
    master: Arc<Master>,
    runtime: tokio::runtime::Handle,
    pub caller: Caller,
    /// Takes lines for the standard output of the `natron-run` that called this very runner. Closed when that has gone.
    terminal: Option<mpsc::Sender<String>>,
    /// Set by a runner whose return holds state results.
    is_state_run: std::sync::atomic::AtomicBool,
}

impl Context {
    pub fn new(master: &Arc<Master>, runtime: tokio::runtime::Handle, caller: Caller) -> Context {
        Context { master: master.clone(), runtime, caller, terminal: None, is_state_run: false.into() }
    }

    /// For another runner of the same caller.
    pub fn fork(&self) -> Context {
        Context::new(&self.master, self.runtime.clone(), self.caller.clone())
    }

    fn run(&self, call: &Call) -> Outcome {
        match RUNNERS.call(self, call) {
            Ok(returned) => Outcome {
                is_state_run: self.is_state_run.load(std::sync::atomic::Ordering::Relaxed),
                ..Outcome::returned(returned.value, returned.retcode)
            },
            Err(error) => Outcome::failed(error.to_string()),
        }
    }

    fn wait<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> CallResult<T> {
        self.runtime.block_on(work).map_err(|error| CallError::Failed(format!("{error:#}")))
    }

    fn read<T: Send + 'static>(&self, look: impl FnOnce(&Ledger) -> T + Send + 'static) -> CallResult<T> {
        self.wait(self.master.ledger.read(look))
    }

    fn show_as_states(&self) {
        self.is_state_run.store(true, std::sync::atomic::Ordering::Relaxed);
    }
}

arguments! {
    /// Documents runners.
    struct Doc for "doc.runner" {
        /// Modules, functions or globs. Without any, all runners.
        names: Rest<String>,
    }
}

static RUNNERS: LazyLock<Registry<Context>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    fleet::register(&mut registry);
    jobs::register(&mut registry);
    manage::register(&mut registry);
    events::register(&mut registry);
    orchestrate::register(&mut registry);
    orders::register(&mut registry);
    test::register(&mut registry);
    trees::register(&mut registry);
    registry.add(document);
    registry
});

/// The runner goes on whether or not anybody waits for it.
pub fn start(master: &Arc<Master>, call: Call, caller: Caller, terminal: mpsc::Sender<String>) -> JoinHandle<Outcome> {
    let context =
        Context { terminal: Some(terminal), ..Context::new(master, tokio::runtime::Handle::current(), caller) };
    tokio::task::spawn_blocking(move || context.run(&call))
}

fn document(_: &Context, Doc { names: Rest(names) }: Doc) -> CallResult<Map> {
    let is_named = |function: &str| {
        names.is_empty()
            || names.iter().any(|name| glob::matches(name, function) || function.starts_with(&format!("{name}.")))
    };
    Ok(RUNNERS.signatures().filter(|(name, _)| is_named(name)).map(|(name, it)| (name, it.documentation())).collect())
}

/// Every runner by name, aliases included.
pub fn runner_signatures() -> impl Iterator<Item = (&'static str, &'static natron_model::Signature)> {
    RUNNERS.signatures()
}
