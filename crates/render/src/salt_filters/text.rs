//! Filters that convert or inspect text.

use natron_model::{CallResult, Registry, Rest, Unsupported, arguments};
use natron_value::Value;

use super::Context;
use super::compare::as_number;
use crate::functions::hashutil::Data;
use crate::functions::paths;

arguments! {
    struct Skip for "skip" { _data: Value }
    struct ToBool for "to_bool" { val: Value }
    struct ToNumber for "to_num" | "str_to_num" { text: Value }
    struct ToBytes for "to_bytes" { s: Data, _encoding: Unsupported }
    struct IsHex for "is_hex" { value: Value }
    struct HasWhitespace for "contains_whitespace" { text: String }
    struct Size for "human_to_bytes" { size: String, default_unit: String = "B", handle_metric: bool = false }
    struct SnakeCase for "to_snake_case" { camel_input: String }
    struct CamelCase for "to_camelcase" { snake_input: String, uppercamel: bool = false }
    struct PathJoin for "path_join" { parts: Rest<String>, _use_posixpath: bool = false }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, _: Skip| Ok(""))
        .add(|_, ToBool { val }| {
            Ok(match val {
                Value::Str(text) => ["yes", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word)),
                Value::Int(number) => number > 0,
                Value::Float(_) | Value::Bytes(_) => false,
                other => other.is_truthy(),
            })
        })
        .add(|_, ToNumber { text }| {
            Ok(match text {
                Value::Str(text) => to_number(&text),
                Value::Float(_) | Value::Bool(_) => as_number(&text).map(|number| number as i64).into(),
                other => other,
            })
        })
        .add(|_, ToBytes { s, .. }| Ok(Value::Bytes(s.0)))
        .add(|_, IsHex { value }| Ok(value.as_str().is_some_and(is_hex)))
        .add(|_, HasWhitespace { text }| Ok(text.contains(char::is_whitespace)))
        .add(|_, size: Size| Ok(byte_count(&size).unwrap_or(0.into())))
        .add(snake_case)
        .add(camel_case)
        .add(|_, PathJoin { parts: Rest(parts), .. }| {
            // Unlike `file.join`, an absolute part does not discard those before it.
            let parts: Vec<String> = parts.iter().map(|part| paths::normalised(part)).collect();
            let parts =
                parts.iter().enumerate().map(|(at, part)| if at == 0 { part } else { part.trim_start_matches('/') });
            Ok(paths::normalised(&paths::join(parts)))
        });
}

/// An integer or a float if the text is one, and otherwise the text.
pub fn to_number(text: &str) -> Value {
    let is_grouped = text.trim().split('_').all(|digits| digits.parse::<f64>().is_ok());
    let bare = if is_grouped { text.trim().replace('_', "") } else { text.to_owned() };
    bare.parse().map(Value::Int).or(bare.parse().map(Value::Float)).unwrap_or_else(|_| text.into())
}

fn is_hex(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let mut groups = unsigned.strip_prefix("0x").unwrap_or(unsigned).split('_');
    groups.all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn byte_count(Size { size, default_unit, handle_metric }: &Size) -> Option<Value> {
    let size = size.trim();
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(size.len()));
    let unit = if unit.is_empty() { default_unit } else { unit.trim_start() }.to_lowercase();
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let power = "bkmgtpezy".find(prefix)?;
    let base: f64 = match (power, suffix) {
        (1.., "b") if *handle_metric => 1000.0,
        (1.., "b" | "ib") | (_, "") => 1024.0,
        _ => return None,
    };
    let bytes = number.parse::<f64>().ok()? * base.powi(power as i32);
    Some(if bytes < i64::MAX as f64 { Value::Int(bytes as i64) } else { Value::Float(bytes) })
}

fn snake_case(_: &Context, SnakeCase { camel_input }: SnakeCase) -> CallResult<String> {
    let letters: Vec<char> = camel_input.chars().collect();
    let is_lower = |at: usize| letters.get(at).is_some_and(|c| c.is_lowercase());
    let starts_word = |at: usize| at > 0 && letters[at].is_uppercase() && (is_lower(at - 1) || is_lower(at + 1));
    Ok((0..letters.len())
        .flat_map(|at| starts_word(at).then_some('_').into_iter().chain(letters[at].to_lowercase()))
        .collect())
}

fn camel_case(_: &Context, CamelCase { snake_input, uppercamel }: CamelCase) -> CallResult<String> {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &letters.as_str().to_lowercase()
    };
    let words = snake_input.split('_').enumerate();
    Ok(words.map(|(at, word)| if at == 0 && !uppercamel { word.to_owned() } else { capitalised(word) }).collect())
}
