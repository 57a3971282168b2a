//! The hold on a minion, which keeps away the state runs that nobody typed.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use natron_model::condition::Hold;

fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("hold")
}

/// The hold that is in force. A file that cannot be read holds the minion too.
pub fn current(data_dir: &Path) -> Option<Hold> {
    let read = || natron_bus::decode(&std::fs::read(path(data_dir))?).map_err(io::Error::other);
    let hold = match read() {
        Ok(hold) => hold,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
        Err(error) => Hold {
            user: "somebody".to_owned(),
            reason: Some(format!("{} cannot be read: {error}", path(data_dir).display())),
            since: Timestamp::UNIX_EPOCH,
            until: None,
        },
    };
    hold.is_in_force(Timestamp::now()).then_some(hold)
}

pub fn set(data_dir: &Path, hold: &Hold) -> io::Result<()> {
    natron_config::create_data_dir(data_dir)?;
    natron_fs::write_durably(&path(data_dir), &natron_bus::encode(hold).map_err(io::Error::other)?)
}

pub fn release(data_dir: &Path) -> io::Result<()> {
    match natron_fs::remove_file(path(data_dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
