//! `file.symlink`.

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, PathResource, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_host::fs::{Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::access::OwnerAndMode;
use crate::file::actions::{MakeSymlink, RemovePath, RenamePath, SetAttributes};
use crate::file::planning::{ParentFolder, absolute_without_slash, plan_path};
use crate::file::{Account, Mode};

arguments! {
    /// Keeps a symbolic link.
    #[nature(may_install_code_if(is_program))]
    pub struct Symlink for "file.symlink" {
        /// The link's absolute path.
        name: String,
        /// What it points to.
        target: String,
        /// Whether to replace a file that is in the way, and whatever is at `backupname`.
        force: bool = false,
        /// Where to move a file or folder that is in the way: an absolute path, or a name in the same folder.
        backupname: Option<PathBuf>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// The link's owner. The default is the user that Natron runs as.
        user: Option<Account>,
        /// The link's group. The default is the owner's own.
        group: Option<Account>,
        /// The mode of the folders that `makedirs` makes.
        mode: Option<Mode>,
        /// Has no effect on Linux.
        _win_owner: Option<Value>,
        /// Has no effect on Linux.
        _win_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_deny_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_inheritance: Option<Value>,
        /// Like `force`, replaces a file. Links are always replaced in one step.
        atomic: bool = false,
        /// Whether to fail if `backupname` is on another file system, where moving means copying.
        disallow_copy_and_unlink: bool = false,
        /// Whether an existing link keeps the owner and group that are not given.
        inherit_user_and_group: bool = false,
        /// Has no effect: a link at `name` is never followed.
        _follow_symlinks: bool = true,
        /// Stands for `user`.
        owner: Option<Account>,
    }
}

pub fn symlink(state: Observer<'_>, args: Symlink) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        let mut user = args.user.clone().or(args.owner.clone());
        let mut group = args.group.clone();
        if args.inherit_user_and_group
            && let Some(link) = disk.stat(Path::new(name), Links::NoFollow)?.filter(Stat::is_symlink)
        {
            user.get_or_insert_with(|| Account::of_uid(state.view, link.uid));
            group.get_or_insert_with(|| Account::of_gid(state.view, link.gid));
        }
        let link = ManagedLink {
            name,
            target: &args.target,
            access: &OwnerAndMode::with_defaults(state, user, group),
            makedirs: args.makedirs.then_some(args.mode),
            force: args.force || args.atomic,
            backup: args.backupname.as_deref(),
        };
        let obstacle = if args.disallow_copy_and_unlink { link.crossing_of_file_systems(disk)? } else { None };
        Ok(link.propose(disk)?.blocked_by(obstacle))
    })
    .map(|plan| plan.ignoring(PathResource::CONTENT))
}

/// A symbolic link as a state wants it.
pub struct ManagedLink<'a> {
    pub name: &'a str,
    pub target: &'a str,
    pub access: &'a OwnerAndMode,
    /// Whether to make missing folders, and their mode.
    pub makedirs: Option<Option<Mode>>,
    pub force: bool,
    pub backup: Option<&'a Path>,
}

impl ManagedLink<'_> {
    pub fn propose(&self, disk: &Disk<'_>) -> CallResult<Proposal<'static>> {
        let ManagedLink { name, target, .. } = *self;
        self.access.require_accounts()?;
        let path = absolute_without_slash(name)?;
        let proposal = match disk.node(path, Links::NoFollow)? {
            None => self.ensure_folder(disk, path)?,
            Some(node) if !node.stat.is_symlink() => self.displace(disk, path, &node.stat)?,
            Some(link) if link.target == Path::new(target) => return Ok(self.correct_owner(disk, path, &link.stat)),
            Some(_) => {
                let comment = format!("Link {name} target is set to be changed to {target}");
                Proposal::pending(comment, map! { "change" => name })
            }
        };
        let make_link = MakeSymlink { path: path.into(), target: target.into(), owner: self.access.attributes() };
        let done = Outcome::changed(format!("Created new symlink {name} -> {target}"), map! { "new" => name });
        Ok(proposal.then(make_link).done(done))
    }

    /// Why what is in the way cannot be moved to `backupname` by a plain rename, if that is so.
    fn crossing_of_file_systems(&self, disk: &Disk<'_>) -> CallResult<Option<String>> {
        let view = disk.state.view;
        let path = Path::new(self.name);
        let in_the_way = view.lstat(path)?.filter(|stat| !stat.is_symlink());
        let (Some(backupname), Some(stat)) = (self.backup, in_the_way) else { return Ok(None) };
        let backup = parent_of(path).join(backupname);
        let crosses = view.stat(parent_of(&backup))?.is_some_and(|folder| folder.file_system != stat.file_system);
        Ok(crosses.then(|| {
            format!("Unable to rename {} to {}, which is on another file system", self.name, backup.display())
        }))
    }

    /// Starts the proposal for a path at which there is nothing yet.
    fn ensure_folder(&self, disk: &Disk<'_>, path: &Path) -> CallResult<Proposal<'static>> {
        let ManagedLink { name, target, .. } = *self;
        let folder = parent_of(path);
        let complaint = format!("Directory {} for symlink is not present", folder.display());
        let mut comment = format!("Symlink {name} to {target} is set for creation");
        if !disk.is_dir(folder)? {
            comment += &match self.makedirs {
                Some(_) => format!("\n{} will be created", folder.display()),
                None => format!("\n{complaint}"),
            };
        }
        let makedirs = self.makedirs.map(|mode| self.access.with_mode(mode).attributes());
        let parent = ParentFolder { path, links: Links::NoFollow, makedirs, complaint };
        parent.ensure(disk, Proposal::pending(comment, map! { "new" => name }))
    }

    fn correct_owner(&self, disk: &Disk<'_>, path: &Path, stat: &Stat) -> Proposal<'static> {
        let name = self.name;
        let view = disk.state.view;
        let owners = self.access.user.iter().chain(&self.access.group);
        let wanted = owners.map(|owner| owner.account.to_string()).collect::<Vec<_>>().join(":");
        let present = format!("The symlink {name} is present");
        if self.access.differences(stat).is_empty() {
            let done = Outcome::unchanged(format!("Symlink {name} is present and owned by {wanted}"));
            return Proposal::new(Outcome::unchanged(present), done);
        }
        let current = format!("{}:{}", Account::of_uid(view, stat.uid), Account::of_gid(view, stat.gid));
        let comment =
            format!("{present}, but the ownership of the symlink would be changed from {current} to {wanted}");
        let preview = Outcome::pending(comment, map! { "ownership" => current });
        let comment = format!("Set ownership of symlink {name} to {wanted}");
        let done = Outcome::changed(comment, map! { "ownership" => wanted });
        let attributes = self.access.attributes();
        Proposal::new(preview, done).then(SetAttributes { path: path.to_owned(), attributes, links: Links::NoFollow })
    }

    /// Starts the proposal for a path at which there is something other than a link.
    fn displace(&self, disk: &Disk<'_>, path: &Path, stat: &Stat) -> CallResult<Proposal<'static>> {
        let ManagedLink { name, target, force, .. } = *self;
        let preview = if force {
            let comment = format!(
                "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
            );
            Outcome::pending(comment, Map::new())
        } else {
            Outcome::failed(format!(
                "File or directory exists where the symlink {name} should be. Did you mean to use force?"
            ))
        };
        let proposal = Proposal::previewed_as(preview);
        if let Some(backup) = self.backup {
            return self.move_aside(disk, path, backup, proposal);
        }
        let obstacle = match (force, stat.is_dir()) {
            (true, false) => None,
            (true, true) => Some(format!(
                "Unable to create new symlink {name} -> {target}: a directory is in the way; give backupname to move it"
            )),
            (false, true) => Some(format!("Directory exists where the symlink {name} should be")),
            (false, false) => Some(format!("File exists where the symlink {name} should be")),
        };
        Ok(proposal.blocked_by(obstacle))
    }

    /// Adds the actions that move what is in the way to `backupname`.
    fn move_aside<'a>(
        &self,
        disk: &Disk<'_>,
        path: &Path,
        backupname: &Path,
        mut proposal: Proposal<'a>,
    ) -> CallResult<Proposal<'a>> {
        let ManagedLink { name, target, force, .. } = *self;
        let backup = parent_of(path).join(backupname);
        let shown = backup.display();
        let is_well_formed = backupname.is_absolute() || backupname.components().count() == 1;
        if path.starts_with(&backup) || !is_well_formed {
            let reason = format!("Backupname must be an absolute path or a file name: {}", backupname.display());
            return Ok(proposal.blocked_by(Some(reason)));
        }
        if disk.node(&backup, Links::NoFollow)?.is_some() {
            let reason =
                format!("Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {shown}");
            proposal = proposal.then(RemovePath { path: backup.clone() }).blocked_by((!force).then_some(reason));
        }
        let complaint = format!("No directory to create {shown} in");
        let parent = ParentFolder { path: &backup, links: Links::NoFollow, makedirs: None, complaint };
        Ok(parent.ensure(disk, proposal)?.then(RenamePath { from: path.to_owned(), to: backup }))
    }
}

fn is_program(path: &str) -> bool {
    path.contains("bin")
}
