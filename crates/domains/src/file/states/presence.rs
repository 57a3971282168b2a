//! Whether a path exists: `absent`, `exists`, `missing` and `touch`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, fail};
use natron_host::fs::{Attributes, Links};
use natron_model::{Verdict, arguments};
use natron_value::map;

use super::absolute;
use super::proposal::{Proposal, decide};
use super::step::Step;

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
    decide(state, &args.name, |disk, name| {
        // Without its trailing slash a link to a folder is the link.
        let path = absolute(name)?.components().as_path();
        if path.file_name().is_none() {
            return fail(format!("Refusing to make \"{name}\" absent"));
        }
        let (kind, lower_case) = match disk.stat(path, Links::NoFollow)? {
            None => return Ok(Proposal::nothing(format!("File {name} is not present"))),
            Some(stat) if stat.is_dir() => ("Directory", "directory"),
            Some(_) => ("File", "file"),
        };
        Ok(Proposal {
            preview: Outcome::pending(format!("{kind} {name} is set for removal"), map! { "removed" => name }),
            done: Outcome::changed(format!("Removed {lower_case} {name}"), map! { "removed" => name }),
            steps: vec![Step::Remove(path.to_owned())],
        })
    })
}

pub fn exists(state: Observer<'_>, args: Exists) -> Planned<'_> {
    decide(state, &args.name, |disk, name| match disk.node(Path::new(name), Links::Follow)? {
        Some(_) => Ok(Proposal::nothing(format!("Path {name} exists"))),
        None => fail(format!("Specified path {name} does not exist")),
    })
}

pub fn missing(state: Observer<'_>, args: Missing) -> Planned<'_> {
    decide(state, &args.name, |disk, name| match disk.node(Path::new(name), Links::Follow)? {
        Some(_) => fail(format!("Specified path {name} exists")),
        None => Ok(Proposal::nothing(format!("Path {name} is missing"))),
    })
}

pub fn touch(state: Observer<'_>, Touch { name, atime, mtime, makedirs }: Touch) -> Planned<'_> {
    decide(state, &name, |disk, name| {
        let path = absolute(name)?;
        let set_times = Step::SetTimes { path: path.to_owned(), atime, mtime };
        let Some(stat) = disk.stat(path, Links::Follow)? else {
            let proposal = Proposal {
                preview: to_be_created(name),
                done: Outcome::changed(format!("Created empty file {name}"), map! { "new" => name }),
                steps: vec![Step::write(path, Vec::new(), Attributes::KEEP, Links::Follow), set_times],
            };
            let complaint = format!("Directory not present to touch file {name}");
            return proposal.in_folder_of(disk, path, makedirs.then_some(Attributes::KEEP), complaint);
        };
        let as_asked = format!("File {name} exists and has the correct times");
        let is_right = |(asked, actual): (Option<i64>, f64)| asked.is_none_or(|time| time as f64 == actual);
        let preview = match atime.or(mtime) {
            None => Outcome::new(Verdict::Succeeded, as_asked, map! { "new" => name }),
            Some(_) if [(atime, stat.atime), (mtime, stat.mtime)].into_iter().all(is_right) => {
                return Ok(Proposal::nothing(as_asked));
            }
            Some(_) => Outcome::pending(format!("Times set to be updated on file {name}"), map! { "touched" => name }),
        };
        let kind = if stat.is_dir() { "directory" } else { "file" };
        let done = Outcome::changed(format!("Updated times on {kind} {name}"), map! { "touched" => name });
        Ok(Proposal { preview, done, steps: vec![set_times] })
    })
}

/// The preview of a state that starts by creating an empty file.
pub fn to_be_created(name: &str) -> Outcome {
    Outcome::pending(format!("File {name} is set to be created"), map! { "new" => name })
}
