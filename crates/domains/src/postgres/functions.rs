//! `postgres.*`.

use natron_engine::Context;
use natron_model::{CallResult, Registry, arguments};
use natron_value::Value;

use super::client::{Psql, parse_rows};
use crate::server_query::{answer_or, given_or_configured};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(psql_query);
}

arguments! {
    /// Returns the rows of a query, with every value as text. If the query fails, it logs why and returns no rows.
    #[unsupported(write)]
    #[nature(needs_program("psql"))]
    struct PsqlQuery for "postgres.psql_query" {
        /// The SQL.
        query: String,
        /// The role to connect as. The default is the setting `postgres.user`.
        user: Option<String>,
        /// The server, or the folder of its socket. The default is the setting `postgres.host`.
        host: Option<Value>,
        /// The server's port. The default is the setting `postgres.port`.
        port: Option<Value>,
        /// The database. The default is the setting `postgres.maintenance_db`, or else `postgres`.
        maintenance_db: Option<Value>,
        /// The role's password. The default is the setting `postgres.pass`.
        password: Option<Value>,
        /// The user to run `psql` as. For a local socket the default is `postgres`.
        runas: Option<String>,
    }
}

fn psql_query(context: &Context, args: PsqlQuery) -> CallResult {
    let option = |given, key| given_or_configured(context, given, &format!("postgres.{key}"));
    let psql = Psql {
        host: option(args.host, "host")?,
        port: option(args.port, "port")?,
        user: option(args.user.map(Value::from), "user")?,
        password: option(args.password, "pass")?,
        database: option(args.maintenance_db, "maintenance_db")?,
        runas: args.runas,
    };
    let output = context.host.query(&psql.command(&args.query))?;
    Ok(answer_or(output, parse_rows, Value::List(Vec::new())))
}
