//! Who this minion is: its id, config and grains.

use std::path::PathBuf;
use std::sync::Arc;

use natron_bus::minion::Report;
use natron_config::{Layer, MinionConfig, load_file};
use natron_model::{ContentHash, Diagnostic, Facts, MinionId, SALT_VERSION};
use natron_value::{Map, Value, map};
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
}

impl Profile {
    pub fn collect(config: &MinionConfig) -> Result<Arc<Profile>, Diagnostic> {
        Profile::with_detected(config, natron_host::grains::detect())
    }

    pub fn with_detected(config: &MinionConfig, detected: Map) -> Result<Arc<Profile>, Diagnostic> {
        let id = match &config.id {
            Some(id) => id.clone(),
            None => detected.get_str("fqdn").unwrap_or_default().parse().map_err(|reason| {
                Diagnostic::new(format!("the host's name cannot be the minion's id, since {reason}"))
                    .with_hint("set `id` in the minion's config".to_owned())
            })?,
        };
        let mut opts = config.common.opts.clone();
        opts.insert("id", &id);
        let (data_dir, secret_keys) = (config.common.data_dir.clone(), config.common.secret_keys.clone());
        let grains_file = Layer { path: config.grains_path(), data: Map::new() };
        let config_files = config.common.layers.clone();
        let (grains, from_tree) = Default::default();
        Profile { id, opts, grains, detected, from_tree, grains_file, config_files, data_dir, secret_keys }
            .with_tree_grains()
            .with_custom_grains()
    }

    /// Reads the `grains` file again, and perhaps looks at the host again too.
    pub fn reloaded(&self, detect_again: bool) -> Result<Arc<Profile>, Diagnostic> {
        let detected = || Profile { detected: natron_host::grains::detect(), ..self.clone() }.with_tree_grains();
        if detect_again { detected() } else { self.clone() }.with_custom_grains()
    }

    fn with_tree_grains(self) -> Profile {
        let facts = Facts { grains: self.detected_grains(), pillar: Map::new(), opts: self.opts.clone() };
        Profile { from_tree: crate::python::grains(&self.data_dir, facts), ..self }
    }

    /// The `grains` file wins over what was detected or `_grains` gave, and the config wins over both.
    fn with_custom_grains(mut self) -> Result<Arc<Profile>, Diagnostic> {
        self.grains_file.data = load_file(&self.grains_file.path)?.unwrap_or_default();
        let mut grains = self.detected_grains();
        grains.update(&self.from_tree);
        grains.update(&self.grains_file.data);
        if let Some(configured) = self.opts.get("grains").and_then(Value::as_map) {
            grains.update(configured);
        }
        grains.insert("id", &self.id);
        Ok(Arc::new(Profile { grains, ..self }))
    }

    pub fn report(&self) -> Report {
        Report { grains: self.grains.clone(), opts: for_master(self.opts.clone()) }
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

/// Leaves out where `--local` gets its trees. That is of no use to a master, and may hold credentials in any form.
pub fn for_master(mut opts: Map) -> Map {
    let is_source = |key: &str| ["gitfs_", "git_pillar_"].iter().any(|it| key.starts_with(it)) || key == "ext_pillar";
    opts.retain(|key, _| !key.as_str().is_some_and(is_source));
    opts
}
