//! A user, and what they may start.

use std::sync::Arc;

use natron_config::{AccessConfig, BackEnd, Grant, Rule, Subject, is_name_barred, is_name_match};
use natron_jobs::Order;
use natron_model::target::Target;
use natron_model::{Call, MinionId, Nature, glob};
use natron_value::Value;

use super::identity::Identity;
use super::{Refusal, Rights};
use crate::ledger::Recipients;
use crate::{Master, mine, submission};

/// The runners that tell nothing of minions, or that check their user's rights to each minion.
/// Any other needs `.*` on all minions, so that a new runner is safe before anybody has thought about it.
const RUNNERS_WITHIN_RIGHTS: &str = "
    cache.grains doc.runner event.send fileserver.* fleet.check fleet.status git_pillar.update history.changes
    history.drift jobs.active jobs.cancel jobs.list_job jobs.list_jobs jobs.lookup_jid jobs.print_job jobs.undo
    manage.alived manage.down manage.not_present manage.present manage.status manage.up manage.versions
    manage.allowed manage.joined manage.list_state manage.reaped manage.list_not_state manage.not_alived
    manage.not_allowed manage.not_joined manage.not_reaped
    match.compound_matches pillar.show_pillar salt.execute saltutil.sync_* state.event state.orch state.orchestrate
    state.sls test.*
";

/// Somebody whose name has been proved.
#[derive(Clone)]
pub struct User {
    name: Arc<str>,
    /// `None` for the master's own user, who needs none.
    rules: Option<Arc<[Arc<Rule>]>>,
    is_blacklisted: bool,
    /// Set for a minion that calls through `peer` or `peer_run`.
    minion: Option<MinionId>,
    /// Set for a user of `external_auth`.
    pub(super) identity: Option<Arc<Identity>>,
    /// See [`User::for_roster`].
    pub(super) knows_all_minions: bool,
}

/// The two kinds of function that run on the master.
#[derive(Clone, Copy)]
pub enum MasterFunction {
    Runner,
    Wheel,
}

impl User {
    /// A part of the master, such as the reactor.
    pub fn internal(name: &str) -> User {
        User {
            name: name.into(),
            rules: None,
            is_blacklisted: false,
            minion: None,
            identity: None,
            knows_all_minions: false,
        }
    }

    /// Root or the master's user. The blacklist only keeps them from starting jobs.
    pub(super) fn operator(config: &AccessConfig, name: &str) -> User {
        let is_blacklisted = config.blacklist.users.iter().any(|pattern| is_name_barred(pattern, name));
        User { is_blacklisted, ..User::internal(name) }
    }

    pub(super) fn with_grants<'a>(
        config: &AccessConfig,
        name: &str,
        grants: impl IntoIterator<Item = &'a Grant>,
    ) -> Result<User, Refusal> {
        let rules = grants.into_iter().flat_map(|grant| grant.rules.iter().cloned()).collect();
        let user = User { rules: Some(rules), ..User::operator(config, name) };
        user.check_blacklist().map(|()| user)
    }

    pub(super) fn logged_in(config: &AccessConfig, back_end: &BackEnd, identity: Identity) -> Result<User, Refusal> {
        let user = User::with_grants(config, &identity.full_name(back_end), identity.grants(config, back_end))?;
        let is_blacklisted = identity.is_blacklisted(config, back_end);
        let user = User { is_blacklisted, identity: Some(identity.into()), ..user };
        user.check_blacklist().map(|()| user)
    }

    /// A minion with its rules of `peer` or of `peer_run`. `setting` is the name of that list.
    pub fn peer(config: &AccessConfig, minion: &MinionId, setting: &str, grants: &[Grant]) -> Result<User, Refusal> {
        let own: Vec<_> = grants.iter().filter(|grant| is_name_match(&grant.holder, minion.as_str())).collect();
        if own.is_empty() {
            return Err(Refusal::Denied(format!("the master's `{setting}` has no entry for {minion}")));
        }
        let user = User::with_grants(config, &format!("minion:{minion}"), own)?;
        Ok(User { minion: Some(minion.clone()), ..user })
    }

    /// The same user, with another one's rules for minions too.
    pub fn with_further(self, other: Option<User>) -> User {
        let for_minions = other.iter().flat_map(User::rules).filter(|rule| !matches!(rule.subject, Subject::Master(_)));
        let rules = self.rules().chain(for_minions).cloned().collect();
        User { rules: Some(rules), ..self }
    }

    /// Tells a function that asks for it which minion is calling. Nobody else can claim to be one.
    pub fn identify_in(&self, call: &mut Call) {
        if call.is_compound() {
            let mut parts = call.parts().into_owned();
            parts.iter_mut().for_each(|part| self.identify_in(part));
            *call = Call::compound(&parts);
            return;
        }
        if !self.is_masters_own() {
            call.kwargs.remove(Nature::PEER_KEYWORD);
        }
        if let Some(minion) = self.minion.as_ref().filter(|_| natron_catalogue::nature(&call.function).learns_peer) {
            call.kwargs.insert(Nature::PEER_KEYWORD, minion);
        }
    }

    /// The name in the history, by which jobs are owned. It has the back end for PAM and LDAP, as in `ldap:ann`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name without its back end.
    pub fn login_name(&self) -> &str {
        self.identity.as_ref().map_or(self.name(), |identity| &identity.name)
    }

    pub fn is_masters_own(&self) -> bool {
        self.rules.is_none()
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.iter().flat_map(|rules| rules.iter())
    }

    /// The rules as the config has them.
    pub fn written_rules(&self) -> Vec<Value> {
        self.rules().map(|rule| rule.written.clone()).collect()
    }

    fn has_on_all_minions(&self, is_enough: impl Fn(&Rule) -> bool) -> bool {
        self.is_masters_own() || self.rules().any(|rule| matches!(rule.subject, Subject::AllMinions) && is_enough(rule))
    }

    /// Whether they may run anything on any minion.
    pub fn is_unlimited(&self) -> bool {
        self.has_on_all_minions(Rule::allows_anything)
    }

    /// The same user for `key.*` and `manage.*`, once the function is allowed. As in Salt, an account whose rules
    /// name no minions has these for the whole fleet.
    pub fn for_roster(&self) -> User {
        let knows_all_minions = self.rules().all(|rule| matches!(rule.subject, Subject::Master(_)));
        User { knows_all_minions, ..self.clone() }
    }

    pub fn may_read_all_pillar(&self) -> bool {
        let call = Call::new("pillar.items");
        self.has_on_all_minions(|rule| rule.allows(&call.function, &call))
    }

    /// `what` continues the sentence "NAME may not …".
    pub fn refusal(&self, what: impl std::fmt::Display) -> Refusal {
        let reason = format!("{} may not {what}", self.name);
        tracing::warn!("refused: {}", reason.chars().take(300).flat_map(char::escape_debug).collect::<String>());
        Refusal::Denied(reason)
    }

    fn check_blacklist(&self) -> Result<(), Refusal> {
        if self.is_blacklisted { Err(self.refusal("run anything (`publisher_acl_blacklist`)")) } else { Ok(()) }
    }

    /// The minions of a job, if it may start. These, and no others, must get it.
    pub async fn authorise_job(&self, master: &Arc<Master>, order: &Order) -> anyhow::Result<Recipients> {
        self.check_blacklist()?;
        let check = order.rollout.health_check.as_ref().map(|sls| Call::new("state.apply").arg(sls));
        let undo = order.rollout.undoes_on_failure.then(|| Call::new("state.undo"));
        for call in check.iter().chain(&undo) {
            self.authorise_on(master, &order.target, call).await?;
        }
        self.authorise_on(master, &order.target, &order.call).await
    }

    async fn authorise_on(&self, master: &Arc<Master>, target: &Target, call: &Call) -> anyhow::Result<Recipients> {
        call.function.split(',').try_for_each(|function| self.check_function(master, function))?;
        self.select(master, target, Some(call)).await
    }

    /// For an execution function on the master's own machine, from which all minions can be reached.
    pub fn authorise_on_master(&self, master: &Master, call: &Call) -> Result<(), Refusal> {
        let function = &call.function;
        self.check_blacklist()?;
        self.check_function(master, function)?;
        if self.is_unlimited() { Ok(()) } else { Err(self.refusal(format_args!("run {function} on the master"))) }
    }

    fn check_function(&self, master: &Master, function: &str) -> Result<(), Refusal> {
        if master.config.access.blacklist.modules.iter().any(|pattern| is_name_barred(pattern, function)) {
            return Err(self.refusal(format_args!("run {function} (`publisher_acl_blacklist`)")));
        }
        Ok(())
    }

    /// Resolves a target, if one rule allows `call` on all of its minions, or one for each part of a compound
    /// command. Without a call, any rule for each will do.
    ///
    /// A refusal names no minion, and an id without a key is treated like any other, so it tells nothing of the fleet.
    pub async fn select(
        &self,
        master: &Arc<Master>,
        target: &Target,
        call: Option<&Call>,
    ) -> anyhow::Result<Recipients> {
        if self.is_masters_own() {
            return submission::select(master, target).await;
        }
        let refuse = || match call {
            Some(call) => self.refusal(format_args!("make this call of {} on '{}'", call.function, target.expression)),
            None => self.refusal(format_args!("see '{}': no rule covers all of it", target.expression)),
        };
        let parts = call.map(Call::parts);
        let is_wanted =
            |rule: &Rule| parts.as_ref().is_none_or(|parts| parts.iter().any(|it| rule.allows(&it.function, it)));
        let rights = Rights::resolve(master, self, is_wanted).await?;
        if rights.is_empty() {
            return Err(refuse().into());
        }
        if !self.may_read_all_pillar() && mine::without_pillar_patterns(target.clone()).is_err() {
            return Err(self.refusal("target pillar by a pattern, which could spell out a secret").into());
        }
        let selection = submission::select(master, target).await?;
        let mut minions = selection.matched.iter().chain(selection.excluded.iter().map(|exclusion| &exclusion.minion));
        let is_allowed = match call {
            Some(call) => rights.may_run(call, minions),
            None => minions.all(|minion| rights.reaches(minion)),
        };
        if is_allowed { Ok(selection) } else { Err(refuse().into()) }
    }

    pub(crate) fn may_call(&self, kind: MasterFunction, call: &Call) -> bool {
        let (module, function) = call.function.split_once('.').unwrap_or_default();
        self.is_masters_own()
            || self.rules().any(|rule| match &rule.subject {
                Subject::Master(name) if name.trim_end_matches('s') == kind.name() => rule.allows(&call.function, call),
                Subject::Master(name) if name == module => rule.allows(function, call),
                _ => false,
            })
    }

    /// Whether the function may start. It has yet to check the minions that it concerns.
    pub fn authorise_call(&self, kind: MasterFunction, call: &Call) -> Result<(), Refusal> {
        let function = &call.function;
        if !self.may_call(kind, call) {
            return Err(self.refusal(format_args!("make this call of the {} function {function}", kind.name())));
        }
        if !self.reaches_far_enough(kind, function) {
            return Err(self.refusal(format_args!("run {function}, which needs the rule '.*' on all minions")));
        }
        Ok(())
    }

    /// Whether [`User::authorise_call`] would pass. It logs no refusal, so it is for deciding what to offer.
    pub fn could_call(&self, kind: MasterFunction, call: &Call) -> bool {
        self.may_call(kind, call) && self.reaches_far_enough(kind, &call.function)
    }

    fn reaches_far_enough(&self, kind: MasterFunction, function: &str) -> bool {
        matches!(kind, MasterFunction::Wheel)
            || RUNNERS_WITHIN_RIGHTS.split_whitespace().any(|pattern| glob::matches(pattern, function))
            || self.is_unlimited()
    }

    /// Reactions trust Salt's own tags to come from the master, or from the minion that they name.
    pub fn authorise_event(&self, tag: &str) -> Result<(), Refusal> {
        if matches!(tag.split('/').next(), Some("salt" | "natron")) && !self.is_unlimited() {
            return Err(self.refusal("send events under salt/ or natron/"));
        }
        Ok(())
    }

    /// For what Salt allows to anybody who can log in. An account without any rule stands for somebody who has left.
    pub fn authorise_any(&self, what: &str) -> Result<(), Refusal> {
        let has_rule = self.is_masters_own() || self.rules().next().is_some();
        if has_rule { Ok(()) } else { Err(self.refusal(format_args!("{what}, which needs at least one rule"))) }
    }

    /// The figures name no minion, job or user, so this needs no right to any minion.
    pub fn authorise_metrics(&self) -> Result<(), Refusal> {
        let may_read = self.may_call(MasterFunction::Runner, &Call::new("metrics.read"));
        if may_read { Ok(()) } else { Err(self.refusal("read metrics, which needs the rule '@metrics'")) }
    }

    /// For reading. It fails for one without a rule for any minion, to whom the fleet would only seem empty.
    pub async fn rights(&self, master: &Arc<Master>) -> anyhow::Result<Rights> {
        let rights = Rights::resolve(master, self, |_| true).await?;
        if rights.is_empty() {
            return Err(self.refusal("see any minion: that needs a rule for it, such as 'test.ping'").into());
        }
        Ok(rights)
    }
}

impl MasterFunction {
    pub fn name(self) -> &'static str {
        match self {
            MasterFunction::Runner => "runner",
            MasterFunction::Wheel => "wheel",
        }
    }
}
