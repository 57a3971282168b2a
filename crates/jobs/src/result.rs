//! What a job gave on one minion: redacted for the record, and with its secrets for whoever asked.

use natron_model::{JobStatus, Return, Returned};
use natron_secrets::{Harmless, Redacted, Redactor, Sensitive};
use natron_value::Value;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A result that is fit for the journal, the store and events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobResult<V = Redacted<Return>> {
    #[serde(rename = "ending")]
    pub status: JobStatus,
    /// The function's return, or the reason why there is none.
    pub value: V,
    pub retcode: i32,
    /// Whether `value` is a state run or a compile's errors, which the `highstate` outputter shows.
    pub is_state_run: bool,
    /// Whether the caller who asked is owed more than the redacted value shows.
    pub withholds_secrets: bool,
    /// Whether commands of a job that was interrupted or killed may still be running.
    #[serde(default)]
    pub is_at_work: bool,
    /// Whether `value` is an error, and the reason is that the job's pillar could not be had.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_pillar: bool,
    /// Whether the minion has made the job's health check. One of an earlier release passes it over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_checked: bool,
    /// Whether the function failed before it began, for its arguments or for a run that was under way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refused: bool,
}

/// A result that nobody has redacted, such as a runner's.
pub type ClearResult = JobResult<Sensitive<Return>>;

impl Harmless for JobResult {}

impl<V> JobResult<V> {
    pub fn new(value: V, retcode: i32) -> JobResult<V> {
        JobResult {
            status: if retcode == 0 { JobStatus::Succeeded } else { JobStatus::Failed },
            value,
            retcode,
            is_state_run: false,
            withholds_secrets: false,
            is_at_work: false,
            lacks_pillar: false,
            is_checked: false,
            is_refused: false,
        }
    }

    pub fn with_value<W>(&self, value: W) -> JobResult<W> {
        JobResult {
            status: self.status,
            value,
            retcode: self.retcode,
            is_state_run: self.is_state_run,
            withholds_secrets: self.withholds_secrets,
            is_at_work: self.is_at_work,
            lacks_pillar: self.lacks_pillar,
            is_checked: self.is_checked,
            is_refused: self.is_refused,
        }
    }

    /// Whether it is neither an error nor a state run.
    pub fn is_plain_data(&self) -> bool {
        self.retcode == 0 && !self.is_state_run
    }

    /// Makes a failure of what the function itself took for a success.
    pub fn overrule(&mut self) {
        self.status = JobStatus::Failed;
        self.retcode = 1;
    }

    pub fn map_value<W>(self, change: impl FnOnce(V) -> W) -> JobResult<W> {
        self.with_value(()).with_value(change(self.value))
    }
}

impl JobResult {
    /// A failure in Natron's own words.
    pub fn failed(reason: impl Into<String>) -> JobResult {
        JobResult::new(Redacted::by_shape(Return::from(reason.into())), 1)
    }

    /// The result of a minion that returned nothing.
    pub fn missing(status: JobStatus, reason: &str) -> JobResult {
        JobResult { status, ..JobResult::failed(format!("Minion did not return. {}", status.explain(reason))) }
    }

    /// Makes a failure of a status that only the master can know, such as that the job never ran.
    pub fn distrust_status(&mut self) {
        if !matches!(self.status, JobStatus::Succeeded | JobStatus::Interrupted | JobStatus::Killed) {
            self.status = JobStatus::Failed;
        }
    }
}

impl ClearResult {
    pub fn returned(value: impl Into<Return>, retcode: i32) -> ClearResult {
        JobResult::new(Sensitive::new(value.into()), retcode)
    }

    /// As in Salt, an execution function can also fail by returning a mapping with a false `result` or `success`.
    pub fn of_function(Returned { value, retcode }: Returned) -> ClearResult {
        let is_false = |key| value.as_map().and_then(|map| map.get(key)).is_some_and(|verdict| !verdict.is_truthy());
        let retcode = if retcode == 0 && (is_false("result") || is_false("success")) { 1 } else { retcode };
        ClearResult::returned(value, retcode)
    }

    pub fn redact(self, redactor: &Redactor) -> JobResult {
        self.map_value(|value| redactor.redact(value.into_exposed()))
    }

    /// The return with its secrets, and in Salt's shape if it is a state run.
    pub fn into_value(self) -> Value {
        self.value.into_exposed().into_value()
    }
}

/// A result on its way to the caller who asked for it.
#[derive(Clone, Debug)]
pub struct FullResult {
    pub redacted: JobResult,
    /// The return with its secrets, if it has any and the caller may see them.
    clear: Option<Sensitive<Return>>,
}

impl From<JobResult> for FullResult {
    fn from(redacted: JobResult) -> FullResult {
        FullResult { redacted, clear: None }
    }
}

impl FullResult {
    /// Keeps the return with its secrets beside the redacted one.
    pub fn new(result: ClearResult, redactor: &Redactor) -> FullResult {
        let rest = result.with_value(());
        let (value, clear) = redactor.separate(result.value.into_exposed());
        FullResult { redacted: JobResult { withholds_secrets: clear.is_some(), ..rest.with_value(value) }, clear }
    }

    /// The caller gets `clear` in place of the redacted return.
    pub fn with_clear(redacted: JobResult, clear: Sensitive<Return>) -> FullResult {
        FullResult { redacted, clear: Some(clear) }
    }

    /// `None` if the caller gets no more than what is stored.
    pub fn clear(&self) -> Option<&Sensitive<Return>> {
        self.clear.as_ref()
    }

    /// What the caller gets.
    pub fn into_clear(self) -> ClearResult {
        let FullResult { redacted, clear } = self;
        redacted.map_value(|value| clear.unwrap_or_else(|| Sensitive::new(value.into_inner())))
    }

    /// Also hides secrets that the minion did not know of. The caller still gets them.
    pub fn redact_again(self, redactor: &Redactor) -> FullResult {
        let rest = self.redacted.with_value(());
        let (value, earlier) = redactor.separate(self.redacted.value.into_inner());
        FullResult { redacted: rest.with_value(value), clear: self.clear.or(earlier) }
    }

    /// Makes the same change to the redacted return and to the caller's.
    pub fn edit<P: Harmless + Copy>(&mut self, parts: P, change: fn(&mut Return, P)) {
        self.redacted.value.edit(parts, change);
        if let Some(clear) = &mut self.clear {
            change(clear.expose_mut(), parts);
        }
    }
}

/// In a message it is a [`JobResult`] with one more field.
#[derive(Serialize, Deserialize)]
struct Message<V, C> {
    ending: JobStatus,
    value: V,
    retcode: i32,
    is_state_run: bool,
    withholds_secrets: bool,
    revealed: Option<C>,
    #[serde(default)]
    is_at_work: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    lacks_pillar: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_checked: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_refused: bool,
}

impl Serialize for FullResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let JobResult {
            status,
            ref value,
            retcode,
            is_state_run,
            withholds_secrets,
            is_at_work,
            lacks_pillar,
            is_checked,
            is_refused,
        } = self.redacted;
        let revealed = self.clear.as_ref();
        Message {
            ending: status,
            value,
            retcode,
            is_state_run,
            withholds_secrets,
            revealed,
            is_at_work,
            lacks_pillar,
            is_checked,
            is_refused,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FullResult {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FullResult, D::Error> {
        let Message {
            ending,
            value,
            retcode,
            is_state_run,
            withholds_secrets,
            revealed,
            is_at_work,
            lacks_pillar,
            is_checked,
            is_refused,
        } = Message::deserialize(deserializer)?;
        let redacted = JobResult {
            status: ending,
            value,
            retcode,
            is_state_run,
            withholds_secrets,
            is_at_work,
            lacks_pillar,
            is_checked,
            is_refused,
        };
        Ok(FullResult { redacted, clear: revealed })
    }
}

#[cfg(test)]
mod tests {
    use natron_secrets::Secrets;
    use natron_value::map;

    use super::*;

    #[test]
    fn only_the_message_to_the_caller_holds_the_secret() {
        let mut secrets = Secrets::default();
        secrets.add("hunter2");
        let full = FullResult::new(ClearResult::returned("it is hunter2", 0), &secrets.redactor());
        assert!(!format!("{full:?}").contains("hunter2"));

        let as_data = |bytes: Vec<u8>| rmp_serde::from_slice::<Value>(&bytes).unwrap();
        let mut fields = map! {
            "ending" => "Succeeded",
            "value" => "it is **********",
            "retcode" => 0,
            "is_state_run" => false,
            "withholds_secrets" => true,
            "is_at_work" => false,
        };
        assert_eq!(as_data(rmp_serde::to_vec_named(&full.redacted).unwrap()), fields.clone().into());
        fields.insert("revealed", "it is hunter2");
        let message = rmp_serde::to_vec_named(&full).unwrap();
        assert_eq!(as_data(message.clone()), fields.into());
        assert_eq!(
            rmp_serde::from_slice::<FullResult>(&message).unwrap().into_clear().into_value(),
            "it is hunter2".into()
        );
    }
}
