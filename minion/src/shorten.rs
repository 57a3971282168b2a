//! Making a job's result fit into a message without losing any state's verdict.
//!
//! This comes after redaction, so that no cut can leave the start of a secret behind.

use std::cmp::Reverse;

use natron_bus::MAX_MESSAGE;
use natron_model::Outcome;
use natron_value::{Size, Value, cut, map};

/// What a message can carry, less room for all that goes with a result.
const MOST: Size = Size { values: 3_900_000, bytes: MAX_MESSAGE - (1 << 20) };

/// A result that has to be cut is brought down to this many bytes if cutting long texts is enough.
const BYTES_AFTER_CUTTING: usize = 16 << 20;

/// The lengths that texts are cut to, one after another.
const TEXT_LENGTHS: [usize; 6] = [4 << 20, 1 << 20, 256 << 10, 64 << 10, 8 << 10, 1 << 10];

/// How much is taken off the end of a command's output that was cut before redaction. That may end within a secret.
const UNSAFE_END: usize = 64 << 10;

/// The outcome as it may be shown where no message has to carry it.
pub fn for_terminal(mut outcome: Outcome) -> Outcome {
    if !cut::is_within(&outcome.value) {
        return outcome;
    }
    each_text(&mut outcome.value, &|text| {
        if let Some((kept, _)) = cut::split(text) {
            cut_text(text, kept.len().saturating_sub(UNSAFE_END));
        }
    });
    outcome
}

/// Only reports are cut: state results and the output of commands. Other data is whole or it is an error.
pub fn for_message(outcome: Outcome, function: &str) -> Outcome {
    let mut outcome = for_terminal(outcome);
    if !(outcome.is_state_run || function.starts_with("cmd.")) || !size(&outcome).exceeds(MOST) {
        return outcome;
    }
    drop_largest_changes(&mut outcome, |size| size.values, MOST.values);
    for length in TEXT_LENGTHS {
        if size(&outcome).bytes <= BYTES_AFTER_CUTTING {
            break;
        }
        for value in [&mut outcome.value].into_iter().chain(&mut outcome.revealed) {
            each_text(value, &|text| cut_text(text, length));
        }
    }
    drop_largest_changes(&mut outcome, |size| size.bytes, MOST.bytes);
    outcome
}

fn size(outcome: &Outcome) -> Size {
    [&outcome.value].into_iter().chain(&outcome.revealed).map(Size::of).sum()
}

fn each_text(value: &mut Value, change: &impl Fn(&mut String)) {
    match value {
        Value::Str(text) => change(text),
        Value::List(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Map(map) => map.iter_mut().for_each(|(_, inner)| each_text(inner, change)),
        _ => {}
    }
}

fn cut_text(text: &mut String, length: usize) {
    let (kept, whole_length) = cut::split(text).unwrap_or((text, text.len()));
    if kept.len() > length {
        *text = kept[..kept.floor_char_boundary(length)].to_owned() + &cut::note(whole_length);
    }
}

/// Puts a note in place of the `changes` of states, the largest first, until the results are within a limit.
/// Such a state still counts as one that changed something.
fn drop_largest_changes(outcome: &mut Outcome, measure: fn(Size) -> usize, limit: usize) {
    let mut total = measure(size(outcome));
    let Some(results) = outcome.value.as_map_mut().filter(|_| total > limit) else { return };
    // `state.low` returns its one result without a tag.
    let mut all_changes: Vec<&mut Value> = if results.contains_key("changes") {
        results.get_mut("changes").into_iter().collect()
    } else {
        results.iter_mut().filter_map(|(_, result)| result.as_map_mut()?.get_mut("changes")).collect()
    };
    all_changes.sort_by_cached_key(|changes| Reverse(measure(Size::of(changes))));
    for changes in all_changes {
        let old = Size::of(changes);
        let note = Value::from(map! { "cut" => format!("The changes are too large to send.{}", cut::note(old.bytes)) });
        let saved = measure(old).saturating_sub(measure(Size::of(&note)));
        if total <= limit || saved == 0 {
            break;
        }
        *changes = note;
        total -= saved;
    }
}

#[cfg(test)]
mod tests {
    use natron_value::Map;

    use super::*;
    use crate::job_process::sendable;

    fn send_run(changes: Vec<Value>) -> Map {
        let result = |(at, changes)| (format!("state{at}"), map! { "result" => at != 1, "changes" => changes });
        let results: Map = changes.into_iter().enumerate().map(result).collect();
        let outcome = Outcome { is_state_run: true, ..Outcome::returned(results.into(), 2) };
        sendable(for_message(outcome, "state.apply")).value.as_map().expect("the results are sent").clone()
    }

    #[test]
    fn long_texts_are_cut_and_short_ones_stay() {
        let printed = |text: String| Value::from(map! { "stdout" => text });
        let results =
            send_run(vec![printed("é".repeat(20 << 20)), printed("x".repeat(40 << 20)), printed("ok".into())]);
        let stdout = |state| results.lookup(&format!("{state}:changes:stdout"), ":").unwrap().as_str().unwrap();
        assert_eq!(cut::split(stdout("state0")).unwrap().1, 40 << 20);
        assert_eq!(stdout("state2"), "ok");
        assert_eq!(results.lookup("state1:result", ":"), Some(&false.into()));
    }

    #[test]
    fn too_many_values_cost_only_the_largest_changes() {
        let listing = |count| Value::from(map! { "files" => vec![Value::Null; count] });
        let results = send_run(vec![listing(3), listing(2_100_000), listing(2_000_000)]);
        let is_cut = |state| cut::is_within(results.get(state).unwrap());
        assert_eq!(["state0", "state1", "state2"].map(is_cut), [false, true, false]);
    }

    #[test]
    fn data_is_never_cut() {
        let outcome = Outcome::returned("x".repeat(MAX_MESSAGE).into(), 0);
        assert_eq!(sendable(for_message(outcome, "file.read")).retcode, 1);
    }
}
