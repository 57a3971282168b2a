//! The outputters that are meant for other programs.

use natron_value::yaml::{self, Flow, Sort};
use natron_value::{Value, json};

use super::page::{has_unprintable, is_unprintable, printable, split_lines};

pub fn json(data: &Value, indent: Option<i32>) -> String {
    let indent = usize::try_from(indent.unwrap_or(4)).ok();
    let text = json::dump(data, &json::Style { indent, ensure_ascii: false, ..json::Style::default() });
    if !has_unprintable(&text) {
        return text;
    }
    // JSON lets DEL and the C1 controls stand in strings, and terminals obey them.
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub fn yaml(data: &Value, indent: Option<i32>) -> String {
    let indent = usize::try_from(indent.unwrap_or(2)).ok();
    let flow = if indent.is_some() { Flow::Never } else { Flow::Always };
    let style = yaml::Style { flow, indent, sort: Sort::All, allow_unicode: true, ..yaml::Style::default() };
    let text = yaml::dump(data, &style);
    // YAML counts U+0085 as a line break, and escapes it only along with the rest of Unicode.
    if has_unprintable(&text) { yaml::dump(data, &yaml::Style { allow_unicode: false, ..style }) } else { text }
}

/// Each line of a return, after the id of its minion.
pub fn txt(data: &Value) -> String {
    let Value::Map(returns) = data else { return printable(&data.to_string()).into_owned() };
    let mut out = String::new();
    for (id, value) in returns {
        out.extend(split_lines(&value.to_string()).map(|line| format!("{id}: {line}\n")));
    }
    printable(&out).into_owned()
}

/// The returns without ids, with a line for each item of a list.
pub fn values_only(data: &Value) -> String {
    let returns = data.as_map().map_or_else(|| vec![data], |returns| returns.values().collect());
    let lines: String = returns.into_iter().flat_map(Value::one_or_many).map(|item| format!("{item}\n")).collect();
    printable(&lines).into_owned()
}
