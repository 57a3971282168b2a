//! The `mysql` program.

use natron_host::Command;

/// How to connect. What is `None` is left to the defaults.
pub struct MysqlClient {
    pub option_file: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    pub user: Option<String>,
    pub socket: Option<String>,
    pub charset: Option<String>,
    pub password: Option<String>,
}

impl MysqlClient {
    /// It prints a line for each row. The password goes in a variable, since any user can read a command line.
    pub fn command(&self, database: &str, sql: &str) -> Command {
        // The option file has to come first.
        let options = [
            ("defaults-extra-file", &self.option_file),
            ("host", &self.host),
            ("port", &self.port),
            ("user", &self.user),
            ("socket", &self.socket),
            ("default-character-set", &self.charset),
        ];
        let given = options.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?)));
        Command::tool("mysql")
            .args(given)
            .args(["--batch", "--raw", "--skip-column-names"])
            .arg(format!("--execute={sql}"))
            .arg(format!("--database={database}"))
            .envs(self.password.as_deref().map(|password| ("MYSQL_PWD", password)))
    }
}
