//! The `grains` file, and the limits on its size.

use std::fs::File;
use std::path::Path;

use natron_engine::Context;
use natron_host::AtPath;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult};
use natron_value::yaml::{self, Sort, Style};
use natron_value::{Map, Size, Value};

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

/// Saves top-level grains, and gives them back. With `destructive`, the value `None` removes one.
pub fn replace_grains(context: &Context, changes: Map, destructive: bool) -> CallResult<Map> {
    write(context, changes, destructive, Derivation::Fresh)
}

/// Like [`replace_grains`], for values that were made from the old ones.
pub fn amend_grains(context: &Context, changes: Map, destructive: bool) -> CallResult<Map> {
    write(context, changes, destructive, Derivation::FromOldValue)
}

#[derive(PartialEq)]
enum Derivation {
    Fresh,
    FromOldValue,
}

fn write(context: &Context, changes: Map, destructive: bool, derivation: Derivation) -> CallResult<Map> {
    let opts = context.minion.opts();
    let folder = Path::new(opts.get_str("config_dir").unwrap_or("/etc/salt"));
    let path = folder.join("grains");
    context.host.make_dirs(folder, Attributes::KEEP)?;
    // Jobs run side by side, and one must not undo another's change.
    let lock = File::open(folder).at(folder)?;
    lock.lock().at(folder)?;

    let old_text = context.host.read_text(&path)?.unwrap_or_default();
    let mut saved = parse(&old_text).map_err(|reason| {
        CallError::failed(format!("Unable to read existing grains file {}: {reason}", path.display()))
    })?;
    let mut grains = context.minion.grains();
    // The minion may have left a grain out, as for its size. Amending that one would lose what the file has of it.
    let is_left_out = |key: &&Value| saved.contains_key(*key) && !grains.contains_key(*key);
    if derivation == Derivation::FromOldValue
        && let Some(key) = changes.keys().find(is_left_out)
    {
        return Err(CallError::failed(format!(
            "The grain '{key}' is in {} but is not loaded. Run saltutil.refresh_grains, or replace it as a whole",
            path.display()
        )));
    }
    let old_size = Size::of_map(&saved);
    for (key, value) in &changes {
        if destructive && value.is_null() {
            saved.remove(key);
        } else {
            saved.insert(key, value);
        }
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

fn parse(text: &str) -> Result<Map, String> {
    match yaml::load(text) {
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(other) => Err(format!("it holds {}, not a mapping", other.kind())),
        Err(error) => Err(error.to_string()),
    }
}
