//! One run of `patch` on copies of the files, and the actions that would do the same to the originals.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_engine::files::{Content, Disk, Node, parent_of};
use natron_engine::{Proposal, fail};
use natron_host::accounts::current_uid;
use natron_host::fs::{Attributes, Entry, Links, ScratchFolder};
use natron_host::{Command, Output, View};
use natron_model::CallResult;

use super::Patch;
use super::names::named_files;
use crate::file::actions::{MakeDirs, MakeSymlink, RemoveBelow, WriteFile};

const REJECTS: &str = "rejects";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    AsGiven,
    /// It succeeds if the patch has been applied.
    Opposite,
}

pub struct Rehearsal {
    /// It reads as if `patch` had worked on the originals.
    pub output: Output,
    /// Holds the patch and its rejects.
    scratch: ScratchFolder,
    /// Holds the copies.
    stage: ScratchFolder,
    /// The folder that the copies stand for.
    top: PathBuf,
    is_of_folder: bool,
    /// What was copied, by its path below `top`.
    originals: BTreeMap<PathBuf, Node>,
}

impl Rehearsal {
    pub fn run(
        disk: &Disk<'_>,
        target: &Path,
        text: &[u8],
        args: &Patch,
        direction: Direction,
    ) -> CallResult<Rehearsal> {
        let view = disk.state.view;
        let is_of_folder = disk.is_dir(target)?;
        let top = if is_of_folder { target } else { parent_of(target) };
        let strip = args.options.strip.or(args.strip).unwrap_or(0);
        let own_name = Path::new(target.file_name().unwrap_or_default());
        let names = if is_of_folder { named_files(text, strip) } else { BTreeSet::from([own_name.to_owned()]) };

        let scratch = view.scratch_folder()?;
        let stage = view.scratch_folder()?;
        let copies = stage.path();
        let mut originals = BTreeMap::new();
        for name in names {
            let path = top.join(&name);
            // Some of these are no names at all, and may be too long for one.
            let Ok(Some(node)) = disk.node(&path, Links::Follow) else { continue };
            if node.stat.is_file() && (!is_of_folder || stays_inside(disk, top, &path)?) {
                let node = disk.restored(node)?;
                stage.put(&name, node.content.open(view)?, node.stat.mode & 0o777)?;
                originals.insert(name, node);
            }
        }

        let rejects = scratch.path().join(REJECTS);
        let is_opposite = direction == Direction::Opposite;
        // Only Natron's own user can enter the scratch folder.
        let own_user = view.runas().and_then(|_| view.user_by_id(current_uid()));
        let command = Command::tool("patch")
            .runas(own_user.as_ref().map(|user| user.name.as_str()))
            .cwd(copies)
            .args(&args.options.words)
            .args((args.options.reverses != is_opposite).then_some("--reverse"))
            .arg(if is_opposite { "--force" } else { "--forward" })
            .args([Path::new("-r"), &rejects, Path::new("-i"), &scratch.put("patch", text, 0o600)?]);
        let command =
            if is_of_folder { command.arg(format!("--strip={strip}")) } else { command.arg(copies.join(own_name)) };
        let mut output = view.query(&command)?;

        let shown_rejects = args.reject_file.as_deref().unwrap_or(Path::new("-"));
        for printed in [&mut output.stdout, &mut output.stderr] {
            *printed = printed
                .replace(&*copies.to_string_lossy(), top.to_string_lossy().trim_end_matches('/'))
                .replace(&*rejects.to_string_lossy(), &shown_rejects.to_string_lossy());
        }
        Ok(Rehearsal { output, scratch, stage, top: top.to_owned(), is_of_folder, originals })
    }

    /// The hunks that did not apply.
    pub fn rejects(&self, view: &View) -> CallResult<Vec<u8>> {
        Ok(view.read(self.scratch.path().join(REJECTS))?.unwrap_or_default())
    }

    pub fn add_actions<'a>(&self, disk: &Disk<'_>, mut proposal: Proposal<'a>) -> CallResult<Proposal<'a>> {
        let copies = self.stage.path();
        let mut left = BTreeSet::new();
        for entry in disk.state.view.walk(copies, usize::MAX)? {
            let name = entry.path.strip_prefix(copies)?;
            if !entry.stat.is_dir() {
                proposal = self.add_result(disk, proposal, name, &entry)?;
            }
            left.insert(name.to_owned());
        }
        // `patch` also removes the folders that it has emptied. Sorted in reverse, each comes after what was in it.
        let above_originals = self.originals.keys().flat_map(|name| name.ancestors());
        let gone: BTreeSet<&Path> =
            above_originals.filter(|name| name.file_name().is_some() && !left.contains(*name)).collect();
        let mut removed = BTreeSet::new();
        for name in gone.into_iter().rev() {
            let path = self.top.join(name);
            let is_emptied = || -> CallResult<bool> {
                let is_folder = disk.stat(&path, Links::NoFollow)?.is_some_and(|stat| stat.is_dir());
                Ok(is_folder && disk.walk(&path, 1)?.iter().all(|(entry, _)| removed.contains(entry)))
            };
            if self.originals.contains_key(name) || is_emptied()? {
                proposal.push(RemoveBelow { top: self.top.clone(), path: path.clone(), with_content: false });
                removed.insert(path);
            }
        }
        Ok(proposal)
    }

    /// Adds what carries one file or link over from the copies, unless it is as it was.
    fn add_result<'a>(
        &self,
        disk: &Disk<'_>,
        proposal: Proposal<'a>,
        name: &Path,
        result: &Entry,
    ) -> CallResult<Proposal<'a>> {
        let view = disk.state.view;
        let path = self.top.join(name);
        let original = self.originals.get(name);
        let runner = view.runas().filter(|_| original.is_none()).map(|user| view.require_user(user)).transpose()?;
        let owner = runner.map_or(Attributes::KEEP, |user| Attributes::KEEP.owned_by(user.uid, user.gid));
        let links = Links::follow_if(original.is_some() && !result.stat.is_symlink());
        if self.is_of_folder && !stays_inside(disk, &self.top, parent_of(&path))? {
            return fail(format!(
                "Refusing to patch {}, which a link leads out of {}",
                path.display(),
                self.top.display()
            ));
        }
        let folder = parent_of(&path).to_owned();
        let make_folder = (!disk.is_dir(&folder)?).then_some(MakeDirs { path: folder, attributes: owner });
        if result.stat.is_symlink() {
            let target = view.read_link(&result.path)?;
            let is_there = disk.node(&path, links)?.is_some_and(|node| node.stat.is_symlink() && node.target == target);
            return Ok(proposal.then_all(make_folder).then_all((!is_there).then_some(MakeSymlink {
                path,
                target,
                owner,
            })));
        }

        let content = Content::from(view.read(&result.path)?.unwrap_or_default());
        let mode = Some(result.stat.mode).filter(|mode| original.is_none_or(|node| node.stat.mode & 0o777 != *mode));
        if let Some(original) = original.filter(|_| mode.is_none())
            && original.content.equals(view, &content)?
        {
            return Ok(proposal);
        }
        Ok(proposal.then_all(make_folder).then(WriteFile {
            path,
            content,
            attributes: Attributes { mode, ..owner },
            links,
        }))
    }
}

fn stays_inside(disk: &Disk<'_>, top: &Path, path: &Path) -> CallResult<bool> {
    Ok(disk.resolve(path, Links::Follow)?.0.starts_with(disk.resolve(top, Links::Follow)?.0))
}
