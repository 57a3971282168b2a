//! A file that gets its name only once it is whole.

use std::fs::File;
use std::io;

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};

use super::place::{Place, descriptor_path};

/// The next content of a file. Where the file system allows, it has no name until it is complete,
/// so that a killed run leaves nothing behind.
pub(super) struct Draft {
    pub file: File,
    place: Place,
    is_named: bool,
}

impl Draft {
    pub fn beside(target: &Place) -> io::Result<Draft> {
        let place = target.temporary_sibling()?;
        let flags = OFlag::O_TMPFILE | OFlag::O_RDWR | OFlag::O_CLOEXEC;
        match openat(&place.folder, ".", flags, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from) {
            Ok(file) if descriptor_path(&file).exists() => Ok(Draft { file, place, is_named: false }),
            _ => Ok(Draft { file: place.open(OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL)?, place, is_named: true }),
        }
    }

    pub fn move_to(&mut self, target: &Place) -> io::Result<()> {
        let folder = &self.place.folder;
        let name = self.place.name.as_os_str();
        if !self.is_named {
            linkat(AT_FDCWD, &descriptor_path(&self.file), folder, name, AtFlags::AT_SYMLINK_FOLLOW)?;
            self.is_named = true;
        }
        renameat(folder, name, &target.folder, target.name.as_os_str())?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = unlinkat(&self.place.folder, self.place.name.as_os_str(), UnlinkatFlags::NoRemoveDir);
        }
    }
}
