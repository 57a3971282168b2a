//! Keeping the secrets among a minion's grains out of the store.
//!
//! Each top-level grain is judged alone, so that a password which happens to be a host's name garbles no other grain.

use std::collections::HashMap;

use natron_model::{ContentHash, MinionId};
use natron_secrets::Secrets;
use natron_value::{Map, Value, map};

const DIGEST: &str = "natron-digest:";

/// The grains for the minion's record, with their secrets redacted. `rules` has learnt nothing.
pub fn redacted(rules: &Secrets, grains: &Map) -> Map {
    replace_secrets(rules, grains, &|_, shown| shown)
}

/// The grains for an approval, which must be able to tell later whether a secret is still the same.
pub fn concealed(rules: &Secrets, minion: &MinionId, grains: &Map) -> Map {
    replace_secrets(rules, grains, &|secret, _| if is_digest(secret) { secret.clone() } else { digest(minion, secret) })
}

/// Likewise for what is to stand at `path` in the grains.
pub fn concealed_at(rules: &Secrets, minion: &MinionId, path: &[String], value: &Value) -> Value {
    let nested = path.iter().rev().fold(value.clone(), |inner, key| map! { key => inner }.into());
    let Some(grains) = nested.as_map() else { return value.clone() };
    let grains = Value::from(concealed(rules, minion, grains));
    path.iter().try_fold(&grains, |outer, key| outer.get(key)).cloned().unwrap_or_default()
}

/// Puts back those of the concealed secrets that the minion still `claims`.
pub fn revealed(minion: &MinionId, concealed: &Value, claims: &Map) -> Value {
    if !leaves(concealed).any(is_digest) {
        return concealed.clone();
    }
    let known: HashMap<_, _> = claims.values().flat_map(leaves).map(|leaf| (digest(minion, leaf), leaf)).collect();
    map_leaves(concealed, &|leaf| known.get(leaf).copied().unwrap_or(leaf).clone())
}

/// `replace` is given a value that holds a secret, and its redacted form.
fn replace_secrets(rules: &Secrets, grains: &Map, replace: &dyn Fn(&Value, Value) -> Value) -> Map {
    let mut safe = grains.clone();
    for (name, value) in grains {
        let mut secrets = rules.without_texts();
        secrets.learn(&map! { name => value });
        if secrets.is_empty() {
            continue;
        }
        let redactor = secrets.redactor();
        let hide = |leaf: &Value| match redactor.value(leaf) {
            shown if shown == *leaf => shown,
            shown => replace(leaf, shown),
        };
        safe.insert(name, map_leaves(value, &hide));
    }
    safe
}

fn digest(minion: &MinionId, secret: &Value) -> Value {
    format!("{DIGEST}{}", ContentHash::of(format!("{minion}/{}", secret.repr()).as_bytes())).into()
}

fn is_digest(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(DIGEST))
}

fn leaves(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::List(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Map(map) => Box::new(map.values().flat_map(leaves)),
        leaf => Box::new(std::iter::once(leaf)),
    }
}

fn map_leaves(value: &Value, change: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(|item| map_leaves(item, change)).collect(),
        Value::Map(map) => map.iter().map(|(key, inner)| (key, map_leaves(inner, change))).collect::<Map>().into(),
        leaf => change(leaf),
    }
}
