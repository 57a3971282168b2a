//! The reactor: renders SLS for events, and starts the jobs and runners that they ask for.
//!
//! It takes one event at a time, so reactions never hold more than one render worker.

pub mod check;
mod loops;
mod reaction;
mod source;
mod webhooks;

use std::sync::Arc;
use std::time::Instant;

use natron_bus::layer;
use natron_bus::layer::CompileLayer;
use natron_jobs::Order;
use natron_model::{Call, CallError, CallResult, Chunk, Diagnostic, Diagnostics, SaltUrl, glob};
use natron_secrets::Secrets;
use natron_value::{Map, map};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::loops::{Allowances, Causes, Chain, PER_SECOND};
use self::reaction::{OnMaster, Reaction};
use self::webhooks::Webhook;
use crate::Master;
use crate::access::User;
use crate::render::{Reactions, ReactorFile};
use crate::runners::{Caller, MasterHost, RunnerContext};

pub use self::reaction::chunks;
pub use self::webhooks::{Webhooks, take_webhook};

/// Who the history says ran a reaction.
pub const USER: &str = "Reactor";
const LARGEST_FILE_MIB: u64 = 16;

struct Reactor {
    master: Arc<Master>,
    runtime: Handle,
    causes: Causes,
    allowances: Allowances,
    /// A place for each job and runner that has not ended.
    unfinished: Arc<Semaphore>,
    /// A place for each reaction that is at work on the master.
    runners: Arc<Semaphore>,
}

/// An event, or a webhook with its secrets.
#[derive(Clone, Copy)]
struct Stimulus<'a> {
    tag: &'a str,
    data: &'a Map,
}

/// Reacts to the events from now on.
pub fn start(master: &Arc<Master>) -> std::io::Result<()> {
    let config = &master.config.reactor;
    if config.rules.is_empty() {
        return Ok(());
    }
    let mut events = source::EventSource::new(master);
    let reactor = Reactor {
        master: master.clone(),
        runtime: Handle::current(),
        causes: Causes::default(),
        allowances: Allowances::new(config.most_unfinished),
        unfinished: Arc::new(Semaphore::new(config.most_unfinished)),
        runners: Arc::new(Semaphore::new(config.most_runners)),
    };
    let reactor = Arc::new(Mutex::new(reactor));
    let thread = || std::thread::Builder::new().name("reactor".to_owned()).stack_size(crate::ledger::STACK_SIZE);
    let runtime = Handle::current();
    let for_events = reactor.clone();
    thread().spawn(move || {
        while let Some(event) = events.next(&runtime) {
            if !webhooks::is_copy(&event) {
                for_events.lock().react(Stimulus { tag: &event.tag, data: &event.data }, None);
            }
        }
    })?;
    let webhooks = master.webhooks.open();
    thread().spawn(move || {
        for Webhook { tag, data, secrets } in webhooks {
            reactor.lock().react(Stimulus { tag: &tag, data: data.expose() }, Some(secrets));
        }
    })?;
    Ok(())
}

impl Reactor {
    /// `secrets` are those that the event's data holds.
    fn react(&mut self, event: Stimulus, secrets: Option<Secrets>) {
        // As in Salt, the reactor is deaf to its own runners.
        if event.tag.starts_with("salt/run/") && event.data.get_str("user") == Some(USER) {
            return;
        }
        let master = self.master.clone();
        let caller = Caller::new(&master, User::internal(USER), None);
        let context =
            RunnerContext::new(&master, self.runtime.clone(), secrets.into_iter().fold(caller, Caller::knowing));
        let complain = |problem: String| context.log_failure(&format!("reacting to {:?}: {problem}", event.tag));
        let rules = master.config.reactor.rules.iter().filter(|rule| glob::matches(&rule.tags, event.tag));
        for name in rules.flat_map(|rule| &rule.files) {
            let files = locate(name).map_err(|reason| complain(format!("{name}: {reason}")));
            for file in files.unwrap_or_default() {
                let chunks = render(&context, file, event).map_err(|errors| complain(describe(name, &errors)));
                for chunk in chunks.unwrap_or_default() {
                    if let Err(error) = self.begin(&context, name, &chunk, event) {
                        complain(format!("{}: {error}", place(&chunk)));
                    }
                }
            }
        }
    }

    fn begin(&mut self, context: &RunnerContext, file: &str, chunk: &Chunk, event: Stimulus) -> CallResult<()> {
        let reaction = Reaction::from_chunk(chunk)?;
        if matches!(reaction, Reaction::OnMaster(OnMaster::Wheel, _)) {
            reaction::refuse_id_as_pattern(chunk, event.data)?;
        }
        // An ID may be made from the event, so the line identifies a reaction.
        let line = chunk.origin.as_ref().map_or_else(|| file.to_owned(), ToString::to_string);
        let chain = self.causes.extend(event.tag, line).map_err(CallError::Failed)?;
        let most = self.master.config.reactor.most_unfinished;
        if !self.allowances.take(file, Instant::now()) {
            let limit = format!("{most} reactions in a row (`reactor_worker_hwm`) and then {PER_SECOND} a second");
            return Err(CallError::Failed(format!("it was dropped: a file may start {limit}. Is there a loop?")));
        }
        let full =
            |_| CallError::Failed(format!("it was dropped: {most} reactions are unfinished (`reactor_worker_hwm`)"));
        let permit = self.unfinished.clone().try_acquire_owned().map_err(full)?;
        match reaction {
            Reaction::Job(order) => return self.begin_job(context, *order, chain, permit),
            Reaction::OnMaster(kind, call) => self.begin_on_master(context.fork(), kind, call, place(chunk), permit),
        }
        Ok(())
    }

    fn begin_job(
        &mut self,
        context: &RunnerContext,
        order: Order,
        chain: Chain,
        permit: OwnedSemaphorePermit,
    ) -> CallResult<()> {
        let unmatched = format!("no minions matched the target '{}'", order.target.expression);
        let (jid, _, mut follower) = context.send(order)?.ok_or(CallError::Failed(unmatched))?;
        self.causes.note(jid, chain);
        self.runtime.spawn(async move {
            while follower.next().await.is_some() {}
            drop(permit);
        });
        Ok(())
    }

    fn begin_on_master(
        &self,
        context: RunnerContext,
        kind: OnMaster,
        call: Call,
        place: String,
        permit: OwnedSemaphorePermit,
    ) {
        let runners = self.runners.clone();
        self.runtime.spawn(async move {
            let _places = (permit, runners.acquire().await);
            let ran = tokio::task::spawn_blocking(move || {
                let outcome = match kind {
                    OnMaster::Runner => context.run_recorded(&call),
                    OnMaster::Wheel => context.run_wheel(&call),
                    OnMaster::Caller => context.run_on_master(&call),
                };
                outcome.unwrap_or_else(|reason| context.log_failure(&format!("{place}: {reason}")));
            });
            let _ = ran.await;
        });
    }
}

/// The files that a name in the config stands for. An absolute path may be a glob.
fn locate(name: &str) -> Result<Vec<ReactorFile>, String> {
    if let Some(SaltUrl { path, environment }) = SaltUrl::parse(name) {
        return Ok(vec![ReactorFile::Tree { environment: environment.unwrap_or_else(|| "base".to_owned()), path }]);
    }
    let read = |path: std::path::PathBuf| {
        let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
        if path.metadata().map_err(unreadable)?.len() > LARGEST_FILE_MIB << 20 {
            return Err(format!("{} is larger than the limit of {LARGEST_FILE_MIB} MiB", path.display()));
        }
        let source = natron_value::decode_text(std::fs::read(&path).map_err(unreadable)?);
        let source = source.map_err(|error| format!("{}:{error}", path.display()))?;
        Ok(ReactorFile::Elsewhere { path: path.display().to_string(), source })
    };
    let paths = natron_config::expand(name)?;
    if paths.is_empty() { Err("there is no such file".to_owned()) } else { paths.into_iter().map(read).collect() }
}

fn render(context: &RunnerContext, file: ReactorFile, event: Stimulus) -> Result<Vec<Chunk>, Diagnostics> {
    let variables = map! { "tag" => event.tag, "data" => event.data.clone() };
    let host = MasterHost::new(context, &Map::new(), None)?;
    Ok(layer::Low::read(host.render_work(Reactions { file, variables })?)?.chunks)
}

fn place(chunk: &Chunk) -> String {
    Diagnostic::new(format!("the reaction '{}' ({})", chunk.id, chunk.full_function()))
        .at(chunk.origin.clone())
        .to_string()
}

/// Without excerpts, since rendered text may hold secrets.
fn describe(file: &str, Diagnostics(errors): &Diagnostics) -> String {
    let describe = |error: &Diagnostic| match &error.origin {
        Some(_) => Diagnostic { excerpts: Vec::new(), ..error.clone() }.to_string(),
        None => format!("{file}: {}", error.message),
    };
    errors.iter().map(describe).collect::<Vec<_>>().join("; ")
}
