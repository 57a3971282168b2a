//! `cp.push` and `cp.push_dir`: sending files to the master.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use natron_bus::push::PushedPiece;
use natron_model::{CallError, CallResult, Registry, arguments, glob};

use crate::session::Session;

const PIECE_BYTES: u64 = 1 << 20;

arguments! {
    /// Sends a file to the master, which must have `file_recv`. It is kept in the master's cache, under
    /// `minions/ID/files`.
    struct Push for "cp.push" {
        /// The file's absolute path.
        path: PathBuf,
        /// Whether a link is kept under its own path, and not under that of the file that it leads to.
        keep_symlinks: bool = false,
        /// The path to keep it under instead.
        upload_path: Option<PathBuf>,
        /// Whether to remove the file once the master has it on its disk.
        remove_source: bool = false,
    }

    /// Sends all files below a folder to the master, as `cp.push` does. It fails if there is none.
    struct PushDir for "cp.push_dir" {
        /// The folder's absolute path.
        path: PathBuf,
        /// Only the files whose names match this.
        glob: Option<String>,
        /// The path to keep the folder under instead.
        upload_path: Option<PathBuf>,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(push).add(push_dir);
}

fn push(session: &Arc<Session>, args: Push) -> CallResult<bool> {
    let real_path = resolve(session, &args.path)?;
    let path = if args.keep_symlinks { &args.path } else { &real_path };
    send(session, path, args.upload_path.as_ref().unwrap_or(path))?;
    if args.remove_source {
        session.host.remove(path)?;
    }
    Ok(true)
}

fn push_dir(session: &Arc<Session>, args: PushDir) -> CallResult<bool> {
    let host = &session.host;
    let top = resolve(session, &args.path)?;
    let kept_top = args.upload_path.as_ref().unwrap_or(&top);
    if !host.is_dir(&top) {
        return send(session, &top, kept_top).map(|()| true);
    }
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        host.is_file(path) && args.glob.as_ref().is_none_or(|pattern| glob::matches(pattern, &name))
    };
    let files: Vec<_> = host.walk(&top, usize::MAX)?.into_iter().map(|entry| entry.path).filter(is_wanted).collect();
    if files.is_empty() {
        return Err(CallError::Failed(format!("there is no file to send in {}", top.display())));
    }
    for file in files {
        send(session, &file, &kept_top.join(file.strip_prefix(&top)?))?;
    }
    Ok(true)
}

fn resolve(session: &Session, path: &Path) -> CallResult<PathBuf> {
    if !path.is_absolute() {
        return Err(CallError::argument("path", format!("{} is not an absolute path", path.display())));
    }
    Ok(session.host.real_path(path)?)
}

fn send(session: &Session, source: &Path, kept_as: &Path) -> CallResult<()> {
    let failure =
        |reason: &dyn std::fmt::Display| CallError::Failed(format!("{} was not sent: {reason}", source.display()));
    let line = session.job.master.line().ok_or_else(|| failure(&"there is no master"))?;
    if !session.host.is_file(source) {
        return Err(failure(&"it is missing, or is no regular file"));
    }
    let names = kept_as.components().filter(|part| !matches!(part, Component::RootDir | Component::CurDir));
    let path: Option<Vec<_>> = names.map(|name| name.as_os_str().to_str().map(str::to_owned)).collect();
    let path = path.ok_or_else(|| failure(&"its path is not UTF-8; give an upload_path"))?;

    let file = session.host.open(source)?;
    let size = file.metadata()?.len();
    let token = fastrand::u64(..);
    let mut offset = 0;
    loop {
        let mut bytes = Vec::new();
        let length = (&file).take(PIECE_BYTES).read_to_end(&mut bytes).map_err(|error| failure(&error))? as u64;
        // The size is only a forecast: a log grows, and the files of /proc claim to be empty.
        let is_last = length < PIECE_BYTES;
        let piece = PushedPiece { token, path: path.clone(), size, offset, bytes, is_last };
        line.ask(piece).map_err(|errors| failure(&errors))?;
        if is_last {
            return Ok(());
        }
        offset += length;
    }
}
