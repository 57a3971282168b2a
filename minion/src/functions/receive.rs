//! The minion's end of `natron-cp`.
//!
//! The pieces of a large file gather in the minion's own folder, so the destination changes only once all are there.

use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use natron_host::Host;
use natron_host::fs::{Attributes, Links};
use natron_jobs::{CopyEntry, CopyStep, Piece};
use natron_model::{CallError, CallResult, Registry, Returned, arguments, from_data};
use natron_value::{Map, Value};

use crate::session::Session;

arguments! {
    /// Writes the files that `natron-cp` sends, and gives `True` or an error for each. It is not for calling by hand.
    struct ReceivePieces for "cp.recv_pieces" {
        /// The file or folder to copy to.
        dest: PathBuf,
        /// Which pieces of which files these are.
        step: Value,
        /// Their bytes.
        content: Value,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(receive);
}

/// Stops at the first failure, since the later entries may depend on it.
fn receive(session: &Arc<Session>, ReceivePieces { dest, step, content }: ReceivePieces) -> CallResult {
    let (Some(step), Value::Bytes(content)) = (from_data::<CopyStep>(&step), content) else {
        return Err(CallError::arguments("these are not the arguments that natron-cp gives"));
    };
    let is_below = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    if !dest.is_absolute() || !step.entries.iter().all(|entry| is_below(&entry.name)) {
        return Err(CallError::arguments("the destination must be an absolute path, and all names must lie below it"));
    }
    let host = &session.host;
    let is_folder = step.needs_folder || host.is_dir(&dest);
    let receiver = Receiver { host, step: &step, incoming: session.job.data_dir.join("incoming") };
    let mut content = content.as_slice();
    let mut report = Map::new();
    for entry in &step.entries {
        let path = if is_folder { dest.join(&entry.name) } else { dest.clone() };
        match receiver.take(entry, &path, &mut content) {
            Ok(false) => {}
            Ok(true) => _ = report.insert(path, true),
            Err(error) => {
                let _ = natron_fs::remove_file(receiver.gathered_path());
                report.insert(path, format!("ERROR: {error}"));
                return Ok(Returned { value: report.into(), retcode: 1 });
            }
        }
    }
    Ok(report.into())
}

struct Receiver<'a> {
    host: &'a Host,
    step: &'a CopyStep,
    incoming: PathBuf,
}

impl Receiver<'_> {
    /// Takes the entry's bytes off `content`, and tells whether `path` is now complete.
    fn take(&self, entry: &CopyEntry, path: &Path, content: &mut &[u8]) -> CallResult<bool> {
        let host = self.host;
        let parent = path.parent().unwrap_or(path);
        if self.step.makes_folders {
            host.make_dirs(parent, Attributes::KEEP)?;
        } else if !host.is_dir(parent) {
            return Err(CallError::Failed(format!("there is no folder {}; --chunked makes it", parent.display())));
        }
        // A copy belongs to the minion's user, so a setuid bit would hand out that user's rights.
        let mode = entry.mode & 0o777;
        let Some(piece) = entry.piece else {
            host.make_dirs(path, Attributes::mode(mode | 0o700))?;
            return Ok(true);
        };
        let bytes = content.split_off(..piece.length).ok_or_else(|| CallError::failed("its content is cut short"))?;
        if !piece.is_last {
            self.gather(piece, bytes)?;
            return Ok(false);
        }
        let keeps_mode = !self.step.sets_modes && host.exists(path);
        let attributes = if keeps_mode { Attributes::KEEP } else { Attributes::mode(mode) };
        if piece.offset == 0 {
            host.write_stream(path, bytes, attributes, Links::Follow)?;
        } else {
            host.write_stream(path, self.gathered(piece)?.chain(bytes), attributes, Links::Follow)?;
            natron_fs::remove_file(self.gathered_path())?;
        }
        Ok(true)
    }

    fn gathered_path(&self) -> PathBuf {
        self.incoming.join(self.step.token.to_string())
    }

    fn gather(&self, piece: Piece, bytes: &[u8]) -> CallResult<()> {
        if piece.offset == 0 {
            natron_fs::prepare_scratch_folder(&self.incoming)?;
            natron_fs::write_whole(&self.gathered_path(), bytes)?;
        } else {
            self.gathered(piece)?;
            natron_fs::append(self.gathered_path())?.write_all(bytes)?;
        }
        Ok(())
    }

    /// All of the file that comes before `piece`.
    fn gathered(&self, piece: Piece) -> CallResult<std::fs::File> {
        let file = std::fs::File::open(self.gathered_path()).ok();
        let fits = |file: &std::fs::File| file.metadata().is_ok_and(|found| found.len() == piece.offset);
        file.filter(fits).ok_or_else(|| CallError::failed("an earlier piece of it is missing"))
    }
}
