//! Querying data with JMESPath, and writing it as XML.

use jmespath::Variable;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{MAX_DEPTH, Map, Value, json};

use super::Context;
use crate::functions::check_size;

/// The library parses and evaluates by recursion.
const LONGEST_QUERY: usize = 500;

arguments! {
    struct Query for "json_query" { data: Value, expr: String }
    struct Xml for "xml" { value: Value }
}

pub fn register(registry: &mut Registry<Context>) {
    registry.add(query).add(xml);
}

fn query(_: &Context, Query { data, expr }: Query) -> CallResult<Value> {
    if expr.len() > LONGEST_QUERY {
        return Err(CallError::failed(format!("the query is longer than the limit of {LONGEST_QUERY} bytes")));
    }
    // The library overflows on a step near the end of 32 bits.
    let ends_in_long_number = |part: &str| part.trim_end().bytes().rev().take_while(u8::is_ascii_digit).count() > 9;
    if expr.split(']').rev().skip(1).any(ends_in_long_number) {
        return Err(CallError::failed("an index or step has more than nine digits"));
    }
    let input = Variable::from_json(&json::dump(&data, &json::Style::default())).map_err(CallError::failed)?;
    let found = jmespath::compile(&expr).and_then(|query| query.search(input));
    let found = found.map_err(|error| CallError::failed(format!("'{expr}': {}", error.reason)))?;
    Conversion { values: 0, keeps_floats: has_float(&data) || expr.contains("avg(") }.of(&found, 0)
}

fn has_float(data: &Value) -> bool {
    match data {
        Value::List(items) => items.iter().any(has_float),
        Value::Map(map) => map.values().any(has_float),
        other => matches!(other, Value::Float(_)),
    }
}

struct Conversion {
    /// A query can repeat its input, so that a result that is small in memory is vast when written out.
    values: usize,
    /// The library's `sum` and `abs` make floats of integers.
    keeps_floats: bool,
}

impl Conversion {
    fn of(&mut self, found: &Variable, depth: usize) -> CallResult<Value> {
        self.values = check_size(self.values + 1, "values")?;
        if depth > MAX_DEPTH {
            return Err(CallError::failed(format!("the result nests deeper than {MAX_DEPTH} levels")));
        }
        match found {
            Variable::Array(items) => items.iter().map(|item| self.of(item, depth + 1)).collect(),
            Variable::Object(map) => {
                let entries = map.iter().map(|(key, item)| Ok((key.as_str(), self.of(item, depth + 1)?)));
                entries.collect::<CallResult<Map>>().map(Value::from)
            }
            scalar => Ok(match json::load(&scalar.to_string())? {
                Value::Float(number) if !self.keeps_floats && number as i64 as f64 == number => {
                    Value::Int(number as i64)
                }
                other => other,
            }),
        }
    }
}

fn xml(_: &Context, Xml { value }: Xml) -> CallResult<String> {
    let root = value.as_map().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
    let Some((tag, content)) = root.filter(|(_, content)| content.as_list().is_none()) else {
        return Err(CallError::failed("XML needs a mapping with one key, which names the root element"));
    };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(&mut out, &name(tag)?, content, 0)?;
    Ok(out)
}

/// A list repeats the element. A mapping's scalars are its attributes, and the rest its children.
fn element(out: &mut String, tag: &str, content: &Value, depth: usize) -> CallResult<()> {
    let indent = " ".repeat(depth);
    match content {
        Value::List(items) => return items.iter().try_for_each(|item| element(out, tag, item, depth)),
        Value::Null => return Err(CallError::failed(format!("the element '{tag}' holds None"))),
        Value::Str(text) if text.is_empty() => *out += &format!("{indent}<{tag}/>\n"),
        Value::Map(map) => {
            *out += &format!("{indent}<{tag}");
            let mut children = String::new();
            for (key, value) in map {
                match value {
                    Value::Map(_) | Value::List(_) => element(&mut children, &name(key)?, value, depth + 1)?,
                    _ => *out += &format!(" {}=\"{}\"", name(key)?, escaped(value)),
                }
            }
            *out += &if children.is_empty() { "/>\n".to_owned() } else { format!(">\n{children}{indent}</{tag}>\n") };
        }
        scalar => *out += &format!("{indent}<{tag}>{}</{tag}>\n", escaped(scalar)),
    }
    Ok(())
}

fn name(key: &Value) -> CallResult<String> {
    let name = key.to_string();
    let is_valid = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
    is_valid.then_some(name).ok_or_else(|| CallError::failed(format!("{} is not a name in XML", key.repr())))
}

fn escaped(value: &Value) -> String {
    value.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
