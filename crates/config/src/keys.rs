//! What becomes of the keys that Natron does not read.

use natron_model::{Diagnostic, nearest};
use natron_value::{Map, Value};

use crate::Role;
use crate::classes::{self, Class, KeyPlace, SaltKey};
use crate::reader::Reader;

#[derive(Default)]
pub(crate) struct Review {
    pub warnings: Vec<String>,
    /// The refusals that only count if a minion reads the trees itself.
    pub local_problems: Vec<Diagnostic>,
}

/// Refuses the unread keys that are not safe to ignore, and warns of the other ones.
pub(crate) fn review(written: &Map, role: Role, reader: &mut Reader) -> Review {
    let mut review = Review::default();
    let mut ignored = Vec::new();
    for (key, value) in written {
        let Some(key) = key.as_str().filter(|key| !reader.used.contains(key)) else { continue };
        let Some(entry) = classes::find(key, role) else {
            review.warnings.extend(suspect_typo(key, written, reader));
            continue;
        };
        if entry.is_harmless(value) {
            continue;
        }
        if entry.class != Class::Refused || !entry.place.is_read_by(role) {
            ignored.push(key);
        } else if entry.place == KeyPlace::Trees && role == Role::Minion {
            review.local_problems.push(reader.problem(key, &refusal(entry.reason, role)));
            ignored.push(key);
        } else {
            reader.refuse(key, &refusal(entry.reason, role));
        }
    }
    if !ignored.is_empty() {
        review.warnings.push(format!("Natron ignores these settings of Salt's: {}", ignored.join(", ")));
    }
    review
}

/// The rest of the sentence "'key' …", for a key that stops start-up.
pub(crate) fn refusal(reason: &str, role: Role) -> String {
    format!(
        "is not supported by Natron, and is not safe to ignore. {reason} To go without it, set it to null in \
         natron-{} in the config folder, which Salt does not read",
        role.name()
    )
}

fn suspect_typo(key: &str, written: &Map, reader: &Reader) -> Option<String> {
    let near = nearest(key, reader.used.iter().copied()).filter(|_| key.len() > 4)?;
    let place = written.origin(key).map(|origin| format!("{origin}: ")).unwrap_or_default();
    Some(format!("{place}'{key}' is not a setting. Did you mean '{near}'?"))
}

/// The keys of a pillar or of grains that Salt would act on, and Natron does not.
pub fn ignored_in_data(data: &Map) -> Vec<&'static str> {
    if data.is_empty() {
        return Vec::new();
    }
    let is_ignored = |entry: &&SaltKey| entry.place == KeyPlace::PillarAndGrains && entry.class == Class::Ignored;
    let names = classes::KEYS.iter().filter(is_ignored).map(|entry| entry.name);
    names.filter(|name| data.get(*name).is_some_and(|value| !value.is_null())).collect()
}

/// Refuses any value but the listed ones, for a setting whose other values Natron lacks.
pub(crate) fn only(reader: &mut Reader, key: &'static str, supported: &[&str]) {
    reader.parsed(key, |value| {
        let is_supported = |item: &&Value| supported.contains(&item.to_string().as_str());
        match value.one_or_many().iter().find(|item| !is_supported(item)) {
            Some(other) => {
                Err(format!("is set to {}, and Natron supports only {}", other.repr(), supported.join(", ")))
            }
            None => Ok(()),
        }
    });
}
