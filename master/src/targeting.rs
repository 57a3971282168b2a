//! Resolving a target to minions, from their keys, cached grains and pillar.

use std::sync::Arc;

use natron_bus::minion::Report;
use natron_model::target::{KnownMinion, Matcher};
use natron_model::{Ending, MinionId, Outcome};
use natron_value::Map;
use tokio::task::JoinSet;

use crate::ledger::{Ledger, Selection};
use crate::requests::without_source;
use crate::trees::Pinned;
use crate::{Master, render};

/// The accepted minions that match, by id.
pub async fn resolve(master: &Arc<Master>, matcher: &Matcher) -> anyhow::Result<Selection> {
    let mut accepted = master.ledger.read(Ledger::accepted).await?;
    let mut selection = Selection::default();
    let mut unknown: Vec<MinionId> = matcher.listed_ids().iter().filter_map(|id| id.parse().ok()).collect();
    unknown.retain(|id| accepted.binary_search_by(|(known, _)| known.cmp(id)).is_err());
    unknown.sort();
    unknown.dedup();
    let no_key = Outcome::missing(Ending::NotConnected, "No minion with this id has an accepted key.");
    selection.excluded.extend(unknown.into_iter().map(|id| (id, no_key.clone())));

    if matcher.reads_grains() || matcher.reads_pillar() {
        // Otherwise `not G@role:db` would match a database server that has never reported.
        accepted.retain(|(_, report)| report.is_some());
    }
    let minions = accepted.into_iter().map(|(id, report)| (id, report.unwrap_or_default()));
    let candidates = if matcher.reads_pillar() {
        with_pillar(master, minions, &mut selection).await?
    } else {
        let pillar = Map::new();
        minions.map(|(id, report)| KnownMinion { id, grains: report.grains, pillar: pillar.clone() }).collect()
    };
    selection.matched =
        candidates.into_iter().filter(|minion| matcher.matches(minion)).map(|minion| minion.id).collect();
    selection.matched.sort();
    Ok(selection)
}

/// Compiles each minion's pillar afresh. Where that fails nobody knows whether it matches, so it is reported.
async fn with_pillar(
    master: &Arc<Master>,
    minions: impl Iterator<Item = (MinionId, Report)>,
    selection: &mut Selection,
) -> anyhow::Result<Vec<KnownMinion>> {
    let (pinned, mut compiles) = (Arc::<Pinned>::default(), JoinSet::new());
    for (id, report) in minions {
        let (master, pinned) = (master.clone(), pinned.clone());
        compiles.spawn(async move {
            let request = report.usual_pillar();
            (id, render::pillar(&master, &pinned, &report, request).await, report.grains)
        });
    }
    let mut candidates = Vec::new();
    while let Some(compiled) = compiles.join_next().await {
        match compiled? {
            (id, Ok(pillar), grains) => candidates.push(KnownMinion { id, grains, pillar }),
            (id, Err(errors), _) => {
                let errors: Vec<_> = errors.0.iter().map(without_source).collect();
                let reason = format!("The target could not be tried on it. {}", errors.join("\n"));
                selection.excluded.push((id, Outcome::missing(Ending::Skipped, &reason)));
            }
        }
    }
    Ok(candidates)
}
