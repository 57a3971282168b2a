//! Authorized keys and known hosts as resources. Each is named within its file.

use std::path::PathBuf;

use natron_engine::{Findable, Resource};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::authorized_keys::{AuthorizedKey, AuthorizedKeys};
use super::key::openssh_fingerprint;
use super::key_file::{KeyFile, KeyReader};
use super::known_hosts::{HostKey, KnownHosts};

pub struct AuthorizedKeyResource {
    pub path: PathBuf,
    /// In base64.
    pub key: String,
}

impl Resource for AuthorizedKeyResource {
    /// One for each line that has the key.
    type State = Vec<AuthorizedKey>;

    fn id(&self) -> ResourceId {
        ResourceId::new("authorized_key", openssh_fingerprint(&self.key)).within(self.path.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<AuthorizedKey>>> {
        let file = KeyFile::read(KeyReader::Host(view), self.path.clone(), None)?;
        let entries = AuthorizedKeys::of(file).entries(&self.key);
        Ok((!entries.is_empty()).then_some(entries))
    }

    /// Options can hold a command or a variable, and so a secret.
    fn describe(view: &View, entries: &Vec<AuthorizedKey>) -> Map {
        let describe = |entry: &AuthorizedKey| {
            let options = (!entry.options.is_empty()).then(|| view.fingerprint_text(&entry.options));
            map! { "type" => &entry.enc, "comment" => &entry.comment, "options" => options }
        };
        map! { "entries" => entries.iter().map(describe).collect::<Value>() }
    }
}

#[derive(Clone)]
pub struct KnownHostResource {
    pub path: PathBuf,
    /// As the file names it, with the port if that is not 22.
    pub host: String,
}

impl Resource for KnownHostResource {
    type State = Vec<HostKey>;

    fn id(&self) -> ResourceId {
        ResourceId::new("known_host", &self.host).within(self.path.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<HostKey>>> {
        let file = KeyFile::read(KeyReader::Host(view), self.path.clone(), None)?;
        let entries = KnownHosts { file }.entries(&self.host);
        Ok((!entries.is_empty()).then_some(entries))
    }

    fn describe(_: &View, entries: &Vec<HostKey>) -> Map {
        let describe =
            |entry: &HostKey| map! { "type" => &entry.enc, "fingerprint" => openssh_fingerprint(&entry.key) };
        map! { "keys" => entries.iter().map(describe).collect::<Value>() }
    }
}

impl Findable for KnownHostResource {
    const KIND: &'static str = "known_host";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<KnownHostResource> {
        Some(KnownHostResource { path: id.scope.as_ref()?.into(), host: id.name.clone() })
    }
}
