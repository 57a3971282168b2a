//! `file.symlink`.

use std::path::{Path, PathBuf};

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, fail};
use natron_host::fs::{Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::access::Access;
use super::proposal::{Proposal, decide};
use super::step::Step;
use super::{absolute, parent_of};
use crate::file::functions::{Account, Mode};

arguments! {
    /// Keeps a symbolic link.
    #[unsupported(win_owner, win_perms, win_deny_perms, win_inheritance, disallow_copy_and_unlink)]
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
        /// Like `force`, replaces a file. Links are always replaced in one step.
        atomic: bool = false,
        /// Whether an existing link keeps the owner and group that are not given.
        inherit_user_and_group: bool = false,
        /// Has no effect: a link at `name` is never followed.
        _follow_symlinks: bool = true,
        /// Stands for `user`.
        owner: Option<Account>,
    }
}

pub fn symlink(state: Observer<'_>, args: Symlink) -> Planned<'_> {
    decide(state, &args.name, |disk, name| {
        let (mut user, mut group) = (args.user.clone().or(args.owner.clone()), args.group.clone());
        if args.inherit_user_and_group
            && let Some(link) = disk.stat(Path::new(name), Links::NoFollow)?.filter(Stat::is_symlink)
        {
            user.get_or_insert_with(|| Account::of_uid(state.view, link.uid));
            group.get_or_insert_with(|| Account::of_gid(state.view, link.gid));
        }
        let link = Link {
            name,
            target: &args.target,
            access: &Access::with_defaults(state, user, group),
            makedirs: args.makedirs.then_some(args.mode),
            force: args.force || args.atomic,
            backup: args.backupname.as_deref(),
        };
        link.propose(disk)
    })
}

pub struct Link<'a> {
    pub name: &'a str,
    pub target: &'a str,
    pub access: &'a Access,
    /// Whether to make missing folders, and their mode.
    pub makedirs: Option<Option<Mode>>,
    pub force: bool,
    pub backup: Option<&'a Path>,
}

impl Link<'_> {
    pub fn propose(&self, disk: &Disk<'_>) -> CallResult<Proposal> {
        let Link { name, target, .. } = *self;
        self.check_accounts()?;
        let path = absolute(name)?.components().as_path();
        let mut proposal = Proposal {
            preview: Outcome::pending(
                format!("Symlink {name} to {target} is set for creation"),
                map! { "new" => name },
            ),
            done: Outcome::changed(format!("Created new symlink {name} -> {target}"), map! { "new" => name }),
            steps: vec![Step::Symlink { path: path.into(), target: target.into(), owner: self.access.attributes() }],
        };
        match disk.node(path, Links::NoFollow)? {
            Some(node) if !node.stat.is_symlink() => self.displace(disk, path, &node.stat, proposal),
            Some(link) if link.target == Path::new(target) => Ok(self.correct_owner(disk, path, &link.stat)),
            Some(_) => {
                let comment = format!("Link {name} target is set to be changed to {target}");
                Ok(Proposal { preview: Outcome::pending(comment, map! { "change" => name }), ..proposal })
            }
            None => {
                let folder = parent_of(path);
                let complaint = format!("Directory {} for symlink is not present", folder.display());
                if !disk.is_dir(folder)? {
                    let note =
                        self.makedirs.map_or(complaint.clone(), |_| format!("{} will be created", folder.display()));
                    proposal.preview.comment += &format!("\n{note}");
                }
                proposal.in_folder_of(
                    disk,
                    path,
                    self.makedirs.map(|mode| self.access.with_mode(mode).attributes()),
                    complaint,
                )
            }
        }
    }

    fn check_accounts(&self) -> CallResult<()> {
        let owners = [("User", &self.access.user), ("Group", &self.access.group)];
        let lacking =
            owners.into_iter().filter_map(|(kind, owner)| Some((kind, owner.as_ref().filter(|o| !o.is_available)?)));
        match &lacking.map(|(kind, owner)| format!("{kind} {} does not exist", owner.account)).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [one] => fail(one),
            both => fail(both.join(". ") + "."),
        }
    }

    fn correct_owner(&self, disk: &Disk<'_>, path: &Path, stat: &Stat) -> Proposal {
        let (name, view) = (self.name, disk.state.view);
        let owners = [&self.access.user, &self.access.group].into_iter().flatten();
        let wanted = owners.map(|owner| owner.account.to_string()).collect::<Vec<_>>().join(":");
        let present = format!("The symlink {name} is present");
        if self.access.differences(stat).is_empty() {
            let done = Outcome::unchanged(format!("Symlink {name} is present and owned by {wanted}"));
            return Proposal { preview: Outcome::unchanged(present), done, steps: Vec::new() };
        }
        let current = format!("{}:{}", Account::of_uid(view, stat.uid), Account::of_gid(view, stat.gid));
        let comment =
            format!("{present}, but the ownership of the symlink would be changed from {current} to {wanted}");
        Proposal {
            preview: Outcome::pending(comment, map! { "ownership" => current }),
            done: Outcome::changed(
                format!("Set ownership of symlink {name} to {wanted}"),
                map! { "ownership" => wanted },
            ),
            steps: vec![Step::SetAttributes(path.to_owned(), self.access.attributes(), Links::NoFollow)],
        }
    }

    /// Something that is not a link is in the way.
    fn displace(&self, disk: &Disk<'_>, path: &Path, stat: &Stat, mut proposal: Proposal) -> CallResult<Proposal> {
        let Link { name, target, force, .. } = *self;
        proposal.preview = if force {
            let comment = format!(
                "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
            );
            Outcome::pending(comment, Map::new())
        } else {
            Outcome::failed(format!(
                "File or directory exists where the symlink {name} should be. Did you mean to use force?"
            ))
        };
        let Some(written) = self.backup else {
            return Ok(proposal.doomed_by(match (force, stat.is_dir()) {
                (true, false) => None,
                (true, true) => Some(format!(
                    "Unable to create new symlink {name} -> {target}: a directory is in the way; give backupname to move it"
                )),
                (false, true) => Some(format!("Directory exists where the symlink {name} should be")),
                (false, false) => Some(format!("File exists where the symlink {name} should be")),
            }));
        };
        let backup = parent_of(path).join(written);
        let shown = backup.display();
        if path.starts_with(&backup) || !written.is_absolute() && written.components().count() != 1 {
            let reason = format!("Backupname must be an absolute path or a file name: {}", written.display());
            return Ok(proposal.doomed_by(Some(reason)));
        }
        proposal.steps.insert(0, Step::Rename { from: path.to_owned(), to: backup.clone() });
        if disk.node(&backup, Links::NoFollow)?.is_some() {
            proposal.steps.insert(0, Step::Remove(backup.clone()));
            let reason =
                format!("Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {shown}");
            proposal = proposal.doomed_by((!force).then_some(reason));
        }
        proposal.in_folder_of(disk, &backup, None, format!("No directory to create {shown} in"))
    }
}

fn is_program(path: &str) -> bool {
    path.contains("bin")
}
