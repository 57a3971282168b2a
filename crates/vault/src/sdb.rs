//! `sdb://PROFILE/KEY` addresses, with the drivers `env`, `yaml` and `vault`.

use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Secrecy, arguments};
use natron_value::{Lists, Map, MergeStrategy, Value, map, yaml};
use ring::rand::SystemRandom;

use crate::client::Client;
use crate::error::{VaultError, VaultResult, if_present};
use crate::kv::{Secret, with_secret};
use crate::path::VaultPath;
use crate::{ByConfig, Caller};

const LONGEST_HASH: usize = 4096;

arguments! {
    /// Returns the value at `sdb://PROFILE/KEY`, or `None`. The profile is a mapping in the config or in pillar, with
    /// the `driver` `vault`, `env`, or `yaml` and a list of `files`.
    #[nature(read_only, varies, returns_secret(Secrecy::Certain))]
    pub struct Get for "sdb.get" {
        /// The address.
        uri: Value,
        /// Whether anything but an address with a known profile is an error. Otherwise it is returned as it is.
        strict: bool = false,
    }

    /// Sets the value at an address. A secret in Vault keeps its other keys, unless the profile has `patch: False`.
    #[secret(value)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    pub struct Set for "sdb.set" {
        /// The address.
        uri: Value,
        /// The value.
        value: Value,
    }

    /// Removes the value at an address, and tells whether there was one.
    #[nature(varies)]
    pub struct Delete for "sdb.delete" {
        /// The address.
        uri: Value,
    }

    /// Returns the value at an address. If there is none, it first stores a random one.
    #[nature(varies, returns_secret(Secrecy::Certain))]
    pub struct GetOrSetHash for "sdb.get_or_set_hash" {
        /// The address.
        uri: Value,
        /// How many characters a new value has.
        length: usize = 8,
        /// What they are drawn from.
        chars: String = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Env,
    Yaml,
    Vault,
}

/// An address with its profile.
pub struct Entry {
    pub driver: Driver,
    profile: Value,
    key: String,
}

impl Entry {
    /// The inner error says why `uri` is no address of a known profile.
    pub fn find(caller: &dyn Caller, uri: &Value) -> CallResult<Result<Entry, String>> {
        let Some(address) = uri.as_str().and_then(|uri| uri.strip_prefix("sdb://")) else {
            return Ok(Err(r#"SDB uri must start with "sdb://""#.to_owned()));
        };
        let Some((name, key)) = address.split_once('/').filter(|(_, key)| !key.is_empty()) else {
            return Ok(Err("SDB uri must have a profile name as a first part of the uri before the /".to_owned()));
        };
        caller.admit_address(&uri.to_string())?;
        let profile = match caller.config().remove(name).filter(Value::is_truthy) {
            Some(profile) => profile,
            None => caller.profile_in_pillar(name)?.unwrap_or_default(),
        };
        let lack = |what| CallError::NotAvailable(format!("sdb: Natron does not support {what}"));
        let driver = match profile.get("driver").map(Value::to_string).as_deref() {
            None => return Ok(Err(format!(r#"SDB profile "{name}" wasnt found in the minion configuration"#))),
            Some("env") => Driver::Env,
            Some("yaml") if profile.get("gpg").is_some_and(Value::is_truthy) => {
                return Err(lack("'gpg' in a profile".to_owned()));
            }
            Some("yaml") => Driver::Yaml,
            Some("vault") => Driver::Vault,
            Some(other) => return Err(lack(format!("the driver '{other}'"))),
        };
        Ok(Ok(Entry { driver, profile, key: key.to_owned() }))
    }

    /// For a change, which must not pass for done if the address means nothing.
    fn required(caller: &dyn Caller, uri: &Value) -> CallResult<Entry> {
        Entry::find(caller, uri)?.map_err(CallError::Arguments)
    }

    pub fn read(&self, caller: &dyn Caller) -> CallResult<Value> {
        let value = match self.driver {
            Driver::Env => caller.machine().env(&self.key).into(),
            Driver::Yaml => merged_files(&caller.machine(), &self.profile)?.lookup(&self.key, ":").cloned().into(),
            Driver::Vault => self.read_from_vault(caller)?,
        };
        caller.learn(&value);
        Ok(value)
    }

    /// The key's last part names a value of the secret before it. If there is no such secret, it may name a whole one.
    fn read_from_vault(&self, caller: &dyn Caller) -> VaultResult<Value> {
        let (path, name) = self.in_vault()?;
        let path = VaultPath::parse(path)?;
        let mut client = Client::connect(caller)?;
        let mut read = |path| if_present(Secret::at(&mut client, path)?.read(0, false));
        // A mount alone is no secret.
        let is_mount = !path.to_string().contains('/');
        let holder = if is_mount { None } else { read(path)? };
        Ok(match holder {
            Some(mut data) => data.remove(name).unwrap_or_default(),
            None if self.key.contains('?') => Value::Null,
            None => read(VaultPath::parse(&self.key)?)?.into(),
        })
    }

    /// The secret's path, and the value's name. A `?` can stand between them in place of the last slash.
    fn in_vault(&self) -> VaultResult<(&str, &str)> {
        let parts = self.key.rsplit_once('?').or_else(|| self.key.rsplit_once('/'));
        Ok(parts.ok_or_else(|| format!("'{}' must name a secret in Vault and a key in it", self.key))?)
    }

    fn variable(&self) -> CallResult<&str> {
        match self.driver {
            Driver::Env if !self.key.contains(['=', '\0']) => Ok(&self.key),
            Driver::Env => Err(CallError::arguments(format!("{:?} is no name for a variable", self.key))),
            _ => Err(CallError::failed("sdb: the driver 'yaml' can only read")),
        }
    }

    /// As in Salt, a variable that is set stays as it is, and the change ends with the job.
    fn set_variable(&self, host: &Host, value: &Value) -> CallResult<Value> {
        let name = self.variable()?;
        let text = host.env(name).unwrap_or_else(|| value.to_string());
        if text.contains('\0') {
            return Err(CallError::arguments("a variable cannot hold a null character"));
        }
        host.set_env(name, Some(&text));
        Ok(text.into())
    }
}

pub fn get(caller: &dyn Caller, Get { uri, strict }: Get) -> CallResult<Value> {
    match Entry::find(caller, &uri)? {
        Ok(entry) => entry.read(caller),
        Err(reason) if strict => Err(CallError::Arguments(reason)),
        Err(_) => Ok(uri),
    }
}

pub fn set(caller: &dyn Caller, Set { uri, value }: Set) -> CallResult<Value> {
    let entry = Entry::required(caller, &uri)?;
    if entry.driver != Driver::Vault {
        return entry.set_variable(&caller.machine(), &value).inspect(|value| caller.learn(value));
    }
    let (path, name) = entry.in_vault()?;
    let data = map! { name => value };
    let replaces_all = entry.profile.get("patch").is_some_and(|patch| !patch.is_null() && !patch.is_truthy());
    with_secret(caller, path, |secret| match replaces_all {
        true => secret.write(data).map(drop),
        false => match secret.patch(&data) {
            Err(VaultError::Absent { .. }) => secret.update(|current| Some(joined(current, &data))).map(drop),
            done => done.map(drop),
        },
    })?;
    Ok(true.into())
}

pub fn delete(caller: &dyn Caller, Delete { uri }: Delete) -> CallResult<bool> {
    let entry = Entry::required(caller, &uri)?;
    if entry.driver != Driver::Vault {
        let host = caller.machine();
        let was_set = host.env(entry.variable()?).is_some();
        host.set_env(entry.variable()?, None);
        return Ok(was_set);
    }
    let (path, name) = entry.in_vault()?;
    let without = |current: Option<Map>| current.and_then(|mut data| data.remove(name).map(|_| data));
    Ok(with_secret(caller, path, |secret| secret.update(without))?.is_some())
}

pub fn get_or_set_hash(caller: &dyn Caller, GetOrSetHash { uri, length, chars }: GetOrSetHash) -> CallResult<Value> {
    let entry = Entry::required(caller, &uri)?;
    let mut value = entry.read(caller)?;
    if !value.is_null() {
        return Ok(value);
    }
    let fresh = Value::from(random_text(length, &chars)?);
    if entry.driver == Driver::Vault {
        let (path, name) = entry.in_vault()?;
        // Minions that ask at the same moment must all end up with the first one's value.
        let add = |current: Option<Map>| {
            let stored = current.as_ref().and_then(|data| data.get(name)).filter(|value| !value.is_null()).cloned();
            value = stored.clone().unwrap_or_else(|| fresh.clone());
            stored.is_none().then(|| joined(current, &map! { name => &fresh }))
        };
        with_secret(caller, path, |secret| secret.update(add))?;
    } else {
        value = entry.set_variable(&caller.machine(), &fresh)?;
    }
    caller.learn(&value);
    Ok(value)
}

fn joined(current: Option<Map>, more: &Map) -> Map {
    let mut data = current.unwrap_or_default();
    data.update(more);
    data
}

fn random_text(length: usize, chars: &str) -> CallResult<String> {
    let chars: Vec<char> = chars.chars().collect();
    if chars.is_empty() || !(1..=LONGEST_HASH).contains(&length) {
        return Err(CallError::arguments(format!("'length' must be 1 to {LONGEST_HASH}, and 'chars' cannot be empty")));
    }
    let random = SystemRandom::new();
    let draw = |_| {
        let bytes =
            ring::rand::generate(&random).map_err(|_| CallError::failed("the system gives no random numbers"))?;
        // With 64 bits, the remainder favours no character measurably.
        Ok(chars[(u64::from_le_bytes(bytes.expose()) % chars.len() as u64) as usize])
    };
    (0..length).map(draw).collect()
}

/// As in Salt, a file that does not exist is passed over.
fn merged_files(view: &View, profile: &Value) -> CallResult<Map> {
    let merge_setting = |name| profile.get("merge").and_then(|merge| merge.get(name));
    let strategy = merge_setting("strategy").map_or("smart".to_owned(), Value::to_string);
    let strategy = MergeStrategy::for_renderer(&strategy, "yaml").map_err(CallError::failed)?;
    let lists = Lists::extend_if(merge_setting("merge_lists").is_some_and(Value::is_truthy));
    let mut merged = Map::new();
    for path in profile.get("files").map(Value::one_or_many).unwrap_or_default() {
        let Some(text) = view.read_text(path.to_string())? else { continue };
        // The parser's own words may quote a secret.
        let data =
            yaml::load(&text).map_err(|error| CallError::failed(format!("{path}:{}: this is not YAML", error.line)))?;
        if let Some(data) = data.as_map() {
            merged.merge_with(data, strategy, lists);
        }
    }
    Ok(merged)
}

pub fn holds_address(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with("sdb://"),
        Value::List(items) => items.iter().any(holds_address),
        Value::Map(map) => map.values().any(holds_address),
        _ => false,
    }
}

/// Calls `visit` for each text in `value` that begins like an address.
pub fn each_address(value: &mut Value, visit: &mut dyn FnMut(&mut Value) -> CallResult<()>) -> CallResult<()> {
    if !holds_address(value) {
        return Ok(());
    }
    match value {
        Value::List(items) => items.iter_mut().try_for_each(|item| each_address(item, visit)),
        Value::Map(map) => map.iter_mut().try_for_each(|(_, inner)| each_address(inner, visit)),
        address => visit(address),
    }
}

/// Follows the addresses within a config's `vault`. That is done anew for each call, so the token stays out of `opts`.
pub(crate) fn with_vault_resolved(host: &Host, mut opts: Map) -> CallResult<Map> {
    let profiles = opts.clone();
    let Some(vault) = opts.get_mut("vault") else { return Ok(opts) };
    each_address(vault, &mut |address| {
        let refusal = |reason: String| CallError::failed(format!("the config's 'vault' has {address}: {reason}"));
        let found = Entry::find(&ByConfig(&profiles), address).map_err(|error| refusal(error.to_string()))?;
        let entry = found.map_err(refusal)?;
        let value = match entry.driver {
            Driver::Env => host.env(&entry.key).into(),
            Driver::Yaml => entry.read(&ByConfig(&profiles))?,
            Driver::Vault => return Err(refusal("Vault cannot hold its own settings".to_owned())),
        };
        if value.is_null() {
            return Err(refusal("nothing is there".to_owned()));
        }
        *address = value;
        Ok(())
    })?;
    Ok(opts)
}
