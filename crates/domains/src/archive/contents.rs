//! An archive's members, compared with the folder that they belong in.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_engine::fail;
use natron_engine::files::Disk;
use natron_host::View;
use natron_host::archive::{ArchiveFormat, ArchiveMember};
use natron_host::fs::{Attributes, FileKind, Links, Stat};
use natron_model::CallResult;

/// The files to compare with. A state looks at its [`Disk`]. An action that has just downloaded or unpacked an archive
/// looks at the host.
pub trait FileTree {
    fn view(&self) -> &View;

    /// It does not follow a link.
    fn stat_of(&self, path: &Path) -> CallResult<Option<Stat>>;

    /// Everything under a folder. It never descends into a link.
    fn all_below(&self, folder: &Path) -> CallResult<Vec<(PathBuf, Stat)>>;
}

impl FileTree for View {
    fn view(&self) -> &View {
        self
    }

    fn stat_of(&self, path: &Path) -> CallResult<Option<Stat>> {
        Ok(self.lstat(path)?)
    }

    fn all_below(&self, folder: &Path) -> CallResult<Vec<(PathBuf, Stat)>> {
        let entries = self.walk(folder, usize::MAX)?;
        Ok(entries.into_iter().map(|entry| (entry.path, entry.stat)).collect())
    }
}

impl FileTree for Disk<'_> {
    fn view(&self) -> &View {
        self.state.view
    }

    fn stat_of(&self, path: &Path) -> CallResult<Option<Stat>> {
        self.stat(path, Links::NoFollow)
    }

    fn all_below(&self, folder: &Path) -> CallResult<Vec<(PathBuf, Stat)>> {
        let nodes = self.walk(folder, usize::MAX)?;
        Ok(nodes.into_iter().map(|(path, node)| (path, node.stat)).collect())
    }
}

pub struct ArchiveContents {
    pub members: Rc<[ArchiveMember]>,
    /// Whether any member is not in the folder.
    pub is_incomplete: bool,
    /// The members whose places hold something of another type.
    pub blocked: Vec<ArchiveMember>,
    /// A symbolic link in the place of a folder that the archive only implies.
    pub link_in_the_way: Option<PathBuf>,
}

impl ArchiveContents {
    pub fn compare(files: &impl FileTree, members: Rc<[ArchiveMember]>, target: &Path) -> CallResult<ArchiveContents> {
        let kind_at = |relative: &Path| -> CallResult<Option<FileKind>> {
            let stat = files.stat_of(&target.join(relative))?;
            Ok(stat.map(|stat| if stat.is_dir() || stat.is_symlink() { stat.kind } else { FileKind::File }))
        };
        let by_path: BTreeMap<PathBuf, &ArchiveMember> = members.iter().map(|member| (member.path(), member)).collect();
        let mut is_incomplete = false;
        let mut link_in_the_way = None;
        let mut blocked = Vec::<ArchiveMember>::new();
        let mut implied_folders = HashSet::new();
        for (path, member) in by_path.iter().filter(|(path, _)| path.file_name().is_some()) {
            // The paths are sorted, so those below a blocked one follow it. If they seem to exist, that is through a link.
            if blocked.last().is_some_and(|above| path.starts_with(above.path())) {
                continue;
            }
            for folder in path.ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
                let is_newly_implied = !by_path.contains_key(folder) && implied_folders.insert(folder);
                if is_newly_implied && kind_at(folder)? == Some(FileKind::Symlink) {
                    link_in_the_way = Some(target.join(folder));
                }
            }
            match kind_at(path)? {
                None => is_incomplete = true,
                Some(kind) if kind != member.kind => blocked.push((*member).clone()),
                Some(_) => {}
            }
        }
        Ok(ArchiveContents { members, is_incomplete, blocked, link_in_the_way })
    }

    /// The first parts of the members' names. As in Salt, `.` is one.
    pub fn tops(&self) -> BTreeSet<&Path> {
        self.members.iter().filter_map(|member| member.name.iter().next()).map(Path::new).collect()
    }

    /// What lies directly in the folder once the archive is unpacked, and whether each is a folder.
    pub fn children(&self) -> BTreeMap<PathBuf, bool> {
        let child = |member: &ArchiveMember| {
            let path = member.path();
            Some((path.iter().next()?.into(), member.kind == FileKind::Directory || path.iter().count() > 1))
        };
        self.members.iter().filter_map(child).collect()
    }

    /// Whether there is a file or a second folder at the top. Salt counts only the folders that a tar archive lists.
    pub fn is_loose(&self, format: ArchiveFormat) -> bool {
        let mut folders = HashSet::new();
        for member in self.members.iter() {
            let mut parts = member.name.iter();
            match (parts.next(), parts.next(), member.kind) {
                (_, None, FileKind::File) => return true,
                (top, None, FileKind::Directory) => folders.insert(top),
                (top, Some(_), _) if format == ArchiveFormat::Zip => folders.insert(top),
                _ => false,
            };
        }
        folders.len() > 1
    }
}

/// The paths at and below `top` that lack the owner. No symbolic link is entered.
pub fn wrongly_owned(files: &impl FileTree, top: &Path, owner: Attributes) -> CallResult<Vec<PathBuf>> {
    let Some(stat) = files.stat_of(top)? else { return Ok(Vec::new()) };
    if let Some(reason) = files.view().refusal(top, Links::NoFollow) {
        return fail(reason);
    }
    let mut all = vec![(top.to_owned(), stat)];
    if stat.is_dir() {
        all.extend(files.all_below(top)?);
    }
    all.retain(|(_, stat)| owner.or(stat.attributes()) != stat.attributes());
    Ok(all.into_iter().map(|(path, _)| path).collect())
}
