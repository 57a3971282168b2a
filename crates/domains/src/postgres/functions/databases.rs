//! Functions on databases.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, Registry};
use natron_value::Map;

use super::{rows_without, server};
use crate::postgres::arguments::function_arguments;
use crate::postgres::objects::database::{ChangeDatabase, Database, new_database_of};
use crate::postgres::sql::{Name, optional_name};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(create).add(alter).add(remove);
}

function_arguments! {
    /// Returns every database with its owner, encoding, locales, privileges and tablespace.
    #[nature(read_only)]
    struct List for "postgres.db_list" {}

    /// Tells whether a database exists.
    #[nature(read_only)]
    struct Exists for "postgres.db_exists" {
        /// The database.
        name: Name,
    }

    /// Creates a database. Returns false if it exists.
    struct Create for "postgres.db_create" {
        /// The database.
        name: Name,
    } then {
        /// Its default tablespace.
        tablespace: Option<String>,
        /// Its encoding.
        encoding: Option<String>,
        /// The locale that it sorts by.
        lc_collate: Option<String>,
        /// The locale that it classifies characters by.
        lc_ctype: Option<String>,
        /// The role that owns it.
        owner: Option<String>,
        /// The database that it is a copy of.
        template: Option<String>,
    }

    /// Changes a database's tablespace or owner.
    struct Alter for "postgres.db_alter" {
        /// The database.
        name: Name,
    } then {
        /// Its default tablespace.
        tablespace: Option<String>,
        /// The role that owns it.
        owner: Option<String>,
        /// Whether that role also gets its schemas, tables, sequences, functions and types.
        owner_recurse: bool = false,
    }

    /// Ends a database's sessions, and drops it with all its data.
    struct Remove for "postgres.db_remove" {
        /// The database.
        name: Name,
    }
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    let query = r#"SELECT datname AS "Name", pg_get_userbyid(datdba) AS "Owner",
            pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
            datacl::text AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace"#;
    rows_without(&server!(context, args), &context.host, "Name", query)
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(Database::new(&server!(context, args), &args.name).read(&context.host, context.minion_view())?.is_some())
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let database = Database::new(&server!(context, args), &args.name);
    if database.read(&context.host, context.minion_view())?.is_some() {
        return Ok(false);
    }
    ChangeDatabase::Create(database, new_database_of!(args)).run(&context.host).map(|()| true)
}

fn alter(context: &Context, args: Alter) -> CallResult<bool> {
    let database = Database::new(&server!(context, args), &args.name);
    let tablespace = optional_name("tablespace", args.tablespace)?;
    let owner = optional_name("owner", args.owner)?;
    for change in ChangeDatabase::alter(&database, tablespace, owner, args.owner_recurse) {
        change.run(&context.host)?;
    }
    Ok(true)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    ChangeDatabase::Drop(Database::new(&server!(context, args), &args.name)).run(&context.host).map(|()| true)
}
