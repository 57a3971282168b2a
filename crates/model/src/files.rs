//! A tree of files, as `salt://` shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// The SHA-256 of a file's content.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContentHash(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl ContentHash {
    pub fn of(content: &[u8]) -> ContentHash {
        ring::digest::digest(&ring::digest::SHA256, content).into()
    }
}

impl From<ring::digest::Digest> for ContentHash {
    fn from(digest: ring::digest::Digest) -> ContentHash {
        ContentHash(digest.as_ref().try_into().expect("content is hashed with SHA-256"))
    }
}

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    pub hash: ContentHash,
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// Which of the manifest's `roots` holds it.
    pub root: usize,
}

/// What one environment holds. Paths are relative, with `/` and without `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The folders that were laid over each other, for messages.
    pub roots: Vec<String>,
    #[serde(deserialize_with = "in_one_go")]
    pub files: BTreeMap<String, FileEntry>,
    pub directories: BTreeSet<String>,
    /// Symbolic links with their targets as written. One that leads to a file is in `files` as well.
    pub symlinks: BTreeMap<String, String>,
}

/// Each job reads a manifest. Its files come in order, so building the map from all of them takes no searching.
fn in_one_go<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, FileEntry>, D::Error> {
    struct Files;

    impl<'de> Visitor<'de> for Files {
        type Value = BTreeMap<String, FileEntry>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("files by their paths")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut files: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| files.next_entry().transpose()).collect()
        }
    }

    deserializer.deserialize_map(Files)
}

impl Manifest {
    /// The name of a file for messages and origins, such as `/srv/salt/web/init.sls`.
    pub fn full_path(&self, path: &str) -> String {
        match self.files.get(path).and_then(|entry| self.roots.get(entry.root)) {
            Some(root) => format!("{}/{path}", root.trim_end_matches('/')),
            None => format!("salt://{path}"),
        }
    }

    /// The files whose path starts with `prefix`, in order.
    pub fn files_under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a String, &'a FileEntry)> {
        use std::ops::Bound::{Included, Unbounded};
        self.files.range::<str, _>((Included(prefix), Unbounded)).take_while(move |(path, _)| path.starts_with(prefix))
    }
}

/// A file exists but could not be had. Holds the whole message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct FileError(pub String);

/// One snapshot of a tree. It answers the same for as long as it lives, or fails.
pub trait Files: Send + Sync {
    /// In the configured order.
    fn environments(&self) -> Result<Vec<String>, FileError>;

    /// Empty for an unknown environment.
    fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError>;

    /// Streams an entry of a manifest. Reading fails rather than end in other content than its hash names.
    fn open(&self, entry: &FileEntry) -> Result<Box<dyn Read + Send>, FileError>;

    /// Says that these entries will probably be read.
    fn prefetch(&self, _entries: &[FileEntry]) -> Result<(), FileError> {
        Ok(())
    }

    /// An entry's whole content. Callers check its size first.
    fn read(&self, entry: &FileEntry) -> Result<Vec<u8>, FileError> {
        let mut content = Vec::new();
        self.open(entry)?.read_to_end(&mut content).map_err(|error| FileError(error.to_string()))?;
        Ok(content)
    }
}

/// A parsed `salt://path?saltenv=name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaltUrl {
    /// In a manifest's form.
    pub path: String,
    pub environment: Option<String>,
}

impl SaltUrl {
    /// `None` if the text has another scheme. A `|` before the path, which is Salt's mark of an odd name, is dropped.
    pub fn parse(url: &str) -> Option<SaltUrl> {
        let rest = url.strip_prefix("salt://")?.trim_start_matches('|');
        let (path, environment) = match rest.split_once("?saltenv=") {
            Some((path, environment)) => (path, Some(environment.to_owned())),
            None => (rest, None),
        };
        Some(SaltUrl { path: SaltUrl::normalise(path), environment })
    }

    /// Drops empty and `.` parts and resolves `..`. A path that climbs out keeps its `..`, so it names no file.
    pub fn normalise(path: &str) -> String {
        let mut parts = Vec::new();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        parts.join("/")
    }
}

/// A `base` environment held in memory: the empty tree, and tests' trees.
#[derive(Default)]
pub struct MemoryFiles {
    manifest: Arc<Manifest>,
    contents: BTreeMap<ContentHash, Arc<[u8]>>,
}

impl MemoryFiles {
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> MemoryFiles {
        let mut manifest = Manifest::default();
        let mut contents = BTreeMap::new();
        for (path, text) in files {
            let hash = ContentHash::of(text.as_bytes());
            manifest.files.insert(path.to_owned(), FileEntry { hash, size: text.len() as u64, mode: 0o644, root: 0 });
            manifest.directories.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
            contents.insert(hash, text.as_bytes().into());
        }
        MemoryFiles { manifest: Arc::new(manifest), contents }
    }
}

impl Files for MemoryFiles {
    fn environments(&self) -> Result<Vec<String>, FileError> {
        Ok(vec!["base".to_owned()])
    }

    fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        Ok(if environment == "base" { self.manifest.clone() } else { Arc::default() })
    }

    fn open(&self, entry: &FileEntry) -> Result<Box<dyn Read + Send>, FileError> {
        let content =
            self.contents.get(&entry.hash).ok_or_else(|| FileError(format!("no file has hash {}", entry.hash)))?;
        Ok(Box::new(std::io::Cursor::new(content.clone())))
    }
}
