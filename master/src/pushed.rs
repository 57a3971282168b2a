//! Keeping the files that minions send with `cp.push`.
//!
//! A minion names only a path below `minions/ID/files`, where the id is the one that its key has proved.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use natron_bus::push::PushedPiece;
use natron_config::MasterConfig;
use natron_fs::WholeFile;
use natron_model::MinionId;

/// Parallel states can send several files in one job.
const MOST_AT_ONCE: usize = 4;
const DEEPEST_PATH: usize = 64;
const LONGEST_NAME: usize = 255;

/// The files that one job is sending, by their tokens. They vanish when this is dropped.
#[derive(Default)]
pub struct Uploads(HashMap<u64, Upload>);

struct Upload {
    file: WholeFile,
    length: u64,
}

impl Uploads {
    /// A failure ends the piece's file. Blocks on the disk.
    pub fn take(&mut self, config: &MasterConfig, minion: &MinionId, piece: PushedPiece) -> anyhow::Result<()> {
        let most_mib = config.file_recv_max_size.context("the master takes no files, since `file_recv` is off")?;
        // An id has no slash, and is neither `.` nor `..`.
        let own_folder = config.common.data_dir.join("cache/minions").join(minion.as_str());
        self.take_into(&own_folder, most_mib, piece)
    }

    fn take_into(&mut self, own_folder: &Path, most_mib: u64, piece: PushedPiece) -> anyhow::Result<()> {
        let earlier = self.0.remove(&piece.token);
        check_path(&piece.path)?;
        let length = piece.offset.saturating_add(piece.bytes.len() as u64);
        ensure!(
            length.max(piece.size) <= most_mib.saturating_mul(1 << 20),
            "it is larger than the master's `file_recv_max_size` of {most_mib} MiB"
        );
        let mut file = match earlier {
            Some(upload) if upload.length == piece.offset => upload.file,
            None if piece.offset == 0 => self.begin(own_folder)?,
            _ => bail!("the master lacks an earlier piece of it, as after a lost connection"),
        };
        file.write_all(&piece.bytes).context("the master cannot write it")?;
        if piece.is_last {
            return keep(file, &own_folder.join("files"), &piece.path).context("the master cannot keep it");
        }
        self.0.insert(piece.token, Upload { file, length });
        Ok(())
    }

    fn begin(&self, own_folder: &Path) -> anyhow::Result<WholeFile> {
        ensure!(self.0.len() < MOST_AT_ONCE, "a job can send only {MOST_AT_ONCE} files at a time");
        let incoming = own_folder.join("incoming");
        let begun = natron_fs::prepare_scratch_folder(&incoming).and_then(|()| WholeFile::new_in(&incoming));
        begun.context("the master cannot write it")
    }
}

fn check_path(names: &[String]) -> anyhow::Result<()> {
    ensure!((1..=DEEPEST_PATH).contains(&names.len()), "its path must have 1 to {DEEPEST_PATH} parts");
    for name in names {
        ensure!(name.len() <= LONGEST_NAME, "a name in its path is longer than {LONGEST_NAME} bytes");
        let is_plain =
            !matches!(name.as_str(), "" | "." | "..") && !name.contains(|c: char| c == '/' || c.is_control());
        ensure!(is_plain, "its path may not hold {name:?}");
    }
    Ok(())
}

/// Returns once the file and its name are on the disk, since the minion may then remove its own.
fn keep(file: WholeFile, top: &Path, names: &[String]) -> anyhow::Result<()> {
    let path: PathBuf = top.join(names.join("/"));
    let folders: Vec<_> = path.ancestors().skip(1).take(names.len()).collect();
    // No minion can make a link here, but an operator may have, as by unpacking an archive.
    for folder in folders.iter().rev() {
        match folder.symlink_metadata() {
            Ok(found) => ensure!(found.is_dir(), "a file or a link stands where its path needs a folder"),
            Err(error) if error.kind() == ErrorKind::NotFound => natron_fs::make_folders(folder)?,
            Err(error) => return Err(error.into()),
        }
    }
    file.file().sync_all()?;
    file.replace(&path)?;
    Ok(folders.iter().try_for_each(|folder| std::fs::File::open(folder)?.sync_all())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(path: &[&str], offset: u64, length: usize, is_last: bool) -> PushedPiece {
        let path = path.iter().map(|name| (*name).to_owned()).collect();
        PushedPiece { token: 1, path, size: 0, offset, bytes: vec![7; length], is_last }
    }

    #[test]
    fn a_pushed_file_is_whole_within_its_limit_and_in_its_folder() {
        let top = tempfile::tempdir().unwrap();
        let own = top.path().join("web1");
        let count = |folder: &Path| std::fs::read_dir(folder).unwrap().count();
        let mut uploads = Uploads::default();
        let mut take = |piece| uploads.take_into(&own, 1, piece).map_err(|error| format!("{error:#}"));

        for path in [&["..", "x"][..], &["../x"], &["/x"], &["a", ""], &["."], &["a\0b"], &[], &["a"; 65]] {
            assert!(take(piece(path, 0, 1, true)).unwrap_err().contains("its path"), "{path:?}");
        }
        assert_eq!(count(top.path()), 0);

        take(piece(&["a", "b"], 0, 3, false)).unwrap();
        assert!(!own.join("files/a/b").exists());
        take(piece(&["a", "b"], 3, 2, true)).unwrap();
        assert_eq!(std::fs::read(own.join("files/a/b")).unwrap(), [7; 5]);

        // The size that the minion claims is not what counts.
        take(piece(&["a", "b"], 0, 1 << 20, false)).unwrap();
        assert!(take(piece(&["a", "b"], 1 << 20, 1, true)).unwrap_err().contains("file_recv_max_size"));
        take(piece(&["a", "b"], 0, 3, false)).unwrap();
        assert!(take(piece(&["a", "b"], 4, 1, true)).unwrap_err().contains("earlier piece"));
        assert_eq!(std::fs::read(own.join("files/a/b")).unwrap(), [7; 5]);

        natron_fs::symlink(top.path(), own.join("files/link")).unwrap();
        assert!(take(piece(&["link", "x"], 0, 1, true)).unwrap_err().contains("a link"));
        assert_eq!([count(top.path()), count(&own.join("incoming"))], [1, 0]);
    }
}
