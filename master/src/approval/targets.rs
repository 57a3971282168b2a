//! Keeping a job's secret arguments from a minion that only an unapproved grain makes a target.

use natron_jobs::Order;
use natron_model::JobStatus;
use natron_model::target::KnownMinion;
use natron_secrets::Secrets;
use natron_value::Map;

use crate::ledger::{Exclusion, Recipients};
use crate::pinned::Pinned;
use crate::{Master, render};

/// `known` is the secrets of whoever sends the job.
pub async fn exclude_unapproved(
    master: &Master,
    order: &Order,
    known: Option<&Secrets>,
    selection: &mut Recipients,
) -> anyhow::Result<()> {
    let matcher = order.target.parse(&master.config.common.nodegroups)?;
    if master.config.trusts_grains || !(matcher.reads_grains() || matcher.reads_pillar()) {
        return Ok(());
    }
    let mut secrets = known.cloned().unwrap_or_else(|| Secrets::new(&master.config.common.secret_keys));
    for part in order.call.parts().iter() {
        secrets.learn_declared(part, natron_catalogue::signature(&part.function));
    }
    if secrets.redactor().call(&order.call) == order.call {
        return Ok(());
    }
    let matched = std::mem::take(&mut selection.matched);
    let with_report = |ledger: &crate::ledger::Ledger, id| (ledger.fleet.report(&id).cloned(), id);
    let reports: Vec<_> =
        master.ledger.read(move |ledger| matched.into_iter().map(|id| with_report(ledger, id)).collect()).await?;
    // Pillar may be made of any grain.
    let named = matcher.grain_names().filter(|_| !matcher.reads_pillar());
    let pinned = Pinned::default();
    for (report, id) in reports {
        let Some(report) = report.map(|report| report.unpack()) else {
            selection.matched.push(id);
            continue;
        };
        let approved = super::approved_grains(master, &id, &report.grains).await?.grains;
        let mut changed = super::changed_grains(&approved, &report.grains);
        changed.retain(|grain| named.as_ref().is_none_or(|names| names.contains(&grain.to_string().as_str())));
        let is_target = changed.is_empty() || {
            let pillar = if matcher.reads_pillar() {
                render::pillar_for_grains(master, &pinned, &report, report.usual_pillar(), &approved).await.ok()
            } else {
                Some(Map::new())
            };
            pillar.is_some_and(|pillar| matcher.matches(&KnownMinion { id: id.clone(), grains: approved, pillar }))
        };
        if is_target {
            selection.matched.push(id);
        } else {
            let reason = super::refusal(master, &id, &changed, "give it the secrets in this job's arguments");
            selection.excluded.push(Exclusion { minion: id, status: JobStatus::Skipped, reason });
        }
    }
    Ok(())
}
