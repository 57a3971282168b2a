//! Cutting the files into the jobs of a copy. Small files share a job, and a large one takes several.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;

use anyhow::Context;
use natron_jobs::{CopyEntry, CopyStep, Piece};

use super::sources::Source;

/// About what an entry takes in a message, besides its name.
const ENTRY_BYTES: usize = 80;

/// How many bytes one job carries. The master holds a copy of them for each minion, and takes at most 1 MiB in a
/// request from another user than its own.
pub fn size_for(minion_count: usize, is_masters_own: bool) -> usize {
    let most = if is_masters_own { 8 << 20 } else { 768 << 10 };
    ((64 << 20) / minion_count.max(1)).clamp(32 << 10, most)
}

pub struct Steps {
    sources: VecDeque<Source>,
    /// The first source, and how much of it has been sent, if it has been begun.
    begun: Option<(File, u64)>,
    blank: CopyStep,
    size: usize,
}

impl Steps {
    pub fn new(sources: Vec<Source>, blank: CopyStep, size: usize) -> Steps {
        Steps { sources: sources.into(), begun: None, blank, size }
    }

    pub fn is_done(&self) -> bool {
        self.sources.is_empty()
    }

    /// The next step, with the bytes of its pieces.
    pub fn take(&mut self) -> anyhow::Result<Option<(CopyStep, Vec<u8>)>> {
        let mut step = self.blank.clone();
        let mut content = Vec::new();
        let mut room = self.size;
        while room > 0
            && let Some(source) = self.sources.pop_front()
        {
            let piece = (!source.is_folder).then(|| self.read(&source, room, &mut content)).transpose();
            let piece = piece.with_context(|| format!("cannot read {}", source.path.display()))?;
            room = room.saturating_sub(piece.map_or(0, |piece| piece.length) + source.name.len() + ENTRY_BYTES);
            step.entries.push(CopyEntry { name: source.name.clone(), mode: source.mode, piece });
            if self.begun.is_some() {
                self.sources.push_front(source);
            }
        }
        Ok((!step.entries.is_empty()).then_some((step, content)))
    }

    fn read(&mut self, source: &Source, room: usize, content: &mut Vec<u8>) -> std::io::Result<Piece> {
        let (file, offset) = match self.begun.take() {
            Some(begun) => begun,
            None => (File::open(&source.path)?, 0),
        };
        let length = (&file).take(room as u64).read_to_end(content)?;
        let is_last = length < room;
        self.begun = (!is_last).then_some((file, offset + length as u64));
        Ok(Piece { offset, length, is_last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_add_up_to_the_files_at_every_size_of_step() {
        let folder = tempfile::tempdir().unwrap();
        let contents = [vec![], vec![1; 200], vec![2; 3], (0..=255).collect::<Vec<u8>>()];
        let paths: Vec<_> = (0..contents.len()).map(|number| folder.path().join(number.to_string())).collect();
        paths.iter().zip(&contents).for_each(|(path, content)| std::fs::write(path, content).unwrap());
        let blank = CopyStep { token: 0, needs_folder: true, makes_folders: false, sets_modes: false, entries: vec![] };
        for size in 1..800 {
            let mut steps = Steps::new(super::super::sources::list(&paths, false).unwrap(), blank.clone(), size);
            let mut finished = Vec::new();
            let mut current = Vec::new();
            while let Some((step, content)) = steps.take().unwrap() {
                assert!(content.len() <= size);
                let mut rest = content.as_slice();
                for piece in step.entries.iter().map(|entry| entry.piece.unwrap()) {
                    assert_eq!(piece.offset, current.len() as u64);
                    current.extend_from_slice(rest.split_off(..piece.length).unwrap());
                    finished.extend(piece.is_last.then(|| std::mem::take(&mut current)));
                }
            }
            assert_eq!(finished, contents, "{size}");
        }
    }
}
