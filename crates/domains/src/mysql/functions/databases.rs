//! Functions on databases.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Returned};
use natron_value::{Map, Value};

use super::server;
use crate::mysql::arguments::function_arguments;
use crate::mysql::client::Failure;
use crate::mysql::objects::database::{ChangeDatabase, Database, Encoding};
use crate::mysql::results::Row;
use crate::mysql::sql::identifier;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(get).add(tables).add(create).add(alter).add(remove);
}

function_arguments! {
    /// Lists the databases.
    #[nature(read_only)]
    struct List for "mysql.db_list" {}

    /// Tells whether a database exists.
    #[nature(read_only)]
    struct Exists for "mysql.db_exists" {
        /// The database.
        name: String,
    }

    /// Returns a database's character set and collation, or an empty mapping if there is no such database.
    #[nature(read_only)]
    struct Get for "mysql.db_get" {
        /// The database.
        name: String,
    }

    /// Lists a database's tables. If that fails, it logs why and returns false.
    #[nature(read_only)]
    struct Tables for "mysql.db_tables" {
        /// The database.
        name: String,
    }

    /// Creates a database. Returns false if it exists.
    struct Create for "mysql.db_create" {
        /// The database.
        name: String,
        /// The character set of its new tables.
        character_set: Option<String>,
        /// The collation of its new tables.
        collate: Option<String>,
    }

    /// Sets a database's defaults for new tables. Returns false if there is no such database.
    struct Alter for "mysql.alter_db" {
        /// The database.
        name: String,
        /// The character set of its new tables.
        character_set: Option<String>,
        /// The collation of its new tables.
        collate: Option<String>,
    }

    /// Drops a database with all its data. Returns false if there is none.
    struct Remove for "mysql.db_remove" {
        /// The database.
        name: String,
    }
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    Ok(server!(context, args).rows(&context.host, "SHOW DATABASES;")?.iter().map(Row::first).collect())
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(Database::new(&server!(context, args), &args.name).encoding(&context.host)?.is_some())
}

fn get(context: &Context, args: Get) -> CallResult<Map> {
    let encoding = Database::new(&server!(context, args), &args.name).encoding(&context.host)?;
    Ok(encoding.as_ref().map(Encoding::to_map).unwrap_or_default())
}

fn tables(context: &Context, args: Tables) -> CallResult {
    let query = format!("SHOW TABLES IN {};", identifier(&args.name));
    match server!(context, args).query(&context.host, &query) {
        Ok(results) => Ok(results.concat().iter().map(Row::first).collect::<Value>().into()),
        // Templates ask before the server is set up, and count on false then. As a job, the call fails.
        Err(failure @ Failure::Refused { .. }) => {
            tracing::warn!("{}", CallError::from(failure));
            Ok(Returned { value: false.into(), retcode: 1 })
        }
        Err(Failure::Other(error)) => Err(error),
    }
}

/// Gives false for a new database that exists, and for any other that does not.
fn change(context: &Context, change: &ChangeDatabase) -> CallResult<bool> {
    if change.database().encoding(&context.host)?.is_some() == matches!(change, ChangeDatabase::Create(..)) {
        return Ok(false);
    }
    change.run(&context.host).map(|()| true)
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let database = Database::new(&server!(context, args), &args.name);
    change(context, &ChangeDatabase::Create(database, Encoding::new(args.character_set, args.collate)))
}

fn alter(context: &Context, args: Alter) -> CallResult<bool> {
    let database = Database::new(&server!(context, args), &args.name);
    match Encoding::new(args.character_set, args.collate) {
        Encoding { character_set: None, collate: None } => Ok(database.encoding(&context.host)?.is_some()),
        encoding => change(context, &ChangeDatabase::Alter(database, encoding)),
    }
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    change(context, &ChangeDatabase::Drop(Database::new(&server!(context, args), &args.name)))
}
