//! What minions send unasked: events, mine data and the results of jobs that they started themselves.
//!
//! Each is bounded in size and rate. A message may be repeated after a lost connection or a restart, so
//! one that must count once leaves a receipt in the store.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use natron_bus::mine::MineChange;
use natron_bus::minion::{FromMaster, LocalJob, MinionEvent};
use natron_jobs::{JobResult, Order};
use natron_model::target::{Target, TargetKind};
use natron_model::{Jid, JobStatus, MinionId};
use natron_secrets::Redacted;
use natron_store::{JobRecord, MineRecord, Receipt, Write};

use super::{Batch, Ledger, Link, later};
use crate::events::tags;

const LARGEST_EVENT: usize = 1 << 20;
const LONGEST_TAG: usize = 16 << 10;
const LARGEST_MINE: usize = 8 << 20;
const MAX_MINE_ENTRIES: usize = 1000;
const LONGEST_MINE_NAME: usize = 1000;
const LONGEST_USER: usize = 256;

/// A minion may send a hundred messages a second, after a burst of two thousand. Each 16 KiB counts as one more.
const PACE: Duration = Duration::from_millis(10);
const BURST: Duration = Duration::from_secs(20);
const BYTES_PER_MESSAGE: usize = 16 << 10;
const TOO_FAST: &str = "the minion is sending faster than the limit of 100 events or 1.6 MB a second";

/// Longer than any request is repeated.
const EVENT_RECEIPT: Duration = Duration::from_secs(3600);
/// For a master that keeps its jobs for ever.
const LONGEST_RECEIPT: Duration = Duration::from_secs(30 * 86_400);

#[derive(Default)]
pub struct Inbox {
    /// When each minion will have paid for what it has sent.
    paid_up: HashMap<MinionId, Timestamp>,
    /// The receipts of the current batch, which the store does not show yet.
    uncommitted: HashSet<(MinionId, String)>,
    /// The time of that batch.
    batch_time: Timestamp,
}

impl Inbox {
    fn admits(&mut self, now: Timestamp, minion: &MinionId, size: usize) -> bool {
        let paid_up = self.paid_up.entry(minion.clone()).or_insert(now);
        // The upper bound keeps a clock that was set back from silencing the minion.
        *paid_up = (*paid_up).clamp(now, later(now, 4 * BURST));
        let is_admitted = *paid_up < later(now, BURST);
        if is_admitted {
            *paid_up = later(*paid_up, PACE * (1 + size / BYTES_PER_MESSAGE) as u32);
        }
        is_admitted
    }

    pub(super) fn tidy(&mut self, batch: &mut Batch) {
        self.paid_up.retain(|_, paid_up| *paid_up > batch.now);
        batch.write(Write::PruneExpired(batch.now));
    }
}

impl Ledger {
    /// Leaves a receipt and gives it, unless there is one.
    fn new_receipt(
        &mut self,
        batch: &mut Batch,
        minion: &MinionId,
        token: String,
        keep: Duration,
    ) -> anyhow::Result<Option<Receipt>> {
        if self.inbox.batch_time != batch.now {
            self.inbox.batch_time = batch.now;
            self.inbox.uncommitted = HashSet::new();
        }
        let is_new = !batch.read(&self.store, |store| store.has_receipt(minion, &token))?
            && self.inbox.uncommitted.insert((minion.clone(), token.clone()));
        let receipt = is_new.then(|| Receipt { minion: minion.clone(), token, expires: later(batch.now, keep) });
        Ok(receipt.inspect(|receipt| batch.write(Write::Receipt(receipt.clone()))))
    }

    pub(super) fn admit(&mut self, batch: &Batch, link: &Link, size: usize) -> anyhow::Result<()> {
        ensure!(self.keys.is_accepted(&link.minion, link.key), "the minion's key has been withdrawn");
        ensure!(self.inbox.admits(batch.now, &link.minion, size), TOO_FAST);
        Ok(())
    }

    pub fn take_start(&mut self, batch: &mut Batch, link: &Link) {
        if self.admit(batch, link, 0).is_ok() {
            tags::started(batch, &link.minion);
        }
    }

    /// `size` is the event's on the wire.
    pub fn take_event(
        &mut self,
        batch: &mut Batch,
        link: &Link,
        event: MinionEvent,
        size: usize,
    ) -> anyhow::Result<()> {
        ensure!(size <= LARGEST_EVENT, "the event is larger than the limit of {} MiB", LARGEST_EVENT >> 20);
        ensure!((1..=LONGEST_TAG).contains(&event.tag.len()), "an event's tag has 1 to {LONGEST_TAG} bytes");
        // Otherwise a tag could pass for a further line of `state.event`.
        let tag = Redacted::derive(event.tag, |tag| tag.replace(char::is_control, " "));
        ensure!(tags::is_open_to(&link.minion, &tag), "the tag '{tag}' belongs to the master or to another minion");
        self.admit(batch, link, size)?;
        if batch.has_listener(&tag)
            && let Some(receipt) =
                self.new_receipt(batch, &link.minion, format!("event {}", event.token), EVENT_RECEIPT)?
        {
            let is_from_beacon = event.is_from_beacon && tag.starts_with("salt/beacon/");
            batch.publish_once(Some(receipt), tag.to_string(), || match is_from_beacon {
                true => tags::from_beacon(&link.minion, event.data),
                false => tags::from_minion(&link.minion, tag, event.data),
            });
        }
        Ok(())
    }

    pub fn change_mine(
        &mut self,
        batch: &mut Batch,
        link: &Link,
        change: MineChange,
        size: usize,
    ) -> anyhow::Result<()> {
        let too_large =
            || format!("a minion's mine is limited to {} MiB and {MAX_MINE_ENTRIES} entries", LARGEST_MINE >> 20);
        ensure!(size <= LARGEST_MINE, too_large());
        self.admit(batch, link, size)?;
        let minion = &link.minion;
        let (entries, clear) = match change {
            MineChange::Put { entries, clear } => (entries, clear),
            MineChange::Delete(name) => {
                batch.write(Write::DeleteMine(minion.clone(), Some(name)));
                return Ok(());
            }
        };
        let mut kept =
            if clear { HashMap::new() } else { batch.read(&self.store, |store| store.mine_sizes(minion))? };
        for entry in &entries {
            ensure!(
                entry.name.len() <= LONGEST_MINE_NAME,
                "a mine entry's name is limited to {LONGEST_MINE_NAME} bytes"
            );
            kept.remove(&entry.name);
        }
        if kept.len() + entries.len() > MAX_MINE_ENTRIES || kept.values().sum::<usize>() + size > LARGEST_MINE {
            bail!(too_large());
        }
        if clear {
            batch.write(Write::DeleteMine(minion.clone(), None));
        }
        for entry in entries {
            let record =
                MineRecord { minion: minion.clone(), name: entry.name, value: entry.value, readers: entry.readers };
            batch.write(Write::PutMine(Box::new(record)));
        }
        Ok(())
    }

    /// Enters a job that the minion started itself into the history. If that can't be now, the minion repeats it.
    pub fn take_local_job(
        &mut self,
        batch: &mut Batch,
        link: &Link,
        own_jid: Jid,
        local_job: LocalJob,
        result: JobResult,
        size: usize,
    ) {
        let keep = self.config.keep_jobs.unwrap_or(LONGEST_RECEIPT).max(EVENT_RECEIPT);
        if local_job.is_recorded {
            match self
                .admit(batch, link, size)
                .and_then(|()| self.new_receipt(batch, &link.minion, own_jid.to_string(), keep))
            {
                Ok(Some(receipt)) => self.record_local_job(batch, receipt, &own_jid, local_job, result),
                Ok(None) => {}
                Err(error) => return tracing::debug!("{}: a result has to wait: {error}", link.minion),
            }
        }
        batch.send(&link.sender, FromMaster::Stored(own_jid));
    }

    /// The job gets an id of the master's, so that no minion can take or block another job's.
    fn record_local_job(
        &mut self,
        batch: &mut Batch,
        receipt: Receipt,
        own_jid: &Jid,
        local_job: LocalJob,
        mut result: JobResult,
    ) {
        result.distrust_status();
        let jid = self.jobs.next_jid(batch.now);
        let minion = &receipt.minion.clone();
        let user = Redacted::by_shape(local_job.user().chars().take(LONGEST_USER).collect::<String>());
        let schedule = Redacted::by_shape(local_job.schedule);
        let order = Redacted::derive((minion, local_job.call, user, own_jid), |(minion, call, user, own_jid)| {
            let target = Target::new(TargetKind::List, minion.as_str());
            Order { local_jid: Some(own_jid.clone()), ..Order::new(target, call.into_inner(), user.into_inner()) }
        });
        super::status::note_result(batch, minion, &jid, &order, &result);
        batch.publish_once(Some(receipt), tags::result_tag(&jid, minion, result.status), || {
            let mut data = tags::result_data(&jid, minion, &order, &result);
            data.edit(schedule, |data, schedule| {
                if let Some(name) = schedule.into_inner() {
                    data.insert("schedule", name);
                }
            });
            if let Some(metadata) = local_job.metadata {
                data.edit(metadata, |data, metadata| drop(data.insert("metadata", metadata.into_inner())));
            }
            data
        });
        let created = own_jid.time().unwrap_or(batch.now).min(batch.now);
        let record = JobRecord { jid: jid.clone(), created, order, is_redacted: true };
        batch.write(Write::AddJob(Box::new(record), vec![minion.clone()]));
        batch.write(Write::Ended(jid.clone(), minion.clone(), result));
        batch.write(Write::JobFinished(jid, batch.now));
    }

    /// Publishes a result that replaces "interrupted" in a job that is over.
    pub(super) fn announce_late_result(&mut self, batch: &mut Batch, minion: &MinionId, jid: &Jid, result: &JobResult) {
        let tag = tags::result_tag(jid, minion, result.status);
        if !self.jobs.is_open(jid)
            && result.status.has_returned()
            && batch.has_listener(&tag)
            && let Ok(Some(JobResult { status: JobStatus::Interrupted, .. })) =
                batch.read(&self.store, |store| store.result(jid, minion))
            && let Ok(Some(job)) = self.store.job(jid)
            && let Ok(Some(receipt)) = self.new_receipt(batch, minion, format!("late {jid}"), EVENT_RECEIPT)
        {
            batch.publish_once(Some(receipt), tag, || tags::result_data(jid, minion, &job.order, result));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minion_gets_a_burst_and_then_a_steady_rate() {
        let mut inbox = Inbox::default();
        let web1 = "web1".parse().unwrap();
        let db1 = "db1".parse().unwrap();
        let mut admitted = |second, minion, size| {
            (0..5000).filter(|_| inbox.admits(Timestamp::from_second(second).unwrap(), minion, size)).count()
        };
        assert_eq!(admitted(1000, &web1, 100), 2000);
        assert_eq!(admitted(1001, &web1, 100), 100);
        assert_eq!(admitted(1001, &db1, 1 << 20), 31);
        assert_eq!(admitted(0, &web1, 100), 0);
        assert_eq!(admitted(61, &web1, 100), 100);
    }
}
