//! What a minion may not learn about its pillar, and how the operator gets it in the job's result all the same.

use natron_jobs::{ClearResult, FullResult, JobResult};
use natron_model::provenance::Provenance;
use natron_model::{Diagnostic, Diagnostics, Return, from_data, to_data};
use natron_secrets::{Redacted, Secrets, Sensitive};
use natron_value::Value;

/// All that a minion learns of an error in pillar. The source around it may be another minion's secret.
pub const NOTICE: &str = "Pillar failed to render. The master's log has the reason.";

/// A pillar error for the log and the history, which must not hold pillar's text.
pub fn without_source(error: &Diagnostic) -> String {
    format!("Pillar failed to render: {}", Diagnostic { excerpts: Vec::new(), ..error.clone() })
}

/// Puts pillar's errors in the place of the minion's, if they are why the job failed. Only its caller sees the source.
pub fn with_errors(result: FullResult, Diagnostics(errors): &Diagnostics) -> FullResult {
    let stored = &result.redacted;
    let is_about_pillar = |error: &&Value| stored.lacks_pillar || quotes_notice(error);
    let Some(error) = stored.value.as_data().filter(is_about_pillar) else { return result };
    let in_same_shape = |texts: Vec<String>| match error {
        Value::List(_) => Return::from(texts),
        _ => Return::from(format!("ERROR: {}", texts.join("\n\n"))),
    };
    let brief = in_same_shape(errors.iter().map(without_source).collect());
    let full = in_same_shape(errors.iter().map(|error| format!("Pillar failed to render: {error}")).collect());
    FullResult::with_clear(stored.with_value(Redacted::by_shape(brief)), Sensitive::new(full))
}

/// A minion of the first release does not say why a job failed, so its error can be told only by its text.
fn quotes_notice(error: &Value) -> bool {
    match error {
        Value::Str(text) => text.contains(NOTICE),
        Value::List(errors) => *errors == [NOTICE.into()],
        _ => false,
    }
}

/// Puts the whole explanation in place of the minion's part of it. A job that only called for one keeps its return.
pub fn with_explanation(result: FullResult, explanation: &Provenance) -> FullResult {
    if result.redacted.value.as_data().and_then(from_data::<Provenance>).is_none() {
        return result;
    }
    match to_data(explanation) {
        // The render worker has hidden the secrets that it knows.
        Ok(data) => FullResult::new(ClearResult::returned(data, 0), &Secrets::default().redactor()),
        Err(error) => JobResult::failed(format!("ERROR: {error}")).into(),
    }
}
