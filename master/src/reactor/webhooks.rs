//! Webhooks. A reaction often checks a secret that the sender has put in a header, and no event may hold a secret.
//!
//! So such a request goes straight to a reactor on the master that took it, and everybody else gets the event without it.

use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use natron_model::glob;
use natron_secrets::{Secrets, Sensitive};
use natron_value::Map;

use crate::Master;
use crate::access::Refusal;
use crate::events::Event;

const MOST_WAITING: usize = 64;
/// Marks the copy of an event that has lost its secrets.
const MARK: &str = "_redacted";

pub struct Webhook {
    pub(super) tag: String,
    pub(super) data: Sensitive<Map>,
    pub(super) secrets: Secrets,
}

/// The way to this master's reactor, once that has started.
#[derive(Default)]
pub struct Webhooks(OnceLock<SyncSender<Webhook>>);

impl Webhooks {
    pub(super) fn open(&self) -> Receiver<Webhook> {
        let (sender, receiver) = sync_channel(MOST_WAITING);
        self.0.get_or_init(|| sender);
        receiver
    }
}

/// Whether a reactor has had the same with its secrets.
pub(super) fn is_copy(event: &Event) -> bool {
    event.tag.starts_with("salt/netapi/hook") && event.data.contains_key(MARK)
}

pub async fn take_webhook(master: &Master, tag: String, data: Map) -> anyhow::Result<()> {
    let mut secrets = Secrets::new(&master.config.common.secret_keys);
    let (mut shown, clear) = tokio::task::block_in_place(|| {
        secrets.learn_arguments(&data);
        secrets.redactor().separate(data)
    });
    if let Some(data) = clear {
        shown.edit(MARK, |shown, mark| drop(shown.insert(mark, true)));
        let is_wanted = master.config.reactor.rules.iter().any(|rule| glob::matches(&rule.tags, &tag));
        if let Some(reactor) = master.webhooks.0.get().filter(|_| is_wanted) {
            let busy = |_| Refusal::Busy(format!("{MOST_WAITING} webhooks wait for the reactor; try again"));
            reactor.try_send(Webhook { tag: tag.clone(), data, secrets }).map_err(busy)?;
        }
    }
    master.ledger.ask(move |_, batch| batch.publish(tag, || shown)).await
}
