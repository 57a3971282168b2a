//! Keeping a forged grain from bringing a minion any new secret.
//!
//! The first grains that come with an accepted key are *approved*. Later ones are believed for everything but secrets:
//! a pillar that holds any is compiled for the approved grains too, and fails if that gives fewer. `orders` finds the
//! changes that the master itself asks for, which approve themselves once the minion has made them.

mod compiled;
mod orders;
mod record;
mod targets;

use natron_bus::minion::MinionReport;
use natron_model::{Diagnostic, Diagnostics, MinionId, PillarRequest};
use natron_secrets::Secrets;
use natron_value::{Map, Value};

use crate::Master;
use crate::pinned::Pinned;
use crate::render::PillarCompiler;

pub use self::compiled::Compilation;
pub use self::orders::orders_of_call;
pub use self::record::{approve, approved_grains, stored, write};
pub use self::targets::exclude_unapproved;

/// Finding the grain to blame takes a compile for each one that has changed.
const MOST_SUSPECTS: usize = 32;

pub enum PillarError {
    /// The text around the error may be another minion's secret.
    Failed(Diagnostics),
    /// The refusal holds no secret, so the minion may see it.
    Unapproved(Diagnostic),
}

impl PillarError {
    pub fn into_diagnostics(self) -> Diagnostics {
        match self {
            PillarError::Failed(errors) => errors,
            PillarError::Unapproved(refusal) => refusal.into(),
        }
    }
}

impl From<Diagnostics> for PillarError {
    fn from(errors: Diagnostics) -> PillarError {
        PillarError::Failed(errors)
    }
}

/// The pillar for a minion's own report, unless that holds secrets which its approved grains would not give it.
pub async fn pillar(
    master: &Master,
    pinned: &Pinned,
    minion: &MinionId,
    report: &MinionReport,
    request: PillarRequest,
) -> Result<Map, PillarError> {
    pillar_from(master, &mut PillarCompiler::new(master, pinned, report, request).await?, minion, report).await
}

pub async fn pillar_from(
    master: &Master,
    compiler: &mut PillarCompiler<'_>,
    minion: &MinionId,
    report: &MinionReport,
) -> Result<Map, PillarError> {
    compiler.use_policies_of(minion, &report.grains).await;
    let pillar = compiler.compile(&report.grains).await?;
    if master.config.trusts_grains || !has_secrets(master, &pillar) {
        return Ok(pillar);
    }
    let unknown = |error| Diagnostics::from(Diagnostic::new(format!("cannot read the approved grains: {error:#}")));
    let approved = approved_grains(master, minion, &report.grains).await.map_err(unknown)?.grains;
    let mut suspects = changed_grains(&approved, &report.grains);
    if suspects.is_empty() {
        return Ok(pillar);
    }
    // A pillar that does not compile for the approved grains vouches for nothing.
    let allowed = secrets_in(master, &compiler.compile(&approved).await.unwrap_or_default());
    if allowed.holds_all_of(&secrets_in(master, &pillar)) {
        return Ok(pillar);
    }

    // A grain is cleared if the pillar has new secrets without its change, too.
    let mut grains = report.grains.clone();
    for suspect in suspects.clone().into_iter().take(MOST_SUSPECTS) {
        let mut without = grains.clone();
        match approved.get(&suspect) {
            Some(value) => without.insert(&suspect, value),
            None => without.remove(&suspect),
        };
        if suspects.len() > 1
            && compiler.compile(&without).await.is_ok_and(|other| !allowed.holds_all_of(&secrets_in(master, &other)))
        {
            grains = without;
            suspects.retain(|name| *name != suspect);
        }
    }
    Err(PillarError::Unapproved(Diagnostic::new(refusal(master, minion, &suspects, "give it new secrets in pillar"))))
}

pub fn has_secrets(master: &Master, data: &Map) -> bool {
    !secrets_in(master, data).is_empty()
}

/// By the master's `secret_keys` alone, since a minion can say what it likes of its own.
fn secrets_in(master: &Master, data: &Map) -> Secrets {
    let mut secrets = Secrets::new(&master.config.common.secret_keys);
    secrets.learn(data);
    secrets
}

/// `effect` continues the sentence "… that would".
fn refusal(master: &Master, minion: &MinionId, grains: &[Value], effect: &str) -> String {
    const MOST_NAMED: usize = 10;
    const LONGEST_NAME: usize = 80;
    let quote = |name: &Value| format!("'{}'", name.to_string().escape_debug().take(LONGEST_NAME).collect::<String>());
    let names: Vec<_> = grains.iter().take(MOST_NAMED).map(quote).collect();
    let noun = if names.len() == 1 { "grain" } else { "grains" };
    let command = match master.config.is_for_ssh {
        true => format!("natron-ssh {minion} pillar.approve"),
        false => format!("natron-run pillar.approve {minion}"),
    };
    format!(
        "{minion} has changed its {noun} {}, and that would {effect}. \
         If the change is right, run: {command}",
        names.join(", ")
    )
}

/// The top-level grains that differ, or that only one side has.
pub fn changed_grains(approved: &Map, claimed: &Map) -> Vec<Value> {
    let added_or_changed = claimed.iter().filter(|(name, value)| approved.get(*name) != Some(*value));
    let removed = approved.keys().filter(|name| !claimed.contains_key(*name));
    let names = added_or_changed.map(|(name, _)| name).chain(removed);
    // Every start of the minion changes this one.
    let is_process_id = |name: &Value| name.as_str() == Some("pid") && matches!(claimed.get(name), Some(Value::Int(_)));
    names.filter(|name| !is_process_id(name)).cloned().collect()
}
