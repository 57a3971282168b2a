//! What `archive.extracted` keeps in the minion's cache. Changing only that counts as no change to the host.

use std::path::PathBuf;

use natron_engine::files::{Disk, PathResource, parent_of};
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, ContentHash, Undo};

use super::arguments::Extracted;
use crate::support::source::{Fetcher, LocatedSource};

const PRIVATE_FOLDER: Attributes = Attributes { mode: Some(0o700), ..Attributes::KEEP };

/// Notes the `source_hash` with which a source was last unpacked in a folder, for `source_hash_update`.
#[derive(Clone)]
pub struct SaveHash {
    path: PathBuf,
    hash: String,
    /// An undo of the unpacking must take the hash back too, or the next run would find nothing to do.
    pub follows_unpacking: bool,
}

impl SaveHash {
    /// `None` if the state does not follow its `source_hash`.
    pub fn of(fetcher: Fetcher, args: &Extracted, source: &LocatedSource) -> Option<SaveHash> {
        let expected = source.expected.as_ref().filter(|_| args.source_hash_update)?;
        let key = ContentHash::of(format!("{}\0{}", source.url, args.folder()).as_bytes());
        Some(SaveHash {
            path: fetcher.cache_folder().join(format!("archives/{key}")),
            hash: expected.hex.clone(),
            follows_unpacking: false,
        })
    }

    /// Whether the hash that was saved last is this one. `None` means that none was saved.
    pub fn is_saved(&self, disk: &Disk<'_>) -> CallResult<Option<bool>> {
        let Some(saved) = disk.node(&self.path, Links::Follow)? else { return Ok(None) };
        Ok(Some(*saved.content.read(disk.state.view)? == *self.hash.as_bytes()))
    }
}

impl Action for SaveHash {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        if self.follows_unpacking { Resources::of(PathResource::new(&self.path)) } else { Resources::none() }
    }

    fn undo(&self) -> Undo {
        if self.follows_unpacking { Undo::Exact } else { Undo::NotNeeded }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.make_dirs(parent_of(&self.path), PRIVATE_FOLDER)?;
        simulator.write(&self.path, self.hash.clone().into(), Attributes::KEEP, Links::Follow)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.host.make_dirs(parent_of(&self.path), PRIVATE_FOLDER)?;
        Ok(actor.host.write_file(&self.path, self.hash.as_bytes(), Attributes::KEEP)?)
    }
}
