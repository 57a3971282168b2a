//! `file.directory`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, fail};
use natron_host::fs::Links;
use natron_model::{CallResult, FromArgument, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::access::Access;
use super::clean::{Kept, Patterns, outermost};
use super::proposal::{Proposal, decide};
use super::step::Step;
use super::{absolute, parent_of};
use crate::file::functions::{Account, Mode};

arguments! {
    /// Keeps a folder, with its owner and mode.
    #[unsupported(win_owner, win_perms, win_deny_perms, win_inheritance, win_perms_reset)]
    pub struct Directory for "file.directory" {
        /// The folder's absolute path.
        name: String,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// What also applies to all that it holds: `user`, `group`, `mode`. Add `ignore_files` or `ignore_dirs` to
        /// leave those out, and `silent` to keep the result short.
        recurse: Option<Recursion>,
        /// How many levels `recurse` goes down.
        max_depth: Option<usize>,
        /// The mode of folders.
        dir_mode: Option<Mode>,
        /// The mode of files, with `recurse`. The default is `dir_mode`.
        file_mode: Option<Mode>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Whether to remove all in it that no required file state manages.
        clean: bool = false,
        /// What `clean` spares: globs, or regular expressions after `E@`.
        exclude_pat: OneOrMany<String>,
        /// Whether to change what symbolic links lead to instead of the links.
        follow_symlinks: bool = false,
        /// Whether to remove a file or a symbolic link that is in the way.
        force: bool = false,
        /// Where to move it instead.
        backupname: Option<PathBuf>,
        /// Whether a symbolic link to a folder will do.
        allow_symlink: bool = true,
        /// Whether to leave the folder's own owner and mode alone.
        children_only: bool = false,
        /// Stands for `dir_mode`.
        mode: Option<Mode>,
        /// Stands for `user`.
        owner: Option<Account>,
    }
}

/// The words of `recurse`.
#[derive(Clone, Default)]
pub struct Recursion(Vec<String>);

impl FromArgument for Recursion {
    const EXPECTS: &'static str = "a list";

    fn from_value(value: Value) -> Result<Recursion, String> {
        const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
        let recursion = Recursion(if value.is_truthy() { Vec::from_value(value)? } else { Vec::new() });
        match recursion.0.iter().find(|word| !WORDS.contains(&word.as_str())) {
            Some(word) => Err(format!("has '{word}', which is none of {}", WORDS.join(", "))),
            None if recursion.has("ignore_files") && recursion.has("ignore_dirs") => {
                Err("cannot have both ignore_files and ignore_dirs".to_owned())
            }
            None => Ok(recursion),
        }
    }
}

impl Recursion {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }

    /// The part of `access` that goes down the tree.
    fn narrow(&self, access: Access) -> Access {
        Access {
            user: access.user.filter(|_| self.has("user")),
            group: access.group.filter(|_| self.has("group")),
            mode: access.mode.filter(|_| self.has("mode")),
        }
    }
}

pub fn directory(state: Observer<'_>, args: Directory) -> Planned<'_> {
    if args.max_depth.is_some() && args.clean {
        return fail("Cannot specify both max_depth and clean");
    }
    let access =
        Access::new(state, args.user.clone().or(args.owner.clone()), args.group.clone(), args.dir_mode.or(args.mode));
    let spared = Patterns::new(&args.exclude_pat.0)?;
    decide(state, &args.name, |disk, name| {
        let path = absolute(name)?.components().as_path();
        let folder = Folder { path, access: &access, links: Links::follow_if(args.follow_symlinks) };
        let is_link = disk.stat(path, Links::NoFollow)?.is_some_and(|stat| stat.is_symlink());
        let proposal = match disk.stat(path, Links::Follow)? {
            Some(stat) if !stat.is_dir() => folder.displace(disk, &args, "File")?,
            _ if is_link && (args.force || !args.allow_symlink) => folder.displace(disk, &args, "Symlink")?,
            None => folder.create(disk, args.makedirs)?,
            Some(_) => folder.correct(disk, &args, &spared)?,
        };
        Ok(proposal.doomed_by(access.unavailable()))
    })
}

pub struct Folder<'a> {
    pub path: &'a Path,
    pub access: &'a Access,
    pub links: Links,
}

/// The corrections to a folder that exists.
#[derive(Default)]
struct Corrections {
    by_path: Map,
    /// A real run also reports the last owner and mode that it set, without a path.
    last_set: Map,
    steps: Vec<Step>,
    refusals: Vec<String>,
}

impl Corrections {
    fn set(&mut self, path: &Path, access: &Access, links: Links, differences: Map) {
        if !differences.is_empty() {
            self.steps.push(Step::SetAttributes(path.to_owned(), access.attributes(), links));
            self.last_set.update(&differences);
            self.by_path.insert(path, differences);
        }
    }

    fn into_proposal(self, folder: &Path, comment: String) -> Proposal {
        let mut proposal = Proposal::nothing(format!("The directory {} is in the correct state", folder.display()));
        if !self.steps.is_empty() {
            let mut changes = self.by_path.clone();
            changes.update(&self.last_set);
            proposal = Proposal {
                preview: listing(self.by_path),
                done: Outcome::changed(comment, changes),
                steps: self.steps,
            };
        }
        if !self.refusals.is_empty() {
            proposal.done.verdict = Verdict::Failed;
            proposal.done.comment =
                format!("The following errors were encountered:\n\n- {}", self.refusals.join("\n- "));
        }
        proposal
    }
}

impl Folder<'_> {
    /// Makes the folder, or corrects its own owner and mode.
    pub fn ensure(&self, disk: &Disk<'_>) -> CallResult<Proposal> {
        match disk.stat(self.path, Links::Follow)? {
            None => self.create(disk, true),
            Some(stat) if !stat.is_dir() => {
                fail(format!("Specified location {} exists and is a file", self.path.display()))
            }
            Some(_) => {
                let mut corrections = Corrections::default();
                let stat = disk.stat(self.path, self.links)?.unwrap_or_default();
                corrections.set(self.path, self.access, self.links, self.access.differences(&stat));
                Ok(corrections.into_proposal(self.path, format!("Directory {} updated", self.path.display())))
            }
        }
    }

    fn created(&self) -> Proposal {
        let changes = map! { self.path => map! { "directory" => "new" } };
        let steps = vec![Step::MakeDirs(self.path.to_owned(), self.access.attributes())];
        Proposal { preview: listing(changes.clone()), done: Outcome::changed("", changes), steps }
    }

    fn create(&self, disk: &Disk<'_>, makedirs: bool) -> CallResult<Proposal> {
        let name = self.path.display();
        let dangling = disk.node(self.path, Links::NoFollow)?;
        let folders = makedirs.then(|| self.access.attributes());
        let proposal =
            self.created().in_folder_of(disk, self.path, folders, format!("No directory to create {name} in"))?;
        Ok(proposal.doomed_by(dangling.map(|_| format!("Specified location {name} is a symlink that leads nowhere"))))
    }

    /// Replaces a file or a link. `kind` says which.
    fn displace(&self, disk: &Disk<'_>, args: &Directory, kind: &str) -> CallResult<Proposal> {
        let (name, mut proposal) = (self.path.display(), self.created());
        let Some(backup) = &args.backupname else {
            if !args.force {
                return fail(format!("Specified location {name} exists and is a {}", kind.to_lowercase()));
            }
            proposal.preview.changes.insert("forced", format!("{kind} would be forcibly replaced"));
            proposal.done.changes.insert("forced", format!("{kind} was forcibly replaced"));
            proposal.steps.insert(0, Step::Remove(self.path.to_owned()));
            return Ok(proposal);
        };
        let backup = parent_of(self.path).join(backup);
        let shown = backup.display().to_string();
        proposal.steps.insert(0, Step::Rename { from: self.path.to_owned(), to: backup.clone() });
        if disk.node(&backup, Links::NoFollow)?.is_some() {
            if !args.force || self.path.starts_with(&backup) {
                return fail(format!("File exists where the backup target {shown} should go"));
            }
            proposal.preview.changes.insert("forced", format!("Existing file at backup path {shown} would be removed"));
            proposal.steps.insert(0, Step::Remove(backup.clone()));
        }
        proposal.preview.changes.insert("backup", format!("{name} would be renamed to {shown}"));
        proposal.preview.comment = format!("{name} would be backed up and replaced with a new directory");
        proposal.in_folder_of(disk, &backup, None, format!("No directory to create {shown} in"))
    }

    fn correct(&self, disk: &Disk<'_>, args: &Directory, spared: &Patterns) -> CallResult<Proposal> {
        let name = self.path.display();
        let recursion = args.recurse.clone().unwrap_or_default();
        let mut corrections = Corrections::default();
        if !recursion.0.is_empty() {
            self.correct_children(disk, args, &recursion, &mut corrections)?;
        }
        if !args.children_only {
            self.correct_itself(disk, &recursion, &mut corrections)?;
        }
        let mut comment = format!("Directory {name}{} updated", if args.children_only { "/*" } else { "" });
        if args.clean {
            let strays = Kept::required(disk, self.path)?.strays(disk, self.path, spared)?;
            for stray in &strays {
                corrections.by_path.insert(stray.as_path(), map! { "removed" => "Removed due to clean" });
            }
            let removed = outermost(strays);
            if !removed.is_empty() {
                comment = format!("Files cleaned from directory {name}");
                corrections.last_set.insert("removed", removed.clone());
                corrections.steps.extend(removed.into_iter().map(Step::Remove));
            }
        }
        let last_set = corrections.last_set.clone();
        let mut proposal = corrections.into_proposal(self.path, comment);
        if recursion.has("silent") && !proposal.steps.is_empty() {
            proposal.done.changes = map! { "recursion" => "Changes silenced" };
            proposal.done.changes.update(&last_set);
        }
        Ok(proposal)
    }

    fn correct_itself(&self, disk: &Disk<'_>, recursion: &Recursion, all: &mut Corrections) -> CallResult<()> {
        let stat = disk.stat(self.path, self.links)?.unwrap_or_default();
        let (of_children, had_steps) = (all.last_set.clone(), !all.steps.is_empty());
        all.set(self.path, self.access, self.links, self.access.differences(&stat));
        all.last_set.update(&of_children);
        // Under the folder's own path Salt lists only the kinds of change that recurse.
        match recursion.narrow(self.access.clone()).differences(&stat) {
            listed if !listed.is_empty() => drop(all.by_path.insert(self.path, listed)),
            _ if had_steps => drop(all.by_path.remove(&Value::from(self.path))),
            _ => {}
        }
        Ok(())
    }

    fn correct_children(
        &self,
        disk: &Disk<'_>,
        args: &Directory,
        recursion: &Recursion,
        all: &mut Corrections,
    ) -> CallResult<()> {
        let for_folders = recursion.narrow(self.access.clone());
        let for_files = recursion.narrow(self.access.with_mode(args.file_mode.or(self.access.mode)));
        let mut children = Vec::new();
        for (path, node) in disk.walk(self.path, args.max_depth.unwrap_or(usize::MAX))? {
            let target = if node.stat.is_symlink() { disk.stat(&path, Links::Follow).ok().flatten() } else { None };
            let is_folder = target.unwrap_or(node.stat).is_dir();
            let followed = target.filter(|_| self.links == Links::Follow);
            if !recursion.has(if is_folder { "ignore_dirs" } else { "ignore_files" }) {
                children.push((is_folder, path, followed.unwrap_or(node.stat), Links::follow_if(followed.is_some())));
            }
        }
        // Salt's order: each folder's files, then its folders.
        children.sort_by(|a, b| (a.1.parent(), a.0).cmp(&(b.1.parent(), b.0)));
        for (is_folder, path, stat, links) in children {
            let access = if is_folder { &for_folders } else { &for_files };
            let differences = access.differences(&stat);
            let follows = links == Links::Follow && !differences.is_empty();
            match follows.then(|| disk.state.view.refusal(&path, links)).flatten() {
                Some(refusal) => all.refusals.push(refusal),
                None => all.set(&path, access, links, differences),
            }
        }
        Ok(())
    }
}

/// A preview that lists changes by path.
fn listing(changes: Map) -> Outcome {
    let mut comment = String::from("The following files will be changed:\n");
    for (path, of_path) in &changes {
        for (key, value) in of_path.as_map().into_iter().flatten() {
            let _ = writeln!(comment, "{path}: {key} - {value}");
        }
    }
    Outcome::pending(comment, changes)
}
