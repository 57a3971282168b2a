//! Reading a snapshot that another process holds.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use natron_model::{ContentHash, FileEntry, FileError, Files, Manifest};
use parking_lot::Mutex;

use crate::verify::Verified;
use crate::{Cache, FileReply, FileRequest, Outline, SMALL_FILE};

type Ask = Arc<dyn Fn(FileRequest) -> Result<FileReply, FileError> + Send + Sync>;

pub struct RemoteFiles {
    outline: Outline,
    ask: Ask,
    cache: Arc<dyn Cache>,
    manifests: Mutex<HashMap<ContentHash, Arc<Manifest>>>,
}

impl RemoteFiles {
    /// `ask` carries a request to [`Snapshot::serve`](crate::Snapshot::serve).
    pub fn new(
        outline: Outline,
        cache: Arc<dyn Cache>,
        ask: impl Fn(FileRequest) -> Result<FileReply, FileError> + Send + Sync + 'static,
    ) -> RemoteFiles {
        RemoteFiles { outline, ask: Arc::new(ask), cache, manifests: Mutex::default() }
    }

    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Fetches and caches the first of `hashes`, and any number of those that follow.
    fn fetch(&self, hashes: &[ContentHash]) -> Result<Vec<Arc<[u8]>>, FileError> {
        let FileReply(contents) = (self.ask)(FileRequest::Whole(hashes.to_vec()))?;
        let mut fetched = Vec::new();
        for (hash, content) in hashes.iter().zip(contents) {
            let mut checked = Vec::with_capacity(content.len());
            Verified::new(content.as_slice(), *hash).read_to_end(&mut checked).map_err(|e| FileError(e.to_string()))?;
            let checked: Arc<[u8]> = checked.into();
            self.cache.put(*hash, checked.clone());
            fetched.push(checked);
        }
        if fetched.is_empty() { Err(FileError("the master sent no content".to_owned())) } else { Ok(fetched) }
    }

    fn whole(&self, hash: ContentHash) -> Result<Arc<[u8]>, FileError> {
        self.cache.get(&hash).map_or_else(|| Ok(self.fetch(&[hash])?.swap_remove(0)), Ok)
    }
}

impl Files for RemoteFiles {
    fn environments(&self) -> Result<Vec<String>, FileError> {
        Ok(self.outline.0.iter().map(|(name, _)| name.clone()).collect())
    }

    fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        let Some((_, hash)) = self.outline.0.iter().find(|(name, _)| name == environment) else {
            return Ok(Arc::default());
        };
        let mut manifests = self.manifests.lock();
        if let Some(manifest) = manifests.get(hash) {
            return Ok(manifest.clone());
        }
        let manifest: Manifest = rmp_serde::from_slice(&self.whole(*hash)?)
            .map_err(|error| FileError(format!("cannot read the list of files in '{environment}': {error}")))?;
        Ok(manifests.entry(*hash).or_insert(Arc::new(manifest)).clone())
    }

    /// Fetches the small ones among `entries` in a few batches, to save a round trip for each.
    fn prefetch(&self, entries: &[FileEntry]) -> Result<(), FileError> {
        let small: BTreeSet<_> = entries.iter().filter(|e| e.size <= SMALL_FILE).map(|e| e.hash).collect();
        let mut missing: Vec<_> = small.into_iter().filter(|hash| self.cache.get(hash).is_none()).collect();
        while !missing.is_empty() {
            let fetched = self.fetch(&missing)?.len();
            missing.drain(..fetched);
        }
        Ok(())
    }

    fn open(&self, entry: &FileEntry) -> Result<Box<dyn Read + Send>, FileError> {
        if entry.size <= SMALL_FILE {
            return Ok(Box::new(Cursor::new(self.whole(entry.hash)?)));
        }
        let parts = Parts { ask: self.ask.clone(), hash: entry.hash, offset: 0, current: Cursor::default() };
        Ok(Box::new(Verified::new(parts.take(entry.size), entry.hash)))
    }
}

/// A large file, fetched one part at a time.
struct Parts {
    ask: Ask,
    hash: ContentHash,
    offset: u64,
    current: Cursor<Vec<u8>>,
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() >= self.current.get_ref().len() as u64 {
            let request = FileRequest::Part { hash: self.hash, offset: self.offset };
            let part = (self.ask)(request).map_err(io::Error::other)?.0.pop().unwrap_or_default().into_vec();
            self.offset += part.len() as u64;
            self.current = Cursor::new(part);
        }
        self.current.read(buffer)
    }
}
