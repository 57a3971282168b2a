//! The changes that file states make.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::Content;
use natron_engine::{Observer, fail};
use natron_host::fs::{Attributes, Links, Stat};
use natron_host::{Command, Host};
use natron_model::CallResult;

use crate::support::source::{Fetcher, Source};
use crate::support::text::TextFile;

#[derive(Clone)]
pub enum Step {
    MakeDirs(PathBuf, Attributes),
    /// Replaces a file with a new one.
    Write(Write),
    /// Changes a file in place, from the content `old`. The attributes are for a file that has to be made.
    Edit {
        path: PathBuf,
        old: Option<Arc<[u8]>>,
        new: Arc<[u8]>,
        if_new: Attributes,
    },
    SetAttributes(PathBuf, Attributes, Links),
    SetTimes {
        path: PathBuf,
        atime: Option<i64>,
        mtime: Option<i64>,
    },
    Symlink {
        path: PathBuf,
        target: PathBuf,
        owner: Attributes,
    },
    Remove(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    /// The copies keep their originals' modes and get this owner.
    Copy {
        from: PathBuf,
        to: PathBuf,
        owner: Attributes,
    },
    /// Stops the state unless the commands accept a file with the content that is about to be written.
    Check(Check, Write),
    /// Keeps a download in the cache, which is no change to report.
    Cache(Source, Content),
}

#[derive(Clone)]
pub struct Write {
    pub path: PathBuf,
    pub content: Content,
    pub attributes: Attributes,
    pub links: Links,
}

/// `check_cmd`, `tmp_dir` and `tmp_ext`.
#[derive(Clone, Default)]
pub struct Check {
    pub commands: Vec<String>,
    pub folder: Option<PathBuf>,
    pub suffix: String,
}

impl Step {
    pub fn write(path: impl Into<PathBuf>, content: impl Into<Content>, attributes: Attributes, links: Links) -> Step {
        Step::Write(Write { path: path.into(), content: content.into(), attributes, links })
    }

    pub fn edit(file: &TextFile, text: &str, if_new: Attributes) -> CallResult<Step> {
        Ok(Step::Edit {
            path: file.path.clone(),
            old: file.original().cloned(),
            new: file.encode(text)?.into(),
            if_new,
        })
    }

    /// The path that it changes, if any.
    pub fn target(&self) -> Option<(&Path, Links)> {
        match self {
            Step::Write(Write { path, links, .. }) | Step::SetAttributes(path, _, links) => Some((path, *links)),
            Step::Edit { path, .. } | Step::SetTimes { path, .. } => Some((path, Links::Follow)),
            Step::MakeDirs(path, _) | Step::Symlink { path, .. } | Step::Remove(path) => Some((path, Links::NoFollow)),
            Step::Rename { to, .. } | Step::Copy { to, .. } => Some((to, Links::NoFollow)),
            Step::Check(..) | Step::Cache(..) => None,
        }
    }

    pub fn simulate(&self, simulator: &natron_engine::Simulator<'_>) -> CallResult<()> {
        match self {
            Step::MakeDirs(path, attributes) => simulator.make_dirs(path, *attributes),
            Step::Write(Write { path, content, attributes, links }) => {
                simulator.write(path, content.clone(), *attributes, *links)
            }
            Step::Edit { path, old, new, if_new } => {
                let attributes = if old.is_some() { Attributes::KEEP } else { *if_new };
                simulator.write(path, Content::Bytes(new.clone()), attributes, Links::Follow)
            }
            Step::Symlink { path, target, owner } => simulator.symlink(path, target, *owner),
            Step::SetAttributes(path, attributes, links) => simulator.set_attributes(path, *attributes, *links),
            Step::SetTimes { path, atime, mtime } => simulator.set_times(path, *atime, *mtime),
            Step::Remove(path) => simulator.remove_path(path),
            Step::Rename { from, to } => simulator.rename(from, to),
            Step::Copy { from, to, owner } => simulator.copy(from, to, |original| copied(original, *owner)),
            Step::Check(..) | Step::Cache(..) => Ok(()),
        }
    }

    pub fn take(self, state: Observer<'_>, host: &Host) -> CallResult<()> {
        match self {
            Step::MakeDirs(path, attributes) => host.make_dirs(path, attributes)?,
            Step::Write(Write { path, content, attributes, links }) => {
                host.write_stream(path, content.open(host)?, attributes, links)?;
            }
            Step::Edit { path, old, new, if_new } => host.edit_file(path, old.as_deref(), &new, if_new)?,
            Step::SetAttributes(path, attributes, links) => host.set_attributes(path, attributes, links)?,
            Step::SetTimes { path, atime, mtime } => host.set_times(path, atime, mtime)?,
            Step::Symlink { path, target, owner } => host.symlink(path, target, owner)?,
            Step::Remove(path) => drop(host.remove(path)?),
            Step::Rename { from, to } => host.rename(from, to)?,
            Step::Copy { from, to, owner } => host.copy(from, to, |original| copied(original, owner))?,
            Step::Check(check, write) => check.run(host, &write)?,
            Step::Cache(source, content) => {
                // The file itself is in place, and the next run can download it again.
                let fetcher = Fetcher::new(host, state.minion, state.environment());
                if let Err(error) = fetcher.keep(host, &source, &content) {
                    tracing::warn!("could not cache {}: {error}", source.shown());
                }
            }
        }
        Ok(())
    }
}

/// The owner and mode of a copy. Setuid and setgid do not pass to another owner.
pub fn copied(original: &Stat, owner: Attributes) -> Attributes {
    let keeps_owner = owner.uid == Some(original.uid) && owner.gid == Some(original.gid);
    let mode = if keeps_owner || original.is_dir() { original.mode } else { original.mode & 0o1777 };
    Attributes { mode: Some(mode), ..owner }
}

impl Check {
    fn run(&self, host: &Host, write: &Write) -> CallResult<()> {
        let attributes = write.attributes.or(host.stat(&write.path)?.map_or(Attributes::KEEP, |old| old.attributes()));
        let candidate =
            host.temporary_file(self.folder.as_deref(), &self.suffix, write.content.open(host)?, attributes)?;
        for line in &self.commands {
            let words = shlex::split(line).unwrap_or_default();
            let Some((program, arguments)) = words.split_first() else {
                return fail("check_cmd is empty, or has a quote that is never closed");
            };
            let output = host.query(&Command::new(program).args(arguments).arg(&candidate))?;
            if !output.success() {
                let said = ["check_cmd execution failed", output.stdout.trim_end(), output.stderr.trim_end()];
                return fail(said.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"));
            }
        }
        Ok(())
    }
}
