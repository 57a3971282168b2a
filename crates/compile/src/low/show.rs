//! Chunks as `state.show_lowstate` shows them.

use natron_model::{Chunk, LowState};
use natron_value::{Map, Value, map};

/// Whether Salt's own state module of this name reacts to `watch`, whether or not Natron has the module.
pub(super) fn has_mod_watch_in_salt(module: &str) -> bool {
    matches!(module, "at" | "cmd" | "etcd" | "event" | "module" | "mount" | "pkg" | "service" | "test")
}

/// The list that `state.show_lowstate` returns. As in Salt, a `watch` shows as a `require` if the state module has
/// no `mod_watch`; `has_mod_watch` answers that for the modules that Natron has.
pub fn show_chunks(low: &LowState, has_mod_watch: &dyn Fn(&str) -> bool) -> Value {
    let show = |chunk: &Chunk| {
        let mut shown = map! { "state" => &chunk.module, "name" => &chunk.name };
        if let Some(sls) = &chunk.sls {
            shown.insert("__sls__", sls);
        }
        shown.insert("__env__", &chunk.environment);
        shown.insert("__id__", &chunk.id);
        shown.update(&chunk.args);
        shown.insert("fun", &chunk.function);
        if !has_mod_watch_in_salt(&chunk.module) && !has_mod_watch(&chunk.module) {
            move_items(&mut shown, "watch", "require");
            move_items(&mut shown, "watch_any", "require_any");
        }
        shown
    };
    low.chunks.iter().map(show).collect()
}

fn move_items(chunk: &mut Map, from: &str, to: &str) {
    if let Some(Value::List(moved)) = chunk.remove(from)
        && let Value::List(items) = chunk.get_or_insert_with(to, || Value::List(Vec::new()))
    {
        items.extend(moved);
    }
}
