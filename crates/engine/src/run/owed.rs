//! Reactions that stay due from one run to the next, such as the restart of a service whose config has changed.
//!
//! A reaction is written down before the change that calls for it is made, and struck out once it has succeeded. So it
//! is not lost if it fails, if another requisite blocks it, or if the run is killed.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use natron_model::{Chunk, ChunkIndex, LowState, RequisiteKind};
use parking_lot::Mutex;

use super::Engine;
use crate::Library;
use crate::api::reaction_name;

/// Keeps the names of reactions between runs.
pub trait OwedReactions: Send + Sync {
    fn is_owed(&self, name: &str) -> bool;

    /// Returns once it is on the disk.
    fn owe(&self, name: &str);

    fn settle(&self, name: &str);
}

/// When a chunk reacts: in its own turn for a `watch`, and at the end of the run for a `listen`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Moment {
    OwnTurn,
    EndOfRun,
}

type Reaction = (ChunkIndex, Moment);

/// The reactions that this run's own changes call for.
#[derive(Default)]
pub(super) struct Debts {
    /// For each chunk, the reactions that its changes set off.
    set_off_by: OnceLock<HashMap<ChunkIndex, Vec<Reaction>>>,
    /// For each reaction, the chunks that have called for it.
    incurred: Mutex<HashMap<Reaction, HashSet<ChunkIndex>>>,
}

fn can_owe(library: &Library, chunk: &Chunk) -> bool {
    library.has_watcher(&chunk.module) && library.state_nature(&chunk.full_function()).owes_reactions
}

/// Those that earlier runs have left to the chunks of this one.
pub(super) fn inherited(book: &dyn OwedReactions, library: &Library, low: &LowState) -> HashSet<String> {
    let names = low.chunks.iter().filter(|chunk| can_owe(library, chunk)).map(reaction_name);
    names.filter(|name| book.is_owed(name)).collect()
}

impl Engine<'_> {
    /// `None` in a dry run too, which only reads it.
    fn book(&self) -> Option<&dyn OwedReactions> {
        self.options.owed_reactions.as_deref().filter(|_| !self.options.test)
    }

    fn reactions_to(&self, cause: ChunkIndex) -> &[Reaction] {
        let low = self.run.low;
        let gather = || {
            let mut reactions = HashMap::<_, Vec<_>>::new();
            for (index, chunk) in low.chunks.iter().enumerate().filter(|(_, chunk)| can_owe(self.library, chunk)) {
                for requisite in &chunk.requisites {
                    let moment = match requisite.kind {
                        RequisiteKind::Watch | RequisiteKind::WatchAny => Moment::OwnTurn,
                        RequisiteKind::Listen => Moment::EndOfRun,
                        _ => continue,
                    };
                    for watched in low.groups.get(requisite.targets).into_iter().flatten() {
                        reactions.entry(*watched).or_default().push((index, moment));
                    }
                }
            }
            reactions
        };
        self.debts.set_off_by.get_or_init(gather).get(&cause).map_or(&[], Vec::as_slice)
    }

    /// The chunk is about to change something, or has.
    pub(super) fn incur_reactions(&self, cause: ChunkIndex) {
        let Some(book) = self.book() else { return };
        let mut incurred = self.debts.incurred.lock();
        for reaction in self.reactions_to(cause) {
            if !incurred.contains_key(reaction) {
                book.owe(&reaction_name(&self.run.low.chunks[reaction.0]));
            }
            incurred.entry(*reaction).or_default().insert(cause);
        }
    }

    /// The chunk has changed nothing after all.
    pub(super) fn withdraw_reactions(&self, cause: ChunkIndex) {
        let mut incurred = self.debts.incurred.lock();
        if incurred.is_empty() {
            return;
        }
        for reaction in self.reactions_to(cause) {
            if incurred.get_mut(reaction).is_some_and(|causes| causes.remove(&cause) && causes.is_empty()) {
                incurred.remove(reaction);
                self.settle_if_paid(reaction.0, &incurred);
            }
        }
    }

    /// The chunk has reacted, or has found that it need not.
    pub(super) fn pay_reaction(&self, index: ChunkIndex, moment: Moment) {
        let mut incurred = self.debts.incurred.lock();
        let was_incurred = incurred.remove(&(index, moment)).is_some();
        let was_inherited = {
            let mut owed = self.run.owed.lock();
            !owed.is_empty() && owed.remove(&reaction_name(&self.run.low.chunks[index]))
        };
        if was_incurred || was_inherited {
            self.settle_if_paid(index, &incurred);
        }
    }

    fn settle_if_paid(&self, index: ChunkIndex, incurred: &HashMap<Reaction, HashSet<ChunkIndex>>) {
        let chunks = &self.run.low.chunks;
        let name = reaction_name(&chunks[index]);
        let is_still_due = self.run.owed.lock().contains(&name)
            || incurred.keys().any(|(other, _)| reaction_name(&chunks[*other]) == name);
        if let Some(book) = self.book().filter(|_| !is_still_due) {
            book.settle(&name);
        }
    }
}
