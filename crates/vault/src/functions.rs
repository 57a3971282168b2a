//! `vault.*`. Unlike saltext-vault's, a function that could not do its work fails, and never returns `False`.

use std::sync::Arc;

use natron_model::{CallError, CallResult, FromArgument, Given, Keywords, Registry, Rest, Secrecy, arguments};
use natron_value::{Map, Value, map};

use crate::Caller;
use crate::client::Client;
use crate::error::{VaultError, VaultResult, if_present};
use crate::kv::{Secret, Versions, with_secret};
use crate::path::VaultPath;
use crate::pattern::{Pattern, Source, Subject};
use crate::server::Request;

/// A default that may be left out, and may be `None`.
struct Fallback(Option<Value>);

impl FromArgument for Fallback {
    const EXPECTS: &'static str = "any value";
    const OPTIONAL: bool = true;
    const TAKES_NULL: bool = true;

    fn from_value(value: Value) -> Result<Fallback, String> {
        Ok(Fallback(Some(value)))
    }

    fn from_given(given: Given) -> Result<Fallback, String> {
        if let Given::Value(value) = given { Fallback::from_value(value) } else { Ok(Fallback(None)) }
    }
}

impl Fallback {
    /// Stands in only for what Vault says is not there.
    fn or(self, result: VaultResult<Value>) -> CallResult<Value> {
        match (result, self.0) {
            (Err(VaultError::Absent { .. }), Some(default)) => Ok(default),
            (result, _) => Ok(result?),
        }
    }
}

arguments! {
    /// Returns a secret of Vault's key-value engine, or one of its values.
    #[nature(read_only, varies, returns_secret(Secrecy::Certain))]
    struct Read for "vault.read_secret" {
        /// The secret, with its mount, as in `secret/db/main`.
        path: String,
        /// The one value to return.
        key: Option<String>,
        /// Whether to return a versioned secret as `data` and `metadata`.
        metadata: bool = false,
        /// What to return if the secret or the key does not exist. Any other failure is an error all the same.
        default: Fallback,
        /// The version to read, in place of the latest.
        version: Option<u32>,
    }

    /// Returns the versions of a secret, and its other metadata.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct ReadMeta for "vault.read_secret_meta" {
        /// The secret, with its mount.
        path: String,
    }

    /// Lists the secrets and folders below a path, under `keys`.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct List for "vault.list_secrets" {
        /// The folder, with its mount.
        path: String,
        /// What to return if there is nothing below it.
        default: Fallback,
        /// Whether to return the list alone.
        keys_only: bool = false,
    }

    /// Replaces a secret with the given values.
    #[secret(values)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct Write for "vault.write_secret" {
        /// The secret, with its mount.
        path: String,
        /// Its values, by name.
        values: Keywords,
    }

    /// Replaces a secret with a mapping.
    #[secret(raw)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct WriteRaw for "vault.write_raw" {
        /// The secret, with its mount.
        path: String,
        /// Its values.
        raw: Map,
    }

    /// Merges values into a secret that exists. `None` removes one.
    #[secret(values)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct Patch for "vault.patch_secret" {
        /// The secret, with its mount.
        path: String,
        /// The values, by name.
        values: Keywords,
    }

    /// Like `vault.patch_secret`, with a mapping.
    #[secret(raw)]
    #[nature(varies, returns_secret(Secrecy::Possible))]
    struct PatchRaw for "vault.patch_raw" {
        /// The secret, with its mount.
        path: String,
        /// The values.
        raw: Map,
    }

    /// Deletes a secret. If it has versions, they can be restored.
    #[nature(varies)]
    struct Delete for "vault.delete_secret" {
        /// The secret, with its mount.
        path: String,
        /// The versions, in place of the latest.
        versions: Rest<u32>,
        /// Whether to delete every version.
        all_versions: bool = false,
    }

    /// Brings back deleted versions of a secret.
    #[nature(varies)]
    struct Restore for "vault.restore_secret" {
        /// The secret, with its mount.
        path: String,
        /// The versions, in place of the latest.
        versions: Rest<u32>,
        /// Whether to restore every deleted version.
        all_versions: bool = false,
    }

    /// Removes versions of a secret for good.
    #[nature(varies)]
    struct Destroy for "vault.destroy_secret" {
        /// The secret, with its mount.
        path: String,
        /// The versions, in place of the latest.
        versions: Rest<u32>,
        /// Whether to destroy every version.
        all_versions: bool = false,
    }

    /// Removes a secret for good, with all its versions and its metadata.
    #[nature(varies)]
    struct Wipe for "vault.wipe_secret" {
        /// The secret, with its mount.
        path: String,
    }

    /// Makes any request of Vault's API. Returns its answer, or `True` if there is none.
    #[secret(payload)]
    #[nature(varies, returns_secret(Secrecy::Certain))]
    struct Query for "vault.query" {
        /// The HTTP method, or `LIST`.
        method: String,
        /// The path after `/v1/`.
        endpoint: String,
        /// What to send as JSON.
        payload: Option<Map>,
    }

    /// Reads the secrets for the kind `vault` of `ext_pillar`, and gives those that exist.
    #[nature(read_only, varies, is_plumbing, returns_secret(Secrecy::Certain))]
    pub struct ExtPillar for "vault.ext_pillar" {
        pattern: String,
        pillar: Map,
    }
}

pub fn register<C: Caller + 'static>(registry: &mut Registry<Arc<C>>) {
    fn on<C: Caller>(
        caller: &Arc<C>,
        path: &str,
        work: impl FnOnce(&mut Secret) -> VaultResult<Value>,
    ) -> CallResult<Value> {
        Ok(with_secret(caller.as_ref(), path, work)?)
    }
    registry
        .add(|caller, args| read(caller.as_ref(), args))
        .add(|caller, args| list(caller.as_ref(), args))
        .add(|caller, args| query(caller.as_ref(), args))
        .add(|caller, ReadMeta { path }| on(caller, &path, |secret| secret.metadata().map(Value::from)))
        .add(|caller, Write { path, values }| on(caller, &path, |secret| secret.write(given(values))))
        .add(|caller, WriteRaw { path, raw }| on(caller, &path, |secret| secret.write(raw)))
        .add(|caller, Patch { path, values }| on(caller, &path, |secret| secret.patch(&given(values))))
        .add(|caller, PatchRaw { path, raw }| on(caller, &path, |secret| secret.patch(&raw)))
        .add(|caller, Wipe { path }| on(caller, &path, |secret| secret.wipe()))
        .add(|caller, Delete { path, versions, all_versions }| {
            on(caller, &path, |secret| secret.delete(chosen(versions, all_versions)))
        })
        .add(|caller, Restore { path, versions, all_versions }| {
            on(caller, &path, |secret| secret.restore(chosen(versions, all_versions)))
        })
        .add(|caller, Destroy { path, versions, all_versions }| {
            on(caller, &path, |secret| secret.destroy(chosen(versions, all_versions)))
        });
}

/// Leaves out the keywords that Salt's clients add to a call.
fn given(Keywords(mut values): Keywords) -> Map {
    values.retain(|key, _| !key.to_string().starts_with("__"));
    values
}

fn chosen(Rest(versions): Rest<u32>, all_versions: bool) -> Versions {
    match (all_versions, versions.is_empty()) {
        (true, _) => Versions::All,
        (false, true) => Versions::Latest,
        (false, false) => Versions::Listed(versions),
    }
}

fn read(caller: &dyn Caller, Read { path, key, metadata, default, version }: Read) -> CallResult<Value> {
    let data = with_secret(caller, &path, |secret| secret.read(version.unwrap_or(0), metadata && key.is_none()));
    let found = match (data, key) {
        (Ok(mut data), Some(key)) => match data.remove(&key) {
            Some(value) => Ok(value),
            None => return default.0.ok_or_else(|| CallError::Failed(format!("'{path}' in Vault has no key '{key}'"))),
        },
        (data, _) => data.map(Value::from),
    };
    default.or(found.inspect(|secret| caller.learn(secret)))
}

fn list(caller: &dyn Caller, List { path, default, keys_only }: List) -> CallResult<Value> {
    let keys = with_secret(caller, &path, |secret| secret.list());
    default.or(keys.map(|keys| if keys_only { keys } else { map! { "keys" => keys }.into() }))
}

fn query(caller: &dyn Caller, Query { method, endpoint, payload }: Query) -> CallResult<Value> {
    let (path, query) = endpoint.split_once('?').map_or((endpoint.as_str(), None), |(path, query)| (path, Some(query)));
    let mut request = Request::new(&method, VaultPath::parse(path).map_err(CallError::Arguments)?);
    request.query = query.map(str::to_owned);
    match payload {
        // Vault reads no body with these methods.
        Some(payload) if matches!(request.method.as_str(), "GET" | "LIST") => {
            let encode = |part: &Value| {
                percent_encoding::utf8_percent_encode(&part.to_string(), percent_encoding::NON_ALPHANUMERIC).to_string()
            };
            let pairs = payload.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value)));
            request.query = Some(request.query.take().into_iter().chain(pairs).collect::<Vec<_>>().join("&"));
        }
        payload => request.body = payload.map(Value::from),
    }
    let mut client = Client::connect(caller)?;
    client.keep_token();
    let answer = client.send(&request)?;
    caller.learn(&answer);
    Ok(if answer.is_null() { true.into() } else { answer })
}

pub fn ext_pillar(caller: &dyn Caller, ExtPillar { pattern, pillar }: ExtPillar) -> CallResult<Vec<Value>> {
    let minion = caller.config().get("id").map(Value::to_string).unwrap_or_default();
    let paths = paths_for(&pattern, &Subject { minion, pillar, ..Subject::default() }).map_err(CallError::Failed)?;
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut client = Client::connect(caller)?;
    let mut found = Vec::new();
    for path in paths {
        found.extend(if_present(Secret::at(&mut client, path)?.read(0, false))?.map(Value::from));
    }
    found.iter().for_each(|secret| caller.learn(secret));
    Ok(found)
}

/// An id is always one part of a path, or a piece of one. A value of pillar may be several parts.
pub(crate) fn paths_for(pattern: &str, subject: &Subject) -> Result<Vec<VaultPath>, String> {
    let pattern = Pattern::parse(pattern, &[Source::Minion, Source::Pillar])?;
    let is_fit = |source, value: &str| {
        value.split('/').all(|part| !part.is_empty()) && (source == Source::Pillar || !value.contains('/'))
    };
    let checked = |text: &String| {
        let path = VaultPath::parse(text)?;
        Ok(match pattern.fixed_start() {
            Some(start) => path.written_up_to(start),
            None => path,
        })
    };
    pattern.expand(subject, is_fit)?.iter().map(checked).collect()
}
