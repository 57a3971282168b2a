//! One secret of the key-value engine, in either of its versions.

use natron_value::{Map, Value, map};

use crate::Caller;
use crate::client::Client;
use crate::error::{VaultError, VaultResult, if_present};
use crate::login::not_absent;
use crate::path::VaultPath;
use crate::server::{Request, dig};

/// How often a change starts over because somebody else has changed the secret first.
const MOST_ATTEMPTS: usize = 10;

pub struct Secret<'c, 'a> {
    client: &'c mut Client<'a>,
    path: VaultPath,
    /// Set for version 2, which keeps old versions and has its own paths.
    versioned_mount: Option<String>,
}

/// Which versions of a secret to act on.
pub enum Versions {
    Latest,
    All,
    Listed(Vec<u32>),
}

impl<'c, 'a> Secret<'c, 'a> {
    /// Asks Vault which engine has the path.
    pub fn at(client: &'c mut Client<'a>, path: VaultPath) -> VaultResult<Secret<'c, 'a>> {
        let answer = match client.send_uncounted(&Request::new("GET", path.below("sys/internal/ui/mounts"))) {
            Err(VaultError::Denied { reason, .. }) => {
                return Err(VaultError::Denied { path: path.to_string(), reason });
            }
            other => other.map_err(not_absent)?,
        };
        let text = |keys: &[&str]| dig(&answer, keys).map(Value::to_string);
        let mount = text(&["data", "path"]).ok_or_else(|| format!("Vault does not say which engine has '{path}'"))?;
        let is_versioned = text(&["data", "options", "version"]).as_deref() == Some("2");
        Ok(Secret { client, path, versioned_mount: is_versioned.then_some(mount) })
    }

    fn request(&self, method: &str, action: &str) -> VaultResult<Request> {
        let Some(mount) = &self.versioned_mount else { return Ok(Request::new(method, self.path.clone())) };
        let path = self.path.for_action(mount, action);
        Ok(Request::new(method, path.ok_or_else(|| format!("'{}' is not within '{mount}'", self.path))?))
    }

    fn require_versions(&self) -> VaultResult<()> {
        let lack = || format!("'{}' has no versions, since its engine is not version 2 of kv", self.path).into();
        self.versioned_mount.as_ref().map(drop).ok_or_else(lack)
    }

    /// The mapping under `keys` in the answer to a request.
    fn fetch(&mut self, request: &Request, keys: &[&str]) -> VaultResult<Map> {
        let answer = self.client.send(request)?;
        let found = dig(&answer, keys).and_then(Value::as_map).cloned();
        Ok(found.ok_or_else(|| format!("Vault's answer for '{}' holds no data", self.path))?)
    }

    /// With `with_metadata`, a versioned secret comes as `data` and `metadata`. Version 0 is the latest.
    pub fn read(&mut self, version: u32, with_metadata: bool) -> VaultResult<Map> {
        let mut request = self.request("GET", "data")?;
        if version != 0 {
            self.require_versions()?;
            request.query = Some(format!("version={version}"));
        }
        let is_inner = self.versioned_mount.is_some() && !with_metadata;
        self.fetch(&request, if is_inner { &["data", "data"] } else { &["data"] })
    }

    pub fn metadata(&mut self) -> VaultResult<Map> {
        self.require_versions()?;
        self.fetch(&self.request("GET", "metadata")?, &["data"])
    }

    pub fn list(&mut self) -> VaultResult<Value> {
        // Proxies may not know the method LIST.
        let request = Request { query: Some("list=true".to_owned()), ..self.request("GET", "metadata")? };
        Ok(self.fetch(&request, &["data"])?.remove("keys").unwrap_or_default())
    }

    /// Gives what Vault says of the new version, or else `True`.
    pub fn write(&mut self, data: Map) -> VaultResult<Value> {
        self.write_over(data, None)
    }

    fn write_over(&mut self, data: Map, version: Option<i64>) -> VaultResult<Value> {
        let body = match (&self.versioned_mount, version) {
            (None, _) => data,
            (Some(_), None) => map! { "data" => data },
            (Some(_), Some(version)) => map! { "data" => data, "options" => map! { "cas" => version } },
        };
        self.change(self.request("POST", "data")?.with_body(body))
    }

    fn change(&mut self, request: Request) -> VaultResult<Value> {
        Ok(dig(&self.client.send(&request)?, &["data"]).cloned().unwrap_or(Value::Bool(true)))
    }

    /// Merges `changes` into a secret that exists. Null removes a key.
    pub fn patch(&mut self, changes: &Map) -> VaultResult<Value> {
        if self.versioned_mount.is_some() {
            match self.change(self.request("PATCH", "data")?.with_body(map! { "data" => changes.clone() })) {
                // Policies and servers from before `patch` allow reading and writing.
                Err(VaultError::Denied { .. } | VaultError::Status { status: 405, .. }) => {}
                done => return done,
            }
        }
        let written = self.update(|current| current.map(|data| patched(data, changes)))?;
        written.ok_or_else(|| VaultError::Absent { path: self.path.to_string(), deleted_version: None })
    }

    /// Writes what `edit` makes of the secret, unless that is `None`. With versions, nobody's change is lost.
    pub fn update(&mut self, mut edit: impl FnMut(Option<Map>) -> Option<Map>) -> VaultResult<Option<Value>> {
        let (mut current, mut version) = self.current()?;
        for _ in 0..MOST_ATTEMPTS {
            let Some(data) = edit(current) else { return Ok(None) };
            let refusal = match self.write_over(data, version) {
                Err(refusal @ VaultError::Status { status: 400, .. }) => refusal,
                done => return done.map(Some),
            };
            let earlier = version;
            (current, version) = self.current()?;
            if version == earlier {
                return Err(refusal);
            }
        }
        Err(format!("'{}' was changed by others {MOST_ATTEMPTS} times in a row", self.path).into())
    }

    /// The data, and the version that the next one would replace.
    fn current(&mut self) -> VaultResult<(Option<Map>, Option<i64>)> {
        match self.read(0, true) {
            Ok(data) if self.versioned_mount.is_none() => Ok((Some(data), None)),
            Ok(both) => {
                let version = both.get("metadata").and_then(|metadata| metadata.get("version")?.as_int());
                Ok((both.get("data").and_then(Value::as_map).cloned(), version))
            }
            Err(VaultError::Absent { deleted_version, .. }) => Ok((None, Some(deleted_version.unwrap_or(0)))),
            Err(error) => Err(error),
        }
    }

    pub fn delete(&mut self, versions: Versions) -> VaultResult<Value> {
        match versions {
            Versions::Latest => self.change(self.request("DELETE", "data")?),
            Versions::All if self.versioned_mount.is_none() => self.wipe(),
            versions => self.act_on("delete", versions).map(|_| true.into()),
        }
    }

    pub fn destroy(&mut self, versions: Versions) -> VaultResult<Value> {
        match versions {
            Versions::Latest | Versions::All if self.versioned_mount.is_none() => self.wipe(),
            versions => self.act_on("destroy", versions).map(|_| true.into()),
        }
    }

    pub fn restore(&mut self, versions: Versions) -> VaultResult<Value> {
        if !self.act_on("undelete", versions)? {
            return Err(format!("'{}' has no deleted version to restore", self.path).into());
        }
        Ok(true.into())
    }

    pub fn wipe(&mut self) -> VaultResult<Value> {
        self.change(self.request("DELETE", "metadata")?)
    }

    /// Tells whether there was any version to act on.
    fn act_on(&mut self, action: &str, versions: Versions) -> VaultResult<bool> {
        self.require_versions()?;
        let numbers = match versions {
            Versions::Listed(numbers) => numbers,
            Versions::Latest | Versions::All => {
                let metadata = if_present(self.metadata())?.unwrap_or_default();
                let latest = metadata.get("current_version").map(Value::to_string);
                let is_set = |facts: &Value, key: &str| facts.get(key).is_some_and(Value::is_truthy);
                let known = metadata.get("versions").and_then(Value::as_map).into_iter().flatten();
                known
                    .filter(|(number, _)| matches!(versions, Versions::All) || Some(number.to_string()) == latest)
                    .filter(|(_, facts)| !is_set(facts, "destroyed"))
                    .filter(|(_, facts)| action != "undelete" || is_set(facts, "deletion_time"))
                    .filter_map(|(number, _)| number.to_string().parse().ok())
                    .collect()
            }
        };
        if numbers.is_empty() {
            return Ok(false);
        }
        self.change(self.request("POST", action)?.with_body(map! { "versions" => numbers })).map(|_| true)
    }
}

/// Does `work` on the secret at `path`, with the caller's tokens.
pub fn with_secret<T>(
    caller: &dyn Caller,
    path: &str,
    work: impl FnOnce(&mut Secret) -> VaultResult<T>,
) -> VaultResult<T> {
    let path = VaultPath::parse(path)?;
    work(&mut Secret::at(&mut Client::connect(caller)?, path)?)
}

/// Applies a JSON merge patch.
fn patched(mut data: Map, changes: &Map) -> Map {
    for (key, change) in changes {
        match change {
            Value::Null => data.remove(key),
            Value::Map(inner) => {
                let current = data.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
                data.insert(key, patched(current, inner))
            }
            other => data.insert(key, other),
        };
    }
    data
}
