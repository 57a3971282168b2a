//! Writing down what a run changes, before it does.
//!
//! Nothing here fails a run, which must be possible on a full disk. What cannot be saved is marked as irreversible.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};

use indexmap::IndexSet;
use natron_engine::files::PathResource;
use natron_engine::{Extent, Library, Recorder, Step, Target, fail, is_hidden, reaction_name};
use natron_host::View;
use natron_model::{CallResult, Change, Chunk, Jid, MinionView, ResourceId, ResourceState, Undo};
use parking_lot::Mutex;

use crate::archive::{Archive, RunFolder};
use crate::entry::{Begin, End, Entry, FORMAT, SavedState};
use crate::snapshot::{Key, SavedTarget, Snapshot, Survey, cannot_restore, digest, saved_target};

const TOO_LARGE: &str = "the old content does not fit into `undo_max_mb`";

type Redact = Box<dyn Fn(&str) -> String + Send + Sync>;

/// The log of one run. It makes its folder only when the first change comes.
pub struct UndoLog {
    archive: Archive,
    jid: Jid,
    library: &'static Library,
    redact: Redact,
    writer: Mutex<Writer>,
}

#[derive(Default)]
struct Writer {
    open: Option<(RunFolder, File)>,
    /// Why nothing further can be written.
    failure: Option<String>,
    /// The number of each state, by its tag.
    states: HashMap<String, usize>,
    /// For each step, why its targets were not saved.
    steps: Vec<Option<String>>,
    /// Those other than paths.
    resources: IndexSet<Key>,
    own_bytes: u64,
    /// Whether the log's name is on the disk.
    is_folder_synced: bool,
    /// What the earlier runs take, once it has been measured.
    others_bytes: Option<u64>,
}

/// The number of a step that changes nothing, and so is not in the log.
const NO_STEP: usize = usize::MAX;

impl UndoLog {
    /// `redact` takes the secrets out of a state's ID, since they may no longer be known when it is undone.
    pub fn new(archive: Archive, jid: Jid, library: &'static Library, redact: Redact) -> UndoLog {
        UndoLog { archive, jid, library, redact, writer: Mutex::default() }
    }

    /// For the log of an undo that has left nothing to try again.
    pub fn mark_undo_finished(&self) {
        self.writer.lock().open.iter().for_each(|(run, _)| run.mark_undo_finished());
    }

    /// Ends the log, and keeps the archive within its limits.
    pub fn finish(&self, view: &View, minion: MinionView<'_>) {
        let survey = Survey { view, minion, library: self.library };
        let mut writer = self.writer.lock();
        let look = |key: Key| Some((key.clone(), survey.take(&key, Extent::Attributes, &mut digest).ok()?));
        let last: Vec<_> = std::mem::take(&mut writer.resources).into_iter().filter_map(look).collect();
        if !last.is_empty() {
            writer.write(&Entry::Last(last));
        }
        if let Some((run, log)) = writer.open.take() {
            if let Err(error) = log.sync_all().and_then(|()| run.close()) {
                tracing::warn!("cannot close the undo log in {}: {error}", run.path.display());
            }
            self.archive.make_room(&run, self.archive.limits.bytes.saturating_sub(writer.own_bytes));
        }
        self.archive.prune();
    }

    fn survey<'a>(&self, step: &Step<'a>) -> Survey<'a> {
        Survey { view: step.view, minion: step.minion, library: self.library }
    }

    /// Why the step cannot be taken back, or not all of it, however much is saved.
    fn obstacle(&self, step: &Step<'_>) -> Option<String> {
        let lacks_restorer = |target: &Target| match target {
            Target::Resource(id) if self.library.restorer(id).is_none() => Some(cannot_restore(id)),
            _ => None,
        };
        match &step.undo {
            Undo::NotNeeded => None,
            Undo::Impossible(reason) => Some(reason.to_string()),
            Undo::Exact | Undo::BestEffort(_) => step.targets.iter().find_map(lacks_restorer),
        }
    }

    fn save(
        &self,
        writer: &mut Writer,
        targets: &[SavedTarget],
        survey: Survey<'_>,
    ) -> CallResult<Vec<(Key, Snapshot)>> {
        let Some((run, _)) = &writer.open else { return fail("the undo log is closed") };
        let size = survey.size_of(targets)?;
        if size > 0 {
            let wanted = writer.own_bytes.saturating_add(size);
            let Some(allowance) = self.archive.limits.bytes.checked_sub(wanted) else { return fail(TOO_LARGE) };
            if writer.others_bytes.is_none_or(|taken| taken > allowance) {
                writer.others_bytes = Some(self.archive.make_room(run, allowance));
            }
            if !self.archive.has_disk_for(size) {
                return fail("the disk has no room for the old content");
            }
            writer.own_bytes = wanted;
        }
        let before = survey.take_all(targets, &mut |file| run.keep(file))?;
        let copies: Vec<_> = before.iter().filter_map(|(_, snapshot)| snapshot.content()).collect();
        if !copies.is_empty() {
            run.sync_copies(&copies)?;
        }
        writer
            .resources
            .extend(before.iter().map(|(key, _)| key).filter(|key| matches!(key, Key::Resource(_))).cloned());
        Ok(before)
    }

    fn number_of_state(&self, writer: &mut Writer, chunk: &Chunk) -> usize {
        let count = writer.states.len();
        let number = *writer.states.entry(chunk.tag()).or_insert(count);
        if number == count {
            writer.write(&Entry::State(SavedState {
                id: (self.redact)(&chunk.id),
                module: chunk.module.clone(),
                function: chunk.function.clone(),
                sls: chunk.sls.clone(),
                origin: chunk.origin.clone(),
                is_hidden: is_hidden(chunk),
                reaction: reaction_name(chunk),
            }));
        }
        number
    }

    /// Whether putting back the step's targets takes this change back.
    fn is_covered(&self, step: &Step<'_>, resource: &ResourceId) -> bool {
        let is_restorable = || self.library.restorer(resource).is_some() && is_target(step, resource);
        step.covers_all_changes || resource.kind == PathResource::KIND || is_restorable()
    }
}

fn is_target(step: &Step<'_>, resource: &ResourceId) -> bool {
    step.targets.iter().any(|target| matches!(target, Target::Resource(id) if id == resource))
}

fn saves_targets(step: &Step<'_>) -> bool {
    matches!(step.undo, Undo::Exact | Undo::BestEffort(_))
}

fn targets_of(step: &Step<'_>) -> Vec<SavedTarget> {
    step.targets.iter().filter(|_| saves_targets(step)).map(saved_target).collect()
}

fn described(state: &ResourceState) -> Option<Snapshot> {
    match state {
        ResourceState::Absent => Some(Snapshot::Absent),
        ResourceState::Present(attributes) => Some(Snapshot::Resource(attributes.clone())),
        ResourceState::Unknown => None,
    }
}

impl Recorder for UndoLog {
    fn foresee(&self, step: &Step<'_>) -> Option<String> {
        let size = || self.survey(step).size_of(&targets_of(step)).unwrap_or(0);
        self.obstacle(step).or_else(|| (size() > self.archive.limits.bytes).then(|| TOO_LARGE.to_owned()))
    }

    fn begin(&self, step: &Step<'_>) -> usize {
        if step.undo == Undo::NotNeeded && step.follow_up.is_none() {
            return NO_STEP;
        }
        let survey = self.survey(step);
        let writer = &mut *self.writer.lock();
        if writer.open.is_none() && writer.failure.is_none() {
            match self.archive.begin(&self.jid, survey) {
                Ok(open) => writer.open = Some(open),
                Err(error) => writer.fail(&error),
            }
            writer.write(&Entry::Format(FORMAT));
        }
        let mut targets = targets_of(step);
        let saved = match &writer.failure {
            Some(failure) => Err(failure.clone()),
            None => self.save(writer, &targets, survey).map_err(|error| error.to_string()),
        };
        let unsaved = saved.as_ref().err().cloned();
        targets.retain(|_| unsaved.is_none());
        let before = saved.unwrap_or_default();
        // A new path, a mode or an owner is not worth a sync: a power cut loses no data by them.
        let holds_old_state = before.iter().any(|(_, it)| it.has_content() || matches!(it, Snapshot::Resource(_)));
        let begin = Begin {
            state: self.number_of_state(writer, step.chunk),
            targets,
            before,
            obstacle: self.obstacle(step).or(unsaved.clone()),
            caveat: if let Undo::BestEffort(reason) = &step.undo { Some(reason.to_string()) } else { None },
            follow_up: step.follow_up.clone(),
        };
        writer.write(&Entry::Begin(begin));
        if holds_old_state {
            writer.sync();
        }
        writer.steps.push(unsaved.or(writer.failure.clone()));
        writer.steps.len() - 1
    }

    fn end(&self, number: usize, step: &Step<'_>, changes: &mut [&mut Change]) {
        let writer = &mut *self.writer.lock();
        let Some(unsaved) = writer.steps.get(number).cloned() else { return };
        let targets = if unsaved.is_none() { targets_of(step) } else { Vec::new() };
        let after = self.survey(step).take_all(&targets, &mut digest).map_err(|error| error.to_string());
        let unsaved = unsaved.or(after.as_ref().err().cloned());
        let mut end = End { step: number, after: after.ok(), ..End::default() };
        for change in changes {
            let Change { resource, before, after, undo } = &mut **change;
            if saves_targets(step) {
                let comes_along = self.library.restorer(resource).is_some_and(|restorer| restorer.goes_together);
                match (&unsaved, described(before).zip(described(after))) {
                    (Some(reason), _) => *undo = Undo::Impossible(reason.clone().into()),
                    _ if self.is_covered(step, resource) => {}
                    (None, Some((before, after))) if comes_along => {
                        writer.resources.insert(Key::Resource(resource.clone()));
                        end.unforeseen.push((Key::Resource(resource.clone()), before, after));
                    }
                    _ => *undo = Undo::Impossible(cannot_restore(resource).into()),
                }
            }
            if let Undo::Impossible(reason) = undo {
                end.irreversible.push((resource.clone(), reason.to_string()));
            }
        }
        writer.write(&Entry::End(end));
    }

    fn dismiss(&self, chunk: &Chunk) {
        let mut writer = self.writer.lock();
        if let Some(&number) = writer.states.get(&chunk.tag()) {
            writer.write(&Entry::Dismissed(number));
        }
    }
}

impl Writer {
    fn write(&mut self, entry: &Entry) {
        let Some((_, log)) = self.open.as_mut().filter(|_| self.failure.is_none()) else { return };
        match entry.to_bytes().and_then(|bytes| log.write_all(&bytes).map(|()| bytes.len())) {
            Ok(length) => self.own_bytes += length as u64,
            Err(error) => self.fail(&error),
        }
    }

    fn sync(&mut self) {
        let Some((run, log)) = &self.open else { return };
        if let Err(error) = log.sync_data().and_then(|()| if self.is_folder_synced { Ok(()) } else { run.sync() }) {
            self.fail(&error);
        }
        self.is_folder_synced = true;
    }

    fn fail(&mut self, error: &io::Error) {
        let reason = format!("the undo log could not be written: {error}");
        tracing::warn!("{reason}");
        self.failure = Some(reason);
        self.open.iter().for_each(|(run, _)| run.mark_incomplete());
    }
}
