//! `file.recurse`: a folder of the tree, copied file by file.

mod selection;

use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, IntendedContent, IntendedFile, IntendedTemplate};
use natron_engine::{Observer, Outcome, Planned, fail};
use natron_host::fs::Links;
use natron_inputs::Inputs;
use natron_model::{Arguments, CallResult, Chunk, Keywords, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use self::selection::Selection;
use super::absolute;
use super::access::Access;
use super::clean::{Kept, Patterns, outermost};
use super::directory::Folder;
use super::intent::access_variables;
use super::managed::sourced::{self, Fetching, FileMode, Sourced};
use super::managed::write::{Body, Writer, backup_folder};
use super::proposal::{Proposal, decide};
use super::step::Step;
use super::symlink::Link;
use crate::file::functions::{Account, Mode};

arguments! {
    /// Copies a folder of the tree, with all that it holds.
    #[unsupported(win_owner, win_perms, win_deny_perms, win_inheritance)]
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
        /// Whether to lay all the sources over each other, the first winning.
        merge: bool = false,
        /// Whether the result shows diffs.
        show_changes: bool = true,
        /// Whether to write through symbolic links in the target instead of replacing them.
        follow_symlinks: bool = true,
        /// Has no effect: parent folders are always made.
        _makedirs: bool = true,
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
    Ok(Selection::of(state.for_chunk(chunk), &args)?.paths(top).collect())
}

pub fn intent(args: &Recurse, chunk: &Chunk, inputs: &Inputs) -> CallResult<Vec<IntendedFile>> {
    let environment = chunk.args.get_str("saltenv").unwrap_or(&chunk.environment);
    let selection = Selection::in_tree(args, environment, |environment| Ok(inputs.manifest(environment)?))?;
    let template = sourced::engine(args.template.as_deref()).map(|engine| {
        let (user, mode) = (args.user.clone().or(args.owner.clone()), args.file_mode.and_then(FileMode::bits));
        let access = access_variables(user, args.group.clone(), mode);
        let layers = [Some(&access), Some(&args.variables.0), args.defaults.as_ref(), args.context.as_ref()];
        IntendedTemplate { engine: engine.to_owned(), variables: sourced::layered(layers) }
    });
    let file = |(relative, sourced): (PathBuf, Sourced)| IntendedFile {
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
    let for_folders = Access::new(state, user.clone(), args.group.clone(), args.dir_mode);
    let copier = Copier {
        selection: Selection::of(state, &args)?,
        for_links: Access::with_defaults(state, user, args.group.clone()),
        writer: Writer {
            makedirs: Some(None),
            links: Links::follow_if(args.follow_symlinks),
            show_changes: args.show_changes,
            backups: backup_folder(state, args.backup.as_deref()),
            ..Writer::new(for_folders.with_mode(args.file_mode.and_then(FileMode::bits)))
        },
        fetching: Fetching {
            keeps_mode: args.file_mode == Some(FileMode::Keep),
            engine: sourced::engine(args.template.as_deref()),
            variables: sourced::layered([Some(&args.variables.0), args.defaults.as_ref(), args.context.as_ref()]),
            ..Fetching::default()
        },
        for_folders,
        args: &args,
    };
    decide(state, &args.name, |disk, name| {
        let proposal = copier.propose(disk.clone(), absolute(name)?.components().as_path())?;
        Ok(proposal.finish(name).doomed_by(copier.for_folders.unavailable()))
    })
}

struct Copier<'a> {
    args: &'a Recurse,
    selection: Selection,
    for_folders: Access,
    for_links: Access,
    writer: Writer,
    fetching: Fetching<'a>,
}

impl Copier<'_> {
    fn propose(&self, mut disk: Disk<'_>, top: &Path) -> CallResult<Parts> {
        let mut parts = Parts::default();
        let is_new = !disk.is_dir(top)?;
        if is_new && disk.node(top, Links::NoFollow)?.is_some() {
            return fail(format!("The path {} exists and is not a directory", top.display()));
        }
        if is_new {
            let made = self.folder(top).ensure(&disk)?;
            if made.done.verdict == Verdict::Failed {
                return fail(made.done.comment);
            }
            parts.steps = made.steps;
        }
        for path in self.selection.folders.iter().map(|relative| below(top, relative)) {
            self.make_room(&mut disk, &path, true, &mut parts)?;
            let mut part = Proposal::or_failure(self.folder(&path).ensure(&disk));
            if is_new && path == top {
                // Salt makes the top folder without reporting it.
                part.done = Outcome::unchanged("");
            }
            parts.add(&path, part);
        }
        for (relative, sourced) in &self.selection.files {
            let path = below(top, relative);
            self.make_room(&mut disk, &path, false, &mut parts)?;
            parts.add(&path, Proposal::or_failure(self.file(&disk, &path.to_string_lossy(), sourced)));
        }
        for (relative, target) in &self.selection.links {
            let path = below(top, relative);
            let (name, access, makedirs) = (&path.to_string_lossy(), &self.for_links, Some(self.args.sym_mode));
            let link = Link { name, target, access, makedirs, force: self.args.force_symlinks, backup: None };
            parts.add(&path, Proposal::or_failure(link.propose(&disk)));
        }
        if self.args.clean {
            let mut kept = Kept::required(&disk, top)?;
            self.selection.paths(top).for_each(|path| kept.add(&path));
            parts.remove(kept.strays(&disk, top, &Patterns::new(&self.args.exclude_pat.0)?)?);
        }
        Ok(parts)
    }

    fn folder<'p>(&'p self, path: &'p Path) -> Folder<'p> {
        Folder { path, access: &self.for_folders, links: Links::NoFollow }
    }

    fn file(&self, disk: &Disk<'_>, name: &str, sourced: &Sourced) -> CallResult<Proposal> {
        match Writer::current(disk, name)? {
            Some(old) if !self.args.replace => self.writer.propose(disk, name, Some(&old), &Body::Any),
            // A link that leads nowhere is replaced, since this very state may be about to make its target.
            None => {
                let writer = Writer { links: Links::NoFollow, ..self.writer.clone() };
                sourced.propose(disk, name, None, &writer, &self.fetching)
            }
            current => sourced.propose(disk, name, current.as_ref(), &self.writer, &self.fetching),
        }
    }

    /// With `clean`, a file gives way to a folder and a folder to a file.
    fn make_room(&self, disk: &mut Disk<'_>, path: &Path, for_folder: bool, parts: &mut Parts) -> CallResult<()> {
        let may_remove = self.args.clean && (for_folder || self.args.replace);
        if may_remove && disk.stat(path, Links::Follow)?.is_some_and(|stat| stat.is_dir() != for_folder) {
            parts.steps.push(Step::Remove(path.to_owned()));
            disk.clear(path)?;
        }
        Ok(())
    }
}

/// The proposals for the single paths, gathered.
#[derive(Default)]
struct Parts {
    preview: Summary,
    done: Summary,
    steps: Vec<Step>,
}

#[derive(Default)]
struct Summary {
    is_failed: bool,
    is_pending: bool,
    changes: Map,
    comments: Vec<String>,
}

impl Parts {
    fn add(&mut self, path: &Path, part: Proposal) {
        self.preview.add(path, part.preview);
        self.done.add(path, part.done);
        self.steps.extend(part.steps);
    }

    fn remove(&mut self, strays: Vec<PathBuf>) {
        if !strays.is_empty() {
            let names = strays.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join("\n");
            self.preview.add(Path::new("removed"), Outcome::pending(names, Map::new()));
            let removed = outermost(strays);
            self.done.changes.update(&map! { "removed" => removed.clone() });
            self.steps.extend(removed.into_iter().map(Step::Remove));
        }
    }

    fn finish(self, name: &str) -> Proposal {
        Proposal { preview: self.preview.outcome(name), done: self.done.outcome(name), steps: self.steps }
    }
}

impl Summary {
    fn add(&mut self, path: &Path, outcome: Outcome) {
        self.is_failed |= outcome.verdict == Verdict::Failed;
        self.is_pending |= outcome.verdict == Verdict::Pending;
        if outcome.verdict != Verdict::Succeeded {
            self.comments.push(format!("#### {} ####\n{}", path.display(), outcome.comment));
        }
        if !outcome.changes.is_empty() {
            self.changes.insert(path, Value::Map(outcome.changes));
        }
    }

    fn outcome(self, name: &str) -> Outcome {
        let comment = self.comments.join("\n\n").trim_end().to_owned();
        match self {
            Summary { is_failed: true, changes, .. } => Outcome::failed(comment).with_changes(changes),
            Summary { is_pending: true, changes, .. } => Outcome::pending(comment, changes),
            Summary { changes, .. } if changes.is_empty() => {
                Outcome::unchanged(format!("The directory {name} is in the correct state"))
            }
            Summary { changes, .. } => Outcome::changed(format!("Recursively updated {name}"), changes),
        }
    }
}
