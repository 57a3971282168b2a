//! `jobs.undo`: taking a state run back on its minions.

use std::collections::HashSet;

use natron_jobs::Order;
use natron_model::{CallError, CallResult, Jid, MinionId, Registry, arguments};
use natron_secrets::Redacted;
use natron_store::{Standing, Store};

use super::RunnerContext;
use crate::ledger::{applies_states, may_have_changed, undo_order};

arguments! {
    /// Takes a state run back on the minions that it has changed, and holds them. It fails if anything stays.
    struct Undo for "jobs.undo" {
        /// The job's id.
        jid: String,
        /// Only those of the job's minions that match this target.
        tgt: Option<String>,
        /// The kind of target, such as `list` or `grain`.
        tgt_type: String = "glob",
        /// Shows what would be taken back, and changes nothing.
        test: bool = false,
        /// Also takes back what has changed again since.
        force: bool = false,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(undo);
}

fn undo(context: &RunnerContext, args: Undo) -> CallResult {
    let jid: Jid = args.jid.parse().map_err(CallError::Arguments)?;
    let rights = context.rights()?;
    let (original, mut minions) = changed_by(&context.master.store, &jid).map_err(|error| context.error(error))?;
    if let Some(target) = &args.tgt {
        let matched: HashSet<_> = context.select(target, &args.tgt_type, None)?.matched.into_iter().collect();
        minions.retain(|minion| matched.contains(minion));
    }
    // A refusal must not name the job's minions.
    let mut order = undo_order(&jid, &original, &minions);
    for (name, is_set) in [("test", args.test), ("force", args.force)] {
        if is_set {
            order.call.kwargs.insert(name, true);
        }
    }
    if !minions.iter().all(|minion| rights.may_read(&order.call, minion)) {
        return Err(
            context.error(context.caller.user.refusal(format_args!("run state.undo on all that {jid} changed")))
        );
    }
    if minions.is_empty() {
        return Err(CallError::failed(format!("the job {jid} has changed nothing on the minions that are meant")));
    }
    // An orchestration's dry run stays one.
    if context.caller.is_dry {
        order.call.kwargs.insert("test", true);
    }
    context.show_as_states();
    context.execute(order)
}

/// The job's order, and the minions that it may have changed. The history knows them after the job itself is gone.
pub fn changed_by(store: &Store, jid: &Jid) -> anyhow::Result<(Redacted<Order>, Vec<MinionId>)> {
    let Some(job) = store.job(jid)? else {
        let order = store.changing_jobs(&[jid])?.remove(jid);
        let order = order.ok_or_else(|| anyhow::anyhow!("there is no job {jid} that has changed anything"))?;
        return Ok((order, store.changed_minions(jid)?));
    };
    anyhow::ensure!(
        applies_states(&job.order.call.function),
        "the job {jid} is no state run. For an orchestration, undo the jobs of its steps"
    );
    let mut minions = Vec::new();
    for (minion, standing) in store.standings(jid)? {
        anyhow::ensure!(
            matches!(standing, Standing::Ended(_)),
            "the job {jid} is under way; wait for it, or cancel it"
        );
        if store.result(jid, &minion)?.is_some_and(|result| may_have_changed(&result)) {
            minions.push(minion);
        }
    }
    Ok((job.order, minions))
}
