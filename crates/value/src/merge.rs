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
    /// `recurse`, `smart` and `none`: mappings merge at every depth.
    Recurse,
    /// A top-level key replaces the earlier one whole.
    Overwrite,
    /// A top-level key that both sides have becomes a list of both values. Other new keys are dropped.
    List,
}

impl MergeStrategy {
    pub fn from_name(name: &str) -> Result<MergeStrategy, String> {
        match name {
            "smart" | "recurse" | "none" => Ok(MergeStrategy::Recurse),
            "overwrite" => Ok(MergeStrategy::Overwrite),
            "list" => Ok(MergeStrategy::List),
            _ => Err(format!("the merge strategy '{name}' is not supported; use smart, recurse, overwrite or list")),
        }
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
                (Some(Value::List(mut old)), Value::List(new)) if lists == Lists::Extend => {
                    let present: HashSet<&Value> = old.iter().collect();
                    let missing: Vec<Value> = new.iter().filter(|item| !present.contains(item)).cloned().collect();
                    old.extend(missing);
                    Value::List(old)
                }
                _ => new.clone(),
            };
            self.insert_from(other, key, merged);
        }
    }

    pub fn merge_with(&mut self, other: &Map, strategy: MergeStrategy, lists: Lists) {
        match strategy {
            MergeStrategy::Recurse => self.merge(other, lists),
            MergeStrategy::Overwrite => self.update(other),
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
