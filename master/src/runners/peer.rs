//! The calls that a minion makes through the master: jobs under `peer`, and runners under `peer_run`.
//!
//! The minion is a [`User`] with those rules, so the same checks apply as to people.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use natron_bus::minion::{PeerCall, PeerResults, PeerReturn, Publication};
use natron_jobs::{FullResult, Order, Rollout};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallResult, MinionId, Registry, Returned, arguments};
use natron_secrets::Sensitive;
use natron_value::{Map, Value, map};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Caller, RunnerContext};
use crate::access::{MasterFunction, User};
use crate::submission::{gather, submit};
use crate::{Master, mine, submission};

/// A whole fleet may ask one minion at once, as for certificates. Most wait here, below that minion's limit of jobs.
static TURNS: Semaphore = Semaphore::const_new(32);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

arguments! {
    /// Tells whether a minion matches a compound target: `res` is its id, or else `False`.
    struct CompoundMatches for "match.compound_matches" {
        /// The target. It can match pillar only by exact values.
        expr: String,
        /// The minion.
        minion_id: String,
    }
}

pub(super) fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(compound_matches);
}

fn compound_matches(context: &RunnerContext, args: CompoundMatches) -> CallResult<Map> {
    let target = mine::without_pillar_patterns(Target::new(TargetKind::Compound, args.expr));
    let target = target.map_err(|error| context.error(error))?;
    let matched = context.wait(submission::select(&context.master, &target))?.matched;
    let found = matched.iter().find(|minion| minion.as_str() == args.minion_id);
    Ok(map! { "res" => found.map_or(Value::Bool(false), Value::from) })
}

pub async fn publish(master: &Arc<Master>, minion: &MinionId, publication: Publication) -> anyhow::Result<PeerResults> {
    let access = &master.config.access;
    let user = User::peer(access, minion, "peer", &access.peer)?;
    let (caller, call) = caller_with_secrets(master, user, publication.call);
    if call.parts().iter().any(|part| part.function.starts_with("publish.")) {
        bail!("{} cannot itself be published", call.function);
    }
    if publication.timeout > LONGEST_WAIT {
        bail!("the timeout is above the limit of {} s", LONGEST_WAIT.as_secs());
    }
    let turn = timeout(LONGEST_WAIT, TURNS.acquire()).await;
    let _turn =
        turn.map_err(|_| anyhow!("the master is busy with other minions' calls, and did not start this one"))?;

    let rollout = Rollout { timeout: Some(publication.timeout), ..Rollout::default() };
    let order = Order { rollout, ..Order::new(publication.target, call, caller.user.name()) };
    let secrets = caller.secrets.lock().clone();
    let Some((jid, minions, follower)) = submit(master, &caller.user, order, Some(secrets)).await? else {
        return Ok(PeerResults::default());
    };
    let mut returned = BTreeMap::new();
    let keep = |peer: &MinionId, result: FullResult| {
        if result.redacted.status.has_returned() {
            let retcode = result.redacted.retcode;
            returned.insert(peer.clone(), with_secrets(&caller, caller.reveal(result), retcode));
        }
    };
    if let Ok(gathered) = timeout(publication.timeout, gather(master, &jid, minions.clone(), follower, keep)).await {
        gathered?;
    }
    let missing = minions.into_iter().filter(|peer| !returned.contains_key(peer)).collect();
    Ok(PeerResults { jid: Some(jid), returned: returned.into_iter().collect(), missing })
}

pub async fn call_runner(master: &Arc<Master>, minion: &MinionId, call: PeerCall) -> anyhow::Result<PeerReturn> {
    let access = &master.config.access;
    let user = User::peer(access, minion, "peer_run", &access.peer_run)?;
    // A runner that concerns minions asks for rights to them, which are those of `peer`.
    let user = user.with_further(User::peer(access, minion, "peer", &access.peer).ok());
    let (caller, call) = caller_with_secrets(master, user, call);
    caller.user.authorise_call(MasterFunction::Runner, &call)?;
    let result = super::start(master, MasterFunction::Runner, call, caller.clone(), None)?.await?;
    let retcode = result.retcode;
    Ok(with_secrets(&caller, result.into_value(), retcode))
}

fn caller_with_secrets(master: &Master, user: User, PeerCall { call, secrets }: PeerCall) -> (Caller, Call) {
    let caller = Caller::new(master, user, None);
    secrets.expose().iter().for_each(|secret| caller.secrets.lock().add(secret));
    (caller, call.into_exposed())
}

fn with_secrets(caller: &Caller, value: Value, retcode: i32) -> PeerReturn {
    let secrets = caller.secrets.lock().found_in(&Call::default().arg(value.clone()));
    PeerReturn { returned: Sensitive::new(Returned { value, retcode }), secrets: Sensitive::new(secrets) }
}
