//! Logging in with the config's own token or AppRole, and keeping that login valid.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use natron_host::View;
use natron_value::{Map, Value, map};
use parking_lot::Mutex;

use crate::error::{VaultError, VaultResult};
use crate::path::VaultPath;
use crate::server::{Request, Server, dig};
use crate::settings::Section;

/// The tokens of this process, by URL, namespace and method. None is ever written to disk.
static TOKENS: LazyLock<Mutex<HashMap<Account, Slot>>> = LazyLock::new(Mutex::default);

type Account = (String, Option<String>, Method);
type Slot = Arc<Mutex<Option<Token>>>;

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Method {
    Token(String),
    AppRole { mount: String, role_id: String, secret_id: Option<String> },
}

pub struct Login {
    method: Method,
    /// A token with less time left is renewed or replaced.
    minimum_ttl: Duration,
    /// What a renewal asks for, where zero leaves it to Vault. `None` forbids renewals.
    renew_increment: Option<Duration>,
}

#[derive(Clone)]
pub struct Token {
    pub text: String,
    /// `None` is without limit.
    pub uses_left: Option<u64>,
    since: Instant,
    /// `None` is for ever.
    lifetime: Option<Duration>,
    is_renewable: bool,
}

impl Token {
    /// From the answer to a login, a renewal or a request for a token.
    pub fn from_answer(answer: &Value) -> VaultResult<Token> {
        let text = dig(answer, &["auth", "client_token"]).and_then(Value::as_str);
        let text = text.ok_or_else(|| "Vault's answer holds no token".to_owned())?;
        Ok(Token::described(text, answer.get("auth"), "lease_duration"))
    }

    fn described(text: &str, facts: Option<&Value>, lifetime_key: &str) -> Token {
        let fact = |key: &str| facts.and_then(|facts| facts.get(key));
        let count =
            |key: &str| fact(key).and_then(Value::as_int).and_then(|it| u64::try_from(it).ok()).filter(|it| *it > 0);
        Token {
            text: text.to_owned(),
            uses_left: count("num_uses"),
            since: Instant::now(),
            lifetime: count(lifetime_key).map(Duration::from_secs),
            is_renewable: fact("renewable").is_some_and(Value::is_truthy),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.lifetime.map_or(Duration::MAX, |lifetime| lifetime.saturating_sub(self.since.elapsed()))
    }

    pub fn is_spent(&self) -> bool {
        self.uses_left == Some(0) || self.time_left().is_zero()
    }

    pub fn count_use(&mut self) {
        self.uses_left = self.uses_left.map(|left| left.saturating_sub(1));
    }
}

impl Login {
    pub fn read(mut auth: Section) -> Result<Login, String> {
        let required = |auth: &mut Section, key| {
            let text = auth.take::<String>(key)?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
            text.ok_or_else(|| auth.problem(key, "is not set"))
        };
        let method = match auth.take::<String>("method")?.as_deref() {
            None | Some("token") => Method::Token(required(&mut auth, "token")?),
            Some("approle") => Method::AppRole {
                mount: auth.take("approle_mount")?.unwrap_or("approle".to_owned()),
                role_id: required(&mut auth, "role_id")?,
                secret_id: auth.take::<String>("secret_id")?.map(|text| text.trim().to_owned()),
            },
            Some("wrapped_token") => {
                return Err(auth.problem("method", "is wrapped_token, which Natron does not support"));
            }
            Some(_) => return Err(auth.problem("method", "must be token or approle")),
        };
        let mut lifecycle = auth.section("token_lifecycle")?;
        let minimum_ttl = lifecycle.time_or_off("minimum_ttl", Duration::from_secs(10))?.unwrap_or_default();
        let renew_increment = lifecycle.time_or_off("renew_increment", Duration::ZERO)?;
        lifecycle.finish(&[])?;
        auth.finish(&["approle_mount", "approle_name", "role_id", "secret_id", "token"])?;
        Ok(Login { method, minimum_ttl, renew_increment })
    }

    fn slot(&self, server: &Server) -> Slot {
        TOKENS.lock().entry((server.url.clone(), server.namespace.clone(), self.method.clone())).or_default().clone()
    }

    /// A token for one request, which costs it a use if `counts` is set.
    pub fn token(&self, view: &View, server: &Server, counts: bool) -> VaultResult<Token> {
        let slot = self.slot(server);
        let busy = || "Vault has not answered an earlier login in time".to_owned();
        let mut held = slot.try_lock_for(server.timeout()).ok_or_else(busy)?;
        let mut token = match held.clone().filter(|token| !token.is_spent()) {
            Some(token) => self.refreshed(view, server, token)?,
            None => self.log_in(view, server)?,
        };
        if counts {
            token.count_use();
        }
        *held = Some(token.clone());
        Ok(token)
    }

    /// After a refusal: forgets a token that Vault no longer knows, and tells whether a new login could help.
    pub fn drop_if_revoked(&self, view: &View, server: &Server, token: &Token) -> bool {
        // A look-up would use up a token that has few uses.
        let may_be_revoked = matches!(self.method, Method::AppRole { .. })
            && (token.uses_left.is_some()
                || matches!(look_up(view, server, &token.text), Err(VaultError::Denied { .. })));
        if may_be_revoked {
            self.slot(server).lock().take_if(|held| held.text == token.text);
        }
        may_be_revoked
    }

    /// Renews a token once half of its time has passed, and replaces one that is about to end all the same.
    fn refreshed(&self, view: &View, server: &Server, mut token: Token) -> VaultResult<Token> {
        let due_at = token.lifetime.map_or(Duration::ZERO, |lifetime| lifetime / 2).max(self.minimum_ttl);
        let is_due = token.time_left() < due_at && token.is_renewable && token.uses_left.is_none();
        if let Some(increment) = self.renew_increment.filter(|_| is_due) {
            let body = if increment.is_zero() {
                Map::new()
            } else {
                map! { "increment" => seconds(increment) }
            };
            let answer = server.send(view, &Request::post("auth/token/renew-self", body)?, Some(&token.text));
            match answer.and_then(|answer| Token::from_answer(&answer)) {
                Ok(renewed) => token = Token { text: token.text, ..renewed },
                Err(error @ VaultError::Unreachable { .. }) => return Err(error),
                Err(error) => tracing::warn!("cannot renew the token for Vault: {error}"),
            }
        }
        // A role whose tokens are all shorter than the minimum must not cause a login for each request.
        let least = token.lifetime.map_or(Duration::ZERO, |lifetime| lifetime / 2).min(self.minimum_ttl);
        let has_reached_end = is_due && token.time_left() < self.minimum_ttl;
        match self.method {
            Method::AppRole { .. } if has_reached_end || token.time_left() < least => self.log_in(view, server),
            _ => Ok(token),
        }
    }

    fn log_in(&self, view: &View, server: &Server) -> VaultResult<Token> {
        match &self.method {
            Method::Token(text) => match look_up(view, server, text) {
                Ok(answer) => Ok(Token::described(text, answer.get("data"), "ttl")),
                // Its policies may only lack the right to look itself up. If it is invalid, the request will say so.
                Err(VaultError::Denied { .. }) => Ok(Token::described(text, None, "ttl")),
                Err(error) => Err(not_absent(error)),
            },
            Method::AppRole { mount, role_id, secret_id } => {
                let mut body = map! { "role_id" => role_id };
                if let Some(secret_id) = secret_id {
                    body.insert("secret_id", secret_id);
                }
                let answer = server.send(view, &Request::post(&format!("auth/{mount}/login"), body)?, None);
                Token::from_answer(&answer.map_err(not_absent)?)
            }
        }
    }
}

fn look_up(view: &View, server: &Server, token: &str) -> VaultResult<Value> {
    server.send(view, &Request::new("GET", VaultPath::parse("auth/token/lookup-self")?), Some(token))
}

/// For the steps before a secret is read, whose 404 must not pass for that of the secret.
pub fn not_absent(error: VaultError) -> VaultError {
    if matches!(error, VaultError::Absent { .. }) { VaultError::Other(error.to_string()) } else { error }
}

/// A time as Vault takes it.
pub fn seconds(time: Duration) -> String {
    format!("{}s", time.as_secs())
}
