//! Each distinct answer once, with the minions that gave it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use natron_model::run::salt;
use natron_model::{Return, StateResult};
use natron_value::{Value, json};

use super::page::{Color, Page};
use super::{Options, Returns, highstate, nested};

enum Answer {
    States(Vec<StateResult>),
    Data(Value),
}

struct Group {
    answer: Answer,
    minions: Vec<String>,
}

/// The commonest answer comes first, so that the odd ones are what stays on the screen.
pub fn format(returns: &Returns, options: &Options) -> String {
    let mut groups = BTreeMap::new();
    for (id, value) in returns {
        let answer = Answer::of(value);
        let group = groups.entry(answer.key()).or_insert(Group { answer, minions: Vec::new() });
        group.minions.push(id.to_string());
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.minions.sort());
    groups.sort_by_cached_key(|group| (Reverse(group.minions.len()), group.minions[0].clone()));

    let mut page = Page::new(options.color);
    for Group { answer, minions } in groups {
        let count = if minions.len() == 1 { "1 minion".to_owned() } else { format!("{} minions", minions.len()) };
        page.paint(Color::Cyan, &format!("{} ({count})", minions.join(", "))).plain(":").end_line();
        match answer {
            Answer::States(states) => highstate::write_states(&mut page, &states, options),
            Answer::Data(data) if options.form.is_some_and(|form| form.write_indented(&mut page, &data)) => {}
            Answer::Data(data) => nested::write(&mut page, &data, 4, false),
        }
    }
    page.into_text()
}

impl Answer {
    /// Times and process ids differ between state runs that did the same, so they are left out.
    fn of(value: &Return) -> Answer {
        let Some(states) = value.states().filter(|states| !states.is_empty()) else {
            return Answer::Data(value.to_value());
        };
        let mut states = states.into_owned();
        for state in &mut states {
            state.timing = None;
            state.extra.remove("start_time");
            state.extra.remove("duration");
            state.changes.remove("pid");
        }
        Answer::States(states)
    }

    /// The same for answers that read the same.
    fn key(&self) -> String {
        let canonical = json::Style { sort_keys: true, ..json::Style::default() };
        match self {
            Answer::States(states) => json::dump(&salt::write(states.clone()).into(), &canonical),
            Answer::Data(data) => json::dump(data, &canonical),
        }
    }
}
