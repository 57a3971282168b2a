//! Keeping a job's secret arguments from a minion that only an unapproved grain makes a target.

use natron_model::target::KnownMinion;
use natron_model::{Ending, Order, Outcome, Secrets};
use natron_value::Map;

use crate::Master;
use crate::ledger::Selection;

/// `known` is the secrets of whoever sends the job.
pub async fn exclude_unapproved(
    master: &Master,
    order: &Order,
    known: Option<&Secrets>,
    selection: &mut Selection,
) -> anyhow::Result<()> {
    let matcher = order.target.parse(&master.config.common.nodegroups)?;
    if master.config.trusts_grains || !matcher.reads_grains() {
        return Ok(());
    }
    let mut secrets = known.cloned().unwrap_or_else(|| Secrets::new(&master.config.common.secret_keys));
    secrets.learn_call(&order.call);
    if secrets.redactor().call(&order.call) == order.call {
        return Ok(());
    }
    let matched = std::mem::take(&mut selection.matched);
    let with_report = |ledger: &crate::ledger::Ledger, id| (ledger.fleet.report(&id).cloned(), id);
    let reports: Vec<_> =
        master.ledger.read(move |ledger| matched.into_iter().map(|id| with_report(ledger, id)).collect()).await?;
    let named = matcher.grain_names();
    for (report, id) in reports {
        let Some(claimed) = report.map(|report| report.grains()) else {
            selection.matched.push(id);
            continue;
        };
        let approved = super::approved_grains(master, &id, &claimed).await?.grains;
        let mut changed = super::changed_grains(&approved, &claimed);
        changed.retain(|grain| named.as_ref().is_none_or(|names| names.contains(&grain.to_string().as_str())));
        let as_approved = KnownMinion { id: id.clone(), grains: approved, pillar: Map::new() };
        if changed.is_empty() || (!matcher.reads_pillar() && matcher.matches(&as_approved)) {
            selection.matched.push(id);
        } else {
            let reason = super::refusal(&id, &changed, "give it the secrets in this job's arguments");
            selection.excluded.push((id, Outcome::missing(Ending::Skipped, &reason)));
        }
    }
    Ok(())
}
