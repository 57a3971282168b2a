//! Compiling for minions without asking them anything, from their cached grains and recorded answers.

mod answers;
mod proposal;

use std::collections::VecDeque;
use std::sync::Arc;

use natron_bus::minion::MinionReport;
use natron_fileserver::Snapshot;
use natron_model::{Answer, CompileRequest, Diagnostic, Diagnostics, Facts, Layer, MinionId, Moment, Selection};
use natron_review::diff::{self, DiffReport, Groups, Side};
use natron_review::{CheckReport, Kind, Offline, Problem, Review, Reviewed, Severity, Tally};
use natron_secrets::Secrets;
use natron_value::Map;
use tokio::task::spawn_blocking;

use crate::approval::{self, PillarError};
use crate::pinned::{PillarTrees, Pinned};
use crate::render::{self, PillarReview};
use crate::stop::OwnedTask;
use crate::{Master, ledger};

pub use self::answers::remember;
pub use self::proposal::ProposedTrees;

/// What to compile, and for whom.
pub struct Survey {
    pub master: Arc<Master>,
    pub selection: Selection,
    pub minions: ledger::Recipients,
}

/// A state tree and its pillar, at one moment.
#[derive(Clone)]
struct Snapshots {
    states: Arc<Snapshot>,
    /// Pillar always runs the live tree's Python.
    pillar: PillarTrees,
}

/// One minion, as the master last heard from it.
struct Subject {
    id: MinionId,
    master: Arc<Master>,
    selection: Selection,
    report: MinionReport,
    answers: Vec<Answer>,
    /// The same for both trees, so that time and chance make no difference between them.
    moment: Moment,
}

impl Survey {
    pub async fn check(self) -> anyhow::Result<CheckReport> {
        let pinned = Arc::new(Pinned::of_both());
        let live = self.live(&pinned).await?;
        let mut tally = Tally::default();
        let review = move |subject: Subject| {
            let live = live.clone();
            let pinned = pinned.clone();
            async move {
                let (mut reviewed, pillar) = subject.review(&live, false).await;
                reviewed.problems.extend(subject.unapproved(&pinned, &pillar).await?);
                Ok(reviewed)
            }
        };
        self.each(review, |id, reviewed| match reviewed {
            Ok(Reviewed { problems, states, .. }) => tally.add(id, states, problems),
            Err(unknown) => tally.add(id, 0, vec![*unknown]),
        })
        .await?;
        Ok(tally.finish())
    }

    pub async fn diff(self, proposal: ProposedTrees) -> anyhow::Result<DiffReport> {
        let live = self.live(&Pinned::of_both()).await?;
        let mut groups = Groups::default();
        let master = self.master.clone();
        let next = spawn_blocking(move || proposal.snapshot(&master.config.common, &master.trees)).await??;
        let proposed = Snapshots {
            states: next.states.clone(),
            pillar: PillarTrees { pillar: next.pillar.clone(), ..live.pillar.clone() },
        };
        let compare = move |subject: Subject| {
            let live = live.clone();
            let proposed = proposed.clone();
            async move {
                let (old, old_pillar) = subject.review(&live, true).await;
                let (new, new_pillar) = subject.review(&proposed, true).await;
                let compare = move || {
                    let mut secrets = Secrets::new(&subject.secret_keys());
                    let known = [&old_pillar, &new_pillar, &subject.report.opts, &subject.report.grains];
                    known.into_iter().for_each(|data| secrets.learn(data));
                    let states = new.states;
                    let live = Side { reviewed: old, files: &*live.states };
                    (states, diff::compare(live, Side { reviewed: new, files: &*proposed.states }, secrets))
                };
                Ok(spawn_blocking(compare).await?)
            }
        };
        self.each(compare, |id, compared| match compared {
            Ok((states, (problems, difference))) => groups.add(id, states, problems, difference),
            Err(unknown) => groups.add(id, 0, vec![*unknown], None),
        })
        .await?;
        Ok(groups.finish(next.replacements))
    }

    async fn live(&self, pinned: &Pinned) -> anyhow::Result<Snapshots> {
        Ok(Snapshots { states: pinned.states(&self.master).await?, pillar: pinned.pillar(&self.master).await? })
    }

    /// Gives `take` each minion's result in order of id. Only a few are under way at a time, which bounds memory and
    /// lets the compiles of real jobs in between. Dropping the future ends them.
    async fn each<T: Send + 'static, Work: Future<Output = anyhow::Result<T>> + Send + 'static>(
        self,
        work: impl Fn(Subject) -> Work,
        mut take: impl FnMut(MinionId, Result<T, Box<Problem>>),
    ) -> anyhow::Result<()> {
        let Survey { master, selection, minions } = self;
        for ledger::Exclusion { minion, status, reason } in minions.excluded {
            take(minion, Err(unknown(&status.explain(&reason))));
        }
        let ids = minions.matched;
        let with_report = |ledger: &ledger::Ledger, id| (ledger.fleet.report(&id).cloned(), id);
        // Waits for a commit, so that the answers of a compile that has just ended are in the store.
        let known: Vec<_> =
            master.ledger.ask(move |ledger, _| ids.into_iter().map(|id| with_report(ledger, id)).collect()).await?;
        let mut under_way: VecDeque<(MinionId, OwnedTask<anyhow::Result<T>>)> = VecDeque::new();
        for (report, id) in known {
            let Some(report) = report else {
                take(id, Err(unknown("the master has no grains of this minion, which has not connected yet")));
                continue;
            };
            let answers = master.store.answers(&id)?;
            let subject = Subject {
                id: id.clone(),
                master: master.clone(),
                selection: selection.clone(),
                report: report.unpack(),
                answers,
                moment: Moment::now(),
            };
            under_way.push_back((id, OwnedTask(tokio::spawn(work(subject)))));
            if under_way.len() > 2 * master.workers.size()
                && let Some((id, mut task)) = under_way.pop_front()
            {
                take(id, Ok((&mut task.0).await??));
            }
        }
        for (id, mut task) in under_way {
            take(id, Ok((&mut task.0).await??));
        }
        Ok(())
    }
}

fn unknown(reason: &str) -> Box<Problem> {
    Box::new(Problem::new(Severity::Incomplete, Kind::UnknownMinion, Diagnostic::new(reason)))
}

impl Subject {
    /// What a tree gives this minion, and the pillar that went into it.
    async fn review(&self, trees: &Snapshots, describe: bool) -> (Reviewed, Map) {
        let (pillar, mut problems) = self.pillar(trees).await;
        let mut reviewed = match &pillar {
            Some(pillar) => self.states(trees, pillar.clone(), describe).await,
            None => Reviewed::default(),
        };
        reviewed.problems.append(&mut problems);
        (reviewed, pillar.unwrap_or_default())
    }

    /// The error that the minion's real pillar would fail with, if its grains wait for approval.
    async fn unapproved(&self, pinned: &Pinned, pillar: &Map) -> anyhow::Result<Vec<Problem>> {
        let Subject { master, id, report, .. } = self;
        if master.config.trusts_grains || !approval::has_secrets(master, pillar) {
            return Ok(Vec::new());
        }
        let approved = approval::approved_grains(master, id, &report.grains).await?.grains;
        if approval::changed_grains(&approved, &report.grains).is_empty() {
            return Ok(Vec::new());
        }
        Ok(match approval::pillar(master, pinned, id, report, report.usual_pillar()).await {
            Err(PillarError::Unapproved(refusal)) => problems(refusal.into(), Review::pillar_failed),
            _ => Vec::new(),
        })
    }

    async fn pillar(&self, trees: &Snapshots) -> (Option<Map>, Vec<Problem>) {
        let (facts, request) =
            render::pillar_task(&self.master, &self.report, self.report.usual_pillar(), &trees.pillar.overridden);
        let work = PillarReview { request, moment: self.moment, secret_keys: self.secret_keys() };
        let reviewed = self.master.workers.run(trees.pillar.clone(), facts, work).await;
        reviewed.unwrap_or_else(|errors| (None, problems(errors, Review::pillar_failed)))
    }

    async fn states(&self, trees: &Snapshots, pillar: Map, describe: bool) -> Reviewed {
        let MinionReport { grains, mut opts } = self.report.clone();
        opts.insert("__cli", "salt-minion");
        let facts = render::state_facts(&self.master.config, &self.report, Facts::new(grains, pillar, opts));
        let work = Offline {
            request: CompileRequest::new(self.selection.clone(), Layer::Low),
            answers: self.answers.clone(),
            moment: self.moment,
            secret_keys: self.secret_keys(),
            describe,
        };
        let failed = |errors| Reviewed { problems: problems(errors, Review::compile_failed), ..Reviewed::default() };
        self.master.workers.run(trees.states.clone(), facts, work).await.unwrap_or_else(failed)
    }

    fn secret_keys(&self) -> Vec<String> {
        self.report.secret_keys(&self.master.config.common.secret_keys)
    }
}

fn problems(errors: Diagnostics, note: fn(&mut Review, Diagnostics)) -> Vec<Problem> {
    let mut review = Review::default();
    note(&mut review, errors);
    review.finish()
}
