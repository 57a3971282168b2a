//! Deciding about an archive that is at hand as a file, and unpacking it.

use std::path::{Path, PathBuf};

use natron_engine::{Observer, Outcome, Thing, fail};
use natron_host::Host;
use natron_host::archive::{Archive, Format, check_contained};
use natron_host::fs::{Attributes, FileKind, Links};
use natron_model::CallResult;
use natron_value::{Map, map};

use super::arguments::Extracted;
use super::contents::{Contents, wrongly_owned};
use crate::support::source::Source;

const PRESENT: &str = "All files in archive are already present";

/// The state, with its arguments resolved.
pub struct Job<'a> {
    pub state: Observer<'a>,
    pub args: Extracted,
    pub source: Source,
    pub format: Format,
    pub options: Option<Vec<String>>,
    pub owner: Attributes,
    /// Whether `source_hash` differs from that of the last run, and that calls for unpacking.
    pub has_new_hash: bool,
}

/// What has to be done.
pub struct Work {
    contents: Contents,
    /// The end of the comment, if the archive has to be unpacked.
    reason: Option<&'static str>,
}

impl Job<'_> {
    fn archive<'s>(&'s self, file: &'s Path) -> Archive<'s> {
        let (options, password) = (self.options.as_deref(), self.args.password.as_deref());
        Archive { options, password, zip_modes: self.args.extract_perms, ..Archive::new(file, self.format) }
    }

    pub fn decide(&self, file: &Path) -> CallResult<Work> {
        let (args, view, shown) = (&self.args, self.state.view, self.source.shown());
        let archive = self.archive(file);
        let members =
            archive.members(view).or_else(|error| fail(format!("Unable to list contents of {shown}: {error}")))?;
        if args.password.is_none() && archive.is_encrypted(view)? {
            return fail(format!(
                "Archive {shown} is password-protected, but no password was specified. Please set the 'password' argument."
            ));
        }
        if members.is_empty() {
            return fail(format!("No files were extracted from {shown}"));
        }
        check_contained(&members)?;
        let is_gone = |path: &Path| self.state.foresees_at(path) == Some(None);
        let contents = Contents::survey(view, members, &args.target(), is_gone)?;
        let reason = match () {
            () if contents.is_incomplete => Some(", due to absence of one or more files/dirs"),
            () if args.overwrite || !contents.blocked.is_empty() => Some(""),
            () => self.has_new_hash.then_some(", due to source_hash update"),
        };
        match self.objection(&contents, reason.is_some()) {
            Some(objection) => fail(objection),
            None => Ok(Work { contents, reason }),
        }
    }

    fn objection(&self, contents: &Contents, unpacks: bool) -> Option<String> {
        let (args, folder) = (&self.args, self.args.folder());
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
        if let Some(link) = &contents.detour {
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

    fn wrongly_owned(&self, work: &Work) -> CallResult<Vec<PathBuf>> {
        let target = self.args.target();
        let tops = match &self.args.enforce_ownership_on {
            Some(path) => vec![path.components().collect()],
            None => work.contents.tops().into_iter().map(|top| target.join(top)).collect(),
        };
        let mut paths = Vec::new();
        for top in tops {
            // The folder itself may be a link, if a change to what it leads to is allowed.
            let is_linked =
                top == target && self.state.view.is_dir(&top) && self.state.view.refusal(&top, Links::Follow).is_none();
            let top = if is_linked { self.state.view.real_path(&top)? } else { top.components().collect() };
            paths.extend(wrongly_owned(self.state.view, &top, self.owner)?);
        }
        Ok(paths)
    }

    /// What has to go before unpacking, as results show it.
    fn in_the_way(&self, work: &Work) -> Vec<String> {
        let folder = self.args.folder();
        if self.args.clean {
            let shown = |(name, is_folder): (PathBuf, bool)| {
                format!("{folder}{}{}", name.display(), if is_folder { "/" } else { "" })
            };
            return work.contents.children().into_iter().map(shown).collect();
        }
        work.contents.blocked.iter().map(|member| format!("{folder}{}", member.shown())).collect()
    }

    pub fn preview(&self, work: &Work) -> CallResult<Outcome> {
        let Some(reason) = work.reason else {
            let comment = format!("{PRESENT}. Ownership would be updated on one or more files/directories.");
            return Ok(match self.wrongly_owned(work)?.is_empty() {
                true => Outcome::unchanged(PRESENT),
                false => Outcome::pending(comment, map! { "updated ownership" => true }),
            });
        };
        let cleaning = if self.args.clean { ", after cleaning destination path(s)" } else { "" };
        let comment =
            format!("Archive {} would be extracted to {}{cleaning}{reason}", self.source.shown(), self.args.folder());
        let removed = Some(self.in_the_way(work)).filter(|paths| !paths.is_empty() && !self.args.clean);
        Ok(Outcome::pending(comment, removed.map(|paths| ("removed", paths)).into_iter().collect()))
    }

    /// What later states of a dry run can count on.
    pub fn products(&self, work: &Work) -> Vec<(Thing, bool)> {
        let target = self.args.target();
        let members = work.contents.members.iter().filter(|_| work.reason.is_some());
        let thing = |kind, path| match kind {
            FileKind::Directory => Thing::Directory(path),
            FileKind::Symlink => Thing::Symlink(path),
            _ => Thing::File(path),
        };
        members.map(|member| (thing(member.kind, target.join(member.path())), true)).collect()
    }

    /// Gives the comment, and notes each change as it is made.
    pub fn perform(&self, host: &Host, file: &Path, work: &Work, changes: &mut Map) -> CallResult<String> {
        let comment = match work.reason {
            Some(reason) => {
                self.clear(host, work, changes)?;
                self.unpack(host, file, work, changes)?;
                let trimmed =
                    self.args.trim_output.0.map(|count| format!(". Output was trimmed to {count} number of lines"));
                format!(
                    "{} extracted to {}{reason}{}",
                    self.source.shown(),
                    self.args.folder(),
                    trimmed.unwrap_or_default()
                )
            }
            None => PRESENT.to_owned(),
        };
        for path in self.wrongly_owned(work)? {
            host.set_attributes(path, self.owner, Links::NoFollow)?;
            changes.insert("updated ownership", true);
        }
        match self.args.enforce_ownership_on.as_ref().filter(|_| self.owner != Attributes::KEEP) {
            Some(path) if host.lstat(path)?.is_none() => fail(format!(
                "{comment}\n\nWhile trying to enforce user/group ownership, the following paths were missing:\n\n- {}",
                path.display()
            )),
            _ => Ok(comment),
        }
    }

    fn clear(&self, host: &Host, work: &Work, changes: &mut Map) -> CallResult<()> {
        if self.args.clean_parent && host.remove(self.args.target())? {
            changes.insert("removed", format!("Directory {} was removed prior to the extraction", self.args.folder()));
        }
        let mut removed = Vec::new();
        let outcome = self.in_the_way(work).into_iter().try_for_each(|path| {
            host.remove(path.trim_end_matches('/')).map(|was_there| removed.extend(was_there.then_some(path)))
        });
        if !removed.is_empty() {
            changes.insert("removed", removed);
        }
        Ok(outcome?)
    }

    fn unpack(&self, host: &Host, file: &Path, work: &Work, changes: &mut Map) -> CallResult<()> {
        let target = self.args.target();
        if !host.is_dir(&target) {
            host.make_dirs(&target, Attributes { uid: self.owner.uid, ..Attributes::KEEP })?;
            changes.insert("directories_created", vec![self.args.folder()]);
        }
        let names = self.archive(file).extract(host, &work.contents.members, &target)?;
        changes.insert("extracted_files", self.args.trim_output.apply(names, self.format));
        Ok(())
    }
}

impl Work {
    pub fn unpacks(&self) -> bool {
        self.reason.is_some()
    }
}
