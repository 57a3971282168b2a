//! Answering what a minion's jobs ask for: files, pillar and compiles.

use std::collections::VecDeque;
use std::sync::Arc;

use natron_bus::minion::{Compile, FromMaster, Reply, Report, Request};
use natron_model::{Diagnostic, Diagnostics, Facts, Jid, Outcome, PillarRequest};
use natron_value::{Map, Value};
use tokio::sync::{OnceCell, Semaphore};

use crate::ledger::Link;
use crate::trees::{Pinned, off_thread};
use crate::{Master, render};

/// The most requests of one connection that are worked on, and the most jobs that are remembered for it.
const MAX_AT_ONCE: usize = 64;
/// A job can ask for several pillars, as with `pillarenv=`.
const PILLARS_PER_JOB: usize = 4;

/// All that a minion learns of an error in pillar. The source around it may be another minion's secret.
const PILLAR_FAILED: &str = "Pillar failed to render. The master's log has the reason.";

pub struct Requests {
    master: Arc<Master>,
    link: Link,
    pub report: Report,
    runs: VecDeque<(Jid, Arc<Run>)>,
    in_flight: Arc<Semaphore>,
}

/// What the master remembers of one job on one minion. Losing it only means work done again.
#[derive(Default)]
struct Run {
    pinned: OnceCell<Arc<Pinned>>,
    pillars: tokio::sync::Mutex<VecDeque<(PillarRequest, Map)>>,
    pillar_errors: parking_lot::Mutex<Option<Diagnostics>>,
}

impl Requests {
    pub fn new(master: Arc<Master>, link: Link, report: Report) -> Requests {
        Requests { master, link, report, runs: VecDeque::new(), in_flight: Arc::new(Semaphore::new(MAX_AT_ONCE)) }
    }

    /// Replies when the answer is ready, without holding up the connection.
    pub fn answer(&mut self, serial: u64, jid: Jid, request: Request) {
        let sender = self.link.sender.clone();
        let send = move |reply| sender.send(&FromMaster::Reply { serial, reply: Box::new(reply) });
        let Ok(permit) = self.in_flight.clone().try_acquire_owned() else {
            return drop(send(Reply::failed(format!("the minion has its limit of {MAX_AT_ONCE} requests under way"))));
        };
        let asker = Asker { master: self.master.clone(), report: self.report.clone(), run: self.run(&jid), jid };
        tokio::spawn(async move {
            if let Err(error) = send(asker.answer(request).await.unwrap_or_else(Reply::Failed)) {
                let _ = send(Reply::failed(format!("the master cannot send its answer: {error}")));
            }
            drop(permit);
        });
    }

    fn run(&mut self, jid: &Jid) -> Arc<Run> {
        if let Some((_, run)) = self.runs.iter().find(|(known, _)| known == jid) {
            return run.clone();
        }
        self.runs.truncate(MAX_AT_ONCE - 1);
        let run = Arc::<Run>::default();
        self.runs.push_front((jid.clone(), run.clone()));
        run
    }

    /// Forgets the job, and gives the operator the pillar errors that the minion was not shown.
    pub fn finish(&mut self, jid: &Jid, outcome: Outcome) -> Outcome {
        let run = self.runs.iter().position(|(known, _)| known == jid).and_then(|index| self.runs.remove(index));
        let Some(errors) = run.and_then(|(_, run)| run.pillar_errors.lock().take()) else { return outcome };
        let with = |texts: Vec<String>| match &outcome.value {
            Value::Str(text) if text.contains(PILLAR_FAILED) => Some(format!("ERROR: {}", texts.join("\n\n")).into()),
            Value::List(items) if *items == [PILLAR_FAILED.into()] => Some(Value::from(texts)),
            _ => None,
        };
        let full = errors.0.iter().map(|error| format!("Pillar failed to render: {error}"));
        match (with(errors.0.iter().map(without_source).collect()), with(full.collect())) {
            (Some(value), revealed) => Outcome { value, revealed, ..outcome },
            _ => outcome,
        }
    }
}

/// A pillar error for the log and the history, which must not hold pillar's text.
pub fn without_source(error: &Diagnostic) -> String {
    format!("Pillar failed to render: {}", Diagnostic { excerpts: Vec::new(), ..error.clone() })
}

struct Asker {
    master: Arc<Master>,
    report: Report,
    run: Arc<Run>,
    jid: Jid,
}

impl Asker {
    async fn answer(&self, request: Request) -> Result<Reply, Diagnostics> {
        let pinned = self.run.pinned.get_or_init(|| self.job_snapshots()).await;
        let states = async || self.master.trees.states(pinned).await;
        Ok(match request {
            Request::Outline => Reply::Outline(states().await?.outline()),
            Request::Files(request) => {
                let snapshot = states().await?;
                Reply::Files(off_thread(move || snapshot.serve(&request)).await?)
            }
            Request::Pillar(request) => Reply::Pillar(self.pillar(pinned, request).await?),
            Request::Compile(compile) => {
                let Compile { request, pillar, opts, grains, moment, answers } = *compile;
                let pillar = self.pillar(pinned, pillar).await?;
                let facts = render::state_facts(&self.master.config, &self.report, Facts { grains, pillar, opts });
                self.master
                    .workers
                    .run(states().await?, facts, render::Work::States { request, moment, answers })
                    .await?
            }
        })
    }

    /// `natron-call` has no job on the master, and gets snapshots of its own.
    async fn job_snapshots(&self) -> Arc<Pinned> {
        let jid = self.jid.clone();
        self.master.ledger.read(move |ledger| ledger.jobs.pinned(&jid)).await.ok().flatten().unwrap_or_default()
    }

    /// Compiled once, however often the states' compile is replayed.
    async fn pillar(&self, pinned: &Pinned, request: PillarRequest) -> Result<Map, Diagnostics> {
        let mut pillars = self.run.pillars.lock().await;
        if let Some((_, pillar)) = pillars.iter().find(|(known, _)| *known == request) {
            return Ok(pillar.clone());
        }
        let pillar = render::pillar(&self.master, pinned, &self.report, request.clone()).await.map_err(|errors| {
            let minion = self.report.opts.get_str("id").unwrap_or_default();
            errors.0.iter().for_each(|error| tracing::error!("{minion}: {:?}", without_source(error)));
            *self.run.pillar_errors.lock() = Some(errors);
            Diagnostic::new(PILLAR_FAILED)
        })?;
        pillars.truncate(PILLARS_PER_JOB - 1);
        pillars.push_front((request, pillar.clone()));
        Ok(pillar)
    }
}
