//! Each distinct answer once, with the minions that gave it.

use std::cmp::Reverse;

use natron_value::{Map, Value, json};

use super::page::{Color, Page};
use super::state_return::states;
use super::{Options, highstate, nested};

/// The commonest answer comes first, so that the odd ones are what stays on the screen.
pub fn format(data: &Value, options: &Options) -> String {
    let Value::Map(returns) = data else { return nested::format(data, options) };
    let canonical = json::Style { sort_keys: true, ..json::Style::default() };
    let mut answers: Vec<_> = (returns.iter())
        .map(|(id, value)| {
            let answer = without_circumstances(value);
            (json::dump(&answer, &canonical), id.to_string(), answer)
        })
        .collect();
    answers.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
    let mut groups: Vec<_> = answers.chunk_by(|a, b| a.0 == b.0).collect();
    groups.sort_by_key(|group| (Reverse(group.len()), &group[0].1));

    let mut page = Page::new(options.color);
    for group in groups {
        let ids: Vec<&str> = group.iter().map(|(_, id, _)| id.as_str()).collect();
        let count = if ids.len() == 1 { "1 minion".to_owned() } else { format!("{} minions", ids.len()) };
        page.paint(Color::Cyan, &format!("{} ({count})", ids.join(", "))).plain(":").end_line();
        if options.form.is_some_and(|form| form.write_indented(&mut page, &group[0].2)) {
            continue;
        }
        match states(&group[0].2) {
            Some(states) if !states.is_empty() => highstate::write_states(&mut page, &states, options),
            _ => nested::write(&mut page, &group[0].2, 4, false),
        }
    }
    page.into_text()
}

/// Times and process ids differ between state runs that did the same.
fn without_circumstances(value: &Value) -> Value {
    let mut value = value.clone();
    if states(&value).is_some() {
        let results = value.as_map_mut().into_iter().flat_map(Map::iter_mut);
        for result in results.filter_map(|(_, result)| result.as_map_mut()) {
            result.remove("start_time");
            result.remove("duration");
            if let Some(Value::Map(changes)) = result.get_mut("changes") {
                changes.remove("pid");
            }
        }
    }
    value
}
