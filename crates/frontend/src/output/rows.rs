//! Returns as rows and columns.

use std::collections::HashMap;

use natron_model::{Return, StateResult};
use natron_value::{Map, Value, json};

use super::{Returns, as_returns};

/// The first column is the minion. A mapping is one row with a column for each key (`a:b` when nested),
/// a list of mappings is a row for each, a state run a row for each state, and anything else one `value`.
#[derive(Default)]
pub struct Rows {
    pub header: Vec<String>,
    /// Each column but the first, so that a key named `minion` cannot stand in for the id.
    positions: HashMap<String, usize>,
    rows: Vec<HashMap<usize, Value>>,
}

type Cells = Vec<(String, Value)>;

impl Rows {
    pub fn new(data: &Value) -> Rows {
        if let Value::Map(returns) = data {
            return Rows::by_minion(&as_returns(returns));
        }
        let mut rows = Rows::default();
        records(&Return::Data(data.clone())).into_iter().for_each(|cells| rows.push(None, cells));
        rows
    }

    pub fn by_minion(returns: &Returns) -> Rows {
        let mut rows = Rows { header: vec!["minion".to_owned()], ..Rows::default() };
        let positions: Map = returns.iter().enumerate().map(|(position, (id, _))| (id, position)).collect();
        for position in positions.sorted().into_iter().filter_map(|(_, position)| position.as_int()) {
            let (id, value) = &returns[position as usize];
            records(value).into_iter().for_each(|cells| rows.push(Some(id), cells));
        }
        rows
    }

    fn push(&mut self, minion: Option<&Value>, cells: Cells) {
        let mut row: HashMap<_, _> = minion.map(|id| (0, id.clone())).into_iter().collect();
        for (column, value) in cells {
            let position = self.positions.entry(column).or_insert_with_key(|column| {
                self.header.push(column.clone());
                self.header.len() - 1
            });
            row.insert(*position, value);
        }
        self.rows.push(row);
    }

    /// Every row at full width. A cell is a scalar, or `None` where the row has nothing.
    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = Option<&Value>>> {
        self.rows.iter().map(|row| (0..self.header.len()).map(|position| row.get(&position)))
    }
}

fn records(value: &Return) -> Vec<Cells> {
    if let Some(states) = value.states().filter(|states| !states.is_empty()) {
        return states.iter().map(state_record).collect();
    }
    let record = |value: &Value| {
        let mut cells = Cells::new();
        flatten(None, value, &mut cells);
        cells
    };
    let data = value.to_value();
    match data.as_list() {
        Some(items @ [Value::Map(_), ..]) => items.iter().map(record).collect(),
        _ => vec![record(&data)],
    }
}

fn state_record(state: &StateResult) -> Cells {
    let cells = [
        ("id", state.id.as_str().into()),
        ("function", state.full_function().into()),
        ("name", state.listed_name().into_owned().into()),
        ("result", state.verdict.into()),
        ("changed", state.has_changes().into()),
        ("comment", state.comment.as_str().into()),
    ];
    cells.into_iter().map(|(column, value)| (column.to_owned(), value)).collect()
}

fn flatten(path: Option<String>, value: &Value, cells: &mut Cells) {
    let cell = match value {
        Value::Map(map) => {
            for (key, value) in map {
                flatten(
                    Some(path.as_ref().map_or_else(|| key.to_string(), |path| format!("{path}:{key}"))),
                    value,
                    cells,
                );
            }
            return;
        }
        Value::List(items) if items.iter().any(Value::is_collection) => {
            json::dump(value, &json::Style { ensure_ascii: false, ..json::Style::default() }).into()
        }
        Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ").into(),
        scalar => scalar.clone(),
    };
    cells.push((path.unwrap_or_else(|| "value".to_owned()), cell));
}
