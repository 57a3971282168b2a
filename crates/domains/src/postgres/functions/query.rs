//! Users' own queries, and the server's version.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Returned};
use natron_value::{Map, Value};

use super::server;
use crate::postgres::arguments::function_arguments;
use crate::postgres::sql::literal;

/// Separators that no text in a database is likely to hold.
const FIELD_END: &str = "\x01";
const ROW_END: &str = "\x02";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(psql_query);
}

function_arguments! {
    /// Returns the server's version.
    #[nature(read_only)]
    struct Version for "postgres.version" {}

    /// Returns the rows of a query, with every value as text. If the query fails, it logs why and returns no rows.
    struct PsqlQuery for "postgres.psql_query" {
        /// The SQL.
        query: String,
    } last {
        /// Whether to allow changes where transactions are read-only by default.
        write: bool = false,
    }
}

fn version(context: &Context, args: Version) -> CallResult<String> {
    server!(context, args).value(&context.host, "current_setting('server_version')")
}

fn psql_query(context: &Context, args: PsqlQuery) -> CallResult {
    let writable = if args.write { "SET default_transaction_read_only = off;\n" } else { "" };
    // The query may hold a password, so it is no argument. Through `\gexec` it reaches the server in one piece, and
    // `psql` looks for neither commands nor variables in it.
    // A terse error does not quote it in the log.
    let script = format!("\\set VERBOSITY terse\n{writable}SELECT {} \\gexec", literal(&args.query));
    let command = server!(context, args).command(&script)?.args(["--pset=footer=off", "-F", FIELD_END, "-R", ROW_END]);
    Ok(match context.host.run(&command)?.checked() {
        Ok(table) => rows(&table).into(),
        // Templates ask before the server is set up, and count on an empty answer then. As a job, the call fails.
        Err(error) => {
            tracing::warn!("{error}");
            Returned { value: Value::List(Vec::new()), retcode: 1 }
        }
    })
}

fn rows(table: &str) -> Value {
    let mut rows = table.strip_suffix('\n').unwrap_or(table).split(ROW_END);
    let header = rows.next().unwrap_or_default();
    rows.map(|row| header.split(FIELD_END).zip(row.split(FIELD_END)).collect::<Map>()).collect()
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn rows_keep_line_breaks_and_empty_fields() {
        let expected: Value = [map! { "a" => "1\n2", "b" => "" }].into_iter().collect();
        assert_eq!(rows("a\x01b\x021\n2\x01\n"), expected);
        assert_eq!(rows("a\x01b\n"), Value::List(Vec::new()));
        assert_eq!(rows(""), Value::List(Vec::new()));
    }
}
