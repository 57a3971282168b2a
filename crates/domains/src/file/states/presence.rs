//! Whether a path exists: `absent`, `exists`, `missing` and `touch`.

use std::path::Path;

use natron_engine::files::{Content, Disk};
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Attributes, Links, Stat};
use natron_model::{CallResult, Verdict, arguments};
use natron_value::map;

use crate::file::actions::{RemovePath, SetTimes, WriteFile};
use crate::file::planning::{ParentFolder, absolute, absolute_without_slash, plan_path};

/// What a state leaves to others if it only asks that a path is there.
const ALL_BUT_PRESENCE: &[&str] = &["size", "content", "target", "type", "mode", "uid", "gid"];

arguments! {
    /// Removes a file, a symbolic link, or a folder with all that it holds. What a link points to stays.
    pub struct Absent for "file.absent" {
        /// The absolute path. It is not a pattern.
        name: String,
    }

    /// Fails unless a path exists.
    pub struct Exists for "file.exists" {
        /// The path.
        name: String,
    }

    /// Fails if a path exists.
    pub struct Missing for "file.missing" {
        /// The path.
        name: String,
    }

    /// Creates an empty file, or sets a file's times. Without `atime` or `mtime` it changes them on every run.
    #[nature(strict_arguments)]
    pub struct Touch for "file.touch" {
        /// The absolute path.
        name: String,
        /// The access time, in seconds since 1970.
        atime: Option<i64>,
        /// The modification time, in seconds since 1970.
        mtime: Option<i64>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        let path = absolute_without_slash(name)?;
        if path.file_name().is_none() {
            return fail(format!("Refusing to make \"{name}\" absent"));
        }
        let kind = match disk.stat(path, Links::NoFollow)? {
            None => return Ok(Proposal::nothing(format!("File {name} is not present"))),
            Some(stat) if stat.is_dir() => "Directory",
            Some(_) => "File",
        };
        let changes = map! { "removed" => name };
        let preview = Outcome::pending(format!("{kind} {name} is set for removal"), changes.clone());
        let done = Outcome::changed(format!("Removed {} {name}", kind.to_lowercase()), changes);
        Ok(Proposal::new(preview, done).then(RemovePath { path: path.to_owned() }))
    })
}

pub fn exists(state: Observer<'_>, args: Exists) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        if !disk.exists(Path::new(name))? {
            return fail(format!("Specified path {name} does not exist"));
        }
        Ok(Proposal::nothing(format!("Path {name} exists")))
    })
    .map(|plan| plan.ignoring(ALL_BUT_PRESENCE))
}

pub fn missing(state: Observer<'_>, args: Missing) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        if disk.exists(Path::new(name))? {
            return fail(format!("Specified path {name} exists"));
        }
        Ok(Proposal::nothing(format!("Path {name} is missing")))
    })
}

pub fn touch(state: Observer<'_>, args: Touch) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| match disk.stat(absolute(name)?, Links::Follow)? {
        Some(stat) => Ok(args.update(name, &stat)),
        None => args.create(disk, name),
    })
    .map(|plan| plan.ignoring(ALL_BUT_PRESENCE))
}

impl Touch {
    fn set_times(&self, name: &str) -> SetTimes {
        SetTimes { path: name.into(), atime: self.atime, mtime: self.mtime }
    }

    fn create(&self, disk: &Disk<'_>, name: &str) -> CallResult<Proposal<'static>> {
        let links = Links::Follow;
        let parent = ParentFolder {
            path: Path::new(name),
            links,
            makedirs: self.makedirs.then_some(Attributes::KEEP),
            complaint: format!("Directory not present to touch file {name}"),
        };
        let done = Outcome::changed(format!("Created empty file {name}"), map! { "new" => name });
        let write = WriteFile { path: name.into(), content: Content::default(), attributes: Attributes::KEEP, links };
        let proposal = parent.ensure(disk, Proposal::new(to_be_created(name), done))?;
        Ok(proposal.then(write).then(self.set_times(name)))
    }

    fn update(&self, name: &str, stat: &Stat) -> Proposal<'static> {
        let as_asked = format!("File {name} exists and has the correct times");
        let is_right = |asked: Option<i64>, actual: f64| asked.is_none_or(|time| time as f64 == actual);
        let preview = if self.atime.is_none() && self.mtime.is_none() {
            // Salt's dry run reports this, although a real run sets the times.
            Outcome::new(Verdict::Succeeded, as_asked, map! { "new" => name }).warn("A real run will make changes here")
        } else if is_right(self.atime, stat.atime) && is_right(self.mtime, stat.mtime) {
            return Proposal::nothing(as_asked);
        } else {
            Outcome::pending(format!("Times set to be updated on file {name}"), map! { "touched" => name })
        };
        let kind = if stat.is_dir() { "directory" } else { "file" };
        let done = Outcome::changed(format!("Updated times on {kind} {name}"), map! { "touched" => name });
        Proposal::new(preview, done).then(self.set_times(name))
    }
}

/// The preview of a state that starts by creating an empty file.
pub fn to_be_created(name: &str) -> Outcome {
    Outcome::pending(format!("File {name} is set to be created"), map! { "new" => name })
}
