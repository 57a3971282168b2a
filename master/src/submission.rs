//! Starting a job for a user, and waiting for its end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use natron_bus::client::{ClientReply, Update};
use natron_jobs::{FullResult, JobResult, Order};
use natron_model::target::Target;
use natron_model::{Jid, MinionId};
use natron_secrets::Secrets;
use natron_store::StoreError;
use tokio::task::block_in_place;

use crate::access::User;
use crate::ledger::{Follower, Recipients, applies_states};
use crate::{Master, approval, metrics, targeting};

const STORE_PATIENCE: Duration = Duration::from_secs(300);

/// For anybody but the master itself, use [`User::select`].
pub async fn select(master: &Arc<Master>, target: &Target) -> anyhow::Result<Recipients> {
    targeting::resolve(master, &target.parse(&master.config.common.nodegroups)?).await
}

/// Starts a job in the name of `user` if they may, unless its target matches nothing.
/// Its record hides `secrets`, which its minions may not know as such.
pub async fn submit(
    master: &Arc<Master>,
    user: &User,
    order: Order,
    secrets: Option<Secrets>,
) -> anyhow::Result<Option<(Jid, Vec<MinionId>, Follower)>> {
    submit_if(master, user, order, secrets, |_| true).await
}

/// Likewise, and it also starts nothing unless the target's minions are those that were `expected`.
pub async fn submit_if(
    master: &Arc<Master>,
    user: &User,
    mut order: Order,
    secrets: Option<Secrets>,
    expected: impl FnOnce(&Recipients) -> bool,
) -> anyhow::Result<Option<(Jid, Vec<MinionId>, Follower)>> {
    order.user = user.name().to_owned();
    natron_catalogue::check_compound(&order.call).map_err(anyhow::Error::msg)?;
    if order.rollout.undoes_on_failure && !applies_states(&order.call.function) {
        anyhow::bail!("only a state run can be undone on failure, and {} is none", order.call.function);
    }
    let mut selection = user.authorise_job(master, &order).await?;
    if !expected(&selection) {
        return Ok(None);
    }
    user.identify_in(&mut order.call);
    // With `state.single`, a minion of the first release takes `mock` for the state's argument, and would apply it.
    if order.call.turns_on("mock") && natron_catalogue::nature(&order.call.function).runs_named_state {
        order.call.kwargs.insert("test", true);
    }
    approval::exclude_unapproved(master, &order, secrets.as_ref(), &mut selection).await?;
    let submitted = master.ledger.ask(move |ledger, batch| ledger.submit(batch, order, selection, secrets));
    let started = submitted.await.map_err(|error| match error.downcast_ref() {
        Some(StoreError { is_uncertain: true, .. }) => {
            error.context("the job may or may not have been started; `natron-run jobs.list_jobs` will tell")
        }
        _ => error.context("the job was not started, since it could not be recorded"),
    })??;
    Ok(started.inspect(|_| metrics::JOBS.add()))
}

/// Waits for a job's end, and gives each minion's result, by id. `keep` says what to keep of each as it comes.
pub async fn gather<T>(
    master: &Master,
    jid: &Jid,
    minions: Vec<MinionId>,
    mut follower: Follower,
    mut keep: impl FnMut(&MinionId, FullResult) -> T,
) -> anyhow::Result<Vec<(MinionId, T)>> {
    let mut results = BTreeMap::new();
    loop {
        match follower.next().await.as_deref() {
            Some(ClientReply::Update(Update::Ended { minion, result })) => {
                results.insert(minion.clone(), keep(minion, (**result).clone()));
            }
            Some(ClientReply::Done) => break,
            Some(_) => {}
            // A failed commit has made the ledger start over.
            None => match follow_again(master, jid).await? {
                Some(again) => follower = again,
                None => break,
            },
        }
    }
    for minion in minions {
        if let std::collections::btree_map::Entry::Vacant(entry) = results.entry(minion) {
            let stored = block_in_place(|| master.store.result(jid, entry.key()))?;
            let result = stored.unwrap_or_else(|| JobResult::failed("The master lost this minion's result."));
            let kept = keep(entry.key(), result.into());
            entry.insert(kept);
        }
    }
    Ok(results.into_iter().collect())
}

/// Rides out a store that is away for a while.
async fn follow_again(master: &Master, jid: &Jid) -> anyhow::Result<Option<Follower>> {
    let since = std::time::Instant::now();
    loop {
        let own = jid.clone();
        match master.ledger.ask(move |ledger, _| ledger.jobs.follow(&own)).await {
            Err(_) if since.elapsed() < STORE_PATIENCE => tokio::time::sleep(Duration::from_millis(250)).await,
            followed => return followed,
        }
    }
}
