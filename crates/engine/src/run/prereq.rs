//! `prereq`: previewing a chunk's targets to learn whether it is needed.

use std::collections::HashSet;

use natron_model::{ChunkIndex, RequisiteKind};

use super::Engine;
use super::call::{Attempt, EntryPoint, Mode};
use super::report::{Clock, Finished};
use super::requisites::Decision;

impl Engine<'_> {
    /// Previews the targets of the chunk whose turn it is, and first their own targets.
    pub(super) fn predict_prereq_targets(&self, turn: ChunkIndex) {
        let low = self.run.low;
        let mut expanded = HashSet::new();
        // A stack and not recursion, since a chain can be as long as the run.
        let mut stack = vec![(turn, false)];
        while let Some((index, is_ready)) = stack.pop() {
            if is_ready {
                if index != turn && !self.is_halted() {
                    self.predict(index, turn);
                }
                continue;
            }
            if !expanded.insert(index) {
                continue;
            }
            stack.push((index, true));
            let prereqs = low.chunks[index].requisites.iter().filter(|item| item.kind == RequisiteKind::Prereq);
            for group in prereqs.map(|item| item.targets).rev() {
                if !self.predictions.is_summarised(group) {
                    let targets = low.groups.get(group).into_iter().flatten().rev().copied();
                    let open = targets.filter(|target| (turn + 1..low.chunks.len()).contains(target));
                    stack.extend(open.filter(|target| self.predictions.get(*target).is_none()).map(|i| (i, false)));
                }
            }
        }
    }

    fn predict(&self, target: ChunkIndex, turn: ChunkIndex) {
        let chunk = &self.run.low.chunks[target];
        if self.is_left_out(target) {
            return self.predictions.set(target, Finished::left_out(chunk));
        }
        let decision = self.decide(chunk, turn, Mode::Predict);
        let clock = Clock::start();
        let prediction = if let Decision::Skip(outcome) = decision {
            self.announce(chunk);
            let finished = self.finish(chunk, Attempt::not_run(outcome), &clock, None);
            self.record(target, finished.clone());
            finished
        } else {
            Finished::new(chunk, self.call(chunk, turn, EntryPoint::Function, Mode::Predict), &clock, 0)
        };
        self.predictions.set(target, prediction);
    }
}
