//! Zip files. They are read here, since few servers have `unzip`.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use zip::read::ZipFile;
use zip::{ZipArchive, ZipReadOptions};

use super::{Archive, Member};
use crate::fs::FileKind;
use crate::{AtPath, Command, Host, HostResult, View};

const PATH_MAX: u64 = 4096;

fn open(view: &View, file: &Path) -> HostResult<ZipArchive<BufReader<File>>> {
    ZipArchive::new(BufReader::new(view.open(file)?)).at(file)
}

fn member(entry: &ZipFile<impl Read>) -> io::Result<Member> {
    let folder_or_file = if entry.is_dir() { FileKind::Directory } else { FileKind::File };
    let kind = if entry.is_symlink() { FileKind::Symlink } else { folder_or_file };
    Ok(Member { name: entry.name()?.into_owned().into(), kind })
}

pub(super) fn list(view: &View, file: &Path) -> HostResult<Vec<Member>> {
    let mut zip = open(view, file)?;
    (0..zip.len()).map(|index| member(&zip.by_index_raw(index)?)).collect::<io::Result<_>>().at(file)
}

pub(super) fn is_encrypted(view: &View, file: &Path) -> HostResult<bool> {
    let mut zip = open(view, file)?;
    Ok((0..zip.len()).any(|index| zip.by_index_raw(index).is_ok_and(|entry| entry.encrypted())))
}

pub(super) fn unpack(host: &Host, archive: &Archive, folder: &Path) -> HostResult<Vec<String>> {
    let mut zip = open(host, archive.file)?;
    let (mut names, mut links, mut folders) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..zip.len() {
        let options = ZipReadOptions::new().password(archive.password.map(str::as_bytes));
        let mut entry = zip.by_index_with_options(index, options).at(archive.file)?;
        let member = member(&entry).at(archive.file)?;
        let path = folder.join(member.path());
        let mode = entry.unix_mode().filter(|mode| archive.zip_modes && mode & 0o777 != 0);
        let mode = |default: u32| Permissions::from_mode(mode.map_or(default & !host.umask(), |mode| mode & 0o7777));
        let mut write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            match member.kind {
                FileKind::Directory => fs::create_dir_all(&path).map(|()| folders.push((path.clone(), mode(0o777)))),
                FileKind::Symlink => {
                    io::read_to_string((&mut entry).take(PATH_MAX)).map(|target| links.push((target, path.clone())))
                }
                _ => {
                    let mut file = File::create(&path)?;
                    io::copy(&mut entry, &mut file)?;
                    file.set_permissions(mode(0o666))
                }
            }
        };
        write().at(archive.file.join(&member.name))?;
        names.push(member.name.to_string_lossy().into_owned());
    }
    // Links come after the files, so that nothing is written through one. Then the modes, which may forbid writing.
    links.into_iter().try_for_each(|(target, path)| symlink(target, path)).at(archive.file)?;
    folders.into_iter().rev().try_for_each(|(path, mode)| fs::set_permissions(path, mode)).at(archive.file)?;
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
    let printed = host.run(&command.args(["-d", &here]))?.checked()?;
    Ok(printed.lines().map(|line| line.replacen(&here, target.trim_end_matches('/'), 1)).collect())
}
