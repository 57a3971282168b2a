//! Questions that templates put to servers, through each one's own client program.

use std::net::IpAddr;

use natron_engine::Context;
use natron_host::{Command, Output};
use natron_model::{Call, CallError, CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value};

/// Separators that no text in a database is likely to hold.
const FIELD_END: &str = "\x01";
const ROW_END: &str = "\x02";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(ping).add(nginx_version).add(psql_query).add(db_tables).add(list_vhosts);
    registry.add(|context, DigA { host, nameserver }| dig(context, &host, "A", nameserver));
    registry.add(|context, DigAaaa { host, nameserver }| dig(context, &host, "AAAA", nameserver));
}

arguments! {
    /// Sends four pings, and returns what `ping` printed.
    #[nature(read_only)]
    struct Ping for "network.ping" {
        /// The name or address.
        host: String,
        /// How many seconds to wait for each answer.
        timeout: Value = false,
        /// Whether to return only if the host answered.
        return_boolean: bool = false,
    }

    /// Lists a name's IPv4 addresses, as `dig` finds them.
    #[nature(read_only, needs_program("dig"))]
    struct DigA for "dig.A" | "dig.a" {
        /// The name.
        host: String,
        /// The server to ask.
        nameserver: Option<String>,
    }

    /// Lists a name's IPv6 addresses, as `dig` finds them.
    #[nature(read_only, needs_program("dig"))]
    struct DigAaaa for "dig.AAAA" | "dig.aaaa" {
        /// The name.
        host: String,
        /// The server to ask.
        nameserver: Option<String>,
    }

    /// Returns the version of the installed nginx.
    #[nature(read_only, needs_program("nginx"))]
    struct NginxVersion for "nginx.version" {}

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

    /// Lists RabbitMQ's virtual hosts.
    #[nature(read_only, needs_program("rabbitmqctl"))]
    struct ListVhosts for "rabbitmq.list_vhosts" {
        /// The user to run `rabbitmqctl` as.
        runas: Option<String>,
    }
}

fn ping(context: &Context, Ping { host, timeout, return_boolean }: Ping) -> CallResult<Value> {
    let wait = timeout.is_truthy().then(|| format!("-W{timeout}"));
    let output =
        context.host.query(&Command::tool("ping").args(wait).args(["-c", "4", "--", &host]).merge_stderr(true))?;
    Ok(if return_boolean { output.success().into() } else { output.stdout.trim_end().into() })
}

fn dig(context: &Context, host: &str, kind: &str, nameserver: Option<String>) -> CallResult {
    let server = nameserver.map(|server| format!("@{server}"));
    let output = context.host.query(&Command::tool("dig").args(["+short", "-q", host, "-t", kind]).args(server))?;
    let addresses = |answer: &str| answer.lines().filter(|line| line.parse::<IpAddr>().is_ok()).collect();
    Ok(answer_or(output, addresses, Value::List(Vec::new())))
}

fn nginx_version(context: &Context, _: NginxVersion) -> CallResult<String> {
    let said = context.host.query(&Command::tool("nginx").arg("-v").merge_stderr(true))?.checked()?;
    let version = said.lines().find_map(|line| line.split_once("version: ")?.1.split_once('/'));
    let unreadable = || CallError::failed(format!("nginx -v gave no version: {}", said.trim()));
    version.map(|(_, number)| number.to_owned()).ok_or_else(unreadable)
}

fn psql_query(context: &Context, args: PsqlQuery) -> CallResult {
    let setting = |given, key| given_or_setting(context, given, &format!("postgres.{key}"));
    let host = setting(args.host, "host")?;
    let is_local = host.as_ref().is_none_or(|host| host.starts_with('/'));
    let runas = args.runas.or_else(|| is_local.then(|| "postgres".to_owned()));
    let variables = [
        ("PGHOST", host),
        ("PGPORT", setting(args.port, "port")?),
        ("PGUSER", setting(args.user.map(Value::from), "user")?),
        ("PGPASSWORD", setting(args.password, "pass")?),
        ("PGDATABASE", setting(args.maintenance_db, "maintenance_db")?.or_else(|| Some("postgres".to_owned()))),
    ];
    let command = Command::tool("psql")
        .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--pset=footer=off"])
        .args(["-F", FIELD_END, "-R", ROW_END, "-c", &args.query])
        .envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))))
        .runas(runas.as_deref())
        .cwd("/");
    Ok(answer_or(context.host.query(&command)?, rows, Value::List(Vec::new())))
}

fn rows(table: &str) -> Value {
    let mut rows = table.strip_suffix('\n').unwrap_or(table).split(ROW_END);
    let header = rows.next().unwrap_or_default();
    rows.map(|row| header.split(FIELD_END).zip(row.split(FIELD_END)).collect::<Map>()).collect()
}

fn db_tables(context: &Context, args: DbTables) -> CallResult {
    let setting = |given, key| given_or_setting(context, given, &format!("mysql.{key}"));
    let mut command = Command::tool("mysql");
    // The option file has to come first.
    for (option, given, key) in [
        ("defaults-extra-file", args.connection_default_file, "default_file"),
        ("host", args.connection_host, "host"),
        ("port", args.connection_port, "port"),
        ("user", args.connection_user, "user"),
        ("socket", args.connection_unix_socket, "unix_socket"),
        ("default-character-set", args.connection_charset, "charset"),
    ] {
        command = command.args(setting(given, key)?.map(|value| format!("--{option}={value}")));
    }
    let command = command
        .args(["--batch", "--raw", "--skip-column-names", "--execute=SHOW TABLES"])
        .arg(format!("--database={}", args.name))
        .envs(setting(args.connection_pass, "pass")?.map(|password| ("MYSQL_PWD", password)));
    Ok(answer_or(context.host.query(&command)?, |tables| tables.lines().collect(), false.into()))
}

fn list_vhosts(context: &Context, ListVhosts { runas }: ListVhosts) -> CallResult<Value> {
    let command = Command::tool("rabbitmqctl").args(["list_vhosts", "--silent"]).runas(runas.as_deref());
    Ok(context.host.query(&command)?.checked()?.lines().filter(|line| !line.is_empty()).collect())
}

fn given_or_setting(context: &Context, given: Option<Value>, key: &str) -> CallResult<Option<String>> {
    let value = match given.filter(Value::is_truthy) {
        Some(given) => given,
        None => context.minion.call(&Call::new("config.option").arg(key))?.value,
    };
    Ok(value.is_truthy().then(|| value.to_string()))
}

/// Templates ask before the server is set up, and count on an empty answer then. As a job, the call fails.
fn answer_or(output: Output, read: fn(&str) -> Value, empty: Value) -> Returned {
    match output.checked() {
        Ok(printed) => read(&printed).into(),
        Err(error) => {
            tracing::warn!("{error}");
            Returned { value: empty, retcode: 1 }
        }
    }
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
