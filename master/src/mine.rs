//! Answering `mine.get`. The ledger writes the mine.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{bail, ensure};
use natron_bus::mine::{MineEntry, MineQuery};
use natron_bus::minion::MinionReport;
use natron_model::target::{KnownMinion, Matcher, Target, TargetKind};
use natron_model::{MinionId, glob};
use natron_store::{MineRecord, Store};
use natron_value::{Map, Value};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{Master, ledger, targeting};

const MAX_NAMES: usize = 1000;
const TARGETS_PER_JOB: usize = 64;

/// The part of the master that reads the mine. It compiles no pillar, so a pillar's own compile can use it.
#[derive(Clone)]
pub struct Mine {
    pub ledger: ledger::Handle,
    pub store: Arc<Store>,
    pub nodegroups: Map,
    /// `natron-ssh` has no mine, and an empty answer would pass for the truth.
    pub is_for_ssh: bool,
}

/// The pillar targets of one job. Each compiles the whole fleet's pillar, so the job's minions share the result.
#[derive(Default)]
pub struct PillarTargets(Mutex<Vec<(Target, Matched)>>);

type Matched = Arc<OnceCell<Vec<MinionId>>>;

impl Mine {
    /// For a pillar template of the minion with these grains.
    pub async fn get_for_pillar(&self, query: &MineQuery, grains: &Map) -> anyhow::Result<Value> {
        const CIRCULAR: &str = "needs pillar, and so cannot be used while pillar is compiled";
        ensure!(!self.is_for_ssh, "the mine is not supported by natron-ssh");
        let matcher = query.target.parse(&self.nodegroups)?;
        ensure!(!matcher.reads_pillar(), "the target '{}' {CIRCULAR}", query.target.expression);
        let records = self.records(query, &matcher, None).await?;
        ensure!(!self.readers_need_pillar(&records), "the data's allow_tgt {CIRCULAR}");
        let id = grains.get_str("id").unwrap_or_default().parse().map_err(anyhow::Error::msg)?;
        Ok(self.answer(query, records, Some(&KnownMinion { id, grains: grains.clone(), pillar: Map::new() })))
    }

    /// The targeted minions' entries. `matched` stands in for a matcher that reads pillar.
    async fn records(
        &self,
        query: &MineQuery,
        matcher: &Matcher,
        matched: Option<Vec<MinionId>>,
    ) -> anyhow::Result<Vec<MineRecord>> {
        ensure!(query.names.len() <= MAX_NAMES, "mine.get takes at most {MAX_NAMES} functions");
        let matched = match matched {
            Some(matched) => matched,
            None => self.ledger.read(ledger::Ledger::roster).await?.matching(matcher),
        };
        let store = self.store.clone();
        let names = query.names.clone();
        let matched: HashSet<_> = matched.into_iter().collect();
        let read = move || {
            names.iter().map(|name| store.mine(name, |minion| matched.contains(minion))).collect::<Result<Vec<_>, _>>()
        };
        Ok(tokio::task::spawn_blocking(read).await??.into_iter().flatten().collect())
    }

    /// Each distinct `allow_tgt`. One that no longer parses admits nobody.
    fn readers<'a>(&self, records: &'a [MineRecord]) -> HashMap<(&'static str, &'a str), Option<Matcher>> {
        let mut matchers = HashMap::new();
        for target in records.iter().filter_map(|record| record.readers.as_ref()) {
            matchers.entry(key(target)).or_insert_with(|| target.parse(&self.nodegroups).ok());
        }
        matchers
    }

    fn readers_need_pillar(&self, records: &[MineRecord]) -> bool {
        self.readers(records).values().flatten().any(Matcher::reads_pillar)
    }

    /// Without an asker it is the operator, who may read everything.
    fn answer(&self, query: &MineQuery, records: Vec<MineRecord>, asker: Option<&KnownMinion>) -> Value {
        let readers = self.readers(&records);
        let is_shown = |record: &&MineRecord| {
            let Some(asker) = asker else { return true };
            let admits =
                |target| readers.get(&key(target)).and_then(Option::as_ref).is_some_and(|it| it.matches(asker));
            !(query.excludes_asker && record.minion == asker.id) && record.readers.as_ref().is_none_or(admits)
        };
        query.answer(records.iter().filter(is_shown).map(|MineRecord { minion, name, value, .. }| {
            (minion.clone(), MineEntry { name: name.clone(), value: value.clone(), readers: None })
        }))
    }
}

fn key(target: &Target) -> (&'static str, &str) {
    (target.kind.name(), &target.expression)
}

/// For `natron-run`.
pub async fn get_for_operator(master: &Arc<Master>, query: &MineQuery) -> anyhow::Result<Value> {
    let records = targeted_records(master, query, &PillarTargets::default()).await?;
    Ok(master.mine.answer(query, records, None))
}

/// For a minion's job. `pillar` is awaited only if some entry's `allow_tgt` needs it.
pub async fn get_for_minion(
    master: &Arc<Master>,
    mut query: MineQuery,
    (id, report): (&MinionId, &MinionReport),
    pillar: impl Future<Output = anyhow::Result<Map>>,
    targets: &PillarTargets,
) -> anyhow::Result<Value> {
    query.target = without_pillar_patterns(query.target)?;
    let records = targeted_records(master, &query, targets).await?;
    let pillar = if master.mine.readers_need_pillar(&records) { pillar.await? } else { Map::new() };
    Ok(master.mine.answer(
        &query,
        records,
        Some(&KnownMinion { id: id.clone(), grains: report.grains.clone(), pillar }),
    ))
}

async fn targeted_records(
    master: &Arc<Master>,
    query: &MineQuery,
    targets: &PillarTargets,
) -> anyhow::Result<Vec<MineRecord>> {
    let matcher = query.target.parse(&master.mine.nodegroups)?;
    let mut matched = None;
    if matcher.reads_pillar() {
        let resolve = async || targeting::resolve(master, &matcher).await.map(|selection| selection.matched);
        matched = Some(targets.slot(&query.target).get_or_try_init(resolve).await?.clone());
    }
    master.mine.records(query, &matcher, matched).await
}

impl PillarTargets {
    fn slot(&self, target: &Target) -> Matched {
        let mut slots = self.0.lock();
        slots.iter().find(|(known, _)| known == target).map(|(_, slot)| slot.clone()).unwrap_or_else(|| {
            let slot = Arc::<OnceCell<_>>::default();
            slots.truncate(TARGETS_PER_JOB - 1);
            slots.insert(0, (target.clone(), slot.clone()));
            slot
        })
    }
}

/// With patterns, a minion could spell out another's secrets letter by letter.
pub fn without_pillar_patterns(target: Target) -> anyhow::Result<Target> {
    let is_pattern = |word: &str| {
        let mut letters = word.trim_start_matches('(').chars();
        let kind = letters.next();
        let has_at = letters.take(2).any(|letter| letter == '@');
        has_at && (kind == Some('J') || kind == Some('I') && glob::is_pattern(word))
    };
    let has_pattern = match target.kind {
        TargetKind::PillarPcre => true,
        TargetKind::Pillar | TargetKind::PillarExact => glob::is_pattern(&target.expression),
        TargetKind::Compound => target.expression.split_whitespace().any(is_pattern),
        _ => false,
    };
    if has_pattern {
        bail!("a minion can target other minions' pillar only by exact values, not by '{}'", target.expression);
    }
    Ok(target)
}
