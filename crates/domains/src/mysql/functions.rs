//! `mysql.*`.

use natron_engine::Context;
use natron_model::{CallResult, Registry, arguments};
use natron_value::Value;

use super::client::MysqlClient;
use crate::server_query::{answer_or, given_or_configured};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(db_tables);
}

arguments! {
    /// Lists a database's tables. If that fails, it logs why and returns false.
    #[nature(read_only, needs_program("mysql"))]
    struct DbTables for "mysql.db_tables" {
        /// The database.
        name: String,
        /// The server. The default is the setting `mysql.host`.
        connection_host: Option<Value>,
        /// The server's port. The default is the setting `mysql.port`.
        connection_port: Option<Value>,
        /// The user to connect as. The default is the setting `mysql.user`.
        connection_user: Option<Value>,
        /// The user's password. The default is the setting `mysql.pass`.
        connection_pass: Option<Value>,
        /// The server's socket. The default is the setting `mysql.unix_socket`.
        connection_unix_socket: Option<Value>,
        /// An option file. The default is the setting `mysql.default_file`.
        connection_default_file: Option<Value>,
        /// The character set. The default is the setting `mysql.charset`.
        connection_charset: Option<Value>,
    }
}

fn db_tables(context: &Context, args: DbTables) -> CallResult {
    let option = |given, key| given_or_configured(context, given, &format!("mysql.{key}"));
    let client = MysqlClient {
        option_file: option(args.connection_default_file, "default_file")?,
        host: option(args.connection_host, "host")?,
        port: option(args.connection_port, "port")?,
        user: option(args.connection_user, "user")?,
        socket: option(args.connection_unix_socket, "unix_socket")?,
        charset: option(args.connection_charset, "charset")?,
        password: option(args.connection_pass, "pass")?,
    };
    let output = context.host.query(&client.command(&args.name, "SHOW TABLES"))?;
    Ok(answer_or(output, |tables| tables.lines().collect(), false.into()))
}
