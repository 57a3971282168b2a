//! The content of a file, wherever it is.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use natron_host::View;
use natron_host::fs::{Checksum, HashAlgorithm, LARGEST_READ};
use natron_model::{CallError, CallResult, FileEntry, Files};

/// Bytes that can be read any number of times. Clones are cheap, and only `Bytes` is held in memory.
#[derive(Clone)]
pub enum Content {
    Bytes(Arc<[u8]>),
    /// A file of the tree. It is fetched only when it is read.
    Tree(Arc<dyn Files>, FileEntry),
    /// A file of this machine, and its size.
    Local(PathBuf, u64),
    /// A download in a file without a name, and its size.
    Spooled(Arc<File>, u64),
}

impl Default for Content {
    fn default() -> Content {
        Content::Bytes(Arc::default())
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Content {
        Content::Bytes(bytes.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Content {
        text.into_bytes().into()
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::Tree(_, entry) => entry.size,
            Content::Local(_, size) | Content::Spooled(_, size) => *size,
        }
    }

    pub fn open(&self, view: &View) -> CallResult<Box<dyn Read + Send>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Content::Tree(files, entry) => files.open(entry)?,
            Content::Local(path, _) => Box::new(view.open(path)?),
            Content::Spooled(file, _) => Box::new(SpoolReader { file: file.clone(), offset: 0 }),
        })
    }

    /// At most the first `length` bytes.
    pub fn head(&self, view: &View, length: u64) -> CallResult<Cow<'_, [u8]>> {
        if let Content::Bytes(bytes) = self {
            return Ok(Cow::Borrowed(&bytes[..length.min(self.size()) as usize]));
        }
        let mut bytes = Vec::with_capacity(length.min(self.size()) as usize + 1);
        self.open(view)?.take(length).read_to_end(&mut bytes).map_err(|error| self.unreadable(&error))?;
        Ok(bytes.into())
    }

    /// All of it, up to the limit on what is held in memory.
    pub fn read(&self, view: &View) -> CallResult<Cow<'_, [u8]>> {
        if self.size() <= LARGEST_READ {
            // A local file may hold more than its size said.
            let bytes = self.head(view, LARGEST_READ + 1)?;
            if bytes.len() as u64 <= LARGEST_READ {
                return Ok(bytes);
            }
        }
        Err(self.unreadable(&format!("the file is larger than the limit of {} MiB", LARGEST_READ >> 20)))
    }

    pub fn checksum(&self, view: &View, algorithm: HashAlgorithm) -> CallResult<Checksum> {
        match self {
            Content::Tree(_, entry) if algorithm == HashAlgorithm::Sha256 => {
                Ok(Checksum { algorithm, hex: entry.hash.to_string() })
            }
            _ => algorithm.digest(self.open(view)?).map_err(|error| self.unreadable(&error)),
        }
    }

    /// Whether both hold the same bytes. It never fetches a file of the tree.
    pub fn equals(&self, view: &View, other: &Content) -> CallResult<bool> {
        // The kernel's own files claim to be empty or a page long, whatever they hold.
        let claims_size = |content: &Content| matches!(content, Content::Local(_, 0 | 4096));
        match (self, other) {
            _ if self.size() != other.size() && !claims_size(self) && !claims_size(other) => Ok(false),
            (Content::Bytes(bytes), file @ Content::Local(..)) | (file @ Content::Local(..), Content::Bytes(bytes)) => {
                Ok(*file.head(view, bytes.len() as u64 + 1)? == **bytes)
            }
            _ => Ok(self.checksum(view, HashAlgorithm::Sha256)? == other.checksum(view, HashAlgorithm::Sha256)?),
        }
    }

    fn unreadable(&self, reason: &dyn std::fmt::Display) -> CallError {
        match self {
            Content::Local(path, _) => CallError::failed(format!("{}: {reason}", path.display())),
            _ => CallError::failed(format!("Unable to read the source: {reason}")),
        }
    }
}

/// Has a position of its own, so that several can read one file.
struct SpoolReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|length| self.offset += *length as u64)
    }
}
