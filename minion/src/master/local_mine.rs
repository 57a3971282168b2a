//! The mine without a master: one file, with only this minion's entries.

use std::fs::File;
use std::io::{self};
use std::path::{Path, PathBuf};

use natron_bus::mine::{MineChange, MineEntry, MineQuery};
use natron_model::target::KnownMinion;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};

pub struct LocalMine {
    folder: PathBuf,
}

impl LocalMine {
    pub fn new(data_dir: &Path) -> LocalMine {
        LocalMine { folder: data_dir.join("mine") }
    }

    /// As in Salt without a master, `allow_tgt` and `exclude_minion` have no effect.
    pub fn get(
        &self,
        query: &MineQuery,
        grains: Map,
        opts: &Map,
        pillar: impl FnOnce() -> CallResult<Map>,
    ) -> CallResult<Value> {
        let matcher = query.target.parse(opts.get("nodegroups").and_then(Value::as_map).unwrap_or(&Map::new()))?;
        let id = opts.get_str("id").unwrap_or_default().parse().map_err(CallError::Failed)?;
        let minion = KnownMinion { id, grains, pillar: if matcher.reads_pillar() { pillar()? } else { Map::new() } };
        let entries =
            if matcher.matches(&minion) { self.read().map_err(|error| self.error(&error))? } else { Vec::new() };
        let wanted = entries.into_iter().filter(|entry| query.names.contains(&entry.name));
        Ok(query.answer(wanted.map(|entry| (minion.id.clone(), entry))))
    }

    pub fn change(&self, change: MineChange) -> CallResult<()> {
        let write = || -> io::Result<()> {
            self.folder.parent().map_or(Ok(()), natron_config::create_data_dir)?;
            natron_fs::make_folders(&self.folder)?;
            let lock = File::open(&self.folder)?;
            lock.lock()?;
            let entries = match change {
                MineChange::Put { entries, clear: true } => entries,
                MineChange::Put { mut entries, clear: false } => {
                    let mut kept = self.read()?;
                    kept.retain(|old| entries.iter().all(|new| new.name != old.name));
                    entries.append(&mut kept);
                    entries
                }
                MineChange::Delete(name) => self.read()?.into_iter().filter(|entry| entry.name != name).collect(),
            };
            natron_fs::write_durably(&self.path(), &natron_bus::encode(&entries).map_err(io::Error::other)?)
        };
        write().map_err(|error| self.error(&error))
    }

    fn path(&self) -> PathBuf {
        self.folder.join("entries")
    }

    fn read(&self) -> io::Result<Vec<MineEntry>> {
        match std::fs::read(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            bytes => natron_bus::decode(&bytes?).map_err(io::Error::other),
        }
    }

    fn error(&self, error: &io::Error) -> CallError {
        CallError::Failed(format!("cannot use the mine in {}: {error}", self.path().display()))
    }
}
