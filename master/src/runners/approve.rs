//! `pillar.approve`: believing a minion's changed grains.

use natron_model::{CallError, CallResult, MinionId, Registry, arguments};
use natron_secrets::Secrets;
use natron_store::ApprovalWrite;
use natron_value::{Map, map};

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
    minions.iter().map(|minion| Ok((minion, approve_one(context, minion, args.test)?))).collect()
}

fn approve_one(context: &RunnerContext, minion: &MinionId, is_dry: bool) -> CallResult<Map> {
    let master = &context.master;
    let id = minion.clone();
    let reported = context.read(move |ledger| ledger.fleet.report(&id).map(HeldReport::grains))?;
    let refused = master.store.approval(minion)?.and_then(|approval| approval.refused);
    // One that has never connected has its first grains approved when it does.
    let Some(claimed) = refused.or(reported) else { return Ok(Map::new()) };
    let approved = context.wait(approval::approved_grains(master, minion, &claimed))?.grains;
    let rules = Secrets::new(&master.config.common.secret_keys);
    let [old, new] = [&approved, &claimed].map(|grains| natron_secrets::grains::redacted(&rules, grains));
    let describe = |name| {
        let change = map! { "old" => old.get(&name), "new" => new.get(&name) };
        (name, change)
    };
    let changes: Map = approval::changed_grains(&approved, &claimed).into_iter().map(describe).collect();
    if !is_dry && !changes.is_empty() {
        context.wait(approval::write(master, minion, vec![ApprovalWrite::Replace(claimed)]))?;
        let names: Vec<_> = changes.keys().map(ToString::to_string).collect();
        tracing::warn!("{} has approved these grains of {minion}: {names:?}", context.caller.user.name());
    }
    Ok(changes)
}
