//! The master's end of one worker process.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;

use natron_bus::{BusError, local};
use natron_catalogue::PillarPlace;
use natron_fileserver::Snapshot;
use natron_inputs::sharing::Reads;
use natron_model::{Answer, Call, FileError};
use natron_value::Map;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::BufReader;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::{FileAnswer, FromWorker, Product, Task, WORKER_FLAG};
use crate::mine::Mine;
use crate::pinned::PillarTrees;
use crate::trees::off_thread;
use crate::vault::Policies;

/// What a worker may read during one task.
pub struct TaskFiles {
    pub(super) tree: Arc<Snapshot>,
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

pub(super) struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    memory_mb: u64,
    is_busy: bool,
}

/// What sets a worker going.
pub(super) enum Impulse<'a> {
    Task(&'a Task),
    /// To its host-bound call. With `None` it gives the render up.
    Answer(Option<&'a Answer>),
}

/// Where a worker stops by itself.
pub(super) enum Halt {
    Done(Box<Product>, Option<Reads>),
    HostCall(Call),
}

impl Worker {
    pub fn start(memory_mb: u64) -> std::io::Result<Worker> {
        // This very program, even if an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("natron-master").args([WORKER_FLAG, natron_log::argument_for_helper(), &memory_mb.to_string()]);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| std::io::Error::other("it has no pipes"))?;
        Ok(Worker { process, input, output: BufReader::new(output), memory_mb, is_busy: false })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Serves the worker's requests until it halts. `grains` are those of the minion that it renders for.
    pub async fn advance(
        &mut self,
        impulse: Impulse<'_>,
        files: &TaskFiles,
        mine: &Mine,
        grains: &Map,
    ) -> Result<Halt, BusError> {
        self.is_busy = true;
        match impulse {
            Impulse::Task(task) => local::send(&mut self.input, task).await?,
            Impulse::Answer(answer) => local::send(&mut self.input, &answer).await?,
        }
        loop {
            match local::receive(&mut self.output).await? {
                FromWorker::Done(product, reads) => {
                    self.is_busy = false;
                    return Ok(Halt::Done(product, reads));
                }
                FromWorker::HostCall(call) => return Ok(Halt::HostCall(call)),
                FromWorker::VaultToken => {
                    let answer = files.policies.issue(None, Map::new()).await;
                    local::send(&mut self.input, &answer).await?;
                }
                FromWorker::Mine(query) => {
                    let answer = mine.get_for_pillar(&query, grains).await;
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

    /// The memory of its own that it holds. 0 if that cannot be read.
    pub fn resident_mb(&self) -> u64 {
        let resident = self.process.id().and_then(|pid| natron_render::resident_mib(&pid.to_string()));
        resident.unwrap_or(0) as u64
    }

    pub async fn explain_death(&mut self) -> String {
        match self.process.wait().await {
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

/// A worker that is given up in the middle of a task takes pillar's commands with it, which run in its process group.
impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(pid) = self.process.id().filter(|_| self.is_busy) {
            let _ = killpg(Pid::from_raw(pid as i32), Signal::SIGKILL);
        }
    }
}
