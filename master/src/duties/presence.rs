//! `presence_events`: which minions are connected to any master, and who has come or gone.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use natron_model::{KeyState, MinionId};
use natron_secrets::Redacted;
use natron_value::{Value, map};

use super::Duty;
use crate::Master;
use crate::ledger::Batch;

/// Longer than a minion waits between two attempts, so that a master's restart does not report all as lost.
const TIME_TO_CONNECT: Duration = Duration::from_secs(6);

pub async fn keep(master: Arc<Master>, interval: Duration) {
    loop {
        let duty = Duty::take_up(&master, "presence events").await;
        let Err(reason) = watch(&master, duty, interval).await;
        duty.rest(reason).await;
    }
}

async fn watch(master: &Master, duty: Duty, interval: Duration) -> anyhow::Result<Infallible> {
    let mut known: BTreeSet<MinionId> = duty.progress(master)?;
    tokio::time::sleep(interval.max(TIME_TO_CONNECT)).await;
    loop {
        let look = duty.step(master, move |ledger, batch| {
            let connected = ledger.keys.ids(KeyState::Accepted).filter(|id| ledger.fleet.is_connected(id));
            let present: BTreeSet<_> = connected.cloned().collect();
            if present != known {
                duty.note_progress(batch, &present)?;
            }
            announce(batch, &known, &present);
            Ok(present)
        });
        known = look.await?;
        tokio::time::sleep(interval).await;
    }
}

fn announce(batch: &mut Batch, before: &BTreeSet<MinionId>, present: &BTreeSet<MinionId>) {
    if present != before {
        let new: Vec<_> = present.difference(before).collect();
        let lost: Vec<_> = before.difference(present).collect();
        batch.publish("salt/presence/change".to_owned(), || {
            Redacted::derive((&new[..], &lost[..]), |(new, lost)| map! { "new" => listed(new), "lost" => listed(lost) })
        });
    }
    batch.publish("salt/presence/present".to_owned(), || {
        Redacted::derive(&Vec::from_iter(present)[..], |present| map! { "present" => listed(present) })
    });
}

fn listed(minions: &[&MinionId]) -> Value {
    minions.iter().copied().collect()
}
