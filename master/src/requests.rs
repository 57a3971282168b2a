//! Answering what a minion's jobs ask for: files, pillar, compiles, events, the mine, and calls on its peers.

mod compile;

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use natron_bus::minion::{FromMaster, JobRequest, MinionReport, PeerCall, Reply};
use natron_jobs::FullResult;
use natron_model::provenance::Provenance;
use natron_model::{Diagnostic, Diagnostics, Jid, PillarRequest};
use natron_secrets::Trail;
use natron_store::{ApprovalWrite, GrainOrder};
use natron_value::Map;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use self::compile::PausedCompiles;
use crate::approval::{self, PillarError};
use crate::ledger::{Batch, HeldReport, Ledger, Link, cluster};
use crate::pinned::Pinned;
use crate::pushed::Uploads;
use crate::render::{PillarCompiler, Replay};
use crate::runners::peer;
use crate::stop::Stop;
use crate::trees::off_thread;
use crate::{Master, mine, render, review, vault, withheld};

/// The most requests of one connection that are worked on, and the most jobs that are remembered for it.
const MAX_AT_ONCE: usize = 64;
/// A job can ask for several pillars, as with `pillarenv=`.
const PILLARS_PER_JOB: usize = 4;
/// As long as a job waits for a master that is away.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);

pub struct Requests {
    master: Arc<Master>,
    link: Link,
    pub report: HeldReport,
    runs: VecDeque<(Jid, Arc<JobMemory>)>,
    in_flight: Arc<Semaphore>,
}

/// What the master remembers of one job on one minion. Losing it only means work done again.
#[derive(Default)]
struct JobMemory {
    pinned: OnceCell<Arc<Pinned>>,
    pillars: tokio::sync::Mutex<VecDeque<CompiledPillar>>,
    paused: PausedCompiles,
    /// Ends its compiles once nobody waits for them.
    stop: Stop,
    /// Whether the minion has been given states to run.
    has_begun: AtomicBool,
    /// The changes of grains that its compiles have ordered.
    grain_orders: parking_lot::Mutex<Vec<GrainOrder>>,
    pillar_errors: parking_lot::Mutex<Option<Diagnostics>>,
    /// For `pillar.explain`. It names files and values that the minion must not learn.
    explanation: parking_lot::Mutex<Option<Provenance>>,
    uploads: parking_lot::Mutex<Uploads>,
}

#[derive(Clone)]
struct CompiledPillar {
    request: PillarRequest,
    /// The grains can change in the middle of a job.
    report: HeldReport,
    pillar: Map,
    replay: Replay,
}

impl Drop for Requests {
    fn drop(&mut self) {
        self.runs.iter().for_each(|(_, run)| run.stop.trigger("the connection has ended".to_owned()));
    }
}

impl Requests {
    pub fn new(master: Arc<Master>, link: Link, report: HeldReport) -> Requests {
        let in_flight = Arc::new(Semaphore::new(MAX_AT_ONCE));
        Requests { master, link, report, runs: VecDeque::new(), in_flight }
    }

    /// Replies when the answer is ready, without holding up the connection.
    pub fn answer(&mut self, serial: u64, jid: Jid, request: JobRequest) {
        let sender = self.link.sender.clone();
        let send = move |reply| sender.send(&FromMaster::Reply { serial, reply: Box::new(reply) });
        let Ok(permit) = self.in_flight.clone().try_acquire_owned() else {
            return drop(send(Reply::failed(format!("the minion has its limit of {MAX_AT_ONCE} requests under way"))));
        };
        let outside_job = || Arc::new(JobMemory { pinned: OnceCell::from(Arc::default()), ..JobMemory::default() });
        let is_of_daemon = matches!(request, JobRequest::PillarOutsideJob(_) | JobRequest::Condition(_));
        let run = if is_of_daemon { outside_job() } else { self.run(&jid) };
        let master = self.master.clone();
        let link = self.link.clone();
        let held_report = self.report.clone();
        tokio::spawn(async move {
            let work = async {
                let _turn = take_turn(&request).await;
                let asker =
                    Asker { master, link, unpacked_report: OnceLock::new(), held_report, run: run.clone(), jid };
                Box::pin(asker.answer_despite_outage(request)).await
            };
            let reply = run.stop.unless_stopped(work).await.unwrap_or_else(Reply::failed);
            if let Err(error) = send(reply) {
                let _ = send(Reply::failed(format!("the master cannot send its answer: {error}")));
            }
            drop(permit);
        });
    }

    /// Gives a job that the ledger does not know the snapshots that all its minions share.
    pub fn pin(&mut self, jid: &Jid, pinned: Arc<Pinned>) {
        let _ = self.run(jid).pinned.set(pinned);
    }

    fn run(&mut self, jid: &Jid) -> Arc<JobMemory> {
        if let Some((_, run)) = self.runs.iter().find(|(known, _)| known == jid) {
            return run.clone();
        }
        self.runs.truncate(MAX_AT_ONCE - 1);
        let run = Arc::<JobMemory>::default();
        self.runs.push_front((jid.clone(), run.clone()));
        run
    }

    /// Takes back what a run that has ended was to do to the grains and did not, as when a guard skipped the state.
    pub async fn withdraw_grain_orders(&self, jid: &Jid) {
        let run = self.runs.iter().find(|(known, _)| known == jid);
        let orders = run.map(|(_, run)| std::mem::take(&mut *run.grain_orders.lock())).unwrap_or_default();
        if orders.is_empty() {
            return;
        }
        let Requests { master, link, report, .. } = self;
        let withdraw = async {
            approval::approved_grains(master, &link.minion, &report.grains()).await?;
            approval::write(master, &link.minion, orders.into_iter().map(ApprovalWrite::EndOrder).collect()).await
        };
        if let Err(error) = withdraw.await {
            tracing::warn!("{}: cannot take back the orders for its grains: {error:#}", link.minion);
        }
    }

    /// Forgets the job, and gives the operator what the minion was not shown about its pillar.
    pub fn finish(&mut self, jid: &Jid, result: FullResult) -> FullResult {
        let position = self.runs.iter().position(|(known, _)| known == jid);
        let Some((_, run)) = position.and_then(|position| self.runs.remove(position)) else { return result };
        run.stop.trigger("the job has ended".to_owned());
        if let Some(explanation) = run.explanation.lock().take() {
            return withheld::with_explanation(result, &explanation);
        }
        match run.pillar_errors.lock().take() {
            Some(errors) => withheld::with_errors(result, &errors),
            None => result,
        }
    }
}

/// When a whole fleet asks at once, most of it waits here with its reports packed, and not at the render workers.
/// Jobs have a queue of their own, so that they do not wait behind all who have just connected.
async fn take_turn(request: &JobRequest) -> Option<SemaphorePermit<'static>> {
    static OF_DAEMONS: Semaphore = Semaphore::const_new(64);
    static OF_JOBS: Semaphore = Semaphore::const_new(512);
    match request {
        JobRequest::PillarOutsideJob(_) => OF_DAEMONS.acquire().await.ok(),
        JobRequest::Pillar(_) | JobRequest::Compile(_) => OF_JOBS.acquire().await.ok(),
        _ => None,
    }
}

struct Asker {
    master: Arc<Master>,
    link: Link,
    held_report: HeldReport,
    unpacked_report: OnceLock<MinionReport>,
    run: Arc<JobMemory>,
    jid: Jid,
}

impl Asker {
    /// Most requests do without it.
    fn report(&self) -> &MinionReport {
        self.unpacked_report.get_or_init(|| self.held_report.unpack())
    }

    /// A job that is running must not fail because a shared database is away for a moment.
    async fn answer_despite_outage(&self, request: JobRequest) -> Reply {
        let may_repeat = cluster::is_shared(&self.master.store) && request.is_repeatable();
        let again = may_repeat.then(|| request.clone());
        let reply = self.answer(request).await.unwrap_or_else(Reply::Failed);
        let Some(request) = again.filter(|_| matches!(reply, Reply::Failed(_))) else { return reply };
        let since = Instant::now();
        let mut was_away = false;
        while since.elapsed() < OUTAGE_PATIENCE && !self.has_database().await {
            was_away = true;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        if was_away { Box::pin(self.answer(request)).await.unwrap_or_else(Reply::Failed) } else { reply }
    }

    /// The ledger may not have noticed yet that it is gone, or that it is back.
    async fn has_database(&self) -> bool {
        let store = self.master.store.clone();
        self.master.ledger.read(|_| ()).await.is_ok()
            && tokio::task::spawn_blocking(move || store.latest_job().is_ok()).await.unwrap_or(false)
    }

    async fn answer(&self, request: JobRequest) -> Result<Reply, Diagnostics> {
        let pinned = self.run.pinned.get_or_try_init(|| self.job_snapshots()).await?;
        Ok(match request {
            JobRequest::ForgetPillar => {
                self.run.pillars.lock().await.clear();
                Reply::Data(true.into())
            }
            JobRequest::Outline => {
                let outline = pinned.states(&self.master).await?.outline();
                pinned.require_unchanged(&self.master, &[]).await?;
                Reply::Outline(outline)
            }
            JobRequest::Files(request) => {
                let snapshot = pinned.states(&self.master).await?;
                Reply::Files(off_thread(move || snapshot.serve(&request)).await?)
            }
            JobRequest::Pillar(request) | JobRequest::PillarOutsideJob(request) => {
                Reply::Pillar(self.pillar(pinned, request).await?)
            }
            JobRequest::Event(event) => self.hand_in(event, Ledger::take_event).await,
            JobRequest::Condition(condition) => self.hand_in(condition, Ledger::take_condition).await,
            JobRequest::ChangeMine(change) => self.hand_in(change, Ledger::change_mine).await,
            JobRequest::GetMine(query) => {
                let pillar = async {
                    let pillar = self.pillar(pinned, self.report().usual_pillar()).await;
                    pillar.map_err(|errors| anyhow::anyhow!("{errors}"))
                };
                let asker = (&self.link.minion, self.report());
                let found = mine::get_for_minion(&self.master, query, asker, pillar, &pinned.mine_targets).await;
                found.map_or_else(Reply::failed, Reply::Data)
            }
            JobRequest::ExplainPillar(request, question) => {
                let CompiledPillar { pillar, replay, .. } = self.compiled_pillar(pinned, request.clone()).await?;
                let explained = render::explain_pillar(
                    &self.master,
                    pinned,
                    &self.link.minion,
                    self.report(),
                    request,
                    question,
                    replay,
                )
                .await;
                *self.run.explanation.lock() = Some(explained.map_err(|errors| self.withhold(errors))?);
                Reply::Pillar(pillar)
            }
            JobRequest::Push(piece) => {
                let (master, minion, run) = (self.master.clone(), self.link.minion.clone(), self.run.clone());
                let taken = off_thread(move || Ok(run.uploads.lock().take(&master.config, &minion, piece))).await?;
                taken.map_or_else(|error| Reply::failed(format!("{error:#}")), |()| Reply::Data(true.into()))
            }
            JobRequest::Publish(publication) => {
                let results = peer::publish(&self.master, &self.link.minion, publication).await;
                results.map_or_else(|error| Reply::failed(format!("{error:#}")), Reply::Published)
            }
            JobRequest::Runner(PeerCall { call, .. }) if call.expose().function == natron_vault::Grant::RUNNER => {
                let Asker { master, link, jid, .. } = self;
                let granted = vault::grant(master, &link.minion, &self.report().grains, jid, call.expose()).await;
                granted.map_or_else(|error| Reply::failed(format!("{error:#}")), Reply::Returned)
            }
            JobRequest::Runner(call) => {
                let returned = peer::call_runner(&self.master, &self.link.minion, call).await;
                returned.map_or_else(|error| Reply::failed(format!("{error:#}")), Reply::Returned)
            }
            JobRequest::Compile(compile) => self.compile(pinned, compile).await?,
            JobRequest::Resume(token, answer) => self.resume(pinned, token, *answer).await?,
            JobRequest::Answers(pillar, answers) => {
                let pillar = self.pillar(pinned, pillar).await?;
                review::remember(&self.master, &self.link, self.report(), &pillar, answers, Some(Trail::default()))
                    .await;
                Reply::Data(true.into())
            }
        })
    }

    /// Gives the ledger a message with its size, and answers once that is committed.
    async fn hand_in<T: serde::Serialize + Send + 'static>(
        &self,
        message: T,
        take: fn(&mut Ledger, &mut Batch, &Link, T, usize) -> anyhow::Result<()>,
    ) -> Reply {
        let link = self.link.clone();
        let size = natron_bus::encode(&message).map_or(usize::MAX, |bytes| bytes.len());
        let taken = self.master.ledger.ask(move |ledger, batch| take(ledger, batch, &link, message, size)).await;
        taken.flatten().map_or_else(Reply::failed, |()| Reply::Data(true.into()))
    }

    /// `natron-call` has no job on the master, and gets snapshots of its own.
    async fn job_snapshots(&self) -> Result<Arc<Pinned>, Diagnostic> {
        let jid = self.jid.clone();
        let pinned = self.master.ledger.read(move |ledger| ledger.jobs.pinned(&jid)).await;
        let pinned = pinned.map_err(|error| Diagnostic::new(error.to_string()))?;
        Ok(pinned.unwrap_or_else(|| Arc::new(Pinned::of_both())))
    }

    async fn pillar(&self, pinned: &Pinned, request: PillarRequest) -> Result<Map, Diagnostics> {
        Ok(self.compiled_pillar(pinned, request).await?.pillar)
    }

    /// Compiled once, however often the states' compile starts over.
    async fn compiled_pillar(&self, pinned: &Pinned, request: PillarRequest) -> Result<CompiledPillar, Diagnostics> {
        let Asker { master, link, held_report, .. } = self;
        let mut pillars = self.run.pillars.lock().await;
        if let Some(known) = pillars.iter().find(|known| known.request == request && known.report.is_same(held_report))
        {
            return Ok(known.clone());
        }
        let report = self.report();
        let compiler = PillarCompiler::new(master, pinned, report, request.clone()).await;
        let mut compiler = compiler.map_err(|errors| self.withhold(errors))?;
        let asked: Vec<_> = [&request.pillarenv, &request.saltenv].into_iter().flatten().map(String::as_str).collect();
        pinned.require_unchanged(master, &asked).await?;
        let pillar = match approval::pillar_from(master, &mut compiler, &link.minion, report).await {
            Ok(pillar) => pillar,
            Err(PillarError::Failed(errors)) => return Err(self.withhold(errors).into()),
            Err(PillarError::Unapproved(refusal)) => return Err(self.refuse(refusal).await.into()),
        };
        pillars.truncate(PILLARS_PER_JOB - 1);
        let compiled = CompiledPillar { request, report: held_report.clone(), pillar, replay: compiler.replay() };
        pillars.push_front(compiled.clone());
        Ok(compiled)
    }

    /// Notes the grains for `pillar.approve`, since they may be those of a `natron-call`, which has no record.
    async fn refuse(&self, refusal: Diagnostic) -> Diagnostic {
        tracing::error!("{refusal}");
        let refused = Some(self.report().grains.clone());
        if let Err(error) =
            approval::write(&self.master, &self.link.minion, vec![ApprovalWrite::Refused(refused)]).await
        {
            tracing::warn!("{}: cannot note its grains: {error:#}", self.link.minion);
        }
        refusal
    }

    /// Keeps pillar's errors for the log and the operator, and gives what the minion may know of them.
    fn withhold(&self, errors: Diagnostics) -> Diagnostic {
        errors
            .0
            .iter()
            .for_each(|error| tracing::error!("{}: {:?}", self.link.minion, withheld::without_source(error)));
        *self.run.pillar_errors.lock() = Some(errors);
        Diagnostic::new(withheld::NOTICE)
    }
}
