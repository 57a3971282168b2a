//! Reading the config's `vault`. No error quotes a value, since that may be a token.

use std::time::Duration;

use natron_model::{FromArgument, TimeSpan};
use natron_value::{Map, Value};

use crate::issue::Rules;
use crate::login::Login;
use crate::server::Server;

/// Where each key of the old, flat form belongs now.
const OLD_KEYS: [(&str, &[&str]); 8] = [
    ("url", &["server:url"]),
    ("namespace", &["server:namespace"]),
    ("verify", &["server:verify"]),
    ("role_name", &["issue:token:role_name"]),
    ("auth:ttl", &["issue:token:params:explicit_max_ttl", "issue_params:explicit_max_ttl"]),
    ("auth:uses", &["issue:token:params:num_uses", "issue_params:num_uses"]),
    ("auth:token_backend", &["cache:backend"]),
    ("auth:allow_minion_override", &["issue:allow_minion_override_params"]),
];

/// The keys of `vault` that others read. With `driver` and `patch`, it is an sdb profile too.
const SECTIONS: [&str; 10] =
    ["auth", "client", "driver", "issue", "issue_params", "keys", "metadata", "patch", "policies", "server"];

/// A mapping of the config, whose keys are taken one by one so that those left over can be refused.
pub struct Section {
    name: String,
    rest: Map,
}

impl Section {
    pub fn new(name: &str, data: Map) -> Section {
        Section { name: name.to_owned(), rest: data }
    }

    /// `vault` in its nested form. It is empty if the config has none.
    pub fn of(opts: &Map) -> Result<Section, String> {
        let mut vault = Section::new("vault", nested(opts)?);
        if vault.take::<String>("config_location")?.is_some_and(|place| place != "local" && place != "master") {
            return Err(vault.problem("config_location", "must be local or master"));
        }
        let mut cache = vault.section("cache")?;
        if cache.switch("expire_events")? == Some(true) {
            return Err(cache.problem("expire_events", "is not supported by Natron"));
        }
        // Nothing is cached that these could tune.
        let tuning =
            ["backend", "clear_attempt_revocation", "clear_on_unauthorized", "config", "kv_metadata", "secret"];
        cache.finish(&tuning)?;
        vault.finish(&SECTIONS)?;
        Ok(vault)
    }

    pub fn problem(&self, key: &str, reason: &str) -> String {
        format!("the config's '{}:{key}' {reason}", self.name)
    }

    /// `None` if the key is absent or null.
    pub fn take<T: FromArgument>(&mut self, key: &str) -> Result<Option<T>, String> {
        let value = self.rest.remove(key).filter(|value| !value.is_null());
        value.map(T::from_value).transpose().map_err(|_| self.problem(key, &format!("must be {}", T::EXPECTS)))
    }

    pub fn switch(&mut self, key: &str) -> Result<Option<bool>, String> {
        let value = self.take::<Value>(key)?;
        value.map(|value| value.as_bool().ok_or_else(|| self.problem(key, "must be True or False"))).transpose()
    }

    pub fn time(&mut self, key: &str) -> Result<Option<Duration>, String> {
        const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
        match self.take::<TimeSpan>(key)? {
            Some(TimeSpan(time)) if time > LONGEST => Err(self.problem(key, "is longer than a hundred years")),
            time => Ok(time.map(|time| time.0)),
        }
    }

    /// A time that `False` turns off, and that is `usual` if it is not set.
    pub fn time_or_off(&mut self, key: &str, usual: Duration) -> Result<Option<Duration>, String> {
        if self.rest.get(key) == Some(&Value::Bool(false)) {
            self.rest.remove(key);
            return Ok(None);
        }
        Ok(Some(self.time(key)?.unwrap_or(usual)))
    }

    pub fn section(&mut self, key: &str) -> Result<Section, String> {
        Ok(Section { name: format!("{}:{key}", self.name), rest: self.take(key)?.unwrap_or_default() })
    }

    /// The keys that have not been taken.
    pub fn rest(&self) -> &Map {
        &self.rest
    }

    /// Refuses any key that is left, but for those that are `known`.
    pub fn finish(&self, known: &[&str]) -> Result<(), String> {
        match self.rest.keys().map(Value::to_string).find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(self.problem(&key, "is not a setting")),
            None => Ok(()),
        }
    }
}

fn nested(opts: &Map) -> Result<Map, String> {
    let mut vault = match opts.get("vault") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Map(vault)) => vault.clone(),
        Some(other) => return Err(format!("the config's 'vault' must be a mapping, not {}", other.kind())),
    };
    if let Some(listed @ Value::List(_)) = vault.get("policies").cloned() {
        vault.remove("policies");
        put(&mut vault, "policies:assign", listed)?;
    }
    for (old, places) in OLD_KEYS {
        let value = match old.split_once(':') {
            Some((section, key)) => vault.get_mut(section).and_then(Value::as_map_mut).and_then(|it| it.remove(key)),
            None => vault.remove(old),
        };
        let Some(value) = value else { continue };
        places.iter().try_for_each(|place| put(&mut vault, place, value.clone()))?;
    }
    Ok(vault)
}

fn put(data: &mut Map, path: &str, value: Value) -> Result<(), String> {
    let Some((key, rest)) = path.split_once(':') else {
        data.insert(path, value);
        return Ok(());
    };
    let inner = data.get_or_insert_with(key, Value::default);
    if inner.is_null() {
        *inner = Map::new().into();
    }
    put(inner.as_map_mut().ok_or_else(|| format!("'{key}' in the config's 'vault' must be a mapping"))?, rest, value)
}

/// Finds what is wrong with a master's `vault`, without reaching the server or following an `sdb://` address.
pub fn check(opts: &Map) -> Result<(), String> {
    let mut vault = Section::of(opts)?;
    Login::read(vault.section("auth")?)?;
    if !vault.rest().get("server").is_some_and(crate::sdb::holds_address) {
        Server::read(vault.section("server")?, vault.section("client")?, opts)?;
    }
    Rules::of(opts).map(drop)
}

/// Whether a minion with this config logs in by itself. `is_local` says that it runs without a master.
pub fn has_own_login(opts: &Map, is_local: bool) -> bool {
    match opts.get("vault").and_then(|vault| vault.get("config_location")).and_then(Value::as_str) {
        Some(place) => place == "local",
        None => {
            is_local || opts.get_str("file_client") == Some("local") || opts.get_str("master_type") == Some("disable")
        }
    }
}

/// What a minion would like its tokens to be like. The master decides whether that counts.
pub fn issue_params(opts: &Map) -> Result<Map, String> {
    Ok(Section::of(opts)?.section("issue_params")?.rest)
}

/// A config that is fit for those who must not log in as its owner, nor unseal the server.
pub fn without_credentials(mut opts: Map) -> Map {
    if let Some(vault) = opts.get_mut("vault").and_then(Value::as_map_mut) {
        vault.remove("auth");
        vault.remove("keys");
    }
    opts
}
