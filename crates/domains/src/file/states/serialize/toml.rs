//! TOML in the layout that Salt's serializer gives it, so that a file which Salt wrote is already right.
//!
//! That has a table's plain values first, then its arrays of tables, and then the tables below it level by level.

use std::collections::VecDeque;
use std::fmt::Write;

use natron_value::{Map, Value};

/// The `toml` crate reads a date or a time as a table with this one key.
const DATE_KEY: &str = "$__toml_private_datetime";

/// An error says what TOML cannot hold.
type Written = Result<String, String>;

pub fn load(text: &str) -> Result<Value, String> {
    // The error's own display would quote the file.
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })
}

pub fn dump(data: &Value) -> Written {
    let root = data.as_map().ok_or_else(|| format!("TOML holds a mapping, not {}", data.kind()))?;
    let mut text = own_lines(root, "")?;
    for (name, lines) in tables_below(root, "")? {
        if !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
        let _ = write!(text, "[{name}]\n{lines}");
    }
    Ok(text)
}

/// TOML has no null, so such keys are left out.
pub fn without_nulls(data: &Value) -> Value {
    match data {
        Value::Map(map) => {
            let kept = map.iter().filter(|(_, value)| !value.is_null());
            Value::Map(kept.map(|(key, value)| (key.to_string(), without_nulls(value))).collect())
        }
        Value::List(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

fn as_table(value: &Value) -> Option<&Map> {
    value.as_map().filter(|map| !map.contains_key(DATE_KEY))
}

fn as_array_of_tables(value: &Value) -> Option<Vec<&Map>> {
    value.as_list().filter(|items| !items.is_empty())?.iter().map(as_table).collect()
}

/// The full name and the lines of each table below this one. One that only holds other tables needs no header.
fn tables_below(table: &Map, name: &str) -> Result<Vec<(String, String)>, String> {
    let mut tables = Vec::new();
    let mut parents = VecDeque::from([(name.to_owned(), table)]);
    while let Some((parent_name, parent)) = parents.pop_front() {
        for (key, child) in parent.iter().filter_map(|(key, value)| Some((key, as_table(value)?))) {
            let name = full_name(&parent_name, key);
            let lines = own_lines(child, &name)?;
            if !lines.is_empty() || !child.values().any(|value| as_table(value).is_some()) {
                tables.push((name.clone(), lines));
            }
            parents.push_back((name, child));
        }
    }
    Ok(tables)
}

/// A table's plain values and its arrays of tables.
fn own_lines(table: &Map, name: &str) -> Written {
    let mut plain = String::new();
    let mut arrays = String::new();
    for (key, value) in table.iter().filter(|(_, value)| !value.is_null() && as_table(value).is_none()) {
        match as_array_of_tables(value) {
            None => plain += &format!("{} = {}\n", key_text(key), inline(value)?),
            Some(items) => {
                for item in items {
                    arrays += &array_item(item, &full_name(name, key))?;
                }
            }
        }
    }
    Ok(plain + &arrays)
}

fn array_item(item: &Map, name: &str) -> Written {
    let lines = own_lines(item, name)?;
    let body = if lines.starts_with('[') { format!("\n{lines}") } else { format!("{lines}\n") };
    let mut text = format!("[[{name}]]\n{body}");
    for (name, lines) in tables_below(item, name)? {
        let _ = write!(text, "[{name}]\n{lines}");
    }
    Ok(text)
}

fn full_name(parent: &str, key: &Value) -> String {
    if parent.is_empty() { key_text(key) } else { format!("{parent}.{}", key_text(key)) }
}

fn key_text(key: &Value) -> String {
    let key = key.to_string();
    let is_bare = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { key } else { quoted(&key) }
}

fn inline(value: &Value) -> Written {
    Ok(match value {
        Value::Str(text) => quoted(text),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(_) | Value::Float(_) => value.to_string().replace("e+0", "e+").replace("e-0", "e-"),
        Value::List(items) => {
            let items = items.iter().map(|item| Ok(format!(" {},", inline(item)?)));
            format!("[{}]", items.collect::<Written>()?)
        }
        Value::Map(map) => match map.get_str(DATE_KEY) {
            Some(date) => date.parse::<toml::value::Datetime>().map_err(|error| error.to_string())?.to_string(),
            None => {
                let kept = map.iter().filter(|(_, value)| !value.is_null());
                let pairs = kept.map(|(key, value)| Ok(format!("{} = {}", key_text(key), inline(value)?)));
                format!("{{ {} }}", pairs.collect::<Result<Vec<_>, String>>()?.join(", "))
            }
        },
        Value::Null | Value::Bytes(_) => return Err(format!("TOML cannot hold {} here", value.kind())),
    })
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ if character.is_control() => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::testing::pick;

    const WORDS: [&str; 7] = ["a", "b", "c.d", "", "é \"x\"", "\\x\n\u{1}\u{7f}", "[k] = 'v' #"];

    fn random_table(rng: &mut Rng, depth: u8) -> Value {
        Value::Map((0..rng.usize(..4)).map(|_| (pick(rng, &WORDS), random_value(rng, depth))).collect())
    }

    fn random_value(rng: &mut Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 4 } else { 8 }) {
            0 => pick(rng, &WORDS).into(),
            1 => rng.i64(..).into(),
            2 => pick(rng, &[0.5, 1e-7, 1e22, 3.0]).into(),
            3 => rng.bool().into(),
            4 => (0..rng.usize(..3)).map(|_| random_value(rng, depth - 1)).collect(),
            5 => (0..rng.usize(..3)).map(|_| random_table(rng, depth - 1)).collect(),
            _ => random_table(rng, depth - 1),
        }
    }

    #[test]
    fn any_data_reads_back_the_same() {
        for seed in 0..500 {
            let data = random_table(&mut Rng::with_seed(seed), 4);
            let text = dump(&data).unwrap();
            assert_eq!(load(&text), Ok(data), "seed {seed}:\n{text}");
        }
    }

    #[test]
    fn a_date_stays_one() {
        let text = "since = 1979-05-27T07:32:00Z\n";
        assert_eq!(dump(&load(text).unwrap()).unwrap(), text);
    }
}
