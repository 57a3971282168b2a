//! The grains that a user has chosen as columns, without their secrets.

use natron_model::history::MinionStatus;
use natron_model::{Call, MinionId};
use natron_value::{Map, Value};

use crate::access::Rights;
use crate::console::page::{Problem, Shown};
use crate::console::visitor::Visitor;
use crate::ledger::GrainReader;

const MOST_COLUMNS: usize = 12;

pub struct GrainColumns {
    pub names: Vec<String>,
    /// For each row, the text of each column.
    pub values: Vec<Vec<String>>,
}

impl GrainColumns {
    pub async fn read(visitor: &Visitor, rights: &Rights, rows: &[&MinionStatus]) -> Shown<GrainColumns> {
        let chosen = visitor.here.query.get("grains").unwrap_or_default();
        let names: Vec<_> = chosen.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        if names.is_empty() {
            return Ok(GrainColumns { names, values: vec![Vec::new(); rows.len()] });
        }
        if names.len() > MOST_COLUMNS {
            return Err(Problem::mistake(format!("A list can have {MOST_COLUMNS} grains as columns.")));
        }
        visitor.rights_for(&Call::new("cache.grains")).await?;
        let ids: Vec<MinionId> = rows.iter().map(|minion| minion.id.clone()).collect();
        let look = visitor.master().ledger.read(move |it| ids.iter().map(|id| it.fleet.report(id).cloned()).collect());
        let reports: Vec<_> = look.await?;

        let mut reader = GrainReader::new(Some(names.iter().filter_map(|path| path.split(':').next()).collect()));
        let call = Call::new("grains.items");
        let mut values = Vec::new();
        for (minion, report) in rows.iter().zip(reports) {
            if rights.may_read(&call, &minion.id) {
                let grains = visitor.masked_grains(report.as_ref(), &reader.read(report.as_ref()));
                values.push(names.iter().map(|path| cell(&grains, path)).collect());
            } else {
                values.push(vec!["(not allowed)".to_owned(); names.len()]);
            }
        }
        Ok(GrainColumns { names, values })
    }
}

fn cell(grains: &Map, path: &str) -> String {
    let items = grains.lookup(path, ":").map(Value::one_or_many).unwrap_or_default();
    items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}
