//! The `psql` program.

use natron_host::Command;
use natron_value::{Map, Value};

/// Separators that no text in a database is likely to hold.
const FIELD_END: &str = "\x01";
const ROW_END: &str = "\x02";

/// How to connect. What is `None` is left to the defaults.
pub struct Psql {
    /// The server, or the folder of its socket.
    pub host: Option<String>,
    pub port: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub runas: Option<String>,
}

impl Psql {
    /// The connection goes in variables, since any user can read a command line.
    pub fn command(&self, sql: &str) -> Command {
        let is_local = self.host.as_ref().is_none_or(|host| host.starts_with('/'));
        let runas = self.runas.as_deref().or(is_local.then_some("postgres"));
        let variables = [
            ("PGHOST", self.host.as_deref()),
            ("PGPORT", self.port.as_deref()),
            ("PGUSER", self.user.as_deref()),
            ("PGPASSWORD", self.password.as_deref()),
            ("PGDATABASE", self.database.as_deref().or(Some("postgres"))),
        ];
        Command::tool("psql")
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--pset=footer=off"])
            .args(["-F", FIELD_END, "-R", ROW_END, "-c", sql])
            .envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .runas(runas)
            .cwd("/")
    }
}

/// Reads what [`Psql::command`] prints, as a mapping for each row.
pub fn parse_rows(table: &str) -> Value {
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
        assert_eq!(parse_rows("a\x01b\x021\n2\x01\n"), expected);
        assert_eq!(parse_rows("a\x01b\n"), Value::List(Vec::new()));
        assert_eq!(parse_rows(""), Value::List(Vec::new()));
    }
}
