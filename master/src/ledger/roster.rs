//! The accepted minions at one moment. It serves every target until a key or a report changes.

use std::collections::HashMap;
use std::sync::Arc;

use natron_model::MinionId;
use natron_model::target::{Candidate, Matcher};
use natron_value::Map;
use parking_lot::Mutex;

use super::{GrainReader, HeldReport};

/// For how many sets of grains the values are kept.
const MOST_COLUMNS: usize = 16;

pub struct Roster {
    /// By id, each with what it last said about itself.
    pub minions: Vec<(MinionId, Option<HeldReport>)>,
    /// Each minion's values of the named grains. Reading them from the reports costs far more than matching them.
    columns: Mutex<HashMap<Vec<String>, Arc<[Map]>>>,
}

struct Row<'a> {
    id: &'a MinionId,
    grains: &'a Map,
}

impl Candidate for Row<'_> {
    fn id(&self) -> String {
        self.id.as_str().to_owned()
    }

    fn grains(&self) -> Map {
        self.grains.clone()
    }

    fn pillar(&self) -> Map {
        Map::new()
    }
}

impl Roster {
    pub(super) fn new(minions: Vec<(MinionId, Option<HeldReport>)>) -> Roster {
        Roster { minions, columns: Mutex::default() }
    }

    pub fn has(&self, id: &MinionId) -> bool {
        self.minions.binary_search_by(|(known, _)| known.cmp(id)).is_ok()
    }

    /// Those that match by id and grains. A target that reads grains never matches a minion that has not reported:
    /// otherwise `not G@role:db` would match a database server.
    pub fn matching(&self, matcher: &Matcher) -> Vec<MinionId> {
        let needs_report = matcher.reads_grains();
        let column = self.column(matcher);
        let mut reader = GrainReader::new(matcher.grain_names());
        let mut matching = Vec::new();
        for (index, (id, report)) in self.minions.iter().enumerate() {
            let is_meant = match &column {
                _ if needs_report && report.is_none() => false,
                Some(column) => matcher.matches(&Row { id, grains: &column[index] }),
                None => matcher.matches(&Row { id, grains: &reader.read(report.as_ref()) }),
            };
            if is_meant {
                matching.push(id.clone());
            }
        }
        matching
    }

    /// `None` unless the minions share a few small values, so that a column takes next to no memory.
    fn column(&self, matcher: &Matcher) -> Option<Arc<[Map]>> {
        let names: Vec<_> = matcher.grain_names()?.into_iter().map(str::to_owned).collect();
        if let Some(column) = self.columns.lock().get(&names) {
            return Some(column.clone());
        }
        let mut reader = GrainReader::new(matcher.grain_names());
        let read =
            |(_, report): &(_, Option<HeldReport>)| Some(reader.read(report.as_ref())).filter(|_| reader.shares_all);
        let column: Arc<[Map]> = self.minions.iter().map(read).collect::<Option<_>>()?;
        let mut columns = self.columns.lock();
        if columns.len() >= MOST_COLUMNS {
            columns.clear();
        }
        columns.insert(names, column.clone());
        Some(column)
    }
}
