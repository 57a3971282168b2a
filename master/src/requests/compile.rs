//! Compiling a minion's states, with the pauses in which it answers their host-bound calls.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use natron_bus::MAX_MESSAGE;
use natron_bus::ask::Rendered;
use natron_bus::minion::{Compile, PauseToken, Reply};
use natron_model::{Answer, Diagnostic, Diagnostics, Facts};
use natron_value::Map;
use parking_lot::Mutex;

use super::Asker;
use crate::approval::Compilation;
use crate::pinned::Pinned;
use crate::render::{self, Pause, Progress, StatesWork};
use crate::review;

/// A job has several where a template or a parallel state starts a compile of its own.
const PAUSES_PER_JOB: usize = 4;

/// The compiles of one job that wait for its answer.
#[derive(Default)]
pub(super) struct PausedCompiles(Mutex<VecDeque<(PauseToken, Pause<StatesWork>, Underway)>>);

/// What the master needs again when a compile ends.
struct Underway {
    /// With all the answers so far.
    compile: Box<Compile>,
    pillar: Map,
    /// Of the answers that came one at a time.
    answer_bytes: usize,
}

impl PausedCompiles {
    fn add(&self, pause: Pause<StatesWork>, underway: Underway) -> PauseToken {
        // Not a count, since a token from an earlier connection must fit nothing.
        let token = PauseToken(fastrand::u64(..));
        let mut paused = self.0.lock();
        paused.truncate(PAUSES_PER_JOB - 1);
        paused.push_front((token, pause, underway));
        token
    }

    fn take(&self, token: PauseToken) -> Option<(Pause<StatesWork>, Underway)> {
        let mut paused = self.0.lock();
        let position = paused.iter().position(|(known, ..)| *known == token)?;
        paused.remove(position).map(|(_, pause, underway)| (pause, underway))
    }
}

impl Asker {
    pub(super) async fn compile(&self, pinned: &Pinned, compile: Box<Compile>) -> Result<Reply, Diagnostics> {
        let master = &self.master;
        self.refuse_if_cancelled(pinned)?;
        let pillar = self.pillar(pinned, compile.pillar.clone()).await?;
        let states = pinned.states(master).await?;
        pinned.require_unchanged(master, &Vec::from_iter(compile.request.saltenv.as_deref())).await?;
        let overridden = match compile.overridden.clone() {
            Some(overridden) => overridden,
            None => pinned.pillar(master).await?.overridden.to_vec(),
        };
        let claimed =
            Facts { grains: compile.grains.clone(), pillar: pillar.clone(), opts: compile.opts.clone(), overridden };
        let facts = render::state_facts(&master.config, self.report(), claimed);
        let work =
            StatesWork { request: compile.request.clone(), moment: compile.moment, answers: compile.answers.clone() };
        let progress = master.workers.begin(states, facts, work, compile.can_resume).await;
        self.reply(pinned, Underway { compile, pillar, answer_bytes: 0 }, progress).await
    }

    pub(super) async fn resume(
        &self,
        pinned: &Pinned,
        token: PauseToken,
        answer: Answer,
    ) -> Result<Reply, Diagnostics> {
        let Some((pause, mut underway)) = self.run.paused.take(token) else { return Ok(Reply::Forgotten) };
        self.refuse_if_cancelled(pinned)?;
        // Past these, the compile could not start over.
        underway.answer_bytes += natron_bus::encode(&answer).map_or(MAX_MESSAGE, |bytes| bytes.len());
        if underway.answer_bytes >= MAX_MESSAGE || underway.compile.answers.len() >= Answer::MOST_IN_A_RENDER {
            let (calls, mebibytes) = (Answer::MOST_IN_A_RENDER, MAX_MESSAGE >> 20);
            let reason = format!("the templates' calls on the minion pass the limit of {calls}, or of {mebibytes} MiB");
            return Err(Diagnostic::new(reason).into());
        }
        let Some(progress) = self.master.workers.resume(pause, &answer).await else { return Ok(Reply::Forgotten) };
        underway.compile.answers.push(answer);
        self.reply(pinned, underway, progress).await
    }

    /// A run that has waited for another one on its minion counts as running, though it has not begun.
    fn refuse_if_cancelled(&self, pinned: &Pinned) -> Result<(), Diagnostic> {
        match pinned.cancelled_by().filter(|_| !self.run.has_begun.load(Ordering::Relaxed)) {
            Some(user) => Err(Diagnostic::new(format!("The job was cancelled by {user} before this run began."))),
            None => Ok(()),
        }
    }

    async fn reply(
        &self,
        pinned: &Pinned,
        underway: Underway,
        progress: Result<Progress<StatesWork>, Diagnostics>,
    ) -> Result<Reply, Diagnostics> {
        let Asker { master, link, .. } = self;
        let remember = |trail| {
            let answers = underway.compile.answers.clone();
            review::remember(master, link, self.report(), &underway.pillar, answers, trail)
        };
        match progress {
            Err(errors) => {
                remember(None).await;
                Err(errors)
            }
            Ok(Progress::Paused(call, pause)) => {
                self.note_orders(pinned, &underway.compile, &Rendered::Suspended(call.clone())).await;
                Ok(Reply::Paused(call, self.run.paused.add(pause, underway)))
            }
            Ok(Progress::Ended(mut rendered)) => {
                if let Rendered::Done(compiled) = &mut rendered {
                    remember(Some(compiled.trail())).await;
                    pinned.label(compiled).await;
                    if let Some(low) = compiled.low() {
                        let mut environments: Vec<_> = low.chunks.iter().map(|it| it.environment.as_str()).collect();
                        environments.dedup();
                        pinned.require_unchanged(master, &environments).await?;
                        self.run.has_begun.store(true, Ordering::Relaxed);
                    }
                }
                self.note_orders(pinned, &underway.compile, &rendered).await;
                Ok(rendered.into())
            }
        }
    }

    async fn note_orders(&self, pinned: &Pinned, compile: &Compile, rendered: &Rendered<natron_inputs::Compiled>) {
        let Asker { master, link, jid, .. } = self;
        let report = self.report();
        let compilation = Compilation { master, pinned, minion: &link.minion, report, jid, compile };
        match compilation.note_orders(rendered).await {
            Ok(orders) => self.run.grain_orders.lock().extend(orders),
            Err(error) => tracing::warn!("{}: cannot note the grains that its states set: {error:#}", link.minion),
        }
    }
}
