//! Where a reader keeps the small files that it has fetched.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use natron_model::ContentHash;
use parking_lot::Mutex;

/// Content by hash. A cache may forget anything, but never returns other content than the hash names.
pub trait Cache: Send + Sync {
    fn get(&self, hash: &ContentHash) -> Option<Arc<[u8]>>;
    fn put(&self, hash: ContentHash, content: Arc<[u8]>);
}

/// Starts afresh when it is full.
#[derive(Default)]
pub struct MemoryCache(Mutex<Held>);

#[derive(Default)]
struct Held {
    contents: HashMap<ContentHash, Arc<[u8]>>,
    bytes: usize,
}

impl Cache for MemoryCache {
    fn get(&self, hash: &ContentHash) -> Option<Arc<[u8]>> {
        self.0.lock().contents.get(hash).cloned()
    }

    fn put(&self, hash: ContentHash, content: Arc<[u8]>) {
        const CAPACITY: usize = 32 << 20;
        let mut held = self.0.lock();
        if held.bytes > CAPACITY {
            *held = Held::default();
        }
        held.bytes += content.len();
        held.contents.insert(hash, content);
    }
}

/// One file per hash, with this process's reads held in memory in front of it.
pub struct DiskCache {
    folder: PathBuf,
    recent: MemoryCache,
}

impl DiskCache {
    pub fn new(folder: PathBuf) -> DiskCache {
        DiskCache { folder, recent: MemoryCache::default() }
    }

    /// Removes what was fetched longer ago than `age`.
    pub fn prune(&self, age: Duration) {
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age)) {
                let _ = natron_fs::remove_file(entry.path());
            }
        }
    }
}

impl Cache for DiskCache {
    fn get(&self, hash: &ContentHash) -> Option<Arc<[u8]>> {
        self.recent.get(hash).or_else(|| {
            let content = std::fs::read(self.folder.join(hash.to_string())).ok();
            // Entries are not synced, so a crash can leave one damaged.
            let content: Arc<[u8]> = content.filter(|content| ContentHash::of(content) == *hash)?.into();
            self.recent.put(*hash, content.clone());
            Some(content)
        })
    }

    fn put(&self, hash: ContentHash, content: Arc<[u8]>) {
        let path = self.folder.join(hash.to_string());
        if let Err(error) = natron_fs::make_folders(&self.folder).and_then(|()| natron_fs::write_whole(&path, &content))
        {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
        self.recent.put(hash, content);
    }
}
