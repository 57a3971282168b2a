//! Taking a job back on its minions.

use std::sync::Arc;

use natron_bus::client::ClientReply;
use natron_jobs::{Order, Rollout};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, Jid, MinionId};
use natron_value::map;

use super::follower::{Feed, JobUpdate};
use super::{Jobs, Recipients};
use crate::ledger::{Batch, Fleet};

/// A job with `--on-failure undo` that has ended in failure. Its followers have yet to be told that it is done.
pub struct FailedRollout {
    pub(super) undo: Order,
    pub(super) minions: Vec<MinionId>,
    pub(super) feeds: Vec<Feed>,
}

/// The job that takes back the job `jid`, whose order was `original`.
pub fn undo_order(jid: &Jid, original: &Order, minions: &[MinionId]) -> Order {
    let ids: Vec<_> = minions.iter().map(MinionId::as_str).collect();
    let call = Call::new("state.undo").arg(original.local_jid.as_ref().unwrap_or(jid));
    let call = Call { kwargs: map! { "queue" => true }, ..call };
    let rollout = Rollout { timeout: original.rollout.timeout, ..Rollout::default() };
    Order { rollout, ..Order::new(Target::new(TargetKind::List, ids.join(",")), call, &original.user) }
}

impl Jobs {
    pub(in crate::ledger) fn undo_failed_rollouts(&mut self, batch: &mut Batch, fleet: &Fleet) {
        for FailedRollout { undo, minions, feeds } in std::mem::take(&mut batch.failed_rollouts) {
            let recipients = Recipients { matched: minions, excluded: Vec::new() };
            let (jid, ..) = self.submit(batch, fleet, undo, recipients, None);
            let replies = [ClientReply::Undoing(jid), ClientReply::Done].map(|reply| JobUpdate::Reply(Arc::new(reply)));
            batch.then(move || {
                for reply in replies {
                    feeds.iter().for_each(|feed| drop(feed.0.try_send(reply.clone())));
                }
            });
        }
    }
}
