//! Printing as Python prints, since templates and comments show values that way.

use std::fmt::{self, Write};

use crate::{Map, Value};

impl Value {
    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        format!("{self:?}")
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Str(text) => f.write_str(text),
            other => write!(f, "{other:?}"),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("None"),
            Value::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(f, "{number}"),
            Value::Float(number) => f.write_str(&float_repr(*number)),
            Value::Str(text) => f.write_str(&str_repr(text)),
            Value::Bytes(bytes) => f.write_str(&bytes_repr(bytes)),
            Value::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item:?}", if index > 0 { ", " } else { "" })?;
                }
                f.write_char(']')
            }
            Value::Map(map) => write!(f, "{map:?}"),
        }
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('{')?;
        for (index, (key, value)) in self.iter().enumerate() {
            write!(f, "{}{key:?}: {value:?}", if index > 0 { ", " } else { "" })?;
        }
        f.write_char('}')
    }
}

/// Python's `repr()` of a float: the shortest digits, with an exponent below 1e-4 and from 1e16.
pub fn float_repr(number: f64) -> String {
    if number.is_nan() {
        return "nan".to_owned();
    }
    // Rust's `Debug` switches to an exponent at the same magnitudes, and only spells it differently.
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(size) => format!("{digits}e-{size:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        // Two spellings of at most 15 digits never stand for the same float.
        None if text.len() <= 15 => text,
        None => {
            // Midway between two equally short spellings, `Debug` rounds up and Python to the even digit.
            let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let even = format!("{number:.places$}");
            if even.parse() == Ok(number) { even } else { text }
        }
    }
}

/// Python's `repr()` of a string.
pub fn str_repr(text: &str) -> String {
    let is_printable = |c: char| !c.is_control() && (c == ' ' || !c.is_whitespace()) && !is_format_character(c);
    quoted(text.chars(), is_printable)
}

fn is_format_character(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}

fn bytes_repr(bytes: &[u8]) -> String {
    format!("b{}", quoted(bytes.iter().map(|&byte| char::from(byte)), |c| matches!(c, ' '..='~')))
}

fn quoted(text: impl Iterator<Item = char> + Clone, is_printable: impl Fn(char) -> bool) -> String {
    let has = |wanted| text.clone().any(|c| c == wanted);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if c == quote || c == '\\' => out.extend(['\\', c]),
            _ if is_printable(c) => out.push(c),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => out.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    out.push(quote);
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn prints_like_python() {
        let floats = [1.0, 1e16, 1e-5, 0.0001, -1.5e300, f64::INFINITY].map(float_repr);
        assert_eq!(floats, ["1.0", "1e+16", "1e-05", "0.0001", "-1.5e+300", "inf"]);
        let data = Value::from(map! { "it's" => vec![Value::Null, true.into(), "é\n\x1b".into()], 1 => Map::new() });
        assert_eq!(data.to_string(), r#"{"it's": [None, True, 'é\n\x1b'], 1: {}}"#);
        assert_eq!(Value::Bytes(b"a\xff'\"".to_vec()).repr(), r#"b'a\xff\'"'"#);
    }
}
