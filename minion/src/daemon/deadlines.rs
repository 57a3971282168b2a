//! Seeing to the runs with `confirm_within` whose own process has died.

use std::collections::HashMap;
use std::sync::Arc;

use natron_bus::minion::Occasion;
use natron_model::{Call, Jid};

use super::Daemon;
use crate::unconfirmed::{self, PAUSE, Unconfirmed};

impl Daemon {
    pub(super) async fn keep_deadlines(self: &Arc<Self>) {
        let data_dir = self.profile().data_dir.clone();
        // Each is undone once. If that is cut off, its file stays for the next daemon.
        let mut overdue = HashMap::<Jid, Unconfirmed>::new();
        loop {
            let mut jids = unconfirmed::jids(&data_dir);
            overdue.retain(|jid, _| jids.contains(jid));
            jids.retain(|jid| !overdue.contains_key(jid));
            if jids.is_empty() {
                self.unconfirmed.notified().await;
            }
            for jid in jids {
                let Some(mut run) = Unconfirmed::adopt(&data_dir, &jid) else { continue };
                match run.time_for_attempt() {
                    Some(time) if self.connects_anew(time).await => unconfirmed::settle(&data_dir, &jid),
                    Some(_) => {}
                    None => {
                        tracing::error!("job {jid}: the master was not reached in time, so the run is taken back");
                        self.start_on_occasion(Occasion::Deadline, Call::new("state.undo").arg(&jid), usize::MAX);
                        overdue.insert(jid, run);
                    }
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
