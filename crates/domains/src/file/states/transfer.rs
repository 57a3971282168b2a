//! `file.copy` and `file.rename`, between paths of this machine.

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, Node, PathResource, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Attributes, Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::access::OwnerAndMode;
use crate::file::actions::{CopyPath, RemovePath, RenamePath, SetAttributes, WriteFile};
use crate::file::planning::{ParentFolder, absolute, plan_with_subjects};
use crate::file::{Account, Mode, expand_home, path_id};

arguments! {
    /// Copies a local file or folder, unless the target exists.
    pub struct Copy for "file.copy" {
        /// The copy's absolute path.
        name: String,
        /// What to copy.
        source: String,
        /// Whether to replace a target that exists. The state then copies on every run.
        force: bool = false,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Whether to take the source's owner, group and mode instead of `user`, `group` and `mode`.
        preserve: bool = false,
        /// The owner. The default is the user that Natron runs as.
        user: Option<Account>,
        /// The group. The default is the owner's own.
        group: Option<Account>,
        /// The permissions. The default is the source's.
        mode: Option<Mode>,
        /// The mode of the folders that `makedirs` makes.
        dir_mode: Option<Mode>,
        /// Whether to copy into `name` if that is a folder.
        subdir: bool = false,
        /// Stands for `user`.
        owner: Option<Account>,
    }

    /// Moves a local file or folder, unless it is gone or the target exists.
    pub struct Rename for "file.rename" {
        /// The new absolute path.
        name: String,
        /// What to move.
        source: String,
        /// Whether to replace a target that exists.
        force: bool = false,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
    }
}

pub fn copy(state: Observer<'_>, args: Copy) -> Planned<'_> {
    let source = expand_home(state.view, &args.source);
    let subjects = |name: &Path| vec![path_id(args.target(&state.disk(), name, &source))];
    plan_with_subjects(state, &args.name, subjects, |disk, name| args.propose(disk, name, &source))
        .map(|plan| plan.ignoring(if args.force { &[] } else { PathResource::CONTENT }))
}

impl Copy {
    fn target(&self, disk: &Disk<'_>, name: &Path, source: &str) -> PathBuf {
        let mut target = name.to_owned();
        if self.subdir && disk.is_dir(name).unwrap_or(false) {
            target.extend(Path::new(source).file_name());
        }
        target
    }

    fn access(&self, state: Observer<'_>, original: &Stat) -> OwnerAndMode {
        if self.preserve {
            let user = Account::Id(original.uid);
            let group = Account::Id(original.gid);
            return OwnerAndMode::new(state, Some(user), Some(group), Some(Mode(original.mode)));
        }
        let user = self.user.clone().or(self.owner.clone());
        OwnerAndMode::with_defaults(state, user, self.group.clone()).with_mode(self.mode)
    }

    fn propose(&self, disk: &Disk<'_>, name: &str, source: &str) -> CallResult<Proposal<'static>> {
        let from = Path::new(source);
        let to = self.target(disk, absolute(name)?, source);
        let Some(original) = disk.node(from, Links::Follow)? else {
            return fail(format!("Source file \"{source}\" is not present"));
        };
        let original = disk.restored(original)?;
        let target = to.display().to_string();
        let access = self.access(disk.state, &original.stat);
        let existing = disk.node(&to, Links::NoFollow)?;
        if existing.is_some() && !self.force {
            return Ok(not_overwritten(&target).blocked_by(access.unavailable()));
        }

        let mut comment = format!("Copied \"{source}\" to \"{name}\"");
        if let Some(old) = existing.filter(|old| old.stat.is_file() && original.stat.is_file())
            && old.content.equals(disk.state.view, &original.content)?
        {
            comment += " - files are identical but force flag is set";
        }
        let mut changes = map! { &target => source };
        if !self.preserve {
            let fresh = disk.fresh_stat(&to, original.stat.kind)?;
            changes.update(&access.differences(&Stat { mode: original.stat.mode, ..fresh }));
        }
        let preview = Outcome::pending(format!("File \"{source}\" is set to be copied to \"{target}\""), Map::new());
        let proposal = Proposal::new(preview, Outcome::changed(comment, changes));

        let mode = access.mode.unwrap_or(Mode(original.stat.mode));
        let for_parents = access.with_mode(Some(mode)).for_parents(self.dir_mode);
        let makedirs = self.makedirs.then(|| for_parents.attributes());
        let (real_source, _) = disk.resolve(from, Links::Follow)?;
        let proposal = make_room(disk, proposal, &real_source, &original.stat, &to, makedirs)?;
        Ok(then_copy(proposal, from, original, to, access.attributes()).blocked_by(access.unavailable()))
    }
}

fn then_copy<'a>(
    proposal: Proposal<'a>,
    from: &Path,
    original: Node,
    to: PathBuf,
    attributes: Attributes,
) -> Proposal<'a> {
    let links = Links::NoFollow;
    // A file gets its final mode before it appears. `CopyPath` would first give it that of the original.
    if attributes.mode.is_some() && original.stat.is_file() {
        return proposal.then(WriteFile { path: to, content: original.content, attributes, links });
    }
    let copy = CopyPath { from: from.to_owned(), to: to.clone(), owner: attributes };
    proposal.then(copy).then(SetAttributes { path: to, attributes, links })
}

pub fn rename(state: Observer<'_>, args: Rename) -> Planned<'_> {
    let source = expand_home(state.view, &args.source);
    let from = Path::new(&source);
    let subjects = |to: &Path| vec![path_id(to), path_id(from)];
    plan_with_subjects(state, &args.name, subjects, |disk, name| {
        let to = absolute(name)?;
        let Some(original) = disk.stat(from, Links::NoFollow)? else {
            return Ok(Proposal::nothing(format!("Source file \"{source}\" has already been moved out of place")));
        };
        if !args.force && disk.node(to, Links::NoFollow)?.is_some() {
            return Ok(not_overwritten(name));
        }
        let preview = Outcome::pending(format!("File \"{source}\" is set to be moved to \"{name}\""), Map::new());
        let done = Outcome::changed(format!("Moved \"{source}\" to \"{name}\""), map! { name => &source });
        let makedirs = args.makedirs.then_some(Attributes::KEEP);
        let (real_source, _) = disk.resolve(from, Links::NoFollow)?;
        let proposal = make_room(disk, Proposal::new(preview, done), &real_source, &original, to, makedirs)?;
        Ok(proposal.then(RenamePath { from: from.to_owned(), to: to.to_owned() }))
    })
    .map(|plan| plan.ignoring(PathResource::CONTENT))
}

fn not_overwritten(name: &str) -> Proposal<'static> {
    Proposal::nothing(format!("The target file \"{name}\" exists and will not be overwritten"))
}

/// Sees to the folder that is to hold `to`. It also removes what is there, unless the source can replace that in one step.
fn make_room<'a>(
    disk: &Disk<'_>,
    proposal: Proposal<'a>,
    real_source: &Path,
    source: &Stat,
    to: &Path,
    makedirs: Option<Attributes>,
) -> CallResult<Proposal<'a>> {
    let (real_target, existing) = disk.resolve(to, Links::NoFollow)?;
    if real_source.starts_with(&real_target) || real_target.starts_with(real_source) {
        return fail(format!("The source {} and the target {} overlap", real_source.display(), to.display()));
    }
    let can_replace = |old: &Node| !source.is_dir() && (old.stat.is_file() || old.stat.is_symlink());
    let removal = existing.filter(|old| !can_replace(old)).map(|_| RemovePath { path: to.to_owned() });

    let complaint = format!("The target directory {} is not present", parent_of(to).display());
    let parent = ParentFolder { path: to, links: Links::NoFollow, makedirs, complaint };
    Ok(parent.ensure(disk, proposal)?.then_all(removal))
}
