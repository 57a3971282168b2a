//! What `schedule.add` and its kin have made of the config's schedule, and the file that keeps it.
//!
//! The file is in the minion's own folder, since a job's arguments may be secret and since Salt may share the config.

use std::io;
use std::path::Path;

use indexmap::IndexMap;
use natron_config::Schedule;
use natron_model::{Diagnostic, Diagnostics};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

/// A new value for one key of `schedule`: a job, or the switch `enabled`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub name: String,
    /// `None` deletes it.
    pub entry: Option<Value>,
    /// The secrets in the job's arguments, which only the job that made the edit may know as such.
    pub secrets: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits(IndexMap<String, Kept>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Kept {
    edit: Edit,
    /// What the config had under the name. The edit lapses when that changes, so the later word counts.
    replaces: Option<Value>,
}

impl Edits {
    pub fn load(data_dir: &Path) -> Result<Edits, Diagnostic> {
        Edits::load_of("schedule", data_dir)
    }

    /// `key` is the one of the config that was edited, and names the file. Beacons are edited in the same way.
    pub fn load_of(key: &str, data_dir: &Path) -> Result<Edits, Diagnostic> {
        let path = data_dir.join(key);
        let read = || natron_bus::decode(&std::fs::read(&path)?).map_err(io::Error::other);
        match read() {
            Ok(edits) => Ok(edits),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Edits::default()),
            Err(error) => Err(Diagnostic::new(format!("cannot read the saved {key} {}: {error}", path.display()))),
        }
    }

    pub fn save(&self, data_dir: &Path) -> Result<(), Diagnostic> {
        self.save_of("schedule", data_dir)
    }

    pub fn save_of(&self, key: &str, data_dir: &Path) -> Result<(), Diagnostic> {
        let path = data_dir.join(key);
        let write = || natron_fs::write_durably(&path, &natron_bus::encode(self).map_err(io::Error::other)?);
        write().map_err(|error| Diagnostic::new(format!("cannot save the {key} in {}: {error}", path.display())))
    }

    /// Without the edits whose entry in the config has changed since. `config` is as `schedule.list` shows it.
    pub fn in_force(mut self, config: &Map) -> Edits {
        self.0.retain(|name, kept| kept.replaces.as_ref() == config.get(name));
        self
    }

    /// Refuses an edit that would leave a schedule which cannot be followed.
    pub fn with(mut self, edit: Edit, config: &Map) -> Result<Edits, Diagnostics> {
        let is_deletion = edit.entry.is_none();
        self.set(edit, config);
        let problems = self.over(config).problems;
        if problems.is_empty() || is_deletion { Ok(self) } else { Err(Diagnostics(problems)) }
    }

    pub fn set(&mut self, edit: Edit, config: &Map) {
        let replaces = config.get(&edit.name).cloned();
        if edit.entry == replaces {
            self.0.shift_remove(&edit.name);
        } else {
            self.0.insert(edit.name.clone(), Kept { edit, replaces });
        }
    }

    /// The minion's own schedule, as opposed to the pillar's.
    pub fn over(&self, config: &Map) -> Schedule {
        Schedule::as_written(&map! { "schedule" => self.entries_over(config) })
    }

    pub fn entries_over(&self, config: &Map) -> Map {
        let mut entries = config.clone();
        for (name, kept) in &self.0 {
            match &kept.edit.entry {
                Some(entry) => entries.insert(name, entry),
                None => entries.remove(name),
            };
        }
        entries
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(|kept| &kept.edit.secrets)
    }
}
