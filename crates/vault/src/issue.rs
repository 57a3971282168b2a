//! The master's side: which policies a minion has, and making a token with them.

use std::time::Duration;

use natron_model::{CallError, CallResult, OneOrMany};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use crate::ByConfig;
use crate::client::{Client, own_config};
use crate::error::VaultResult;
use crate::login::{not_absent, seconds};
use crate::pattern::{Pattern, Source, Subject};
use crate::server::{Request, dig};
use crate::settings::Section;

const USUAL_POLICIES: [&str; 2] = ["saltstack/minions", "saltstack/{minion}"];
const USUAL_METADATA: [(&str, &str); 3] =
    [("saltstack-jid", "{jid}"), ("saltstack-minion", "{minion}"), ("saltstack-user", "{user}")];
/// A token for one request needs no longer, and could otherwise be hoarded for a month.
const LIFETIME_OF_SINGLE_USE: Duration = Duration::from_secs(300);

/// What the master's config says about minions' tokens.
pub struct Rules {
    policies: Vec<Pattern>,
    metadata: Vec<(String, Pattern)>,
    role: Option<String>,
    params: Map,
    wrap: Option<Duration>,
    allows_overrides: bool,
    /// Whether tokens are only for the master's own compiles of pillar.
    pub blocks_minions: bool,
}

/// What one minion's tokens are made with.
pub struct Entitlement {
    pub policies: Vec<String>,
    /// For the metadata.
    subject: Subject,
}

/// A token for a minion, and the server that it is for. It has no `Debug`, so that it cannot be logged.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    pub(crate) server: Map,
    pub(crate) client: Map,
    /// Vault's answer to the request for the token.
    pub(crate) answer: Value,
    /// Zero is without limit.
    pub(crate) uses: u64,
}

impl Grant {
    /// The runner by whose name a minion asks for one, and that `peer_run` must allow.
    pub const RUNNER: &str = "vault.get_config";

    pub(crate) fn wrapping_token(&self) -> Option<&str> {
        dig(&self.answer, &["wrap_info", "token"])?.as_str()
    }

    /// The token, or the one that wraps it.
    pub fn secret(&self) -> Option<&str> {
        self.wrapping_token().or_else(|| dig(&self.answer, &["auth", "client_token"])?.as_str())
    }
}

impl Rules {
    pub fn of(opts: &Map) -> Result<Rules, String> {
        let mut vault = Section::of(opts)?;
        let mut issue = vault.section("issue")?;
        match issue.take::<String>("type")?.as_deref() {
            None | Some("token") => {}
            Some("approle") => {
                return Err(issue.problem("type", "is approle, but Natron issues only tokens to minions"));
            }
            Some(_) => return Err(issue.problem("type", "must be token")),
        }
        let mut token = issue.section("token")?;
        let rules = Rules {
            policies: read_policies(vault.section("policies")?)?,
            metadata: read_metadata(vault.section("metadata")?)?,
            role: token.take("role_name")?,
            params: read_params(token.section("params")?)?,
            wrap: issue.time_or_off("wrap", Duration::from_secs(30))?.filter(|time| !time.is_zero()),
            allows_overrides: issue.switch("allow_minion_override_params")?.unwrap_or(false),
            blocks_minions: issue.switch("block_minion_requests")?.unwrap_or(false),
        };
        token.finish(&[])?;
        issue.finish(&["approle"])?;
        Ok(rules)
    }

    /// Whether [`Rules::entitle`] reads this part of its subject.
    pub fn needs(&self, source: Source) -> bool {
        self.policies_use(source) || self.metadata.iter().any(|(_, pattern)| pattern.uses(source))
    }

    pub fn policies_use(&self, source: Source) -> bool {
        self.policies.iter().any(|pattern| pattern.uses(source))
    }

    pub fn entitle(&self, subject: &Subject) -> Result<Entitlement, String> {
        let refusal = |reason| format!("cannot name the policies of {} in Vault: {reason}", subject.minion);
        let mut policies = Vec::new();
        for pattern in &self.policies {
            let names = pattern.expand(subject, fits_policy).map_err(refusal)?;
            policies.extend(names.iter().map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()));
        }
        if policies.iter().any(|name| name == "root") {
            return Err(refusal("no minion may have the policy 'root'".to_owned()));
        }
        Ok(Entitlement { policies, subject: subject.clone() })
    }

    /// What Vault's audit log says of a token.
    fn metadata_for(&self, subject: &Subject) -> Result<Map, String> {
        let mut metadata = Map::new();
        for (key, pattern) in &self.metadata {
            let mut values = pattern.expand(subject, |_, _| true)?;
            values.sort();
            metadata.insert(key, values.join(","));
        }
        Ok(metadata)
    }
}

/// Vault trims a policy's name, folds its case and may split it at commas, so odd characters could make it another's.
fn fits_policy(source: Source, value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@:+".contains(c) || c == '/' && source == Source::Pillar;
    !value.is_empty() && value.chars().all(is_plain)
}

fn read_policies(mut policies: Section) -> Result<Vec<Pattern>, String> {
    let texts = policies.take::<OneOrMany<String>>("assign")?;
    let texts = texts.map_or_else(|| USUAL_POLICIES.map(str::to_owned).into(), |texts| texts.0);
    // Policies are worked out anew for each token.
    policies.finish(&["cache_time", "refresh_pillar"])?;
    let patterns = texts.iter().map(|text| Pattern::parse(text, &[Source::Minion, Source::Grains, Source::Pillar]));
    patterns.collect::<Result<_, _>>().map_err(|reason| policies.problem("assign", &format!("is wrong: {reason}")))
}

fn read_metadata(mut metadata: Section) -> Result<Vec<(String, Pattern)>, String> {
    let mut texts: Map = USUAL_METADATA.into_iter().collect();
    texts.update(metadata.section("secret")?.rest());
    metadata.finish(&["entity"])?;
    let read = |(key, text): (&Value, &Value)| {
        let pattern = Pattern::parse(&text.to_string(), &[Source::Minion, Source::Pillar, Source::Jid, Source::User]);
        Ok((key.to_string(), pattern.map_err(|reason| metadata.problem("secret", &format!("is wrong: {reason}")))?))
    };
    texts.iter().map(read).collect()
}

/// Only these may be chosen. Policies and the role are never among them.
fn read_params(mut params: Section) -> Result<Map, String> {
    let mut read = Map::new();
    for key in ["ttl", "period", "explicit_max_ttl"] {
        read.insert(key, params.time(key)?.map(seconds));
    }
    for key in ["no_default_policy", "renewable"] {
        read.insert(key, params.switch(key)?);
    }
    read.insert("num_uses", params.take::<u32>("num_uses")?);
    read.retain(|_, value| !value.is_null());
    params.finish(&[])?;
    Ok(read)
}

/// Makes a token with the master's login. `wishes` are the minion's `issue_params`.
pub fn issue(opts: &Map, entitlement: &Entitlement, jid: Option<String>, wishes: Map) -> CallResult<Grant> {
    // A token that is asked for without any policy gets all those of its maker.
    if entitlement.policies.is_empty() {
        return Err(CallError::failed("'vault:policies:assign' gives this minion no policy"));
    }
    let master = ByConfig(opts);
    let opts = own_config(&master)?;
    let rules = Rules::of(&opts).map_err(CallError::Failed)?;
    let request = token_request(&rules, entitlement, jid, wishes)?;
    let uses = request.body.as_ref().and_then(|body| body.get("num_uses")?.as_int()).map_or(0, i64::unsigned_abs);
    let answer = Client::connect(&master)?.send(&request).map_err(not_absent)?;
    let mut vault = Section::of(&opts).map_err(CallError::Failed)?;
    let mut content = |key| vault.section(key).map(|section| section.rest().clone()).map_err(CallError::Failed);
    Ok(Grant { server: content("server")?, client: content("client")?, answer, uses })
}

fn token_request(rules: &Rules, entitlement: &Entitlement, jid: Option<String>, wishes: Map) -> VaultResult<Request> {
    let mut body = map! { "num_uses" => 1 };
    body.update(&rules.params);
    if rules.allows_overrides {
        body.update(&read_params(Section::new("vault:issue_params", wishes))?);
    }
    let has_lifetime = ["ttl", "period", "explicit_max_ttl"].iter().any(|key| body.contains_key(*key));
    if !has_lifetime && body.get("num_uses") == Some(&Value::Int(1)) {
        body.insert("explicit_max_ttl", seconds(LIFETIME_OF_SINGLE_USE));
    }
    let metadata = rules.metadata_for(&Subject { jid, ..entitlement.subject.clone() })?;
    body.update(&map! { "policies" => entitlement.policies.clone(), "meta" => metadata });
    let path = rules.role.as_ref().map_or("auth/token/create".to_owned(), |role| format!("auth/token/create/{role}"));
    Ok(Request { wrap: rules.wrap, ..Request::post(&path, body)? })
}

/// Renews a master's configured token if that is due, since nothing could replace it. Gives the time until the next
/// look, or `None` if the config has no such token or it never ends.
pub fn keep_token_alive(opts: &Map) -> CallResult<Option<Duration>> {
    let auth = opts.get("vault").and_then(|vault| vault.get("auth"));
    let has_token = auth.is_some_and(|auth| {
        auth.get("token").is_some() && auth.get("method").is_none_or(|method| method.as_str() == Some("token"))
    });
    if !has_token {
        return Ok(None);
    }
    let time_left = Client::connect(&ByConfig(opts))?.own_token()?.map(|token| token.time_left());
    Ok(time_left.filter(|left| *left < Duration::MAX).map(|left| left / 4))
}
