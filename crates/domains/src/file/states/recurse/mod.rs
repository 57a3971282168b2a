//! `file.recurse`: a folder of the tree, copied file by file.

mod report;
mod selection;

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, IntendedContent, IntendedFile, IntendedTemplate, Node, PathResource};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_inputs::Inputs;
use natron_model::{Arguments, CallResult, Chunk, Keywords, OneOrMany, ResourceId, Verdict, arguments};
use natron_value::{Map, Value};

use self::report::TreeProposal;
use self::selection::TreeSelection;
use super::access::OwnerAndMode;
use super::clean::{KeptPaths, PathPatterns};
use super::directory::ManagedFolder;
use super::managed::sourced::{self, FetchOptions, FileMode, FileSource, access_variables};
use super::managed::write::{FileBody, FileWriter, backup_folder};
use super::symlink::ManagedLink;
use crate::file::marks::{Attrs, LabelParts, Marks};
use crate::file::planning::{absolute_without_slash, plan_with_subjects};
use crate::file::{Account, Mode, path_id};

arguments! {
    /// Copies a folder of the tree, with all that it holds.
    #[nature(may_install_code)]
    pub struct Recurse for "file.recurse" {
        /// The absolute path of the folder to fill.
        name: String,
        /// A `salt://` folder. Of a list, the first that exists.
        source: OneOrMany<String>,
        /// Has no effect: the tree's files need no second copy.
        _keep_source: bool = true,
        /// Whether to remove all that is neither in the source nor managed by a required file state.
        clean: bool = false,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The mode of folders.
        dir_mode: Option<Mode>,
        /// The mode of files. `keep` takes those of the source.
        file_mode: Option<FileMode>,
        /// The mode of folders that are made only to hold a symbolic link.
        sym_mode: Option<Mode>,
        /// `jinja` renders every file as a template.
        template: Option<String>,
        /// Variables for the templates.
        context: Option<Map>,
        /// Whether to change the content of files that exist.
        replace: bool = true,
        /// Variables for the templates, which `context` overrides.
        defaults: Option<Map>,
        /// Whether to make empty folders too.
        include_empty: bool = false,
        /// `minion` keeps replaced content under `file_backup` in the cache folder.
        backup: Option<String>,
        /// What to copy: globs, or regular expressions after `E@`.
        include_pat: OneOrMany<String>,
        /// What is neither copied nor cleaned, in the same form.
        exclude_pat: OneOrMany<String>,
        /// How many levels of folders to go down.
        maxdepth: Option<usize>,
        /// Whether the source's symbolic links are copied as links.
        keep_symlinks: bool = false,
        /// Whether those links replace files that are in the way.
        force_symlinks: bool = false,
        /// Has no effect on Linux.
        _win_owner: Option<Value>,
        /// Has no effect on Linux.
        _win_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_deny_perms: Option<Value>,
        /// Has no effect on Linux.
        _win_inheritance: Option<Value>,
        /// Whether to lay all the sources over each other, the first winning.
        merge: bool = false,
        /// Whether the result shows diffs.
        show_changes: bool = true,
        /// Whether to write through symbolic links in the target instead of replacing them.
        follow_symlinks: bool = true,
        /// Has no effect: parent folders are always made.
        _makedirs: bool = true,
        /// All the flags that files are to have, as the letters of `chattr`.
        attrs: Option<Attrs>,
        /// Parts of the SELinux context: `seuser`, `serole`, `setype` and `serange`. They are added to the policy too.
        selinux: Option<LabelParts>,
        /// Stands for `user`.
        owner: Option<Account>,
        /// Further variables for the templates.
        variables: Keywords,
    }
}

fn below(top: &Path, relative: &Path) -> PathBuf {
    top.iter().chain(relative).collect()
}

/// The paths that another `file.recurse` state fills under `top`.
pub fn copied_by(state: Observer<'_>, chunk: &Chunk, top: &Path) -> CallResult<Vec<PathBuf>> {
    let mut arguments = chunk.args.clone();
    arguments.insert("name", &chunk.name);
    let args = Recurse::from_bound(Recurse::SIGNATURE.bind(&[], &arguments)?)?;
    Ok(TreeSelection::of(state.for_chunk(chunk), &args)?.paths(top).collect())
}

pub fn intent(args: &Recurse, chunk: &Chunk, inputs: &Inputs) -> CallResult<Vec<IntendedFile>> {
    let environment = chunk.args.get_str("saltenv").unwrap_or(&chunk.environment);
    let selection = TreeSelection::in_tree(args, environment, |environment| Ok(inputs.manifest(environment)?))?;
    let template = sourced::engine(args.template.as_deref()).map(|engine| {
        let user = args.user.clone().or(args.owner.clone());
        let mode = args.file_mode.and_then(FileMode::bits);
        let access = access_variables(user, args.group.clone(), mode, args.attrs.as_ref());
        let layers = [Some(&access), Some(&args.variables.0), args.defaults.as_ref(), args.context.as_ref()];
        IntendedTemplate { engine: engine.to_owned(), variables: sourced::layered(layers) }
    });
    let file = |(relative, sourced): (PathBuf, FileSource)| IntendedFile {
        path: below(Path::new(&args.name), &relative).to_string_lossy().into_owned(),
        content: IntendedContent::Source(sourced.sources),
        template: template.clone(),
    };
    Ok(selection.files.into_iter().map(file).collect())
}

pub fn recurse(state: Observer<'_>, args: Recurse) -> Planned<'_> {
    if args.variables.0.contains_key("mode") {
        return fail("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
    }
    let user = args.user.clone().or(args.owner.clone());
    let for_folders = OwnerAndMode::new(state, user.clone(), args.group.clone(), args.dir_mode);
    let copier = TreeCopier {
        selection: TreeSelection::of(state, &args)?,
        for_links: OwnerAndMode::with_defaults(state, user, args.group.clone()),
        writer: FileWriter {
            makedirs: Some(None),
            links: Links::follow_if(args.follow_symlinks),
            show_changes: args.show_changes,
            backups: backup_folder(state, args.backup.as_deref()),
            marks: Marks { attrs: args.attrs.clone(), label: args.selinux.clone() },
            ..FileWriter::new(for_folders.with_mode(args.file_mode.and_then(FileMode::bits)))
        },
        fetching: FetchOptions {
            keeps_mode: args.file_mode == Some(FileMode::Keep),
            engine: sourced::engine(args.template.as_deref()),
            variables: sourced::layered([Some(&args.variables.0), args.defaults.as_ref(), args.context.as_ref()]),
            ..FetchOptions::default()
        },
        for_folders,
        args: &args,
    };
    plan_with_subjects(
        state,
        &args.name,
        |top| copier.subjects(top),
        |disk, name| {
            let tree = copier.propose(disk.clone(), absolute_without_slash(name)?)?;
            Ok(tree.finish(name).blocked_by(copier.for_folders.unavailable()))
        },
    )
    .map(|plan| plan.ignoring(if args.replace { &[] } else { PathResource::CONTENT }))
}

/// A `file.recurse` state with its arguments resolved.
struct TreeCopier<'a> {
    args: &'a Recurse,
    selection: TreeSelection,
    for_folders: OwnerAndMode,
    for_links: OwnerAndMode,
    writer: FileWriter,
    fetching: FetchOptions<'a>,
}

impl TreeCopier<'_> {
    /// The folder itself, and each path that is copied into it.
    fn subjects(&self, top: &Path) -> Vec<ResourceId> {
        let below_top = self.selection.paths(top).filter(|path| path != top);
        std::iter::once(top.to_owned()).chain(below_top).map(path_id).collect()
    }

    fn propose(&self, mut disk: Disk<'_>, top: &Path) -> CallResult<TreeProposal> {
        let mut tree = TreeProposal::new();
        let is_new = !disk.is_dir(top)?;
        if is_new {
            self.make_top(&disk, top, &mut tree)?;
        }
        for relative in &self.selection.folders {
            let path = below(top, relative);
            self.make_room(&mut disk, &path, true, &mut tree)?;
            let mut reports = tree.absorb(self.folder(&path).ensure(&disk));
            if is_new && path == top {
                // Salt makes the top folder without reporting it.
                reports.done = Outcome::unchanged("");
            }
            tree.report(&path, reports);
        }
        for (relative, sourced) in &self.selection.files {
            let path = below(top, relative);
            self.make_room(&mut disk, &path, false, &mut tree)?;
            let name = path.to_string_lossy();
            let current = FileWriter::current(&disk, &name);
            let old_size = current.iter().flatten().map(|old| old.stat.size).sum();
            let part = current.and_then(|current| self.file(&disk, &name, current, sourced));
            let reports = tree.absorb_file(part, old_size);
            tree.report(&path, reports);
        }
        for (relative, target) in &self.selection.links {
            let path = below(top, relative);
            let link = ManagedLink {
                name: &path.to_string_lossy(),
                target,
                access: &self.for_links,
                makedirs: Some(self.args.sym_mode),
                force: self.args.force_symlinks,
                backup: None,
            };
            let reports = tree.absorb(link.propose(&disk));
            tree.report(&path, reports);
        }
        if self.args.clean {
            let mut kept = KeptPaths::required(&disk, top)?;
            for path in self.selection.paths(top) {
                kept.add(&path);
            }
            let spared = PathPatterns::new(&self.args.exclude_pat.0)?;
            tree.clean(kept.strays(&disk, top, &spared)?);
        }
        Ok(tree)
    }

    /// If the top folder cannot be made, the whole state fails.
    fn make_top(&self, disk: &Disk<'_>, top: &Path, tree: &mut TreeProposal) -> CallResult<()> {
        if disk.node(top, Links::NoFollow)?.is_some() {
            return fail(format!("The path {} exists and is not a directory", top.display()));
        }
        let done = tree.absorb(self.folder(top).ensure(disk)).done;
        if done.verdict == Verdict::Failed { fail(done.comment) } else { Ok(()) }
    }

    fn folder<'p>(&'p self, path: &'p Path) -> ManagedFolder<'p> {
        ManagedFolder { path, access: &self.for_folders, links: Links::NoFollow }
    }

    fn file(
        &self,
        disk: &Disk<'_>,
        name: &str,
        current: Option<Node>,
        sourced: &FileSource,
    ) -> CallResult<Proposal<'static>> {
        match current {
            Some(old) if !self.args.replace => self.writer.propose(disk, name, Some(&old), &FileBody::Any),
            Some(old) => sourced.propose(disk, name, Some(&old), &self.writer, &self.fetching),
            // A link that leads nowhere is replaced, since this very state may be about to make its target.
            None => {
                let writer = FileWriter { links: Links::NoFollow, ..self.writer.clone() };
                sourced.propose(disk, name, None, &writer, &self.fetching)
            }
        }
    }

    /// With `clean`, a file gives way to a folder and a folder to a file.
    fn make_room(&self, disk: &mut Disk<'_>, path: &Path, for_folder: bool, tree: &mut TreeProposal) -> CallResult<()> {
        let may_remove = self.args.clean && (for_folder || self.args.replace);
        if may_remove && disk.stat(path, Links::Follow)?.is_some_and(|stat| stat.is_dir() != for_folder) {
            tree.remove(path.to_owned());
            disk.clear(path)?;
        }
        Ok(())
    }
}
