//! Making a job's result fit into a message without losing any state's verdict.
//!
//! This comes after redaction, so that no cut can leave the start of a secret behind.

use std::cmp::Reverse;

use natron_bus::MAX_MESSAGE;
use natron_jobs::FullResult;
use natron_model::Return;
use natron_value::{Size, cut, map};

/// What a message can carry, less room for all that goes with a result.
const MOST: Size = Size { values: 3_900_000, bytes: MAX_MESSAGE - (1 << 20) };

/// A result that has to be cut is brought down to this many bytes if cutting long texts is enough.
const BYTES_AFTER_CUTTING: usize = 16 << 20;

/// The lengths that texts are cut to, one after another.
const TEXT_LENGTHS: [usize; 6] = [4 << 20, 1 << 20, 256 << 10, 64 << 10, 8 << 10, 1 << 10];

/// How much is taken off the end of a command's output that was cut before redaction. That may end within a secret.
const UNSAFE_END: usize = 64 << 10;

/// Makes the result fit to be shown where no message has to carry it.
pub fn for_terminal(result: &mut FullResult) {
    // Data may be shared, and going through it for a change would copy it.
    if result.redacted.value.as_data().is_some_and(|data| !cut::is_within(data)) {
        return;
    }
    result.redacted.value.edit((), |value, ()| value.for_each_text(&drop_unsafe_end));
}

/// Only reports are cut: state results and the output of commands. Other data is whole or it is an error.
pub fn for_message(result: &mut FullResult, function: &str) {
    for_terminal(result);
    let is_report = result.redacted.is_state_run || natron_catalogue::nature(function).command.is_some();
    if !is_report || !size(result).exceeds(MOST) {
        return;
    }
    // What the operator is shown is cut only if dropping the rest is not enough.
    let fits_without_resources = !without_resources(result).exceeds(MOST);
    if fits_without_resources {
        result.edit((), |value, ()| drop_largest(value, &[Part::Resources], |size| size.values, MOST.values));
        result.edit((), |value, ()| drop_largest(value, &[Part::Resources], |size| size.bytes, MOST.bytes));
        return;
    }
    result.edit((), |value, ()| drop_largest(value, ALL_PARTS, |size| size.values, MOST.values));
    for length in TEXT_LENGTHS {
        if size(result).bytes <= BYTES_AFTER_CUTTING {
            break;
        }
        result.edit(length, |value, length| value.for_each_text(&|text| cut_text(text, length)));
    }
    result.edit((), |value, ()| drop_largest(value, ALL_PARTS, |size| size.bytes, MOST.bytes));
}

fn without_resources(result: &FullResult) -> Size {
    let mut size = size(result);
    for state in result.redacted.value.as_run().into_iter().flat_map(|record| &record.states) {
        let resources = state.resources_size();
        size.values = size.values.saturating_sub(resources.values);
        size.bytes = size.bytes.saturating_sub(resources.bytes);
    }
    size
}

fn size(result: &FullResult) -> Size {
    result.redacted.value.size() + result.clear().map(|clear| clear.expose().size()).unwrap_or_default()
}

fn drop_unsafe_end(text: &mut String) {
    if let Some((kept, _)) = cut::split(text) {
        cut_text(text, kept.len().saturating_sub(UNSAFE_END));
    }
}

fn cut_text(text: &mut String, length: usize) {
    let (kept, whole_length) = cut::split(text).unwrap_or((text, text.len()));
    if kept.len() > length {
        *text = kept[..kept.floor_char_boundary(length)].to_owned() + &cut::note(whole_length);
    }
}

/// What a state's result can do without.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// A note takes their place, so that the state still counts as one that changed something.
    Changes,
    /// Its subjects and what its actions did.
    Resources,
}

const ALL_PARTS: &[Part] = &[Part::Changes, Part::Resources];

/// Drops parts of a run's states, the largest first, until the run is within a limit.
fn drop_largest(value: &mut Return, kinds: &[Part], measure: fn(Size) -> usize, limit: usize) {
    let mut total = measure(value.size());
    let Return::Run(record) = value else { return };
    let mut parts = Vec::new();
    for (position, state) in record.states.iter().enumerate() {
        parts.push((measure(Size::of_map(&state.changes)), position, Part::Changes));
        parts.push((measure(state.resources_size()), position, Part::Resources));
    }
    parts.retain(|(.., part)| kinds.contains(part));
    parts.sort_by_key(|(size, ..)| Reverse(*size));
    for (size, position, part) in parts {
        if total <= limit || size == 0 {
            break;
        }
        let state = &mut record.states[position];
        match part {
            Part::Changes => {
                let bytes = Size::of_map(&state.changes).bytes;
                let note = map! { "cut" => format!("The changes are too large to send.{}", cut::note(bytes)) };
                let saved = size.saturating_sub(measure(Size::of_map(&note)));
                if saved > 0 {
                    state.changes = note;
                    total -= saved;
                }
            }
            Part::Resources => {
                state.subjects = Vec::new();
                state.applied = Vec::new();
                state.lacks_resources = true;
                total -= size;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use natron_jobs::JobResult;
    use natron_model::{Change, ResourceId, ResourceState, RunRecord, StateResult, Undo, Verdict};
    use natron_value::{Map, Value};

    use super::*;
    use crate::job_process::sendable;

    fn state(changes: Map) -> StateResult {
        StateResult { changes, ..StateResult::stand_in("cmd", "run", "id", "name", Verdict::Failed) }
    }

    /// Reading it as a stored result spares these large values the search for secrets.
    fn send(value: Return, is_state_run: bool, function: &str) -> FullResult {
        let stored = rmp_serde::from_slice(&rmp_serde::to_vec_named(&value).unwrap()).unwrap();
        let mut result = FullResult::from(JobResult { is_state_run, ..JobResult::new(stored, 0) });
        for_message(&mut result, function);
        sendable(result)
    }

    fn send_run(states: Vec<StateResult>) -> Vec<StateResult> {
        let started = jiff::Timestamp::UNIX_EPOCH;
        let record = RunRecord::of_states(states, Default::default(), started, started);
        let sent = send(record.into(), true, "state.apply");
        sent.redacted.value.as_run().expect("the record is sent").states.clone()
    }

    #[test]
    fn long_texts_are_cut_and_short_ones_stay() {
        let printed = |text: String| state(map! { "stdout" => text });
        let after = ResourceState::Present(map! { "line" => "x".repeat(40 << 20) });
        let change =
            Change { resource: ResourceId::new("line", "a"), before: ResourceState::Absent, after, undo: Undo::Exact };
        let edited = StateResult { applied: vec![change], ..state(Map::new()) };
        let states = send_run(vec![printed("é".repeat(32 << 20)), edited, printed("ok".into())]);
        assert_eq!(cut::split(states[0].changes.get_str("stdout").unwrap()).unwrap().1, 64 << 20);
        let ResourceState::Present(after) = &states[1].applied[0].after else { panic!("the change was lost") };
        assert!(cut::split(after.get_str("line").unwrap()).is_some());
        assert_eq!(states[2].changes.get_str("stdout"), Some("ok"));
    }

    #[test]
    fn too_many_values_cost_only_the_largest_parts() {
        let listing = |count| state(map! { "files" => vec![Value::Null; count] });
        let tree = StateResult { subjects: vec![ResourceId::new("path", "/"); 400_000], ..listing(3) };
        let states = send_run(vec![tree, listing(2_100_000), listing(2_000_000)]);
        let losses: Vec<_> =
            states.iter().map(|state| (state.changes.contains_key("cut"), state.lacks_resources)).collect();
        assert_eq!(losses, [(false, true), (true, false), (false, false)]);
    }

    #[test]
    fn resources_go_before_anything_that_is_shown() {
        let listing = state(map! { "files" => vec![Value::Null; 3_000_000] });
        let tree = StateResult { subjects: vec![ResourceId::new("path", "/"); 320_000], ..state(Map::new()) };
        let states = send_run(vec![listing, tree]);
        assert!(states[0].changes.contains_key("files"));
        assert!(states[1].lacks_resources);
    }

    #[test]
    fn data_is_never_cut() {
        assert_eq!(send("x".repeat(MAX_MESSAGE).into(), false, "file.read").redacted.retcode, 1);
    }
}
