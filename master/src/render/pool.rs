//! The long-lived worker processes, and the limits that they run under.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use natron_bus::minion::Reply;
use natron_bus::{BusError, local};
use natron_catalogue::PillarPlace;
use natron_config::MasterConfig;
use natron_fileserver::Snapshot;
use natron_inputs::sharing::Reads;
use natron_model::{Diagnostic, Diagnostics, Facts, FileError};
use natron_value::Map;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::io::BufReader;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Semaphore;

use super::results::{CacheKey, Results};
use super::tasks::RenderTask;
use super::{FileAnswer, FromWorker, Product, Task, WORKER_FLAG, Work};
use crate::metrics;
use crate::mine::Mine;
use crate::pinned::PillarTrees;
use crate::trees::off_thread;
use crate::vault::Policies;

/// A worker of up to this size is used again, however low `render_memory_mb` is.
const LEAST_KEPT_MB: u64 = 32;

pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    places: Semaphore,
    results: Results,
    size: usize,
    time_limit: Duration,
    memory_mb: u64,
    mine: Mine,
}

/// What a worker may read during one task.
pub struct TaskFiles {
    tree: Arc<Snapshot>,
    /// As in [`PillarTrees`].
    python: Option<Result<Arc<Snapshot>, FileError>>,
    policies: Policies,
}

impl From<Arc<Snapshot>> for TaskFiles {
    fn from(tree: Arc<Snapshot>) -> TaskFiles {
        TaskFiles { tree, python: None, policies: Policies::default() }
    }
}

impl TaskFiles {
    pub fn of_pillar(trees: PillarTrees, policies: Policies) -> TaskFiles {
        TaskFiles { tree: trees.pillar, python: trees.python, policies }
    }
}

struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    is_busy: bool,
}

impl Pool {
    /// Workers start when they are first needed.
    pub fn new(config: &MasterConfig, mine: Mine) -> Pool {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // At least two, so that one stuck compile does not stop all others.
        let size = config.worker_threads.unwrap_or(cores.max(2)).min(1024);
        Pool {
            idle: Mutex::default(),
            places: Semaphore::new(size),
            results: Results::default(),
            size,
            time_limit: config.render_timeout,
            memory_mb: config.render_memory_mb,
            mine,
        }
    }

    /// The most workers at a time.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Dropping the future ends the compile, and the commands that it runs.
    pub async fn run<T: RenderTask>(
        &self,
        files: impl Into<TaskFiles>,
        facts: Facts,
        task: T,
    ) -> Result<T::Output, Diagnostics> {
        let product = self.produce(files.into(), facts, task.into_work()).await?;
        T::read(product).ok_or_else(|| Diagnostic::new("the render worker did other work than it was given").into())
    }

    async fn produce(&self, files: TaskFiles, facts: Facts, work: Work) -> Result<Product, Diagnostics> {
        // Waiting first lets the minions of a job find what those ahead of them have left.
        let waiting = metrics::WAITING_COMPILES.hold();
        let _place = self.places.acquire().await;
        drop(waiting);
        let task = Task { tree: files.tree.outline(), facts, work };
        let mut key = CacheKey::of(&task);
        let product = if let Some(product) = key.as_mut().and_then(|key| self.results.find(key)) {
            product
        } else {
            let (product, reads) = self.delegate(&task, &files).await?;
            key.zip(reads).into_iter().for_each(|(key, reads)| self.results.offer(key, reads, &product));
            product
        };
        if let Product::Reply(Reply::Failed(errors)) = product { Err(errors) } else { Ok(product) }
    }

    /// A worker that dies or overruns fails this compile, and no other.
    async fn delegate(&self, task: &Task, files: &TaskFiles) -> Result<(Product, Option<Reads>), Diagnostics> {
        let _running = metrics::Compile::begin();
        let mut worker =
            self.take().map_err(|error| Diagnostic::new(format!("cannot start a render worker: {error}")))?;
        let failure = match tokio::time::timeout(self.time_limit, worker.perform(task, self, files)).await {
            Ok(Ok(done)) => {
                // A worker gives no memory back, and the next compile is promised most of the limit.
                if worker.resident_mb().is_none_or(|used| used <= (self.memory_mb / 4).max(LEAST_KEPT_MB)) {
                    self.idle.lock().push(worker);
                }
                return Ok(done);
            }
            Ok(Err(BusError::Closed | BusError::Io(_))) => self.explain_death(worker).await,
            Ok(Err(error)) => format!("the compile is too large: {error}"),
            Err(_) => format!("the compile took longer than the limit of {:?} (`render_timeout`)", self.time_limit),
        };
        Err(Diagnostic::new(failure).into())
    }

    fn take(&self) -> std::io::Result<Worker> {
        while let Some(mut worker) = self.idle.lock().pop() {
            if matches!(worker.process.try_wait(), Ok(None)) {
                return Ok(worker);
            }
        }
        // This very program, even if an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("natron-master").args([
            WORKER_FLAG,
            natron_log::argument_for_helper(),
            &self.memory_mb.to_string(),
        ]);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| std::io::Error::other("it has no pipes"))?;
        Ok(Worker { process, input, output: BufReader::new(output), is_busy: false })
    }

    async fn explain_death(&self, mut worker: Worker) -> String {
        match worker.process.wait().await {
            Ok(status) if status.signal() == Some(Signal::SIGABRT as i32) => format!(
                "the compile was stopped: a template needs more memory than the limit of {} MiB (`render_memory_mb`), \
                 or nests without end",
                self.memory_mb
            ),
            Ok(status) => format!("the process that compiled this ended with {status}"),
            Err(error) => format!("the process that compiled this was lost: {error}"),
        }
    }
}

impl Worker {
    async fn perform(
        &mut self,
        task: &Task,
        pool: &Pool,
        files: &TaskFiles,
    ) -> Result<(Product, Option<Reads>), BusError> {
        self.is_busy = true;
        local::send(&mut self.input, task).await?;
        loop {
            match local::receive(&mut self.output).await? {
                FromWorker::Done(product, reads) => {
                    self.is_busy = false;
                    return Ok((*product, reads));
                }
                FromWorker::VaultToken => {
                    let answer = files.policies.issue(None, Map::new()).await;
                    local::send(&mut self.input, &answer).await?;
                }
                FromWorker::Mine(query) => {
                    let answer = pool.mine.get_for_pillar(&query, &task.facts.grains).await;
                    local::send(&mut self.input, &answer.map_err(|error| format!("{error:#}"))).await?;
                }
                FromWorker::Python => {
                    let states = files.python.clone().unwrap_or_else(|| Ok(Arc::new(Snapshot::overlay(Vec::new()))));
                    let library = off_thread(move || PillarPlace::python_of(states?.as_ref())).await;
                    local::send(&mut self.input, &library).await?;
                }
                FromWorker::Files(request) => {
                    let snapshot = files.tree.clone();
                    let answer: FileAnswer = off_thread(move || snapshot.serve(&request)).await;
                    local::send(&mut self.input, &answer).await?;
                }
            }
        }
    }

    fn resident_mb(&self) -> Option<u64> {
        natron_render::resident_mib(&self.process.id()?.to_string()).map(|mib| mib as u64)
    }
}

/// A worker that is given up in the middle of a task takes pillar's commands with it, which run in its process group.
impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(pid) = self.process.id().filter(|_| self.is_busy) {
            let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
    }
}
