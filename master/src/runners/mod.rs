//! The functions of `natron-run`, which run on the master.

mod jobs;
mod manage;

use std::sync::{Arc, LazyLock};

use natron_model::{Call, CallError, CallResult, Outcome, Registry, Rest, arguments, glob};
use natron_value::Map;

use crate::Master;
use crate::ledger::Ledger;

/// What a runner is called with. Runners block, each on a thread of its own.
pub struct Context {
    master: Arc<Master>,
    runtime: tokio::runtime::Handle,
    /// Set by a runner whose return holds state results.
    is_state_run: std::sync::atomic::AtomicBool,
}

impl Context {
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
    jobs::register(&mut registry);
    manage::register(&mut registry);
    registry.add(document);
    registry
});

pub async fn run(master: &Arc<Master>, call: Call) -> Outcome {
    let context =
        Context { master: master.clone(), runtime: tokio::runtime::Handle::current(), is_state_run: false.into() };
    let ran = tokio::task::spawn_blocking(move || match RUNNERS.call(&context, &call) {
        Ok(returned) => Outcome {
            is_state_run: context.is_state_run.into_inner(),
            ..Outcome::returned(returned.value, returned.retcode)
        },
        Err(error) => Outcome::failed(error.to_string()),
    });
    ran.await.unwrap_or_else(|error| Outcome::failed(error.to_string()))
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
