//! A mapping's storage. Nearly all mappings are tiny, so only the larger ones pay for a hash table.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::{Key, Value};

/// Up to this many keys, comparing them all is quicker than hashing one.
const MOST_UNINDEXED: usize = 12;

/// Pairs with distinct keys, in insertion order.
#[derive(Clone, Default)]
pub struct Entries {
    pairs: Vec<(Value, Value)>,
    index: Option<Box<Index>>,
}

/// The position of each pair, by the hash of its key.
#[derive(Clone)]
struct Index {
    positions: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
}

impl Index {
    fn add(&mut self, pairs: &[(Value, Value)], position: usize) {
        let hash = |position: &usize| self.hasher.hash_one(&pairs[*position].0);
        self.positions.insert_unique(hash(&position), position, hash);
    }
}

impl Entries {
    pub const EMPTY: Entries = Entries { pairs: Vec::new(), index: None };

    pub fn with_capacity(capacity: usize) -> Entries {
        Entries { pairs: Vec::with_capacity(capacity), index: None }
    }

    pub fn pairs(&self) -> &[(Value, Value)] {
        &self.pairs
    }

    pub fn into_pairs(self) -> Vec<(Value, Value)> {
        self.pairs
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Value, &mut Value)> {
        self.pairs.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn value_mut(&mut self, position: usize) -> &mut Value {
        &mut self.pairs[position].1
    }

    pub fn position<K: Key + ?Sized>(&self, key: &K) -> Option<usize> {
        let Some(index) = &self.index else { return self.pairs.iter().position(|(own, _)| key.equivalent(own)) };
        index.positions.find(index.hasher.hash_one(key), |position| key.equivalent(&self.pairs[*position].0)).copied()
    }

    /// The key's position, and the value that it had.
    pub fn insert(&mut self, key: Value, value: Value) -> (usize, Option<Value>) {
        match self.position(&key) {
            Some(position) => (position, Some(std::mem::replace(self.value_mut(position), value))),
            None => (self.push(key, value), None),
        }
    }

    /// Adds a key that is known to be new, and gives its position.
    pub fn push(&mut self, key: Value, value: Value) -> usize {
        let position = self.pairs.len();
        // Each argument of a state is a mapping of one key.
        self.pairs.reserve_exact(usize::from(position == 0));
        self.pairs.push((key, value));
        match &mut self.index {
            Some(index) => index.add(&self.pairs, position),
            None => self.index_anew(),
        }
        position
    }

    pub fn remove(&mut self, position: usize) -> Value {
        if let Some(index) = &mut self.index {
            index.positions.retain(|other| *other != position);
            index.positions.iter_mut().for_each(|other| *other -= usize::from(*other > position));
        }
        self.pairs.remove(position).1
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &Value) -> bool) {
        let before = self.pairs.len();
        self.pairs.retain(|(key, value)| keep(key, value));
        if self.pairs.len() != before {
            self.index_anew();
        }
    }

    fn index_anew(&mut self) {
        self.index = (self.pairs.len() > MOST_UNINDEXED).then(|| {
            let positions = HashTable::with_capacity(self.pairs.capacity());
            let mut index = Box::new(Index { positions, hasher: Default::default() });
            (0..self.pairs.len()).for_each(|position| index.add(&self.pairs, position));
            index
        });
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::*;

    #[test]
    fn agrees_with_indexmap_on_both_sides_of_the_limit() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut entries = Entries::EMPTY;
        let mut model = IndexMap::<Value, Value>::new();
        for step in 0..5000 {
            let key = Value::from(rng.usize(..3 * MOST_UNINDEXED).to_string());
            assert_eq!(entries.position(key.as_str().unwrap()), model.get_index_of(&key));
            match rng.u8(..50) {
                0 => {
                    let keep = |value: &Value| value.as_int().unwrap() % 3 == 0;
                    entries.retain(|_, value| keep(value));
                    model.retain(|_, value| keep(value));
                }
                1..15 => assert_eq!(entries.position(&key).map(|at| entries.remove(at)), model.shift_remove(&key)),
                _ => assert_eq!(entries.insert(key.clone(), step.into()), model.insert_full(key, step.into())),
            }
            assert_eq!(entries.pairs(), model.clone().into_iter().collect::<Vec<_>>());
        }
    }
}
