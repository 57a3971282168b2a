//! Recording what minions answer to their templates' host-bound calls.

use natron_bus::minion::Report;
use natron_model::{Answer, Secrets};
use natron_store::{Answered, Write};
use natron_value::Map;

use crate::Master;
use crate::ledger::Link;

/// Stores the answers that hold no secret. `pillar` is that of the run which asked.
pub async fn remember(master: &Master, link: &Link, report: &Report, pillar: &Map, answers: Vec<Answer>) {
    if answers.is_empty() {
        return;
    }
    let mut secrets = Secrets::new(&report.secret_keys(&master.config.common.secret_keys));
    [pillar, &report.opts, &report.grains].into_iter().for_each(|data| secrets.learn(data));
    let decrypted = answers.iter().filter(|answer| answer.call.function == "gpg.render");
    decrypted.flat_map(|answer| &answer.result).flat_map(|all| all.one_or_many()).for_each(|it| secrets.add_value(it));
    let sort = move |answer| match natron_review::is_storable(&answer, &secrets) {
        true => Answered::Openly(answer),
        false => Answered::Secretly(answer.call),
    };
    let Ok(calls) = tokio::task::spawn_blocking(|| answers.into_iter().map(sort).collect()).await else { return };
    let Link { minion, key, .. } = link.clone();
    let record = move |ledger: &mut crate::ledger::Ledger, batch: &mut crate::ledger::Batch| {
        // The key may have been deleted while the compile ran.
        if ledger.keys.is_accepted(&minion, key) {
            batch.write(Write::Answers(minion, calls));
        }
    };
    master.ledger.tell(record).await;
}
