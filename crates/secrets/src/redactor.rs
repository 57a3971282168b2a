//! Putting asterisks in the place of secrets.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use natron_model::{Call, Diagnostic};
use natron_value::{Map, Value};

use super::assignments::{self, TextKind};
use super::counterparts::{self, Line};
use super::names::{Naming, Source};
use super::{REDACTED, SHORTEST_WITHIN_TEXT, Secrets, escapes, lines_of, looks, private_keys, shapes};

/// The keys under which states report a value before and after a change.
const CHANGE_KEYS: [(&str, &str); 2] = [("old", "new"), ("before", "after")];

/// Hides the secrets that are known, and whatever else shows itself as one by its shape or its name.
pub struct Redactor<'a> {
    secrets: &'a Secrets,
    /// Each is hidden where it is a whole value, however short it is.
    whole: HashSet<&'a str>,
    anywhere: Finder,
    /// Short secrets and commands, which could be part of a longer word by chance.
    as_words: Finder,
    /// The plain forms of the secrets that have characters to escape.
    escaped: Finder,
}

enum Finder {
    Nothing,
    Some(AhoCorasick),
    /// There are too many secrets to search for, so all text is hidden.
    Everything,
}

impl Finder {
    fn new(patterns: Vec<impl AsRef<[u8]>>) -> Finder {
        if patterns.is_empty() {
            return Finder::Nothing;
        }
        // Most results are short, so a finder that is quick to build beats one that is quick to search.
        let finder = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns);
        finder.map_or(Finder::Everything, Finder::Some)
    }

    fn each(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        match self {
            Finder::Some(finder) => finder.find_overlapping_iter(text).for_each(|secret| found(secret.range())),
            Finder::Everything if !text.is_empty() => found(0..text.len()),
            _ => {}
        }
    }
}

impl<'a> Redactor<'a> {
    pub(super) fn new(secrets: &'a Secrets) -> Redactor<'a> {
        let texts = secrets.texts.iter().map(String::as_str);
        // A diff or an indented block puts something before each line.
        let whole: HashSet<&str> = texts.clone().flat_map(lines_of).chain(texts).collect();
        let mut anywhere = Vec::new();
        let mut as_words: Vec<&str> = secrets.commands.iter().map(String::as_str).collect();
        for text in whole.iter().copied() {
            let is_small_number = text.len() < 6 && text.chars().all(|c| c.is_ascii_digit());
            if text.len() >= SHORTEST_WITHIN_TEXT && !is_small_number {
                anywhere.push(text);
            } else if text.len() >= SHORTEST_WITHIN_TEXT - 1 && text.contains(char::is_alphanumeric) {
                as_words.push(text);
            }
        }
        let special = anywhere.iter().filter(|text| escapes::has_special_characters(text) && !text.contains('\n'));
        let plain =
            special.map(|text| escapes::plain_bytes(text)).filter(|plain| plain.len() >= SHORTEST_WITHIN_TEXT - 1);
        let escaped = Finder::new(plain.collect());
        Redactor { secrets, whole, anywhere: Finder::new(anywhere), as_words: Finder::new(as_words), escaped }
    }

    /// The places of the secrets in `text`, in order.
    pub(super) fn places(&self, text: &str) -> Vec<Range<usize>> {
        if self.whole.contains(text) {
            return std::iter::once(0..text.len()).collect();
        }
        self.places_within(text)
    }

    fn places_within(&self, text: &str) -> Vec<Range<usize>> {
        let is_diff = counterparts::is_diff(text);
        let mut found = self.known_places(text, is_diff);
        private_keys::find(text, is_diff, &mut found);
        shapes::find(text, &mut found);
        assignments::find(
            text,
            if is_diff { TextKind::Diff } else { TextKind::Message },
            &self.secrets.names,
            &mut found,
        );
        let mut found = merged(found);
        if is_diff && !found.is_empty() {
            found.extend(counterparts::find(text, &found));
            found = merged(found).into_iter().flat_map(|place| by_line(text, place)).collect();
        }
        found
    }

    /// The places of the secrets that were learnt, in no order.
    pub(super) fn known_places(&self, text: &str, is_diff: bool) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let mut found = Vec::new();
        self.anywhere.each(bytes, |place| found.push(place));
        self.as_words.each(bytes, |place| {
            if looks::is_word_edge(bytes, place.start) && looks::is_word_edge(bytes, place.end) {
                found.push(place);
            }
        });
        if !matches!(self.escaped, Finder::Nothing) && escapes::may_hide_something(text) {
            for plain in escapes::windows(text, is_diff) {
                self.escaped.each(&plain.bytes, |place| {
                    // If nothing was escaped and the secret is not there as it is, this is only a part of it.
                    let origin = plain.origin(place.clone(), text);
                    found.extend((origin.len() > place.len() || place.len() >= 8).then_some(origin));
                });
            }
        }
        found
    }

    pub fn text(&self, text: &str) -> String {
        self.changed_text(text).unwrap_or_else(|| text.to_owned())
    }

    pub(super) fn changed_text(&self, text: &str) -> Option<String> {
        hidden(text, &self.places(text))
    }

    pub fn value(&self, value: &Value) -> Value {
        self.changed(value).unwrap_or_else(|| value.clone())
    }

    /// Keys are redacted too, since a tag of Salt's holds a state's command. Keys that become alike are numbered.
    pub fn map(&self, map: &Map) -> Map {
        self.changed_map(map, Naming::Ordinary).unwrap_or_else(|| map.clone())
    }

    /// An argument that is raw bytes is the content of some file, as with `natron-cp`, so it is always hidden.
    pub fn call(&self, call: &Call) -> Call {
        let shown = |value: &Value| if matches!(value, Value::Bytes(_)) { REDACTED.into() } else { self.value(value) };
        let args = call.args.iter().map(shown).collect();
        Call { function: call.function.clone(), args, kwargs: self.map(&call.kwargs) }
    }

    pub fn diagnostic(&self, diagnostic: &mut Diagnostic) {
        diagnostic.texts_mut().for_each(|text| *text = self.text(text));
    }

    /// The value without its secrets, or `None` if it has none.
    pub fn changed(&self, value: &Value) -> Option<Value> {
        match value {
            // Among other data, a number as small as a PIN is more likely a line, a port or a process.
            Value::Int(number @ 1000..) => self.whole.contains(number.to_string().as_str()).then(|| REDACTED.into()),
            _ => self.changed_under(value, Naming::Ordinary),
        }
    }

    pub(super) fn changed_under(&self, value: &Value, naming: Naming) -> Option<Value> {
        match value {
            // There are packages with names like `passwd`.
            Value::Str(text) if naming.marks(text, Source::Elsewhere) && !looks::is_version(text) => {
                Some(REDACTED.into())
            }
            Value::Str(text) => hidden(text, &self.places(text)).map(Value::from),
            Value::Int(number) if naming.marks_number(*number) => Some(REDACTED.into()),
            Value::Int(number @ 100_000..) if self.whole.contains(number.to_string().as_str()) => Some(REDACTED.into()),
            Value::Bytes(bytes) => {
                let is_secret = naming >= Naming::Likely || !self.places(&String::from_utf8_lossy(bytes)).is_empty();
                is_secret.then(|| REDACTED.into())
            }
            Value::List(items) => {
                let mut shown = Cow::Borrowed(items.as_slice());
                for (position, item) in items.iter().enumerate() {
                    if let Some(changed) = self.changed_under(item, naming) {
                        shown.to_mut()[position] = changed;
                    }
                }
                if let Cow::Owned(items) = shown { Some(items.into()) } else { None }
            }
            Value::Map(map) => self.changed_map(map, naming).map(Value::from),
            _ => None,
        }
    }

    pub(super) fn changed_map(&self, map: &Map, outer: Naming) -> Option<Map> {
        let mut shown: Option<Map> = None;
        for (position, (key, value)) in map.iter().enumerate() {
            let name = key.as_str().unwrap_or_default();
            let (new_key, new_value) = match name {
                // In a run that has Salt's shape, these order the results and make up most of them.
                "__run_num__" | "start_time" | "duration" => (None, None),
                "name" | "changes" | "result" | "comment" | "__id__" | "__sls__" => (None, self.changed(value)),
                _ => (hidden(name, &self.places_within(name)), self.changed_entry(map, name, value, outer)),
            };
            if shown.is_none() && new_key.is_none() && new_value.is_none() {
                continue;
            }
            let shown = shown.get_or_insert_with(|| map.iter().take(position).collect());
            let mut key = new_key.map_or_else(|| key.clone(), Value::from);
            if shown.contains_key(&key) {
                key = key.to_string().replacen(REDACTED, &format!("{REDACTED}{position}"), 1).into();
            }
            shown.insert(key, new_value.unwrap_or_else(|| value.clone()));
        }
        shown
    }

    fn changed_entry(&self, map: &Map, name: &str, value: &Value, outer: Naming) -> Option<Value> {
        let Some((old_key, new_key)) = CHANGE_KEYS.into_iter().find(|(old, new)| name == *old || name == *new) else {
            return self.changed_under(value, self.naming_of_key(name));
        };
        let changed = self.changed_under(value, outer);
        let replaced = || self.replaced_by(value, map.get(new_key).filter(|_| name == old_key)?);
        changed.or_else(replaced)
    }

    pub(super) fn naming_of_key(&self, key: &str) -> Naming {
        // Tags, paths and commands are keys too, but no names.
        let is_name = !key.starts_with('/') && !key.contains([' ', '|']);
        if is_name { self.secrets.names.naming(key).min(Naming::Secret) } else { Naming::Ordinary }
    }

    /// An old value without the part that the new one has a secret in.
    pub(super) fn replaced_by(&self, old: &Value, new: &Value) -> Option<Value> {
        let is_scalar = |value: &Value| matches!(value, Value::Str(_) | Value::Int(_));
        if !is_scalar(old) || !is_scalar(new) {
            return None;
        }
        let old = old.to_string();
        let new = new.to_string();
        let part = Line::within(&old, &old, &[]).in_place_of(&Line::within(&new, &new, &self.places(&new)))?;
        hidden(&old, &[looks::range_in(&old, part)]).map(Value::from)
    }
}

/// Overlapping places become one, so that no part of either secret shows.
pub(super) fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.retain(|place| !place.is_empty());
    places.sort_unstable_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    places
}

/// Splits a place in a diff so that the lines and their marks stay.
fn by_line(diff: &str, place: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let lines = diff[place].split('\n').enumerate();
    let contents = lines.map(|(number, line)| if number == 0 { line } else { line.get(1..).unwrap_or(line).trim() });
    contents.filter(|content| !content.is_empty()).map(|content| looks::range_in(diff, content))
}

/// The text with asterisks in these places, which are in order. `None` if there are none.
pub(super) fn hidden(text: &str, places: &[Range<usize>]) -> Option<String> {
    let last = places.last()?;
    let mut shown = String::with_capacity(text.len());
    let mut copied = 0;
    for place in places {
        shown.extend([&text[copied..place.start], REDACTED]);
        copied = place.end;
    }
    Some(shown + &text[last.end..]).filter(|shown| shown != text)
}
