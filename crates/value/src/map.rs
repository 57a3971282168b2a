//! The ordered mapping.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

use crate::{Origin, Value};

type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;

/// A mapping in insertion order. Clones share their storage until one of them changes.
#[derive(Clone, Default)]
pub struct Map(Arc<Inner>);

#[derive(Clone, Default)]
struct Inner {
    entries: Entries,
    /// Runs beside `entries` and may be shorter, so that data without origins pays nothing.
    places: Vec<Option<Place>>,
    keeps_order: bool,
}

#[derive(Clone)]
struct Place {
    key: Origin,
    items: Box<[Origin]>,
}

/// What a mapping can be searched with: `str`, `String` or [`Value`].
pub trait Key: Hash + Equivalent<Value> {}
impl<K: ?Sized + Hash + Equivalent<Value>> Key for K {}

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Equivalent<Value> for String {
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

    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    pub fn get<K: Key + ?Sized>(&self, key: &K) -> Option<&Value> {
        self.0.entries.get(key)
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn get_mut<K: Key + ?Sized>(&mut self, key: &K) -> Option<&mut Value> {
        let index = self.0.entries.get_index_of(key)?;
        Some(&mut Arc::make_mut(&mut self.0).entries[index])
    }

    pub fn contains_key<K: Key + ?Sized>(&self, key: &K) -> bool {
        self.0.entries.contains_key(key)
    }

    /// Sets a key, which keeps its position if it had one, and forgets its origin.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.insert_placed(key.into(), value.into(), None)
    }

    /// Sets a key that was written at `origin`. If the value is a list, `items` places its items.
    pub fn insert_at(&mut self, key: Value, value: Value, origin: Origin, items: Vec<Origin>) -> Option<Value> {
        self.insert_placed(key, value, Some(Place { key: origin, items: items.into() }))
    }

    /// Sets a key, with the origin that the same key has in `source`.
    pub fn insert_from(&mut self, source: &Map, key: &Value, value: Value) -> Option<Value> {
        self.insert_placed(key.clone(), value, source.place(key).cloned())
    }

    fn insert_placed(&mut self, key: Value, value: Value, place: Option<Place>) -> Option<Value> {
        let inner = Arc::make_mut(&mut self.0);
        let (index, previous) = inner.entries.insert_full(key, value);
        if place.is_some() && inner.places.len() <= index {
            inner.places.resize(index + 1, None);
        }
        if let Some(slot) = inner.places.get_mut(index) {
            *slot = place;
        }
        previous
    }

    /// The value under `key`, set to `default()` first if there is none.
    pub fn get_or_insert_with(&mut self, key: impl Into<Value>, default: impl FnOnce() -> Value) -> &mut Value {
        Arc::make_mut(&mut self.0).entries.entry(key.into()).or_insert_with(default)
    }

    /// Removes a key and keeps the order of the others, so it takes linear time.
    pub fn remove<K: Key + ?Sized>(&mut self, key: &K) -> Option<Value> {
        let index = self.0.entries.get_index_of(key)?;
        let inner = Arc::make_mut(&mut self.0);
        if index < inner.places.len() {
            inner.places.remove(index);
        }
        inner.entries.shift_remove_index(index).map(|(_, value)| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        let inner = Arc::make_mut(&mut self.0);
        let mut places = std::mem::take(&mut inner.places).into_iter();
        inner.entries.retain(|key, value| {
            let (kept, place) = (keep(key, value), places.next());
            inner.places.extend(place.filter(|_| kept));
            kept
        });
    }

    /// Python's `dict.update`: top-level keys of `other` replace these.
    pub fn update(&mut self, other: &Map) {
        for (key, value) in other {
            self.insert_from(other, key, value.clone());
        }
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.0.entries.iter()
    }

    pub fn iter_mut(&mut self) -> indexmap::map::IterMut<'_, Value, Value> {
        Arc::make_mut(&mut self.0).entries.iter_mut()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.0.entries.keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.0.entries.values()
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
        self.0.entries.first()
    }

    /// Where `key` was written. Origins are not serialised.
    pub fn origin<K: Key + ?Sized>(&self, key: &K) -> Option<&Origin> {
        self.place(key).map(|place| &place.key)
    }

    /// Where item `index` of the list under `key` was written, or failing that, the key.
    pub fn item_origin<K: Key + ?Sized>(&self, key: &K, index: usize) -> Option<&Origin> {
        self.place(key).map(|place| place.items.get(index).unwrap_or(&place.key))
    }

    fn place<K: Key + ?Sized>(&self, key: &K) -> Option<&Place> {
        self.0.places.get(self.0.entries.get_index_of(key)?)?.as_ref()
    }

    /// Whether Salt would hold this as an `OrderedDict`. Its YAML dumper sorts every other mapping.
    pub fn keeps_order(&self) -> bool {
        self.0.keeps_order
    }

    pub fn set_keeps_order(&mut self, keeps_order: bool) {
        Arc::make_mut(&mut self.0).keeps_order = keeps_order;
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.entries == other.0.entries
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
        let entries = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Map(Arc::new(Inner { entries, ..Inner::default() }))
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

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
