//! The parts of a `GRANT` statement. What users write and what the server shows are both read into the same types,
//! and statements are written only from those.

use std::collections::BTreeSet;
use std::fmt;

use natron_model::{CallError, CallResult};

use super::sql::identifier;

pub const ALL: &str = "ALL PRIVILEGES";
pub const GRANT_OPTION: &str = "GRANT OPTION";

/// The name for no privilege at all.
const USAGE: &str = "USAGE";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Privilege {
    /// In capitals, and under the name that all servers take.
    pub name: String,
    /// In lower case, since column names ignore it.
    pub column: Option<String>,
}

pub type Privileges = BTreeSet<Privilege>;

impl Privilege {
    pub fn named(name: &str) -> Privilege {
        Privilege { name: name.to_owned(), column: None }
    }
}

impl fmt::Display for Privilege {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(formatter, "{} ({})", self.name, identifier(column)),
            None => formatter.write_str(&self.name),
        }
    }
}

/// What privileges are granted on. It prints as SQL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level {
    /// `PROCEDURE` or `FUNCTION`.
    routine: Option<String>,
    /// `None` means all. Without a table it is a pattern, in which `_` and `%` are wildcards.
    database: Option<String>,
    table: Option<String>,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |name: &Option<String>| name.as_deref().map_or("*".to_owned(), identifier);
        if let Some(routine) = &self.routine {
            write!(formatter, "{routine} ")?;
        }
        write!(formatter, "{}.{}", part(&self.database), part(&self.table))
    }
}

impl Level {
    /// Reads Salt's argument `database`. With `escape` it has two plain names, and otherwise it is SQL.
    pub fn from_argument(text: &str, escape: bool) -> CallResult<Level> {
        let level = if escape {
            text.rsplit_once('.')
                .filter(|(database, table)| !database.is_empty() && !table.is_empty())
                .map(Level::plain)
        } else {
            // Salt hands the text to a library for which `%%` means `%`.
            tokens(&text.replace("%%", "%")).and_then(|tokens| level(&tokens))
        };
        level.ok_or_else(|| CallError::arguments(format!("'{text}' is not of the form database.table, such as app.*")))
    }

    /// As in Salt, `%` stays a wildcard.
    fn plain((database, table): (&str, &str)) -> Level {
        let table = (table != "*").then(|| table.to_owned());
        let database = (database != "*").then(|| match table {
            Some(_) => database.to_owned(),
            None => database.replace('\\', r"\\").replace('_', r"\_"),
        });
        Level { routine: None, database, table }
    }

    /// The same with `_` as a wildcard, which is how people grant by hand. `None` if that makes no difference.
    pub fn unescaped(&self) -> Option<Level> {
        let pattern = self.database.as_ref().filter(|pattern| self.table.is_none() && pattern.contains(r"\_"))?;
        Some(Level { database: Some(pattern.replace(r"\_", "_")), ..self.clone() })
    }

    pub fn is_global(&self) -> bool {
        self.database.is_none()
    }
}

/// Reads Salt's argument `grant`, such as `select, insert (a, b)`.
pub fn privileges_from_argument(text: &str) -> CallResult<Privileges> {
    let privileges = tokens(text).and_then(|tokens| privileges(&tokens));
    privileges.ok_or_else(|| CallError::arguments(format!("Invalid grant : '{text}'")))
}

/// Reads a line of `SHOW GRANTS`. `None` for one that grants a role or a proxy.
pub fn shown_grant(line: &str) -> Option<(Level, Privileges)> {
    let tokens = tokens(line.strip_prefix("GRANT ")?)?;
    let on = tokens.iter().position(|token| token.is_word("ON"))?;
    let to = tokens.iter().position(|token| token.is_word("TO"))?;
    let mut privileges = privileges(&tokens[..on])?;
    // MariaDB shows a certificate's subject without escaping it, so the tokens after one mean nothing.
    let after_last_quote = line.rsplit(['\'', '`', '"']).next()?;
    if after_last_quote.contains(" WITH GRANT OPTION") {
        privileges.insert(Privilege::named(GRANT_OPTION));
    }
    Some((level(tokens.get(on + 1..to)?)?, privileges))
}

/// A line of `SHOW GRANTS` without the clause in which MariaDB shows the password's hash.
pub fn without_credentials(line: &str) -> String {
    let Some(tokens) = spanned_tokens(line) else { return String::new() };
    let start_of = |words: &[&str]| tokens.iter().find(|(_, token)| words.iter().any(|word| token.is_word(word)));
    let Some((start, _)) = start_of(&["IDENTIFIED"]) else { return line.to_owned() };
    let rest = start_of(&["REQUIRE", "WITH"]).map_or("", |(end, _)| &line[*end..]);
    format!("{}{rest}", &line[..*start]).trim_end().to_owned()
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Quoted(String),
    Mark(char),
}

impl Token {
    fn is_word(&self, word: &str) -> bool {
        matches!(self, Token::Word(text) if text.eq_ignore_ascii_case(word))
    }

    fn name(&self) -> Option<&str> {
        match self {
            Token::Word(name) | Token::Quoted(name) => Some(name),
            Token::Mark(_) => None,
        }
    }
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    Some(spanned_tokens(text)?.into_iter().map(|(_, token)| token).collect())
}

/// Each token with its offset. A quote that is never closed takes the rest.
fn spanned_tokens(text: &str) -> Option<Vec<(usize, Token)>> {
    let is_letter = |character: char| character.is_alphanumeric() || "_$".contains(character);
    let mut characters = text.char_indices().peekable();
    let mut tokens = Vec::new();
    while let Some((start, first)) = characters.next() {
        let token = match first {
            '`' | '\'' | '"' => {
                let mut content = String::new();
                while let Some((_, character)) = characters.next() {
                    if character == first && characters.next_if(|(_, next)| *next == first).is_none() {
                        break;
                    }
                    content.push(character);
                }
                Token::Quoted(content)
            }
            _ if is_letter(first) => {
                let rest = std::iter::from_fn(|| characters.next_if(|(_, next)| is_letter(*next)));
                Token::Word(std::iter::once(first).chain(rest.map(|(_, letter)| letter)).collect())
            }
            _ if first.is_whitespace() => continue,
            _ => Token::Mark(first),
        };
        tokens.push((start, token));
    }
    (!tokens.is_empty()).then_some(tokens)
}

fn level(tokens: &[Token]) -> Option<Level> {
    let (routine, names) = match tokens {
        [kind, names @ ..] if names.len() == 3 && kind.is_word("TABLE") => (None, names),
        [kind, names @ ..] if names.len() == 3 && (kind.is_word("PROCEDURE") || kind.is_word("FUNCTION")) => {
            (kind.name().map(str::to_uppercase), names)
        }
        names => (None, names),
    };
    let [database, Token::Mark('.'), table] = names else { return None };
    let part = |token: &Token| match token {
        Token::Mark('*') => Some(None),
        name => name.name().map(|name| Some(name.to_owned())),
    };
    Some(Level { routine, database: part(database)?, table: part(table)? })
}

fn privileges(mut tokens: &[Token]) -> Option<Privileges> {
    let mut privileges = Privileges::new();
    loop {
        let length = tokens.iter().take_while(|token| matches!(token, Token::Word(_))).count();
        let (words, mut rest) = tokens.split_at(length);
        let name = privilege_name(words)?;
        if let [Token::Mark('('), inside @ ..] = rest {
            let end = inside.iter().position(|token| *token == Token::Mark(')'))?;
            for column in inside[..end].split(|token| *token == Token::Mark(',')) {
                let [column] = column else { return None };
                privileges.insert(Privilege { name: name.clone(), column: Some(column.name()?.to_lowercase()) });
            }
            rest = &inside[end + 1..];
        } else if name != USAGE {
            privileges.insert(Privilege::named(&name));
        }
        match rest {
            [] => return Some(privileges),
            [Token::Mark(','), more @ ..] => tokens = more,
            _ => return None,
        }
    }
}

/// Which privileges exist is for the server to say. The words only must not be able to end the list.
fn privilege_name(words: &[Token]) -> Option<String> {
    if words.is_empty() || words.iter().any(|word| ["ON", "TO", "FROM"].iter().any(|keyword| word.is_word(keyword))) {
        return None;
    }
    let name = words.iter().filter_map(Token::name).collect::<Vec<_>>().join(" ").to_uppercase();
    Some(match name.as_str() {
        "ALL" => ALL.to_owned(),
        "BINLOG MONITOR" => "REPLICATION CLIENT".to_owned(),
        "REPLICATION REPLICA" => "REPLICATION SLAVE".to_owned(),
        "REPLICA MONITOR" => "SLAVE MONITOR".to_owned(),
        _ => name,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_server_shows_equals_what_was_asked_for() {
        let line = r"GRANT SELECT (`A`, `b`), BINLOG MONITOR ON `my\_ ON ``db`.* TO `TO`@`%` WITH GRANT OPTION";
        let privileges = privileges_from_argument("select(b,a), replication  client, grant option, usage").unwrap();
        assert_eq!(shown_grant(line), Some((Level::from_argument("my_ ON `db.*", true).unwrap(), privileges)));
        assert_eq!(shown_grant("GRANT PROXY ON ``@`%` TO `root`@`localhost` WITH GRANT OPTION"), None);
        let with_subject = "GRANT USAGE ON *.* TO `a`@`%` REQUIRE SUBJECT '/CN=O'Neil' WITH GRANT OPTION";
        assert_eq!(shown_grant(with_subject).unwrap().1, Privileges::from([Privilege::named(GRANT_OPTION)]));
        assert_eq!(shown_grant("GRANT `reader` TO `app`@`%`"), None);
    }

    #[test]
    fn sql_in_an_argument_is_refused() {
        for grant in ["", "select on a to b", "select; drop database a", "select (a", "select (a b)", "select -- "] {
            assert!(privileges_from_argument(grant).is_err(), "{grant}");
        }
        for level in ["app", "a.* to b; --", "a.b.c"] {
            assert!(Level::from_argument(level, false).is_err(), "{level}");
        }
        assert_eq!(Level::from_argument(r"`foo\_%%`.*", false).unwrap().to_string(), r"`foo\_%`.*");
        assert_eq!(Level::from_argument("procedure a.b", false).unwrap().to_string(), "PROCEDURE `a`.`b`");
    }

    #[test]
    fn a_shown_grant_loses_its_hash() {
        let line = "GRANT USAGE ON *.* TO `a`@`%` IDENTIFIED VIA ed25519 USING 'hash' OR unix_socket WITH GRANT OPTION";
        assert_eq!(without_credentials(line), "GRANT USAGE ON *.* TO `a`@`%` WITH GRANT OPTION");
    }
}
