//! Talking to a server through `psql`. SQL goes to its standard input, and the login into its environment.

use std::time::Duration;

use natron_engine::{Observer, fail};
use natron_host::{Command, Host, Output, View};
use natron_model::{CallError, CallResult, MinionView, ResourceId};
use serde::de::DeserializeOwned;

use super::sql::Name;
use crate::support::database::{Installation, given_or_setting, is_this_machine};

/// The system user that packages run the server as.
const SYSTEM_USER: &str = "postgres";

/// Keeps a database's owner from having a superuser call functions of the owner's making.
pub const SYSTEM_NAMES_ONLY: &str = "SET search_path = pg_catalog, pg_temp;\n";

/// Keeps the statements of this session out of the server's log. Only a superuser may ask for that.
const NO_LOGGING: &str = "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ('log_statement', 'none'), \
    ('log_min_error_statement', 'panic'), ('log_min_duration_statement', '-1')) AS settings (name, value) \
    WHERE pg_catalog.current_setting('is_superuser') = 'on';\n";

/// How a caller asked to connect. Settings fill in what is left open.
#[derive(Default)]
pub struct Login {
    pub user: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    pub database: Option<String>,
    pub password: Option<String>,
    pub runas: Option<String>,
}

/// A server, and the database and role to connect with.
#[derive(Clone)]
pub struct Server {
    program: String,
    user: Option<String>,
    host: Option<String>,
    port: Option<String>,
    pub database: Name,
    password: Option<String>,
    runas: Option<String>,
    timeout: Option<Duration>,
}

impl Server {
    pub fn new(view: &View, minion: MinionView<'_>, login: Login) -> CallResult<Server> {
        let setting = |given, key| given_or_setting(minion, given, &format!("postgres.{key}"));
        // Templates write `False` for an address that they leave open.
        let address = |given: Option<String>, key| setting(given.filter(|given| given != "False"), key);
        let host = address(login.host, "host")?;
        let uses_socket = host.as_ref().is_none_or(|host| host.starts_with('/'));
        let own_program = setting(None, "bins_dir")?.map(|folder| format!("{folder}/psql"));
        let timeout = setting(None, "timeout")?.map(|seconds| seconds_of(&seconds)).transpose()?;
        Ok(Server {
            program: own_program.filter(|path| view.which(path).is_some()).unwrap_or_else(|| "psql".to_owned()),
            user: setting(login.user, "user")?,
            host,
            port: address(login.port, "port")?,
            database: Name(setting(login.database, "maintenance_db")?.unwrap_or_else(|| "postgres".to_owned())),
            password: setting(login.password, "pass")?,
            runas: login.runas.or_else(|| uses_socket.then(|| SYSTEM_USER.to_owned())),
            timeout: timeout.filter(|timeout| !timeout.is_zero()),
        })
    }

    pub fn in_database(&self, database: &Name) -> Server {
        Server { database: database.clone(), ..self.clone() }
    }

    /// The role that connects, which owns what it makes.
    pub fn role(&self) -> String {
        self.user.as_deref().or(self.runas.as_deref()).unwrap_or("root").to_owned()
    }

    fn address(&self) -> String {
        let remote = self.host.as_deref().filter(|host| !is_this_machine(Some(host)));
        format!("{}:{}", remote.unwrap_or("localhost"), self.port.as_deref().unwrap_or("5432"))
    }

    /// Names something that all of the server's databases share.
    pub fn shared_id(&self, kind: &'static str, name: impl ToString) -> ResourceId {
        ResourceId::new(kind, name.to_string()).within(self.address())
    }

    /// Names something inside the database.
    pub fn database_id(&self, kind: &'static str, name: impl ToString) -> ResourceId {
        ResourceId::new(kind, name.to_string()).within(format!("{}/{}", self.address(), self.database))
    }

    /// `psql`, ready to connect and to run a script. Unlike `--dbname`, `PGDATABASE` is never taken for a connection
    /// string. The variables of whoever started the run must not lead it to another server.
    pub fn command(&self, sql: &str) -> CallResult<Command> {
        if sql.contains('\0') {
            return fail("PostgreSQL takes no NUL character in a name or a value");
        }
        let variables = [
            ("PGHOST", self.host.as_deref()),
            ("PGPORT", self.port.as_deref()),
            ("PGUSER", self.user.as_deref()),
            ("PGPASSWORD", self.password.as_deref()),
            ("PGDATABASE", Some(self.database.0.as_str())),
            ("PGCLIENTENCODING", Some("UTF8")),
        ];
        Ok(Command::tool(&self.program)
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--set=ON_ERROR_STOP=1"])
            .envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .runas(self.runas.as_deref())
            .timeout(self.timeout)
            .cwd("/")
            .clean_env(true)
            .stdin(format!("{sql}\n")))
    }

    fn script(&self, sql: &str) -> CallResult<Command> {
        Ok(self.command(sql)?.arg("--tuples-only"))
    }

    /// The rows of a query.
    pub fn rows<T: DeserializeOwned>(&self, view: &View, query: &str) -> CallResult<Vec<T>> {
        self.rows_after(view, "", query)
    }

    /// Like [`Server::rows`], after lines that print nothing.
    pub fn rows_after<T: DeserializeOwned>(&self, view: &View, setup: &str, query: &str) -> CallResult<Vec<T>> {
        let as_json = format!("SELECT coalesce(json_agg(found), '[]') FROM ({query}) AS found;");
        let script = self.script(&format!("{SYSTEM_NAMES_ONLY}SET datestyle = ISO;\n{setup}\n{as_json}"))?;
        let printed = answer(view.query(&script)?)?;
        serde_json::from_str(&printed).map_err(|error| CallError::failed(format!("psql gave no rows: {error}")))
    }

    /// The text that an expression gives.
    pub fn value(&self, view: &View, expression: &str) -> CallResult<String> {
        #[derive(serde::Deserialize)]
        struct Row {
            value: String,
        }
        let mut rows: Vec<Row> = self.rows(view, &format!("SELECT ({expression})::text AS value"))?;
        Ok(rows.pop().map(|row| row.value).unwrap_or_default())
    }

    /// Runs statements, each with its semicolon, until one fails.
    pub fn execute(&self, host: &Host, statements: &str) -> CallResult<()> {
        answer(host.run(&self.script(statements)?)?).map(drop)
    }

    /// For statements that hold a password's verifier. A terse error does not quote them.
    pub fn execute_unlogged(&self, host: &Host, statements: &str) -> CallResult<()> {
        self.execute(host, &format!("\\set VERBOSITY terse\n{SYSTEM_NAMES_ONLY}{NO_LOGGING}{statements}"))
    }

    pub fn refuses_login(&self, view: &View) -> bool {
        let output = self.script("").ok().and_then(|script| view.query(&script).ok());
        let role = format!("role \"{}\"", self.role());
        output.is_some_and(|output| output.stderr.contains("authentication failed") || output.stderr.contains(&role))
    }

    fn answers(&self, view: &View) -> bool {
        // Whether anything listens does not depend on who asks, and the system user may not exist yet.
        let probe = Server { runas: self.runas.clone().filter(|user| view.user(user).is_some()), ..self.clone() };
        let output = probe.script("").ok().and_then(|script| view.query(&script).ok());
        output.is_some_and(|output| !output.stderr.contains("Is the server running"))
    }
}

impl Installation for Server {
    const UNITS: &'static [&'static str] = &["postgresql"];

    fn is_missing(&self, state: Observer<'_>) -> bool {
        let is_local = is_this_machine(self.host.as_deref());
        let lacks_server = || state.view.user(SYSTEM_USER).is_none() && !self.answers(state.view);
        state.awaits_program(&self.program) || (is_local && lacks_server())
    }

    fn is_down(&self, state: Observer<'_>) -> bool {
        !self.answers(state.view)
    }
}

fn seconds_of(setting: &str) -> CallResult<Duration> {
    let duration = setting.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| CallError::failed("The setting postgres.timeout must be a number of seconds"))
}

/// What `psql` printed, or the server's complaint without the notices before it.
fn answer(output: Output) -> CallResult<String> {
    match output.stderr.find("ERROR:  ") {
        Some(start) if output.code != 0 => fail(output.stderr[start..].trim()),
        _ => Ok(output.checked()?),
    }
}
