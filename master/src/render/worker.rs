//! The render worker's side: takes tasks on standard input, and answers on standard output.

use std::fs::File;
use std::io::BufReader;
use std::os::fd::AsFd;
use std::sync::Arc;

use natron_bus::mine::MineQuery;
use natron_bus::minion::Reply;
use natron_bus::{BusError, local};
use natron_fileserver::{MemoryCache, RemoteFiles};
use natron_model::{Call, CallError, CallResult, FileError, HostAccess, Inputs, Moment};
use natron_modules::PillarHost;
use natron_python::{Library, PillarPython};
use natron_value::Value;
use nix::sys::resource::{Resource, setrlimit};
use parking_lot::Mutex;

use super::{FileAnswer, FromWorker, Product, Task, Work};

/// The first argument that makes any of Natron's programs a render worker. The log level and the memory limit follow.
pub const WORKER_FLAG: &str = "--render-worker";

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
    // Consecutive tasks mostly read the same tree, whose manifests are then decoded once.
    let mut trees: Vec<Arc<RemoteFiles>> = Vec::new();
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
        let done = FromWorker::Done(Box::new(perform(task, &pipes, files)));
        let output = &mut pipes.lock().output;
        local::write(output, &done).or_else(|error| {
            local::write(
                output,
                &FromWorker::Done(Box::new(Product::Reply(Reply::failed(format!(
                    "the compile's result is too large: {error}"
                ))))),
            )
        })?;
    }
}

fn perform(Task { facts, work, .. }: Task, pipes: &Arc<Mutex<Pipes>>, files: Arc<RemoteFiles>) -> Product {
    let pillar_host = {
        let (pipes, facts, files) = (pipes.clone(), facts.clone(), files.clone());
        let load = Box::new({
            let pipes = pipes.clone();
            move || ask_python(&mut pipes.lock()).map_err(|error| FileError(error.to_string()))?
        });
        let mine = Box::new(move |call: &Call| ask_mine(&mut pipes.lock(), call));
        let host = PillarHost::with_mine(facts.clone(), files.clone(), mine);
        move || HostAccess::Live(PillarPython::new(host, facts, files, load))
    };
    let reply = match work {
        Work::Review(work) => return Product::Review(work.perform(files, facts, pillar_host)),
        Work::Pillar(request) => {
            let pillar = natron_compile::pillar(&Inputs::new(files, facts, pillar_host(), Moment::now()), &request);
            pillar.map_or_else(Reply::Failed, Reply::Pillar)
        }
        Work::ExplainPillar(request, question) => {
            let inputs = Inputs::new(files, facts, pillar_host(), Moment::now());
            match natron_compile::explain::pillar(&inputs, &request, &question) {
                Ok((answer, pillar)) => return Product::Explained(answer.into(), pillar),
                Err(errors) => Reply::Failed(errors),
            }
        }
        Work::Own { work, moment, answers } => {
            super::own::perform(&Inputs::new(files, facts, HostAccess::Recorded(answers), moment), work)
        }
        Work::States { request, moment, answers } => {
            // Nothing here can reach this host: an unanswered call goes back to the minion.
            let inputs = Inputs::new(files, facts, HostAccess::Recorded(answers), moment);
            let compiled = natron_compile::states(&inputs, &request);
            inputs.waiting_for().map_or_else(|| compiled.map_or_else(Reply::Failed, Reply::Compiled), Reply::Suspended)
        }
    };
    Product::Reply(reply)
}

fn ask_python(Pipes { input, output }: &mut Pipes) -> Result<Result<Library, FileError>, BusError> {
    local::write(output, &FromWorker::Python)?;
    local::read(input)
}

fn ask_mine(Pipes { input, output }: &mut Pipes, call: &Call) -> CallResult<Value> {
    local::write(output, &FromWorker::Mine(MineQuery::of(call)?))?;
    local::read::<Result<Value, String>>(input)?.map_err(CallError::Failed)
}
