//! Writing users' values into SQL as data.

/// What [`literal`] needs: a session in which a backslash escapes. It also keeps `GRANT` from making an account
/// without a password on the servers that would.
pub const SET_MODE: &str =
    "SET sql_mode = IF(VERSION() LIKE '%MariaDB%' OR VERSION() LIKE '5.%', 'NO_AUTO_CREATE_USER', '');\n";

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('\'', "''").replace('\n', r"\n").replace('\r', r"\r");
    format!("'{escaped}'")
}

/// A condition that heeds case and trailing spaces, whatever the column's collation is.
pub fn equals(column: &str, text: &str) -> String {
    format!("CAST({column} AS BINARY) = CAST({} AS BINARY)", literal(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_cannot_end_a_value() {
        assert_eq!(identifier(r"a`; b\"), r"`a``; b\`");
        assert_eq!(literal("a\\';\nb"), r"'a\\'';\nb'");
    }
}
