//! The record of an edit that is under way.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::fcntl::{OFlag, renameat};
use nix::unistd::{UnlinkatFlags, geteuid, unlinkat};

use super::live::filler;
use crate::fs::draft::Draft;
use crate::fs::place::Place;
use crate::fs::{HashAlgorithm, Links};

const TITLE: &str = "Natron edit: offset, length of the old bytes, then the old and the new bytes:";

/// An edit: from `start` to its end, a file holds `before` and is to hold `after`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Splice {
    pub start: usize,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// What became of an edit whose journal is still there.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Condition {
    /// It was either not begun or finished.
    Whole,
    /// Up to `end` the file has old and new bytes. What follows was appended by others.
    HalfDone { end: usize },
    /// Somebody has changed the file since, and their content stands.
    Changed,
}

/// `content`, and a blank line that makes it `width` bytes long.
pub(super) fn padded(content: &[u8], width: usize) -> Vec<u8> {
    [content, &filler(width - content.len())].concat()
}

impl Splice {
    pub fn between(old: &[u8], new: &[u8]) -> Splice {
        let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        Splice { start, before: old[start..].to_vec(), after: new[start..].to_vec() }
    }

    /// How many bytes the edit works on.
    pub fn width(&self) -> usize {
        self.before.len().max(self.after.len())
    }

    /// Any of an edit's pages may have reached the disk before a crash, so each byte is judged alone.
    pub fn condition(&self, content: &[u8]) -> Condition {
        let Some(rest) = content.get(self.start..) else { return Condition::Changed };
        let window = &rest[..rest.len().min(self.width())];
        if window == self.before || window == self.after {
            return Condition::Whole;
        }
        let old = padded(&self.before, self.width());
        let new = padded(&self.after, self.width());
        let is_explained = |(index, byte): (usize, &u8)| {
            let is_unwritten = *byte == 0 && index >= self.before.len();
            *byte == old[index] || *byte == new[index] || is_unwritten
        };
        if window.len() >= self.before.len() && window.iter().enumerate().all(is_explained) {
            Condition::HalfDone { end: self.start + window.len() }
        } else if rest.starts_with(&self.before) || (rest.starts_with(&self.after) && !self.after.is_empty()) {
            Condition::Whole
        } else {
            Condition::Changed
        }
    }

    fn parse(record: &[u8]) -> Option<Splice> {
        let (head, body) = record.split_at(memchr::memchr(b'\n', record)? + 1);
        let (start, length) = str::from_utf8(head).ok()?.strip_prefix(TITLE)?.trim().split_once(' ')?;
        let (before, after) = body.split_at_checked(length.parse().ok()?)?;
        Some(Splice { start: start.parse().ok()?, before: before.to_vec(), after: after.to_vec() })
    }
}

/// A hidden file that only Natron's user can read, and that exists only while its edit is under way.
pub(super) struct Journal(Place);

impl Journal {
    /// Where the journal of a file may be: beside it, or if that folder is read-only or full, among temporary files.
    fn places(file: &Place) -> io::Result<impl Iterator<Item = Place>> {
        let digest = HashAlgorithm::Sha256.digest(file.name.as_bytes())?.hex;
        let beside = Place { folder: file.folder.try_clone()?, name: format!(".natron-edit-{digest:.16}~").into() };
        let name = format!(".natron-edit-{digest:.16}-{}~", file.folder.metadata()?.ino());
        let elsewhere = [Path::new("/var/tmp").join(&name), std::env::temp_dir().join(&name)];
        Ok([beside].into_iter().chain(elsewhere.into_iter().filter_map(|path| Place::of(&path, Links::NoFollow).ok())))
    }

    /// Returns once the record is on the disk.
    pub fn write(file: &Place, splice: &Splice) -> io::Result<Journal> {
        let mut first_error = None;
        for journal in Journal::places(file)?.map(Journal) {
            match journal.rewrite(splice) {
                Ok(()) => return Ok(journal),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| io::ErrorKind::NotFound.into()))
    }

    pub fn rewrite(&self, splice: &Splice) -> io::Result<()> {
        let mut draft = Draft::beside(&self.0)?;
        let head = format!("{TITLE} {} {}\n", splice.start, splice.before.len());
        for part in [head.as_bytes(), &splice.before, &splice.after] {
            draft.file.write_all(part)?;
        }
        draft.file.sync_all()?;
        draft.move_to(&self.0)?;
        // Some file systems cannot sync a folder, and keep their names by other means.
        let folder = Place { folder: self.0.folder.try_clone()?, name: ".".into() };
        let _ = folder.open(OFlag::O_RDONLY).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// The journal that an interrupted edit of `file` left. One that another user could have written does not count.
    pub fn find(file: &Place) -> io::Result<Option<(Journal, Splice)>> {
        for place in Journal::places(file)? {
            let Ok(mut record) = place.open(OFlag::O_RDONLY | OFlag::O_NOCTTY) else { continue };
            let metadata = record.metadata()?;
            if !metadata.is_file() || metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
                continue;
            }
            let mut bytes = Vec::new();
            record.read_to_end(&mut bytes)?;
            if let Some(splice) = Splice::parse(&bytes) {
                return Ok(Some((Journal(place), splice)));
            }
        }
        Ok(None)
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(unlinkat(&self.0.folder, self.0.name.as_os_str(), UnlinkatFlags::NoRemoveDir)?)
    }

    /// Keeps the record under a name that no edit looks for, and gives that name.
    pub fn set_aside(&self) -> io::Result<String> {
        let kept = self.0.temporary_sibling()?;
        renameat(&self.0.folder, self.0.name.as_os_str(), &kept.folder, kept.name.as_os_str())?;
        Ok(kept.name.display().to_string())
    }
}
