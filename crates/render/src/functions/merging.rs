//! Merging mappings. Where Salt changes an argument in place, the template engine writes the result back.

use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Lists, Map, MergeStrategy, Value};

use super::Context;

arguments! {
    /// Merges one mapping into another, in place, and returns it.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct Update for "slsutil.update" {
        /// The mapping to change.
        dest: Map,
        /// The mapping whose values win.
        upd: Map,
        /// Whether to merge nested mappings rather than replace them.
        recursive_update: bool = true,
        /// Whether to join lists rather than replace them.
        merge_lists: bool = false,
    }

    /// Returns the merge of two mappings.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct Merge for "slsutil.merge" {
        /// The first mapping.
        obj_a: Map,
        /// The mapping whose values win.
        obj_b: Map,
        /// `smart`, `recurse`, `overwrite` or `list`.
        strategy: String = "smart",
        /// The renderer that the data came from. With `yamlex`, `smart` means `aggregate`.
        renderer: String = "yaml",
        /// Whether to join lists rather than replace them.
        merge_lists: bool = false,
    }

    /// Returns the merge of a list of mappings.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct MergeAll for "slsutil.merge_all" {
        /// The mappings. Later values win.
        lst: Vec<Map>,
        /// `smart`, `recurse`, `overwrite` or `list`.
        strategy: String = "smart",
        /// The renderer that the data came from. With `yamlex`, `smart` means `aggregate`.
        renderer: String = "yaml",
        /// Whether to join lists rather than replace them.
        merge_lists: bool = false,
    }

    /// Merges one mapping into another at every depth, and returns the result.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct DefaultsMerge for "defaults.merge" {
        /// The mapping to merge into.
        dest: Value,
        /// The mapping whose values win.
        src: Value,
        /// Whether to join lists rather than replace them.
        merge_lists: bool = false,
        /// Whether to change `dest` itself.
        in_place: bool = true,
        /// Whether `None` counts as an empty mapping.
        convert_none: bool = true,
    }

    /// Lays the same defaults under each value of a mapping, and returns the result.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct DefaultsUpdate for "defaults.update" {
        /// A mapping of mappings.
        dest: Value,
        /// The defaults.
        defaults: Value,
        /// Whether to join lists rather than replace them.
        merge_lists: bool = true,
        /// Whether to change `dest` itself.
        in_place: bool = true,
        /// Whether `None` counts as an empty mapping.
        convert_none: bool = true,
    }

    /// Returns a copy that shares nothing with the original.
    #[nature(read_only, reads_pillar, carries_undefined)]
    struct DeepCopy for "defaults.deepcopy" {
        /// The value to copy.
        source: Value,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Update { mut dest, upd, recursive_update, merge_lists }| {
            let strategy = if recursive_update { MergeStrategy::Recurse } else { MergeStrategy::Overwrite };
            dest.merge_with(&upd, strategy, Lists::extend_if(merge_lists));
            Ok(dest)
        })
        .add(|_, merge: Merge| {
            merge_all(merge.obj_a, &[merge.obj_b], &merge.strategy, &merge.renderer, merge.merge_lists)
        })
        .add(|_, all: MergeAll| merge_all(Map::new(), &all.lst, &all.strategy, &all.renderer, all.merge_lists))
        .add(|_, merge: DefaultsMerge| {
            let dest = mapping(merge.dest, "defaults.merge: 'dest'", merge.convert_none && !merge.in_place)?;
            Ok(merged(dest, &mapping(merge.src, "defaults.merge: 'src'", merge.convert_none)?, merge.merge_lists))
        })
        .add(defaults_update)
        .add(|_, copy: DeepCopy| Ok(copy.source));
}

pub fn merged(mut under: Map, over: &Map, merge_lists: bool) -> Map {
    under.merge(over, Lists::extend_if(merge_lists));
    under
}

fn merge_all(mut first: Map, others: &[Map], strategy: &str, renderer: &str, merge_lists: bool) -> CallResult<Map> {
    let extends_lists = merge_lists && strategy != "none";
    let strategy = MergeStrategy::for_renderer(strategy, renderer).map_err(CallError::Arguments)?;
    for other in others {
        first.merge_with(other, strategy, Lists::extend_if(extends_lists));
    }
    Ok(first)
}

fn defaults_update(_: &Context, update: DefaultsUpdate) -> CallResult<Map> {
    let mut nodes = mapping(update.dest, "defaults.update: 'dest'", update.convert_none && !update.in_place)?;
    let defaults = mapping(update.defaults, "defaults.update: 'defaults'", update.convert_none)?;
    for (name, node) in nodes.iter_mut() {
        let own =
            mapping(std::mem::take(node), &format!("defaults.update: the value of '{name}'"), update.convert_none)?;
        *node = merged(defaults.clone(), &own, update.merge_lists).into();
    }
    Ok(nodes)
}

fn mapping(value: Value, what: &str, allows_none: bool) -> CallResult<Map> {
    match value {
        Value::Map(map) => Ok(map),
        Value::Null if allows_none => Ok(Map::new()),
        other => Err(CallError::arguments(format!("{what} must be a mapping, not {}", other.kind()))),
    }
}
