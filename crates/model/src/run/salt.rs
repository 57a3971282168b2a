//! Salt's shape of a run: a mapping of results under tags such as `cmd_|-migrate_|-make db_|-run`.
//!
//! [`write()`] makes it for the edges: output as data, the API, events, Python, and templates and states that call
//! `state.*`. [`read`] is its only reader. That is for runs of which there is no record: the history and the returns of
//! an earlier release, and a function's own data, such as the `changes` of an orchestration's step.

use natron_value::{Map, Value, map};

use super::MASK;
use crate::{StateResult, Verdict};

pub const SEPARATOR: &str = "_|-";

pub fn tag(module: &str, id: &str, name: &str, function: &str) -> String {
    [module, id, name, function].join(SEPARATOR)
}

/// Tags that redaction has made alike are numbered.
pub fn write(states: Vec<StateResult>) -> Map {
    let mut results = Map::with_capacity(states.len());
    for (position, state) in states.into_iter().enumerate() {
        let mut tag = tag(&state.module, &state.id, &state.listed_name(), &state.function);
        if results.contains_key(&tag) {
            tag = tag.replacen(MASK, &format!("{MASK}{position}"), 1);
        }
        results.insert(tag, state);
    }
    results
}

impl From<StateResult> for Value {
    fn from(state: StateResult) -> Value {
        let start_time = state.start_time();
        let duration = state.duration_ms();
        let mut data = map! {
            "name" => state.name,
            "changes" => state.changes,
            "result" => state.verdict,
            "comment" => state.comment,
        };
        if state.timing.is_some() {
            data.insert("__sls__", state.sls);
            data.insert("__run_num__", state.run_number);
            data.insert("start_time", start_time);
            data.insert("duration", duration);
            data.insert("__id__", state.id);
        } else {
            data.insert("__run_num__", state.run_number);
        }
        if !state.warnings.is_empty() {
            data.insert("warnings", state.warnings);
        }
        data.update(&state.extra);
        data.into()
    }
}

impl StateResult {
    /// The time of day on its host, as `11:50:07.432809`.
    pub fn start_time(&self) -> Option<String> {
        match self.timing {
            Some(timing) => Some(format!("{:.6}", timing.offset.to_datetime(timing.started).time())),
            None => self.extra.get("start_time").map(Value::to_string),
        }
    }

    /// A number of milliseconds, unless data in Salt's shape had something else.
    pub fn duration_ms(&self) -> Option<Value> {
        match self.timing {
            Some(timing) => Some((timing.duration.as_micros() as f64 / 1000.0).into()),
            None => self.extra.get("duration").cloned(),
        }
    }
}

/// The states in the order in which they ran, or `None` if any part of `data` is something else.
pub fn read(data: &Value) -> Option<Vec<StateResult>> {
    let states = data.as_map()?.iter().map(|(tag, fields)| read_state(tag.as_str()?, fields.as_map()?));
    let mut states = states.collect::<Option<Vec<_>>>()?;
    states.sort_by_key(|state| state.run_number);
    Some(states)
}

/// What has no field goes into `extra`. That includes the times, which lack a date and a zone.
fn read_state(tag: &str, fields: &Map) -> Option<StateResult> {
    let (module, rest) = tag.split_once(SEPARATOR)?;
    let (rest, function) = rest.rsplit_once(SEPARATOR)?;
    let (id, name) = rest.split_once(SEPARATOR)?;
    let verdict = match fields.get("result")? {
        Value::Bool(succeeded) => Verdict::from(Some(*succeeded)),
        Value::Null => Verdict::Pending,
        _ => return None,
    };
    let mut state = StateResult::stand_in(module, function, id, name, verdict);
    for (key, value) in fields {
        match (key.as_str().unwrap_or_default(), value) {
            ("result" | "__id__", _) => {}
            ("name", reported) => {
                state.declared_name = (reported.to_string() != name).then(|| name.to_owned());
                state.name = reported.clone();
            }
            ("comment", _) => state.comment = value.to_string(),
            ("changes", Value::Map(changes)) => state.changes = changes.clone(),
            ("warnings", _) => state.warnings = value.one_or_many().iter().map(Value::to_string).collect(),
            ("__sls__", _) => state.sls = value.as_str().map(str::to_owned),
            ("__run_num__", Value::Int(number)) => state.run_number = usize::try_from(*number).unwrap_or(0),
            _ => drop(state.extra.insert(key, value)),
        }
    }
    Some(state)
}
