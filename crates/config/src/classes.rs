//! The class of each of Salt's keys, as `salt_keys.txt` gives it.

use std::sync::LazyLock;

use natron_value::Value;

use crate::Role;

pub(crate) static KEYS: LazyLock<Vec<SaltKey>> = LazyLock::new(|| parse(include_str!("salt_keys.txt")));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Honoured,
    Ignored,
    Refused,
}

/// Where a key has to be written for its class to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyPlace {
    BothDaemons,
    Daemon(Role),
    /// The config of whoever reads the trees: the master, or a minion without one.
    Trees,
    PillarAndGrains,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SaltKey {
    /// A final `*` stands for any ending.
    pub name: &'static str,
    pub class: Class,
    pub place: KeyPlace,
    pub reason: &'static str,
    /// The values under which Natron does what Salt does, separated by commas.
    pub harmless_values: Option<&'static str>,
}

impl KeyPlace {
    pub fn is_read_by(self, role: Role) -> bool {
        self == KeyPlace::BothDaemons || self == KeyPlace::Trees || self == KeyPlace::Daemon(role)
    }
}

impl SaltKey {
    /// Whether going without the key makes no difference at this value.
    pub fn is_harmless(&self, value: &Value) -> bool {
        let Some(harmless) = self.harmless_values else {
            return value.is_null() || (self.class == Class::Refused && !value.is_truthy());
        };
        let is_listed = |item: &Value| harmless.split(',').any(|listed| listed == item.to_string());
        value.is_null() || value.as_str() == Some("") || value.one_or_many().iter().all(is_listed)
    }
}

/// The entry for a key of a daemon's config. If only the other daemon has the key, it is that one's.
pub(crate) fn find(key: &str, role: Role) -> Option<&'static SaltKey> {
    let of_config = || KEYS.iter().filter(|entry| entry.place != KeyPlace::PillarAndGrains);
    let named = || of_config().filter(|entry| entry.name == key);
    let is_family = |entry: &&SaltKey| entry.name.strip_suffix('*').is_some_and(|prefix| key.starts_with(prefix));
    let own = named().find(|entry| entry.place.is_read_by(role));
    own.or_else(|| named().next()).or_else(|| of_config().find(is_family))
}

/// The text is part of the program, and the tests read all of it, so a mistake in it cannot reach a user.
fn parse(text: &'static str) -> Vec<SaltKey> {
    let mut keys = Vec::new();
    let mut group = None;
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if !line.starts_with(' ') {
            group = Some(parse_heading(line));
            continue;
        }
        let (class, place, reason) = group.expect("keys follow a heading");
        for word in line.split_whitespace() {
            let mut parts = word.split('=');
            let name = parts.next().unwrap_or(word);
            keys.push(SaltKey { name, class, place, reason, harmless_values: parts.next() });
        }
    }
    keys
}

fn parse_heading(line: &'static str) -> (Class, KeyPlace, &'static str) {
    let (heading, reason) = line.split_once(": ").expect("a heading has a reason");
    let (class, place) = heading.split_once(' ').unwrap_or((heading, ""));
    let class = match class {
        "honoured" => Class::Honoured,
        "ignored" => Class::Ignored,
        "refused" => Class::Refused,
        other => unreachable!("there is no class '{other}'"),
    };
    let place = match place {
        "" => KeyPlace::BothDaemons,
        "on the master" => KeyPlace::Daemon(Role::Master),
        "on the minion" => KeyPlace::Daemon(Role::Minion),
        "for trees" => KeyPlace::Trees,
        "in pillar and grains" => KeyPlace::PillarAndGrains,
        other => unreachable!("there is no place '{other}'"),
    };
    (class, place, reason)
}
