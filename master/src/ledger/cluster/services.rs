//! What the rest of the master needs of a cluster, away from the ledger's thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use natron_bus::KeyPair;
use natron_model::{CallError, CallResult};
use natron_store::Store;
use natron_value::{Map, Value, map};
use parking_lot::{Condvar, Mutex};

use crate::events::Event;

/// How long the other masters wait after this one has stopped, so that its minions can move to them.
const HANDOVER: Duration = Duration::from_secs(2);
/// As with jobs, no reaction starts later than this.
const OLDEST_EVENT: Duration = Duration::from_secs(300);
const EVENT_POLL: Duration = Duration::from_secs(1);

/// Whether other masters may use the store.
pub fn is_shared(store: &Store) -> bool {
    store.cluster().is_some()
}

/// The key that all masters of the store show to minions, which is the own key of the first.
pub fn shared_key(store: &Store, own: KeyPair) -> anyhow::Result<KeyPair> {
    let Some(cluster) = store.cluster() else { return Ok(own) };
    KeyPair::from_pem(&cluster.identity(own.to_pem().as_bytes())?).context("the database holds no valid master key")
}

/// Lets the others take over soon. A failure of the `last_commit` is an error only for a master that is alone.
pub fn resign(store: &Store, last_commit: anyhow::Result<()>) -> anyhow::Result<()> {
    let Some(cluster) = store.cluster() else { return last_commit };
    // Without the database there is nobody to tell.
    if last_commit.is_ok() {
        let _ = cluster.resign(HANDOVER);
    }
    Ok(())
}

/// The return of `manage.masters`.
pub fn describe_masters(store: &Store) -> CallResult<Map> {
    let alone = || CallError::failed("this master has a store of its own; see `database`");
    let cluster = store.cluster().ok_or_else(alone)?;
    let mut members = cluster.members()?;
    // A master that has restarted is there twice for a while. The later one wins.
    members.sort_by_key(|member| (member.name.clone(), member.id));
    let sessions = cluster.sessions()?;
    let describe = |member: natron_store::Member| {
        let held = sessions.iter().filter(|(_, session)| session.master == Some(member.id));
        let minions: Value = held.map(|(minion, _)| minion).collect();
        (member.name, map! { "silent_seconds" => member.silent_for.as_secs() as i64, "minions" => minions })
    };
    Ok(members.into_iter().map(describe).collect())
}

/// The reactor's events. Each waits in the store, for the master where it arose or for the one that replaces it.
#[derive(Clone)]
pub struct EventQueue {
    store: Arc<Store>,
    /// Whether an event has been stored since the reactor last looked.
    has_news: Arc<(Mutex<bool>, Condvar)>,
}

impl EventQueue {
    /// `None` for a master that is alone.
    pub(in crate::ledger) fn of(store: &Arc<Store>) -> Option<EventQueue> {
        is_shared(store).then(|| EventQueue { store: store.clone(), has_news: Arc::default() })
    }

    pub(super) fn wake(&self) {
        let (has_news, signal) = &*self.has_news;
        *has_news.lock() = true;
        signal.notify_one();
    }

    /// Blocks until there is one.
    pub fn next(&self) -> Option<Event> {
        loop {
            // The ledger reports a lost database.
            let Ok(Some((time, stored))) = self.store.cluster()?.take_event() else {
                self.wait();
                continue;
            };
            let age = jiff::Timestamp::now().duration_since(time);
            match rmp_serde::from_slice::<Event>(&stored) {
                Ok(event) if age.as_secs_f64() > OLDEST_EVENT.as_secs_f64() => {
                    tracing::warn!("not reacting to {:?}, which has waited for more than {OLDEST_EVENT:?}", event.tag);
                }
                Ok(event) => return Some(event),
                Err(error) => tracing::error!("not reacting to an event that cannot be read: {error}"),
            }
        }
    }

    fn wait(&self) {
        let (has_news, signal) = &*self.has_news;
        let mut has_news = has_news.lock();
        signal.wait_while_for(&mut has_news, |has_news| !*has_news, EVENT_POLL);
        *has_news = false;
    }
}
