//! The ordered mapping.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use indexmap::Equivalent;

use crate::entries::Entries;
use crate::{Origin, Value};

/// A mapping in insertion order. Clones share their storage until one of them changes, and a new one has none.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Inner>>);

#[derive(Clone, Default)]
struct Inner {
    entries: Entries,
    /// Runs beside `entries` and may be shorter, so that data without origins pays nothing.
    places: Vec<Option<KeyOrigin>>,
    keeps_order: bool,
    secrets: Option<Arc<[Value]>>,
    aggregates: Option<Arc<HashSet<Value>>>,
}

#[derive(Clone)]
struct KeyOrigin {
    key: Origin,
    items: Box<[Origin]>,
}

/// What a mapping can be searched with: `str`, `String` or [`Value`].
pub trait Key: Hash + Equivalent<Value> {}
impl<K: ?Sized + Hash + Equivalent<Value>> Key for K {}

impl Equivalent<Value> for str {
    #[inline]
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Equivalent<Value> for String {
    #[inline]
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

/// Builds a [`Map`]: `map! { "old" => old, "new" => new }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        <$crate::Map as FromIterator<($crate::Value, $crate::Value)>>::from_iter([
            $(($crate::Value::from($key), $crate::Value::from($value))),*
        ])
    };
}

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    /// An empty mapping with room for this many keys.
    pub fn with_capacity(keys: usize) -> Map {
        Map((keys > 0).then(|| Arc::new(Inner { entries: Entries::with_capacity(keys), ..Inner::default() })))
    }

    fn inner(&self) -> &Inner {
        static EMPTY: Inner =
            Inner { entries: Entries::EMPTY, places: Vec::new(), keeps_order: false, secrets: None, aggregates: None };
        self.0.as_deref().unwrap_or(&EMPTY)
    }

    fn inner_mut(&mut self) -> &mut Inner {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    fn pairs(&self) -> &[(Value, Value)] {
        self.inner().entries.pairs()
    }

    fn position<K: Key + ?Sized>(&self, key: &K) -> Option<usize> {
        self.inner().entries.position(key)
    }

    pub fn len(&self) -> usize {
        self.pairs().len()
    }

    pub fn is_empty(&self) -> bool {
        self.pairs().is_empty()
    }

    pub fn get<K: Key + ?Sized>(&self, key: &K) -> Option<&Value> {
        Some(&self.pairs()[self.position(key)?].1)
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn get_mut<K: Key + ?Sized>(&mut self, key: &K) -> Option<&mut Value> {
        let position = self.position(key)?;
        Some(self.inner_mut().entries.value_mut(position))
    }

    pub fn contains_key<K: Key + ?Sized>(&self, key: &K) -> bool {
        self.position(key).is_some()
    }

    /// Sets a key, which keeps its position if it had one, and forgets its origin.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.insert_placed(key.into(), value.into(), None)
    }

    /// Sets a key that was written at `origin`. If the value is a list, `items` places its items.
    pub fn insert_at(&mut self, key: Value, value: Value, origin: Origin, items: Vec<Origin>) -> Option<Value> {
        self.insert_placed(key, value, Some(KeyOrigin { key: origin, items: items.into() }))
    }

    /// Sets a key, with the origin that the same key has in `source`.
    pub fn insert_from(&mut self, source: &Map, key: &Value, value: Value) -> Option<Value> {
        self.insert_placed(key.clone(), value, source.place(key).cloned())
    }

    fn insert_placed(&mut self, key: Value, value: Value, place: Option<KeyOrigin>) -> Option<Value> {
        self.inner_mut().insert(key, value, place)
    }

    /// The value under `key`, set to `default()` first if there is none.
    pub fn get_or_insert_with(&mut self, key: impl Into<Value>, default: impl FnOnce() -> Value) -> &mut Value {
        let key = key.into();
        let entries = &mut self.inner_mut().entries;
        let position = entries.position(&key).unwrap_or_else(|| entries.push(key, default()));
        entries.value_mut(position)
    }

    /// Removes a key and keeps the order of the others, so it takes linear time.
    pub fn remove<K: Key + ?Sized>(&mut self, key: &K) -> Option<Value> {
        let position = self.position(key)?;
        let inner = self.inner_mut();
        if position < inner.places.len() {
            inner.places.remove(position);
        }
        Some(inner.entries.remove(position))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        let inner = self.inner_mut();
        let mut places = std::mem::take(&mut inner.places).into_iter();
        inner.entries.retain(|key, value| {
            let kept = keep(key, value);
            let place = places.next();
            inner.places.extend(place.filter(|_| kept));
            kept
        });
    }

    /// Python's `dict.update`: top-level keys of `other` replace these.
    pub fn update(&mut self, other: &Map) {
        if other.is_empty() {
            return;
        }
        let inner = self.inner_mut();
        let places = &other.inner().places;
        for (position, (key, value)) in other.iter().enumerate() {
            inner.insert(key.clone(), value.clone(), places.get(position).cloned().flatten());
        }
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter(self.pairs().iter())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Value, &mut Value)> {
        self.inner_mut().entries.iter_mut()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.pairs().iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.pairs().iter().map(|(_, value)| value)
    }

    /// The entries by key. As in Python, keys of kinds that do not compare are left in their order.
    pub fn sorted(&self) -> Vec<(&Value, &Value)> {
        let number = |key: &Value| key.as_number().or(key.as_bool().map(f64::from));
        let mut entries: Vec<_> = self.iter().collect();
        if self.keys().all(|key| key.as_str().is_some()) {
            entries.sort_by_key(|(key, _)| key.as_str());
        } else if self.keys().all(|key| number(key).is_some()) {
            entries.sort_by(|(a, _), (b, _)| {
                let by_size = number(a).unwrap_or_default().total_cmp(&number(b).unwrap_or_default());
                by_size.then(a.as_int().cmp(&b.as_int()))
            });
        }
        entries
    }

    pub fn first(&self) -> Option<(&Value, &Value)> {
        self.iter().next()
    }

    /// Where `key` was written. Origins are not serialised.
    pub fn origin<K: Key + ?Sized>(&self, key: &K) -> Option<&Origin> {
        self.place(key).map(|place| &place.key)
    }

    /// Where item `index` of the list under `key` was written, or failing that, the key.
    pub fn item_origin<K: Key + ?Sized>(&self, key: &K, index: usize) -> Option<&Origin> {
        self.place(key).map(|place| place.items.get(index).unwrap_or(&place.key))
    }

    fn place<K: Key + ?Sized>(&self, key: &K) -> Option<&KeyOrigin> {
        self.inner().places.get(self.position(key)?)?.as_ref()
    }

    /// Whether Salt would hold this as an `OrderedDict`. Its YAML dumper sorts every other mapping.
    pub fn keeps_order(&self) -> bool {
        self.inner().keeps_order
    }

    pub fn set_keeps_order(&mut self, keeps_order: bool) {
        if self.keeps_order() != keeps_order {
            self.inner_mut().keeps_order = keeps_order;
        }
    }

    /// What is secret in this mapping whatever its key is called, such as a pillar's decrypted text.
    /// Like origins, these are neither compared, merged nor serialised.
    pub fn secrets(&self) -> &[Value] {
        self.inner().secrets.as_deref().unwrap_or_default()
    }

    pub fn set_secrets(&mut self, secrets: Vec<Value>) {
        if secrets != self.secrets() {
            self.inner_mut().secrets = Some(secrets.into());
        }
    }

    /// Whether a key's value was written with yamlex's `!aggregate`. This too is neither compared nor serialised.
    pub(crate) fn is_aggregate(&self, key: &Value) -> bool {
        self.inner().aggregates.as_ref().is_some_and(|keys| keys.contains(key))
    }

    pub(crate) fn set_aggregate(&mut self, key: &Value, is_aggregate: bool) {
        if is_aggregate == self.is_aggregate(key) {
            return;
        }
        let keys = Arc::make_mut(self.inner_mut().aggregates.get_or_insert_default());
        if is_aggregate {
            keys.insert(key.clone());
        } else {
            keys.remove(key);
        }
    }
}

impl Inner {
    fn insert(&mut self, key: Value, value: Value, place: Option<KeyOrigin>) -> Option<Value> {
        let (position, previous) = self.entries.insert(key, value);
        if place.is_some() && self.places.len() <= position {
            self.places.reserve_exact(usize::from(position == 0));
            self.places.resize(position + 1, None);
        }
        if let Some(slot) = self.places.get_mut(position) {
            *slot = place;
        }
        previous
    }
}

/// A mapping's entries, in order.
#[derive(Clone)]
pub struct Iter<'a>(std::slice::Iter<'a, (Value, Value)>);

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Value, &'a Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, value)| (key, value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.next_back().map(|(key, value)| (key, value))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        std::ptr::eq(self.inner(), other.inner())
            || (self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value)))
    }
}

impl Eq for Map {}

impl Hash for Map {
    /// Equality ignores order, so the entries' hashes are added up.
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let hasher = foldhash::quality::FixedState::default();
        self.iter().map(|entry| hasher.hash_one(entry)).fold(0, u64::wrapping_add).hash(state);
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Map {
        let pairs = pairs.into_iter();
        let mut entries = Entries::with_capacity(pairs.size_hint().0);
        pairs.for_each(|(key, value)| drop(entries.insert(key.into(), value.into())));
        Map((!entries.pairs().is_empty()).then(|| Arc::new(Inner { entries, ..Inner::default() })))
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = std::vec::IntoIter<(Value, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().entries.into_pairs().into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins_stay_with_their_keys() {
        let at = |line| Origin { file: "a.sls".into(), line };
        let mut map = map! { "plain" => 0 };
        for (line, key) in [(1, "a"), (2, "b"), (3, "c")] {
            map.insert_at(key.into(), Value::Null, at(line), vec![]);
        }
        let copy = map.clone();
        map.remove("plain");
        map.retain(|key, _| key.as_str() != Some("a"));
        map.insert("b", 1);
        assert_eq!((map.origin("b"), map.origin("c")), (None, Some(&at(3))));
        assert_eq!(copy.origin("b"), Some(&at(2)));
    }
}
