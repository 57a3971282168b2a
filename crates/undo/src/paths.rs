//! Putting one path back.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use natron_engine::fail;
use natron_engine::files::parent_of;
use natron_host::fs::{Attributes, DeviceNumber, FileKind, LARGEST_READ, Links, Stat};
use natron_host::{AtPath, Host};
use natron_model::CallResult;

use crate::archive;
use crate::snapshot::{Node, PathSnapshot, Snapshot, digest};

pub struct PathRestorer<'a> {
    pub host: &'a Host,
    /// Where the old content is.
    pub folders: &'a [PathBuf],
    /// Whether a folder that is in the way goes with all that it holds.
    pub force: bool,
}

impl PathRestorer<'_> {
    pub fn restore(&self, path: &Path, wanted: &Snapshot) -> CallResult<()> {
        let host = self.host;
        let current = host.lstat(path)?;
        let Snapshot::Path(wanted) = wanted else { return self.clear(path, current) };
        if !host.is_dir(parent_of(path)) {
            return fail("the folder that held it is gone");
        }
        let attributes = Attributes::mode(wanted.mode).owned_by(wanted.uid, wanted.gid);
        let device = |major, minor| DeviceNumber { major, minor };
        let make_node = |kind, device| {
            self.clear(path, current)?;
            CallResult::Ok(host.make_node(path, kind, device, attributes)?)
        };
        match wanted.node {
            Node::File => self.restore_content(path, wanted, current, attributes)?,
            Node::Directory if current.is_some_and(|stat| stat.is_dir()) => {}
            Node::Directory => {
                self.clear(path, current)?;
                host.make_dirs(path, attributes)?;
            }
            Node::Symlink(ref target) => {
                self.clear(path, current.filter(Stat::is_dir))?;
                return Ok(host.symlink(path, target, attributes)?);
            }
            Node::CharDevice(major, minor) if !is_node(current, FileKind::CharDevice, device(major, minor)) => {
                make_node(FileKind::CharDevice, device(major, minor))?;
            }
            Node::BlockDevice(major, minor) if !is_node(current, FileKind::BlockDevice, device(major, minor)) => {
                make_node(FileKind::BlockDevice, device(major, minor))?;
            }
            Node::Pipe if !is_node(current, FileKind::Pipe, device(0, 0)) => make_node(FileKind::Pipe, device(0, 0))?,
            Node::Socket if !is_node(current, FileKind::Socket, device(0, 0)) => {
                return fail("only the program that listens on a socket can make it");
            }
            Node::CharDevice(..) | Node::BlockDevice(..) | Node::Pipe | Node::Socket => {}
        }
        host.set_attributes(path, attributes, Links::NoFollow)?;
        host.set_extended_attributes(path, &wanted.extended)?;
        // A file whose content has changed keeps the present time, or programs that go by it would miss the change.
        if wanted.has_set_times || current.is_none() {
            host.set_times(path, Some(wanted.times.0), Some(wanted.times.1))?;
        }
        Ok(())
    }

    fn clear(&self, path: &Path, current: Option<Stat>) -> CallResult<()> {
        match current {
            Some(stat) if stat.is_dir() && !self.force => Ok(self.host.remove_empty_dir(path)?),
            Some(stat) if stat.is_dir() && has_mount(path) => fail("something is mounted in it"),
            Some(_) => Ok(self.host.remove(path).map(drop)?),
            None => Ok(()),
        }
    }

    fn restore_content(
        &self,
        path: &Path,
        wanted: &PathSnapshot,
        current: Option<Stat>,
        attributes: Attributes,
    ) -> CallResult<()> {
        let host = self.host;
        let file = current.filter(Stat::is_file);
        let Some(checksum) = &wanted.content else {
            return if file.is_some() { Ok(()) } else { fail("it is gone, and its content was not saved") };
        };
        let is_same_file = file.is_some_and(|file| file.inode == wanted.inode);
        if is_same_file && digest(host.open(path)?).at(path)? == *checksum {
            return Ok(());
        }
        let mut content = self.content(checksum)?;
        // A file that was edited in place is edited back, for its hard links and for those who have it open.
        let may_edit = |file: Stat| file.links > 1 || file.attributes() == attributes;
        let size = content.metadata().at(path)?.len();
        if is_same_file && file.is_some_and(|file| may_edit(file) && file.size.max(size) <= LARGEST_READ) {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).at(path)?;
            return Ok(host.overwrite_file(path, &bytes)?);
        }
        self.clear(path, current.filter(|stat| !stat.is_file() && !stat.is_symlink()))?;
        Ok(host.write_stream(path, content, attributes, Links::NoFollow)?)
    }

    fn content(&self, checksum: &str) -> CallResult<File> {
        match self.folders.iter().find(|folder| folder.join(checksum).exists()) {
            Some(folder) => Ok(archive::content(folder, checksum).at(folder)?),
            None => fail("its saved content is gone"),
        }
    }
}

fn is_node(current: Option<Stat>, kind: FileKind, device: DeviceNumber) -> bool {
    current.is_some_and(|stat| stat.kind == kind && stat.device == device)
}

/// Whether a file system is mounted at or below the folder. If that cannot be told, one may be.
fn has_mount(folder: &Path) -> bool {
    let escapes = [("\\", "\\134"), (" ", "\\040"), ("\t", "\\011"), ("\n", "\\012")];
    let listed = escapes.iter().fold(folder.to_string_lossy().into_owned(), |path, (from, to)| path.replace(from, to));
    let Ok(table) = std::fs::read("/proc/self/mountinfo") else { return true };
    let table = String::from_utf8_lossy(&table);
    table.lines().filter_map(|line| line.split(' ').nth(4)).any(|point| Path::new(point).starts_with(&listed))
}
