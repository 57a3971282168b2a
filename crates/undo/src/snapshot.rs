//! How a path or another resource stood at one moment.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use natron_engine::files::PathResource;
use natron_engine::{Extent, Library, Resource, Target, fail};
use natron_host::fs::{ExtendedAttributes, FileKind, HashAlgorithm, Inspected};
use natron_host::{AtPath, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::Map;
use serde::{Deserialize, Serialize};

/// A folder with more than this below it is not saved.
const MOST_ENTRIES: usize = 200_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Key {
    /// A name need not be text, so it is no `PathBuf`.
    Path(OsString),
    Resource(ResourceId),
}

impl Key {
    pub fn id(&self) -> ResourceId {
        match self {
            Key::Path(path) => PathResource::new(path).id(),
            Key::Resource(id) => id.clone(),
        }
    }
}

/// A [`Target`] as it is stored. Only a path has an extent.
pub type SavedTarget = (Key, Extent);

pub fn saved_target(target: &Target) -> SavedTarget {
    match target {
        Target::Path(path, extent) => (Key::Path(path.into()), *extent),
        Target::Resource(id) => (Key::Resource(id.clone()), Extent::Attributes),
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Snapshot {
    Absent,
    Path(Box<PathSnapshot>),
    Resource(Map),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PathSnapshot {
    pub node: Node,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub extended: ExtendedAttributes,
    /// The SHA-256 of a file. `None` if the action could not change its content.
    pub content: Option<String>,
    pub inode: u64,
    /// Of access and of modification.
    pub times: (i64, i64),
    /// Whether the action was about the times. Otherwise a difference in them counts for nothing.
    pub has_set_times: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File,
    Directory,
    Symlink(OsString),
    CharDevice(u32, u32),
    BlockDevice(u32, u32),
    Pipe,
    Socket,
}

impl Snapshot {
    /// Whether both are alike in all that both know, apart from times.
    pub fn agrees_with(&self, other: &Snapshot) -> bool {
        let (Snapshot::Path(one), Snapshot::Path(other)) = (self, other) else { return self == other };
        let is_same_content = one.content.is_none() || other.content.is_none() || one.content == other.content;
        let is_same_owner = one.uid == other.uid && one.gid == other.gid;
        one.node == other.node
            && one.mode == other.mode
            && is_same_owner
            && one.extended == other.extended
            && is_same_content
    }

    /// Whether nothing would have to be done to make `current` like this.
    pub fn is_met_by(&self, current: &Snapshot) -> bool {
        let has_other_time = match (self, current) {
            (Snapshot::Path(wanted), Snapshot::Path(current)) => {
                wanted.has_set_times && wanted.times.1 != current.times.1
            }
            _ => false,
        };
        self.agrees_with(current) && !has_other_time
    }

    /// Takes from another look at the same path what this one left out.
    pub fn complete_from(&mut self, other: &Snapshot) {
        if let (Snapshot::Path(own), Snapshot::Path(other)) = (self, other)
            && own.node == other.node
        {
            own.content = own.content.take().or_else(|| other.content.clone());
            own.has_set_times |= other.has_set_times;
        }
    }

    pub fn content(&self) -> Option<&String> {
        if let Snapshot::Path(path) = self { path.content.as_ref() } else { None }
    }

    pub fn has_content(&self) -> bool {
        self.content().is_some()
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Snapshot::Path(path) if path.node == Node::Directory)
    }
}

/// Reads a file to its end, and gives its SHA-256.
pub type Digester<'a> = &'a mut dyn FnMut(File) -> io::Result<String>;

pub fn digest(file: File) -> io::Result<String> {
    Ok(HashAlgorithm::Sha256.digest(file)?.hex)
}

/// All that it takes to look at a host.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub view: &'a View,
    pub minion: MinionView<'a>,
    pub library: &'a Library,
}

impl Survey<'_> {
    /// Everything that the targets cover, each folder before what is in it. It leaves out what cannot be put back.
    pub fn take_all(&self, targets: &[SavedTarget], digester: Digester<'_>) -> CallResult<Vec<(Key, Snapshot)>> {
        let mut snapshots = Vec::new();
        for (key, extent) in targets {
            if matches!(key, Key::Resource(id) if self.library.restorer(id).is_none()) {
                continue;
            }
            snapshots.push((key.clone(), self.take(key, *extent, digester)?));
            for (path, _) in self.below(key, *extent)? {
                let key = Key::Path(path.into());
                let snapshot = self.take(&key, Extent::Content, digester)?;
                snapshots.push((key, snapshot));
            }
        }
        Ok(snapshots)
    }

    pub fn take(&self, key: &Key, extent: Extent, digester: Digester<'_>) -> CallResult<Snapshot> {
        match key {
            Key::Path(path) => match self.view.inspect(path.as_ref())? {
                Some(found) => Ok(Snapshot::Path(self.of_path(path.as_ref(), &found, extent, digester)?.into())),
                None => Ok(Snapshot::Absent),
            },
            Key::Resource(id) => {
                let Some(restorer) = self.library.restorer(id) else { return fail(cannot_restore(id)) };
                Ok((restorer.snapshot)(id, self.view, self.minion)?.map_or(Snapshot::Absent, Snapshot::Resource))
            }
        }
    }

    /// How many bytes of content the targets cover.
    pub fn size_of(&self, targets: &[SavedTarget]) -> CallResult<u64> {
        let mut total: u64 = 0;
        for (key, extent) in targets.iter().filter(|(_, extent)| matches!(extent, Extent::Content | Extent::Tree)) {
            let Key::Path(path) = key else { continue };
            let own = self.view.lstat(path)?.filter(|stat| stat.is_file()).map(|stat| stat.size);
            let sizes = self.below(key, *extent)?.into_iter().map(|(_, size)| size);
            total = sizes.chain(own).fold(total, u64::saturating_add);
        }
        Ok(total)
    }

    /// The paths below a folder that is saved as a tree, each with its size if it is a file.
    fn below(&self, key: &Key, extent: Extent) -> CallResult<Vec<(PathBuf, u64)>> {
        let (Key::Path(top), Extent::Tree) = (key, extent) else { return Ok(Vec::new()) };
        if !self.view.lstat(top)?.is_some_and(|stat| stat.is_dir()) {
            return Ok(Vec::new());
        }
        let entries = self.view.walk(top, usize::MAX)?;
        if entries.len() > MOST_ENTRIES {
            return fail(format!("the folder holds more than {MOST_ENTRIES} paths"));
        }
        Ok(entries
            .into_iter()
            .map(|entry| (entry.path, if entry.stat.is_file() { entry.stat.size } else { 0 }))
            .collect())
    }

    fn of_path(
        &self,
        path: &Path,
        found: &Inspected,
        extent: Extent,
        digester: Digester<'_>,
    ) -> CallResult<PathSnapshot> {
        let stat = found.stat();
        let node = match stat.kind {
            FileKind::File => Node::File,
            FileKind::Directory => Node::Directory,
            FileKind::Symlink => Node::Symlink(self.view.read_link(path)?.into()),
            FileKind::CharDevice => Node::CharDevice(stat.device.major, stat.device.minor),
            FileKind::BlockDevice => Node::BlockDevice(stat.device.major, stat.device.minor),
            FileKind::Pipe => Node::Pipe,
            FileKind::Socket => Node::Socket,
        };
        let reads_content = stat.is_file() && matches!(extent, Extent::Content | Extent::Tree);
        Ok(PathSnapshot {
            node,
            mode: stat.mode,
            uid: stat.uid,
            gid: stat.gid,
            extended: found.extended_attributes().at(path)?,
            content: reads_content.then(|| digester(found.open()?)).transpose().at(path)?,
            inode: stat.inode,
            times: (stat.atime as i64, stat.mtime as i64),
            has_set_times: extent == Extent::Times,
        })
    }
}

pub fn cannot_restore(id: &ResourceId) -> String {
    format!("Natron cannot put back a resource of the kind {}", id.kind)
}
