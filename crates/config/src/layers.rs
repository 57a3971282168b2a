//! Finding the config files and laying them over each other.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_model::Diagnostic;
use natron_value::{Lists, Map, Origin, Value, decode_text, yaml};

use crate::Role;

const LARGEST_FILE_MIB: u64 = 16;

/// One config file.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Layer {
    pub path: PathBuf,
    pub data: Map,
}

/// The files that were read, weakest first, and what they add up to.
#[derive(Default)]
pub(crate) struct Layers {
    pub files: Vec<Layer>,
    pub merged: Map,
}

/// Reads a YAML mapping with its origins, or `None` if there is no such file.
pub fn load_file(path: &Path) -> Result<Option<Map>, Diagnostic> {
    load_with_names(path, &|_| false)
}

/// Whether a place in the config holds the name of an environment, a ref or a minion, so that `1.10` is not `1.1`.
fn holds_names(path: &[Value]) -> bool {
    const OF_REMOTE: [&str; 8] =
        ["base", "branch", "env", "fallback", "name", "saltenv", "saltenv_whitelist", "saltenv_blacklist"];
    const OTHERS: [&str; 9] = [
        "id",
        "file_roots",
        "pillar_roots",
        "saltenv",
        "pillarenv",
        "state_top_saltenv",
        "default_top",
        "env_order",
        "environment",
    ];
    let keys: Vec<&str> = path.iter().map(|key| key.as_str().unwrap_or_default()).collect();
    match keys[..] {
        ["gitfs_remotes", _, option, ..] | ["ext_pillar", "git", _, option, ..] => OF_REMOTE.contains(&option),
        [key, ..] => {
            let of_remote = key.strip_prefix("gitfs_").or(key.strip_prefix("git_pillar_"));
            OTHERS.contains(&key) || of_remote.is_some_and(|option| OF_REMOTE.contains(&option))
        }
        [] => false,
    }
}

fn load_with_names(path: &Path, holds_names: &dyn Fn(&[Value]) -> bool) -> Result<Option<Map>, Diagnostic> {
    let name: Arc<str> = path.to_string_lossy().into();
    let mut bytes = Vec::new();
    let limit = LARGEST_FILE_MIB << 20;
    match std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > limit => {
            return Err(Diagnostic::new(format!("{name} is larger than the limit of {LARGEST_FILE_MIB} MiB")));
        }
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Diagnostic::new(format!("cannot read {name}: {error}"))),
    }
    let text = decode_text(bytes).map_err(|error| Diagnostic::new(format!("{name}:{error}")))?;
    let at = |line| Origin { file: name.clone(), line };
    match yaml::load_as_written(&text, Some(&at), holds_names) {
        Ok(Value::Map(map)) => Ok(Some(map)),
        Ok(Value::Null) => Ok(Some(Map::new())),
        Ok(other) => {
            let message = format!("the file must hold `key: value` lines, but it holds {}", other.kind());
            Err(Diagnostic::new(message).at(at(1)).quoting(&text))
        }
        Err(error) => {
            let mut problem = Diagnostic::new(error.message).at(at(error.line)).quoting(&text).with_hint(error.hint);
            problem.chain.extend(error.related.map(|(what, line)| format!("{what} at {}", at(line))));
            Err(problem)
        }
    }
}

impl Layers {
    /// Reads `ROLE`, `ROLE.d/*.conf`, whatever `include` names, and last `natron-ROLE`.
    pub fn load(dir: &Path, role: Role) -> Result<Layers, Diagnostic> {
        let mut layers = Layers::default();
        let main = layers.read(&dir.join(role.name()))?;
        layers.merged = main.clone();

        let usual = Value::from(format!("{}.d/*.conf", role.name()));
        let default_include = main.get("default_include").unwrap_or(&usual);
        for patterns in [Some(default_include), main.get("include")].into_iter().flatten() {
            // As in Salt, included files merge with each other, and then replace whole keys of the main file.
            let mut included = Map::new();
            layers.include(dir, patterns, &mut included)?;
            layers.merged.update(&included);
        }

        let overlay = layers.read(&dir.join(format!("natron-{}", role.name())))?;
        layers.merged.update(&overlay);
        Ok(layers)
    }

    fn include(&mut self, dir: &Path, patterns: &Value, into: &mut Map) -> Result<(), Diagnostic> {
        for pattern in patterns.one_or_many().iter().filter(|pattern| pattern.is_truthy()) {
            let Some(pattern) = pattern.as_str() else {
                let mut places = self.files.iter().flat_map(|layer| {
                    let keys = ["include", "default_include"].into_iter();
                    keys.filter(|key| layer.data.get(*key) == Some(patterns)).filter_map(|key| layer.data.origin(key))
                });
                let problem = Diagnostic::new(format!("an include must be a path or a glob, not {}", pattern.repr()));
                return Err(problem.at(places.next().cloned()));
            };
            let pattern = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(pattern);
            for path in expand(&pattern.to_string_lossy()).map_err(Diagnostic::new)? {
                if self.files.iter().any(|layer| layer.path == path) {
                    continue;
                }
                let data = self.read(&path)?;
                into.merge(&data, Lists::Extend);
                if let Some(nested) = data.get("include") {
                    self.include(dir, nested, into)?;
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<Map, Diagnostic> {
        let Some(data) = load_with_names(path, &holds_names)? else { return Ok(Map::new()) };
        self.files.push(Layer { path: path.to_owned(), data: data.clone() });
        Ok(data)
    }
}

/// The existing paths that a glob names, in order and without hidden files.
pub fn expand(pattern: &str) -> Result<Vec<PathBuf>, String> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let paths = glob::glob_with(pattern, options).map_err(|error| format!("{pattern}: {error}"))?;
    paths.collect::<Result<_, _>>().map_err(|error| error.to_string())
}
