//! A master whose minions are tasks in its own process, for `bench/ledger.py`. No installed program has this.
//!
//! Each has a key, a report and a queue of encoded messages like any other, but no socket and no TLS.

use std::sync::Arc;

use natron_bus::minion::{FromMaster, FromMinion, MinionReport, Resumption};
use natron_bus::{PublicKey, Receiver, decode, encode};
use natron_config::MasterConfig;
use natron_jobs::JobResult;
use natron_model::{ContentHash, MinionId, Return};
use natron_secrets::Redacted;
use natron_value::{Value, map};

use crate::autosign::KeyVerdict;
use crate::ledger::{JobNews, Link};
use crate::{Master, daemon, link};

/// Serves until SIGTERM. The minions answer `True` to every job, as to a ping.
pub fn run(config: MasterConfig, minions: usize) -> anyhow::Result<()> {
    daemon::run_beside(config, |master| {
        for number in 0..minions {
            let master = master.clone();
            tokio::spawn(async move {
                let Err(error) = play_minion(&master, number).await;
                tracing::warn!("the simulated minion {number} has ended: {error:#}");
            });
        }
    })
}

async fn play_minion(master: &Arc<Master>, number: usize) -> anyhow::Result<std::convert::Infallible> {
    let minion: MinionId = format!("web{number}.example.org").parse().map_err(anyhow::Error::msg)?;
    let (sender, receiver) = Receiver::with_sender();
    let link = Link { key: PublicKey(ContentHash::of(minion.as_str().as_bytes()).0), minion, sender };
    let report = MinionReport { grains: map! { "kernel" => "Linux" }, ..MinionReport::default() };
    let report = link::vouch_for(report, &link.minion)?;
    let own = link.clone();
    let joined = master.ledger.ask(move |ledger, batch| {
        ledger.enrol(batch, own.minion.clone(), own.key, KeyVerdict::Accept);
        ledger.attach(batch, &own, report, Some(Resumption::default()));
    });
    joined.await?;
    loop {
        let FromMaster::Offer(offer) = receiver.receive().await? else { continue };
        // Answers from a real fleet come in no order, which costs the store more.
        tokio::time::sleep(std::time::Duration::from_millis(fastrand::u64(..100))).await;
        let result = JobResult::new(Redacted::by_shape(Return::from(Value::from(true))), 0).into();
        let sent = encode(&FromMinion::Finished { jid: offer.jid, result })?;
        if let FromMinion::Finished { jid, result } = decode(&sent)? {
            link::hear(master, &link, jid, JobNews::Finished(result.into())).await;
        }
    }
}
