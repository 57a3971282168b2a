//! Looking a setting up in the configuration, the grains and the pillar together.

use natron_model::{Call, CallResult, Registry, Scope, arguments, glob};
use natron_value::{Lists, Map, MergeStrategy, Value, map};

use super::Context;
use super::pillar::is_set;

arguments! {
    /// Returns a setting from the first place that has it: the configuration, the grains, the pillar, then the
    /// pillar's `master` key.
    #[nature(read_only, reads_pillar, has_lookup_default)]
    struct Get for "config.get" {
        /// A key, or a path such as `app:port`.
        key: String,
        /// What to return if no place has it.
        default: Value = "",
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// `recurse` or `overwrite`, to merge all the places first. The `omit_` arguments then have no effect.
        merge: Option<String>,
        /// Whether to skip the configuration.
        omit_opts: bool = false,
        /// Whether to skip the pillar.
        omit_pillar: bool = false,
        /// Whether to skip the pillar's `master` key.
        omit_master: bool = false,
        /// Whether to skip the grains.
        omit_grains: bool = false,
    }

    /// Returns a top-level setting, searching as `config.get` does.
    #[nature(read_only, reads_pillar, is_plumbing)]
    struct Setting for "config.option" {
        /// The setting's name.
        value: String,
        /// What to return if no place has it. It defaults to empty text.
        default: Option<Value>,
        /// Whether to skip the configuration.
        omit_opts: bool = false,
        /// Whether to skip the grains.
        omit_grains: bool = false,
        /// Whether to skip the pillar.
        omit_pillar: bool = false,
        /// Whether to skip the pillar's `master` key.
        omit_master: bool = false,
        /// Whether to consult only the built-in defaults.
        omit_all: bool = false,
        /// Whether the name is a glob. The result is then a mapping of all settings that match.
        wildcard: bool = false,
    }

    /// Returns a top-level setting, joining the lists or mappings that the configuration and the pillar hold for it.
    #[nature(read_only, reads_pillar)]
    struct Merge for "config.merge" {
        /// The setting's name.
        value: String,
        /// What to return if no place has it.
        default: Value = "",
        /// Whether to skip the configuration.
        omit_opts: bool = false,
        /// Whether to skip the pillar's `master` key.
        omit_master: bool = false,
        /// Whether to skip the pillar.
        omit_pillar: bool = false,
    }

    /// Returns the minion's configuration.
    #[nature(read_only, reads_pillar)]
    struct Items for "config.items" {}

    /// Returns the settings whose names start with a prefix and a dot.
    #[nature(read_only, reads_pillar)]
    struct DotVals for "config.dot_vals" {
        /// The prefix, such as `mysql`.
        value: String,
    }

    /// Returns the backup mode in force.
    #[nature(read_only, reads_pillar)]
    struct BackupMode for "config.backup_mode" {
        /// A mode that overrides the `backup_mode` setting.
        backup: String = "",
    }

    /// Writes a file mode as four digits.
    #[nature(read_only, reads_pillar)]
    struct ManageMode for "config.manage_mode" {
        /// A mode such as `644`.
        mode: Option<String>,
    }
}

/// Where settings are looked for.
#[derive(Clone, Copy)]
enum SettingsSource {
    Facts(Scope),
    Master,
    Defaults,
}

/// The places that are not omitted, the one that wins first.
fn places([opts, grains, pillar, master]: [bool; 4]) -> impl DoubleEndedIterator<Item = SettingsSource> {
    let facts = [Scope::Opts, Scope::Grains, Scope::Pillar].map(SettingsSource::Facts);
    let all = [(opts, facts[0]), (grains, facts[1]), (pillar, facts[2]), (master, SettingsSource::Master)];
    all.into_iter().filter(|(omitted, _)| !omitted).map(|(_, place)| place).chain([SettingsSource::Defaults])
}

impl SettingsSource {
    fn all(self, inputs: &Context) -> Map {
        match self {
            SettingsSource::Facts(scope) => inputs.all(scope),
            SettingsSource::Master => {
                inputs.get(Scope::Pillar, "master").and_then(|it| it.as_map().cloned()).unwrap_or_default()
            }
            SettingsSource::Defaults => map! { "hosts.file" => "/etc/hosts", "aliases.file" => "/etc/aliases" },
        }
    }

    fn get(self, inputs: &Context, key: &str) -> Option<Value> {
        if let SettingsSource::Facts(scope) = self {
            inputs.get(scope, key)
        } else {
            self.all(inputs).step(key).cloned()
        }
    }

    fn lookup(self, inputs: &Context, path: &str, delimiter: &str) -> Option<Value> {
        match self {
            SettingsSource::Facts(scope) => inputs.lookup(scope, path, delimiter),
            _ => self.all(inputs).lookup(path, delimiter).cloned(),
        }
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(get)
        .add(setting)
        .add(merge)
        .add(|inputs, _: Items| Ok(inputs.all(Scope::Opts)))
        .add(|inputs, DotVals { value }| {
            let prefix = format!("{value}.");
            Ok(gather(inputs, [SettingsSource::Master, SettingsSource::Facts(Scope::Opts)], |name| {
                name.starts_with(&prefix)
            }))
        })
        .add(|inputs, BackupMode { backup }| {
            let configured = || places([false; 4]).find_map(|place| place.get(inputs, "backup_mode"));
            Ok(backup.is_empty().then(configured).flatten().unwrap_or(backup.into()))
        })
        .add(|_, ManageMode { mode }| {
            Ok(mode.map(|mode| {
                format!("{:0>4}", mode.replace("0o", "0").trim_matches(['"', '\'']).trim_start_matches('0'))
            }))
        });
}

fn get(inputs: &Context, get: Get) -> CallResult<Value> {
    let found = match &get.merge {
        Some(strategy) => merged_lookup(inputs, &get.key, &get.delimiter, strategy),
        None => places([get.omit_opts, get.omit_grains, get.omit_pillar, get.omit_master])
            .find_map(|place| place.lookup(inputs, &get.key, &get.delimiter)),
    };
    match found {
        // Handing back the address in place of the secret that it stands for would go unnoticed.
        Some(Value::Str(uri)) if is_sdb_address(inputs, &uri) => inputs.call_host(Call::new("sdb.get").arg(uri)),
        found => Ok(found.unwrap_or(get.default)),
    }
}

fn is_sdb_address(inputs: &Context, text: &str) -> bool {
    let has_driver = |scope, profile| inputs.get(scope, profile).is_some_and(|profile| profile.get("driver").is_some());
    let profile = text.strip_prefix("sdb://").and_then(|rest| rest.split_once('/'));
    profile.is_some_and(|(profile, _)| has_driver(Scope::Opts, profile) || has_driver(Scope::Pillar, profile))
}

/// Only the top-level key that the path starts with needs merging.
fn merged_lookup(inputs: &Context, path: &str, delimiter: &str, strategy: &str) -> Option<Value> {
    let strategy = if strategy == "overwrite" { MergeStrategy::Overwrite } else { MergeStrategy::Recurse };
    let lists = Lists::extend_if(is_set(inputs, "pillar_merge_lists"));
    let key = path.split(delimiter).next()?;
    let mut merged = Map::new();
    for value in places([false; 4]).rev().filter_map(|place| place.get(inputs, key)) {
        merged.merge_with(&map! { key => value }, strategy, lists);
    }
    merged.lookup(path, delimiter).cloned()
}

fn setting(inputs: &Context, setting: Setting) -> CallResult<Value> {
    let omitted = [setting.omit_opts, setting.omit_grains, setting.omit_pillar, setting.omit_master];
    let mut places = places(omitted.map(|omit| omit || setting.omit_all));
    if !setting.wildcard {
        let found = places.find_map(|place| place.get(inputs, &setting.value));
        return Ok(found.or(setting.default).unwrap_or("".into()));
    }
    let found = gather(inputs, places.rev(), |name| glob::matches(&setting.value, name));
    Ok(setting.default.filter(|_| found.is_empty()).unwrap_or(found.into()))
}

/// The wanted settings of some places, of which the last wins.
fn gather(inputs: &Context, places: impl IntoIterator<Item = SettingsSource>, is_wanted: impl Fn(&str) -> bool) -> Map {
    let settings = places.into_iter().flat_map(|place| place.all(inputs));
    settings.filter(|(name, _)| name.as_str().is_some_and(&is_wanted)).collect()
}

fn merge(inputs: &Context, merge: Merge) -> CallResult<Value> {
    let order = [
        (merge.omit_opts, SettingsSource::Facts(Scope::Opts)),
        (merge.omit_master, SettingsSource::Master),
        (merge.omit_pillar, SettingsSource::Facts(Scope::Pillar)),
        (false, SettingsSource::Defaults),
    ];
    let values = order.iter().filter(|(omitted, _)| !omitted).filter_map(|(_, place)| place.get(inputs, &merge.value));
    let joined = values.filter(|value| !value.is_null()).reduce(|earlier, later| match (earlier, later) {
        (Value::List(earlier), Value::List(later)) => Value::List([earlier, later].concat()),
        (Value::Map(earlier), Value::Map(mut later)) => {
            later.update(&earlier);
            later.into()
        }
        (earlier, _) => earlier,
    });
    Ok(joined.unwrap_or(merge.default))
}
