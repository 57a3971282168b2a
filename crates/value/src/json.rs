//! JSON as Python's `json` module reads and writes it.

use std::borrow::Cow;
use std::fmt::Write;

use crate::{Value, float_repr};

/// The arguments of Python's `json.dumps`, with the same defaults.
#[derive(Clone, Debug)]
pub struct Style {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What goes between items, and between a key and its value.
    pub separators: Option<(String, String)>,
}

impl Default for Style {
    fn default() -> Style {
        Style { indent: None, sort_keys: false, ensure_ascii: true, separators: None }
    }
}

/// As in YAML, an integer that does not fit in 64 bits is kept as text.
pub fn load(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(&quote_long_integers(text.strip_prefix('\u{feff}').unwrap_or(text)))
}

/// serde_json would round them to floats.
fn quote_long_integers(text: &str) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    let mut start = 0;
    let mut in_string = false;
    let mut escaped = false;
    for (index, byte) in text.bytes().chain([b' ']).enumerate() {
        if in_string {
            (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\');
        } else if byte.is_ascii_alphanumeric() || b"+-.".contains(&byte) {
            continue;
        } else {
            in_string = byte == b'"';
            let word = text.get(start..index).unwrap_or_default();
            let digits = word.strip_prefix('-').unwrap_or(word);
            if digits.len() > 18 && digits.bytes().all(|byte| byte.is_ascii_digit()) && word.parse::<i64>().is_err() {
                out.extend([&text[copied..start], "\"", word, "\""]);
                copied = index;
            }
        }
        start = index + 1;
    }
    if out.is_empty() { text.into() } else { (out + &text[copied..]).into() }
}

/// The text of Python's `json.dumps`. Binary data, which Python refuses, is written as UTF-8 text.
pub fn dump(value: &Value, style: &Style) -> String {
    let (comma, colon) = match &style.separators {
        Some((comma, colon)) => (comma.as_str(), colon.as_str()),
        None => (if style.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut writer = Writer { out: String::new(), style, comma, colon };
    writer.value(value, 0);
    writer.out
}

struct Writer<'a> {
    out: String,
    style: &'a Style,
    comma: &'a str,
    colon: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::Str(_) | Value::Bytes(_) => self.string(&scalar_text(value)),
            Value::List(items) => self.collection(['[', ']'], items.iter().map(|item| (None, item)), depth),
            Value::Map(map) if self.style.sort_keys => self.mapping(map.sorted().into_iter(), depth),
            Value::Map(map) => self.mapping(map.iter(), depth),
            _ => self.out.push_str(&scalar_text(value)),
        }
    }

    fn mapping<'v>(&mut self, entries: impl ExactSizeIterator<Item = (&'v Value, &'v Value)>, depth: usize) {
        self.collection(['{', '}'], entries.map(|(key, value)| (Some(key), value)), depth);
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [char; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v Value>, &'v Value)>,
        depth: usize,
    ) {
        let is_empty = members.len() == 0;
        self.out.push(open);
        for (index, (key, value)) in members.enumerate() {
            if index > 0 {
                self.out.push_str(self.comma);
            }
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(&scalar_text(key));
                self.out.push_str(self.colon);
            }
            self.value(value, depth + 1);
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
    }

    fn new_line(&mut self, depth: usize) {
        /// Keeps a mistyped indent from filling the memory.
        const WIDEST_INDENT: usize = 256;
        const SPACES: &str = "                                ";
        if let Some(indent) = self.style.indent {
            self.out.push('\n');
            let width = indent.min(WIDEST_INDENT) * depth;
            self.out.extend(std::iter::repeat_n(SPACES, width / SPACES.len()));
            self.out.push_str(&SPACES[..width % SPACES.len()]);
        }
    }

    fn string(&mut self, text: &str) {
        let plain =
            text.bytes().take_while(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')).count();
        let (plain, rest) = text.split_at(plain);
        self.out.push('"');
        self.out.push_str(plain);
        for c in rest.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                _ if c < ' ' || (c > '~' && self.style.ensure_ascii) => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
                _ => self.out.push(c),
            }
        }
        self.out.push('"');
    }
}

/// A scalar without quotes, which is also how it reads as a key.
fn scalar_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => if *flag { "true" } else { "false" }.into(),
        Value::Int(number) => number.to_string().into(),
        Value::Float(number) if number.is_finite() => float_repr(*number).into(),
        Value::Float(number) => float_repr(*number).replace("inf", "Infinity").replace("nan", "NaN").into(),
        Value::Str(text) => text.into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Map, map};

    #[test]
    fn writes_what_python_writes() {
        let data = Value::from(map! { "b" => vec![Value::from(1e22), "é😀\n".into()], "a" => Map::new() });
        assert_eq!(dump(&data, &Style::default()), r#"{"b": [1e+22, "\u00e9\ud83d\ude00\n"], "a": {}}"#);
        let style = Style { indent: Some(1), sort_keys: true, ensure_ascii: false, separators: None };
        assert_eq!(dump(&data, &style), "{\n \"a\": {},\n \"b\": [\n  1e+22,\n  \"é😀\\n\"\n ]\n}");
    }

    #[test]
    fn long_integers_keep_their_digits() {
        let data = load(r#"["\" 99999999999999999999 ", -99999999999999999999,9223372036854775807]"#).unwrap();
        assert_eq!(data.repr(), r#"['" 99999999999999999999 ', '-99999999999999999999', 9223372036854775807]"#);
    }
}
