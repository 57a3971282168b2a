//! Writing users' values into SQL as data. Between quotes, `psql` sees neither its own commands nor its variables.

use std::fmt;

use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use natron_value::yaml::Spelling;

/// The server cuts longer names, so that two of them could mean one object.
const LONGEST_NAME: usize = 63;

/// The name of a role, a database or the like. It prints as it is; use [`Name::quoted`] in SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub String);

impl Name {
    pub fn quoted(&self) -> String {
        identifier(&self.0)
    }

    pub fn literal(&self) -> String {
        literal(&self.0)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl FromArgument for Name {
    const EXPECTS: &'static str = "text";
    const SPELLING: Spelling = Spelling::Whole;

    fn from_value(value: Value) -> Result<Name, String> {
        match String::from_value(value)? {
            name if name.is_empty() => Err("is empty".to_owned()),
            name if name.len() > LONGEST_NAME => {
                Err(format!("is longer than the {LONGEST_NAME} bytes that PostgreSQL keeps of a name"))
            }
            name => Ok(Name(name)),
        }
    }
}

/// The name in an optional argument, where empty text means none.
pub fn optional_name(argument: &str, text: Option<String>) -> CallResult<Option<Name>> {
    let name = text.filter(|text| !text.is_empty()).map(|text| Name::from_value(text.into())).transpose();
    name.map_err(|reason| CallError::argument(argument, format!("The argument '{argument}' {reason}")))
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The `E` form means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// A clause such as ` OWNER "app"`, or nothing.
pub fn clause(keyword: &str, value: Option<String>) -> String {
    value.map(|value| format!(" {keyword} {value}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_cannot_end_a_value() {
        assert_eq!(identifier(r#"a"; \q"#), r#""a""; \q""#);
        assert_eq!(literal(r"a\'; :b"), r"E'a\\''; :b'");
    }

    #[test]
    fn a_name_that_the_server_would_cut_is_refused() {
        assert!(Name::from_value("a".repeat(63).into()).is_ok());
        assert!(Name::from_value("é".repeat(32).into()).is_err());
        assert!(Name::from_value("".into()).is_err());
    }
}
