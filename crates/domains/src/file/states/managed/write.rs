//! Giving one file its content, owner and mode. `file.managed`, `file.recurse` and `file.serialize` all end here.

use std::path::{Path, PathBuf};

use natron_engine::files::{Content, Disk, Node, parent_of};
use natron_engine::{Observer, Outcome, Proposal, fail};
use natron_host::View;
use natron_host::fs::{Attributes, FileKind, Links, Stat, stray};
use natron_model::{CallResult, FromArgument};
use natron_value::{Map, map};

use super::cosmetic::Cosmetics;
use crate::file::actions::{CheckCommands, CheckContent, MakeDirs, SetAttributes, WriteFile};
use crate::file::marks::{Marks, OtherChange};
use crate::file::planning::ParentFolder;
use crate::file::states::access::OwnerAndMode;
use crate::file::{Mode, backups};
use crate::support::text;

/// Larger files are replaced without a diff, which would have to hold both in memory.
pub const LARGEST_DIFF: u64 = 2 << 20;
pub const HIDDEN_DIFF: &str = "<show_changes=False>";

/// What a file is to hold.
#[derive(Clone)]
pub enum FileBody {
    /// Whatever it has, or nothing if it is new.
    Any,
    /// Content that the state spells out.
    Inline(Content),
    /// Content from a source.
    Fetched(Content),
}

/// How a file is written.
#[derive(Clone)]
pub struct FileWriter {
    pub access: OwnerAndMode,
    /// Whether to make missing folders, and their mode.
    pub makedirs: Option<Option<Mode>>,
    pub links: Links,
    pub show_changes: bool,
    pub new_file_diff: bool,
    /// Where to keep a copy of replaced content.
    pub backups: Option<PathBuf>,
    pub check: CheckCommands,
    pub marks: Marks,
    pub cosmetics: Option<Cosmetics>,
}

impl FileWriter {
    pub fn new(access: OwnerAndMode) -> FileWriter {
        FileWriter {
            access,
            makedirs: None,
            links: Links::Follow,
            show_changes: true,
            new_file_diff: false,
            backups: None,
            check: CheckCommands::default(),
            marks: Marks::default(),
            cosmetics: None,
        }
    }

    /// What is at the path now, with a link followed.
    pub fn current(disk: &Disk<'_>, name: &str) -> CallResult<Option<Node>> {
        match disk.node(Path::new(name), Links::Follow)? {
            Some(node) if node.stat.is_dir() => fail(format!("Specified target {name} is a directory")),
            node => Ok(node),
        }
    }

    pub fn propose(
        &self,
        disk: &Disk<'_>,
        name: &str,
        current: Option<&Node>,
        body: &FileBody,
    ) -> CallResult<Proposal<'static>> {
        match (current, body) {
            (None, _) => self.create(disk, name, body),
            (Some(old), FileBody::Inline(content) | FileBody::Fetched(content)) => {
                self.update(disk, name, old, content)
            }
            (Some(old), FileBody::Any) => {
                // Looking for an interrupted edit has the engine undo it, although the content is not needed here.
                disk.restored(old.clone())?;
                self.keep_content(disk, name)
            }
        }
    }

    fn create(&self, disk: &Disk<'_>, name: &str, body: &FileBody) -> CallResult<Proposal<'static>> {
        let path = Path::new(name);
        let view = disk.state.view;
        let (comment, mut changes, content) = match body {
            FileBody::Any => {
                ("Empty file".to_owned(), map! { "new" => format!("file {name} created") }, Content::default())
            }
            FileBody::Inline(content) | FileBody::Fetched(content) => {
                (format!("File {name} updated"), map! { "diff" => "New file" }, content.clone())
            }
        };
        let mut preview = map! { "newfile" => name };
        if self.new_file_diff && content.size() > 0 {
            preview = map! { "diff" => self.shown_diff(view, &Content::default(), &content)? };
            changes.update(&preview);
        }
        // Salt reports the owner and mode that differ from those of its temporary file.
        let fresh = disk.fresh_stat(path, FileKind::File)?;
        let starts_private = self.access.mode.is_some() || matches!(body, FileBody::Fetched(_));
        let temporary = Stat { mode: if starts_private { 0o600 } else { fresh.mode }, ..fresh };
        let final_mode = self.access.mode.unwrap_or(Mode(fresh.mode));
        changes.update(&self.access.with_mode(Some(final_mode)).differences(&temporary));
        let marks = self.marks.plan(disk, path, self.links, OtherChange::Content)?;
        changes.update(&marks.changes);

        let parent = ParentFolder {
            path,
            links: self.links,
            makedirs: self.makedirs.map(|mode| self.access.for_parents(mode).attributes()),
            complaint: "Parent directory not present".to_owned(),
        };
        let proposal = Proposal::new(pending(name, preview), Outcome::changed(comment, changes));
        let write =
            WriteFile { path: path.to_owned(), content, attributes: self.access.attributes(), links: self.links };
        let checked = parent.ensure(disk, proposal)?.then_all(self.check(&write));
        Ok(marks.around(checked, |proposal| proposal.then(write)))
    }

    fn update(&self, disk: &Disk<'_>, name: &str, old: &Node, content: &Content) -> CallResult<Proposal<'static>> {
        let path = Path::new(name);
        let view = disk.state.view;
        if !old.stat.is_file() {
            return fail(format!("Specified target {name} is not a regular file"));
        }
        let replaces_link =
            self.links == Links::NoFollow && disk.stat(path, self.links)?.is_some_and(|stat| stat.is_symlink());
        // A file that has the wanted content is whole. That spares most states the search for an interrupted edit.
        let is_same = old.content.equals(view, content)?;
        let old = &if is_same { old.clone() } else { disk.restored(old.clone())? };
        let may_be_restored = matches!(old.content, Content::Bytes(_));
        let is_same = is_same || (may_be_restored && old.content.equals(view, content)?);

        let mut changes = Map::new();
        if !is_same {
            changes.insert("diff", self.shown_diff(view, &old.content, content)?);
        } else if replaces_link {
            changes.insert("diff", "Replace symbolic link with regular file");
        }
        let rewrites = !changes.is_empty();
        let wrong_access = self.access.differences(&old.stat);
        let other_change = match (rewrites, wrong_access.is_empty()) {
            (true, _) => OtherChange::Content,
            (false, false) => OtherChange::OwnerOrMode,
            (false, true) => OtherChange::None,
        };
        let marks = self.marks.plan(disk, path, self.links, other_change)?;
        changes.update(&wrong_access);
        let mut preview = pending(name, changes.clone());
        preview.changes.update(&marks.preview);
        changes.update(&marks.changes);
        if changes.is_empty() {
            let preview = Outcome::unchanged(format!("The file {name} is in the correct state"));
            let done = Outcome::unchanged(format!("File {name} is in the correct state"));
            return Ok(marks.around(Proposal::new(preview, done), |proposal| proposal));
        }

        let mut done = Outcome::changed(format!("File {name} updated"), changes);
        let only_content_differs = !is_same && !replaces_link && preview.changes.len() == 1;
        if let Some(cosmetics) = self.cosmetics.as_ref().filter(|_| only_content_differs) {
            done.is_cosmetic = cosmetics.explain(view, &old.content, content)?;
            preview.is_cosmetic = done.is_cosmetic;
        }
        let proposal = Proposal::new(preview, done);
        let mut attributes = self.access.attributes();
        if !rewrites {
            let set_attributes = self.set_attributes(path, &wrong_access);
            return Ok(marks.around(proposal, |proposal| proposal.then_all(set_attributes)));
        }
        if replaces_link {
            attributes = attributes.or(Attributes { mode: Some(old.stat.mode & 0o777), ..old.stat.attributes() });
        }
        let write = WriteFile { path: path.to_owned(), content: content.clone(), attributes, links: self.links };
        let checked = proposal.then_all(self.check(&write));
        Ok(marks.around(self.back_up(checked, path, old), |proposal| proposal.then(write)))
    }

    fn keep_content(&self, disk: &Disk<'_>, name: &str) -> CallResult<Proposal<'static>> {
        let path = Path::new(name);
        let stat = disk.stat(path, self.links)?.unwrap_or_default();
        let mut changes = self.access.differences(&stat);
        let set_attributes = self.set_attributes(path, &changes);
        let other_change = if changes.is_empty() { OtherChange::None } else { OtherChange::OwnerOrMode };
        let marks = self.marks.plan(disk, path, self.links, other_change)?;
        changes.update(&marks.changes);
        let old_mode = stat.mode;
        let comment = match changes.get("mode") {
            Some(mode) => {
                format!("File {name} will be updated with permissions {mode} from its current state of {old_mode:04o}")
            }
            None => format!("File {name} not updated"),
        };
        let proposal = if changes.is_empty() {
            let done = Outcome::unchanged(format!("File {name} exists with proper permissions. No changes made."));
            Proposal::new(Outcome::unchanged(comment), done)
        } else {
            Proposal::pending(comment, changes.clone()).done(Outcome::changed("", changes))
        };
        Ok(marks.around(proposal, |proposal| proposal.then_all(set_attributes)))
    }

    fn set_attributes(&self, path: &Path, differences: &Map) -> Option<SetAttributes> {
        let attributes = self.access.attributes();
        (!differences.is_empty()).then(|| SetAttributes { path: path.to_owned(), attributes, links: self.links })
    }

    fn check(&self, write: &WriteFile) -> Option<CheckContent> {
        let has_commands = !self.check.commands.is_empty();
        has_commands.then(|| CheckContent { check: self.check.clone(), write: write.clone() })
    }

    /// Adds the actions that keep a copy of the old file, if backups are asked for.
    fn back_up<'a>(&self, proposal: Proposal<'a>, path: &Path, old: &Node) -> Proposal<'a> {
        let Some(folder) = &self.backups else { return proposal };
        let copy = backups::next_path(folder, path);
        let make_folder = MakeDirs { path: parent_of(&copy).to_owned(), attributes: Attributes::mode(0o700) };
        let attributes = old.stat.attributes();
        let write = WriteFile { path: copy, content: old.content.clone(), attributes, links: Links::NoFollow };
        proposal.then(make_folder).then(write)
    }

    fn shown_diff(&self, view: &View, old: &Content, new: &Content) -> CallResult<String> {
        if self.show_changes { diff(view, old, new) } else { Ok(HIDDEN_DIFF.to_owned()) }
    }
}

/// The diff of two files that differ, or a few words if one is binary or large.
pub fn diff(view: &View, old: &Content, new: &Content) -> CallResult<String> {
    let is_large = old.size().max(new.size()) > LARGEST_DIFF;
    let length = if is_large { text::SAMPLE_SIZE as u64 } else { LARGEST_DIFF };
    let old = old.head(view, length)?;
    let new = new.head(view, length)?;
    Ok(match (text::is_binary(&old), text::is_binary(&new)) {
        (true, true) => "Replace binary file".to_owned(),
        (true, false) => "Replace binary file with text file".to_owned(),
        (false, true) => "Replace text file with binary file".to_owned(),
        _ if is_large => format!("Replace text file (no diff above {} MiB)", LARGEST_DIFF >> 20),
        _ => stray::shown_as_latin1(&text::unified_diff(&stray::decode(&old), &stray::decode(&new))),
    })
}

pub fn pending(name: &str, changes: Map) -> Outcome {
    let note = "Note: No changes made, actual changes may\nbe different due to other states.";
    Outcome::pending(format!("The file {name} is set to be changed\n{note}"), changes)
}

/// The folder for backups, if `backup` or the `backup_mode` setting asks for them.
pub fn backup_folder(state: Observer<'_>, backup: Option<&str>) -> Option<PathBuf> {
    let opts = state.minion.opts();
    let asked = backup.filter(|mode| bool::from_value((*mode).into()) == Ok(true));
    let mode = asked.or(opts.get_str("backup_mode"))?;
    backups::folder(&opts).filter(|_| matches!(mode, "minion" | "both"))
}

/// The proposal of a state with `create: False` whose file is missing.
pub fn not_created(name: &str) -> Proposal<'static> {
    Proposal::nothing(format!("File {name} is not present and is not set for creation"))
}
