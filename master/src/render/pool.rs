//! Handing renders to worker processes, and the limits that they run under.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_bus::BusError;
use natron_bus::minion::Reply;
use natron_config::MasterConfig;
use natron_inputs::sharing::Reads;
use natron_model::{Answer, Call, Diagnostic, Diagnostics, Facts};
use natron_value::Map;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::pauses::{Room, Seat};
use super::process::{Halt, Impulse, TaskFiles, Worker};
use super::results::{CacheKey, Results};
use super::tasks::RenderTask;
use super::{Product, Task, Work};
use crate::metrics;
use crate::mine::Mine;

/// A worker of up to this size is used again, however low `render_memory_mb` is.
const LEAST_KEPT_MB: u64 = 32;
/// How many renders may wait for their hosts, for each one that may be at work.
const PAUSES_PER_PLACE: usize = 16;
/// A worker that has had no task for this long ends. Starting another takes a few milliseconds.
const IDLE_TIME: Duration = Duration::from_secs(5);

pub struct Pool {
    /// The one that was used last is at the end.
    idle: Mutex<Vec<(Instant, Worker)>>,
    places: Semaphore,
    /// Paused renders go on in places of their own, since behind a fleet's new ones they would hold their seats for long.
    places_to_resume: Semaphore,
    paused: Arc<Room<Render>>,
    results: Results,
    size: usize,
    time_limit: Duration,
    memory_mb: u64,
    mine: Mine,
}

/// A task that a worker has begun.
struct Render {
    worker: Worker,
    files: TaskFiles,
    grains: Map,
    /// Of `render_timeout`. The wait for a host does not count.
    time_left: Duration,
    metric: metrics::Compile,
}

/// How far a task that may pause has come.
pub enum Progress<T: RenderTask> {
    Ended(T::Output),
    /// It waits for the answer to this call.
    Paused(Call, Pause<T>),
}

/// What [`Pool::resume`] takes. Dropping it ends the render.
pub struct Pause<T>(Seat<Render>, PhantomData<fn() -> T>);

/// [`Progress`] for any kind of task.
enum Outcome {
    Ended(Box<Product>, Option<Reads>),
    Paused(Call, Seat<Render>),
}

/// What becomes of a render at a host-bound call.
enum AtHostCall {
    GiveUp,
    /// If there is room. A render that has paused before has a seat already.
    Pause(Option<Seat<Render>>),
}

impl Pool {
    /// Workers start when they are needed.
    pub fn new(config: &MasterConfig, mine: Mine) -> Pool {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // At least two, so that one stuck compile does not stop all others.
        let size = config.worker_threads.unwrap_or(cores.max(2)).min(1024);
        Pool {
            idle: Mutex::default(),
            places: Semaphore::new(size),
            places_to_resume: Semaphore::new(size),
            paused: Room::new(size * PAUSES_PER_PLACE, config.render_memory_mb.saturating_mul(size as u64)),
            results: Results::default(),
            size,
            time_limit: config.render_timeout,
            memory_mb: config.render_memory_mb,
            mine,
        }
    }

    /// The most tasks that are begun at a time.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Ends the workers that have not been needed for a while.
    pub fn retire_idle_workers(&self) {
        self.idle.lock().retain(|(since, _)| since.elapsed() < IDLE_TIME);
    }

    /// Dropping the future ends the compile, and the commands that it runs.
    pub async fn run<T: RenderTask>(
        &self,
        files: impl Into<TaskFiles>,
        facts: Facts,
        task: T,
    ) -> Result<T::Output, Diagnostics> {
        match self.begin(files, facts, task, false).await? {
            Progress::Ended(output) => Ok(output),
            Progress::Paused(..) => Err(other_work()),
        }
    }

    /// Like [`Pool::run`]. A render that `may_pause` waits for the answer to a host-bound call, if there is room.
    pub async fn begin<T: RenderTask>(
        &self,
        files: impl Into<TaskFiles>,
        facts: Facts,
        task: T,
        may_pause: bool,
    ) -> Result<Progress<T>, Diagnostics> {
        let at_call = if may_pause { AtHostCall::Pause(None) } else { AtHostCall::GiveUp };
        self.produce(files.into(), facts, task.into_work(), at_call).await?.into_progress()
    }

    /// `None` if the render has had to make way for others, and so must start over.
    pub async fn resume<T: RenderTask>(
        &self,
        Pause(seat, _): Pause<T>,
        answer: &Answer,
    ) -> Option<Result<Progress<T>, Diagnostics>> {
        let render = seat.wake()?;
        let _place = self.places_to_resume.acquire().await;
        let outcome = self.advance(render, Impulse::Answer(Some(answer)), AtHostCall::Pause(Some(seat))).await;
        Some(outcome.and_then(Outcome::into_progress))
    }

    async fn produce(
        &self,
        files: TaskFiles,
        facts: Facts,
        work: Work,
        at_call: AtHostCall,
    ) -> Result<Outcome, Diagnostics> {
        // Waiting first lets the minions of a job find what those ahead of them have left.
        let waiting = metrics::WAITING_COMPILES.hold();
        let _place = self.places.acquire().await;
        drop(waiting);
        let task = Task { tree: files.tree.outline(), facts, work };
        let mut key = CacheKey::of(&task);
        if let Some(product) = key.as_mut().and_then(|key| self.results.find(key)) {
            return Ok(Outcome::Ended(product.into(), None));
        }
        let worker = self.take().map_err(|error| Diagnostic::new(format!("cannot start a render worker: {error}")))?;
        let grains = task.facts.grains.clone();
        let render = Render { worker, files, grains, time_left: self.time_limit, metric: metrics::Compile::begin() };
        let mut outcome = self.advance(render, Impulse::Task(&task), at_call).await?;
        if let Outcome::Ended(product, reads) = &mut outcome
            && let Some((key, reads)) = key.zip(reads.take())
        {
            self.results.offer(key, reads, product);
        }
        Ok(outcome)
    }

    async fn advance(
        &self,
        mut render: Render,
        mut impulse: Impulse<'_>,
        mut at_call: AtHostCall,
    ) -> Result<Outcome, Diagnostics> {
        loop {
            let call = match self.work_until_halt(&mut render, impulse).await.map_err(Diagnostic::new)? {
                Halt::HostCall(call) => call,
                Halt::Done(product, reads) => {
                    self.put_back(render.worker);
                    return Ok(Outcome::Ended(product, reads));
                }
            };
            if let AtHostCall::Pause(earlier) = std::mem::replace(&mut at_call, AtHostCall::GiveUp) {
                let megabytes = render.worker.resident_mb();
                match self.paused.seat(render, megabytes, earlier, Instant::now()) {
                    Ok(seat) => return Ok(Outcome::Paused(call, seat)),
                    Err(unseated) => render = unseated,
                }
            }
            impulse = Impulse::Answer(None);
        }
    }

    /// A worker that dies or overruns fails this compile, and no other.
    async fn work_until_halt(&self, render: &mut Render, impulse: Impulse<'_>) -> Result<Halt, String> {
        let Render { worker, files, grains, time_left, metric } = render;
        let began = Instant::now();
        let halt = tokio::time::timeout(*time_left, worker.advance(impulse, files, &self.mine, grains)).await;
        *time_left = time_left.saturating_sub(began.elapsed());
        metric.add(began.elapsed());
        match halt {
            Ok(Ok(halt)) => Ok(halt),
            Ok(Err(BusError::Closed | BusError::Io(_))) => Err(worker.explain_death().await),
            Ok(Err(error)) => Err(format!("the compile is too large: {error}")),
            Err(_) => {
                Err(format!("the compile took longer than the limit of {:?} (`render_timeout`)", self.time_limit))
            }
        }
    }

    fn take(&self) -> std::io::Result<Worker> {
        while let Some((_, mut worker)) = self.idle.lock().pop() {
            if worker.is_alive() {
                return Ok(worker);
            }
        }
        Worker::start(self.memory_mb)
    }

    fn put_back(&self, worker: Worker) {
        // A worker gives no memory back, and the next compile is promised most of the limit.
        if worker.resident_mb() <= (self.memory_mb / 4).max(LEAST_KEPT_MB) {
            self.idle.lock().push((Instant::now(), worker));
        }
    }
}

impl Outcome {
    fn into_progress<T: RenderTask>(self) -> Result<Progress<T>, Diagnostics> {
        match self {
            Outcome::Paused(call, seat) => Ok(Progress::Paused(call, Pause(seat, PhantomData))),
            Outcome::Ended(product, _) => match *product {
                Product::Reply(Reply::Failed(errors)) => Err(errors),
                product => T::read(product).map(Progress::Ended).ok_or_else(other_work),
            },
        }
    }
}

fn other_work() -> Diagnostics {
    Diagnostic::new("the render worker did other work than it was given").into()
}
