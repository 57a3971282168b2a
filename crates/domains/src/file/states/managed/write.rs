//! Giving one file its content, owner and mode. `file.managed`, `file.recurse` and `file.serialize` all end here.

use std::path::{Path, PathBuf};

use natron_engine::files::{Content, Disk, Node};
use natron_engine::{Observer, Outcome, fail};
use natron_host::View;
use natron_host::fs::{Attributes, FileKind, Links, Stat, stray};
use natron_model::{CallResult, FromArgument};
use natron_value::{Map, map};

use crate::file::functions::Mode;
use crate::file::states::access::Access;
use crate::file::states::proposal::Proposal;
use crate::file::states::step::{Check, Step, Write};
use crate::support::text;

/// Larger files are replaced without a diff, which would have to hold both in memory.
const LARGEST_DIFF: u64 = 2 << 20;
pub const HIDDEN_DIFF: &str = "<show_changes=False>";

/// What a file is to hold.
#[derive(Clone)]
pub enum Body {
    /// Whatever it has, or nothing if it is new.
    Any,
    /// Given in the state.
    Inline(Content),
    Fetched(Content),
}

/// How a file is written.
#[derive(Clone)]
pub struct Writer {
    pub access: Access,
    /// Whether to make missing folders, and their mode.
    pub makedirs: Option<Option<Mode>>,
    pub links: Links,
    pub show_changes: bool,
    pub new_file_diff: bool,
    /// Where to keep a copy of replaced content.
    pub backups: Option<PathBuf>,
    pub check: Check,
}

impl Writer {
    pub fn new(access: Access) -> Writer {
        let (makedirs, backups, check) = Default::default();
        Writer { access, makedirs, links: Links::Follow, show_changes: true, new_file_diff: false, backups, check }
    }

    /// What is at the path now, with a link followed.
    pub fn current(disk: &Disk<'_>, name: &str) -> CallResult<Option<Node>> {
        match disk.node(Path::new(name), Links::Follow)? {
            Some(node) if node.stat.is_dir() => fail(format!("Specified target {name} is a directory")),
            node => Ok(node),
        }
    }

    pub fn propose(&self, disk: &Disk<'_>, name: &str, current: Option<&Node>, body: &Body) -> CallResult<Proposal> {
        match (current, body) {
            (None, _) => self.create(disk, name, body),
            (Some(old), Body::Inline(content) | Body::Fetched(content)) => self.update(disk, name, old, content),
            (Some(old), Body::Any) => {
                disk.restored(old.clone())?;
                self.keep_content(disk, name)
            }
        }
    }

    fn create(&self, disk: &Disk<'_>, name: &str, body: &Body) -> CallResult<Proposal> {
        let (path, view) = (Path::new(name), disk.state.view);
        let (comment, mut changes, content) = match body {
            Body::Any => {
                ("Empty file".to_owned(), map! { "new" => format!("file {name} created") }, Content::default())
            }
            Body::Inline(content) | Body::Fetched(content) => {
                (format!("File {name} updated"), map! { "diff" => "New file" }, content.clone())
            }
        };
        let mut preview = map! { "newfile" => name };
        if self.new_file_diff && content.size() > 0 {
            preview = map! { "diff" => self.diff(view, &Content::default(), &content)? };
            changes.update(&preview);
        }
        // Salt reports the owner and mode that differ from those of its temporary file.
        let fresh = disk.fresh_stat(path, FileKind::File)?;
        let starts_private = self.access.mode.is_some() || matches!(body, Body::Fetched(_));
        let access = self.access.with_mode(self.access.mode.or(Some(Mode(fresh.mode))));
        changes.update(&access.differences(&Stat { mode: if starts_private { 0o600 } else { fresh.mode }, ..fresh }));

        let steps = self.write(path, content, self.access.attributes());
        let proposal = Proposal { preview: pending(name, preview), done: Outcome::changed(comment, changes), steps };
        let folders = self.makedirs.map(|mode| self.access.for_parents(mode).attributes());
        proposal.in_folder_of(disk, path, folders, "Parent directory not present")
    }

    fn update(&self, disk: &Disk<'_>, name: &str, old: &Node, content: &Content) -> CallResult<Proposal> {
        let (path, view) = (Path::new(name), disk.state.view);
        if !old.stat.is_file() {
            return fail(format!("Specified target {name} is not a regular file"));
        }
        let replaces_link =
            self.links == Links::NoFollow && disk.stat(path, self.links)?.is_some_and(|stat| stat.is_symlink());
        let mut changes = Map::new();
        // A file that has the wanted content is whole, which spares most states the search for a journal.
        let is_same = old.content.equals(view, content)?;
        let old = &if is_same { old.clone() } else { disk.restored(old.clone())? };
        let is_same = is_same || (matches!(old.content, Content::Bytes(_)) && old.content.equals(view, content)?);
        if !is_same {
            changes.insert("diff", self.diff(view, &old.content, content)?);
        } else if replaces_link {
            changes.insert("diff", "Replace symbolic link with regular file");
        }
        let rewrites = !changes.is_empty();
        changes.update(&self.access.differences(&old.stat));
        if changes.is_empty() {
            let preview = Outcome::unchanged(format!("The file {name} is in the correct state"));
            let done = Outcome::unchanged(format!("File {name} is in the correct state"));
            return Ok(Proposal { preview, done, steps: Vec::new() });
        }
        let mut attributes = self.access.attributes();
        if replaces_link {
            attributes = attributes.or(Attributes { mode: Some(old.stat.mode & 0o777), ..old.stat.attributes() });
        }
        let steps = if rewrites {
            let mut steps = self.write(path, content.clone(), attributes);
            let before_writing = steps.len() - 1;
            steps.splice(before_writing..before_writing, self.back_up(path, old));
            steps
        } else {
            vec![Step::SetAttributes(path.to_owned(), attributes, self.links)]
        };
        let done = Outcome::changed(format!("File {name} updated"), changes.clone());
        Ok(Proposal { preview: pending(name, changes), done, steps })
    }

    fn keep_content(&self, disk: &Disk<'_>, name: &str) -> CallResult<Proposal> {
        let stat = disk.stat(Path::new(name), self.links)?.unwrap_or_default();
        let changes = self.access.differences(&stat);
        let comment = match changes.get("mode") {
            Some(mode) => {
                format!(
                    "File {name} will be updated with permissions {mode} from its current state of {:04o}",
                    stat.mode
                )
            }
            None => format!("File {name} not updated"),
        };
        if changes.is_empty() {
            let done = Outcome::unchanged(format!("File {name} exists with proper permissions. No changes made."));
            return Ok(Proposal { preview: Outcome::unchanged(comment), done, steps: Vec::new() });
        }
        let steps = vec![Step::SetAttributes(name.into(), self.access.attributes(), self.links)];
        Ok(Proposal { preview: Outcome::pending(comment, changes.clone()), done: Outcome::changed("", changes), steps })
    }

    fn write(&self, path: &Path, content: Content, attributes: Attributes) -> Vec<Step> {
        let write = Write { path: path.to_owned(), content, attributes, links: self.links };
        let check = (!self.check.commands.is_empty()).then(|| Step::Check(self.check.clone(), write.clone()));
        check.into_iter().chain([Step::Write(write)]).collect()
    }

    fn back_up(&self, path: &Path, old: &Node) -> Vec<Step> {
        let Some(backups) = &self.backups else { return Vec::new() };
        let stamp = jiff::ZonedDateTime::now().strftime("%a_%b_%d_%H:%M:%S_%6f_%Y");
        let copy = PathBuf::from(format!("{}{}_{stamp}", backups.display(), path.display()));
        let folder = Step::MakeDirs(copy.parent().unwrap_or(backups).to_owned(), Attributes::mode(0o700));
        vec![folder, Step::write(copy, old.content.clone(), old.stat.attributes(), Links::NoFollow)]
    }

    fn diff(&self, view: &View, old: &Content, new: &Content) -> CallResult<String> {
        if !self.show_changes {
            return Ok(HIDDEN_DIFF.to_owned());
        }
        let is_large = old.size().max(new.size()) > LARGEST_DIFF;
        let length = if is_large { text::SAMPLE_SIZE as u64 } else { LARGEST_DIFF };
        let (old, new) = (old.head(view, length)?, new.head(view, length)?);
        Ok(match (text::is_binary(&old), text::is_binary(&new)) {
            (true, true) => "Replace binary file".to_owned(),
            (true, false) => "Replace binary file with text file".to_owned(),
            (false, true) => "Replace text file with binary file".to_owned(),
            _ if is_large => format!("Replace text file (no diff above {} MiB)", LARGEST_DIFF >> 20),
            _ => stray::shown(&text::unified_diff(&stray::decode(&old), &stray::decode(&new))).into_owned(),
        })
    }
}

pub fn pending(name: &str, changes: Map) -> Outcome {
    let note = "Note: No changes made, actual changes may\nbe different due to other states.";
    Outcome::pending(format!("The file {name} is set to be changed\n{note}"), changes)
}

/// The folder for backups, if `backup` or the `backup_mode` setting asks for them.
pub fn backup_folder(state: Observer<'_>, backup: Option<&str>) -> Option<PathBuf> {
    let opts = state.minion.opts();
    let mode = backup.filter(|mode| bool::from_value((*mode).into()) == Ok(true)).or(opts.get_str("backup_mode"))?;
    matches!(mode, "minion" | "both").then_some(Path::new(opts.get_str("cachedir")?).join("file_backup"))
}

/// The proposal of a state with `create: False` whose file is missing.
pub fn not_created(name: &str) -> Proposal {
    Proposal::nothing(format!("File {name} is not present and is not set for creation"))
}
