//! The [`approval`] of a roster's grains. Those of a host's first job are believed, and so are the roster's own.

use natron_bus::PublicKey;
use natron_model::{Call, MinionId, arguments};
use natron_store::ApprovalWrite;
use natron_value::Map;

use super::Host;
use crate::autosign::KeyVerdict;
use crate::{Master, approval};

/// An approval belongs to an accepted key. ssh authenticates these hosts, so in `natron-ssh`'s store all have this one.
const NO_KEY: PublicKey = PublicKey([0; 32]);

arguments! {
    /// Approves the grains that a host now claims, so that it gets the secrets which pillar gives for those.
    pub struct Approve for "pillar.approve" {
        /// Shows the changes, and approves nothing.
        test: bool = false,
    }
}

/// Approves what the operator has asked for, in the roster or with the job's own call.
pub async fn approve_given(master: &Master, host: &Host, claimed: &Map, call: &Call) -> anyhow::Result<()> {
    let id = host.id.clone();
    master.ledger.ask(move |ledger, batch| drop(ledger.keys.enrol(batch, id, NO_KEY, KeyVerdict::Accept))).await?;

    let orders = approval::orders_of_call(call).into_iter().filter(|_| !call.asks_for_dry_run());
    let mut writes: Vec<_> = orders.map(ApprovalWrite::Order).collect();
    let given = host.given_grains();
    // A first approval waits for the grains of the tree's `_grains`, which the agent has yet to sync.
    if !given.is_empty() && tokio::task::block_in_place(|| master.store.approval(&host.id))?.is_some() {
        let mut approved = approval::approved_grains(master, &host.id, claimed).await?.grains;
        if given.iter().any(|(name, value)| approved.get(name) != Some(value)) {
            approved.update(&given);
            writes.push(ApprovalWrite::Replace(approved));
        }
    }
    approval::write(master, &host.id, writes).await
}

/// Approves a host's first grains, and the changes that it was ordered to make and has made.
pub async fn note(master: &Master, id: &MinionId, claimed: &Map) {
    if let Err(error) = approval::approved_grains(master, id, claimed).await {
        tracing::warn!("{id}: cannot note its grains: {error:#}");
    }
}
