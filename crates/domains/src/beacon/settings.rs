//! Comparing and switching a beacon's list of settings.

use natron_value::{Map, Value, map};

/// Whether two lists mean the same, whatever the order of their settings.
pub fn is_same_entry(one: &Value, other: &Value) -> bool {
    let meaning = |entry: &Value| {
        let mut settings = map! { "enabled" => true };
        for item in entry.as_list()? {
            settings.update(item.as_map()?);
        }
        Some(settings)
    };
    one == other || meaning(one).is_some_and(|settings| Some(settings) == meaning(other))
}

/// The list with its `enabled` set.
pub fn switched(entry: &Value, enabled: bool) -> Value {
    let mut items = entry.one_or_many().to_vec();
    items.iter_mut().filter_map(Value::as_map_mut).for_each(|settings| _ = settings.remove("enabled"));
    items.retain(|item| !item.as_map().is_some_and(Map::is_empty));
    items.push(map! { "enabled" => enabled }.into());
    items.into()
}
