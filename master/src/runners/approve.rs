//! `pillar.approve`: believing a minion's changed grains.

use natron_model::{CallError, CallResult, MinionId, Registry, arguments};
use natron_value::Map;

use super::RunnerContext;
use crate::approval;
use crate::ledger::HeldReport;

arguments! {
    /// Approves the grains that minions now claim, so that they get the secrets which pillar gives for those. Returns
    /// the old and new value of each grain that has changed.
    struct Approve for "pillar.approve" {
        /// The minions.
        tgt: String,
        /// The kind of target, such as `list` or `compound`.
        tgt_type: String = "glob",
        /// Shows the changes, and approves nothing.
        test: bool = false,
        /// What `test=True` has shown. A minion whose changes are others by now is not approved.
        expected: Option<Map>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(approve);
}

fn approve(context: &RunnerContext, args: Approve) -> CallResult<Map> {
    let minions = context.select(&args.tgt, &args.tgt_type, Some("pillar.items"))?.matched;
    if minions.is_empty() {
        return Err(CallError::failed("No minions matched the target."));
    }
    minions.iter().map(|minion| Ok((minion, approve_one(context, minion, &args)?))).collect()
}

fn approve_one(context: &RunnerContext, minion: &MinionId, args: &Approve) -> CallResult<Map> {
    let master = &context.master;
    let id = minion.clone();
    let reported = context.read(move |ledger| ledger.fleet.report(&id).map(HeldReport::grains))?;
    let refused = master.store.approval(minion)?.and_then(|approval| approval.refused);
    // One that has never connected has its first grains approved when it does.
    let Some(claimed) = refused.or(reported) else { return Ok(Map::new()) };
    let approve =
        |is_dry| context.wait(approval::approve(master, minion, claimed.clone(), context.caller.user.name(), is_dry));
    if let Some(expected) = &args.expected
        && expected.get(minion.as_str()) != Some(&approve(true)?.into())
    {
        return Err(CallError::failed(format!("the grains of {minion} have changed again, so they were not approved")));
    }
    approve(args.test)
}
