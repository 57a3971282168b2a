//! Reading and writing a minion's approval.

use std::sync::Arc;

use anyhow::Context;
use natron_model::MinionId;
use natron_secrets::Secrets;
use natron_store::{Approval, ApprovalWrite, GrainChange, GrainOrder, Store, Write};
use natron_value::{Map, Value};

use super::orders;
use crate::{Master, secret_grains};

/// A minion's approval, after those of the master's orders that its `claimed` grains show to be carried out.
pub async fn approved_grains(master: &Master, minion: &MinionId, claimed: &Map) -> anyhow::Result<Approval> {
    let mut approval = match read(&master.store, minion).await? {
        Some(approval) => approval,
        // The first grains could not be written when the minion connected.
        None => {
            write(master, minion, vec![ApprovalWrite::First(claimed.clone())]).await?;
            read(&master.store, minion).await?.context("none are on record")?
        }
    };
    let reveal = |value: &Value| secret_grains::revealed(minion, value, claimed);
    approval.grains = reveal(&approval.grains.into()).as_map().cloned().unwrap_or_default();
    approval.orders = approval.orders.into_iter().map(|order| with_value(order, |_, value| reveal(value))).collect();
    let carried_out: Vec<_> = approval.orders.extract_if(.., |order| orders::holds_in(order, claimed)).collect();
    if !carried_out.is_empty() {
        carried_out.iter().for_each(|order| orders::apply(order, &mut approval.grains));
        let replace = ApprovalWrite::Replace(approval.grains.clone());
        write(master, minion, carried_out.into_iter().map(ApprovalWrite::EndOrder).chain([replace]).collect()).await?;
    }
    Ok(approval)
}

async fn read(store: &Arc<Store>, minion: &MinionId) -> anyhow::Result<Option<Approval>> {
    let (store, minion) = (store.clone(), minion.clone());
    Ok(tokio::task::spawn_blocking(move || store.approval(&minion)).await??)
}

/// Returns once the writes are committed.
pub async fn write(master: &Master, minion: &MinionId, writes: Vec<ApprovalWrite>) -> anyhow::Result<()> {
    let writes: Vec<_> = writes.into_iter().map(|it| stored(&master.config.common.secret_keys, minion, it)).collect();
    master.ledger.ask(|_, batch| writes.into_iter().for_each(|write| batch.write(write))).await
}

/// The write as the store may have it, without secrets.
pub fn stored(secret_keys: &[String], minion: &MinionId, write: ApprovalWrite) -> Write {
    let rules = Secrets::new(secret_keys);
    let of_grains = |grains: Map| secret_grains::concealed(&rules, minion, &grains);
    let of_order = |order| with_value(order, |path, value| secret_grains::concealed_at(&rules, minion, path, value));
    let write = match write {
        ApprovalWrite::First(grains) => ApprovalWrite::First(of_grains(grains)),
        ApprovalWrite::Replace(grains) => ApprovalWrite::Replace(of_grains(grains)),
        ApprovalWrite::Refused(grains) => ApprovalWrite::Refused(grains.map(of_grains)),
        ApprovalWrite::Order(order) => ApprovalWrite::Order(of_order(order)),
        ApprovalWrite::EndOrder(order) => ApprovalWrite::EndOrder(of_order(order)),
    };
    Write::Approval(minion.clone(), write)
}

fn with_value(mut order: GrainOrder, change: impl Fn(&[String], &Value) -> Value) -> GrainOrder {
    let (GrainChange::Set(value) | GrainChange::AddItem(value) | GrainChange::RemoveItem(value)) = &mut order.change;
    *value = change(&order.path, value);
    order
}
