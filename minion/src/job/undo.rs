//! Where a job keeps what it takes to undo its runs.

use std::sync::Arc;

use natron_undo::{Archive, UndoLog};

use super::JobContext;

impl JobContext {
    pub fn undo_archive(&self) -> Archive {
        Archive::new(self.data_dir.join("undo"), self.profile.lock().undo_limits)
    }

    pub fn new_undo_log(self: &Arc<Self>) -> Arc<UndoLog> {
        self.new_log_in(self.undo_archive())
    }

    pub fn new_log_in(self: &Arc<Self>, archive: Archive) -> Arc<UndoLog> {
        let job = self.clone();
        let redact = move |id: &str| job.secrets.lock().redactor().text(id);
        Arc::new(UndoLog::new(archive, self.jid.clone(), natron_domains::library(), Box::new(redact)))
    }
}
