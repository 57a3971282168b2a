//! Python's `str`, `repr` and `pprint`.

use std::borrow::Cow;

use minijinja::Value;
use natron_value::{Value as Data, float_repr, str_repr};

use super::{Py, SeqKind, compare, is_undefined, view};
use crate::jinja::error::Result;
use crate::jinja::limits::{self, Depth};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Python,
    /// Inside `{{ }}` Salt writes a mapping's multi-line texts so that YAML reads them back.
    Output,
    /// The same within a list, where an undefined value is no error.
    OutputInList,
    /// With the keys of mappings in order.
    Sorted,
}

/// Python's `str()`.
pub fn text(value: &Value) -> Result<Cow<'_, str>> {
    Style::Python.text(value)
}

/// What `{{ value }}` writes.
pub fn output(value: &Value) -> Result<Cow<'_, str>> {
    Style::Output.text(value)
}

pub fn repr(value: &Value) -> Result<String> {
    Style::Python.repr(value)
}

/// Python's `pprint.pformat`, except that long texts stay on one line.
pub fn pretty(value: &Value) -> Result<String> {
    let mut out = String::new();
    write_pretty(&mut out, value, 0, 0)?;
    Ok(out)
}

impl Style {
    fn text(self, value: &Value) -> Result<Cow<'_, str>> {
        Ok(match view(value)? {
            Py::Str(text) => text.into(),
            Py::Blank => "".into(),
            Py::Int(number) if let Ok(small) = i64::try_from(number) => small.to_string().into(),
            _ => self.repr(value)?.into(),
        })
    }

    fn repr(self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, value, Depth::default())?;
        Ok(out)
    }

    fn write(self, out: &mut String, value: &Value, depth: Depth) -> Result<()> {
        let seen = if is_undefined(value) && self != Style::Output { Py::Blank } else { view(value)? };
        match seen {
            Py::Blank => out.push_str("Undefined"),
            Py::None => out.push_str("None"),
            Py::Bool(flag) => out.push_str(if flag { "True" } else { "False" }),
            Py::Int(number) => out.push_str(&number.to_string()),
            Py::Float(number) => out.push_str(&float_repr(number)),
            Py::Str(text) => out.push_str(&str_repr(text)),
            Py::Bytes(bytes) => out.push_str(&Data::Bytes(bytes.to_vec()).repr()),
            Py::Other => out.push_str(&value.to_string()),
            Py::Seq(_) | Py::Dict(_) => {
                let parts = self.parts(seen)?;
                let depth = depth.deeper()?;
                let is_output = matches!(self, Style::Output | Style::OutputInList);
                let inner = if is_output && matches!(seen, Py::Seq(_)) { Style::OutputInList } else { self };
                out.push_str(&parts.open);
                for (index, (key, item)) in parts.items.iter().enumerate() {
                    out.push_str(if index > 0 { ", " } else { "" });
                    if let Some(key) = key {
                        self.write(out, key, depth)?;
                        out.push_str(": ");
                    }
                    match item.as_str().filter(|_| is_output && key.is_some()) {
                        Some(text) if text.contains(['\n', '\r', '\t']) => write_yaml_quoted(out, text),
                        _ => inner.write(out, item, depth)?,
                    }
                }
                out.push_str(parts.close);
            }
        }
        limits::check_text(out.len())
    }

    fn parts(self, collection: Py) -> Result<Parts> {
        let (open, close, items) = match collection {
            Py::Dict(dict) => {
                let mut pairs = dict.pairs()?;
                if self == Style::Sorted {
                    pairs = compare::sorted(pairs.clone(), false).unwrap_or(pairs);
                }
                ("{".into(), "}", pairs.into_iter().map(|(key, value)| (Some(key), value)).collect())
            }
            Py::Seq(seq) => {
                let (open, close) = match seq.kind {
                    SeqKind::Tuple | SeqKind::Group => ("(".into(), if seq.len() == 1 { ",)" } else { ")" }),
                    SeqKind::View(method) => (format!("dict_{method}([").into(), "])"),
                    _ => ("[".into(), "]"),
                };
                (open, close, seq.items()?.into_iter().map(|item| (None, item)).collect())
            }
            _ => Default::default(),
        };
        Ok(Parts { open, close, items })
    }
}

/// A collection laid out for printing. The items of a mapping have keys.
struct Parts {
    open: Cow<'static, str>,
    close: &'static str,
    items: Vec<(Option<Value>, Value)>,
}

fn write_yaml_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match "\"\\\n\r\t\0\x07\x08\x0b\x0c\x1b".chars().zip("\"\\nrt0abvfe".chars()).find(|(raw, _)| *raw == c) {
            Some((_, letter)) => out.extend(['\\', letter]),
            None if c.is_control() => out.push_str(&format!("\\x{:02X}", u32::from(c))),
            None => out.push(c),
        }
    }
    out.push('"');
}

/// `trailing` is the room needed for what follows the value on its last line.
fn write_pretty(out: &mut String, value: &Value, indent: usize, trailing: usize) -> Result<()> {
    const WIDTH: usize = 80;
    let flat = Style::Sorted.repr(value)?;
    let parts = Style::Sorted.parts(view(value)?)?;
    if parts.items.is_empty() || indent + flat.chars().count() + trailing <= WIDTH {
        out.push_str(&flat);
        return Ok(());
    }
    out.push_str(&parts.open);
    let indent = indent + parts.open.len();
    for (index, (key, item)) in parts.items.iter().enumerate() {
        if index > 0 {
            out.push_str(",\n");
            out.push_str(&super::text::repeat(" ", indent)?);
        }
        let label = key.as_ref().map(|key| repr(key).map(|key| key + ": ")).transpose()?.unwrap_or_default();
        out.push_str(&label);
        let trailing = if index + 1 == parts.items.len() { trailing + parts.close.len() } else { 1 };
        write_pretty(out, item, indent + label.chars().count(), trailing)?;
    }
    out.push_str(parts.close);
    limits::check_text(out.len())
}
