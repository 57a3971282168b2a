//! Comparing two lists of states.

use std::collections::{HashMap, HashSet};

use natron_secrets::{REDACTED, Redactor};
use natron_value::{Map, Value, map};

use super::desired::State;
use super::{ArgumentChange, Change, StateChange};
use crate::answers::has_private_key;

/// The arguments that can hold a file's content, which `show_changes: false` is meant to hide.
const CONTENT_ARGUMENTS: [&str; 8] =
    ["context", "defaults", "contents", "dataset", "content", "text", "repl", "pattern"];

/// What is removed comes first, and the rest in the order of the new run.
pub fn compare(old: &[State], new: &[State], redactor: &Redactor) -> Vec<StateChange> {
    let describe = |change, state: &State, arguments| StateChange {
        change,
        id: redactor.text(&state.id),
        function: state.function.clone(),
        name: redactor.text(&state.name),
        place: state.place.clone(),
        arguments,
        after: None,
    };
    let partners = pair(old, new);
    let kept: Vec<usize> = partners.iter().flatten().copied().collect();
    let in_order = longest_rising(&kept);
    let kept = kept.into_iter().collect::<HashSet<_>>();
    let removed = old.iter().enumerate().filter(|(position, _)| !kept.contains(position));
    let mut changes: Vec<_> = removed.map(|(_, state)| describe(Change::Removed, state, Vec::new())).collect();
    for (position, (state, partner)) in new.iter().zip(partners).enumerate() {
        let arguments = arguments(partner.map(|partner| &old[partner]), state, redactor);
        match partner {
            None => changes.push(describe(Change::Added, state, arguments)),
            Some(_) if !arguments.is_empty() => changes.push(describe(Change::Changed, state, arguments)),
            Some(_) => {}
        }
        if partner.is_some_and(|partner| !in_order.contains(&partner)) {
            let after = position.checked_sub(1).map(|before| redactor.text(&new[before].id));
            changes.push(StateChange { after, ..describe(Change::Reordered, state, Vec::new()) });
        }
    }
    changes
}

/// For each new state, the position of the old one that it continues. That has the same ID and module, and the
/// same name too where `names` gives one ID several chunks.
fn pair(old: &[State], new: &[State]) -> Vec<Option<usize>> {
    let mut counts: HashMap<(&str, &str), [usize; 2]> = HashMap::new();
    for (side, states) in [old, new].into_iter().enumerate() {
        states.iter().for_each(|state| counts.entry((&state.module, &state.id)).or_default()[side] += 1);
    }
    let key = |state: &State| {
        let is_alone = counts[&(state.module.as_str(), state.id.as_str())] == [1, 1];
        (state.module.clone(), state.id.clone(), (!is_alone).then(|| state.name.clone()))
    };
    let mut unpaired: HashMap<_, Vec<usize>> = HashMap::new();
    old.iter().enumerate().rev().for_each(|(position, state)| unpaired.entry(key(state)).or_default().push(position));
    new.iter().map(|state| unpaired.get_mut(&key(state))?.pop()).collect()
}

/// The most numbers that are already in order. The others are the fewest moves that explain the list.
fn longest_rising(numbers: &[usize]) -> HashSet<usize> {
    // `ends[n]` is the position of the smallest number that ends a run of n + 1.
    let mut ends = Vec::<usize>::new();
    let mut before = Vec::with_capacity(numbers.len());
    for (position, number) in numbers.iter().enumerate() {
        let length = ends.partition_point(|end| numbers[*end] < *number);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = position,
            None => ends.push(position),
        }
    }
    std::iter::successors(ends.last().copied(), |position| before[*position]).map(|at| numbers[at]).collect()
}

fn arguments(old: Option<&State>, new: &State, redactor: &Redactor) -> Vec<ArgumentChange> {
    let mut changes = Vec::new();
    if let Some(old) = old {
        for (argument, old, new) in [("function", &old.function, &new.function), ("name", &old.name, &new.name)] {
            compare_values(argument.to_owned(), Some(&old.into()), Some(&new.into()), &mut changes);
        }
    }
    compare_maps("", old.map_or(&Map::new(), |old| &old.args), &new.args, &mut changes);
    let is_private = new.is_private || old.is_some_and(|old| old.is_private);
    for ArgumentChange { argument, old, new } in &mut changes {
        let is_hidden = is_private && argument.split(':').next().is_some_and(|top| CONTENT_ARGUMENTS.contains(&top));
        // Together, so that the new value can tell where the old one has a secret.
        let shown = redactor.map(&map! { "old" => old.clone(), "new" => new.clone() });
        for (side, value) in [("old", old), ("new", new)] {
            let Some(value) = value else { continue };
            let hides = is_hidden || has_private_key(&value.to_string());
            *value = shown.get(side).filter(|_| !hides).cloned().unwrap_or_else(|| REDACTED.into());
        }
        *argument = redactor.text(argument);
    }
    changes
}

fn compare_maps(prefix: &str, old: &Map, new: &Map, changes: &mut Vec<ArgumentChange>) {
    for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
        compare_values(format!("{prefix}{key}"), old.get(key), new.get(key), changes);
    }
}

fn compare_values(argument: String, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<ArgumentChange>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Map(old)), Some(Value::Map(new))) => compare_maps(&format!("{argument}:"), old, new, changes),
        _ => changes.push(ArgumentChange { argument, old: old.cloned(), new: new.cloned() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moved_state_is_one_move() {
        assert_eq!(longest_rising(&[1, 2, 3, 0]), HashSet::from([1, 2, 3]));
        assert_eq!(longest_rising(&[0, 4, 1, 2, 3, 5]), HashSet::from([0, 1, 2, 3, 5]));
        assert_eq!(longest_rising(&[]), HashSet::new());
    }
}
