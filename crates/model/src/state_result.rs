//! What running one chunk gave.

use natron_value::{Map, Value, map};

use crate::{Change, ResourceId};

/// Salt's `result`: `True`, `False`, or `None` for a change that a dry run left undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    Failed,
    Pending,
}

impl From<Verdict> for Value {
    fn from(verdict: Verdict) -> Value {
        match verdict {
            Verdict::Succeeded => Value::Bool(true),
            Verdict::Failed => Value::Bool(false),
            Verdict::Pending => Value::Null,
        }
    }
}

#[derive(Clone, Debug)]
pub struct StateResult {
    pub id: String,
    pub sls: Option<String>,
    pub name: Value,
    pub verdict: Verdict,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    pub run_number: usize,
    /// Local time, as `11:50:07.432809`.
    pub start_time: String,
    pub duration_ms: f64,
    /// Further keys that Salt reports for some results, such as `skip_watch`.
    pub extra: Map,
    /// The resources that the state answers for, whether or not it changed them.
    pub subjects: Vec<ResourceId>,
    /// What its actions did, in order. A dry run has none.
    pub applied: Vec<Change>,
}

impl From<StateResult> for Value {
    fn from(result: StateResult) -> Value {
        let mut data = map! {
            "name" => result.name,
            "changes" => result.changes,
            "result" => result.verdict,
            "comment" => result.comment,
            "__sls__" => result.sls,
            "__run_num__" => result.run_number,
            "start_time" => result.start_time,
            "duration" => result.duration_ms,
            "__id__" => result.id,
        };
        if !result.warnings.is_empty() {
            data.insert("warnings", result.warnings);
        }
        data.update(&result.extra);
        data.into()
    }
}
