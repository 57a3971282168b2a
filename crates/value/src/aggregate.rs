//! The merging of yamlex: a later value replaces an earlier one, unless both are marked `!aggregate`.

use std::collections::HashSet;

use crate::{Map, Value};

impl Map {
    /// Takes in every key of `other`.
    pub(crate) fn aggregate(&mut self, other: &Map) {
        for (key, new) in other {
            let is_marked = other.is_aggregate(key);
            let value = self.aggregated(key, new.clone(), is_marked);
            self.insert_from(other, key, value);
            self.set_aggregate(key, is_marked);
        }
    }

    /// What a key holds once `new` follows its present value, which is taken out for that.
    pub(crate) fn aggregated(&mut self, key: &Value, new: Value, is_marked: bool) -> Value {
        let are_both_marked = is_marked && self.is_aggregate(key);
        match (self.get_mut(key).map(std::mem::take), new) {
            (Some(Value::Map(mut old)), Value::Map(new)) => {
                // An unmarked mapping drops the keys that it does not repeat. Those that it does may still aggregate.
                if !are_both_marked {
                    let mut repeated = Map::new();
                    for key in new.keys() {
                        repeated.insert(key, old.get_mut(key).map(std::mem::take));
                        repeated.set_aggregate(key, old.is_aggregate(key));
                    }
                    repeated.set_keeps_order(new.keeps_order());
                    old = repeated;
                }
                old.aggregate(&new);
                old.into()
            }
            (Some(Value::List(mut old)), Value::List(new)) if are_both_marked => {
                let present: HashSet<&Value> = old.iter().collect();
                let missing: Vec<Value> = new.into_iter().filter(|item| !present.contains(item)).collect();
                old.extend(missing);
                Value::List(old)
            }
            (_, new) => new,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Lists, MergeStrategy, Origin, Value, yaml};

    fn load(text: &str) -> Value {
        yaml::load_yamlex(text, &|line| Origin { file: "a.sls".into(), line }).unwrap()
    }

    #[test]
    fn only_values_that_are_both_marked_add_up() {
        let cases = [
            ("a: !aggregate [1, 2]\na: !aggregate [2, 3]", "a: [1, 2, 3]"),
            ("a: !aggregate 1\na: !aggregate two\na: !aggregate", "a: [1, two]"),
            ("a: [1]\na: !aggregate [2]", "a: [2]"),
            ("a: !aggregate [1]\na: [2]\na: !aggregate [3]", "a: [3]"),
            ("a: !aggregate [1]\n!reset a: !aggregate [2]\na: !aggregate [3]", "a: [2, 3]"),
            ("a: !aggregate {x: 1}\na: !aggregate {y: 2}", "a: {x: 1, y: 2}"),
            ("a: {x: 1, y: !aggregate 1}\na: {z: 0, y: !aggregate 2}", "a: {z: 0, y: [1, 2]}"),
        ];
        for (text, expected) in cases {
            assert_eq!(load(text), yaml::load(expected).unwrap(), "{text}");
        }
    }

    #[test]
    fn marks_last_from_one_file_to_the_next() {
        let mut merged = load("a: !aggregate 1\nb: [1]").as_map().unwrap().clone();
        for later in ["a: !aggregate 2", "a: !aggregate 3\nb: [2]"] {
            merged.merge_with(load(later).as_map().unwrap(), MergeStrategy::Aggregate, Lists::Replace);
        }
        assert_eq!(Value::from(merged), yaml::load("{a: [1, 2, 3], b: [2]}").unwrap());
    }
}
