//! The `grains.*` functions that change custom grains, which are kept in the `grains` file beside the config.

use std::fs::File;
use std::path::Path;

use natron_engine::Context;
use natron_host::AtPath;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, Registry, Returned, arguments};
use natron_value::yaml::{self, Sort, Style};
use natron_value::{MAX_DEPTH, Map, Size, Value, map};

/// The most that a minion's grains and config may take together, since the master keeps them in memory.
pub const LARGEST_REPORT: usize = 4 << 20;

/// The largest `grains` file that a minion reads.
pub const LARGEST_FILE: usize = 16 << 20;

/// Fails with the reason if a master would turn away a minion that has these grains and this config.
pub fn check_size(grains: &Map, opts: &Map) -> Result<(), String> {
    const ENVELOPE: usize = 64;
    let size = Size::of_map(grains).bytes + Size::of_map(opts).bytes + ENVELOPE;
    if size <= LARGEST_REPORT {
        return Ok(());
    }
    Err(format!("the grains and the config take {size} bytes, and the limit is {} MiB", LARGEST_REPORT >> 20))
}

pub fn register(registry: &mut Registry<Context>) {
    registry.add(setval).add(setvals).add(set).add(append).add(remove).add(delval).add(delkey);
}

arguments! {
    /// Sets a top-level grain and returns it.
    #[nature(changes_grains, serves_states)]
    struct Setval for "grains.setval" {
        /// The grain.
        key: String,
        /// Its value.
        val: Value,
        /// Whether the value `None` removes the grain.
        destructive: bool = false,
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
    }

    /// Sets several top-level grains and returns them.
    #[nature(changes_grains, serves_states)]
    struct Setvals for "grains.setvals" {
        /// The grains with their values.
        grains: Map,
        /// Whether the value `None` removes a grain.
        destructive: bool = false,
        /// Has no effect: every job gets fresh pillar.
        _refresh_pillar: bool = true,
    }

    /// Sets a grain at any depth, and returns `result`, `comment` and `changes`.
    #[nature(changes_grains, serves_states)]
    struct Set for "grains.set" {
        /// The grain, such as `app:port`.
        key: String,
        /// Its value.
        val: Value = "",
        /// Whether a list or a mapping may replace a value, or be replaced.
        force: bool = false,
        /// Whether the value `None` removes the grain.
        destructive: bool = false,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Adds to a grain that is a list, or makes one.
    #[nature(changes_grains, serves_states)]
    struct Append for "grains.append" {
        /// The grain.
        key: String,
        /// An item, or a list of items.
        val: Value,
        /// Whether to turn a single value into a list.
        convert: bool = false,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Takes an item out of a grain that is a list.
    #[nature(changes_grains, serves_states)]
    struct Remove for "grains.remove" {
        /// The grain.
        key: String,
        /// The item.
        val: Value,
        /// What separates the levels of `key`.
        delimiter: String = ":",
    }

    /// Sets a grain to `None`.
    #[nature(changes_grains)]
    struct Delval for "grains.delval" {
        /// The grain.
        key: String,
        /// Whether to remove it instead.
        destructive: bool = false,
        /// Whether it may be a list or a mapping.
        force: bool = false,
    }

    /// Removes a grain.
    #[nature(changes_grains)]
    struct Delkey for "grains.delkey" {
        /// The grain.
        key: String,
        /// Whether it may be a list or a mapping.
        force: bool = false,
    }
}

fn setval(context: &Context, args: Setval) -> CallResult<Map> {
    save(context, map! { args.key => args.val }, args.destructive)
}

fn setvals(context: &Context, args: Setvals) -> CallResult<Map> {
    save(context, args.grains, args.destructive)
}

fn set(context: &Context, args: Set) -> CallResult {
    let (result, comment, changes) = match args.changes(&context.minion.grains()) {
        Ok(None) => (true, "Grain is already set".to_owned(), Map::new()),
        Ok(Some(changes)) => {
            let change = if args.key.contains(&args.delimiter) { Change::Amends } else { Change::Replaces };
            (true, String::new(), write(context, changes, args.destructive, change)?)
        }
        Err(refusal) => (false, refusal, Map::new()),
    };
    let value = map! { "comment" => comment, "changes" => changes, "result" => result }.into();
    Ok(Returned { value, retcode: i32::from(!result) })
}

fn delval(context: &Context, Delval { key, destructive, force }: Delval) -> CallResult {
    set(context, Set { key, val: Value::Null, force, destructive, delimiter: ":".to_owned() })
}

fn delkey(context: &Context, Delkey { key, force }: Delkey) -> CallResult {
    delval(context, Delval { key, destructive: true, force })
}

fn append(context: &Context, Append { key, val, convert, delimiter }: Append) -> CallResult<Value> {
    let mut items = match context.minion.grains().lookup(&key, &delimiter) {
        None => Vec::new(),
        Some(Value::List(items)) => items.clone(),
        Some(Value::Null) if convert => Vec::new(),
        Some(single) if convert => vec![single.clone()],
        Some(_) => return Ok(format!("The key {key} is not a valid list").into()),
    };
    if items.contains(&val) {
        return Ok(format!("The val {val} was already in the list {key}").into());
    }
    items.extend_from_slice(val.one_or_many());
    save_list(context, key, items, delimiter)
}

fn remove(context: &Context, Remove { key, val, delimiter }: Remove) -> CallResult<Value> {
    let mut items = match context.minion.grains().lookup(&key, &delimiter) {
        None => Vec::new(),
        Some(Value::List(items)) => items.clone(),
        Some(_) => return Ok(format!("The key {key} is not a valid list").into()),
    };
    let Some(position) = items.iter().position(|item| *item == val) else {
        return Ok(format!("The val {val} was not in the list {key}").into());
    };
    items.remove(position);
    save_list(context, key, items, delimiter)
}

fn save_list(context: &Context, key: String, items: Vec<Value>, delimiter: String) -> CallResult<Value> {
    let set = Set { key, val: items.into(), force: false, destructive: false, delimiter };
    let changes = set.nested(&context.minion.grains()).map_err(CallError::failed)?;
    Ok(write(context, changes, false, Change::Amends)?.into())
}

impl Set {
    /// The top-level grain to save, `None` if there is nothing to do, or why the change is refused.
    fn changes(&self, grains: &Map) -> Result<Option<Map>, String> {
        let Set { key, val, .. } = self;
        let refusal = match grains.lookup(key, &self.delimiter) {
            Some(old) if old == val && !self.removes() => return Ok(None),
            Some(old) if !self.force && old.is_collection() => "exists but is a dict or a list",
            Some(old) if !self.force && !old.is_null() && val.is_collection() => {
                "exists and the given value is a dict or a list"
            }
            _ => return self.nested(grains).map(Some),
        };
        Err(format!("The key '{key}' {refusal}. Use 'force=True' to overwrite."))
    }

    fn removes(&self) -> bool {
        self.destructive && self.val.is_null()
    }

    /// Works outwards from the value, putting each level into a copy of the one that holds it.
    fn nested(&self, grains: &Map) -> Result<Map, String> {
        if self.delimiter.is_empty() || self.key.matches(&self.delimiter).count() >= MAX_DEPTH {
            return Err(format!("A grain's key needs a delimiter, and fewer than {MAX_DEPTH} levels."));
        }
        let (mut key, mut value) = (self.key.as_str(), self.val.clone());
        while let Some((outer, name)) = key.rsplit_once(&self.delimiter) {
            value = match grains.lookup(outer, &self.delimiter).cloned().unwrap_or_else(|| Map::new().into()) {
                Value::Map(mut map) => {
                    if self.destructive && value.is_null() {
                        map.remove(name)
                    } else {
                        map.insert(name, value)
                    };
                    map.into()
                }
                Value::List(items) => set_in_list(items, name, value).into(),
                old if self.force || old.as_str() == Some(name) => map! { name => value }.into(),
                old => {
                    return Err(format!(
                        "The key '{outer}' value is '{old}', which is different from the provided key '{name}'. \
                         Use 'force=True' to overwrite."
                    ));
                }
            };
            key = outer;
        }
        Ok(map! { key => value })
    }
}

/// In a list, a key is an item of that name or a key of a mapping among the items.
fn set_in_list(mut items: Vec<Value>, name: &str, value: Value) -> Vec<Value> {
    match items.iter_mut().find(|item| item.as_str() == Some(name) || item.get(name).is_some()) {
        Some(Value::Map(map)) => drop(map.insert(name, value)),
        Some(item) => *item = map! { name => value }.into(),
        None => items.push(map! { name => value }.into()),
    }
    items
}

/// Whether the new value of a top-level grain was made from the old one.
#[derive(PartialEq)]
enum Change {
    Replaces,
    Amends,
}

pub(crate) fn save(context: &Context, changes: Map, destructive: bool) -> CallResult<Map> {
    write(context, changes, destructive, Change::Replaces)
}

fn write(context: &Context, changes: Map, destructive: bool, change: Change) -> CallResult<Map> {
    let opts = context.minion.opts();
    let folder = Path::new(opts.get_str("config_dir").unwrap_or("/etc/salt"));
    let path = folder.join("grains");
    context.host.make_dirs(folder, Attributes::KEEP)?;
    // Jobs run side by side, and one must not undo another's change.
    let lock = File::open(folder).at(folder)?;
    lock.lock().at(folder)?;

    let unreadable =
        |reason| CallError::failed(format!("Unable to read existing grains file {}: {reason}", path.display()));
    let old_text = context.host.read_text(&path)?.unwrap_or_default();
    let mut saved = match yaml::load(&old_text) {
        Ok(Value::Map(saved)) => saved,
        Ok(Value::Null) => Map::new(),
        Ok(other) => return Err(unreadable(format!("it holds {}, not a mapping", other.kind()))),
        Err(error) => return Err(unreadable(error.to_string())),
    };
    let mut grains = context.minion.grains();
    // The new value lacks all that the file has of a grain that the minion left out, as for its size.
    let is_left_out = |key: &&Value| saved.contains_key(*key) && !grains.contains_key(*key);
    if let Some(key) = changes.keys().find(is_left_out).filter(|_| change == Change::Amends) {
        return Err(CallError::failed(format!(
            "The grain '{key}' is in {} but is not loaded. Run saltutil.refresh_grains, or replace it as a whole",
            path.display()
        )));
    }
    let old_size = Size::of_map(&saved);
    for (key, value) in &changes {
        if destructive && value.is_null() {
            saved.remove(key)
        } else {
            saved.insert(key, value)
        };
    }
    let refused = |reason| CallError::failed(format!("The grains were not changed: with this change {reason}"));
    // Grains that are too large already can always be made smaller.
    let grows = Size::of_map(&saved).bytes > old_size.bytes;
    if grows {
        grains.update(&saved);
        check_size(&grains, &opts).map_err(refused)?;
    }
    let text = yaml::dump(&saved.into(), &Style { sort: Sort::All, allow_unicode: true, ..Style::default() });
    if text.len() > LARGEST_FILE.max(old_text.len()) {
        return Err(refused(format!("{} passes the limit of {} MiB", path.display(), LARGEST_FILE >> 20)));
    }
    yaml::load(&text).map_err(|error| refused(format!("{} cannot be read back: {error}", path.display())))?;
    context.host.write_file(&path, text.as_bytes(), Attributes::KEEP)?;
    drop(lock);
    context.minion.reload_custom_grains()?;
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(key: &str, val: impl Into<Value>, destructive: bool) -> String {
        let grains = yaml::load("{app: {port: 80}, roles: [web, {db: 1}], note: text}").unwrap();
        let set = Set { key: key.into(), val: val.into(), force: false, destructive, delimiter: ":".into() };
        set.changes(grains.as_map().unwrap()).map_or_else(|refusal| refusal, |map| Value::from(map).to_string())
    }

    #[test]
    fn sets_keys_inside_mappings_and_lists() {
        assert_eq!(changes("app:tls:on", true, false), "{'app': {'port': 80, 'tls': {'on': True}}}");
        assert_eq!(changes("app:port", 80, false), "None");
        assert_eq!(changes("app:port", (), true), "{'app': {}}");
        assert_eq!(changes("roles:web", 2, false), "{'roles': [{'web': 2}, {'db': 1}]}");
        assert_eq!(changes("roles:db", 2, false), "{'roles': ['web', {'db': 2}]}");
        assert!(changes("note:a", 1, false).starts_with("The key 'note' value is 'text'"));
        assert!(changes("app", 1, false).starts_with("The key 'app' exists but is a dict or a list"));
        assert!(changes(&"a:".repeat(100_000), 1, false).contains("fewer than 128 levels"));
    }
}
