//! Reading and writing a minion's approval.

use std::sync::Arc;

use anyhow::Context;
use natron_model::MinionId;
use natron_secrets::{Redacted, Secrets};
use natron_store::{Approval, ApprovalWrite, GrainChange, GrainOrder, Store, Write};
use natron_value::{Map, Value, map};

use super::orders;
use crate::Master;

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
    let reveal = |value: &Value| natron_secrets::grains::revealed(minion, value, claimed);
    approval.grains = reveal(&approval.grains.into()).as_map().cloned().unwrap_or_default();
    for order in &mut approval.orders {
        let (GrainChange::Set(value) | GrainChange::AddItem(value) | GrainChange::RemoveItem(value)) =
            &mut order.change;
        *value = reveal(value);
    }
    let carried_out: Vec<_> = approval.orders.extract_if(.., |order| orders::holds_in(order, claimed)).collect();
    if !carried_out.is_empty() {
        carried_out.iter().for_each(|order| orders::apply(order, &mut approval.grains));
        let replace = ApprovalWrite::Replace(approval.grains.clone());
        write(master, minion, carried_out.into_iter().map(ApprovalWrite::EndOrder).chain([replace]).collect()).await?;
    }
    Ok(approval)
}

/// Approves the `claimed` grains in the name of `user`. Gives the old and new value of each one that has changed.
pub async fn approve(
    master: &Master,
    minion: &MinionId,
    claimed: Map,
    user: &str,
    is_dry: bool,
) -> anyhow::Result<Map> {
    let approved = approved_grains(master, minion, &claimed).await?.grains;
    let rules = Secrets::new(&master.config.common.secret_keys);
    let [old, new] = [&approved, &claimed].map(|grains| natron_secrets::grains::redacted(&rules, grains));
    let describe = |name| {
        let change = map! { "old" => old.get(&name), "new" => new.get(&name) };
        (name, change)
    };
    let changes: Map = super::changed_grains(&approved, &claimed).into_iter().map(describe).collect();
    if !is_dry && !changes.is_empty() {
        write(master, minion, vec![ApprovalWrite::Replace(claimed)]).await?;
        let names: Vec<_> = changes.keys().map(ToString::to_string).collect();
        tracing::warn!("{user} has approved these grains of {minion}: {names:?}");
    }
    Ok(changes)
}

async fn read(store: &Arc<Store>, minion: &MinionId) -> anyhow::Result<Option<Approval>> {
    let store = store.clone();
    let minion = minion.clone();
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
    let of_grains = |grains: Map, write: fn(Map) -> ApprovalWrite| {
        let concealed = natron_secrets::grains::concealed(&rules, minion, &grains);
        Redacted::derive((concealed, write), |(grains, write)| write(grains.into_inner()))
    };
    let of_order = |GrainOrder { path, change }, write: fn(GrainOrder) -> ApprovalWrite| {
        let (kind, value): (fn(Value) -> GrainChange, _) = match change {
            GrainChange::Set(value) => (GrainChange::Set, value),
            GrainChange::AddItem(item) => (GrainChange::AddItem, item),
            GrainChange::RemoveItem(item) => (GrainChange::RemoveItem, item),
        };
        let concealed = natron_secrets::grains::concealed_at(&rules, minion, path, value);
        Redacted::derive((concealed, kind, write), |(concealed, kind, write)| {
            let (path, value) = concealed.into_inner();
            write(GrainOrder { path, change: kind(value) })
        })
    };
    let write = match write {
        ApprovalWrite::First(grains) => of_grains(grains, ApprovalWrite::First),
        ApprovalWrite::Replace(grains) => of_grains(grains, ApprovalWrite::Replace),
        ApprovalWrite::Refused(Some(grains)) => of_grains(grains, |grains| ApprovalWrite::Refused(Some(grains))),
        ApprovalWrite::Refused(None) => Redacted::derive((), |()| ApprovalWrite::Refused(None)),
        ApprovalWrite::Order(order) => of_order(order, ApprovalWrite::Order),
        ApprovalWrite::EndOrder(order) => of_order(order, ApprovalWrite::EndOrder),
    };
    Write::Approval(minion.clone(), write)
}
