//! `file.directory`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, parent_of};
use natron_engine::{Observer, Outcome, Planned, Proposal, Reports, fail};
use natron_host::fs::{Links, Stat};
use natron_model::{CallResult, FromArgument, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::access::OwnerAndMode;
use super::clean::{KeptPaths, PathPatterns, outermost};
use crate::file::actions::{MakeDirs, RemovePath, RenamePath, SetAttributes};
use crate::file::planning::{ParentFolder, absolute_without_slash, plan_path};
use crate::file::{Account, Mode};

arguments! {
    /// Keeps a folder, with its owner and mode.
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
        /// Has no effect on Linux.
        _win_owner: Option<Value>,
        /// Has no effect on Linux.
        _win_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_deny_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_inheritance: Option<Value>,
        /// Has no effect on Linux.
        _win_perms_reset: Option<Value>,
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
    fn narrow(&self, access: OwnerAndMode) -> OwnerAndMode {
        OwnerAndMode {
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
    let user = args.user.clone().or(args.owner.clone());
    let access = OwnerAndMode::new(state, user, args.group.clone(), args.dir_mode.or(args.mode));
    let spared = PathPatterns::new(&args.exclude_pat.0)?;
    plan_path(state, &args.name, |disk, name| {
        let path = absolute_without_slash(name)?;
        let folder = ManagedFolder { path, access: &access, links: Links::follow_if(args.follow_symlinks) };
        let is_link = disk.stat(path, Links::NoFollow)?.is_some_and(|stat| stat.is_symlink());
        let proposal = match disk.stat(path, Links::Follow)? {
            Some(stat) if !stat.is_dir() => folder.displace(disk, &args, "File")?,
            _ if is_link && (args.force || !args.allow_symlink) => folder.displace(disk, &args, "Symlink")?,
            None => folder.create(disk, args.makedirs)?,
            Some(_) => folder.correct(disk, &args, &spared)?,
        };
        Ok(proposal.blocked_by(access.unavailable()))
    })
}

/// A folder as a state wants it.
pub struct ManagedFolder<'a> {
    pub path: &'a Path,
    pub access: &'a OwnerAndMode,
    pub links: Links,
}

/// The corrections to a folder that exists.
#[derive(Default)]
struct Corrections {
    changes_by_path: Map,
    /// A real run also reports the last owner and mode that it set, without a path.
    last_set: Map,
    attributes: Vec<SetAttributes>,
    removals: Vec<RemovePath>,
    /// Why some links are not followed.
    refusals: Vec<String>,
}

impl Corrections {
    fn set(&mut self, path: &Path, access: &OwnerAndMode, links: Links, differences: Map) {
        if !differences.is_empty() {
            self.attributes.push(SetAttributes { path: path.to_owned(), attributes: access.attributes(), links });
            self.last_set.update(&differences);
            self.changes_by_path.insert(path, differences);
        }
    }

    fn is_empty(&self) -> bool {
        self.attributes.is_empty() && self.removals.is_empty()
    }

    fn into_proposal(self, folder: &Path, comment: String, is_silent: bool) -> Proposal<'static> {
        let Reports { preview, mut done } = if self.is_empty() {
            let outcome = Outcome::unchanged(format!("The directory {} is in the correct state", folder.display()));
            Reports { preview: outcome.clone(), done: outcome }
        } else {
            let mut changes = if is_silent {
                map! { "recursion" => "Changes silenced" }
            } else {
                self.changes_by_path.clone()
            };
            changes.update(&self.last_set);
            Reports { preview: listing(self.changes_by_path), done: Outcome::changed(comment, changes) }
        };
        if !self.refusals.is_empty() {
            done.verdict = Verdict::Failed;
            done.comment = format!("The following errors were encountered:\n\n- {}", self.refusals.join("\n- "));
        }
        Proposal::new(preview, done).then_all(self.attributes).then_all(self.removals)
    }
}

/// A path below a folder, to which `recurse` applies.
struct Descendant {
    path: PathBuf,
    /// A link to a folder counts as one.
    is_folder: bool,
    /// That of the link's target if `links` follows it.
    stat: Stat,
    links: Links,
}

impl ManagedFolder<'_> {
    /// Makes the folder, or corrects its own owner and mode.
    pub fn ensure(&self, disk: &Disk<'_>) -> CallResult<Proposal<'static>> {
        let name = self.path.display();
        match disk.stat(self.path, Links::Follow)? {
            None => self.create(disk, true),
            Some(stat) if !stat.is_dir() => fail(format!("Specified location {name} exists and is a file")),
            Some(_) => {
                let stat = disk.stat(self.path, self.links)?.unwrap_or_default();
                let mut corrections = Corrections::default();
                corrections.set(self.path, self.access, self.links, self.access.differences(&stat));
                Ok(corrections.into_proposal(self.path, format!("Directory {name} updated"), false))
            }
        }
    }

    fn creation_reports(&self) -> Reports {
        let changes = map! { self.path => map! { "directory" => "new" } };
        Reports { preview: listing(changes.clone()), done: Outcome::changed("", changes) }
    }

    fn make(&self) -> MakeDirs {
        MakeDirs { path: self.path.to_owned(), attributes: self.access.attributes() }
    }

    fn create(&self, disk: &Disk<'_>, makedirs: bool) -> CallResult<Proposal<'static>> {
        let name = self.path.display();
        let parent = ParentFolder {
            path: self.path,
            links: Links::NoFollow,
            makedirs: makedirs.then(|| self.access.attributes()),
            complaint: format!("No directory to create {name} in"),
        };
        let dangling_link = disk.node(self.path, Links::NoFollow)?;
        let obstacle = dangling_link.map(|_| format!("Specified location {name} is a symlink that leads nowhere"));
        let Reports { preview, done } = self.creation_reports();
        let proposal = parent.ensure(disk, Proposal::new(preview, done))?;
        Ok(proposal.then(self.make()).blocked_by(obstacle))
    }

    /// Replaces a file or a link. `kind` says which.
    fn displace(&self, disk: &Disk<'_>, args: &Directory, kind: &str) -> CallResult<Proposal<'static>> {
        if let Some(backup) = &args.backupname {
            return self.move_aside(disk, &parent_of(self.path).join(backup), args.force);
        }
        if !args.force {
            return fail(format!("Specified location {} exists and is a {}", self.path.display(), kind.to_lowercase()));
        }
        let Reports { mut preview, mut done } = self.creation_reports();
        preview.changes.insert("forced", format!("{kind} would be forcibly replaced"));
        done.changes.insert("forced", format!("{kind} was forcibly replaced"));
        Ok(Proposal::new(preview, done).then(RemovePath { path: self.path.to_owned() }).then(self.make()))
    }

    /// Moves what is in the way to `backup`, and makes the folder.
    fn move_aside(&self, disk: &Disk<'_>, backup: &Path, force: bool) -> CallResult<Proposal<'static>> {
        let name = self.path.display();
        let shown = backup.display();
        let Reports { mut preview, done } = self.creation_reports();
        let is_taken = disk.node(backup, Links::NoFollow)?.is_some();
        if is_taken {
            if !force || self.path.starts_with(backup) {
                return fail(format!("File exists where the backup target {shown} should go"));
            }
            preview.changes.insert("forced", format!("Existing file at backup path {shown} would be removed"));
        }
        preview.changes.insert("backup", format!("{name} would be renamed to {shown}"));
        preview.comment = format!("{name} would be backed up and replaced with a new directory");

        let complaint = format!("No directory to create {shown} in");
        let parent = ParentFolder { path: backup, links: Links::NoFollow, makedirs: None, complaint };
        Ok(parent
            .ensure(disk, Proposal::new(preview, done))?
            .then_all(is_taken.then(|| RemovePath { path: backup.to_owned() }))
            .then(RenamePath { from: self.path.to_owned(), to: backup.to_owned() })
            .then(self.make()))
    }

    fn correct(&self, disk: &Disk<'_>, args: &Directory, spared: &PathPatterns) -> CallResult<Proposal<'static>> {
        let name = self.path.display();
        let recursion = args.recurse.clone().unwrap_or_default();
        let mut corrections = Corrections::default();
        if !recursion.0.is_empty() {
            self.correct_descendants(disk, args, &recursion, &mut corrections)?;
        }
        if !args.children_only {
            self.correct_itself(disk, &recursion, &mut corrections)?;
        }
        let wildcard = if args.children_only { "/*" } else { "" };
        let mut comment = format!("Directory {name}{wildcard} updated");
        if args.clean {
            let strays = KeptPaths::required(disk, self.path)?.strays(disk, self.path, spared)?;
            for stray in &strays {
                corrections.changes_by_path.insert(stray.as_path(), map! { "removed" => "Removed due to clean" });
            }
            let removed = outermost(strays);
            if !removed.is_empty() {
                comment = format!("Files cleaned from directory {name}");
                corrections.last_set.insert("removed", removed.clone());
                corrections.removals.extend(removed.into_iter().map(|path| RemovePath { path }));
            }
        }
        Ok(corrections.into_proposal(self.path, comment, recursion.has("silent")))
    }

    fn correct_itself(&self, disk: &Disk<'_>, recursion: &Recursion, all: &mut Corrections) -> CallResult<()> {
        let stat = disk.stat(self.path, self.links)?.unwrap_or_default();
        let set_on_descendants = all.last_set.clone();
        let corrects_descendants = !all.is_empty();
        all.set(self.path, self.access, self.links, self.access.differences(&stat));
        all.last_set.update(&set_on_descendants);

        // Under the folder's own path Salt lists only the kinds of change that recurse.
        let listed = recursion.narrow(self.access.clone()).differences(&stat);
        if !listed.is_empty() {
            all.changes_by_path.insert(self.path, listed);
        } else if corrects_descendants {
            all.changes_by_path.remove(&Value::from(self.path));
        }
        Ok(())
    }

    fn correct_descendants(
        &self,
        disk: &Disk<'_>,
        args: &Directory,
        recursion: &Recursion,
        all: &mut Corrections,
    ) -> CallResult<()> {
        let for_folders = recursion.narrow(self.access.clone());
        let for_files = recursion.narrow(self.access.with_mode(args.file_mode.or(self.access.mode)));
        for Descendant { path, is_folder, stat, links } in self.descendants(disk, args.max_depth)? {
            if recursion.has(if is_folder { "ignore_dirs" } else { "ignore_files" }) {
                continue;
            }
            let access = if is_folder { &for_folders } else { &for_files };
            let differences = access.differences(&stat);
            if links == Links::Follow
                && !differences.is_empty()
                && let Some(refusal) = disk.state.view.refusal(&path, links)
            {
                all.refusals.push(refusal);
            } else {
                all.set(&path, access, links, differences);
            }
        }
        Ok(())
    }

    /// They are in Salt's order: each folder's files, and then its folders.
    fn descendants(&self, disk: &Disk<'_>, max_depth: Option<usize>) -> CallResult<Vec<Descendant>> {
        let mut descendants = Vec::new();
        for (path, node) in disk.walk(self.path, max_depth.unwrap_or(usize::MAX))? {
            let target = if node.stat.is_symlink() { disk.stat(&path, Links::Follow).ok().flatten() } else { None };
            let followed = target.filter(|_| self.links == Links::Follow);
            descendants.push(Descendant {
                path,
                is_folder: target.unwrap_or(node.stat).is_dir(),
                stat: followed.unwrap_or(node.stat),
                links: Links::follow_if(followed.is_some()),
            });
        }
        descendants.sort_by(|a, b| a.path.parent().cmp(&b.path.parent()).then(a.is_folder.cmp(&b.is_folder)));
        Ok(descendants)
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
