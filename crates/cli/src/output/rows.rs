//! Returns as rows and columns.

use std::collections::HashMap;

use natron_value::{Value, json};

use super::state_return::{State, states};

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
        let mut rows = Rows::default();
        match data {
            Value::Map(returns) => {
                rows.header.push("minion".to_owned());
                for (id, value) in returns.sorted() {
                    records(value).into_iter().for_each(|cells| rows.push(Some(id), cells));
                }
            }
            other => records(other).into_iter().for_each(|cells| rows.push(None, cells)),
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

fn records(value: &Value) -> Vec<Cells> {
    let record = |value| {
        let mut cells = Cells::new();
        flatten(None, value, &mut cells);
        cells
    };
    match (states(value), value.as_list()) {
        (Some(states), _) if !states.is_empty() => states.iter().map(state_record).collect(),
        (_, Some(items @ [Value::Map(_), ..])) => items.iter().map(record).collect(),
        _ => vec![record(value)],
    }
}

fn state_record(state: &State) -> Cells {
    let cells = [
        ("id", state.id.into()),
        ("function", format!("{}.{}", state.module, state.function).into()),
        ("name", state.name.into()),
        ("result", state.verdict.into()),
        ("changed", state.has_changes().into()),
        ("comment", state.comment().into()),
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
