//! `rawfile_json`: a file with a record on each line.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Settings;

pub struct RawFile {
    pub(crate) path: PathBuf,
    /// Any other folder is the user's to make. It may be on a disk that has yet to be mounted.
    is_default: bool,
}

impl RawFile {
    pub(crate) fn configure(settings: &Settings) -> Result<RawFile, String> {
        let config_dir = Path::new(settings.of_daemon("config_dir"));
        let default = || config_dir.join(settings.of_daemon("root_dir")).join("var/log/salt/events");
        let named = settings.text("filename")?;
        Ok(RawFile { path: named.map_or_else(default, |name| config_dir.join(name)), is_default: named.is_none() })
    }

    /// Returns once the lines are on the disk. The file is opened anew each time, so it can be rotated.
    pub(crate) fn append(&self, lines: impl Iterator<Item = String>) -> io::Result<()> {
        if !self.path.exists() {
            self.path.parent().filter(|_| self.is_default).map(natron_fs::make_folders).transpose()?;
            natron_fs::open_private(&self.path, true)?;
        }
        let mut text: String = lines.map(|line| line + "\n").collect();
        let mut file = natron_fs::append(&self.path)?;
        if !file.metadata()?.is_file() {
            return file.write_all(text.as_bytes());
        }
        file.lock()?;
        let length = file.metadata()?.len();
        if self.ends_within_a_line(length) {
            text.insert(0, '\n');
        }
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_data());
        // The lines will come again, so a full disk must not keep half of one.
        written.inspect_err(|_| drop(file.set_len(length)))
    }

    /// It does if a writer was killed, and the next record must not be joined to that one.
    fn ends_within_a_line(&self, length: u64) -> bool {
        let mut last = [b'\n'];
        let read = |position| File::open(&self.path)?.read_exact_at(&mut last, position);
        length.checked_sub(1).map(read).is_some_and(|read| read.is_ok()) && last != [b'\n']
    }
}
