//! Chunks as `state.show_lowstate` shows them.

use natron_model::{Chunk, LowState};
use natron_value::{Map, Value};

/// Whether Salt's own state module of this name reacts to `watch`, whether or not Natron has the module.
pub(super) fn has_mod_watch_in_salt(module: &str) -> bool {
    matches!(module, "at" | "cmd" | "etcd" | "event" | "module" | "mount" | "pkg" | "service" | "test")
}

/// The list that `state.show_lowstate` returns. As in Salt, a `watch` shows as a `require` if the state module has
/// no `mod_watch`; `has_mod_watch` answers that for the modules that Natron has.
pub fn show_chunks(low: LowState, has_mod_watch: &dyn Fn(&str) -> bool) -> Value {
    let show = |Chunk { id, sls, environment, module, function, name, args, .. }: Chunk| {
        let reacts = has_mod_watch_in_salt(&module) || has_mod_watch(&module);
        let own = [("state", Some(module.into())), ("name", Some(name)), ("__sls__", sls.map(Value::from))];
        let own = own.into_iter().chain([("__env__", Some(environment.into())), ("__id__", Some(id.into()))]);
        let mut shown = Map::with_capacity(args.len() + 6);
        for (key, value) in own.filter_map(|(key, value)| Some((key.into(), value?))).chain(args) {
            shown.insert(key, value);
        }
        shown.insert("fun", function);
        if !reacts {
            move_items(&mut shown, "watch", "require");
            move_items(&mut shown, "watch_any", "require_any");
        }
        shown
    };
    low.chunks.into_iter().map(show).collect()
}

fn move_items(chunk: &mut Map, from: &str, to: &str) {
    if let Some(Value::List(moved)) = chunk.remove(from)
        && let Value::List(items) = chunk.get_or_insert_with(to, || Value::List(Vec::new()))
    {
        items.extend(moved);
    }
}
