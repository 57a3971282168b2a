//! Filters on lists. Where Salt gives a set in no particular order, these give a list in order of appearance.

use std::cmp::Ordering;

use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value};

use super::compare::{Members, as_number, order};
use super::{Context, Items};
use crate::functions::hashutil::Data;
use crate::functions::random::sample;

arguments! {
    struct IsList for "is_list" { value: Value }
    struct IsIter for "is_iter" { thing: Value }
    struct Unique for "unique" { values: Items }
    struct Min for "min" { obj: Items }
    struct Max for "max" { obj: Items }
    struct Average for "avg" { lst: Value }
    struct Union for "union" { lst1: Items, lst2: Items }
    struct Intersect for "intersect" { lst1: Items, lst2: Items }
    struct Difference for "difference" { lst1: Items, lst2: Items }
    struct SymmetricDifference for "symmetric_difference" { lst1: Items, lst2: Items }
    struct CompareLists for "compare_lists" { old: Items, new: Items }
    struct ExactlyTrue for "exactly_n_true" | "exactly_one_true" { iterable: Items, amount: usize = 1 }
    struct SubstringInList for "substring_in_list" { string_to_search_for: String, list_to_search: Items }
    struct SortedIgnoringCase for "sorted_ignorecase" { to_sort: Items }
    struct Flatten for "flatten" { data: Items, levels: Option<i64>, preserve_nulls: bool = false }
    struct Sample for "random_sample" { value: Items, size: usize, seed: Option<Data> }
    struct Shuffle for "random_shuffle" { value: Items, seed: Option<Data> }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, IsList { value }| Ok(value.as_list().is_some()))
        .add(|_, IsIter { thing }| Ok(thing.is_collection() || matches!(thing, Value::Bytes(_))))
        .add(|_, Unique { values }| Ok(unique(&values.0)))
        .add(|_, Min { obj }| extreme(obj, Ordering::Less))
        .add(|_, Max { obj }| extreme(obj, Ordering::Greater))
        .add(average)
        .add(|_, Union { lst1, lst2 }| Ok(unique(lst1.0.iter().chain(&lst2.0))))
        .add(|_, Intersect { lst1, lst2 }| {
            let others = Members::of(&lst2.0);
            Ok(unique(lst1.0.iter().filter(|item| others.contains(item))))
        })
        .add(|_, Difference { lst1, lst2 }| Ok(unique(without(&lst1, &lst2))))
        .add(|_, SymmetricDifference { lst1, lst2 }| Ok(unique(without(&lst1, &lst2).chain(without(&lst2, &lst1)))))
        .add(|_, CompareLists { old, new }| {
            let sides: [(_, Value); 2] =
                [("new", without(&new, &old).collect()), ("old", without(&old, &new).collect())];
            Ok(sides.into_iter().filter(|(_, items)| items.is_truthy()).collect::<Map>())
        })
        .add(|_, ExactlyTrue { iterable, amount }| Ok(iterable.0.iter().filter(|it| it.is_truthy()).count() == amount))
        .add(|_, SubstringInList { string_to_search_for: wanted, list_to_search }| {
            Ok(list_to_search.0.iter().filter_map(Value::as_str).any(|text| text.contains(&wanted)))
        })
        .add(|_, SortedIgnoringCase { mut to_sort }| {
            to_sort.0.sort_by_cached_key(|item| item.to_string().to_lowercase());
            Ok(to_sort.0)
        })
        .add(|_, Flatten { data, levels, preserve_nulls }| {
            let mut flat = Vec::new();
            flatten(data.0, levels.unwrap_or(i64::MAX), preserve_nulls, &mut flat);
            Ok(flat)
        })
        .add(|inputs, Sample { value, size, seed }| sample(inputs, value.0, Some(size), seed))
        .add(|inputs, Shuffle { value, seed }| sample(inputs, value.0, None, seed));
}

fn unique<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut seen = Members::default();
    items.into_iter().filter(|item| seen.insert(item)).collect()
}

fn without<'a>(items: &'a Items, unwanted: &Items) -> impl Iterator<Item = &'a Value> {
    let unwanted = Members::of(&unwanted.0);
    items.0.iter().filter(move |item| !unwanted.contains(item))
}

fn extreme(items: Items, wins: Ordering) -> CallResult<Value> {
    let mut items = items.0.into_iter();
    let first = items.next().ok_or_else(|| CallError::failed("an empty list has no least or greatest item"))?;
    items.try_fold(first, |best, item| Ok(if order(&item, &best)? == wins { item } else { best }))
}

fn average(_: &Context, Average { lst }: Average) -> CallResult<f64> {
    let items = lst.one_or_many();
    let sum = items.iter().map(as_number).sum::<Option<f64>>().or_else(|| lst.as_str()?.trim().parse().ok());
    let sum = sum.filter(|_| !items.is_empty()).ok_or_else(|| CallError::failed("avg needs one number or more"))?;
    Ok(sum / items.len() as f64)
}

fn flatten(items: Vec<Value>, levels: i64, preserve_nulls: bool, flat: &mut Vec<Value>) {
    for item in items {
        match item {
            _ if !preserve_nulls && (item.is_null() || matches!(item.as_str(), Some("None" | "null"))) => {}
            Value::List(inner) if levels > 0 => flatten(inner, levels - 1, preserve_nulls, flat),
            Value::Map(map) if levels > 0 => flatten(map.keys().cloned().collect(), levels - 1, preserve_nulls, flat),
            other => flat.push(other),
        }
    }
}
