//! Learning the old secrets that a job's result shows.

use natron_model::{ResourceState, Return, StateResult};
use natron_value::{Map, Value};

use super::names::Naming;
use super::past::Searcher;
use super::{PastSecrets, Secrets, counterparts, looks};

/// A text of a result.
struct Shown<'a> {
    text: &'a str,
    /// Whether all of it may be a value from before a change.
    may_be_old: bool,
    /// Whether it is about a file with a name like `db.password`.
    is_of_secret_file: bool,
}

impl Secrets {
    /// Learns the secrets in a job's result that are no longer in pillar: those that `past` remembers, and those that a
    /// diff gives away in one line and may show again in another.
    pub fn learn_result(&mut self, result: &Return, past: &PastSecrets) {
        let mut shown = Vec::new();
        match result {
            Return::Data(data) => self.collect(data, true, false, &mut shown),
            Return::Run(record) => record.states.iter().for_each(|state| self.collect_state(state, &mut shown)),
        }
        if shown.is_empty() {
            return;
        }
        let searcher = past.searcher();
        let redactor = shown.iter().any(|shown| counterparts::is_diff(shown.text)).then(|| self.redactor());
        let mut old = Vec::new();
        for shown in &shown {
            let is_diff = counterparts::is_diff(shown.text);
            old.extend(searcher.iter().flat_map(|searcher| recalled(searcher, shown, is_diff)));
            let Some(redactor) = redactor.as_ref().filter(|_| is_diff) else { continue };
            let hidden = redactor.places(shown.text).into_iter().map(|place| &shown.text[place]);
            old.extend(hidden.filter(|text| !text.contains(' ') && !looks::is_wordy(text) && text.len() >= 6));
            if shown.is_of_secret_file {
                old.extend(looks::random_words(shown.text).map(|place| &shown.text[place]));
            }
        }
        old.into_iter().for_each(|text| self.add(text));
    }

    fn collect_state<'a>(&self, state: &'a StateResult, shown: &mut Vec<Shown<'a>>) {
        // A state that had nothing to do tells only of what is wanted now.
        if state.is_clean() && state.applied.is_empty() {
            return;
        }
        self.collect_map(&state.changes, true, self.is_secret_file(state.name.as_str()), shown);
        shown.push(Shown { text: &state.comment, may_be_old: false, is_of_secret_file: false });
        for change in &state.applied {
            shown.push(Shown { text: &change.resource.name, may_be_old: false, is_of_secret_file: false });
            for (resource_state, may_be_old) in [(&change.before, true), (&change.after, false)] {
                if let ResourceState::Present(attributes) = resource_state {
                    self.collect_map(attributes, may_be_old, false, shown);
                }
            }
        }
    }

    fn is_secret_file(&self, path: Option<&str>) -> bool {
        let file_name = path.and_then(|path| path.rsplit_once('/')).map(|(_, name)| name);
        file_name.is_some_and(|name| self.names.naming(name) >= Naming::Likely)
    }

    fn collect_map<'a>(&self, map: &'a Map, may_be_old: bool, is_of_secret_file: bool, shown: &mut Vec<Shown<'a>>) {
        for (key, inner) in map {
            // An undo, and a state of many files, report each resource under its name.
            shown.extend(key.as_str().filter(|key| key.contains(['/', ' '])).map(|text| Shown {
                text,
                may_be_old: false,
                is_of_secret_file: false,
            }));
            let is_new = matches!(key.as_str(), Some("new" | "after"));
            self.collect(inner, may_be_old && !is_new, is_of_secret_file, shown);
        }
    }

    fn collect<'a>(&self, value: &'a Value, may_be_old: bool, is_of_secret_file: bool, shown: &mut Vec<Shown<'a>>) {
        match value {
            Value::Str(text) => shown.push(Shown { text, may_be_old, is_of_secret_file }),
            Value::List(items) => {
                items.iter().for_each(|item| self.collect(item, may_be_old, is_of_secret_file, shown))
            }
            // One state's result within data, as in the event of `fire_event` or the changes of `module.run`.
            Value::Map(state) if state.contains_key("__run_num__") => {
                let changes = state.get("changes").filter(|changes| changes.is_truthy());
                if changes.is_none() && state.get("result") == Some(&Value::Bool(true)) {
                    return;
                }
                let is_secret_file = self.is_secret_file(state.get_str("name"));
                changes.into_iter().for_each(|changes| self.collect(changes, true, is_secret_file, shown));
                state.get("comment").into_iter().for_each(|comment| self.collect(comment, false, false, shown));
            }
            Value::Map(map) => self.collect_map(map, may_be_old, is_of_secret_file, shown),
            _ => {}
        }
    }
}

/// The past secrets in a text. A plain word that once was a password counts only where an old value stands.
fn recalled<'a>(searcher: &Searcher, shown: &Shown<'a>, is_diff: bool) -> Vec<&'a str> {
    let mut found = searcher.find(shown.text, is_diff);
    found.sort_unstable();
    found.dedup();
    let is_old = |secret: &str| match is_diff {
        true => counterparts::removed_lines(shown.text).any(|line| line.contains(secret)),
        false => shown.may_be_old,
    };
    found.retain(|secret| !looks::is_wordy(secret) || secret.len() >= 16 || is_old(secret));
    found
}
