//! The render worker's side: takes tasks on standard input, and answers on standard output.

use std::fs::File;
use std::io::BufReader;
use std::os::fd::AsFd;
use std::sync::Arc;

use natron_bus::mine::MineQuery;
use natron_bus::minion::Reply;
use natron_bus::{BusError, local};
use natron_catalogue::PillarPlace;
use natron_fileserver::{MemoryCache, RemoteFiles};
use natron_inputs::sharing::{Reads, Renders, ResultCache};
use natron_inputs::{HostAccess, Inputs, Relay};
use natron_model::{Answer, Call, CallError, CallResult, ContentHash, Facts, FileError, Files, Functions};
use natron_python::Library;
use natron_value::{Map, Value};
use natron_vault::Grant;
use nix::sys::resource::{Resource, setrlimit};
use parking_lot::Mutex;

use super::repeated_calls::RepeatedCalls;
use super::{FileAnswer, FromWorker, Product, Replay, Task, Work};

/// The first argument that makes any of Natron's programs a render worker. The log level and the memory limit follow.
pub const WORKER_FLAG: &str = "--render-worker";

/// The most bytes of rendered files that a worker keeps for other minions.
const SHARED_BYTES: u64 = 32 << 20;

struct Pipes {
    input: BufReader<File>,
    output: File,
}

/// Works until the master closes the pipe.
pub fn run_worker(memory_mb: u64) -> anyhow::Result<()> {
    let bytes = memory_mb.saturating_mul(1 << 20);
    setrlimit(Resource::RLIMIT_DATA, bytes, bytes)?;
    // A core dump would hold pillar.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let input = BufReader::new(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    let pipes = Arc::new(Mutex::new(Pipes { input, output: std::io::stdout().as_fd().try_clone_to_owned()?.into() }));
    let cache = Arc::new(MemoryCache::default());
    // The shared results must not use up the memory that templates are promised.
    let results = Arc::new(ResultCache::new(SHARED_BYTES.min(bytes / 16) as usize));
    // Consecutive tasks mostly read the same tree, whose manifests are then decoded once.
    let mut trees: Vec<Arc<RemoteFiles>> = Vec::new();
    let relay: Relay = Arc::new({
        let pipes = pipes.clone();
        move |call| ask_host(&mut pipes.lock(), call).ok().flatten()
    });
    loop {
        let received = local::read(&mut pipes.lock().input);
        let task: Task = match received {
            Err(BusError::Closed) => return Ok(()),
            other => other?,
        };
        let files = trees.iter().find(|files| *files.outline() == task.tree).cloned().unwrap_or_else(|| {
            let pipes = pipes.clone();
            let files = Arc::new(RemoteFiles::new(task.tree.clone(), cache.clone(), move |request| {
                let Pipes { input, output } = &mut *pipes.lock();
                let answer =
                    local::write(output, &FromWorker::Files(request)).and_then(|()| local::read::<FileAnswer>(input));
                answer.map_err(|error| FileError(error.to_string()))?
            }));
            trees.truncate(3);
            trees.insert(0, files.clone());
            files
        });
        let renders = Renders { cache: results.clone(), tree: ContentHash::of(&natron_bus::encode(&task.tree)?) };
        let facts = task.facts.clone();
        let overrides = match &task.work {
            Work::Pillar(request, _) | Work::ExplainPillar(request, ..) => request.overrides.clone(),
            _ => Map::new(),
        };
        let host = || pillar_host(&pipes, facts, files.clone(), overrides);
        let (product, reads) = perform(task, files.clone(), host, relay.clone(), renders);
        let output = &mut pipes.lock().output;
        local::write(output, &FromWorker::Done(Box::new(product), reads)).or_else(|error| {
            let failure = Reply::failed(format!("the compile's result is too large: {error}"));
            local::write(output, &FromWorker::Done(Box::new(Product::Reply(failure)), None))
        })?;
    }
}

fn pillar_host(pipes: &Arc<Mutex<Pipes>>, facts: Facts, files: Arc<RemoteFiles>, overrides: Map) -> Arc<dyn Functions> {
    let load = Box::new({
        let pipes = pipes.clone();
        move || ask_python(&mut pipes.lock()).map_err(|error| FileError(error.to_string()))?
    });
    let get_grant = Box::new({
        let pipes = pipes.clone();
        move || ask_token(&mut pipes.lock())
    });
    let pipes = pipes.clone();
    let mine = Box::new(move |call: &Call| ask_mine(&mut pipes.lock(), call));
    let place = PillarPlace::new(facts, files, mine, load);
    place.act_for_minion(get_grant, overrides);
    place
}

/// Also gives what the product rests on, if it can be shared.
pub(super) fn perform(
    Task { facts, work, .. }: Task,
    files: Arc<dyn Files>,
    pillar_host: impl FnOnce() -> Arc<dyn Functions>,
    relay: Relay,
    renders: Renders,
) -> (Product, Option<Reads>) {
    match work {
        Work::Review(work) => {
            let (result, reads) = work.perform(files, facts, || HostAccess::Live(pillar_host()), renders);
            (Product::Review(result), reads)
        }
        Work::Pillar(request, Replay { moment, answers }) => {
            let host = RepeatedCalls::new(pillar_host(), answers);
            let inputs = Inputs::new(files, facts, HostAccess::Live(host.clone()), moment);
            recorded(&inputs, renders, || match natron_compile::pillar(&inputs, &request) {
                Ok(pillar) => Product::Pillar(pillar, host.take_answers()),
                Err(errors) => Product::Reply(Reply::Failed(errors)),
            })
        }
        Work::ExplainPillar(request, question, Replay { moment, answers }) => {
            let host = RepeatedCalls::new(pillar_host(), answers);
            let inputs = Inputs::new(files, facts, HostAccess::Live(host), moment);
            match natron_compile::explain::pillar(&inputs, &request, &question) {
                Ok((answer, _)) => (Product::Explained(answer.into()), None),
                Err(errors) => (Product::Reply(Reply::Failed(errors)), None),
            }
        }
        Work::Own { work, moment, answers } => {
            let inputs = Inputs::new(files, facts, HostAccess::Relayed(answers, relay), moment);
            (Product::Reply(super::own::perform(&inputs, work)), None)
        }
        Work::States { request, moment, answers } => {
            // Nothing here can reach this host: an unanswered call goes back to the minion.
            let inputs = Inputs::new(files, facts, HostAccess::Relayed(answers, relay), moment);
            recorded(&inputs, renders, || {
                let compiled = natron_compile::states(&inputs, &request);
                let finished = || compiled.map_or_else(Reply::Failed, Reply::Compiled);
                Product::Reply(inputs.waiting_for().map_or_else(finished, Reply::Suspended))
            })
        }
    }
}

/// Runs a compile, and gives what it read. One that warns is not shared, so that each minion's warnings are logged.
fn recorded(inputs: &Inputs, renders: Renders, compile: impl FnOnce() -> Product) -> (Product, Option<Reads>) {
    let (compiled, reads) = inputs.recording(renders, || natron_compile::with_remarks(compile));
    let (product, remarks) = compiled;
    remarks.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    (product, reads.filter(|_| remarks.warnings.is_empty()))
}

fn ask_host(Pipes { input, output }: &mut Pipes, call: &Call) -> Result<Option<Answer>, BusError> {
    local::write(output, &FromWorker::HostCall(call.clone()))?;
    local::read(input)
}

fn ask_python(Pipes { input, output }: &mut Pipes) -> Result<Result<Library, FileError>, BusError> {
    local::write(output, &FromWorker::Python)?;
    local::read(input)
}

fn ask_token(Pipes { input, output }: &mut Pipes) -> CallResult<Grant> {
    local::write(output, &FromWorker::VaultToken)?;
    local::read::<Result<Grant, String>>(input)?.map_err(CallError::Failed)
}

fn ask_mine(Pipes { input, output }: &mut Pipes, call: &Call) -> CallResult<Value> {
    local::write(output, &FromWorker::Mine(MineQuery::of(call)?))?;
    local::read::<Result<Value, String>>(input)?.map_err(CallError::Failed)
}
