//! `sdb.get`, with the two drivers that Salt ships: `env` and `yaml`.

use natron_engine::{Context, Library};
use natron_model::{CallError, CallResult, Secrecy, arguments};
use natron_value::{Lists, Map, MergeStrategy, Value, yaml};

pub fn register(library: &mut Library) {
    library.functions.add(get);
}

arguments! {
    /// Returns the value at `sdb://PROFILE/KEY`. The profile is a mapping in the config or in pillar, with the
    /// `driver` `env`, or `yaml` and a list of `files`.
    #[nature(read_only, returns_secret(Secrecy::Certain))]
    struct Get for "sdb.get" {
        /// The address.
        uri: Value,
        /// Whether anything but an address with a known profile is an error. Otherwise it is returned as it is.
        strict: bool = false,
    }
}

fn get(context: &Context, Get { uri, strict }: Get) -> CallResult<Value> {
    let no_address = |reason: &str| if strict { Err(CallError::arguments(reason)) } else { Ok(uri.clone()) };
    let Some(address) = uri.as_str().and_then(|uri| uri.strip_prefix("sdb://")) else {
        return no_address(r#"SDB uri must start with "sdb://""#);
    };
    let Some((name, key)) = address.split_once('/').filter(|(_, key)| !key.is_empty()) else {
        return no_address("SDB uri must have a profile name as a first part of the uri before the /");
    };
    let profile = match context.minion.opts().remove(name).filter(Value::is_truthy) {
        Some(profile) => profile,
        None => context.minion.pillar()?.remove(name).unwrap_or_default(),
    };
    match profile.get("driver").map(Value::to_string).as_deref() {
        None => no_address(&format!(r#"SDB profile "{name}" wasnt found in the minion configuration"#)),
        Some("env") => Ok(context.host.env(key).into()),
        Some("yaml") => Ok(merged_files(context, &profile)?.lookup(key, ":").cloned().into()),
        Some(other) => Err(CallError::NotAvailable(format!("sdb.get: Natron does not support the driver '{other}'"))),
    }
}

/// As in Salt, a file that does not exist is passed over.
fn merged_files(context: &Context, profile: &Value) -> CallResult<Map> {
    if profile.get("gpg").is_some_and(Value::is_truthy) {
        return Err(CallError::NotAvailable("sdb.get: Natron does not support 'gpg' in a profile".to_owned()));
    }
    let merge_setting = |name| profile.get("merge").and_then(|merge| merge.get(name));
    let strategy = merge_setting("strategy").map_or("smart".to_owned(), Value::to_string);
    let strategy = MergeStrategy::for_renderer(&strategy, "yaml").map_err(CallError::failed)?;
    let lists = Lists::extend_if(merge_setting("merge_lists").is_some_and(Value::is_truthy));
    let mut merged = Map::new();
    for path in profile.get("files").map(Value::one_or_many).unwrap_or_default() {
        let Some(text) = context.host.read_text(path.to_string())? else { continue };
        let data = yaml::load(&text).map_err(|error| CallError::failed(format!("{path}: {error}")))?;
        if let Some(data) = data.as_map() {
            merged.merge_with(data, strategy, lists);
        }
    }
    Ok(merged)
}
