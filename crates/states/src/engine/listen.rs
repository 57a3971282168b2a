//! `listen`: reacting to changes once, after everything else.

use std::sync::atomic::Ordering;

use natron_model::{Chunk, ChunkIndex, GroupIndex, RequisiteKind};

use super::Engine;
use super::call::{Entry, Mode};
use super::report::{Clock, Finished};

impl Engine<'_> {
    /// Runs the `mod_watch` of each chunk that listens to one that changed.
    pub(super) fn run_listeners(&self) -> Vec<Finished> {
        let chunks = &self.run.low.chunks;
        let mut due: Vec<_> = (0..chunks.len()).filter_map(|index| Some((self.due_at(index)?, index))).collect();
        due.sort_unstable();
        // What changed before a `failhard` stop still gets its reaction, since no later run would see the change.
        self.halted.store(false, Ordering::SeqCst);
        let mut results = Vec::new();
        for (_, index) in due {
            let chunk = &chunks[index];
            let mut listener = Chunk { id: format!("listener_{}", chunk.id), requisites: Vec::new(), ..chunk.clone() };
            self.announce(&listener);
            let clock = Clock::start();
            // No chunk is running any more, so there is no turn to wait for.
            let attempt = self.call(&listener, 0, Entry::Watcher, Mode::Run);
            "mod_watch".clone_into(&mut listener.function);
            results.push(self.finish(&listener, attempt, &clock, None));
            if self.is_halted() {
                break;
            }
        }
        results
    }

    /// The position of the first chunk that declares a `listen` or `listen_in` which sets this one off.
    fn due_at(&self, index: ChunkIndex) -> Option<ChunkIndex> {
        let listened = self.run.low.chunks[index].requisites.iter().filter(|item| item.kind == RequisiteKind::Listen);
        let changed = listened.filter(|item| self.summary(item.kind, item.targets, 0).changed);
        changed.map(|item| self.declarer_of_listen_in(item.targets).unwrap_or(index)).min()
    }

    fn declarer_of_listen_in(&self, group: GroupIndex) -> Option<ChunkIndex> {
        let first = *self.run.low.groups.get(group)?.first()?;
        self.run.low.chunks.get(first)?.args.contains_key("listen_in").then_some(first)
    }
}
