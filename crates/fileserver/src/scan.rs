//! Walking the folders of a tree and hashing what is new.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use natron_model::{ContentHash, FileEntry, FileError, Manifest};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::snapshot::Content;
use crate::verify::Hashing;
use crate::{Ignore, SMALL_FILE};

/// The most that one snapshot holds in memory. Other files are read from disk, and checked, when asked for.
const HELD_BYTES: u64 = 64 << 20;

/// A file written this recently could be written again without a new timestamp, so its stamp is not trusted.
const SETTLING_SECONDS: i64 = 2;

/// Changes whenever a file's content may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct Stamp {
    inode: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Stamp {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Stamp { inode: (metadata.dev(), metadata.ino()), size: metadata.len(), changed }
    }
}

#[derive(Clone)]
struct Hashed {
    hash: ContentHash,
    size: u64,
    held: Option<Arc<[u8]>>,
}

/// The files that an earlier scan read.
#[derive(Default)]
pub(crate) struct Known(HashMap<Stamp, Hashed>);

impl Known {
    /// A file that is missing or damaged only costs time.
    pub fn load(path: &Path) -> Known {
        let saved = std::fs::read(path).ok().and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
        let large: Vec<(Stamp, ContentHash)> = saved.unwrap_or_default();
        Known(large.into_iter().map(|(stamp, hash)| (stamp, Hashed { hash, size: stamp.size, held: None })).collect())
    }

    pub fn save_if_changed(&self, earlier: &Known, path: &Path) {
        let large = self.large();
        if large != earlier.large()
            && let Ok(bytes) = rmp_serde::to_vec(&large.into_iter().collect::<Vec<_>>())
            && let Err(error) = crate::cache::write_whole(path, &bytes)
        {
            tracing::debug!("cannot write {}: {error}", path.display());
        }
    }

    fn large(&self) -> BTreeMap<Stamp, ContentHash> {
        self.0.iter().filter(|(stamp, _)| stamp.size > SMALL_FILE).map(|(stamp, file)| (*stamp, file.hash)).collect()
    }
}

pub(crate) struct Scan<'a> {
    earlier: &'a Known,
    ignore: &'a Ignore,
    settled_before: i64,
    known: Known,
    contents: HashMap<ContentHash, Content>,
    held_bytes: u64,
}

impl<'a> Scan<'a> {
    pub fn new(earlier: &'a Known, ignore: &'a Ignore) -> Scan<'a> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64);
        let (known, contents) = Default::default();
        Scan { earlier, ignore, settled_before: now - SETTLING_SECONDS, known, contents, held_bytes: 0 }
    }

    pub fn finish(self) -> (Known, HashMap<ContentHash, Content>) {
        (self.known, self.contents)
    }

    pub fn environment(&mut self, folders: &[PathBuf]) -> Result<Manifest, FileError> {
        let roots = folders.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
        let mut manifest = Manifest { roots, ..Manifest::default() };
        for (root, folder) in folders.iter().enumerate() {
            let is_served = |entry: &DirEntry| entry.depth() != 1 || entry.file_name() != ".git";
            for found in WalkDir::new(folder).min_depth(1).follow_links(true).into_iter().filter_entry(is_served) {
                match found {
                    Ok(entry) => self.add(&mut manifest, root, folder, &entry),
                    Err(error) => self.add_unreachable(&mut manifest, folder, &error)?,
                }
            }
        }
        Ok(manifest)
    }

    fn served_name<'p>(&self, folder: &Path, path: &'p Path) -> Option<&'p str> {
        path.strip_prefix(folder).ok()?.to_str().filter(|name| !name.is_empty() && !self.ignore.hides(name))
    }

    fn add(&mut self, manifest: &mut Manifest, root: usize, folder: &Path, entry: &DirEntry) {
        let Some(name) = self.served_name(folder, entry.path()) else { return };
        if manifest.files.contains_key(name) {
            return;
        }
        if entry.path_is_symlink() {
            add_symlink(manifest, name, entry.path());
        }
        if entry.file_type().is_dir() {
            manifest.directories.insert(name.to_owned());
        } else if let Some(metadata) = std::fs::metadata(entry.path()).ok().filter(Metadata::is_file) {
            let (hash, size, content) = match self.hash(entry.path(), &metadata) {
                Ok(Hashed { hash, size, held: Some(bytes) }) => (hash, size, Content::Held(bytes)),
                Ok(Hashed { hash, size, held: None }) => (hash, size, Content::OnDisk(entry.path().to_owned())),
                Err(error) if error.kind() == ErrorKind::NotFound => return,
                // It stays listed, so that whoever needs it learns why it can't be had.
                Err(error) => {
                    let error = FileError(format!("cannot read {}: {error}", entry.path().display()));
                    (ContentHash::of(error.0.as_bytes()), metadata.len(), Content::Unreadable(error))
                }
            };
            self.contents.entry(hash).or_insert(content);
            manifest.files.insert(name.to_owned(), FileEntry { hash, size, mode: metadata.mode() & 0o7777, root });
        }
    }

    /// A dangling or circular link is only a link. A folder that can't be listed fails the snapshot, since
    /// `file.recurse` with `clean` would take it for empty.
    fn add_unreachable(&self, manifest: &mut Manifest, folder: &Path, error: &walkdir::Error) -> Result<(), FileError> {
        let path = error.path().unwrap_or(folder);
        match error.io_error() {
            Some(cause) if cause.kind() != ErrorKind::NotFound && (path.is_dir() || !path.is_symlink()) => {
                Err(FileError(format!("cannot read {}: {cause}", path.display())))
            }
            _ => {
                if let Some(name) = self.served_name(folder, path) {
                    add_symlink(manifest, name, path);
                }
                Ok(())
            }
        }
    }

    fn hash(&mut self, path: &Path, metadata: &Metadata) -> io::Result<Hashed> {
        let stamp = Stamp::of(metadata);
        let hashed = match self.earlier.0.get(&stamp).or(self.known.0.get(&stamp)) {
            Some(hashed) => hashed.clone(),
            None if stamp.size <= SMALL_FILE && self.held_bytes < HELD_BYTES => {
                let mut bytes = Vec::with_capacity(stamp.size as usize + 1);
                File::open(path)?.take(SMALL_FILE).read_to_end(&mut bytes)?;
                Hashed { hash: ContentHash::of(&bytes), size: bytes.len() as u64, held: Some(bytes.into()) }
            }
            None => {
                let mut content = Hashing::new(io::BufReader::with_capacity(1 << 17, File::open(path)?));
                let size = io::copy(&mut content, &mut io::sink())?;
                Hashed { hash: content.hash(), size, held: None }
            }
        };
        self.held_bytes += hashed.held.as_ref().map_or(0, |bytes| bytes.len() as u64);
        if stamp.changed.0 < self.settled_before {
            self.known.0.insert(stamp, hashed.clone());
        }
        Ok(hashed)
    }
}

fn add_symlink(manifest: &mut Manifest, name: &str, path: &Path) {
    if let Ok(target) = std::fs::read_link(path) {
        manifest.symlinks.entry(name.to_owned()).or_insert_with(|| target.to_string_lossy().into_owned());
    }
}
