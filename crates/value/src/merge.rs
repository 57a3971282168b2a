//! Merging one mapping into another.

use std::collections::HashSet;

use crate::{Map, Value};

/// What happens where both sides hold a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lists {
    Replace,
    /// Appends the items that the first list lacks.
    Extend,
}

impl Lists {
    /// From Salt's `merge_lists` flag.
    pub fn extend_if(merge_lists: bool) -> Lists {
        if merge_lists { Lists::Extend } else { Lists::Replace }
    }
}

/// Salt's merging strategies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeStrategy {
    /// `recurse` and `smart`: mappings merge at every depth.
    Recurse,
    /// `none`: despite its name the same, except that lists are never extended.
    RecurseWithoutLists,
    /// A top-level key replaces the earlier one whole.
    Overwrite,
    /// A top-level key that both sides have becomes a list of both values. Other new keys are dropped.
    List,
    /// Only what yamlex has marked `!aggregate` on both sides adds up.
    Aggregate,
}

impl MergeStrategy {
    pub fn from_name(name: &str) -> Result<MergeStrategy, String> {
        match name {
            "smart" | "recurse" => Ok(MergeStrategy::Recurse),
            "none" => Ok(MergeStrategy::RecurseWithoutLists),
            "overwrite" => Ok(MergeStrategy::Overwrite),
            "list" => Ok(MergeStrategy::List),
            "aggregate" => Ok(MergeStrategy::Aggregate),
            _ => Err(format!(
                "the merge strategy '{name}' is not supported; use smart, recurse, overwrite, list or aggregate"
            )),
        }
    }

    /// Like [`MergeStrategy::from_name`], where `smart` goes by the pipeline that the data came from.
    pub fn for_renderer(name: &str, renderer: &str) -> Result<MergeStrategy, String> {
        let is_yamlex = renderer.rsplit('|').next().map(str::trim) == Some("yamlex") || renderer.starts_with("yamlex_");
        MergeStrategy::from_name(if name == "smart" && is_yamlex { "aggregate" } else { name })
    }
}

impl Map {
    /// Merges `other` in at every depth. Where they differ `other` wins, and so does its origin.
    pub fn merge(&mut self, other: &Map, lists: Lists) {
        for (key, new) in other {
            let merged = match (self.get_mut(key).map(std::mem::take), new) {
                (Some(Value::Map(mut old)), Value::Map(new)) => {
                    old.merge(new, lists);
                    Value::Map(old)
                }
                (Some(Value::List(old)), Value::List(new)) if lists == Lists::Extend => {
                    self.extend_list(key, old, new, other);
                    continue;
                }
                _ => new.clone(),
            };
            self.insert_from(other, key, merged);
        }
    }

    /// Sets `key` to `items` and what they lack of `new`, the list in `other`. Each item keeps its origin.
    fn extend_list(&mut self, key: &Value, mut items: Vec<Value>, new: &[Value], other: &Map) {
        let present: HashSet<&Value> = items.iter().collect();
        let missing: Vec<usize> = (0..new.len()).filter(|index| !present.contains(&new[*index])).collect();
        let origins = (0..items.len())
            .map(|index| self.item_origin(key, index).or(other.origin(key)))
            .chain(missing.iter().map(|index| other.item_origin(key, *index)));
        let origins = origins.flatten().cloned().collect();
        items.extend(missing.iter().map(|index| new[*index].clone()));
        match other.origin(key) {
            Some(origin) => self.insert_at(key.clone(), Value::List(items), origin.clone(), origins),
            None => self.insert(key, Value::List(items)),
        };
    }

    pub fn merge_with(&mut self, other: &Map, strategy: MergeStrategy, lists: Lists) {
        match strategy {
            MergeStrategy::Recurse => self.merge(other, lists),
            MergeStrategy::RecurseWithoutLists => self.merge(other, Lists::Replace),
            MergeStrategy::Overwrite => self.update(other),
            MergeStrategy::Aggregate => self.aggregate(other),
            MergeStrategy::List => {
                for (key, old) in self.iter_mut() {
                    if let Some(new) = other.get(key) {
                        *old = Value::List(vec![std::mem::take(old), new.clone()]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Origin, arbitrary, map, yaml};

    fn merged(first: &Map, second: &Map, lists: Lists) -> Map {
        let mut result = first.clone();
        result.merge(second, lists);
        result
    }

    fn assert_is_merge(first: &Map, second: &Map, result: &Map, lists: Lists) {
        let keys = first.keys().chain(second.keys().filter(|key| !first.contains_key(*key)));
        assert!(result.keys().eq(keys), "{first:?} + {second:?} gave {result:?}");
        for (key, value) in result {
            match (first.get(key), second.get(key), value) {
                (Some(Value::Map(a)), Some(Value::Map(b)), Value::Map(c)) => assert_is_merge(a, b, c, lists),
                (Some(Value::List(a)), Some(Value::List(b)), Value::List(c)) if lists == Lists::Extend => {
                    assert!(c.iter().eq(a.iter().chain(b.iter().filter(|item| !a.contains(item)))));
                }
                (a, b, c) => assert_eq!(Some(c), b.or(a)),
            }
        }
    }

    #[test]
    fn merging_loses_no_key_and_lets_the_later_side_win() {
        let mut rng = fastrand::Rng::with_seed(1);
        for lists in [Lists::Replace, Lists::Extend].repeat(500) {
            let first = arbitrary::map(&mut rng, 3);
            let second = arbitrary::map(&mut rng, 3);
            let result = merged(&first, &second, lists);
            assert_is_merge(&first, &second, &result, lists);
            assert_eq!(merged(&result, &second, lists), result);
        }
    }

    #[test]
    fn strategies_differ_below_the_top_level() {
        let with = |name| {
            let mut data = map! { "a" => map! { "l" => vec![1], "x" => 1 } };
            let later = map! { "a" => map! { "l" => vec![2] }, "b" => 2 };
            data.merge_with(&later, MergeStrategy::from_name(name).unwrap(), Lists::Extend);
            format!("{data:?}")
        };
        assert_eq!(with("smart"), "{'a': {'l': [1, 2], 'x': 1}, 'b': 2}");
        assert_eq!(with("none"), "{'a': {'l': [2], 'x': 1}, 'b': 2}");
        assert_eq!(with("overwrite"), "{'a': {'l': [2]}, 'b': 2}");
        assert_eq!(with("list"), "{'a': [{'l': [1], 'x': 1}, {'l': [2]}]}");
    }

    #[test]
    fn items_of_an_extended_list_keep_their_origins() {
        let load = |file: &str, text| {
            yaml::load_located(text, &|line| Origin { file: file.into(), line }).unwrap().as_map().unwrap().clone()
        };
        let result = merged(&load("a", "l:\n- x"), &load("b", "l:\n- x\n- y"), Lists::Extend);
        assert_eq!([0, 1].map(|index| result.item_origin("l", index).unwrap().to_string()), ["a:2", "b:3"]);
    }
}
