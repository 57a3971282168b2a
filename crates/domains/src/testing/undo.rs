//! Runs that keep an undo log, as a minion's do.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_engine::RunOptions;
use natron_host::Host;
use natron_model::{Chunk, Jid, MinionView, StateResult};
use natron_undo::{Archive, Limits, Reversal, Survey, UndoLog};
use tempfile::TempDir;

use super::{TestMinion, run_with};

pub struct Undoable<'a> {
    minion: &'a TestMinion,
    archive: Archive,
    _folder: TempDir,
}

impl<'a> Undoable<'a> {
    pub fn new(minion: &'a TestMinion) -> Undoable<'a> {
        // In memory, where a sync costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let limits = Limits { age: Duration::from_secs(3600), bytes: 1 << 30 };
        Undoable { minion, archive: Archive::new(folder.path().join("undo"), limits), _folder: folder }
    }

    fn new_log(&self) -> Arc<UndoLog> {
        Arc::new(UndoLog::new(
            self.archive.clone(),
            Jid::at(Timestamp::now()),
            crate::library(),
            Box::new(str::to_owned),
        ))
    }

    pub fn apply(&self, chunks: &[Chunk]) -> Vec<StateResult> {
        let log = self.new_log();
        let results =
            run_with(self.minion, chunks, &RunOptions { recorder: Some(log.clone()), ..RunOptions::default() });
        log.finish(&Host::new(), MinionView::new(self.minion));
        results
    }

    pub fn take_back_last(&self) -> Vec<StateResult> {
        let host = Host::new();
        let minion = MinionView::new(self.minion);
        let library = crate::library();
        let Some(run) = self.archive.find(None, Survey { view: &host, minion, library }).unwrap() else {
            return Vec::new();
        };
        let log = self.new_log();
        let reversal =
            Reversal { host: &host, executor: self.minion, library, log: Some(log.as_ref()), owed: None, force: false };
        let undone = reversal.take_back(&run);
        log.finish(&host, minion);
        undone.states
    }
}
