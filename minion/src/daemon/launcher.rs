//! Starting job processes and waiting for them.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};

use natron_bus::{BusError, local};
use nix::sched::{CloneFlags, unshare};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::job::Assignment;
use crate::job_process::JOB_FLAG;

/// How many job processes the minions of a pack run at a time.
const PACK_JOBS: usize = 16;
/// How many more run for the functions that must be able to kill them.
const PACK_CONTROL_JOBS: usize = 4;

#[derive(Clone)]
pub enum Launcher {
    /// Each job starts at once.
    Direct,
    /// For minions that share a process: jobs wait for their turn.
    Queued { jobs: Lane, control: Lane },
}

/// The outer error means that no process started, and the inner one that its end is unknown.
type ProcessEnd = io::Result<io::Result<ExitStatus>>;

/// A queue, served by threads that each run one job at a time.
#[derive(Clone)]
pub struct Lane(mpsc::Sender<(Assignment, oneshot::Sender<ProcessEnd>)>);

impl Launcher {
    /// Must be called after the runtime is built, and before the minions open their files.
    pub fn queued() -> io::Result<Launcher> {
        Ok(Launcher::Queued { jobs: Lane::start(PACK_JOBS)?, control: Lane::start(PACK_CONTROL_JOBS)? })
    }

    pub async fn run(&self, assignment: Assignment) -> ProcessEnd {
        match self {
            Launcher::Direct => run_directly(&assignment).await,
            Launcher::Queued { control, .. } if natron_catalogue::nature(&assignment.call.function).skips_job_limit => {
                control.run(assignment).await
            }
            Launcher::Queued { jobs, .. } => jobs.run(assignment).await,
        }
    }
}

impl Lane {
    fn start(width: usize) -> io::Result<Lane> {
        let (sender, queue) = mpsc::channel::<(Assignment, oneshot::Sender<ProcessEnd>)>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..width {
            let queue = queue.clone();
            let (ready, wait) = mpsc::channel();
            std::thread::Builder::new().name("launcher".to_owned()).spawn(move || {
                // A child would otherwise copy and close each of the pack's thousands of descriptors. The thread keeps
                // those that are open now, among them the one that wakes the runtime.
                let _ = unshare(CloneFlags::CLONE_FILES);
                let _ = ready.send(());
                for (assignment, end) in std::iter::from_fn(|| queue.lock().recv().ok()) {
                    let _ = end.send(run_blocking(&assignment));
                }
            })?;
            let _ = wait.recv();
        }
        Ok(Lane(sender))
    }

    async fn run(&self, assignment: Assignment) -> ProcessEnd {
        let (sender, end) = oneshot::channel();
        let _ = self.0.send((assignment, sender));
        end.await.map_err(io::Error::other)?
    }
}

async fn run_directly(assignment: &Assignment) -> ProcessEnd {
    let mut process = tokio::process::Command::from(command(assignment)).spawn()?;
    if let Some(mut input) = process.stdin.take() {
        note_handover(assignment, local::send(&mut input, assignment).await);
    }
    Ok(process.wait().await)
}

fn run_blocking(assignment: &Assignment) -> ProcessEnd {
    let mut process = command(assignment).spawn()?;
    if let Some(mut input) = process.stdin.take() {
        note_handover(assignment, local::write(&mut input, assignment));
    }
    Ok(process.wait())
}

fn command(assignment: &Assignment) -> Command {
    // This very program, even if an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("natron-minion").args([JOB_FLAG, natron_log::argument_for_helper(), assignment.jid.as_str()]);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    command
}

fn note_handover(assignment: &Assignment, sent: Result<(), BusError>) {
    if let Err(error) = sent {
        tracing::error!("job {}: cannot pass it to its process: {error}", assignment.jid);
    }
}
