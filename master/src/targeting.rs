//! Resolving a target to minions, from their keys, cached grains and pillar.

use std::sync::Arc;

use natron_model::target::{KnownMinion, Matcher};
use natron_model::{JobStatus, MinionId};
use tokio::task::JoinSet;

use crate::ledger::{Exclusion, Ledger, Recipients, Roster};
use crate::pinned::Pinned;
use crate::withheld::without_source;
use crate::{Master, approval};

/// Keeps the workers busy, without the grains and pillar of the whole fleet in memory.
const PILLARS_AT_ONCE: usize = 256;

/// The accepted minions that match, by id.
pub async fn resolve(master: &Arc<Master>, matcher: &Matcher) -> anyhow::Result<Recipients> {
    let roster = master.ledger.read(Ledger::roster).await?;
    let mut selection = Recipients::default();
    let mut unknown: Vec<MinionId> = matcher.listed_ids().iter().filter_map(|id| id.parse().ok()).collect();
    unknown.retain(|id| !roster.has(id));
    unknown.sort();
    unknown.dedup();
    for minion in unknown {
        let reason = "No minion with this id has an accepted key.".to_owned();
        selection.excluded.push(Exclusion { minion, status: JobStatus::NotConnected, reason });
    }

    if matcher.reads_pillar() {
        match_with_pillar(master, matcher, &roster, &mut selection).await?;
    } else {
        selection.matched = roster.matching(matcher);
    }
    Ok(selection)
}

/// Compiles each minion's pillar afresh. Where that fails nobody knows whether it matches, so it is reported.
async fn match_with_pillar(
    master: &Arc<Master>,
    matcher: &Matcher,
    roster: &Roster,
    selection: &mut Recipients,
) -> anyhow::Result<()> {
    let pinned = Arc::<Pinned>::default();
    let mut compiles = JoinSet::new();
    let mut waiting = roster.minions.clone().into_iter().filter_map(|(id, report)| Some((id, report?.unpack())));
    loop {
        for (id, report) in waiting.by_ref().take(PILLARS_AT_ONCE - compiles.len()) {
            let master = master.clone();
            let pinned = pinned.clone();
            compiles.spawn(async move {
                let request = report.usual_pillar();
                let pillar = approval::pillar(&master, &pinned, &id, &report, request).await;
                (id, pillar, report.grains)
            });
        }
        match compiles.join_next().await.transpose()? {
            Some((id, Ok(pillar), grains)) => {
                let minion = KnownMinion { id, grains, pillar };
                selection.matched.extend(matcher.matches(&minion).then_some(minion.id));
            }
            Some((id, Err(error), _)) => {
                let errors: Vec<_> = error.into_diagnostics().0.iter().map(without_source).collect();
                let reason = format!("The target could not be tried on it. {}", errors.join("\n"));
                selection.excluded.push(Exclusion { minion: id, status: JobStatus::Skipped, reason });
            }
            None => break,
        }
    }
    selection.matched.sort();
    Ok(())
}
