//! Giving returners the results that they have not taken yet.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_bus::minion::Offer;
use natron_model::{Call, Jid};

use super::Daemon;
use crate::job::{Assignment, Task};
use crate::returners::Spool;

/// `natron-call` leaves results too, and tells nobody.
const POLL: Duration = Duration::from_secs(10);

impl Daemon {
    pub(super) async fn retry_returners(self: &Arc<Self>) {
        let spool = Spool::new(&self.profile().data_dir);
        loop {
            tokio::time::sleep(POLL).await;
            if spool.due().next().is_none() {
                continue;
            }
            let offer = Offer::new(Jid::at(Timestamp::now()), Call::new("test.true"));
            let assignment = Assignment { task: Task::RetryReturners, ..self.assignment(offer) };
            // Boxed, so that an idle daemon does not keep room for it.
            if let Err(error) = Box::pin(self.jobs.launcher.run(assignment)).await.flatten() {
                tracing::error!("cannot try the returners again: {error}");
            }
        }
    }
}
