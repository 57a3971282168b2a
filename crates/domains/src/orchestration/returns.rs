//! Sorting out what minions returned for a step.

use natron_model::{JobStatus, OneOrMany};
use natron_value::{Map, Value};

/// What a job gave on one minion.
pub struct MinionReturn {
    pub minion: String,
    /// The function's return, or the reason why there is none.
    pub value: Value,
    pub status: JobStatus,
    /// Whether one of its states changed something.
    pub has_changes: bool,
    /// Whether a dry run left a change undone.
    pub is_pending: bool,
    /// Whether the step's `fail_function` has turned it down.
    pub is_rejected: bool,
}

impl MinionReturn {
    /// Reads the answer of `saltutil.cmd`.
    pub fn all_of(answer: &Value) -> Vec<MinionReturn> {
        let by_minion = answer.as_map().into_iter().flatten();
        by_minion.map(|(minion, data)| MinionReturn::new(minion, data)).collect()
    }

    fn new(minion: &Value, data: &Value) -> MinionReturn {
        let name = data.get("ending").and_then(Value::as_str);
        let status = JobStatus::ALL.into_iter().find(|status| Some(status.name()) == name);
        MinionReturn {
            minion: minion.to_string(),
            value: data.get("ret").cloned().unwrap_or_default(),
            status: status.unwrap_or(JobStatus::Failed),
            has_changes: data.get("changed").is_some_and(Value::is_truthy),
            is_pending: data.get("pending").is_some_and(Value::is_truthy),
            is_rejected: false,
        }
    }

    pub fn has_returned(&self) -> bool {
        self.status.has_returned()
    }

    /// Whether it counts as a success for `salt.function`.
    pub fn is_success(&self) -> bool {
        self.status == JobStatus::Succeeded && self.value != Value::Bool(false) && !self.is_rejected
    }
}

/// Which failures a step tolerates. Each of those becomes a warning.
pub struct Tolerance {
    expects_minions: bool,
    may_fail: Vec<String>,
    pub warnings: Vec<String>,
}

impl Tolerance {
    pub fn new(expects_minions: bool, OneOrMany(may_fail): &OneOrMany<String>) -> Tolerance {
        let may_fail = may_fail.iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().to_owned()).collect();
        Tolerance { expects_minions, may_fail, warnings: Vec::new() }
    }

    /// Drops the minions that were offline, unless all are expected.
    pub fn drop_absent(&mut self, returns: &mut Vec<MinionReturn>) {
        let is_excused = |one: &mut MinionReturn| !self.expects_minions && one.status == JobStatus::NotConnected;
        let absent: Vec<_> = returns.extract_if(.., is_excused).collect();
        if !absent.is_empty() {
            self.warnings.push(format!("Not connected, and left out under expect_minions: {}", names(&absent)));
        }
    }

    /// The failures that count.
    pub fn unexcused<'a>(&mut self, failed: impl IntoIterator<Item = &'a MinionReturn>) -> Vec<&'a MinionReturn> {
        let (excused, others): (Vec<_>, _) = failed.into_iter().partition(|one| self.may_fail.contains(&one.minion));
        if !excused.is_empty() {
            self.warnings.push(format!("Failed, as fail_minions allows: {}", names(excused)));
        }
        others
    }
}

pub fn names<'a>(returns: impl IntoIterator<Item = &'a MinionReturn>) -> String {
    returns.into_iter().map(|one| one.minion.as_str()).collect::<Vec<_>>().join(", ")
}

pub fn by_minion<'a>(returns: impl IntoIterator<Item = &'a MinionReturn>) -> Map {
    returns.into_iter().map(|one| (&one.minion, &one.value)).collect()
}
