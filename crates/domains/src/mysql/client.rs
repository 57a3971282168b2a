//! Talking to a server through `mariadb` or `mysql`. SQL goes to its standard input.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use natron_engine::{Observer, fail};
use natron_host::{Command, Host, Output, View};
use natron_model::{Call, CallError, CallResult, MinionView, ResourceId};
use natron_value::{Map, Value};

use super::results::{self, Rows};
use super::sql::SET_MODE;
use crate::support::database::{Installation, given_or_setting, is_this_machine};

/// The option files that the client reads unasked, besides `~/.my.cnf`.
const SYSTEM_OPTION_FILES: [&str; 2] = ["/etc/my.cnf", "/etc/mysql/my.cnf"];

const ACCESS_DENIED: [u32; 2] = [1045, 1698];
const SYNTAX_ERROR: u32 = 1064;
const CANNOT_CONNECT: [u32; 2] = [2002, 2003];

/// How a caller asked to connect. Settings fill in what is left open.
#[derive(Clone, Default)]
pub struct Login {
    pub host: Option<String>,
    pub port: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub socket: Option<String>,
    pub option_file: Option<String>,
    pub charset: Option<String>,
    pub ssl: Option<Map>,
}

impl Login {
    /// Adds the arguments that lead a function to the same server.
    pub fn pass_to(&self, call: Call) -> Call {
        call.kwarg("connection_host", self.host.clone())
            .kwarg("connection_port", self.port.clone())
            .kwarg("connection_user", self.user.clone())
            .kwarg("connection_pass", self.password.clone())
            .kwarg("connection_unix_socket", self.socket.clone())
            .kwarg("connection_default_file", self.option_file.clone())
            .kwarg("connection_charset", self.charset.clone())
            .kwarg("connection_ssl", self.ssl.clone())
    }

    fn with_settings(self, minion: MinionView<'_>) -> CallResult<Login> {
        // As in Salt, a caller's own option file takes the place of the settings.
        let has_own_file = self.option_file.as_ref().is_some_and(|path| !path.is_empty());
        let setting = |given: Option<String>, key| match has_own_file {
            true => Ok(given.filter(|given| !given.is_empty())),
            false => given_or_setting(minion, given, &format!("mysql.{key}")),
        };
        // Templates write `False` for an address that they leave open.
        let address = |given: Option<String>, key| setting(given.filter(|given| given != "False"), key);
        let ssl = match self.ssl {
            None if !has_own_file => minion.query(&Call::new("config.option").arg("mysql.ssl"))?.as_map().cloned(),
            given => given,
        };
        Ok(Login {
            host: address(self.host, "host")?,
            port: address(self.port, "port")?,
            user: setting(self.user, "user")?,
            // An empty password is one too.
            password: if self.password.is_some() { self.password } else { setting(None, "pass")? },
            socket: address(self.socket, "unix_socket")?,
            option_file: setting(self.option_file, "default_file")?,
            charset: setting(self.charset, "charset")?,
            ssl,
        })
    }
}

/// Why the client failed.
pub enum Failure {
    /// The server or the client's library gave this code and message.
    Refused {
        code: u32,
        message: String,
    },
    Other(CallError),
}

impl Failure {
    pub fn has_code(&self, codes: &[u32]) -> bool {
        matches!(self, Failure::Refused { code, .. } if codes.contains(code))
    }

    pub fn is_access_denied(&self) -> bool {
        self.has_code(&ACCESS_DENIED)
    }

    /// For a statement that holds a password. A syntax error would quote it.
    pub fn without_statement(self) -> Failure {
        match self {
            Failure::Refused { code: SYNTAX_ERROR, .. } => {
                Failure::Refused { code: SYNTAX_ERROR, message: "The server does not know this syntax".to_owned() }
            }
            other => other,
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> CallError {
        match failure {
            Failure::Refused { code, message } => CallError::failed(format!("MySQL Error {code}: {message}")),
            Failure::Other(error) => error,
        }
    }
}

/// One run of the client.
pub struct Session<'a> {
    pub script: Vec<u8>,
    pub database: Option<&'a str>,
    pub charset: &'a str,
}

impl Session<'_> {
    /// For Natron's own statements, whose values are always UTF-8.
    fn own(statements: &str) -> Result<Session<'static>, Failure> {
        if statements.contains('\0') {
            return fail("MySQL takes no NUL character in a name or a password").map_err(Failure::Other);
        }
        Ok(Session { script: format!("{SET_MODE}{statements}\n").into(), database: None, charset: "utf8mb4" })
    }
}

#[derive(Clone)]
pub struct Server {
    login: Login,
    /// Tried if the login is refused.
    second_password: Option<String>,
}

impl Server {
    pub fn new(minion: MinionView<'_>, login: Login) -> CallResult<Server> {
        Ok(Server { login: login.with_settings(minion)?, second_password: None })
    }

    pub fn as_user(&self, user: &str, password: &str) -> Server {
        let login = Login { user: Some(user.to_owned()), password: Some(password.to_owned()), ..self.login.clone() };
        Server { login, second_password: None }
    }

    /// For a caller that sets a user's password. If it connects as that user, the new password works from then on.
    pub fn expecting_password(mut self, user: &str, password: Option<&str>) -> Server {
        if self.user() == user {
            self.second_password = password.map(str::to_owned);
        }
        self
    }

    /// The user that connects.
    pub fn user(&self) -> &str {
        self.login.user.as_deref().unwrap_or("root")
    }

    /// The character set of users' own SQL.
    pub fn charset(&self) -> &str {
        self.login.charset.as_deref().unwrap_or("utf8mb4")
    }

    pub fn is_local(&self) -> bool {
        is_this_machine(self.login.host.as_deref())
    }

    pub fn id(&self, kind: &'static str, name: impl Into<String>) -> ResourceId {
        let remote = self.login.host.as_deref().filter(|_| !self.is_local());
        let port = self.login.port.as_deref().unwrap_or("3306");
        let mut address = format!("{}:{port}", remote.unwrap_or("localhost"));
        // Trees name the usual socket in some states and leave it out in others.
        let is_usual =
            |socket: &&String| socket.ends_with("/mysqld/mysqld.sock") || socket.ends_with("/mysql/mysql.sock");
        if let Some(socket) = self.login.socket.as_ref().filter(|socket| remote.is_none() && !is_usual(socket)) {
            address.clone_from(socket);
        }
        ResourceId::new(kind, name).within(address)
    }

    /// The rows of each statement that gives any. The statements must change nothing.
    pub fn query(&self, view: &View, statements: &str) -> Result<Vec<Rows>, Failure> {
        self.converse(view, &Session::own(statements)?, |command| Ok(view.query(command)?))
    }

    pub fn rows(&self, view: &View, statement: &str) -> CallResult<Rows> {
        Ok(self.query(view, statement)?.pop().unwrap_or_default())
    }

    pub fn version(&self, view: &View) -> CallResult<String> {
        Ok(self.rows(view, "SELECT VERSION();")?.pop().unwrap_or_default().first().to_owned())
    }

    /// Runs statements, each with its semicolon, until one fails.
    pub fn execute(&self, host: &Host, statements: &str) -> Result<(), Failure> {
        self.run(host, &Session::own(statements)?).map(drop)
    }

    pub fn run(&self, host: &Host, session: &Session<'_>) -> Result<Vec<Rows>, Failure> {
        self.converse(host, session, |command| Ok(host.run(command)?))
    }

    fn converse(
        &self,
        view: &View,
        session: &Session<'_>,
        start: impl Fn(&Command) -> CallResult<Output>,
    ) -> Result<Vec<Rows>, Failure> {
        let attempt = |password: Option<&str>| {
            let (command, _option_file) = self.command(view, session, password).map_err(Failure::Other)?;
            answer(start(&command).map_err(Failure::Other)?)
        };
        match (attempt(self.login.password.as_deref()), &self.second_password) {
            (Err(failure), Some(password)) if failure.is_access_denied() => attempt(Some(password)),
            (result, _) => result,
        }
    }

    /// The file must stay open while the command runs.
    fn command(
        &self,
        view: &View,
        session: &Session<'_>,
        password: Option<&str>,
    ) -> CallResult<(Command, Option<File>)> {
        let login = &self.login;
        let mut command = Command::tool(program(view));
        let mut private_file = None;
        // Whatever names an option file has to come first.
        match password {
            // An option file's password would win over one in the environment. So this one comes last in a file that
            // has no name, which the client opens through this process. Another user's client cannot do that.
            Some(password) if view.runas().is_none() => {
                let options = self.options_with(view, password)?;
                let file = view.spool(&std::env::temp_dir(), options.as_bytes())?;
                command = command.arg(format!("--defaults-file=/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
                private_file = Some(file);
            }
            _ => {
                command = command.args(login.option_file.iter().map(|path| format!("--defaults-extra-file={path}")));
                command = command.envs(password.map(|password| ("MYSQL_PWD", password)));
            }
        }
        let options = [
            ("host", login.host.as_deref()),
            ("port", login.port.as_deref()),
            ("user", login.user.as_deref()),
            ("socket", login.socket.as_deref()),
            ("protocol", self.protocol()),
            ("database", session.database),
            ("default-character-set", Some(session.charset)),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        // In binary mode the client has no commands of its own, such as `system`, except for `delimiter`.
        let command = command
            .args(options)
            .args(ssl_options(login.ssl.as_ref())?)
            .args(["--batch", "--xml", "--binary-mode", "--skip-force", "--skip-reconnect"])
            .stdin(session.script.clone());
        Ok((command, private_file))
    }

    /// The clients disagree on what `localhost` with a port means. Oracle's would use its usual socket, and so reach
    /// another server than the one on that port.
    fn protocol(&self) -> Option<&'static str> {
        let Login { host, port, socket, .. } = &self.login;
        match port.as_deref() {
            _ if host.as_deref().is_some_and(|host| host != "localhost") => None,
            _ if socket.is_some() => Some("socket"),
            Some("3306") => Some("socket"),
            Some(_) => Some("tcp"),
            None => None,
        }
    }

    /// An option file that includes those which the client would have read, in its order.
    fn options_with(&self, view: &View, password: &str) -> CallResult<String> {
        let exists = |path: &String| Path::new(path).exists();
        if let Some(path) = self.login.option_file.as_ref().filter(|path| !exists(path) || path.contains('\n')) {
            return fail(format!("There is no option file at {path}"));
        }
        let own = view.env("HOME").map(|home| format!("{home}/.my.cnf"));
        let files = SYSTEM_OPTION_FILES.map(str::to_owned).into_iter().chain(self.login.option_file.clone()).chain(own);
        let includes: String = files.filter(exists).map(|path| format!("!include {path}\n")).collect();
        let escaped = password.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        Ok(format!("{includes}[client]\npassword=\"{escaped}\"\n"))
    }
}

impl Installation for Server {
    const UNITS: &'static [&'static str] = &["mariadb", "mysql", "mysqld"];

    fn is_missing(&self, state: Observer<'_>) -> bool {
        let lacks_server = || state.view.user("mysql").is_none() && self.is_down(state);
        state.awaits_program(program(state.view)) || (self.is_local() && lacks_server())
    }

    fn is_down(&self, state: Observer<'_>) -> bool {
        self.query(state.view, "").is_err_and(|failure| failure.has_code(&CANNOT_CONNECT))
    }
}

/// MariaDB 11 warns of the old name, and may come without it.
fn program(view: &View) -> &'static str {
    if view.which("mariadb").is_some() { "mariadb" } else { "mysql" }
}

fn ssl_options(ssl: Option<&Map>) -> CallResult<Vec<String>> {
    let option = |(key, value): (&Value, &Value)| match key.as_str() {
        Some(key @ ("ca" | "capath" | "cert" | "cipher" | "key")) => Ok(format!("--ssl-{key}={value}")),
        _ => Err(CallError::arguments(format!("Natron does not support '{key}' in connection_ssl"))),
    };
    ssl.into_iter().flatten().map(option).collect()
}

fn answer(output: Output) -> Result<Vec<Rows>, Failure> {
    if output.success() {
        return Ok(results::parse(&output.stdout));
    }
    // Before the error the client may repeat the statement, and that may hold a password.
    Err(refusal(&output.stderr).unwrap_or_else(|| {
        let said = output.stderr.lines().next_back().unwrap_or_default();
        Failure::Other(CallError::failed(format!("'{}' exited with {}: {said}", output.program, output.code)))
    }))
}

/// Reads `ERROR 1396 (HY000) at line 2: Operation failed`.
fn refusal(stderr: &str) -> Option<Failure> {
    let stderr = format!("\n{stderr}");
    stderr.rmatch_indices("\nERROR ").find_map(|(start, marker)| {
        let (heading, message) = stderr[start + marker.len()..].split_once(": ")?;
        let code = heading.split(' ').next()?.parse().ok()?;
        Some(Failure::Refused { code, message: message.trim_end().to_owned() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_port_than_the_usual_one_never_leads_to_the_socket() {
        let protocol = |port: &str| {
            let login = Login { host: Some("localhost".into()), port: Some(port.into()), ..Login::default() };
            Server { login, second_password: None }.protocol()
        };
        assert_eq!([protocol("3306"), protocol("3307")], [Some("socket"), Some("tcp")]);
    }

    #[test]
    fn an_error_leaves_out_the_statement() {
        let stderr = "--------------\nCREATE USER a IDENTIFIED BY 'pencil'\n--------------\n\n\
            ERROR 1396 (HY000) at line 2: Operation CREATE USER failed: a\n";
        let error = CallError::from(refusal(stderr).unwrap());
        assert_eq!(error.to_string(), "MySQL Error 1396: Operation CREATE USER failed: a");
    }
}
