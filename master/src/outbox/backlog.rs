//! Telling of backlogs, and keeping each within its limit, also while its courier is held up.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use natron_store::{Backlog, Store, StoreError, Waiting, Write};
use tokio::runtime::Handle;

use crate::{Master, duties, metrics};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(300);
/// A receiver is behind once a record has waited for this long.
const LATE: SignedDuration = SignedDuration::from_mins(1);
/// How long records wait for a receiver that the config no longer names.
const ORPHANED_DAYS: i64 = 7;
const DROPPED_AT_ONCE: usize = 2000;

/// Returns only if there is no receiver, and nothing is left of any.
pub fn watch(master: &Master, runtime: &Handle) {
    let mut warned: Option<Instant> = None;
    loop {
        let began = Instant::now();
        let backlogs = master.store.backlogs();
        // Summing up a long backlog takes a while, so it is done less often.
        let pause = (began.elapsed() * 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        match backlogs {
            Ok(none) if none.is_empty() && master.config.receivers.receivers.is_empty() => return,
            Ok(backlogs) if !backlogs.is_empty() && runtime.block_on(duties::term(master)).is_some() => {
                let may_warn = warned.is_none_or(|time| time.elapsed() > BETWEEN_WARNINGS);
                for backlog in &backlogs {
                    if let Some(warning) = warning(master, backlog).filter(|_| may_warn) {
                        tracing::warn!("{warning}");
                        warned = Some(Instant::now());
                    }
                    trim(master, backlog).unwrap_or_else(|error| tracing::error!("{error}"));
                }
            }
            // The couriers report a lost store.
            _ => {}
        }
        std::thread::sleep(pause);
    }
}

fn is_configured(master: &Master, backlog: &Backlog) -> bool {
    master.config.receivers.receivers.iter().any(|receiver| receiver.name() == backlog.receiver)
}

fn warning(master: &Master, backlog: &Backlog) -> Option<String> {
    let Backlog { receiver, records, size, oldest } = backlog;
    if !is_configured(master, backlog) {
        let fate = format!("which this master's config does not name; each is kept for {ORPHANED_DAYS} days");
        return Some(format!("{records} records wait for the returner {receiver}, {fate}"));
    }
    let is_gathering = *records < master.config.receivers.queue_length as u64;
    let is_behind = Timestamp::now().duration_since(*oldest) > LATE && !is_gathering;
    is_behind
        .then(|| format!("the returner {receiver} is behind: {records} records ({} MiB) since {oldest:.0}", size >> 20))
}

fn trim(master: &Master, backlog: &Backlog) -> Result<(), StoreError> {
    let limit = master.config.receivers.largest_backlog;
    let now = Timestamp::now();
    let is_orphaned = !is_configured(master, backlog);
    let has_expired = |created| is_orphaned && now.duration_since(created).as_hours() >= ORPHANED_DAYS * 24;
    if backlog.size <= limit && !has_expired(backlog.oldest) {
        return Ok(());
    }
    let mut excess = backlog.size.saturating_sub(limit);
    let dropped = drop_oldest(&master.store, &backlog.receiver, |record| {
        let must_go = excess > 0 || has_expired(record.created);
        excess = excess.saturating_sub(record.size);
        must_go
    })?;
    let reason = match backlog.size > limit {
        true => format!("its backlog is over {} MiB (`returner_backlog_mb`)", limit >> 20),
        false => "the config no longer names it".to_owned(),
    };
    tracing::error!("the returner {} has lost its {dropped} oldest records, since {reason}", backlog.receiver);
    Ok(())
}

/// Gives up a receiver's records for as long as `must_go` holds. Returns their number.
pub fn drop_oldest(
    store: &Store,
    receiver: &str,
    mut must_go: impl FnMut(&Waiting) -> bool,
) -> Result<usize, StoreError> {
    let mut dropped = 0;
    loop {
        let waiting = store.waiting_for(receiver, DROPPED_AT_ONCE)?;
        let ids: Vec<_> = waiting.iter().take_while(|record| must_go(record)).map(|record| record.id).collect();
        let count = ids.len();
        store.commit(&[Write::DeleteOutgoing(ids)])?;
        metrics::RETURNER_DROPS.add_many(count as u64);
        dropped += count;
        if count < DROPPED_AT_ONCE {
            return Ok(dropped);
        }
    }
}
