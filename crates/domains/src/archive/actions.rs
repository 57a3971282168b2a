//! Unpacking an archive, and giving its members their owner.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_engine::files::{Content, PathResource, parent_of};
use natron_engine::{Action, Actor, Outcome, Resources, Simulator, fail};
use natron_host::View;
use natron_host::archive::ArchiveMember;
use natron_host::fs::{Attributes, FileKind, Links};
use natron_model::{CallResult, Undo};
use natron_value::Map;

use super::cache::SaveHash;
use super::contents::{ArchiveContents, FileTree};
use super::extraction::{ArchiveComparison, Extraction, fetch_failure};
use crate::file::actions::{MakeDirs, RemovePath, SetAttributes};
use crate::support::source::Fetcher;

/// Fetches an archive into the cache, and then decides as the state would have with the archive at hand.
pub struct FetchAndExtract {
    pub extraction: Rc<Extraction>,
    pub save_hash: Option<SaveHash>,
}

impl Action for FetchAndExtract {
    type Output = Outcome;

    /// The members are not known yet. The actions that it goes on to apply list them.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.note_unknown_changes();
        make_target(&self.extraction).simulate(simulator)?;
        self.save_hash.iter().try_for_each(|save_hash| save_hash.simulate(simulator))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Outcome> {
        let FetchAndExtract { extraction, save_hash } = self;
        let view: &View = actor.host;
        let fetcher = Fetcher::new(view, actor.minion, actor.environment);
        let file = fetcher.cache(actor.host, &extraction.source).map_err(fetch_failure)?;
        let comparison = extraction.compare(view, extraction.list(view, &file)?)?;
        actor.apply(Extract { extraction, file, comparison, save_hash })
    }
}

/// Removes what is in the way, unpacks the archive if that is needed, and corrects the owners.
pub struct Extract {
    pub extraction: Rc<Extraction>,
    pub file: PathBuf,
    pub comparison: ArchiveComparison,
    /// It is applied only once all else has succeeded.
    pub save_hash: Option<SaveHash>,
}

impl Action for Extract {
    /// A failure is reported with the changes that came before it.
    type Output = Outcome;

    /// Each stage is an action that lists its own, since what it finds depends on the stages before it.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let extraction = &self.extraction;
        let contents = &self.comparison.contents;
        if self.comparison.reason_to_unpack.is_some() {
            if extraction.args.clean_parent {
                simulator.remove_path(&extraction.args.target())?;
            }
            for shown in extraction.in_the_way(contents) {
                if let Some(path) = existing_path(&simulator.state.disk(), &shown)? {
                    simulator.remove_path(&path)?;
                }
            }
            make_target(extraction).simulate(simulator)?;
            simulate_members(extraction, &contents.members, simulator)?;
        }
        for path in extraction.wrongly_owned(&simulator.state.disk(), contents)? {
            simulator.set_attributes(&path, extraction.owner, Links::NoFollow)?;
        }
        self.save_hash.iter().try_for_each(|save_hash| save_hash.simulate(simulator))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Outcome> {
        let mut changes = Map::new();
        let outcome = match self.apply_stages(actor, &mut changes) {
            Ok(comment) => Outcome::unchanged(comment),
            Err(error) => Outcome::from(error),
        };
        Ok(outcome.with_changes(changes))
    }
}

impl Extract {
    /// Gives the comment, and notes each change as it is made.
    fn apply_stages(self, actor: &mut Actor<'_>, changes: &mut Map) -> CallResult<String> {
        let view: &View = actor.host;
        let comment = self.extraction.comment(&self.comparison);
        let Extract { extraction, file, comparison, save_hash } = self;
        let contents = comparison.contents;

        let wrongly_owned = if comparison.reason_to_unpack.is_some() {
            clear(actor, &extraction, &contents, changes)?;
            if !view.is_dir(extraction.args.target()) {
                actor.apply(make_target(&extraction))?;
                changes.insert("directories_created", vec![extraction.args.folder()]);
            }
            let unpacked = actor.apply(Unpack::new(view, extraction.clone(), file, contents)?)?;
            changes.insert("extracted_files", extraction.args.trim_output.apply(unpacked.names, extraction.format));
            if unpacked.has_set_owner {
                changes.insert("updated ownership", true);
            }
            unpacked.wrongly_owned
        } else {
            extraction.wrongly_owned(view, &contents)?
        };
        for path in wrongly_owned {
            actor.apply(SetAttributes { path, attributes: extraction.owner, links: Links::NoFollow })?;
            changes.insert("updated ownership", true);
        }
        if let Some(complaint) = extraction.missing_ownership_path(view, &comment)? {
            return fail(complaint);
        }
        if let Some(mut save_hash) = save_hash {
            save_hash.follows_unpacking = true;
            actor.apply(save_hash)?;
        }
        Ok(comment)
    }
}

/// As in Salt, new folders get the user and not the group.
fn make_target(extraction: &Extraction) -> MakeDirs {
    MakeDirs {
        path: extraction.args.target(),
        attributes: Attributes { uid: extraction.owner.uid, ..Attributes::KEEP },
    }
}

/// The path that results show as `shown`, if anything is there.
fn existing_path(files: &impl FileTree, shown: &str) -> CallResult<Option<PathBuf>> {
    let path = Path::new(shown.trim_end_matches('/'));
    Ok(files.stat_of(path)?.map(|_| path.to_owned()))
}

/// Removes what `clean`, `clean_parent` or `force` asks for.
fn clear(
    actor: &mut Actor<'_>,
    extraction: &Extraction,
    contents: &ArchiveContents,
    changes: &mut Map,
) -> CallResult<()> {
    let view: &View = actor.host;
    let args = &extraction.args;
    if args.clean_parent && view.lstat(args.target())?.is_some() {
        actor.apply(RemovePath { path: args.target() })?;
        changes.insert("removed", format!("Directory {} was removed prior to the extraction", args.folder()));
    }
    let mut removed = Vec::new();
    let removal = extraction.in_the_way(contents).into_iter().try_for_each(|shown| {
        if let Some(path) = existing_path(view, &shown)? {
            actor.apply(RemovePath { path })?;
            removed.push(shown);
        }
        Ok(())
    });
    if !removed.is_empty() {
        changes.insert("removed", removed);
    }
    removal
}

/// A dry run reads only the archive's listing. So to later states a new file is empty, and an old one keeps its content.
fn simulate_members(extraction: &Extraction, members: &[ArchiveMember], simulator: &Simulator<'_>) -> CallResult<()> {
    let disk = simulator.state.disk();
    let target = extraction.args.target();
    for member in members {
        let relative = member.path();
        if relative.file_name().is_none() {
            continue;
        }
        let path = target.join(relative);
        simulator.make_dirs(parent_of(&path), Attributes::KEEP)?;
        let attributes = Attributes { mode: extraction.mode_of(member), ..Attributes::KEEP };
        match (member.kind, &member.link_target) {
            (FileKind::Symlink, Some(link_target)) => simulator.symlink(&path, link_target, Attributes::KEEP)?,
            (FileKind::Symlink, None) => {
                // The listing does not tell where it leads.
                simulator.note_unknown_changes();
                simulator.symlink(&path, Path::new("/dev/null"), Attributes::KEEP)?;
            }
            _ if disk.node(&path, Links::NoFollow)?.is_some() => {
                simulator.set_attributes(&path, attributes, Links::NoFollow)?;
            }
            (FileKind::Directory, _) => simulator.make_dirs(&path, attributes)?,
            _ => simulator.write(&path, Content::default(), attributes, Links::NoFollow)?,
        }
    }
    Ok(())
}

/// Unpacks an archive in a folder that exists.
///
/// The record has one change for each new folder, however much is in it, and one for each other path that differs.
struct Unpack {
    extraction: Rc<Extraction>,
    file: PathBuf,
    contents: ArchiveContents,
    /// The outermost paths that the archive adds.
    new_paths: BTreeSet<PathBuf>,
    /// The members that are there already.
    old_paths: BTreeSet<PathBuf>,
}

struct Unpacked {
    /// The unpacker's lines, one for each member.
    names: Vec<String>,
    /// Whether any of the new paths needed another owner, which it now has.
    has_set_owner: bool,
    /// The older paths that need another owner.
    wrongly_owned: Vec<PathBuf>,
}

impl Unpack {
    fn new(view: &View, extraction: Rc<Extraction>, file: PathBuf, contents: ArchiveContents) -> CallResult<Unpack> {
        let mut new_paths = BTreeSet::new();
        let mut old_paths = BTreeSet::new();
        let mut known_to_exist = HashSet::new();
        let target = extraction.args.target();
        for member in contents.members.iter() {
            let mut path = target.clone();
            let mut is_new = false;
            for name in &member.path() {
                path.push(name);
                is_new = new_paths.contains(&path) || (!known_to_exist.contains(&path) && view.lstat(&path)?.is_none());
                if is_new {
                    break;
                }
                known_to_exist.insert(path.clone());
            }
            if is_new {
                new_paths.insert(path);
            } else {
                old_paths.insert(path);
            }
        }
        Ok(Unpack { extraction, file, contents, new_paths, old_paths })
    }
}

impl Action for Unpack {
    type Output = Unpacked;

    fn resources(&self, _: &View) -> Resources {
        let new = self.new_paths.iter().map(|path| PathResource::new(path).with_tree());
        let old = self.old_paths.iter().map(PathResource::new);
        new.chain(old).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_members(&self.extraction, &self.contents.members, simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Unpacked> {
        let host = actor.host;
        let extraction = &self.extraction;
        let names = extraction.archive(&self.file).extract(host, &self.contents.members, &extraction.args.target())?;

        let view: &View = host;
        let is_new = |path: &PathBuf| path.ancestors().any(|above| self.new_paths.contains(above));
        let (new, old): (Vec<_>, Vec<_>) =
            extraction.wrongly_owned(view, &self.contents)?.into_iter().partition(is_new);
        for path in &new {
            host.set_attributes(path, extraction.owner, Links::NoFollow)?;
        }
        Ok(Unpacked { names, has_set_owner: !new.is_empty(), wrongly_owned: old })
    }
}
