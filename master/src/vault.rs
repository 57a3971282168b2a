//! Tokens for Vault that have one minion's policies: for that minion's jobs, and for the compiles of its pillar.
//!
//! The master's own login stays in this process. Policies rest only on what the master knows itself: the authenticated
//! id, the approved grains, and a pillar that is compiled from those, without the minion's `pillar=` or `pillarenv`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use natron_bus::minion::{MinionReport, PeerReturn};
use natron_model::{Call, Jid, KeyState, MinionId, to_data};
use natron_secrets::Sensitive;
use natron_value::{Map, Value, map};
use natron_vault::{Entitlement, Grant, Rules, Source, Subject};
use tokio::sync::Semaphore;

use crate::access::{MasterFunction, User};
use crate::pinned::{PillarTrees, Pinned};
use crate::{Master, approval, ledger, render, withheld};

/// A slow Vault must not take up all threads that may block.
static TURNS: Semaphore = Semaphore::const_new(32);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(60);

/// The runner that older sites' `peer_run` names in place of [`Grant::RUNNER`].
const OLDER_RUNNER: &str = "vault.generate_token";

/// What a minion's tokens may do, or why it gets none. Nobody hears of that until a token is needed.
#[derive(Clone)]
pub struct Policies(Result<Arc<Issuer>, String>);

struct Issuer {
    opts: Map,
    ledger: ledger::Handle,
    /// The id, if a policy's name holds it.
    id_in_policy: Option<String>,
    entitlement: Entitlement,
}

impl Default for Policies {
    fn default() -> Policies {
        Policies(Err("Vault is not available in this kind of render".to_owned()))
    }
}

impl Policies {
    /// For a minion that says it has the grains `claimed`. Without `trees`, the pillar tree is read if it is needed.
    pub async fn of_minion(master: &Master, trees: Option<&PillarTrees>, id: &MinionId, claimed: &Map) -> Policies {
        let work = async |rules: Rules| {
            let needs_grains = rules.needs(Source::Grains) || rules.needs(Source::Pillar);
            let grains = if needs_grains && !master.config.trusts_grains {
                let approval = approval::approved_grains(master, id, claimed).await;
                approval.map_err(|error| format!("cannot read the approved grains: {error:#}"))?.grains
            } else {
                claimed.clone()
            };
            Issuer::new(master, trees, &rules, id.as_str(), grains).await
        };
        match rules_of(master) {
            Ok(rules) => Policies(work(rules).await),
            Err(reason) => Policies(Err(reason)),
        }
    }

    /// For grains that the master, or its operator, vouches for.
    pub async fn for_grains(master: &Master, trees: &PillarTrees, id: &str, grains: &Map) -> Policies {
        match rules_of(master) {
            Ok(rules) => Policies(Issuer::new(master, Some(trees), &rules, id, grains.clone()).await),
            Err(reason) => Policies(Err(reason)),
        }
    }

    pub async fn names(&self) -> Result<Vec<String>, String> {
        Ok(self.checked().await?.entitlement.policies.clone())
    }

    /// `wishes` are the minion's `issue_params`.
    pub async fn issue(&self, jid: Option<&Jid>, wishes: Map) -> Result<Grant, String> {
        let issuer = self.checked().await?;
        let turn = tokio::time::timeout(LONGEST_WAIT_FOR_TURN, TURNS.acquire()).await;
        let turn = turn.map_err(|_| "Vault is too slow for all the tokens that the master is asked for")?;
        let jid = jid.map(Jid::to_string);
        let issue = move || {
            let _turn = turn;
            natron_vault::issue(&issuer.opts, &issuer.entitlement, jid, wishes)
        };
        let issued = tokio::task::spawn_blocking(issue).await.map_err(|error| error.to_string())?;
        issued.map_err(|error| format!("the master cannot get a token for the minion: {error}"))
    }

    /// Vault folds the case of a policy's name, so `WEB1` would get the policy of `web1`.
    async fn checked(&self) -> Result<Arc<Issuer>, String> {
        let issuer = self.0.clone()?;
        let Some(id) = issuer.id_in_policy.clone() else { return Ok(issuer) };
        let has_namesake = issuer.ledger.read(move |ledger| {
            let mut accepted = ledger.keys.ids(KeyState::Accepted).map(MinionId::as_str);
            accepted.any(|other| other.eq_ignore_ascii_case(&id) && other != id)
        });
        if has_namesake.await.map_err(|error| error.to_string())? {
            return Err(
                "another minion's id differs from this one only in case, so in Vault they have one policy".into()
            );
        }
        Ok(issuer)
    }
}

fn rules_of(master: &Master) -> Result<Rules, String> {
    let opts = &master.config.common.opts;
    if !opts.get("vault").is_some_and(Value::is_truthy) {
        return Err("the master's config has no 'vault'".to_owned());
    }
    Rules::of(opts).map_err(|reason| format!("on the master, {reason}"))
}

impl Issuer {
    async fn new(
        master: &Master,
        trees: Option<&PillarTrees>,
        rules: &Rules,
        id: &str,
        mut grains: Map,
    ) -> Result<Arc<Issuer>, String> {
        grains.insert("id", id);
        let mut subject = Subject { minion: id.to_owned(), grains, ..Subject::default() };
        let issuer_for = |subject: &Subject| {
            Ok(Arc::new(Issuer {
                opts: master.config.common.opts.clone(),
                ledger: master.ledger.clone(),
                id_in_policy: rules.policies_use(Source::Minion).then(|| id.to_owned()),
                entitlement: rules.entitle(subject)?,
            }))
        };
        if rules.needs(Source::Pillar) {
            // The pillar that chooses the policies can itself have only those that need no pillar.
            let first = Policies(issuer_for(&subject));
            let report = MinionReport { grains: subject.grains.clone(), opts: map! { "id" => id } };
            let compile = async {
                let trees = match trees {
                    Some(trees) => trees.clone(),
                    None => Pinned::default().pillar(master).await?,
                };
                render::pillar_for_policies(master, trees, &report, first).await
            };
            subject.pillar = compile.await.map_err(|errors| {
                errors.0.iter().for_each(|error| tracing::error!("{id}: {:?}", withheld::without_source(error)));
                format!("the policies for Vault need pillar. {}", withheld::NOTICE)
            })?;
        }
        issuer_for(&subject)
    }
}

/// Answers a job's request for a token, which `peer_run` must allow.
pub async fn grant(master: &Master, id: &MinionId, grains: &Map, jid: &Jid, call: &Call) -> anyhow::Result<PeerReturn> {
    let access = &master.config.access;
    let may_call = |user: &User, runner: &str| user.may_call(MasterFunction::Runner, &Call::new(runner));
    let user = User::peer(access, id, "peer_run", &access.peer_run);
    if !user.is_ok_and(|user| may_call(&user, Grant::RUNNER) || may_call(&user, OLDER_RUNNER)) {
        bail!("{id} gets no token for Vault, since the master's `peer_run` does not allow it {}", Grant::RUNNER);
    }
    if rules_of(master).map_err(|reason| anyhow!(reason))?.blocks_minions {
        bail!("{id} gets no token for Vault, since the master has 'vault:issue:block_minion_requests'");
    }
    let wishes = call.kwargs.get("issue_params").and_then(Value::as_map).cloned().unwrap_or_default();
    let policies = Policies::of_minion(master, None, id, grains).await;
    let grant = policies.issue(Some(jid), wishes).await.map_err(|reason| anyhow!(reason))?;
    let secrets = Sensitive::new(grant.secret().map(str::to_owned).into_iter().collect());
    let data = to_data(&grant).map_err(|error| anyhow!("{error}"))?;
    Ok(PeerReturn { returned: Sensitive::new(data.into()), secrets })
}

/// Renews the master's own token while nothing else uses it.
pub async fn keep_token_alive(opts: Map) {
    const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
    const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
    const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);
    loop {
        let opts = opts.clone();
        let pause = match tokio::task::spawn_blocking(move || natron_vault::keep_token_alive(&opts)).await {
            Ok(Ok(Some(pause))) => pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            Ok(Ok(None)) | Err(_) => return,
            Ok(Err(error)) => {
                tracing::warn!("cannot keep the token for Vault alive: {error}");
                PAUSE_AFTER_FAILURE
            }
        };
        tokio::time::sleep(pause).await;
    }
}
