//! The files of a case.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const MINION: &str = "web1";

type Table = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    about: String,
    /// Why the answers that the steps state are not Salt's.
    pub salt_differs: Option<String>,
    pub needs: Vec<String>,
    os: Option<String>,
    pub setup: String,
    config: Table,
    minion_config: Table,
    master_config: Table,
    grains: Table,
    pub files: BTreeMap<PathBuf, String>,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub call: Option<String>,
    pub shell: Option<String>,
    pub error: Option<Vec<String>>,
    pub stdout: Option<String>,
    pub compare: Option<bool>,
}

impl Step {
    pub fn command(&self) -> &str {
        self.call.as_deref().or(self.shell.as_deref()).unwrap_or_default()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step `{}`", self.command().trim())
    }
}

/// The name and path of every case.
pub fn find_all() -> Result<Vec<(String, PathBuf)>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut cases = Vec::new();
    for entry in walkdir::WalkDir::new(&folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            cases.push((path.strip_prefix(&folder)?.with_extension("").display().to_string(), path));
        }
    }
    Ok(cases)
}

impl Case {
    pub fn load(path: &Path) -> Result<Case> {
        let read = || {
            let case: Case = toml::from_str(&fs::read_to_string(path)?)?;
            ensure!(!case.steps.is_empty(), "it has no steps");
            let is_clear = |step: &Step| step.call.is_some() != step.shell.is_some();
            ensure!(case.steps.iter().all(is_clear), "each step needs either `call` or `shell`");
            Ok(case)
        };
        read().with_context(|| format!("cannot load {}", path.display()))
    }

    /// The config files of the minion and of the master.
    pub fn configs(&self) -> Result<(Table, Table)> {
        let profiles: BTreeMap<String, Table> = serde_json::from_str(include_str!("../cases/grains.json"))?;
        let os = self.os.as_deref().unwrap_or("debian");
        let profile = profiles.get(os).with_context(|| format!("grains.json has no profile '{os}'"))?;
        let grains = layered([&profiles["common"], profile, &self.grains]);

        let defaults = table(json!({
            "file_roots": {"base": ["/srv/salt"]},
            "pillar_roots": {"base": ["/srv/pillar"]},
            "enable_fqdns_grains": false,
        }));
        let minion = table(json!({"id": MINION, "master": "127.0.0.1", "grains": grains}));
        let master = table(json!({"interface": "127.0.0.1", "auto_accept": true}));
        Ok((
            layered([&defaults, &self.config, &self.minion_config, &minion]),
            layered([&defaults, &self.config, &self.master_config, &master]),
        ))
    }
}

fn table(object: Value) -> Table {
    object.as_object().cloned().unwrap_or_default()
}

/// The keys of all layers, where a later one wins.
fn layered<const N: usize>(layers: [&Table; N]) -> Table {
    layers.into_iter().flat_map(Table::clone).collect()
}
