//! Editing a file in place, so that its hard links, its bind mounts and the programs that hold it open see the edit.
//!
//! What the edit overwrites is first put in a [`Journal`]. A write that fails is undone from there at once. After a kill
//! or a crash, whatever next edits, replaces, copies or moves the file undoes it first. [`LiveFile`] changes the
//! file's length without losing what other programs append meanwhile.

mod journal;
mod lease;
mod live;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use journal::{Condition, Journal, Splice};
use live::{LiveFile, Pause, filler};
use parking_lot::Mutex;

use super::place::Place;
use super::{Attributes, Links, attempt, if_present};
use crate::{Host, HostResult, View};

/// The files at which this run has found the journal of an interrupted edit.
#[derive(Default)]
struct Interrupted(Mutex<BTreeSet<PathBuf>>);

impl View {
    /// Like [`View::read`], for content that is to be given to [`Host::edit_file`].
    pub fn read_for_edit(&self, path: impl AsRef<Path>) -> HostResult<Option<Vec<u8>>> {
        let Some(content) = self.read(&path)? else { return Ok(None) };
        Ok(Some(self.before_interrupted_edit(path, &content)?.unwrap_or(content)))
    }

    /// What a file held before, if `content`, which was just read from it, is an edit that was left half done.
    pub fn before_interrupted_edit(&self, path: impl AsRef<Path>, content: &[u8]) -> HostResult<Option<Vec<u8>>> {
        let Some(splice) = self.interrupted_edit(path.as_ref())? else { return Ok(None) };
        Ok(match splice.condition(content) {
            Condition::HalfDone { end } => Some([&content[..splice.start], &splice.before, &content[end..]].concat()),
            Condition::Whole | Condition::Changed => None,
        })
    }

    /// Whether an edit of the file has left its journal behind.
    pub fn has_interrupted_edit(&self, path: impl AsRef<Path>) -> HostResult<bool> {
        Ok(self.interrupted_edit(path.as_ref())?.is_some())
    }

    /// The files with such a journal that reading has come across since the last call.
    pub fn take_interrupted_edits(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut *self.slot::<Interrupted>().0.lock())
    }

    fn interrupted_edit(&self, path: &Path) -> HostResult<Option<Splice>> {
        // No edit can have reached a file behind a link that changes do not follow.
        let Ok(place) = Place::of(path, Links::Follow) else { return Ok(None) };
        let Some((_, splice)) = attempt(path, || Journal::find(&place))? else { return Ok(None) };
        self.slot::<Interrupted>().0.lock().insert(path.to_owned());
        Ok(Some(splice))
    }
}

impl Host {
    /// Undoes an edit of the file that was left half done, and removes its journal.
    pub fn restore_file(&self, path: impl AsRef<Path>) -> HostResult<()> {
        let path = path.as_ref();
        self.change(path, || if_present(Place::of(path, Links::Follow))?.as_ref().map_or(Ok(()), restore))
    }

    /// Turns `old`, which [`View::read_for_edit`] gave, into `new`. `if_new` is for a file that did not exist.
    ///
    /// What was appended since it was read stays at the end. Any other change since then is an error.
    pub fn edit_file(
        &self,
        path: impl AsRef<Path>,
        old: Option<&[u8]>,
        new: &[u8],
        if_new: Attributes,
    ) -> HostResult<()> {
        let path = path.as_ref();
        if old.is_none() && !self.exists(path) {
            return self.write_file(path, new, if_new);
        }
        self.change(path, || apply(&Place::of(path, Links::Follow)?, Some(old.unwrap_or_default()), new))
    }

    /// Gives a file new content in place, whatever it holds, or creates it.
    pub fn overwrite_file(&self, path: impl AsRef<Path>, content: &[u8]) -> HostResult<()> {
        let path = path.as_ref();
        if !self.exists(path) {
            return self.write_file(path, content, Attributes::KEEP);
        }
        self.change(path, || apply(&Place::of(path, Links::Follow)?, None, content))
    }
}

/// Without `old`, all that the file holds is replaced.
pub(super) fn apply(place: &Place, old: Option<&[u8]>, new: &[u8]) -> io::Result<()> {
    let addition = old.and_then(|old| new.strip_prefix(old));
    if live::is_kernel_setting(place)? {
        return live::tell_kernel(place, addition.unwrap_or(new), addition.is_some());
    }
    let file = LiveFile::open(place, addition.is_some())?;
    recover(place, &file)?;
    let shrinks = match old {
        Some(old) => new.len() < old.len(),
        None => new.len() < file.len()?,
    };
    let pause = shrinks.then(|| file.wait_for_pause()).transpose()?;
    let was_quiet = matches!(pause, Some(Pause::Quiet));
    let is_busy = matches!(pause, Some(Pause::Busy));
    // A lease is not held while the journal is written, since it keeps readers waiting too.
    drop(pause);

    let current = file.read()?;
    let mut wanted = match (addition, current.strip_prefix(old.unwrap_or(&current))) {
        (Some(addition), _) => [&current, addition].concat(),
        (None, Some(appended)) => [new, appended].concat(),
        (None, None) => return Err(io::Error::other("something else changed it meanwhile, so it was not edited")),
    };
    if is_busy {
        keep_length(place, &mut wanted, current.len())?;
    }
    if wanted == current {
        return Ok(());
    }
    let mut splice = Splice::between(&current, &wanted);
    let journal = Journal::write(place, &splice)?;
    if let Err(error) = carry_out(place, &file, &journal, &mut splice, was_quiet) {
        return Err(match recover(place, &file) {
            Ok(()) => error,
            Err(_) => io::Error::other(format!("{error}; its next edit will restore the earlier content")),
        });
    }
    journal.remove()?;
    file.restore_mode()
}

/// Pads `content` with a blank line after its last whole line. Linux cannot cut a file on condition that it has not
/// grown, so shortening one that is being appended to without pause would lose some of what is appended.
fn keep_length(place: &Place, content: &mut Vec<u8>, length: usize) -> io::Result<()> {
    if content.contains(&0) {
        return Err(io::Error::other("another program keeps appending to it, so it cannot be shortened"));
    }
    let position = memchr::memrchr(b'\n', content).map_or(0, |newline| newline + 1);
    content.splice(position..position, filler(length.saturating_sub(content.len())));
    warn_of_blank_line(place);
    Ok(())
}

fn warn_of_blank_line(place: &Place) {
    let name = place.name.display();
    tracing::warn!("another program keeps appending to {name}, so a blank line takes the room that the edit freed");
}

fn carry_out(
    place: &Place,
    file: &LiveFile,
    journal: &Journal,
    splice: &mut Splice,
    was_quiet: bool,
) -> io::Result<()> {
    if splice.before.is_empty() {
        file.append(&splice.after)?;
        return file.sync();
    }
    if let Some(growth @ 1..) = splice.after.len().checked_sub(splice.before.len()) {
        // Once the room is there, the disk has the space, and what others append lands beyond it.
        let expected = splice.start + splice.before.len();
        let room = file.append(&filler(growth))?;
        if room.start != expected {
            let mut adopt_late_lines = || {
                let late = file.read_range(expected..room.start)?;
                splice.before.extend(&late);
                splice.after.extend(&late);
                journal.rewrite(splice)
            };
            if let Err(error) = adopt_late_lines() {
                file.cut(room, false)?;
                return Err(error);
            }
        }
    }
    let width = splice.width();
    file.write_at(splice.start, &journal::padded(&splice.after, width))?;
    let freed = splice.start + splice.after.len()..splice.start + width;
    if !freed.is_empty() {
        // After a crash, a shorter file must not be found with its old content.
        file.sync()?;
        if !file.cut(freed, was_quiet)? {
            warn_of_blank_line(place);
        }
    }
    file.sync()
}

/// Makes a file whole before it is copied or parted from its journal. Anything but a regular file is left alone.
pub(super) fn restore(place: &Place) -> io::Result<()> {
    let is_file = place.handle()?.is_some_and(|handle| handle.stat.is_file());
    if is_file && Journal::find(place)?.is_some() {
        recover(place, &LiveFile::open(place, true)?)?;
    }
    Ok(())
}

/// Undoes an edit that was left half done, and removes its journal.
fn recover(place: &Place, file: &LiveFile) -> io::Result<()> {
    let Some((journal, splice)) = Journal::find(place)? else { return Ok(()) };
    let current = file.read()?;
    match splice.condition(&current) {
        Condition::Whole => journal.remove(),
        Condition::HalfDone { end } => {
            // Only what differs is written, since the rest may be what the disk had no room for.
            let restored = journal::padded(&splice.before, splice.width());
            let mut pairs = current[splice.start..end].iter().zip(&restored);
            let damaged = pairs.rposition(|(is, was)| is != was).map_or(0, |last| last + 1);
            file.write_at(splice.start, &restored[..damaged])?;
            file.cut(splice.start + splice.before.len()..end, false)?;
            file.sync()?;
            journal.remove()
        }
        Condition::Changed => {
            let kept = journal.set_aside()?;
            let name = place.name.display();
            tracing::warn!("{name} was changed after an edit of it was interrupted; {kept} has what it held before");
            Ok(())
        }
    }
}
