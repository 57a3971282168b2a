//! Recognising the return of a state run.

use natron_model::Verdict;
use natron_value::{Map, Value};

/// One state's result, as a minion reported it.
pub struct State<'a> {
    pub module: &'a str,
    pub id: &'a str,
    pub name: &'a str,
    pub function: &'a str,
    pub verdict: Verdict,
    fields: &'a Map,
}

/// The states in the order that they ran, or `None` if any part of `data` is something else.
pub fn states(data: &Value) -> Option<Vec<State<'_>>> {
    let mut states = data.as_map()?.iter().map(|(tag, fields)| State::new(tag, fields)).collect::<Option<Vec<_>>>()?;
    states.sort_by_key(|state| state.field("__run_num__").as_int());
    Some(states)
}

impl<'a> State<'a> {
    fn new(tag: &'a Value, fields: &'a Value) -> Option<State<'a>> {
        const SEPARATOR: &str = "_|-";
        let (module, rest) = tag.as_str()?.split_once(SEPARATOR)?;
        let (rest, function) = rest.rsplit_once(SEPARATOR)?;
        let (id, name) = rest.split_once(SEPARATOR)?;
        let verdict = match fields.get("result")? {
            Value::Bool(true) => Verdict::Succeeded,
            Value::Bool(false) => Verdict::Failed,
            Value::Null => Verdict::Pending,
            _ => return None,
        };
        Some(State { module, id, name, function, verdict, fields: fields.as_map()? })
    }

    /// `Null` if the minion left it out.
    pub fn field(&self, key: &str) -> &'a Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    pub fn has_changes(&self) -> bool {
        self.field("changes").is_truthy()
    }

    /// It succeeded and had nothing to do.
    pub fn is_clean(&self) -> bool {
        self.verdict == Verdict::Succeeded && !self.has_changes()
    }

    pub fn comment(&self) -> String {
        self.fields.get("comment").map(Value::to_string).unwrap_or_default()
    }

    /// One to a line.
    pub fn warnings(&self) -> Option<String> {
        let warnings = self.fields.get("warnings")?.one_or_many();
        Some(warnings.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
    }

    /// When it started and how long it took, as they are shown.
    pub fn timing(&self) -> Option<(&'a Value, String)> {
        let duration = self.fields.get("duration").map(|duration| format!("{duration} ms"));
        Some((self.fields.get("start_time")?, duration.unwrap_or_default()))
    }
}
