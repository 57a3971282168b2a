//! Compiling for minions from their cached grains and recorded answers. Only a diff asks them anything, in `questions`.

mod answers;
mod proposal;
mod questions;

use std::collections::VecDeque;
use std::sync::Arc;

use natron_bus::minion::MinionReport;
use natron_fileserver::Snapshot;
use natron_model::{Answer, Call, CompileRequest, Diagnostic, Diagnostics, Facts, Layer, MinionId, Moment, Selection};
use natron_review::diff::{self, DiffReport, Groups, Side};
use natron_review::{CheckReport, Detail, Kind, Offline, Problem, Review, Reviewed, Severity, Tally};
use natron_secrets::Secrets;
use natron_value::Map;
use tokio::task::spawn_blocking;

use crate::approval::{self, PillarError};
use crate::pinned::{PillarTrees, Pinned};
use crate::render::{self, CommonReview, PillarReview};
use crate::stop::OwnedTask;
use crate::vault::Policies;
use crate::{Master, ledger, reactor};

pub use self::answers::remember;
pub use self::proposal::ProposedTrees;
use self::proposal::{Move, move_external_pillar};
pub use self::questions::Asker;
use self::questions::Questions;

/// What to compile, and for whom.
pub struct Survey {
    pub master: Arc<Master>,
    pub selection: Selection,
    pub minions: ledger::Recipients,
    /// Whether the user may know of the master's own config.
    pub includes_reactor: bool,
}

/// A state tree and its pillar, at one moment.
#[derive(Clone)]
struct Snapshots {
    states: Arc<Snapshot>,
    /// Pillar always runs the live tree's Python.
    pillar: PillarTrees,
    moves: Vec<Move>,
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
    /// `None` if the minion is not to be asked anything.
    questions: Option<Questions>,
}

impl Survey {
    pub async fn check(self) -> anyhow::Result<CheckReport> {
        let pinned = Arc::new(Pinned::of_both());
        let live = self.live(&pinned).await?;
        let mut tally = Tally::default();
        tally.add_common(self.common_problems(&live).await?);
        let review = move |mut subject: Subject| {
            let live = live.clone();
            let pinned = pinned.clone();
            async move {
                let (mut reviewed, pillar) = subject.review(&live, Detail::Nothing).await;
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

    pub async fn diff(self, proposal: ProposedTrees, asker: Option<Asker>) -> anyhow::Result<DiffReport> {
        let live = self.live(&Pinned::of_both()).await?;
        let mut groups = Groups::default();
        let master = self.master.clone();
        let next = spawn_blocking(move || proposal.snapshot(&master.config.common, &master.trees)).await??;
        let proposed = Snapshots {
            states: next.states.clone(),
            pillar: PillarTrees { pillar: next.pillar.clone(), ..live.pillar.clone() },
            moves: next.moves.clone(),
        };
        groups.add_common(&self.common_problems(&live).await?, self.common_problems(&proposed).await?);
        let compare = move |subject: Subject| subject.compare(live.clone(), proposed.clone(), asker.clone());
        self.each(compare, |id, compared| match compared {
            Ok((states, (problems, difference))) => groups.add(id, states, problems, difference),
            Err(unknown) => groups.add(id, 0, vec![*unknown], None),
        })
        .await?;
        Ok(groups.finish(next.replacements))
    }

    /// The low state of the survey's only minion, or the problems that stand in its way.
    pub async fn list(self) -> anyhow::Result<Reviewed> {
        let live = self.live(&Pinned::of_both()).await?;
        let review = move |mut subject: Subject| {
            let live = live.clone();
            async move { Ok(subject.review(&live, Detail::Listing).await.0) }
        };
        let mut only = Reviewed::default();
        self.each(review, |_, reviewed| match reviewed {
            Ok(reviewed) => only = reviewed,
            Err(unknown) => only.problems.push(*unknown),
        })
        .await?;
        Ok(only)
    }

    async fn live(&self, pinned: &Pinned) -> anyhow::Result<Snapshots> {
        let states = pinned.states(&self.master).await?;
        Ok(Snapshots { states, pillar: pinned.pillar(&self.master).await?, moves: Vec::new() })
    }

    /// The problems of the tree's Python and of the reactor.
    async fn common_problems(&self, trees: &Snapshots) -> anyhow::Result<Vec<Problem>> {
        let config = &self.master.config;
        let reactor = self.includes_reactor.then(|| config.reactor.clone());
        let (files, mut found) =
            spawn_blocking(move || reactor.as_ref().map(reactor::check::files)).await?.unwrap_or_default();
        let facts = Facts::new(Map::new(), Map::new(), config.common.opts.clone());
        let reviewed = self.master.workers.run(trees.states.clone(), facts, CommonReview(files)).await;
        found.extend(reviewed.unwrap_or_else(|errors| problems(errors, Review::compile_failed)));
        Ok(found)
    }

    /// Gives `take` each minion's result in order of id. Only a few are under way at a time, which bounds memory and
    /// lets the compiles of real jobs in between. Dropping the future ends them.
    async fn each<T: Send + 'static, Work: Future<Output = anyhow::Result<T>> + Send + 'static>(
        self,
        work: impl Fn(Subject) -> Work,
        mut take: impl FnMut(MinionId, Result<T, Box<Problem>>),
    ) -> anyhow::Result<()> {
        let Survey { master, selection, minions, .. } = self;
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
                questions: None,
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

/// How many states were checked, the problems that a change brings, and its difference.
type Compared = (usize, (Vec<Problem>, Option<diff::Difference>));

impl Subject {
    async fn compare(mut self, live: Snapshots, proposed: Snapshots, asker: Option<Asker>) -> anyhow::Result<Compared> {
        if let Some(asker) = asker {
            self.questions = Questions::of(&self.master, asker, &self.id).await?;
        }
        let (mut old, old_pillar) = self.review(&live, Detail::Desired).await;
        let (mut new, new_pillar) = self.review(&proposed, Detail::Desired).await;

        // What does not depend on the missing answers can be compared, if both sides go without the same SLS.
        let mut left_out = [old.unanswered_sls.clone(), new.unanswered_sls.clone()].concat();
        left_out.sort();
        left_out.dedup();
        let has_compiled = |reviewed: &Reviewed| reviewed.desired.is_some() || !reviewed.unanswered_sls.is_empty();
        if !left_out.is_empty() && has_compiled(&old) && has_compiled(&new) {
            old.desired = self.states(&live, &old_pillar, Detail::Desired, &left_out).await.desired;
            new.desired = self.states(&proposed, &new_pillar, Detail::Desired, &left_out).await.desired;
        }
        let compare = move || {
            let secrets = self.secrets(&[&old_pillar, &new_pillar]);
            let states = new.states;
            let live = Side { reviewed: old, files: &*live.states };
            (states, diff::compare(live, Side { reviewed: new, files: &*proposed.states }, left_out, secrets))
        };
        Ok(spawn_blocking(compare).await?)
    }

    /// What a tree gives this minion, and the pillar that went into it.
    async fn review(&mut self, trees: &Snapshots, detail: Detail) -> (Reviewed, Map) {
        let (pillar, mut problems) = self.pillar(trees).await;
        let mut reviewed = Reviewed::default();
        if let Some(pillar) = &pillar {
            reviewed = self.states(trees, pillar, detail, &[]).await;
            while self.ask(std::mem::take(&mut reviewed.askable), trees, pillar).await {
                reviewed = self.states(trees, pillar, detail, &[]).await;
            }
        }
        reviewed.problems.append(&mut problems);
        (reviewed, pillar.unwrap_or_default())
    }

    /// Whether the minion has answered any of the calls.
    async fn ask(&mut self, mut calls: Vec<Call>, trees: &Snapshots, pillar: &Map) -> bool {
        // The minion would run the live tree's function of that name, which may do anything.
        calls.retain(|call| !trees.pillar.overridden.contains(&call.function));
        if calls.is_empty() || self.questions.is_none() {
            return false;
        }
        let known = self.secrets(&[pillar]);
        let answered = self.answers.len();
        if let Some(questions) = &mut self.questions {
            self.answers.extend(questions.answers(calls, &known).await);
        }
        self.answers.len() > answered
    }

    fn secrets(&self, pillars: &[&Map]) -> Secrets {
        let mut secrets = Secrets::new(&self.secret_keys());
        pillars.iter().chain(&[&self.report.opts, &self.report.grains]).for_each(|data| secrets.learn(data));
        secrets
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
        let (mut facts, request) =
            render::pillar_task(&self.master, &self.report, self.report.usual_pillar(), &trees.pillar.overridden);
        move_external_pillar(&mut facts.opts, &trees.moves);
        let work = PillarReview { request, moment: self.moment, secret_keys: self.secret_keys() };
        // A proposed tree has no say in what may be read from Vault.
        let policies = Policies::of_minion(&self.master, None, &self.id, &self.report.grains).await;
        let files = render::TaskFiles::of_pillar(trees.pillar.clone(), policies);
        let reviewed = self.master.workers.run(files, facts, work).await;
        reviewed.unwrap_or_else(|errors| (None, problems(errors, Review::pillar_failed)))
    }

    async fn states(&self, trees: &Snapshots, pillar: &Map, detail: Detail, left_out: &[String]) -> Reviewed {
        let MinionReport { grains, mut opts } = self.report.clone();
        opts.insert("__cli", "salt-minion");
        let own_renderers = trees.pillar.overridden.iter().filter(|name| name.starts_with("_renderers/"));
        let claimed = Facts { grains, pillar: pillar.clone(), opts, overridden: own_renderers.cloned().collect() };
        let facts = render::state_facts(&self.master.config, &self.report, claimed);
        let work = Offline {
            request: CompileRequest::new(self.selection.clone(), Layer::Low),
            answers: self.answers.clone(),
            moment: self.moment,
            secret_keys: self.secret_keys(),
            detail,
            left_out: left_out.to_vec(),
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
