//! Keeping the secrets among a minion's grains and config out of the store.
//!
//! Each top-level grain is judged alone, so that a password which happens to be a host's name garbles no other grain.

use std::collections::HashMap;

use natron_model::{ContentHash, MinionId};
use natron_value::{Map, Value, map};

use crate::{Redacted, Secrets};

const DIGEST: &str = "natron-digest:";

/// The grains for the minion's record, with their secrets redacted. `rules` has learnt nothing.
pub fn redacted(rules: &Secrets, grains: &Map) -> Redacted<Map> {
    Redacted(replace_secrets(rules, grains, &|_, shown| shown))
}

/// Likewise for the minion's config.
pub fn redacted_config(rules: &Secrets, opts: &Map) -> Redacted<Map> {
    let mut opts = opts.clone();
    // This setting has a secret's name itself, and as asterisks it would match every key.
    let patterns = opts.remove("secret_keys");
    let mut secrets = rules.without_texts();
    secrets.learn(&opts);
    let mut opts = secrets.redactor().map(&opts);
    if let Some(patterns) = patterns {
        opts.insert("secret_keys", patterns);
    }
    Redacted(opts)
}

/// The grains for an approval, which must be able to tell later whether a secret is still the same.
pub fn concealed(rules: &Secrets, minion: &MinionId, grains: &Map) -> Redacted<Map> {
    let conceal = |secret: &Value, _| if is_digest(secret) { secret.clone() } else { digest(minion, secret) };
    Redacted(replace_secrets(rules, grains, &conceal))
}

/// Likewise for what is to stand at `path` in the grains. The path comes back with it.
pub fn concealed_at(
    rules: &Secrets,
    minion: &MinionId,
    path: Vec<String>,
    value: Value,
) -> Redacted<(Vec<String>, Value)> {
    let mut nested = value;
    for key in path.iter().rev() {
        nested = map! { key => nested }.into();
    }
    if let Value::Map(grains) = &nested {
        nested = concealed(rules, minion, grains).into_inner().into();
    }
    let value = path.iter().try_fold(&nested, |outer, key| outer.get(key)).cloned().unwrap_or_default();
    Redacted((path, value))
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
