//! The functions that only have something to tell on a master's own machine.

use std::path::Path;

use natron_engine::{Context, Library};
use natron_host::Command;
use natron_model::{CallError, CallResult, arguments};
use natron_value::{Map, Value, json};

const KEY_STATES: [&str; 4] = ["minions", "minions_pre", "minions_rejected", "minions_denied"];

pub fn register(library: &mut Library) {
    library.functions.add(list_minions).add(pillar_file_exists);
}

arguments! {
    /// Lists the minions by the state of their keys, as `natron-key` does. Where no master runs, the lists are empty.
    #[nature(read_only, varies)]
    struct ListMinions for "minion.list" | "minion.list_" {}

    /// Tells whether this machine's `pillar_roots` have a file. It is meant for pillar templates.
    #[nature(read_only)]
    struct PillarFileExists for "pillar.file_exists" {
        /// The path below a root.
        path: String,
        /// The only environment to look in.
        saltenv: Option<String>,
    }
}

fn list_minions(context: &Context, _: ListMinions) -> CallResult<Value> {
    let opts = context.minion.opts();
    let root = Path::new(opts.get_str("root_dir").unwrap_or("/"));
    let has_master = context.host.is_dir(root.join("var/lib/natron/master"));
    if !has_master {
        return Ok(KEY_STATES.into_iter().map(|state| (state, Value::List(Vec::new()))).collect::<Map>().into());
    }
    // Only the master's own programs know its store.
    let beside = std::env::current_exe()?.with_file_name("natron-key");
    let program = if context.host.is_file(&beside) { beside } else { "natron-key".into() };
    let config = opts.get_str("config_dir").map(|folder| format!("--config-dir={folder}"));
    let command = Command::tool(program).args(config).args(["--list-all", "--out=json"]);
    Ok(json::load(&context.host.query(&command)?.checked()?)?)
}

fn pillar_file_exists(context: &Context, args: PillarFileExists) -> CallResult<bool> {
    let opts = context.minion.opts();
    let roots = opts.get("pillar_roots").and_then(Value::as_map).filter(|roots| !roots.is_empty());
    let roots = roots.ok_or_else(|| CallError::failed("No pillar_roots found. Are you running this on the master?"))?;
    let is_meant = |name: &Value| args.saltenv.as_ref().is_none_or(|wanted| *wanted == name.to_string());
    let mut folders = roots.iter().filter(|(name, _)| is_meant(name)).flat_map(|(_, folders)| folders.one_or_many());
    Ok(folders.any(|folder| context.host.is_file(Path::new(&folder.to_string()).join(&args.path))))
}
