//! The copies that `backup: minion` keeps of replaced files. They have Salt's names, under a folder that mirrors the root.

use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};

use jiff::civil::DateTime;
use natron_host::View;
use natron_model::CallResult;
use natron_value::Map;

/// What follows the file's own name. It always has the length of the example.
const STAMP: &str = "_%a_%b_%d_%H:%M:%S_%6f_%Y";
const STAMP_LENGTH: usize = "_Mon_Jan_05_12:00:00_000000_2026".len();

pub struct Backup {
    /// The name of the file that it is a copy of.
    pub file_name: String,
    pub path: PathBuf,
    pub time: DateTime,
    pub size: u64,
}

/// Where all backups are.
pub fn folder(opts: &Map) -> Option<PathBuf> {
    Some(Path::new(opts.get_str("cachedir")?).join("file_backup"))
}

/// A path's counterpart below the folder of backups. No `..` leads out of that.
pub fn mirrored(backups: &Path, path: &Path) -> PathBuf {
    let mut mirrored = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => mirrored.push(name),
            Component::ParentDir => _ = mirrored.pop(),
            _ => {}
        }
    }
    backups.join(mirrored)
}

/// The path for a copy of a file that is made now.
pub fn next_path(backups: &Path, file: &Path) -> PathBuf {
    let mut copy = mirrored(backups, file).into_os_string();
    copy.push(jiff::ZonedDateTime::now().strftime(STAMP).to_string());
    copy.into()
}

/// The backups of the files in one folder of the machine, newest first.
pub fn of_folder(view: &View, backups: &Path, folder: &Path) -> CallResult<Vec<Backup>> {
    let mut found = Vec::new();
    for entry in view.walk(mirrored(backups, folder), 1)? {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some((file_name, stamp)) = name.split_at_checked(name.len().saturating_sub(STAMP_LENGTH)) else { continue };
        if let Ok(time) = DateTime::strptime(STAMP, stamp)
            && entry.stat.is_file()
        {
            found.push(Backup { file_name: file_name.to_owned(), path: entry.path, time, size: entry.stat.size });
        }
    }
    found.sort_by_key(|backup| Reverse(backup.time));
    Ok(found)
}
