//! The `log` beacon, which follows a file as `tail -F` does.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use natron_config::beacons::Log;
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::{Findings, Probe};
use crate::session::Session;

/// Of a longer line only this much is matched, and nothing is sent: the cut could fall into a secret, and hide it from
/// the redactor.
const LONGEST_LINE: usize = 64 << 10;
/// A look ends after so many. The further lines wait in the file.
const MOST_EVENTS: usize = 1000;
/// How much of what was last read is kept, to tell a file that has grown from one that was emptied and filled again.
const MEMENTO_BYTES: u64 = 256;

pub struct Lines {
    settings: Log,
    current: Option<Tail>,
    /// The file before the last rotation. Its writer may go on until it is told to reopen.
    rotated: Option<Tail>,
    events: Vec<(String, Map)>,
}

/// An open file, and how far it has been read.
struct Tail {
    file: File,
    offset: u64,
    /// The bytes before `offset`.
    memento: Vec<u8>,
    /// What has been read of a line that is not yet complete.
    line: Vec<u8>,
    /// Whether the start of that line was passed over.
    is_fragment: bool,
    /// The file's length when no state run was last known to have touched it.
    calm_length: u64,
}

impl Tail {
    /// `None` if there is no file. A pipe or a device is refused, since reading it may never end.
    fn open(path: &Path) -> io::Result<Option<Tail>> {
        match std::fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error),
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(_) => {}
        }
        let file = File::open(path)?;
        Ok(Some(Tail { file, offset: 0, memento: Vec::new(), line: Vec::new(), is_fragment: false, calm_length: 0 }))
    }

    fn length(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    fn is_at(&self, path: &Path) -> bool {
        let [own, other] =
            [self.file.metadata(), std::fs::metadata(path)].map(|it| it.ok().map(|it| (it.dev(), it.ino())));
        own == other
    }

    /// Empty if the file is no longer that long.
    fn bytes_before_offset(&self) -> Vec<u8> {
        let start = self.offset.saturating_sub(MEMENTO_BYTES);
        let mut bytes = vec![0; (self.offset - start) as usize];
        self.file.read_exact_at(&mut bytes, start).map_or_else(|_| Vec::new(), |()| bytes)
    }

    fn jump_to(&mut self, offset: u64) {
        self.offset = offset;
        self.calm_length = offset;
        self.memento = self.bytes_before_offset();
        self.line.clear();
        self.is_fragment = self.memento.last().is_some_and(|byte| *byte != b'\n');
    }

    /// Begins anew if the file was truncated.
    fn check_truncation(&mut self) {
        if self.bytes_before_offset() != self.memento {
            self.jump_to(0);
        }
    }

    /// Gives `take` each complete line up to `end`, while that wants more. Tells whether it got to `end`.
    fn read(&mut self, end: u64, mut take: impl FnMut(&[u8]) -> bool) -> io::Result<bool> {
        (&self.file).seek(SeekFrom::Start(self.offset))?;
        let mut reader = BufReader::new((&self.file).take(end.saturating_sub(self.offset)));
        let mut piece = Vec::new();
        let mut wants_more = true;
        while wants_more && (&mut reader).take(LONGEST_LINE as u64).read_until(b'\n', &mut piece)? > 0 {
            self.offset += piece.len() as u64;
            let is_complete = piece.pop_if(|byte| *byte == b'\n').is_some();
            // A writer that keeps its place in a truncated file leaves zeros before it.
            let zeros = piece.iter().take_while(|byte| self.line.is_empty() && **byte == 0).count();
            self.line.extend(piece.drain(..).skip(zeros));
            self.line.truncate(LONGEST_LINE + 1);
            if is_complete {
                wants_more = std::mem::take(&mut self.is_fragment) || take(&self.line);
                self.line.clear();
            }
        }
        self.memento = self.bytes_before_offset();
        Ok(wants_more)
    }
}

impl Lines {
    /// Only what is written from now on counts.
    pub fn start(settings: Log) -> Lines {
        let mut lines = Lines { settings, current: None, rotated: None, events: Vec::new() };
        lines.skip_to_end();
        lines
    }

    fn skip_to_end(&mut self) {
        self.rotated = None;
        self.current = Tail::open(&self.settings.file).ok().flatten();
        self.current.iter_mut().for_each(|tail| tail.jump_to(tail.length()));
    }

    /// Reads the open files as far as `end` says. Tells whether it got there.
    fn read(&mut self, end: fn(&Tail) -> u64) -> io::Result<bool> {
        for tail in self.rotated.iter_mut().chain(&mut self.current) {
            tail.check_truncation();
            let take = |line: &[u8]| {
                self.events.extend(events_for(&self.settings, line));
                self.events.len() < MOST_EVENTS
            };
            if !tail.read(end(tail), take)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn follow(&mut self) -> io::Result<()> {
        let path = self.settings.file.clone();
        if !self.read(Tail::length)? {
            return Ok(());
        }
        // A deleted file is let go of, so that its space is freed.
        self.rotated.take_if(|tail| tail.file.metadata().is_ok_and(|file| file.nlink() == 0));
        if self.current.as_ref().is_some_and(|tail| tail.is_at(&path)) {
            return Ok(());
        }
        if self.current.is_some() {
            self.rotated = self.current.take();
        }
        self.current = Tail::open(&path)?;
        // It has only been moved away and back.
        if self.rotated.as_ref().is_some_and(|tail| tail.is_at(&path)) {
            self.current = self.rotated.take();
        }
        self.read(Tail::length)?;
        self.current.as_ref().map(drop).ok_or_else(|| io::Error::other("there is no such file yet"))
    }
}

fn events_for(settings: &Log, line: &[u8]) -> Vec<(String, Map)> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\r');
    let mut events = Vec::new();
    for (tag, regex) in &settings.tags {
        let (verdict, raw, error) = match regex.is_at_start(text) {
            Ok(false) => continue,
            Ok(true) if line.len() > LONGEST_LINE => ("yes", "", "the line is longer than 64 KiB"),
            Ok(true) => ("yes", text, ""),
            Err(_) => ("no", "", "bad match"),
        };
        events.push((tag.clone(), map! { "match" => verdict, "raw" => raw, "error" => error }));
    }
    events
}

impl Probe for Lines {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let followed = self.follow();
        findings.events.append(&mut self.events);
        followed.map_err(|error| CallError::failed(format!("{}: {error}", self.settings.file.display())))
    }

    fn note_calm(&mut self) {
        self.rotated.iter_mut().chain(&mut self.current).for_each(|tail| tail.calm_length = tail.length());
    }

    /// The lines from before the run still count.
    fn pass_over_run(&mut self, _: &Arc<Session>) -> CallResult<()> {
        let read = self.read(|tail| tail.calm_length);
        self.skip_to_end();
        Ok(read.map(drop)?)
    }
}
