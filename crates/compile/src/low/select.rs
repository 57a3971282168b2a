//! Choosing the chunks of a run, and numbering them and their groups as they will be sent.

use foldhash::HashSet;
use natron_model::{ChunkIndex, DanglingListen, Diagnostic, LowState, Requisite, RequisiteKind};

use super::Draft;
use crate::high::High;
use crate::report::Problems;

/// For each step, whether it has one of `ids` or is needed by one that has. Nothing listens in such a run.
pub fn needed_by(draft: &mut Draft, ids: &[String], high: &High, report: &mut Problems) -> Vec<bool> {
    for id in ids.iter().filter(|id| !high.states.contains_key(*id)) {
        let error = Diagnostic::new(format!("No matches for ID '{id}' found in the SLS of this run"));
        high.explain_missing(error, None, id).into_iter().for_each(|error| report.add(error));
    }
    draft.links.iter_mut().for_each(|links| links.retain(|link| link.kind != RequisiteKind::Listen));
    draft.dangling_listens.clear();

    let ids: HashSet<&String> = ids.iter().collect();
    let mut pending: Vec<ChunkIndex> =
        (0..draft.steps.len()).filter(|at| ids.contains(&draft.steps[*at].chunk.id)).collect();
    let mut needed = vec![false; draft.steps.len()];
    let mut seen_groups = HashSet::default();
    while let Some(step) = pending.pop() {
        if !std::mem::replace(&mut needed[step], true) {
            let links = draft.links[step].iter().filter(|link| seen_groups.insert(link.group));
            pending.extend(links.flat_map(|link| &draft.groups.all[link.group].members));
        }
    }
    needed
}

/// The steps of `sequence`, which holds all that they name, in that order.
pub fn arrange(mut draft: Draft, sequence: &[ChunkIndex]) -> LowState {
    let mut positions = vec![0; draft.steps.len()];
    sequence.iter().enumerate().for_each(|(position, step)| positions[*step] = position);
    let mut low = LowState::default();
    let mut renumbered = vec![None; draft.groups.all.len()];
    for &step in sequence {
        let mut chunk = std::mem::take(&mut draft.steps[step].chunk);
        for link in &draft.links[step] {
            let targets = *renumbered[link.group].get_or_insert_with(|| {
                let mut members = std::mem::take(&mut draft.groups.all[link.group].members);
                members.iter_mut().for_each(|member| *member = positions[*member]);
                members.sort_unstable();
                low.groups.push(members);
                low.groups.len() - 1
            });
            chunk.requisites.push(Requisite { kind: link.kind, targets });
        }
        low.chunks.push(chunk);
    }
    let renumber =
        |listen: DanglingListen| DanglingListen { if_changed: listen.if_changed.map(|at| positions[at]), ..listen };
    low.dangling_listens = draft.dangling_listens.into_iter().map(renumber).collect();
    low
}
