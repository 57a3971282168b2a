//! Deciding what has to be done with an archive that is at hand as a file.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_engine::{Outcome, fail};
use natron_host::View;
use natron_host::archive::{Archive, ArchiveFormat, ArchiveMember, check_contained};
use natron_host::fs::{Attributes, Links};
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::arguments::Extracted;
use super::contents::{ArchiveContents, FileTree, wrongly_owned};
use crate::support::source::{LocatedSource, SourceError};

pub const PRESENT: &str = "All files in archive are already present";

/// An `archive.extracted` state with its arguments resolved.
pub struct Extraction {
    pub args: Extracted,
    pub source: LocatedSource,
    pub format: ArchiveFormat,
    pub options: Option<Vec<String>>,
    pub owner: Attributes,
    /// Whether `source_hash` differs from that of the last run, and that calls for unpacking.
    pub has_new_hash: bool,
}

/// How the folder compares with the archive.
pub struct ArchiveComparison {
    pub contents: ArchiveContents,
    /// If the archive has to be unpacked, this is the reason, worded as the end of the comment.
    pub reason_to_unpack: Option<&'static str>,
}

impl Extraction {
    pub fn archive<'s>(&'s self, file: &'s Path) -> Archive<'s> {
        Archive {
            options: self.options.as_deref(),
            password: self.args.password.as_deref(),
            zip_modes: self.args.extract_perms,
            excluded: &self.args.excludes.0,
            ..Archive::new(file, self.format)
        }
    }

    /// The mode that a member gets, where that is known before unpacking.
    pub fn mode_of(&self, member: &ArchiveMember) -> Option<u32> {
        let is_kept = match self.format {
            ArchiveFormat::Tar => natron_host::accounts::is_root(),
            ArchiveFormat::Zip => self.args.extract_perms,
        };
        member.mode.filter(|_| is_kept)
    }

    /// Fails for an archive that could not be unpacked in any folder.
    pub fn list(&self, view: &View, file: &Path) -> CallResult<Rc<[ArchiveMember]>> {
        let shown = self.source.shown();
        let archive = self.archive(file);
        let members =
            archive.members(view).or_else(|error| fail(format!("Unable to list contents of {shown}: {error}")))?;
        if self.args.password.is_none() && archive.is_encrypted(view)? {
            return fail(format!(
                "Archive {shown} is password-protected, but no password was specified. Please set the 'password' argument."
            ));
        }
        if members.is_empty() {
            return fail(format!("No files were extracted from {shown}"));
        }
        check_contained(&members)?;
        Ok(members.into())
    }

    /// Fails if the state may not unpack the archive in the folder as it is.
    pub fn compare(&self, files: &impl FileTree, members: Rc<[ArchiveMember]>) -> CallResult<ArchiveComparison> {
        let contents = ArchiveContents::compare(files, members, &self.args.target())?;
        let reason_to_unpack = if contents.is_incomplete {
            Some(", due to absence of one or more files/dirs")
        } else if self.args.overwrite || !contents.blocked.is_empty() {
            Some("")
        } else {
            self.has_new_hash.then_some(", due to source_hash update")
        };
        match self.objection(&contents, reason_to_unpack.is_some()) {
            Some(objection) => fail(objection),
            None => Ok(ArchiveComparison { contents, reason_to_unpack }),
        }
    }

    fn objection(&self, contents: &ArchiveContents, unpacks: bool) -> Option<String> {
        let args = &self.args;
        let folder = self.args.folder();
        if args.enforce_toplevel && contents.is_loose(self.format) {
            return Some(format!(
                "Archive does not have a single top-level directory. To allow this archive to be extracted, set \
                 'enforce_toplevel' to False. To avoid a '{}-bomb' it may also be advisable to set a top-level \
                 directory by adding it to the 'name' value (for example, setting 'name' to {folder}some_dir instead \
                 of {folder}).",
                self.format.name()
            ));
        }
        if args.clean || args.clean_parent || !unpacks {
            return None;
        }
        if let Some(link) = &contents.link_in_the_way {
            return Some(format!("Refusing to extract through the symbolic link {}", link.display()));
        }
        let paths: String = contents.blocked.iter().map(|member| format!("\n- {}", member.shown())).collect();
        (!paths.is_empty() && !args.force).then(|| {
            format!(
                "The below paths (relative to {folder}) exist, but are the incorrect type (file instead of directory, \
                 symlink instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will \
                 remove these paths before extracting.\n{paths}"
            )
        })
    }

    /// The paths that `user` and `group` apply to, and that lack them.
    pub fn wrongly_owned(&self, files: &impl FileTree, contents: &ArchiveContents) -> CallResult<Vec<PathBuf>> {
        if self.owner == Attributes::KEEP {
            return Ok(Vec::new());
        }
        let view = files.view();
        let target = self.args.target();
        let tops = match &self.args.enforce_ownership_on {
            Some(path) => vec![path.components().collect()],
            None => contents.tops().into_iter().map(|top| target.join(top)).collect(),
        };
        let mut paths = Vec::new();
        for top in tops {
            // The folder itself may be a link, if a change to what it leads to is allowed.
            let may_follow = top == target && view.is_dir(&top) && view.refusal(&top, Links::Follow).is_none();
            let top = if may_follow { view.real_path(&top)? } else { top.components().collect() };
            paths.extend(wrongly_owned(files, &top, self.owner)?);
        }
        Ok(paths)
    }

    /// What the state fails with, after `comment`, if the path that `enforce_ownership_on` names is missing.
    pub fn missing_ownership_path(&self, files: &impl FileTree, comment: &str) -> CallResult<Option<String>> {
        let path = self.args.enforce_ownership_on.as_ref().filter(|_| self.owner != Attributes::KEEP);
        let Some(path) = path else { return Ok(None) };
        Ok(files.stat_of(path)?.is_none().then(|| {
            format!(
                "{comment}\n\nWhile trying to enforce user/group ownership, the following paths were missing:\n\n- {}",
                path.display()
            )
        }))
    }

    /// What has to go before unpacking, as results show it: a folder has a final slash.
    pub fn in_the_way(&self, contents: &ArchiveContents) -> Vec<String> {
        let folder = self.args.folder();
        if self.args.clean {
            let shown = |(name, is_folder): (PathBuf, bool)| {
                let slash = if is_folder { "/" } else { "" };
                format!("{folder}{}{slash}", name.display())
            };
            return contents.children().into_iter().map(shown).collect();
        }
        contents.blocked.iter().map(|member| format!("{folder}{}", member.shown())).collect()
    }

    /// What a dry run reports, or `None` if there is nothing to do.
    pub fn preview(&self, files: &impl FileTree, comparison: &ArchiveComparison) -> CallResult<Option<Outcome>> {
        let Some(reason) = comparison.reason_to_unpack else {
            if self.wrongly_owned(files, &comparison.contents)?.is_empty() {
                return Ok(None);
            }
            let comment = format!("{PRESENT}. Ownership would be updated on one or more files/directories.");
            return Ok(Some(Outcome::pending(comment, map! { "updated ownership" => true })));
        };
        let cleaning = if self.args.clean { ", after cleaning destination path(s)" } else { "" };
        let comment =
            format!("Archive {} would be extracted to {}{cleaning}{reason}", self.source.shown(), self.args.folder());
        let mut changes = Map::new();
        if !self.args.clean && !comparison.contents.blocked.is_empty() {
            changes.insert("removed", self.in_the_way(&comparison.contents));
        }
        Ok(Some(Outcome::pending(comment, changes)))
    }

    /// The comment of a real run.
    pub fn comment(&self, comparison: &ArchiveComparison) -> String {
        let Some(reason) = comparison.reason_to_unpack else { return PRESENT.to_owned() };
        let mut comment = format!("{} extracted to {}{reason}", self.source.shown(), self.args.folder());
        if let Some(count) = self.args.trim_output.0 {
            comment += &format!(". Output was trimmed to {count} number of lines");
        }
        comment
    }
}

/// Why the archive could not be had, in the state's words.
pub fn fetch_failure(error: SourceError) -> CallError {
    match error {
        SourceError::Signature(reason) => {
            CallError::failed(format!("Failed verifying the source file's signature: {reason}"))
        }
        other => other.into(),
    }
}
