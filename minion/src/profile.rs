//! Who this minion is: its id, config and grains.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use natron_bus::minion::MinionReport;
use natron_config::{Layer, MinionConfig, load_file};
use natron_domains::grains::{LARGEST_FILE, LARGEST_REPORT, check_size};
use natron_model::{CallError, CallResult, ContentHash, Diagnostic, Facts, MinionId, SALT_VERSION};
use natron_value::{Map, Size, Value, map};
use serde::{Deserialize, Serialize};

/// Collected once at start-up, and again only when asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    pub id: MinionId,
    pub opts: Map,
    pub grains: Map,
    /// The grains that were found on the host.
    detected: Map,
    /// What the tree's `_grains` gave.
    pub from_tree: Map,
    /// The files as they were loaded.
    pub grains_file: Layer,
    pub config_files: Vec<Layer>,
    /// The minion's own folder.
    pub data_dir: PathBuf,
    pub secret_keys: Vec<String>,
    pub undo_limits: natron_undo::Limits,
    /// Whether the grains go to a master, which limits their size.
    #[serde(default)]
    has_master: bool,
    /// Why grains of `_grains` are missing.
    #[serde(default)]
    lost_from_tree: Vec<String>,
    /// Which grains were left out for their size.
    #[serde(default)]
    too_large: Vec<String>,
}

impl Profile {
    /// For a call without a master.
    pub fn collect_local(config: &MinionConfig) -> Result<Arc<Profile>, Diagnostic> {
        Profile::new(config, natron_host::grains::detect(), false)
    }

    pub fn collect(config: &MinionConfig) -> Result<Arc<Profile>, Diagnostic> {
        Profile::with_detected(config, natron_host::grains::detect())
    }

    pub fn with_detected(config: &MinionConfig, detected: Map) -> Result<Arc<Profile>, Diagnostic> {
        Profile::new(config, detected, true)
    }

    fn new(config: &MinionConfig, detected: Map, has_master: bool) -> Result<Arc<Profile>, Diagnostic> {
        let id = match &config.id {
            Some(id) => id.clone(),
            None => {
                config.naming.id_of_host(detected.get_str("fqdn").unwrap_or_default()).parse().map_err(|reason| {
                    Diagnostic::new(format!("the host's name cannot be the minion's id, since {reason}"))
                        .with_hint("set `id` in the minion's config".to_owned())
                })?
            }
        };
        let mut opts = config.common.opts.clone();
        opts.insert("id", &id);
        let data_dir = config.common.data_dir.clone();
        let secret_keys = config.common.secret_keys.clone();
        let grains_file = Layer { path: config.grains_path(), data: Map::new() };
        let config_files = config.common.layers.clone();
        let profile = Profile {
            id,
            opts,
            grains: Map::new(),
            detected,
            from_tree: Map::new(),
            grains_file,
            config_files,
            data_dir,
            secret_keys,
            undo_limits: natron_undo::Limits {
                age: config.undo_max_age,
                bytes: config.undo_max_mb.saturating_mul(1 << 20),
            },
            has_master,
            lost_from_tree: Vec::new(),
            too_large: Vec::new(),
        };
        profile.with_tree_grains().with_custom_grains()
    }

    /// Reads the `grains` file again, and perhaps looks at the host again too.
    pub fn reloaded(&self, detect_again: bool) -> Result<Arc<Profile>, Diagnostic> {
        let detected = || Profile { detected: natron_host::grains::detect(), ..self.clone() }.with_tree_grains();
        // What `_grains` gave is no longer whole if some grains were left out.
        if detect_again || !self.too_large.is_empty() { detected() } else { self.clone() }.with_custom_grains()
    }

    fn with_tree_grains(self) -> Profile {
        let facts = Facts::new(self.detected_grains(), Map::new(), self.opts.clone());
        let collected = crate::tree_grains::collect(&self.data_dir, facts);
        Profile { from_tree: collected.grains, lost_from_tree: collected.losses, ..self }
    }

    /// The `grains` file wins over what was detected or `_grains` gave, and the config wins over both.
    fn with_custom_grains(mut self) -> Result<Arc<Profile>, Diagnostic> {
        self.too_large.clear();
        let path = &self.grains_file.path;
        if self.has_master && std::fs::metadata(path).is_ok_and(|file| file.len() > LARGEST_FILE as u64) {
            let limit = LARGEST_FILE >> 20;
            self.too_large.push(format!("{} is not read, since it passes the limit of {limit} MiB", path.display()));
            self.grains_file.data = Map::new();
        } else {
            self.grains_file.data = load_file(path)?.unwrap_or_default();
        }
        let mut grains = self.detected_grains();
        let is_deep = self.opts.get("grains_deep_merge").is_some_and(Value::is_truthy);
        let lay_over = |grains: &mut Map, layer: &Map| match is_deep {
            true => grains.merge(layer, natron_value::Lists::Replace),
            false => grains.update(layer),
        };
        lay_over(&mut grains, &self.from_tree);
        lay_over(&mut grains, &self.grains_file.data);
        for pattern in
            self.opts.get("grains_blacklist").filter(|list| list.is_truthy()).map_or(&[][..], Value::one_or_many)
        {
            grains.retain(|name, _| !natron_config::is_name_match(&pattern.to_string(), &name.to_string()));
        }
        if let Some(configured) = self.opts.get("grains").and_then(Value::as_map) {
            grains.update(configured);
        }
        grains.insert("id", &self.id);
        self.grains = grains;
        if self.has_master {
            self.leave_out_largest_grains();
        }
        self.too_large.iter().for_each(|problem| tracing::error!("{problem}; no states run until that is mended"));
        Ok(Arc::new(self))
    }

    /// Makes the grains small enough for a master to take, so that the minion can still be reached and mended.
    fn leave_out_largest_grains(&mut self) {
        const MOST_NAMED: usize = 5;
        const ROOM_TO_SPARE: usize = 1 << 10;
        let Err(reason) = check_size(&self.grains, &self.opts) else { return };
        let configured = self.opts.get("grains").and_then(Value::as_map).cloned().unwrap_or_default();
        let sources = [&self.from_tree, &self.grains_file.data, &configured];
        let custom = self.grains.iter().filter(|(key, _)| sources.iter().any(|source| source.contains_key(*key)));
        let mut by_size: Vec<_> = custom.map(|(key, value)| ((Size::of(key) + Size::of(value)).bytes, key)).collect();
        by_size.sort_by_key(|(size, _)| Reverse(*size));

        let mut size = Size::of_map(&self.grains).bytes + Size::of_map(&self.opts).bytes;
        let mut left_out = IndexSet::new();
        for (own_size, key) in by_size.into_iter().filter(|(_, key)| key.as_str() != Some("id")) {
            if size <= LARGEST_REPORT - ROOM_TO_SPARE {
                break;
            }
            // A grain of the config goes to the master twice, as a grain and with the config.
            size = size.saturating_sub(own_size * if configured.contains_key(key) { 2 } else { 1 });
            left_out.insert(key.clone());
        }
        let names: Vec<String> = left_out.iter().take(MOST_NAMED).map(|key| format!("'{key}'")).collect();
        let more = if left_out.len() > MOST_NAMED { " and others" } else { "" };
        self.too_large.push(format!("{reason}, so these grains are left out: {}{more}", names.join(", ")));
        for grains in [&mut self.grains, &mut self.from_tree, &mut self.grains_file.data] {
            grains.retain(|key, _| !left_out.contains(key));
        }
    }

    /// Fails if some of the minion's grains are missing.
    pub fn check_grains(&self) -> CallResult<()> {
        let problems: Vec<&str> = self.lost_from_tree.iter().chain(&self.too_large).map(String::as_str).collect();
        if problems.is_empty() {
            return Ok(());
        }
        Err(CallError::failed(format!("no states run while the minion lacks grains: {}", problems.join("\n"))))
    }

    pub fn report(&self) -> MinionReport {
        let mut opts = for_master(self.opts.clone());
        if !self.too_large.is_empty()
            && let Some(configured) = opts.get_mut("grains").and_then(Value::as_map_mut)
        {
            configured.retain(|key, _| self.grains.contains_key(key));
        }
        MinionReport { grains: self.grains.clone(), opts }
    }

    /// The grains that no file sets.
    pub fn detected_grains(&self) -> Map {
        let mut grains = self.own_grains();
        grains.update(&self.detected);
        grains
    }

    fn own_grains(&self) -> Map {
        let (major, minor) = SALT_VERSION;
        // Salt's number: the id's SHA-256, modulo 2^31. Trees use it as a database's replication id.
        let [.., a, b, c, d] = ContentHash::of(self.id.as_str().as_bytes()).0;
        map! {
            "id" => &self.id,
            "master" => self.opts.get("master"),
            "server_id" => u32::from_be_bytes([a, b, c, d]) & 0x7fff_ffff,
            "saltversion" => format!("{major}.{minor}"),
            "saltversioninfo" => vec![major, minor],
            "natronversion" => env!("CARGO_PKG_VERSION"),
        }
    }
}

/// Leaves out where `--local` gets its trees, and the minion's own login to Vault. That is of no use to a master, and
/// may hold credentials in any form.
pub fn for_master(mut opts: Map) -> Map {
    let is_source = |key: &str| {
        ["gitfs_", "git_pillar_"].iter().any(|it| key.starts_with(it))
            || ["ext_pillar", "proxy_password"].contains(&key)
    };
    opts.retain(|key, _| !key.as_str().is_some_and(is_source));
    natron_vault::without_credentials(opts)
}
