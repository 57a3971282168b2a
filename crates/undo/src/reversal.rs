//! Taking a saved run back: putting back the changes that still stand, and restarting what has to read them again.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Instant;

use jiff::Timestamp;
use natron_engine::files::PathResource;
use natron_engine::{
    Action, Actor, Executor, FollowUp, Library, OwedReactions, Recorder, Resources, Restorer, Simulator, Wanted, fail,
};
use natron_host::{Command, Host, View};
use natron_model::{CallResult, MinionView, ResourceId, StateResult, Undo, Verdict};

use crate::judge::{Item, Judge, Judgement};
use crate::net::{Makers, NetChange, SavedRun};
use crate::paths::PathRestorer;
use crate::report::StateReport;
use crate::snapshot::{Key, Snapshot, Survey, cannot_restore};

pub struct Reversal<'a> {
    pub host: &'a Host,
    pub executor: &'a dyn Executor,
    pub library: &'a Library,
    /// The log of the undo itself. `None` makes it a dry run.
    pub log: Option<&'a dyn Recorder>,
    pub owed: Option<&'a dyn OwedReactions>,
    /// Also puts back what has changed again since.
    pub force: bool,
}

pub struct Undone {
    /// The last state of the run comes first.
    pub states: Vec<StateResult>,
    /// The resources that the undo has changed, whatever `no_log` hides.
    pub changed: Vec<ResourceId>,
}

/// Changes that are put back in one go. Only those of a kind that [goes together](Restorer::goes_together) are several.
type Batch<'r> = Vec<Item<'r>>;

struct Work<'a> {
    reversal: &'a Reversal<'a>,
    run: &'a SavedRun,
    reports: Vec<StateReport>,
}

impl Reversal<'_> {
    pub fn take_back(&self, run: &SavedRun) -> Undone {
        let started = Timestamp::now();
        let mut work = Work { reversal: self, run, reports: run.states.iter().map(StateReport::new).collect() };
        for change in &run.irreversible {
            work.reports[change.state].note_problem(&change.resource, "cannot be undone", &change.reason);
        }
        let judge = Judge { survey: self.survey(), run, force: self.force };
        let Judgement { mut due, already_undone, mut refused } = judge.judge(run.changes.iter().rev());
        already_undone.iter().for_each(|(_, change)| work.reports[change.state].was_already_undone = true);

        // With nothing put back there is nothing new to read, unless an earlier attempt has left that undone.
        let is_owed = |state: usize| self.owed.is_some_and(|owed| owed.is_owed(&run.states[state].reaction));
        let follow_ups = run.follow_ups.iter().filter(|(state, _)| !due.is_empty() || is_owed(*state));
        let (tools, refreshes): (Vec<_>, Vec<_>) = follow_ups.partition(|(_, it)| matches!(it, FollowUp::Tool(_)));
        let book = self.owed.filter(|_| self.log.is_some());
        for (book, (state, _)) in book.iter().cycle().zip(&refreshes) {
            book.owe(&run.states[*state].reaction);
        }

        let (last, first): (Vec<_>, Vec<_>) = self.batches(&due).into_iter().partition(|batch| self.comes_last(batch));
        work.put_back(first);
        // What was put back may have hidden them, as a mount hides its folder.
        if self.log.is_some() && !due.is_empty() && !refused.is_empty() {
            let doubted: HashSet<_> = refused.iter().map(|((key, _), _)| *key).collect();
            let again = judge.judge(run.changes.iter().rev().filter(|(key, _)| doubted.contains(key)));
            work.put_back(self.batches(&again.due));
            due.extend(again.due);
            refused = again.refused;
        }
        for ((key, change), reason) in refused {
            work.reports[change.state].note_problem(&key.id(), "was left as it is", &reason);
        }

        tools.into_iter().for_each(|(state, follow_up)| work.follow_up(*state, follow_up, &due));
        // Services start in the order in which the run had dealt with them.
        work.put_back(last.into_iter().rev().collect());
        for (state, follow_up) in refreshes {
            work.follow_up(*state, follow_up, &due);
            if let Some(book) = book.filter(|_| !work.reports[*state].has_problems()) {
                book.settle(&run.states[*state].reaction);
            }
        }

        let changed = work.reports.iter().flat_map(|report| &report.applied).map(|it| it.resource.clone()).collect();
        let results =
            work.reports.into_iter().rev().filter_map(|report| report.into_result(started, self.log.is_none()));
        let mut states: Vec<_> = results.chain(run.is_incomplete.then(incomplete)).collect();
        set_apart(&mut states);
        Undone { states, changed }
    }

    fn survey(&self) -> Survey<'_> {
        Survey { view: self.host, minion: MinionView::new(self.executor), library: self.library }
    }

    fn restorer(&self, key: &Key) -> Option<Restorer> {
        if let Key::Resource(id) = key { self.library.restorer(id) } else { None }
    }

    fn batches<'r>(&self, due: &Batch<'r>) -> Vec<Batch<'r>> {
        let goes_together = |key: &Key| self.restorer(key).is_some_and(|restorer| restorer.goes_together);
        let are_together = |(one, first): &(&Key, &NetChange), (other, second): &(&Key, &NetChange)| {
            first.step == second.step && goes_together(one) && one.id().kind == other.id().kind
        };
        due.chunk_by(are_together).map(<[_]>::to_vec).collect()
    }

    fn comes_last(&self, batch: &Batch<'_>) -> bool {
        batch.iter().any(|(key, change)| match (&change.before, self.restorer(key)) {
            (Snapshot::Resource(wanted), Some(restorer)) => (restorer.comes_last)(wanted),
            _ => false,
        })
    }
}

impl<'a> Work<'a> {
    /// One may rest on another, as a user does on a group. So those that fail are tried again while any succeeds.
    fn put_back(&mut self, mut batches: Vec<Batch<'a>>) {
        loop {
            let count = batches.len();
            let makers = Makers::among(batches.iter().flatten().copied());
            let attempts = batches.into_iter().filter_map(|batch| {
                let has_to_wait = batch.iter().any(|(key, change)| makers.have_made(key, change));
                let done = if has_to_wait { fail(Makers::REASON) } else { self.attempt(&batch) };
                done.err().map(|error| (batch, error))
            });
            let failed: Vec<_> = attempts.collect();
            if failed.len() < count {
                batches = failed.into_iter().map(|(batch, _)| batch).collect();
                continue;
            }
            for (batch, error) in failed {
                for (key, change) in batch {
                    self.reports[change.state].note_problem(&key.id(), "could not be put back", &error.to_string());
                }
            }
            return;
        }
    }

    fn attempt(&mut self, batch: &Batch<'a>) -> CallResult<()> {
        let Work { reversal, run, .. } = *self;
        let (first_key, first) = batch[0];
        self.act(first.state, |actor| match first_key {
            Key::Path(path) => {
                let restorer = PathRestorer { host: reversal.host, folders: &run.folders, force: reversal.force };
                let resource = resource_for(path, first, reversal.force);
                actor.put_back(Resources::of(resource), |_| restorer.restore(path.as_ref(), &first.before))
            }
            Key::Resource(id) => {
                let Some(restorer) = reversal.library.restorer(id) else { return fail(cannot_restore(id)) };
                (restorer.restore)(
                    &batch.iter().filter_map(|(key, change)| wanted(key, change)).collect::<Vec<_>>(),
                    actor,
                )
            }
        })?;
        for (key, change) in batch {
            let what = if change.before == Snapshot::Absent { "removed" } else { "restored" };
            self.reports[change.state].note_change(&key.id(), what, change.caveat.as_ref());
        }
        Ok(())
    }

    fn follow_up(&mut self, state: usize, follow_up: &FollowUp, due: &Batch<'_>) {
        let library = self.reversal.library;
        let (resource, what, done) = match follow_up {
            FollowUp::Tool(words) if words.first().is_none_or(|tool| self.reversal.host.which(tool).is_none()) => {
                return;
            }
            FollowUp::Tool(words) => {
                let done = self.act(state, |actor| actor.apply(RunAgain(words.clone())));
                (ResourceId::new("command", words.join(" ")), "run again", done)
            }
            FollowUp::Refresh { resource, .. } if due.iter().any(|(key, _)| key.id() == *resource) => return,
            FollowUp::Refresh { resource, how } => {
                let Some(restorer) = library.restorer(resource) else { return };
                (resource.clone(), how.as_str(), self.act(state, |actor| (restorer.refresh)(resource, how, actor)))
            }
        };
        match done {
            Ok(()) => self.reports[state].note_change(&resource, what, None),
            Err(error) => self.reports[state].note_problem(&resource, &format!("failed to {what}"), &error.to_string()),
        }
    }

    /// Does nothing in a dry run.
    fn act(&mut self, state: usize, work: impl FnOnce(&mut Actor<'_>) -> CallResult<()>) -> CallResult<()> {
        let Reversal { host, executor, log, .. } = *self.reversal;
        if log.is_none() {
            return Ok(());
        }
        let began = Instant::now();
        let report = &mut self.reports[state];
        let mut actor = Actor::new(host, executor, &report.chunk, log);
        let done = work(&mut actor);
        report.applied.extend(actor.into_changes());
        report.duration += began.elapsed();
        done
    }
}

fn wanted<'r>(key: &'r Key, change: &'r NetChange) -> Option<Wanted<'r>> {
    let Key::Resource(id) = key else { return None };
    Some((id, if let Snapshot::Resource(snapshot) = &change.before { Some(snapshot) } else { None }))
}

/// As much of the path as putting it back may change.
fn resource_for(path: &OsString, change: &NetChange, force: bool) -> PathResource {
    let resource = PathResource::new(path);
    match (&change.before, &change.after) {
        _ if force && !change.before.is_directory() => resource.with_tree(),
        (Snapshot::Path(before), Snapshot::Path(after))
            if before.node == after.node && before.content.is_none() && !force =>
        {
            if before.has_set_times {
                resource.with_times()
            } else {
                resource.without_content()
            }
        }
        _ => resource,
    }
}

fn incomplete() -> StateResult {
    StateResult {
        comment: "The run made further changes, which cannot be undone: its undo log could not be written".to_owned(),
        ..StateResult::stand_in("state", "undo", "the rest of the run", "unknown", Verdict::Failed)
    }
}

/// Numbers the results, and keeps their tags distinct.
fn set_apart(states: &mut [StateResult]) {
    let mut seen = HashSet::new();
    for (number, state) in states.iter_mut().enumerate() {
        state.run_number = number;
        if !seen.insert((state.id.clone(), state.name.to_string())) {
            state.name = format!("{} ({number})", state.name).into();
        }
    }
}

/// A [`FollowUp::Tool`]. As an action it enters the undo's own log, for whoever undoes that.
struct RunAgain(Vec<String>);

impl Action for RunAgain {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn follow_up(&self) -> Option<FollowUp> {
        Some(FollowUp::Tool(self.0.clone()))
    }

    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let Some((tool, arguments)) = self.0.split_first() else { return Ok(()) };
        actor.host.run(&Command::tool(tool).args(arguments))?.checked()?;
        Ok(())
    }
}
