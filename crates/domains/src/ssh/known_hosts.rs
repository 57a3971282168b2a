//! Reading and editing a `known_hosts` file, and asking a host for its keys.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_host::{Command, View};
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};
use ring::hmac;

use super::key::{FingerprintHash, decode, key_type};
use super::key_file::{KeyFile, KeyReader};

/// One line.
#[derive(Clone, Debug)]
pub struct HostKey {
    /// Names with commas between them, or one hashed name.
    hosts: String,
    pub enc: String,
    pub key: String,
}

impl HostKey {
    /// Lines for certificate authorities and revoked keys are no host's key.
    fn parse(line: &str) -> Option<HostKey> {
        let mut words = line.trim_start_matches('\u{feff}').split_whitespace().map(str::to_owned);
        let entry = HostKey { hosts: words.next()?, enc: words.next()?, key: words.next()? };
        (!entry.hosts.starts_with(['#', '@']) && decode(&entry.key).is_some()).then_some(entry)
    }

    fn is_for(&self, name: &str) -> bool {
        match self.hosts.strip_prefix("|1|").and_then(|hashed| decode(hashed.split_once('|')?.0)) {
            Some(salt) => hash_name(name, &salt) == self.hosts,
            None => self.hosts.split(',').any(|host| host.eq_ignore_ascii_case(name)),
        }
    }

    /// Salt's description of some entries, which is `None` for none.
    pub fn describe(entries: &[HostKey], digest: FingerprintHash) -> Value {
        let describe = |HostKey { hosts, enc, key }: &HostKey| {
            map! { "hostname" => hosts, "key" => key, "enc" => enc, "fingerprint" => digest.fingerprint(key) }
        };
        if entries.is_empty() { Value::Null } else { entries.iter().map(describe).collect() }
    }
}

fn hash_name(name: &str, salt: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
    let hash = hmac::sign(&key, name.to_lowercase().as_bytes());
    format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash))
}

/// How the file names a host.
pub fn entry_name(hostname: &str, port: Option<u16>) -> String {
    match port {
        None | Some(22) => hostname.to_owned(),
        Some(port) => format!("[{hostname}]:{port}"),
    }
}

/// Which key a host should have on record. With neither `key` nor `fingerprint`, whichever it presents.
pub struct WantedHostKey {
    pub hostname: String,
    pub port: Option<u16>,
    pub enc: Option<String>,
    pub key: Option<String>,
    pub fingerprint: Option<String>,
    pub digest: FingerprintHash,
    /// Whether the file gets the host's name as a hash.
    pub hash: bool,
    pub timeout: u32,
}

impl WantedHostKey {
    pub fn check(&self) -> CallResult<()> {
        let refusal = match (&self.key, &self.enc) {
            _ if self.hostname.is_empty() || self.hostname.contains(char::is_whitespace) => {
                "The host name is not valid."
            }
            (Some(_), None) => r#"Required argument "enc" if using "key" argument."#,
            (Some(key), _) if decode(key).is_none() => r#"The argument "key" is not a key in base64."#,
            _ => return Ok(()),
        };
        Err(CallError::failed(refusal))
    }

    pub fn entry_name(&self) -> String {
        entry_name(&self.hostname, self.port)
    }

    /// Salt describes a key that was given differently from those that it scanned.
    fn describe_new(&self, entries: &[HostKey]) -> Value {
        let Some(key) = &self.key else { return HostKey::describe(entries, self.digest) };
        let mut entry = map! { "hostname" => &self.hostname, "enc" => self.enc.clone(), "key" => key };
        if let Some(port) = self.port.filter(|port| *port != 22) {
            entry.insert("port", u32::from(port));
        }
        vec![entry].into()
    }

    /// Whether one of the entries has the key, or else the fingerprint. If neither is asked for, any entry will do.
    pub fn is_met_by(&self, entries: &[HostKey]) -> bool {
        entries.iter().any(|entry| match &self.key {
            Some(key) => *key == entry.key,
            None => self.fingerprint.as_ref().is_none_or(|print| self.digest.matches(&entry.key, print)),
        })
    }

    /// Asks the host for its keys.
    pub fn scan(&self, view: &View) -> CallResult<Vec<HostKey>> {
        let keyscan = Command::tool("ssh-keyscan")
            .args(self.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]))
            .args(self.enc.iter().flat_map(|enc| ["-t", enc]))
            .args(self.hash.then_some("-H"))
            .args(["-T", &self.timeout.to_string(), "--", &self.hostname])
            .timeout(Duration::from_secs(60 + 10 * u64::from(self.timeout)));
        Ok(view.query(&keyscan)?.stdout.lines().filter_map(HostKey::parse).collect())
    }

    /// A fingerprint vouches for one key, so the host's other keys are left out.
    pub fn scan_and_verify(&self, view: &View) -> CallResult<Vec<HostKey>> {
        let mut keys = self.scan(view)?;
        if keys.is_empty() {
            return Err(CallError::failed("Unable to receive remote host keys"));
        }
        keys.retain(|key| self.is_met_by(std::slice::from_ref(key)));
        if keys.is_empty() {
            return Err(CallError::failed(
                "Remote host public keys found but none of their fingerprints match the one you have provided",
            ));
        }
        Ok(keys)
    }

    fn given_key(&self, enc: &str, key: &str) -> CallResult<HostKey> {
        let mut hosts = self.entry_name();
        if self.hash {
            let salt = ring::rand::generate::<[u8; 20]>(&ring::rand::SystemRandom::new());
            let salt = salt.map_err(|_| CallError::failed("The kernel gave no random bytes"))?;
            hosts = hash_name(&hosts, &salt.expose());
        }
        Ok(HostKey { hosts, enc: key_type(enc)?.to_owned(), key: key.to_owned() })
    }

    /// Whether an entry is of the type that is asked for.
    /// Salt's short forms stand for a whole family here, as they do for `ssh-keyscan`.
    fn covers(&self, entry: &HostKey) -> bool {
        self.enc.as_deref().is_none_or(|enc| {
            key_type(enc).is_ok_and(|full| full == entry.enc) || (enc == "ecdsa" && entry.enc.starts_with(enc))
        })
    }
}

/// A user's file, or the machine's.
pub struct KnownHosts {
    pub file: KeyFile,
}

impl KnownHosts {
    /// `config`, or its default for a user or for the machine.
    pub fn config<'a>(user: Option<&str>, config: Option<&'a str>) -> &'a str {
        let default = if user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
        config.filter(|config| !config.is_empty()).unwrap_or(default)
    }

    pub fn read(reader: KeyReader<'_>, user: Option<&str>, config: Option<&str>) -> CallResult<KnownHosts> {
        let mut path = PathBuf::from(KnownHosts::config(user, config));
        let mut owner = None;
        if let Some(name) = user {
            let user = reader.user(name).ok_or_else(|| CallError::failed(format!("User {name} does not exist")))?;
            path = user.home.join(path);
            owner = Some(user);
        }
        if path.is_relative() {
            return Err(CallError::failed(r#"If not specifying a "user", specify an absolute "config"."#));
        }
        Ok(KnownHosts { file: KeyFile::read(reader, path, owner)? })
    }

    /// `name` is from [`entry_name`].
    pub fn entries(&self, name: &str) -> Vec<HostKey> {
        self.file.lines.iter().filter_map(|line| entry_for(line, name)).collect()
    }

    /// Records the key in memory, and gives the `old` and `new` entries unless nothing had to change.
    /// `scan` gives the host's own keys. It is called only if they are needed.
    pub fn set(
        &mut self,
        wanted: &WantedHostKey,
        scan: impl FnOnce() -> CallResult<Vec<HostKey>>,
    ) -> CallResult<Option<Map>> {
        wanted.check()?;
        let name = wanted.entry_name();
        let old = self.entries(&name);
        let names_one_key = wanted.key.is_some() || wanted.fingerprint.is_some();
        if names_one_key && wanted.is_met_by(&old) {
            return Ok(None);
        }
        let new = match (&wanted.enc, &wanted.key) {
            (Some(enc), Some(key)) => vec![wanted.given_key(enc, key)?],
            _ => scan()?,
        };
        let recorded: BTreeSet<_> = old.iter().filter(|entry| wanted.covers(entry)).map(|entry| &entry.key).collect();
        if recorded == new.iter().map(|entry| &entry.key).collect() {
            return Ok(None);
        }
        let lines = &mut self.file.lines;
        lines.retain(|line| !entry_for(line, &name).is_some_and(|entry| wanted.covers(&entry)));
        lines.extend(new.iter().map(|HostKey { hosts, enc, key }| format!("{hosts} {enc} {key}").into_bytes()));
        Ok(Some(map! { "old" => HostKey::describe(&old, wanted.digest), "new" => wanted.describe_new(&new) }))
    }

    /// Removes a host's keys in memory, and tells whether it had any.
    pub fn remove(&mut self, name: &str) -> bool {
        self.file.lines.extract_if(.., |line| entry_for(line, name).is_some()).count() > 0
    }
}

fn entry_for(line: &[u8], name: &str) -> Option<HostKey> {
    HostKey::parse(&String::from_utf8_lossy(line)).filter(|entry| entry.is_for(name))
}

#[cfg(test)]
mod tests {
    use natron_host::Host;
    use natron_model::FromArgument;

    use super::*;

    fn wanted() -> WantedHostKey {
        let hostname = "git".into();
        let digest = FingerprintHash::from_value("md5".into()).unwrap();
        WantedHostKey { hostname, port: None, enc: None, key: None, fingerprint: None, digest, hash: true, timeout: 1 }
    }

    fn read(host: &Host, path: &std::path::Path) -> KnownHosts {
        KnownHosts::read(KeyReader::Host(host), None, path.to_str()).unwrap()
    }

    fn record(host: &Host, path: &std::path::Path, wanted: &WantedHostKey) -> CallResult<Option<Map>> {
        let mut known = read(host, path);
        let changes = known.set(wanted, || wanted.scan_and_verify(host))?;
        known.file.write(host)?;
        Ok(changes)
    }

    #[test]
    fn a_fingerprint_admits_only_its_own_key() {
        let host = Host::new();
        let folder = tempfile::tempdir().unwrap();
        let keyscan = b"#!/bin/sh\necho 'git ssh-rsa AAAA'; echo 'git ssh-ed25519 BBBB'\n";
        host.write_file(folder.path().join("ssh-keyscan"), keyscan, natron_host::fs::Attributes::mode(0o700)).unwrap();
        host.set_env("PATH", folder.path().to_str());
        let path = folder.path().join("known_hosts");
        let set = |fingerprint| {
            let wanted = WantedHostKey { fingerprint: Some(fingerprint), ..wanted() };
            record(&host, &path, &wanted)
        };
        assert!(set("00:11".into()).unwrap_err().to_string().contains("none of their fingerprints match"));
        set(wanted().digest.fingerprint("BBBB")).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "git ssh-ed25519 BBBB\n");
    }

    #[test]
    fn a_hashed_entry_replaces_the_hosts_key_of_the_same_type() {
        let host = Host::new();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("known_hosts");
        let kept = "@revoked git ssh-ed25519 AAAA\ngit ssh-rsa BBBB\n[git]:2222 ssh-ed25519 CCCC\n";
        std::fs::write(&path, format!("Git,10.0.0.1 ssh-ed25519 DDDD\n{kept}")).unwrap();
        let wanted = WantedHostKey { enc: Some("ed25519".into()), key: Some("EEEE".into()), ..wanted() };
        assert!(record(&host, &path, &wanted).unwrap().is_some());
        assert!(record(&host, &path, &wanted).unwrap().is_none());
        assert!(std::fs::read_to_string(&path).unwrap().starts_with(&format!("{kept}|1|")));
        let keys: Vec<_> =
            read(&host, &path).entries(&entry_name("git", Some(22))).into_iter().map(|entry| entry.key).collect();
        assert_eq!(keys, ["BBBB", "EEEE"]);
    }
}
