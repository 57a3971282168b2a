//! Zip files. They are read here, since few servers have `unzip`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::Path;

use zip::read::ZipFile;
use zip::{ZipArchive, ZipReadOptions};

use super::staging::{apply_umask, make_folder, set_mode};
use super::{Archive, ArchiveMember};
use crate::fs::FileKind;
use crate::{AtPath, Command, Host, HostResult, View};

const PATH_MAX: u64 = 4096;

fn open(view: &View, file: &Path) -> HostResult<ZipArchive<BufReader<File>>> {
    ZipArchive::new(BufReader::new(view.open(file)?)).at(file)
}

fn member(entry: &ZipFile<impl Read>) -> io::Result<ArchiveMember> {
    let folder_or_file = if entry.is_dir() { FileKind::Directory } else { FileKind::File };
    let kind = if entry.is_symlink() { FileKind::Symlink } else { folder_or_file };
    let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0).map(|mode| mode & 0o7777);
    Ok(ArchiveMember { name: entry.name()?.into_owned().into(), kind, mode, link_target: None, needs_program: false })
}

fn is_excluded(archive: &Archive, member: &ArchiveMember) -> bool {
    archive.excluded.iter().any(|name| member.name.as_os_str() == name.as_str())
}

pub(super) fn list(view: &View, archive: &Archive) -> HostResult<Vec<ArchiveMember>> {
    let mut zip = open(view, archive.file)?;
    let members = (0..zip.len()).map(|index| member(&zip.by_index_raw(index)?));
    let mut members = members.collect::<io::Result<Vec<_>>>().at(archive.file)?;
    members.retain(|member| !is_excluded(archive, member));
    Ok(members)
}

pub(super) fn is_encrypted(view: &View, file: &Path) -> HostResult<bool> {
    let mut zip = open(view, file)?;
    Ok((0..zip.len()).any(|index| zip.by_index_raw(index).is_ok_and(|entry| entry.encrypted())))
}

pub(super) fn unpack(host: &Host, archive: &Archive, folder: &Path) -> HostResult<Vec<String>> {
    let mut zip = open(host, archive.file)?;
    let mut names = Vec::new();
    let mut links = Vec::new();
    let mut folder_modes = Vec::new();
    for index in 0..zip.len() {
        let member = member(&zip.by_index_raw(index).at(archive.file)?).at(archive.file)?;
        if is_excluded(archive, &member) {
            continue;
        }
        let path = folder.join(member.path());
        let mut write = || {
            let options = ZipReadOptions::new().password(archive.password.map(str::as_bytes));
            let mut entry = zip.by_index_with_options(index, options)?;
            let mode = member.mode.filter(|_| archive.zip_modes);
            make_folder(host, path.parent().unwrap_or(folder))?;
            match member.kind {
                FileKind::Directory => {
                    make_folder(host, &path)?;
                    folder_modes.extend(mode.map(|mode| (path.clone(), mode)));
                }
                FileKind::Symlink => links.push((io::read_to_string(entry.take(PATH_MAX))?, path.clone())),
                _ => {
                    io::copy(&mut entry, &mut File::create(&path)?)?;
                    mode.map_or_else(|| apply_umask(host, &path, 0o666), |mode| set_mode(&path, mode))?;
                }
            }
            io::Result::Ok(())
        };
        write().at(archive.file.join(&member.name))?;
        names.push(member.name.to_string_lossy().into_owned());
    }
    // Links come after the files, so that nothing is written through one. Then the modes, which may forbid writing.
    links.into_iter().try_for_each(|(target, path)| symlink(target, path)).at(archive.file)?;
    folder_modes.into_iter().rev().try_for_each(|(path, mode)| set_mode(&path, mode)).at(archive.file)?;
    Ok(names)
}

/// The lines read as if `unzip` had worked in `target`.
pub(super) fn run_unzip(
    host: &Host,
    archive: &Archive,
    options: &[String],
    folder: &Path,
    target: &Path,
) -> HostResult<Vec<String>> {
    let password = archive.password.into_iter().flat_map(|password| ["-P", password]);
    let command = Command::new("unzip").args(password).args(options).arg(archive.file).cwd(folder);
    let target = target.to_string_lossy();
    // A name for the working folder that is as long as the target's, since `unzip` pads its lines.
    let here = format!("./{}.", "/".repeat(target.len().saturating_sub(3)));
    let command = command.args(["-d", &here]).args((!archive.excluded.is_empty()).then_some("-x"));
    let printed = host.run(&command.args(archive.excluded))?.checked()?;
    Ok(printed.lines().map(|line| line.replacen(&here, target.trim_end_matches('/'), 1)).collect())
}
