//! Listing and unpacking tar and zip archives, and packing zip files.
//!
//! Nothing is unpacked in place. An archive goes into a new, private folder, where no link awaits it, and is moved
//! from there once it is whole. So a damaged archive or a full disk leaves the old files as they were.

mod compression;
mod gnu_tar;
mod inheritance;
mod pack;
mod staging;
mod tar;
#[cfg(test)]
mod tests;
mod untar;
mod zip;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

pub use pack::{ZipEntry, pack_zip};
use staging::{Existing, Staging};
use tar::TarReading;

use crate::fs::FileKind;
use crate::{Host, HostError, HostResult, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveFormat {
    /// With any compression.
    Tar,
    Zip,
}

impl ArchiveFormat {
    /// By the ending of a file's name.
    pub fn guess(name: &str) -> Option<ArchiveFormat> {
        const TAR: &str = ".tar .tar.gz .tgz .tar.bz2 .tbz2 .tbz .tar.xz .txz .tar.lzma .tlz .tar.zst .tzst";
        let name = name.to_ascii_lowercase();
        let is_tar = TAR.split(' ').any(|ending| name.ends_with(ending));
        is_tar.then_some(ArchiveFormat::Tar).or(name.ends_with(".zip").then_some(ArchiveFormat::Zip))
    }

    pub fn name(self) -> &'static str {
        if self == ArchiveFormat::Tar { "tar" } else { "zip" }
    }
}

/// One entry of an archive.
#[derive(Clone, Debug)]
pub struct ArchiveMember {
    /// As the archive has it, after options such as `--strip-components`.
    pub name: PathBuf,
    /// `File` stands for all that is neither a folder nor a symbolic link.
    pub kind: FileKind,
    /// Its permission bits, if the listing tells them.
    pub mode: Option<u32>,
    /// Where a symbolic link points, if the listing tells that.
    pub link_target: Option<PathBuf>,
    /// Whether it took GNU tar to list it, and so takes it to unpack it.
    needs_program: bool,
}

impl ArchiveMember {
    /// The name as results show it: a folder's ends in a slash.
    pub fn shown(&self) -> String {
        let ending = if self.kind == FileKind::Directory { "/" } else { "" };
        format!("{}{ending}", self.name.to_string_lossy().trim_end_matches('/'))
    }

    /// The name without `./` and the final slash. It is empty for the archive's root.
    pub fn path(&self) -> PathBuf {
        self.name.components().filter(|part| *part != Component::CurDir).collect()
    }
}

/// An archive, and how to unpack it. It has no `Debug`, since it may hold a password.
#[derive(Clone, Copy)]
pub struct Archive<'a> {
    pub file: &'a Path,
    pub format: ArchiveFormat,
    /// A user's options for `tar` or `unzip`. A common archive without them needs no program.
    pub options: Option<&'a [String]>,
    pub password: Option<&'a str>,
    /// Whether a zip file's members get the modes that it holds.
    pub zip_modes: bool,
    /// The names of a zip file's members that are left out.
    pub excluded: &'a [String],
}

impl<'a> Archive<'a> {
    pub fn new(file: &'a Path, format: ArchiveFormat) -> Archive<'a> {
        Archive { file, format, options: None, password: None, zip_modes: true, excluded: &[] }
    }

    pub fn is_encrypted(&self, view: &View) -> HostResult<bool> {
        Ok(self.format == ArchiveFormat::Zip && zip::is_encrypted(view, self.file)?)
    }

    pub fn members(&self, view: &View) -> HostResult<Vec<ArchiveMember>> {
        match self.format {
            ArchiveFormat::Tar if self.options.is_some() => gnu_tar::list(view, self),
            ArchiveFormat::Tar => self.tar_members(view),
            ArchiveFormat::Zip => zip::list(view, self),
        }
    }

    fn tar_members(&self, view: &View) -> HostResult<Vec<ArchiveMember>> {
        let mut members = Vec::new();
        let reading = tar::read(view, self.file, &mut |header, _| {
            members.push(header.member());
            Ok(())
        })?;
        match reading {
            TarReading::Whole => Ok(members),
            TarReading::Stopped(_) if view.which("tar").is_some() => gnu_tar::list(view, self),
            TarReading::Stopped(reason) => Err(HostError::other(format!(
                "{}: the archive is damaged, or needs the program tar, which is not installed: {}",
                self.file.display(),
                reason.to_string().escape_debug()
            ))),
        }
    }

    /// Unpacks into an existing folder, given the archive's `members`. Returns the unpacker's lines, one for each.
    pub fn extract(&self, host: &Host, members: &[ArchiveMember], target: &Path) -> HostResult<Vec<String>> {
        check_contained(members)?;
        let staging = Staging::inside(host, target)?;
        staging.imitate(host, target, members)?;
        let needs_program = members.iter().any(|member| member.needs_program);
        let lines = match (self.format, self.options) {
            (ArchiveFormat::Tar, None) if !needs_program => untar::unpack(host, self.file, &staging.content())?,
            (ArchiveFormat::Tar, _) => gnu_tar::unpack(host, self, &staging.content())?,
            (ArchiveFormat::Zip, None) => zip::unpack(host, self, &staging.content())?,
            (ArchiveFormat::Zip, Some(options)) => zip::run_unzip(host, self, options, &staging.content(), target)?,
        };
        host.note_change();
        staging.move_to(host, target, members, self.existing())?;
        Ok(lines)
    }

    /// The options that are about files already there, which the unpacker never gets to see.
    fn existing(&self) -> Existing {
        let has = |wanted: &[&str]| self.options.unwrap_or_default().iter().any(|option| wanted.contains(&&**option));
        match self.format {
            ArchiveFormat::Tar if has(&["k", "-k", "--keep-old-files", "--skip-old-files"]) => Existing::Keep,
            ArchiveFormat::Tar if has(&["--keep-newer-files"]) => Existing::KeepNewer,
            ArchiveFormat::Zip if has(&["-n"]) => Existing::Keep,
            ArchiveFormat::Zip if has(&["-u", "-uo", "-ou"]) => Existing::KeepNewer,
            _ => Existing::Replace,
        }
    }
}

/// Refuses an archive with a member that would land outside the folder that it is unpacked in.
pub fn check_contained(members: &[ArchiveMember]) -> HostResult<()> {
    let links: HashSet<PathBuf> =
        members.iter().filter(|member| member.kind == FileKind::Symlink).map(ArchiveMember::path).collect();
    for member in members {
        let path = member.path();
        let flaw = if path.has_root() {
            "is an absolute path"
        } else if path.components().any(|part| part == Component::ParentDir) {
            "has '..' in its path"
        } else if path.ancestors().skip(1).any(|folder| links.contains(folder))
            || (member.kind != FileKind::Symlink && links.contains(&path))
        {
            "would be written through a symbolic link"
        } else {
            continue;
        };
        return Err(HostError::other(format!("Refusing the archive: its member '{}' {flaw}", member.name.display())));
    }
    Ok(())
}
