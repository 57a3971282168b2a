//! Walking the folders of a tree and hashing what is new.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use natron_model::{ContentHash, FileEntry, FileError, Manifest};

use crate::evidence::{Evidence, Kind, Links};
use crate::known::{Hashed, Known};
use crate::snapshot::{Content, unreadable};
use crate::stamp::Stamp;
use crate::verify::Hashing;
use crate::{Ignore, SMALL_FILE};

/// The most that one snapshot holds in memory. Other files are read from disk, and checked, when asked for.
const HELD_BYTES: u64 = 64 << 20;

/// What one pass over a tree has found.
pub(crate) struct Findings {
    pub manifests: Vec<(String, Manifest)>,
    pub contents: HashMap<ContentHash, Content>,
    pub known: Known,
    pub evidence: Evidence,
    /// How many entries each root has at its top. One that does not exist is left out.
    pub root_sizes: HashMap<PathBuf, usize>,
}

/// What the scans of one attempt have in common.
pub(crate) struct Attempt {
    pub began: SystemTime,
    pub links: Links,
    /// Files that are written all the time. They are listed, but whoever needs one fails.
    pub restless_files: HashSet<PathBuf>,
}

pub(crate) struct Scan<'a> {
    earlier: &'a Known,
    ignore: &'a Ignore,
    attempt: &'a mut Attempt,
    found: Findings,
    held_bytes: u64,
    /// The environment so far. The last of its roots is being walked.
    manifest: Manifest,
    /// The folders from that root down to the one being read.
    ancestors: Vec<PathBuf>,
}

impl<'a> Scan<'a> {
    pub fn new(earlier: &'a Known, ignore: &'a Ignore, attempt: &'a mut Attempt) -> Scan<'a> {
        let found = Findings {
            manifests: Vec::new(),
            contents: HashMap::new(),
            known: Known::default(),
            evidence: Evidence::since(attempt.began),
            root_sizes: HashMap::new(),
        };
        Scan { earlier, ignore, attempt, found, held_bytes: 0, manifest: Manifest::default(), ancestors: Vec::new() }
    }

    pub fn run(mut self, roots: &[(String, Vec<PathBuf>)]) -> Result<Findings, FileError> {
        for (environment, folders) in roots {
            for folder in folders {
                self.manifest.roots.push(folder.to_string_lossy().into_owned());
                self.walk_root(folder)?;
            }
            self.found.manifests.push((environment.clone(), std::mem::take(&mut self.manifest)));
        }
        Ok(self.found)
    }

    fn walk_root(&mut self, root: &Path) -> Result<(), FileError> {
        let real = std::path::absolute(root).and_then(|root| self.resolve(Path::new("/"), &root));
        let Some(real) = unless_gone(root, real)? else { return Ok(()) };
        if let Some(size) = self.walk(real, "")? {
            self.found.root_sizes.insert(root.to_owned(), size);
        }
        Ok(())
    }

    /// Adds what lies in a folder, and gives the number of its entries. `prefix` is empty, or the folder's served name
    /// and a slash. A folder that can't be listed fails the snapshot, since `file.recurse` with `clean` would take it
    /// for empty.
    fn walk(&mut self, folder: PathBuf, prefix: &str) -> Result<Option<usize>, FileError> {
        let metadata = unless_gone(&folder, fs::symlink_metadata(&folder))?;
        let served_before = self.served_count();
        let size = self.add_entries(&folder, prefix)?;
        // What goes on in an ignored folder is no change of the tree.
        let is_ignored = prefix.strip_suffix('/').is_some_and(|name| self.ignore.hides(name));
        let disturbs = !is_ignored || self.served_count() > served_before;
        let note = if disturbs { Evidence::note } else { Evidence::note_aside };
        note(&mut self.found.evidence, Kind::Folder, folder, metadata.as_ref().map(Stamp::of));
        Ok(size)
    }

    fn served_count(&self) -> usize {
        self.manifest.files.len() + self.manifest.directories.len() + self.manifest.symlinks.len()
    }

    fn add_entries(&mut self, folder: &Path, prefix: &str) -> Result<Option<usize>, FileError> {
        let Some(entries) = unless_gone(folder, fs::read_dir(folder))? else { return Ok(None) };
        self.ancestors.push(folder.to_owned());
        let mut size = 0;
        // They wait until this folder is closed, so that a deep tree needs no more descriptors than a flat one.
        let mut subfolders = Vec::new();
        for entry in entries {
            let Some(entry) = unless_gone(folder, entry)? else { break };
            size += 1;
            let name = format!("{prefix}{}", entry.file_name().display());
            if name != ".git"
                && let Some(subfolder) = self.add(folder, &entry, &name)?
            {
                subfolders.push((subfolder, name + "/"));
            }
        }
        for (subfolder, prefix) in subfolders {
            self.walk(subfolder, &prefix)?;
        }
        self.ancestors.pop();
        Ok(Some(size))
    }

    /// Adds one entry under its served name. If it is a folder to walk, gives where that really is.
    fn add(&mut self, folder: &Path, entry: &DirEntry, name: &str) -> Result<Option<PathBuf>, FileError> {
        let is_served = !self.ignore.hides(name) && !self.manifest.files.contains_key(name);
        let mut path = entry.path();
        let Some(mut metadata) = unless_gone(&path, entry.metadata())? else { return Ok(None) };
        if metadata.is_symlink() {
            if is_served && let Ok(Some(target)) = self.found.evidence.link_target(&mut self.attempt.links, &path) {
                self.manifest.symlinks.entry(name.to_owned()).or_insert_with(|| target.to_string_lossy().into_owned());
            }
            // A dangling or circular link is only a link.
            let real = self.resolve(folder, entry.file_name().as_ref()).ok();
            let Some(real) = real.filter(|real| !self.ancestors.contains(real)) else { return Ok(None) };
            let Ok(its_metadata) = fs::symlink_metadata(&real) else {
                self.found.evidence.note_gap();
                return Ok(None);
            };
            self.found.evidence.note_aside(Kind::Link, real.clone(), Some(Stamp::of(&its_metadata)));
            path = real;
            metadata = its_metadata;
        }
        if metadata.is_dir() {
            if is_served {
                self.manifest.directories.insert(name.to_owned());
            }
            return Ok(Some(path));
        }
        if is_served && metadata.is_file() {
            self.add_file(name, path, &metadata);
        }
        Ok(None)
    }

    fn add_file(&mut self, name: &str, path: PathBuf, metadata: &Metadata) {
        let stamp = Stamp::of(metadata);
        let is_restless = self.attempt.restless_files.contains(&path);
        let hashed = if is_restless {
            Err(io::Error::other("it keeps changing"))
        } else if name.contains(char::REPLACEMENT_CHARACTER) && path.to_str().is_none() {
            Err(io::Error::other("its name is not UTF-8"))
        } else {
            self.hash(&path, stamp)
        };
        if hashed.is_err() {
            self.found.evidence.note_gap();
        }
        let (hash, size, content) = match hashed {
            Ok(Hashed { hash, size, held: Some(bytes) }) => (hash, size, Content::Held(bytes)),
            Ok(Hashed { hash, size, held: None }) => (hash, size, Content::OnDisk(path.clone())),
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            // It stays listed, so that whoever needs it learns why it can't be had.
            Err(error) => {
                let error = unreadable(&path, &error);
                (ContentHash::of(error.0.as_bytes()), stamp.size, Content::Unreadable(error))
            }
        };
        self.found.contents.entry(hash).or_insert(content);
        let root = self.manifest.roots.len() - 1;
        self.manifest.files.insert(name.to_owned(), FileEntry { hash, size, mode: metadata.mode() & 0o7777, root });
        // A large file is checked against its hash when it is used, so its upload need not hold up other jobs.
        let disturbs = !is_restless && stamp.size <= SMALL_FILE;
        let note = if disturbs { Evidence::note } else { Evidence::note_aside };
        note(&mut self.found.evidence, Kind::File, path, Some(stamp));
    }

    fn resolve(&mut self, folder: &Path, path: &Path) -> io::Result<PathBuf> {
        self.found.evidence.resolve(&mut self.attempt.links, folder, path)
    }

    fn hash(&mut self, path: &Path, stamp: Stamp) -> io::Result<Hashed> {
        let hashed = match self.earlier.0.get(&stamp).or(self.found.known.0.get(&stamp)) {
            Some(hashed) => hashed.clone(),
            None => {
                let file = File::open(path)?;
                let hashed = read(&file, stamp.size, stamp.size <= SMALL_FILE && self.held_bytes < HELD_BYTES)?;
                // What was written between the stamp and the reading is evidence too, and must not be remembered.
                let afterwards = Stamp::of(&file.metadata()?);
                if afterwards != stamp {
                    if stamp.size <= SMALL_FILE {
                        self.found.evidence.note(Kind::File, path.to_owned(), Some(afterwards));
                    }
                    return Ok(hashed);
                }
                hashed
            }
        };
        self.held_bytes += hashed.held.as_ref().map_or(0, |bytes| bytes.len() as u64);
        if stamp.is_settled(self.attempt.began) {
            self.found.known.0.insert(stamp, hashed.clone());
        }
        Ok(hashed)
    }
}

fn read(file: &File, expected_size: u64, keeps_content: bool) -> io::Result<Hashed> {
    if keeps_content {
        let mut bytes = Vec::with_capacity(expected_size as usize + 1);
        file.take(SMALL_FILE).read_to_end(&mut bytes)?;
        return Ok(Hashed { hash: ContentHash::of(&bytes), size: bytes.len() as u64, held: Some(bytes.into()) });
    }
    let mut content = Hashing::new(io::BufReader::with_capacity(1 << 17, file));
    let size = io::copy(&mut content, &mut io::sink())?;
    Ok(Hashed { hash: content.hash(), size, held: None })
}

/// What has gone since it was listed is no error: the evidence shows that the tree has changed.
fn unless_gone<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, FileError> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(unreadable(path, &error)),
    }
}
