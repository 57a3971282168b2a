//! One master's own store, in a file.

use std::path::Path;

use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, ToSql, params_from_iter};

use crate::sql::{Cell, Row, Statement, sql, steps_from};
use crate::{Failure, StoreError};

/// Step N takes the schema from version N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")];

pub struct Sqlite {
    place: String,
    writer: Mutex<Connection>,
    /// Its own connection, so that reading history never holds up a commit.
    reader: Mutex<Connection>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Sqlite, StoreError> {
        let place = format!("the store {}", path.display());
        let open = || -> Result<_, Failure> { Ok((open_writer(path)?, Connection::open(path)?)) };
        let (writer, reader) = open().map_err(|failure| StoreError::new(&place, failure))?;
        Ok(Sqlite { place, writer: writer.into(), reader: reader.into() })
    }

    pub fn commit(&self, statements: &[Statement]) -> Result<(), Failure> {
        let mut connection = self.writer.lock();
        refuse_if_moved(&connection)?;
        let transaction = connection.transaction()?;
        statements.iter().try_for_each(|statement| run(&transaction, statement, &mut |_| Ok(())))?;
        Ok(transaction.commit()?)
    }

    pub fn query(&self, query: &Statement, take: &mut dyn FnMut(Row) -> Result<(), Failure>) -> Result<(), Failure> {
        run(&self.reader.lock(), query, take)
    }

    /// Holds all commits back while `copy` takes the data elsewhere, and refuses them for good once it has.
    pub fn hand_over<T>(&self, to: &str, copy: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let connection = self.writer.lock();
        refuse_if_moved(&connection).map_err(|failure| self.error(failure))?;
        let copied = copy()?;
        run(&connection, &sql!("INSERT INTO moved VALUES (?1)", to), &mut |_| Ok(())).map_err(|it| self.error(it))?;
        Ok(copied)
    }

    pub fn error(&self, failure: Failure) -> StoreError {
        StoreError::new(&self.place, failure)
    }
}

fn open_writer(path: &Path) -> Result<Connection, Failure> {
    let mut connection = Connection::open(path)?;
    let steps = steps_from(MIGRATIONS, connection.pragma_query_value(None, "user_version", |row| row.get(0))?)?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
    connection.set_prepared_statement_cache_capacity(64);
    for (reached, step) in steps {
        let transaction = connection.transaction()?;
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    refuse_if_moved(&connection)?;
    Ok(connection)
}

/// A job that went on from both copies could run twice.
fn refuse_if_moved(connection: &Connection) -> Result<(), Failure> {
    let mut query = connection.prepare_cached("SELECT place FROM moved")?;
    match query.query_row([], |row| row.get::<_, String>(0)).optional()? {
        Some(place) => Err(format!("its data has moved to {place}; set `database` and restart the master").into()),
        None => Ok(()),
    }
}

fn run(db: &Connection, sql: &Statement, take: &mut dyn FnMut(Row) -> Result<(), Failure>) -> Result<(), Failure> {
    let mut prepared = db.prepare_cached(sql.text)?;
    let columns = prepared.column_count();
    for parameters in &sql.rows {
        let mut rows = prepared.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            take(Row((0..columns).map(|column| row.get(column)).collect::<Result<_, _>>()?))?;
        }
    }
    Ok(())
}

impl ToSql for Cell {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Cell::Null => parameter.assign_null(),
            Cell::Int(number) => parameter.assign_int(*number),
            Cell::Text(text) => parameter.assign_transient_text(text),
            Cell::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}

impl FromSql for Cell {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Cell> {
        match value {
            ValueRef::Null => Ok(Cell::Null),
            ValueRef::Integer(number) => Ok(Cell::Int(number)),
            ValueRef::Text(_) => value.as_str().map(Cell::from),
            ValueRef::Blob(bytes) => Ok(bytes.into()),
            ValueRef::Real(_) => Err(FromSqlError::InvalidType),
        }
    }
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;
    use crate::Store;

    #[test]
    fn a_store_of_the_first_schema_has_its_stored_grains_approved() {
        // A database in memory lives for as long as this connection does.
        let path = Path::new("file:first-schema?mode=memory&cache=shared");
        let old = Connection::open(path).unwrap();
        old.execute_batch(MIGRATIONS[0]).unwrap();
        let rows = "PRAGMA user_version = 1;
                    INSERT INTO keys VALUES ('web1', 0, 'accepted', zeroblob(32)), ('new1', 0, 'accepted', zeroblob(32));
                    INSERT INTO minions VALUES ('web1', 0, x'81a4726f6c65a3776562', x'80')";
        old.execute_batch(rows).unwrap();
        let store = Store::open(path).unwrap();
        assert_eq!(store.approval(&"web1".parse().unwrap()).unwrap().unwrap().grains, map! { "role" => "web" });
        assert_eq!(store.approval(&"new1".parse().unwrap()).unwrap(), None);
        assert_eq!(store.keys().unwrap().len(), 2);
        assert!(store.changes(&"20300101000000000000".parse().unwrap()).next().is_none());
    }
}
