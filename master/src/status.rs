//! Whether each minion is as it should be. It comes from the store, and no minion is asked.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_model::condition::Hold;
use natron_model::history::{FailureCause, FailureGroup, FleetStatus, MinionStatus, Status};
use natron_model::target::Target;
use natron_model::{Call, KeyState, MinionId};
use natron_store::{LastRun, RunOutcome, StoreError};

use crate::Master;
use crate::access::{Rights, User};

/// The minions that a target means, by id. Without one, all that the user may know of.
pub async fn minions_for(
    master: &Arc<Master>,
    user: &User,
    rights: &Rights,
    target: Option<&Target>,
) -> anyhow::Result<Vec<MinionId>> {
    let Some(target) = target else {
        let all: Vec<_> = master.ledger.read(|ledger| ledger.keys.ids(KeyState::Accepted).cloned().collect()).await?;
        return Ok(all.into_iter().filter(|id| rights.reaches(id)).collect());
    };
    // Those that the target may mean must not be passed over in silence.
    let selected = user.for_roster().select(master, target, None).await?;
    let excluded = selected.excluded.into_iter().map(|exclusion| exclusion.minion);
    Ok(selected.matched.into_iter().chain(excluded).collect::<BTreeSet<_>>().into_iter().collect())
}

/// The status of these minions, with the causes of failure that `rights` may read.
pub async fn report(master: &Master, rights: &Rights, ids: Vec<MinionId>) -> anyhow::Result<FleetStatus> {
    let connections: Vec<_> =
        master.ledger.read(|ledger| ids.into_iter().map(|id| (ledger.fleet.is_connected(&id), id)).collect()).await?;
    let statuses = tokio::task::block_in_place(|| Statuses::read(master))?;

    let highstate = Call::new("state.apply");
    let withheld =
        FailureCause { state: None, comment: "Only who may run state.apply there sees the cause".to_owned() };
    let mut groups = HashMap::<&FailureCause, Vec<MinionId>>::new();
    let mut minions = Vec::new();
    for (is_connected, id) in connections {
        let mut status = statuses.of(&id, is_connected);
        if let Some(cause) = statuses.failure(&id) {
            let cause = if rights.may_read(&highstate, &id) { cause } else { &withheld };
            status.reason.get_or_insert_with(|| cause.state.as_ref().map_or(&cause.comment, |state| &state.id).clone());
            groups.entry(cause).or_default().push(id);
        }
        minions.push(status);
    }
    let mut failures: Vec<_> =
        groups.into_iter().map(|(cause, minions)| FailureGroup { cause: cause.clone(), minions }).collect();
    failures.sort_by_cached_key(|group| (std::cmp::Reverse(group.minions.len()), group.minions.first().cloned()));
    Ok(FleetStatus { minions, failures })
}

/// What the store has of all minions.
pub struct Statuses {
    runs: HashMap<MinionId, LastRun>,
    holds: HashMap<MinionId, Hold>,
    drift: HashMap<MinionId, usize>,
    now: Timestamp,
    stale_after: Option<Duration>,
}

impl Statuses {
    /// Blocks on the store.
    pub fn read(master: &Master) -> Result<Statuses, StoreError> {
        let now = Timestamp::now();
        let mut holds = master.store.holds()?;
        holds.retain(|_, hold| hold.is_in_force(now));
        let runs = master.store.last_runs()?;
        Ok(Statuses { runs, holds, drift: master.store.drift_counts()?, now, stale_after: master.config.stale_after })
    }

    /// Why the minion's last run failed, if it did.
    pub fn failure(&self, id: &MinionId) -> Option<&FailureCause> {
        if let RunOutcome::Failed(cause) = &self.runs.get(id)?.outcome { Some(cause) } else { None }
    }

    pub fn of(&self, id: &MinionId, connected: bool) -> MinionStatus {
        let run = self.runs.get(id);
        let (status, reason) = self.judge(id);
        MinionStatus {
            id: id.clone(),
            status,
            connected,
            last_run: run.map(|run| run.time),
            jid: run.map(|run| run.jid.clone()),
            revision: run.and_then(|run| run.revision.clone()),
            reason,
            drifted: self.drift.get(id).copied().unwrap_or(0),
            hold: self.holds.get(id).cloned(),
        }
    }

    /// The status, and the reason for it. That of a failure is left to [`Statuses::failure`].
    pub fn judge(&self, id: &MinionId) -> (Status, Option<String>) {
        let because = |status, reason: &str| (status, Some(reason.to_owned()));
        if let Some(hold) = self.holds.get(id) {
            return because(Status::Held, &hold.to_string());
        }
        let run = self.runs.get(id);
        let is_old = |run: &LastRun| {
            self.stale_after.is_some_and(|age| self.now.duration_since(run.time).as_secs_f64() > age.as_secs_f64())
        };
        match (run.map(|run| &run.outcome), self.drift.get(id)) {
            (Some(RunOutcome::Failed(_)), _) => (Status::Failed, None),
            (_, Some(1)) => because(Status::Drifted, "1 resource has drifted"),
            (_, Some(count)) => because(Status::Drifted, &format!("{count} resources have drifted")),
            (None, None) => because(Status::Never, "no highstate has run"),
            (Some(RunOutcome::Undone), None) => because(Status::Stale, "no highstate has run since an undo"),
            (Some(RunOutcome::Overridden), None) => {
                because(Status::Stale, "another run has changed what the highstate manages")
            }
            (Some(RunOutcome::Partial), None) => because(Status::Stale, "no highstate has run since a job was cut off"),
            _ if run.is_some_and(is_old) => because(Status::Stale, "its last highstate is older than `stale_after`"),
            (Some(RunOutcome::Converged), None) => (Status::Ok, None),
        }
    }
}
