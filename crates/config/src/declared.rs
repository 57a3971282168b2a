//! The settings that other parts read from `opts`. They are checked here, where an error can have a place.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany};
use natron_value::{Map, MergeStrategy, Value};

use crate::reader::Reader;
use crate::{Role, keys};

/// For each module, the names of Salt's implementations that Natron's own stands for.
const PROVIDERS: [(&str, &[&str]); 8] = [
    ("cmd", &["cmdmod"]),
    ("group", &["groupadd"]),
    ("locale", &["localemod"]),
    ("pkg", &["apt", "aptpkg", "dnf", "yumpkg"]),
    ("service", &["systemd", "systemd_service"]),
    ("shadow", &["linux_shadow"]),
    ("sysctl", &["linux_sysctl"]),
    ("user", &["useradd"]),
];

pub(crate) fn for_both(reader: &mut Reader, role: Role) {
    for (key, default) in [
        ("state_auto_order", true),
        ("failhard", false),
        ("pillar_grain_matching", true),
        ("pillar_merge_lists", false),
        ("pillar_includes_override_sls", false),
        ("pillarenv_from_saltenv", false),
        ("jinja_trim_blocks", false),
        ("jinja_lstrip_blocks", false),
    ] {
        reader.switch(key, default);
    }
    for key in ["allow_undefined", "pillar_raise_on_missing"] {
        reader.optional_switch(key);
    }
    for (key, default) in [
        ("renderer", "jinja|yaml"),
        ("state_top", "top.sls"),
        ("default_top", "base"),
        ("top_file_merging_strategy", "merge"),
        ("pillar_source_merging_strategy", "smart"),
    ] {
        reader.or(key, default.to_owned());
    }
    // Only for templates.
    reader.opts.get_or_insert_with("hash_type", || "sha256".into());
    reader.parsed("pillar_source_merging_strategy", |name| {
        MergeStrategy::from_name(&name.to_string()).map_err(|reason| format!("is wrong: {reason}"))
    });
    for key in ["saltenv", "pillarenv", "state_top_saltenv"] {
        reader.provide(key, Value::Null);
        reader.optional::<String>(key);
    }
    reader.or("env_order", Vec::<String>::new());
    reader.or("jinja_env", Map::new());
    reader.or("jinja_sls_env", Map::new());
    for key in ["disabled_requisites", "no_proxy", "renderer_blacklist", "renderer_whitelist"] {
        reader.optional::<OneOrMany<String>>(key);
    }
    for key in ["ca_bundle", "proxy_host", "proxy_password", "proxy_username"] {
        reader.optional::<String>(key);
    }
    reader.optional::<u16>("proxy_port");
    reader.optional::<i64>("state_max_parallel");
    reader.parsed("state_aggregate", |value| match value {
        Value::Bool(_) | Value::List(_) => Ok(()),
        other => Err(format!("must be true, false or a list of state modules, not {}", other.repr())),
    });
    reader.used.extend(["state_output_exclude", "state_output_terse"]);
    if role == Role::Master {
        reader.optional_switch("test");
        reader.optional::<OneOrMany<PathBuf>>("runner_dirs");
        reader.optional::<OneOrMany<PathBuf>>("returner_dirs");
    }
}

pub(crate) fn for_minion(reader: &mut Reader) {
    for key in ["test", "strict_arguments", "state_queue"] {
        reader.switch(key, false);
    }
    for key in [
        "autoload_dynamic_modules",
        "grains_deep_merge",
        "grains_refresh_pre_exec",
        "lock_saltenv",
        "obfuscate_templates",
        "systemd.scope",
    ] {
        reader.optional_switch(key);
    }
    for key in [
        "cmd_blacklist_glob",
        "cmd_whitelist_glob",
        "disable_beacons",
        "disable_modules",
        "disable_returners",
        "disable_states",
        "grains_blacklist",
        "whitelist_modules",
        "whitelist_state_modules",
    ] {
        reader.optional::<OneOrMany<String>>(key);
    }
    for key in ["aliases.file", "backup_mode", "hosts.file", "state_data", "venv_bin"] {
        reader.optional::<String>(key);
    }
    reader.optional::<i64>("process_count_max");
    reader.optional::<Duration>("returner_timeout");
    reader.parsed("global_state_conditions", lists_by_name);
    for key in ["extmod_blacklist", "extmod_whitelist"] {
        reader.parsed(key, |value| match lists_by_name(value)?.contains_key("pillar") {
            true => Err("has 'pillar', and Natron cannot leave out files of `_pillar`".to_owned()),
            false => Ok(()),
        });
    }
    reader.parsed("providers", check_providers);
    check_module_dirs(reader);
}

/// A mapping whose values are names, or lists of them.
fn lists_by_name(value: Value) -> Result<Map, String> {
    let lists = Map::from_value(value)?;
    for (name, list) in &lists {
        OneOrMany::<String>::from_value(list.clone()).map_err(|reason| format!("has '{name}', which {reason}"))?;
    }
    Ok(lists)
}

fn check_providers(value: Value) -> Result<(), String> {
    for (module, provider) in &Map::from_value(value)? {
        let provider = provider.to_string();
        let is_natrons =
            |(name, providers): &(&str, &[&str])| module.as_str() == Some(name) && providers.contains(&&*provider);
        if !PROVIDERS.iter().any(is_natrons) {
            return Err(format!("has '{provider}' for {module}, and Natron cannot put another module in its place"));
        }
    }
    Ok(())
}

/// On a minion only pillar uses `module_dirs`, so grains or states in them would be left out in silence.
fn check_module_dirs(reader: &mut Reader) {
    let OneOrMany(folders) = reader.optional::<OneOrMany<PathBuf>>("module_dirs").unwrap_or(OneOrMany(Vec::new()));
    let kinds = ["grains", "_grains", "modules", "_modules", "states", "_states"];
    let has_code_for_jobs = |folder: &Path| kinds.iter().any(|kind| folder.join(kind).is_dir());
    if let Some(folder) = folders.iter().find(|folder| has_code_for_jobs(folder)) {
        let reason = format!("Jobs would go without the code in {}; move it into the tree.", folder.display());
        reader.refuse("module_dirs", &keys::refusal(&reason, Role::Minion));
    }
}
