//! `listen`: reacting to changes once, after everything else.

use std::sync::atomic::Ordering;

use natron_model::{Chunk, ChunkIndex, DanglingListen, RequisiteKind, Verdict};

use super::Engine;
use super::call::{Attempt, EntryPoint, Mode};
use super::owed::Moment;
use super::report::{Clock, Finished};
use crate::Outcome;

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
            if self.is_halted() {
                break;
            }
            let chunk = &chunks[index];
            let mut listener = Chunk { id: format!("listener_{}", chunk.id), requisites: Vec::new(), ..chunk.clone() };
            self.announce(&listener);
            let clock = Clock::start();
            // No chunk is running any more, so there is no turn to wait for.
            let attempt = self.call(&listener, 0, EntryPoint::Watcher, Mode::Run);
            "mod_watch".clone_into(&mut listener.function);
            let mut finished = self.finish(&listener, attempt, &clock, None);
            if finished.result.verdict == Verdict::Succeeded {
                self.pay_reaction(index, Moment::EndOfRun);
            }
            finished.trace.chunk = Some(index);
            finished.trace.is_listener = true;
            results.push(finished);
        }
        let dangling = self.run.low.dangling_listens.iter().filter(|_| self.options.only.is_none());
        results.extend(dangling.filter_map(|listen| self.report_dangling(listen)));
        results
    }

    fn report_dangling(&self, DanglingListen { module, name, if_changed }: &DanglingListen) -> Option<Finished> {
        if if_changed.is_some_and(|index| self.run.changed.lock().get(index) != Some(&true)) {
            return None;
        }
        let stand_in = Chunk {
            id: format!("listen_{name}"),
            module: "Listen_Error".to_owned(),
            function: "Listen_Error".to_owned(),
            name: format!("listen_{module}").into(),
            ..Chunk::default()
        };
        let failure = Outcome::failed(format!("Referenced state {module}: {name} does not exist"));
        let outcome = Outcome { name: Some(format!("listen_{module}:{name}").into()), ..failure };
        Some(self.finish(&stand_in, Attempt::not_run(outcome), &Clock::start(), None))
    }

    /// The position of the first chunk that declares a `listen` or `listen_in` which sets this one off.
    fn due_at(&self, index: ChunkIndex) -> Option<ChunkIndex> {
        let chunk = &self.run.low.chunks[index];
        // The chunk's own items come before those that others declare for it.
        let own = chunk.args.get("listen").map_or(0, |items| items.one_or_many().len());
        let listened = chunk.requisites.iter().filter(|item| item.kind == RequisiteKind::Listen);
        let changes = listened.map(|item| self.summary(item.kind, item.targets, 0).first_change).enumerate();
        changes.filter_map(|(position, changed)| changed.map(|at| if position < own { index } else { at })).min()
    }
}
