//! The files that an earlier scan has read, so that the next one need not.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use natron_model::ContentHash;

use crate::SMALL_FILE;
use crate::stamp::Stamp;

#[derive(Clone)]
pub(crate) struct Hashed {
    pub hash: ContentHash,
    pub size: u64,
    pub held: Option<Arc<[u8]>>,
}

#[derive(Default)]
pub(crate) struct Known(pub HashMap<Stamp, Hashed>);

impl Known {
    /// A file that is missing or damaged only costs time.
    pub fn load(path: &Path) -> Known {
        let saved = std::fs::read(path).ok().and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
        let large: Vec<(Stamp, ContentHash)> = saved.unwrap_or_default();
        Known(large.into_iter().map(|(stamp, hash)| (stamp, Hashed { hash, size: stamp.size, held: None })).collect())
    }

    /// Keeps the hashes of the large files for the next process.
    pub fn save_if_changed(&self, earlier: &Known, path: &Path) {
        let large = self.large();
        if large != earlier.large()
            && let Ok(bytes) = rmp_serde::to_vec(&large.into_iter().collect::<Vec<_>>())
            && let Err(error) = natron_fs::write_whole(path, &bytes)
        {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
    }

    fn large(&self) -> BTreeMap<Stamp, ContentHash> {
        self.0.iter().filter(|(stamp, _)| stamp.size > SMALL_FILE).map(|(stamp, file)| (*stamp, file.hash)).collect()
    }
}
