//! Slots: arguments whose values are fetched when the state runs.
//!
//! - `__slot__:salt:FUNCTION(ARGUMENTS)` is what an execution function returns.
//! - `__slot__:state:ID` is the result of an earlier state.
//!
//! Either may go on with `.a.b` to pick a part, and then with `~ TEXT` to append to it.

use std::collections::HashMap;

use natron_model::{Call, CallError, ChunkIndex, Verdict};
use natron_value::{Map, Value, cut};

use super::Engine;

const PREFIX: &str = "__slot__:";

pub(super) enum SlotError {
    /// The state with this ID was only previewed, or in a dry run this function lacks the wanted part.
    NotYetKnown(String),
    Failed(CallError),
}

impl<T: Into<CallError>> From<T> for SlotError {
    fn from(error: T) -> SlotError {
        SlotError::Failed(error.into())
    }
}

pub(super) fn any_in(arguments: &Map) -> bool {
    arguments.values().any(holds_slot)
}

fn holds_slot(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with(PREFIX),
        Value::List(items) => items.iter().any(holds_slot),
        Value::Map(map) => any_in(map),
        _ => false,
    }
}

impl Engine<'_> {
    pub(super) fn fill_slots(&self, arguments: &mut Map, turn: ChunkIndex) -> Result<(), SlotError> {
        arguments.iter_mut().try_for_each(|(_, value)| self.fill(value, 0, turn))
    }

    /// Looks as deep as Salt does: into a list, and into a mapping, also one in that list. Deeper data stays data.
    fn fill(&self, value: &mut Value, depth: u8, turn: ChunkIndex) -> Result<(), SlotError> {
        match value {
            Value::List(items) if depth == 0 => items.iter_mut().try_for_each(|item| self.fill(item, 1, turn))?,
            Value::Map(map) if depth < 2 => map.iter_mut().try_for_each(|(_, item)| self.fill(item, 2, turn))?,
            Value::Str(text) if text.starts_with(PREFIX) => *value = self.evaluate(text, turn)?,
            _ => {}
        }
        Ok(())
    }

    fn evaluate(&self, slot: &str, turn: ChunkIndex) -> Result<Value, SlotError> {
        let malformed = || {
            let forms = "__slot__:salt:FUNCTION(ARGUMENTS) or __slot__:state:ID.PATH";
            CallError::failed(format!("The slot '{slot}' is malformed. Write {forms}"))
        };
        let (value, suffix) = match slot.strip_prefix(PREFIX).and_then(|rest| rest.split_once(':')) {
            Some(("salt", expression)) => {
                let (call, rest) = parse_call(expression).ok_or_else(malformed)?;
                let (path, suffix) = split_suffix(rest);
                let failed = |error| CallError::failed(format!("The slot '{slot}' failed: {error}"));
                let value = self.minion.call(&call).map_err(failed)?.value;
                match pick(&value, path) {
                    Some(part) => (part.clone(), suffix),
                    // An earlier state may yet make what the function looks for.
                    None if self.options.test => return Err(SlotError::NotYetKnown(call.function)),
                    None => return Err(failed(CallError::failed("what it returned has no such part")).into()),
                }
            }
            Some(("state", expression)) => {
                let (reference, suffix) = split_suffix(expression);
                (self.part_of_result(reference, turn)?, suffix)
            }
            _ => return Err(malformed().into()),
        };
        let refuse = |reason: &str| Err(CallError::failed(format!("The slot '{slot}' {reason}")).into());
        match value {
            _ if cut::is_within(&value) => refuse("gives output that was cut for its size"),
            _ if suffix.is_empty() => Ok(value),
            Value::Str(_) | Value::Int(_) | Value::Float(_) => Ok(format!("{value}{suffix}").into()),
            other => refuse(&format!("cannot append text to {}", other.kind())),
        }
    }

    /// Follows `ID.changes.stdout`. An ID may hold dots itself, so the longest one that exists is meant.
    fn part_of_result(&self, reference: &str, turn: ChunkIndex) -> Result<Value, SlotError> {
        let by_id = self.chunks_by_id.get_or_init(|| {
            let mut by_id = HashMap::<_, Vec<_>>::new();
            self.run
                .low
                .chunks
                .iter()
                .zip(0..)
                .for_each(|(chunk, i)| by_id.entry(chunk.id.clone()).or_default().push(i));
            by_id
        });
        let refuse = |reason: String| CallError::failed(format!("The slot '{PREFIX}state:{reference}' {reason}"));
        let ends = reference.rmatch_indices('.').map(|(end, _)| end);
        let mut splits = std::iter::once(reference.len()).chain(ends).map(|end| reference.split_at(end));
        let (id, path) =
            splits.find(|(id, _)| by_id.contains_key(*id)).ok_or_else(|| refuse("names no state".into()))?;
        let &[index] = by_id[id].as_slice() else {
            return Err(refuse(format!("is ambiguous: '{id}' has {} results", by_id[id].len())).into());
        };
        let finished = self.results.await_result(index, turn);
        let result = &finished.ok_or_else(|| refuse(format!("needs '{id}', which has not run")))?.result;
        if result.verdict == Verdict::Pending {
            return Err(SlotError::NotYetKnown(id.to_owned()));
        }
        let missing = || refuse(format!("finds nothing: the result of '{id}' has no such part"));
        Ok(pick(&result.clone().into(), path).ok_or_else(missing)?.clone())
    }
}

/// Follows a path such as `.a.b`.
fn pick<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    path.split('.').skip(1).try_fold(value, Value::step)
}

/// Splits at `~`, and takes the quotes off what follows.
fn split_suffix(text: &str) -> (&str, &str) {
    let (head, suffix) = text.split_once('~').unwrap_or((text, ""));
    let suffix = suffix.trim();
    let unquoted = ['"', '\''].into_iter().find_map(|quote| suffix.strip_prefix(quote)?.strip_suffix(quote));
    (head.trim(), unquoted.unwrap_or(suffix))
}

/// Reads `function(a, key='b c')`, and gives what follows it.
/// As in Salt, every argument is text, and white space outside quotes is dropped.
fn parse_call(expression: &str) -> Option<(Call, &str)> {
    let (function, arguments) = expression.split_once('(')?;
    let mut call = Call::new(function.trim());
    let mut key = None::<String>;
    let mut word = None::<String>;
    let mut quote = None;
    let mut depth = 0usize;
    let mut characters = arguments.chars();
    loop {
        match (characters.next()?, quote) {
            ('\\', _) => {
                let escaped = characters.next()?;
                let word = word.get_or_insert_default();
                word.extend(quote.filter(|quote| ![*quote, '\\'].contains(&escaped)).map(|_| '\\'));
                word.push(escaped);
            }
            (closing, Some(open)) if closing == open => quote = None,
            (quoted, Some(_)) => word.get_or_insert_default().push(quoted),
            (opening @ ('"' | '\''), None) => (quote, word) = (Some(opening), word.or(Some(String::new()))),
            ('=', None) if depth == 0 && key.is_none() => key = word.take(),
            (end @ (',' | ')'), None) if depth == 0 => {
                match key.take() {
                    Some(key) => drop(call.kwargs.insert(key, word.take().unwrap_or_default())),
                    None => call.args.extend(word.take().map(Value::from)),
                }
                if end == ')' {
                    return Some((call, characters.as_str()));
                }
            }
            (space, None) if space.is_whitespace() => {}
            (other, None) => {
                depth = (depth + usize::from("([{".contains(other))).checked_sub(usize::from(")]}".contains(other)))?;
                word.get_or_insert_default().push(other);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_calls() {
        let expected = Call::new("a.b").arg("/x").arg("c, \\d'").arg("[1,2]").arg("").kwarg("k", "v=w");
        assert_eq!(parse_call(r#"a.b(/x, 'c, \d\'', [1, 2], "", k = v=w).p ~ s"#), Some((expected, ".p ~ s")));
        assert_eq!(parse_call("a.b()"), Some((Call::new("a.b"), "")));
        assert_eq!(["a.b", "a.b(x", "a.b('x)", "a.b(])"].map(parse_call), [None, None, None, None]);
    }
}
