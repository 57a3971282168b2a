//! An archive's members, held against the folder that they belong in.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use natron_host::archive::{Format, Member};
use natron_host::fs::{Attributes, FileKind, Links};
use natron_host::{HostResult, View};

pub struct Contents {
    pub members: Vec<Member>,
    /// Whether any member is not in the folder.
    pub is_incomplete: bool,
    /// The members whose places hold something of another type.
    pub blocked: Vec<Member>,
    /// A symbolic link in the place of a folder that the archive only implies.
    pub detour: Option<PathBuf>,
}

impl Contents {
    /// `is_gone` tells what a dry run would have removed.
    pub fn survey(
        view: &View,
        members: Vec<Member>,
        target: &Path,
        is_gone: impl Fn(&Path) -> bool,
    ) -> HostResult<Contents> {
        let kind_at = |path: &Path| {
            let path = target.join(path);
            Ok(view.lstat(&path)?.filter(|_| !is_gone(&path)).map(|stat| match stat.kind {
                kind @ (FileKind::Directory | FileKind::Symlink) => kind,
                _ => FileKind::File,
            })) as HostResult<_>
        };
        let by_path: BTreeMap<PathBuf, &Member> = members.iter().map(|member| (member.path(), member)).collect();
        let (mut is_incomplete, mut detour) = (false, None);
        let (mut blocked, mut implied) = (Vec::<Member>::new(), HashSet::new());
        for (path, member) in by_path.iter().filter(|(path, _)| path.file_name().is_some()) {
            // Paths are sorted, so all below a blocked one follow it. They are somebody else's, if they seem to exist.
            if blocked.last().is_some_and(|above| path.starts_with(above.path())) {
                continue;
            }
            for folder in path.ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
                if !by_path.contains_key(folder)
                    && implied.insert(folder)
                    && kind_at(folder)? == Some(FileKind::Symlink)
                {
                    detour = Some(target.join(folder));
                }
            }
            match kind_at(path)? {
                None => is_incomplete = true,
                Some(kind) if kind != member.kind => blocked.push((*member).clone()),
                Some(_) => {}
            }
        }
        Ok(Contents { members, is_incomplete, blocked, detour })
    }

    /// The first parts of the members' names. As in Salt, `.` is one.
    pub fn tops(&self) -> BTreeSet<&Path> {
        self.members.iter().filter_map(|member| member.name.iter().next()).map(Path::new).collect()
    }

    /// What lies directly in the folder once the archive is unpacked, and whether each is a folder.
    pub fn children(&self) -> BTreeMap<PathBuf, bool> {
        let child = |member: &Member| {
            let path = member.path();
            Some((path.iter().next()?.into(), member.kind == FileKind::Directory || path.iter().count() > 1))
        };
        self.members.iter().filter_map(child).collect()
    }

    /// Whether there is a file or a second folder at the top. Salt counts only the folders that a tar archive lists.
    pub fn is_loose(&self, format: Format) -> bool {
        let mut folders = HashSet::new();
        for member in &self.members {
            let mut parts = member.name.iter();
            match (parts.next(), parts.next(), member.kind) {
                (_, None, FileKind::File) => return true,
                (top, None, FileKind::Directory) => folders.insert(top),
                (top, Some(_), _) if format == Format::Zip => folders.insert(top),
                _ => false,
            };
        }
        folders.len() > 1
    }
}

/// The paths at and below `top` that lack the owner. No symbolic link is entered.
pub fn wrongly_owned(view: &View, top: &Path, owner: Attributes) -> HostResult<Vec<PathBuf>> {
    let Some(stat) = view.lstat(top)?.filter(|_| owner != Attributes::KEEP) else { return Ok(Vec::new()) };
    if let Some(reason) = view.refusal(top, Links::NoFollow) {
        return Err(natron_host::HostError::other(reason));
    }
    let below = if stat.is_dir() { view.walk(top, usize::MAX)? } else { Vec::new() };
    let all = [(top.to_owned(), stat)].into_iter().chain(below.into_iter().map(|entry| (entry.path, entry.stat)));
    Ok(all.filter(|(_, stat)| owner.or(stat.attributes()) != stat.attributes()).map(|(path, _)| path).collect())
}
