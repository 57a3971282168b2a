//! The filters that Salt takes from Python's `itertools`.

use natron_model::{CallResult, Registry, Rest, arguments};
use natron_value::Value;

use super::{Context, Items};
use crate::functions::check_size;

arguments! {
    struct Zip for "zip" { lists: Rest<Items> }
    struct ZipLongest for "zip_longest" { lists: Rest<Items>, fillvalue: Value = () }
    struct Compress for "compress" { data: Items, selectors: Items }
    struct Product for "product" { lists: Rest<Items>, repeat: usize = 1 }
    struct Permutations for "permutations" { iterable: Items, r: Option<usize> }
    struct Combinations for "combinations" { iterable: Items, r: usize }
    struct Multisets for "combinations_with_replacement" { iterable: Items, r: usize }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Zip { lists }| Ok(rows(&lists.0, lists.0.iter().map(|list| list.0.len()).min(), &Value::Null)))
        .add(|_, ZipLongest { lists, fillvalue }| {
            Ok(rows(&lists.0, lists.0.iter().map(|list| list.0.len()).max(), &fillvalue))
        })
        .add(|_, Compress { data, selectors }| {
            Ok(data
                .0
                .iter()
                .zip(selectors.0)
                .filter(|(_, keep)| keep.is_truthy())
                .map(|(item, _)| item)
                .collect::<Value>())
        })
        .add(|_, Product { lists: Rest(lists), repeat }| {
            let pool = |place: usize| lists[place % lists.len()].0.as_slice();
            tuples(lists.len().saturating_mul(repeat), pool, |before| (0..pool(before.len()).len()).collect())
        })
        .add(|_, Permutations { iterable: Items(items), r }| {
            let length = r.unwrap_or(items.len());
            let choices = if length > items.len() { 0 } else { items.len() };
            tuples(length, |_| &items, |before| (0..choices).filter(|index| !before.contains(index)).collect())
        })
        .add(|_, Combinations { iterable: Items(items), r }| {
            // Each choice leaves enough items for the places after it.
            let end = |place: usize| (items.len() + place + 1).saturating_sub(r);
            tuples(r, |_| &items, |before| (before.last().map_or(0, |last| last + 1)..end(before.len())).collect())
        })
        .add(|_, Multisets { iterable: Items(items), r }| {
            tuples(r, |_| &items, |before| (before.last().copied().unwrap_or(0)..items.len()).collect())
        });
}

fn rows(lists: &[Items], count: Option<usize>, filler: &Value) -> Value {
    let row = |index| lists.iter().map(|list| list.0.get(index).unwrap_or(filler)).collect::<Value>();
    (0..count.unwrap_or(0)).map(row).collect()
}

/// Every tuple of `length` items, in order. `pool` gives the items for a place, and `choices` those of its indexes
/// that may follow the ones before.
fn tuples<'a>(
    length: usize,
    pool: impl Fn(usize) -> &'a [Value],
    choices: impl Fn(&[usize]) -> Vec<usize>,
) -> CallResult<Value> {
    let mut prefixes = vec![Vec::new()];
    for _ in 0..check_size(length, "items")? {
        let mut longer = Vec::new();
        for mut prefix in prefixes {
            let mut choices = choices(&prefix);
            check_size((longer.len() + choices.len()).saturating_mul(length), "items")?;
            let Some(last) = choices.pop() else { continue };
            longer.extend(choices.into_iter().map(|choice| [prefix.as_slice(), &[choice]].concat()));
            prefix.push(last);
            longer.push(prefix);
        }
        prefixes = longer;
    }
    let tuple =
        |indexes: Vec<usize>| indexes.iter().enumerate().map(|(place, at)| &pool(place)[*at]).collect::<Value>();
    Ok(prefixes.into_iter().map(tuple).collect())
}
