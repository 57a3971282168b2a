//! Reading tar archives of files, folders and links, which needs no program.

use std::ffi::OsStr;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tar::{Entries, Entry, EntryType};

use super::ArchiveMember;
use super::compression::Compression;
use crate::fs::FileKind;
use crate::{AtPath, HostError, HostResult, View};

/// What the headers say of one member.
pub(super) struct MemberHeader {
    pub name: PathBuf,
    pub content: MemberContent,
    pub mode: u32,
    pub user: MemberOwner,
    pub group: MemberOwner,
    pub modified: Timestamp,
}

pub(super) enum MemberContent {
    File { size: u64 },
    Folder,
    Symlink(PathBuf),
    HardLink(PathBuf),
}

pub(super) struct MemberOwner {
    pub name: String,
    pub id: u32,
}

impl MemberHeader {
    pub fn member(&self) -> ArchiveMember {
        let kind = match self.content {
            MemberContent::Folder => FileKind::Directory,
            MemberContent::Symlink(_) => FileKind::Symlink,
            MemberContent::File { .. } | MemberContent::HardLink(_) => FileKind::File,
        };
        let link_target = if let MemberContent::Symlink(target) = &self.content { Some(target.clone()) } else { None };
        ArchiveMember { name: self.name.clone(), kind, mode: Some(self.mode), link_target, needs_program: false }
    }
}

/// How far reading an archive got.
pub(super) enum TarReading {
    Whole,
    /// It met what only GNU tar can judge: a device, a sparse file, a rare compression or an odd header.
    Stopped(io::Error),
}

type Visit<'a> = &'a mut dyn FnMut(MemberHeader, &mut dyn Read) -> HostResult<()>;

/// Shows each member to `visit`, with its data.
pub(super) fn read(view: &View, path: &Path, visit: Visit<'_>) -> HostResult<TarReading> {
    let mut file = view.open(path)?;
    match Compression::of(&mut file).at(path)? {
        Some(compression) => compression.read_through(file, path, |pipe| {
            read_from(BufReader::new(pipe), |archive| archive.entries(), compression.proves_whole(), path, visit)
        }),
        None => read_from(BufReader::new(file), |archive| archive.entries_with_seek(), false, path, visit),
    }
}

pub(super) fn cut_short(path: &Path) -> HostError {
    HostError::other(format!("{}: the archive is cut short", path.display()))
}

/// If the compression's own checks prove that the input `is_whole`, it may end after any member.
fn read_from<R: Read>(
    input: R,
    entries: impl FnOnce(&mut tar::Archive<Watched<R>>) -> io::Result<Entries<'_, Watched<R>>>,
    is_whole: bool,
    path: &Path,
    visit: Visit<'_>,
) -> HostResult<TarReading> {
    let mut archive = tar::Archive::new(Watched { input, has_ended: false });
    let mut reading = TarReading::Whole;
    let mut is_tar = false;
    for entry in entries(&mut archive).at(path)? {
        match entry.and_then(|mut entry| Ok((read_header(&mut entry)?, entry))) {
            Ok((Some(header), mut entry)) => visit(header, &mut entry)?,
            Ok((None, _)) => {}
            Err(reason) => {
                reading = TarReading::Stopped(reason);
                break;
            }
        }
        is_tar = true;
    }
    // An archive marks its end with a block of zeros, and reading stops there.
    let lacks_end = archive.into_inner().has_ended;
    let is_cut = match reading {
        TarReading::Whole => lacks_end && !(is_whole && is_tar),
        TarReading::Stopped(_) => lacks_end && is_tar,
    };
    if is_cut { Err(cut_short(path)) } else { Ok(reading) }
}

/// `None` for a remark on the whole archive, such as the commit that `git archive` notes.
fn read_header(entry: &mut Entry<'_, impl Read>) -> io::Result<Option<MemberHeader>> {
    let basic = entry.header();
    let entry_type = basic.entry_type();
    // Some packers, such as npm, leave the owners blank.
    let owner = |name: Option<&[u8]>, id: io::Result<u64>| MemberOwner {
        name: String::from_utf8_lossy(name.unwrap_or_default()).into_owned(),
        id: id.ok().and_then(|id| id.try_into().ok()).unwrap_or(0),
    };
    let mut user = owner(basic.username_bytes(), basic.uid());
    let mut group = owner(basic.groupname_bytes(), basic.gid());
    let mode = basic.mode()? & 0o7777;
    let mut modified = Timestamp::from_second(basic.mtime()?.cast_signed()).map_err(io::Error::other)?;

    for extension in entry.pax_extensions()?.into_iter().flatten() {
        let extension = extension?;
        let value = || String::from_utf8_lossy(extension.value_bytes()).into_owned();
        match extension.key_bytes() {
            b"comment" => {}
            _ if entry_type.is_pax_global_extensions() => return Err(io::Error::other("it has a global header")),
            b"uname" => user.name = value(),
            b"gname" => group.name = value(),
            b"mtime" => modified = parse_time(&value())?,
            key if key.starts_with(b"GNU.sparse.") => return Err(io::Error::other("it has a sparse file")),
            _ => {}
        }
    }

    let name = entry.path_bytes();
    let link = entry.link_name_bytes().unwrap_or_default();
    let content = match entry_type {
        EntryType::XGlobalHeader => return Ok(None),
        EntryType::Directory => MemberContent::Folder,
        // The oldest format has no type for folders.
        EntryType::Regular if name.ends_with(b"/") => MemberContent::Folder,
        EntryType::Regular => MemberContent::File { size: entry.size() },
        EntryType::Symlink => MemberContent::Symlink(OsStr::from_bytes(&link).into()),
        EntryType::Link => MemberContent::HardLink(relative(&link)),
        _ => return Err(io::Error::other("it has a member that is no plain file, folder or link")),
    };
    Ok(Some(MemberHeader { name: relative(&name), content, mode, user, group, modified }))
}

/// Takes leading slashes off, as tar does.
fn relative(name: &[u8]) -> PathBuf {
    match name.iter().position(|byte| *byte != b'/') {
        Some(start) => OsStr::from_bytes(&name[start..]).into(),
        None => ".".into(),
    }
}

/// Seconds since 1970, with any fraction.
fn parse_time(text: &str) -> io::Result<Timestamp> {
    format!("{text}s").parse().and_then(Timestamp::from_duration).map_err(io::Error::other)
}

/// Notes when its input runs out.
struct Watched<R> {
    input: R,
    has_ended: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.has_ended |= count == 0 && !buffer.is_empty();
        Ok(count)
    }
}

impl<R: Seek> Seek for Watched<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.input.seek(position)
    }
}
