//! Users' own SQL, and what the server says of itself.

use std::time::{Duration, Instant};

use natron_engine::Context;
use natron_model::{CallResult, Registry};
use natron_value::{Map, Value, map};

use super::server;
use crate::mysql::arguments::function_arguments;
use crate::mysql::client::Session;
use crate::mysql::results::{Row, Rows};
use crate::support::source::Fetcher;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(status).add(variables).add(global_variables).add(query).add(file_query);
}

function_arguments! {
    /// Returns the server's version.
    #[nature(read_only)]
    struct Version for "mysql.version" {}

    /// Returns the server's counters.
    #[nature(read_only)]
    struct Status for "mysql.status" {}

    /// Lists a session's variables, each as its `Variable_name` and `Value`.
    #[nature(read_only)]
    struct Variables for "mysql.showvariables" {}

    /// Lists the server's variables, each as its `Variable_name` and `Value`.
    #[nature(read_only)]
    struct GlobalVariables for "mysql.showglobal" {}

    /// Runs SQL. Returns its columns and rows, with every value as text or `None`, or how many rows it affected.
    struct Query for "mysql.query" {
        /// The database to run in.
        database: String,
        /// The SQL.
        query: String,
    }

    /// Runs a file of SQL as the `mysql` program would, until a statement fails. Returns the rows that it gave.
    struct FileQuery for "mysql.file_query" {
        /// The database to run in.
        database: String,
        /// A path or a URL.
        file_name: String,
        /// The environment of a `salt://` URL.
        saltenv: String = "base",
    }
}

fn version(context: &Context, args: Version) -> CallResult<String> {
    server!(context, args).version(&context.host)
}

fn status(context: &Context, args: Status) -> CallResult<Map> {
    let rows = server!(context, args).rows(&context.host, "SHOW STATUS;")?;
    Ok(rows.iter().map(|row| (row.first(), row.get("Value"))).collect())
}

fn variables(context: &Context, args: Variables) -> CallResult<Value> {
    Ok(server!(context, args).rows(&context.host, "SHOW VARIABLES;")?.iter().map(Row::to_map).collect())
}

fn global_variables(context: &Context, args: GlobalVariables) -> CallResult<Value> {
    Ok(server!(context, args).rows(&context.host, "SHOW GLOBAL VARIABLES;")?.iter().map(Row::to_map).collect())
}

fn query(context: &Context, args: Query) -> CallResult<Map> {
    let server = server!(context, args);
    // With a delimiter of its own the text reaches the server in one piece, so a procedure's body may have semicolons.
    let end = format!("//{:x}//", fastrand::u32(..));
    let sql = args.query.trim_end().trim_end_matches(';');
    let script = format!("DELIMITER {end}\n{sql}\n{end}\nSELECT ROW_COUNT(){end}\n").into_bytes();
    let database = Some(args.database.as_str()).filter(|name| !name.is_empty());
    let began = Instant::now();
    let mut results = server.run(&context.host, &Session { script, database, charset: server.charset() })?;
    let mut returned = map! { "query time" => query_time(began.elapsed()) };
    let affected = results.pop().unwrap_or_default().first().and_then(|row| row.first().parse::<i64>().ok());
    match results.first() {
        Some(rows) => returned.update(&map! {
            "rows returned" => rows.len(),
            "columns" => columns(rows),
            "results" => values(rows),
        }),
        None => drop(returned.insert("rows affected", affected)),
    }
    Ok(returned)
}

fn file_query(context: &Context, args: FileQuery) -> CallResult<Map> {
    let server = server!(context, args);
    let fetcher = Fetcher::new(&context.host, context.minion_view(), &args.saltenv);
    let content = fetcher.fetch(&fetcher.find(&args.file_name)?)?;
    let bytes = content.read(&context.host)?;
    let script = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).to_vec();
    let database = Some(args.database.as_str()).filter(|name| !name.is_empty());
    let began = Instant::now();
    let results = server.run(&context.host, &Session { script, database, charset: server.charset() })?;
    let mut returned = map! {
        "rows returned" => results.iter().map(Vec::len).sum::<usize>(),
        "columns" => results.iter().map(columns).collect::<Value>(),
        "results" => results.iter().map(values).collect::<Value>(),
        "query time" => query_time(began.elapsed()),
    };
    returned.retain(|_, value| value.is_truthy());
    Ok(returned)
}

fn columns(rows: &Rows) -> Value {
    rows.iter().take(1).flat_map(|row| &row.0).map(|(name, _)| name).collect()
}

fn values(rows: &Rows) -> Value {
    rows.iter().map(|row| row.0.iter().map(|(_, value)| value.clone()).collect::<Value>()).collect()
}

fn query_time(elapsed: Duration) -> Map {
    let seconds = elapsed.as_secs_f64();
    let human = if seconds < 0.2 { format!("{:.1}ms", seconds * 1000.0) } else { format!("{seconds:.2}s") };
    map! { "human" => human, "raw" => format!("{seconds:.5}") }
}
