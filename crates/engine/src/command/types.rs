//! The kinds of argument that commands take.

use natron_model::{FromArgument, Given};
use natron_value::Value;
use natron_value::yaml::Spelling;

/// A command as the user gave it.
#[derive(Clone, Debug)]
pub enum CommandLine {
    /// For a shell, or to be split into words by a shell's quoting rules.
    Line(String),
    /// A program and its arguments, which no shell sees.
    Words(Vec<String>),
}

impl FromArgument for CommandLine {
    const SPELLING: Spelling = Spelling::Scalars;
    const EXPECTS: &'static str = "text or a list of words";

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::List(_) => Vec::from_value(value).map(CommandLine::Words),
            // YAML reads the commands `true` and `false` as booleans.
            Value::Bool(flag) => Ok(CommandLine::Line(flag.to_string())),
            Value::Str(_) | Value::Int(_) | Value::Float(_) => Ok(CommandLine::Line(value.to_string())),
            other => Self::mismatch(&other),
        }
    }
}

impl CommandLine {
    pub fn words(&self) -> Result<Vec<String>, &'static str> {
        match self {
            CommandLine::Words(words) => Ok(words.clone()),
            CommandLine::Line(line) => split_words(line).ok_or("has a quotation or an escape that is not closed"),
        }
    }
}

/// Splits as Python's `shlex.split` does, to which `#` is an ordinary character.
fn split_words(line: &str) -> Option<Vec<String>> {
    // No argument can hold a NUL, so it stands in for `#` while the library, which knows comments, splits.
    let words = shlex::split(&line.replace('#', "\0")).filter(|_| !line.contains('\0'))?;
    Some(words.into_iter().map(|word| word.replace('\0', "#")).collect())
}

/// Environment variables, given as a mapping or as a list of mappings.
#[derive(Clone, Debug, Default)]
pub struct Environment(pub Vec<(String, String)>);

impl FromArgument for Environment {
    const SPELLING: Spelling = Spelling::Scalars;
    const EXPECTS: &'static str = "a mapping or a list of mappings";
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        let mut variables = Vec::new();
        for item in value.one_or_many().iter().filter(|item| item.is_truthy()) {
            let Some(map) = item.as_map() else { return Self::mismatch(item) };
            let text = |value: &Value| if value.is_null() { String::new() } else { value.to_string() };
            variables.extend(map.iter().map(|(name, value)| (name.to_string(), text(value))));
        }
        Ok(Environment(variables))
    }

    fn from_given(given: Given) -> Result<Self, String> {
        if let Given::Value(value) = given { Self::from_value(value) } else { Ok(Self::default()) }
    }
}

/// Octal digits, which YAML may have read as a decimal number.
#[derive(Clone, Copy, Debug)]
pub struct Umask(pub u32);

impl FromArgument for Umask {
    const EXPECTS: &'static str = "an octal umask such as 022";

    fn from_value(value: Value) -> Result<Self, String> {
        match u32::from_str_radix(value.to_string().trim(), 8) {
            Ok(mask @ ..=0o777) => Ok(Umask(mask)),
            _ => Err(format!("must be {}, not {}", Self::EXPECTS, value.repr())),
        }
    }
}

/// A list, or one text with commas between its items. Empty when absent.
#[derive(Clone, Debug)]
pub struct CommaList<T>(pub Vec<T>);

impl<T> Default for CommaList<T> {
    fn default() -> Self {
        CommaList(Vec::new())
    }
}

impl<T: FromArgument> FromArgument for CommaList<T> {
    const SPELLING: Spelling = T::SPELLING.of_list();
    const EXPECTS: &'static str = "a list, or items with commas between them";
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        let list = match value {
            Value::Null => return Ok(Self::default()),
            Value::List(_) => value,
            Value::Str(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            single => Value::List(vec![single]),
        };
        Vec::from_value(list).map(CommaList)
    }

    fn from_given(given: Given) -> Result<Self, String> {
        if let Given::Value(value) = given { Self::from_value(value) } else { Ok(Self::default()) }
    }
}
