//! `file.copy` and `file.rename`, between paths of this machine.

use std::path::Path;

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, fail};
use natron_host::fs::{Attributes, Links, Stat};
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::access::Access;
use super::proposal::{Proposal, decide};
use super::step::Step;
use super::{absolute, parent_of};
use crate::file::functions::{Account, Mode, expand_home};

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

impl Copy {
    fn access(&self, state: Observer<'_>, original: &Stat) -> Access {
        if self.preserve {
            let (user, group) = (Account::Id(original.uid), Account::Id(original.gid));
            return Access::new(state, Some(user), Some(group), Some(Mode(original.mode)));
        }
        Access::with_defaults(state, self.user.clone().or(self.owner.clone()), self.group.clone()).with_mode(self.mode)
    }
}

pub fn copy(state: Observer<'_>, args: Copy) -> Planned<'_> {
    let source = expand_home(state.view, &args.source);
    decide(state, &args.name, |disk, given| {
        let (from, mut to) = (Path::new(&source), absolute(given)?.to_owned());
        let Some(original) = disk.node(from, Links::Follow)? else {
            return fail(format!("Source file \"{source}\" is not present"));
        };
        let original = disk.restored(original)?;
        if args.subdir && disk.is_dir(&to)? {
            to.extend(from.file_name());
        }
        let (name, access) = (to.display().to_string(), args.access(state, &original.stat));
        let existing = disk.node(&to, Links::NoFollow)?;
        if existing.is_some() && !args.force {
            return Ok(declined(&name).doomed_by(access.unavailable()));
        }
        let mut comment = format!("Copied \"{source}\" to \"{given}\"");
        if let Some(old) = existing.filter(|old| old.stat.is_file() && original.stat.is_file())
            && old.content.equals(state.view, &original.content)?
        {
            comment += " - files are identical but force flag is set";
        }
        let mut changes = map! { &name => &source };
        if !args.preserve {
            let fresh = disk.fresh_stat(&to, original.stat.kind)?;
            changes.update(&access.differences(&Stat { mode: original.stat.mode, ..fresh }));
        }
        let mut steps = make_room(disk, &disk.resolve(from, Links::Follow)?.0, &original.stat, &to)?;
        // A file gets its final mode before it appears; `Copy` gives each copy its original's.
        steps.extend(match access.mode {
            Some(_) if original.stat.is_file() => {
                vec![Step::write(&to, original.content, access.attributes(), Links::NoFollow)]
            }
            _ => vec![
                Step::Copy { from: from.to_owned(), to: to.clone(), owner: access.attributes() },
                Step::SetAttributes(to.clone(), access.attributes(), Links::NoFollow),
            ],
        });
        let preview = Outcome::pending(format!("File \"{source}\" is set to be copied to \"{name}\""), Map::new());
        let for_parents = access.with_mode(access.mode.or(Some(Mode(original.stat.mode)))).for_parents(args.dir_mode);
        let proposal = Proposal { preview, done: Outcome::changed(comment, changes), steps };
        Ok(in_folder(proposal, disk, &to, args.makedirs.then(|| for_parents.attributes()))?
            .doomed_by(access.unavailable()))
    })
}

pub fn rename(state: Observer<'_>, args: Rename) -> Planned<'_> {
    let source = expand_home(state.view, &args.source);
    decide(state, &args.name, |disk, name| {
        let (from, to) = (Path::new(&source), absolute(name)?);
        let Some(original) = disk.stat(from, Links::NoFollow)? else {
            return Ok(Proposal::nothing(format!("Source file \"{source}\" has already been moved out of place")));
        };
        if !args.force && disk.node(to, Links::NoFollow)?.is_some() {
            return Ok(declined(name));
        }
        let mut steps = make_room(disk, &disk.resolve(from, Links::NoFollow)?.0, &original, to)?;
        steps.push(Step::Rename { from: from.to_owned(), to: to.to_owned() });
        let proposal = Proposal {
            preview: Outcome::pending(format!("File \"{source}\" is set to be moved to \"{name}\""), Map::new()),
            done: Outcome::changed(format!("Moved \"{source}\" to \"{name}\""), map! { name => &source }),
            steps,
        };
        in_folder(proposal, disk, to, args.makedirs.then_some(Attributes::KEEP))
    })
}

fn declined(name: &str) -> Proposal {
    Proposal::nothing(format!("The target file \"{name}\" exists and will not be overwritten"))
}

/// Removes what is at `to`, unless the source can replace it in one step.
fn make_room(disk: &Disk<'_>, real_source: &Path, source: &Stat, to: &Path) -> CallResult<Vec<Step>> {
    let (real_target, existing) = disk.resolve(to, Links::NoFollow)?;
    if real_source.starts_with(&real_target) || real_target.starts_with(real_source) {
        return fail(format!("The source {} and the target {} overlap", real_source.display(), to.display()));
    }
    let is_in_the_way = existing.is_some_and(|old| source.is_dir() || !old.stat.is_file() && !old.stat.is_symlink());
    Ok(Vec::from_iter(is_in_the_way.then(|| Step::Remove(to.to_owned()))))
}

fn in_folder(proposal: Proposal, disk: &Disk<'_>, to: &Path, makedirs: Option<Attributes>) -> CallResult<Proposal> {
    let complaint = format!("The target directory {} is not present", parent_of(to).display());
    proposal.in_folder_of(disk, to, makedirs, complaint)
}
