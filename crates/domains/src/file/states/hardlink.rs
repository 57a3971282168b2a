//! `file.hardlink`.

use std::path::Path;

use natron_engine::files::{Disk, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::access::OwnerAndMode;
use crate::file::actions::MakeHardLink;
use crate::file::planning::{ParentFolder, absolute, plan_path};
use crate::file::{Account, Mode};

arguments! {
    /// Keeps a further name for a file. A hard link to another file is replaced.
    pub struct Hardlink for "file.hardlink" {
        /// The link's absolute path.
        name: String,
        /// The absolute path of the file.
        target: String,
        /// Whether to replace a file that has no other name.
        force: bool = false,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// The owner of those folders. The link has that of its file.
        user: Option<Account>,
        /// Their group.
        group: Option<Account>,
        /// Their mode.
        dir_mode: Option<Mode>,
        /// Stands for `user`.
        owner: Option<Account>,
    }
}

pub fn hardlink(state: Observer<'_>, args: Hardlink) -> Planned<'_> {
    let access = OwnerAndMode::with_defaults(state, args.user.clone().or(args.owner.clone()), args.group.clone());
    access.require_accounts()?;
    plan_path(state, &args.name, |disk, name| {
        let path = absolute(name)?;
        if disk.is_dir(path)? {
            return fail(format!("Unable to hard link to directory {name}"));
        }
        let target = &args.target;
        let file = args.file(disk)?;
        let proposal = match disk.stat(path, Links::NoFollow)? {
            Some(present) if present.is_same_file(&file) => {
                let preview = Outcome::unchanged(format!("The hard link {name} is presently targetting {target}"));
                let done = Outcome::unchanged(format!("Target of hard link {name} is already pointing to {target}"));
                return Ok(Proposal::new(preview, done));
            }
            // The hard link would be a second name of that symbolic link, and the content would be gone.
            Some(_) if file.is_symlink() && args.target_leads_to(disk, path)? => {
                return fail(format!("Target {target} is a symbolic link to {name}"));
            }
            Some(present) => args.replace(name, &present),
            None => args.create(disk, name, &access)?,
        };
        Ok(proposal.then(MakeHardLink { path: path.to_owned(), existing: target.into() }))
    })
}

impl Hardlink {
    /// What gets the further name. As in Salt, that can be a symbolic link.
    fn file(&self, disk: &Disk<'_>) -> CallResult<Stat> {
        let target = &self.target;
        let path = Path::new(target);
        if path.is_relative() {
            return fail(format!("Specified target {target} is not an absolute path"));
        }
        match (disk.stat(path, Links::Follow)?, disk.stat(path, Links::NoFollow)?) {
            (Some(followed), _) if followed.is_dir() => fail(format!("Unable to hard link from directory {target}")),
            (Some(_), Some(itself)) => Ok(itself),
            _ => fail(format!("Target {target} for hard link does not exist")),
        }
    }

    fn target_leads_to(&self, disk: &Disk<'_>, path: &Path) -> CallResult<bool> {
        let (end, _) = disk.resolve(Path::new(&self.target), Links::Follow)?;
        let (own, _) = disk.resolve(path, Links::NoFollow)?;
        Ok(end == own)
    }

    fn created(&self, name: &str) -> Outcome {
        Outcome::changed(format!("Created new hard link {name} -> {}", self.target), map! { "new" => name })
    }

    fn create(&self, disk: &Disk<'_>, name: &str, access: &OwnerAndMode) -> CallResult<Proposal<'static>> {
        let path = Path::new(name);
        let comment = format!("Hard link {name} to {} is set for creation", self.target);
        let parent = ParentFolder {
            path,
            links: Links::NoFollow,
            makedirs: self.makedirs.then(|| access.with_mode(self.dir_mode).attributes()),
            complaint: format!("Directory {} for hard link is not present", parent_of(path).display()),
        };
        parent.ensure(disk, Proposal::pending(comment, map! { "new" => name }).done(self.created(name)))
    }

    fn replace(&self, name: &str, present: &Stat) -> Proposal<'static> {
        let target = &self.target;
        if present.links > 1 {
            let comment = format!("Link {name} target is set to be changed to {target}");
            let done = Outcome::changed(format!("Set target of hard link {name} -> {target}"), map! { "new" => name });
            return Proposal::pending(comment, map! { "change" => name }).done(done);
        }
        if !self.force {
            let preview = Outcome::failed(format!(
                "File or directory exists where the hard link {name} should be. Did you mean to use force?"
            ));
            let reason = format!("File exists where the hard link {name} should be");
            return Proposal::previewed_as(preview).blocked_by(Some(reason));
        }
        let comment = format!(
            "The file or directory {name} is set for removal to make way for a new hard link targeting {target}"
        );
        let changes = map! { "forced" => "File for hard link was forcibly replaced", "new" => name };
        Proposal::pending(comment, Map::new()).done(self.created(name).with_changes(changes))
    }
}
