//! A tree as it was at one moment.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use natron_model::{ContentHash, FileEntry, FileError, Files, Manifest};
use serde_bytes::ByteBuf;

use crate::verify::Verified;
use crate::{Digests, FileReply, FileRequest, Outline, REPLY_SIZE};

pub(crate) enum Content {
    Held(Arc<[u8]>),
    /// May have changed since, so readers check the hash.
    OnDisk(PathBuf),
    Unreadable(FileError),
}

pub struct Snapshot {
    manifests: Vec<(String, Arc<Manifest>)>,
    contents: HashMap<ContentHash, Content>,
    /// For an overlay, the snapshots that have its content.
    parts: Vec<Arc<Snapshot>>,
    /// The manifests as they are sent, made when another process first asks.
    encoded: OnceLock<Vec<(ContentHash, Vec<u8>)>>,
    digests: OnceLock<Digests>,
}

impl Snapshot {
    pub(crate) fn new(manifests: Vec<(String, Manifest)>, contents: HashMap<ContentHash, Content>) -> Snapshot {
        let manifests = manifests.into_iter().map(|(name, manifest)| (name, Arc::new(manifest))).collect();
        Snapshot { manifests, contents, parts: Vec::new(), encoded: OnceLock::new(), digests: OnceLock::new() }
    }

    /// Of files whose hashes are known already.
    pub fn of_stored(manifests: Vec<(String, Manifest)>, paths: HashMap<ContentHash, PathBuf>) -> Snapshot {
        Snapshot::new(manifests, paths.into_iter().map(|(hash, path)| (hash, Content::OnDisk(path))).collect())
    }

    /// A file of an earlier part hides that of a later one.
    pub fn overlay(parts: Vec<Arc<Snapshot>>) -> Snapshot {
        let mut manifests = Vec::<(String, Arc<Manifest>)>::new();
        let mut positions = HashMap::new();
        for (name, manifest) in parts.iter().flat_map(|part| &part.manifests) {
            let position = *positions.entry(name).or_insert(manifests.len());
            match manifests.get_mut(position) {
                Some((_, upper)) => lay_under(Arc::make_mut(upper), manifest),
                None => manifests.push((name.clone(), manifest.clone())),
            }
        }
        Snapshot { manifests, contents: HashMap::new(), parts, encoded: OnceLock::new(), digests: OnceLock::new() }
    }

    /// Whether an overlay of `parts` would hold the same.
    pub fn is_overlay_of(&self, parts: &[Arc<Snapshot>]) -> bool {
        self.parts.iter().map(|part| &part.manifests).eq(parts.iter().map(|part| &part.manifests))
    }

    fn encoded(&self) -> &[(ContentHash, Vec<u8>)] {
        self.encoded.get_or_init(|| {
            let encode = |manifest| rmp_serde::to_vec_named(manifest).expect("a manifest is plain data");
            self.manifests.iter().map(|(_, manifest)| encode(manifest)).map(|b| (ContentHash::of(&b), b)).collect()
        })
    }

    pub fn outline(&self) -> Outline {
        let names = self.manifests.iter().map(|(name, _)| name.clone());
        Outline(names.zip(self.encoded().iter().map(|(hash, _)| *hash)).collect())
    }

    pub fn digests(&self) -> &Digests {
        self.digests.get_or_init(|| Digests::of(&self.manifests))
    }

    /// Answers a reader in another process. It may read from disk.
    pub fn serve(&self, request: &FileRequest) -> Result<FileReply, FileError> {
        match request {
            FileRequest::Part { hash, offset } => Ok(FileReply(vec![self.part(hash, *offset)?])),
            FileRequest::Whole(hashes) => {
                let mut contents = Vec::new();
                let mut size = 0;
                for hash in hashes {
                    let content = match self.encoded().iter().find(|(manifest, _)| manifest == hash) {
                        Some((_, encoded)) => ByteBuf::from(encoded.clone()),
                        None => self.part(hash, 0)?,
                    };
                    size += content.len() as u64;
                    contents.push(content);
                    if size >= REPLY_SIZE {
                        break;
                    }
                }
                Ok(FileReply(contents))
            }
        }
    }

    fn content(&self, hash: &ContentHash) -> Result<&Content, FileError> {
        let gone = || FileError(format!("the tree no longer has the file with hash {hash}; run the job again"));
        let in_parts = || self.parts.iter().find_map(|part| part.contents.get(hash));
        self.contents.get(hash).or_else(in_parts).ok_or_else(gone)
    }

    fn part(&self, hash: &ContentHash, offset: u64) -> Result<ByteBuf, FileError> {
        match self.content(hash)? {
            Content::Held(bytes) => Ok(ByteBuf::from(bytes.get(offset as usize..).unwrap_or_default())),
            Content::OnDisk(path) => {
                let mut file = open(path)?;
                let mut part = Vec::new();
                let read =
                    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(REPLY_SIZE).read_to_end(&mut part));
                read.map_err(|error| unreadable(path, &error))?;
                Ok(part.into())
            }
            Content::Unreadable(error) => Err(error.clone()),
        }
    }
}

fn lay_under(upper: &mut Manifest, lower: &Manifest) {
    for (path, target) in lower.symlinks.iter().filter(|(path, _)| !upper.files.contains_key(*path)) {
        upper.symlinks.entry(path.clone()).or_insert_with(|| target.clone());
    }
    for (path, entry) in &lower.files {
        upper.files.entry(path.clone()).or_insert(FileEntry { root: entry.root + upper.roots.len(), ..entry.clone() });
    }
    upper.directories.extend(lower.directories.iter().cloned());
    upper.roots.extend_from_slice(&lower.roots);
}

fn open(path: &Path) -> Result<File, FileError> {
    File::open(path).map_err(|error| unreadable(path, &error))
}

pub(crate) fn unreadable(path: &Path, error: &std::io::Error) -> FileError {
    FileError(format!("cannot read {}: {error}", path.display()))
}

impl Files for Snapshot {
    fn environments(&self) -> Result<Vec<String>, FileError> {
        Ok(self.manifests.iter().map(|(name, _)| name.clone()).collect())
    }

    fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        let found = self.manifests.iter().find(|(name, _)| name == environment);
        Ok(found.map(|(_, manifest)| manifest.clone()).unwrap_or_default())
    }

    fn open(&self, entry: &FileEntry) -> Result<Box<dyn Read + Send>, FileError> {
        match self.content(&entry.hash)? {
            Content::Held(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            Content::OnDisk(path) => Ok(Box::new(Verified::new(open(path)?, entry.hash))),
            Content::Unreadable(error) => Err(error.clone()),
        }
    }
}
