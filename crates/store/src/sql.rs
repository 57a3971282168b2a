//! Statements and rows, in a form that both databases take. Parameters are written `?1`, `?2` and so on.

use jiff::Timestamp;
use natron_model::{Jid, MinionId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Failure;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

macro_rules! cell_from {
    ($($type:ty: |$value:ident| $cell:expr;)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Cell {
                $cell
            }
        }
    )*};
}

cell_from! {
    i64: |number| Cell::Int(number);
    bool: |flag| Cell::Int(flag.into());
    Timestamp: |time| Cell::Int(time.as_microsecond());
    &str: |text| Cell::Text(text.to_owned());
    &Jid: |jid| jid.as_str().into();
    &MinionId: |id| id.as_str().into();
    &[u8]: |bytes| Cell::Blob(bytes.to_vec());
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Null, Into::into)
    }
}

/// MessagePack with named fields, so that a later version can add some.
pub fn data(value: &impl Serialize) -> Result<Cell, Failure> {
    Ok(Cell::Blob(rmp_serde::to_vec_named(value)?))
}

/// Ids as one parameter, for `json_each`.
pub fn id_list(minions: &[MinionId]) -> Cell {
    Cell::Text(serde_json::json!(minions).to_string())
}

/// The bytes of data in a row.
pub fn data_size(row: &[Cell]) -> usize {
    row.iter().map(|cell| if let Cell::Blob(blob) = cell { blob.len() } else { 0 }).sum()
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Cell::from($value)),*] };
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Statement { text: $text, for_all: None, rows: vec![$crate::sql::cells![$($value),*]] }
    };
}

pub(crate) use {cells, sql};

/// SQL that is run once for each row of parameters.
pub struct Statement {
    pub text: &'static str,
    /// The same in one go for PostgreSQL. Each of its parameters is a whole column, as an array.
    pub for_all: Option<&'static str>,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Row(pub Vec<Cell>);

impl Row {
    pub fn int(&self, column: usize) -> Result<i64, Failure> {
        self.optional_int(column)?.ok_or_else(|| mismatch(column))
    }

    pub fn optional_int(&self, column: usize) -> Result<Option<i64>, Failure> {
        match self.0.get(column) {
            Some(Cell::Int(number)) => Ok(Some(*number)),
            Some(Cell::Null) => Ok(None),
            _ => Err(mismatch(column)),
        }
    }

    pub fn time(&self, column: usize) -> Result<Timestamp, Failure> {
        Ok(Timestamp::from_microsecond(self.int(column)?)?)
    }

    pub fn text(&self, column: usize) -> Result<&str, Failure> {
        if let Some(Cell::Text(text)) = self.0.get(column) { Ok(text) } else { Err(mismatch(column)) }
    }

    pub fn blob(&self, column: usize) -> Result<&[u8], Failure> {
        if let Some(Cell::Blob(bytes)) = self.0.get(column) { Ok(bytes) } else { Err(mismatch(column)) }
    }

    pub fn data<T: DeserializeOwned>(&self, column: usize) -> Result<T, Failure> {
        Ok(rmp_serde::from_slice(self.blob(column)?)?)
    }
}

fn mismatch(column: usize) -> Failure {
    format!("column {column} of a row has the wrong type").into()
}

/// The steps that a schema at `version` still has to take, each with the version that it reaches.
pub fn steps_from(
    migrations: &'static [&'static str],
    version: i64,
) -> Result<impl Iterator<Item = (i64, &'static str)>, Failure> {
    let known = migrations.len();
    let newer = || format!("it has schema version {version}, and this Natron reads up to {known}; upgrade Natron");
    let steps = usize::try_from(version).ok().and_then(|version| migrations.get(version..)).ok_or_else(newer)?;
    Ok((version + 1..).zip(steps.iter().copied()))
}
