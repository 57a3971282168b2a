//! Recording what minions answer to their templates' host-bound calls.

use natron_bus::minion::MinionReport;
use natron_model::Answer;
use natron_secrets::{Secrets, Trail};
use natron_store::{Answered, Write};
use natron_value::Map;

use crate::Master;
use crate::ledger::Link;

/// Stores the answers that hold no secret. `pillar` is that of the run which asked, and `trail` that of its
/// compile, unless that failed.
pub async fn remember(
    master: &Master,
    link: &Link,
    report: &MinionReport,
    pillar: &Map,
    mut answers: Vec<Answer>,
    trail: Option<Trail>,
) {
    if answers.is_empty() {
        return;
    }
    let mut secrets = Secrets::new(&report.secret_keys(&master.config.common.secret_keys));
    [pillar, &report.opts, &report.grains].into_iter().for_each(|data| secrets.learn(data));
    let sort = move || {
        let rules = secrets.without_texts();
        natron_review::mark_secret_answers(&mut answers, secrets, trail.as_ref());
        let redactor = rules.redactor();
        let sort_one = |answer: Answer| {
            let call = answer.call.clone();
            let open = (!answer.is_secret).then(|| redactor.check(answer)).flatten();
            open.map_or(Answered::Secretly(call), Answered::Openly)
        };
        answers.into_iter().map(sort_one).collect()
    };
    let Ok(calls) = tokio::task::spawn_blocking(sort).await else { return };
    let Link { minion, key, .. } = link.clone();
    let record = move |ledger: &mut crate::ledger::Ledger, batch: &mut crate::ledger::Batch| {
        // The key may have been deleted while the compile ran.
        if ledger.keys.is_accepted(&minion, key) {
            batch.write(Write::Answers(minion, calls));
        }
    };
    master.ledger.tell(record).await;
}
