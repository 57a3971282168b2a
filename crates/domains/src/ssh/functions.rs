//! The `ssh.*` functions.

use std::path::PathBuf;

use natron_engine::Context;
use natron_host::HostError;
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use super::authorized_keys::{AuthorizedKey, AuthorizedKeys, KeyStatus};
use super::key::FingerprintHash;
use super::key_file::KeyReader;
use super::known_hosts::{HostKey, KnownHosts, WantedHostKey, entry_name};
use crate::accounts::all_user_names;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(auth_keys).add(set_auth_key).add(rm_auth_key).add(host_keys);
    registry.add(get_known_host_entries).add(recv_known_host_entries).add(set_known_host).add(rm_known_host);
}

arguments! {
    /// Returns a user's authorized keys, or those of several users by name.
    #[nature(read_only)]
    struct AuthKeys for "ssh.auth_keys" {
        /// A user, or a list. By default every user.
        user: Option<Value>,
        /// The file, relative to the home. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
        /// The hash for fingerprints.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }

    /// Authorizes a key. Returns `new`, `replace` or `no change`.
    struct SetAuthKey for "ssh.set_auth_key" {
        /// The user.
        user: String,
        /// The key, in base64.
        key: String,
        /// Its type.
        enc: String = "ssh-rsa",
        /// Its comment.
        comment: String = "",
        /// Its options, such as `no-pty`.
        options: OneOrMany<String>,
        /// The file, relative to the home. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
        /// Has no effect: keys are compared whole.
        _fingerprint_hash_type: Option<String>,
    }

    /// Withdraws a key. Returns `Key removed` or `Key not present`.
    struct RmAuthKey for "ssh.rm_auth_key" {
        /// The user.
        user: String,
        /// The key, in base64.
        key: String,
        /// The file, relative to the home. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
        /// Has no effect: keys are compared whole.
        _fingerprint_hash_type: Option<String>,
    }

    /// Returns this machine's host keys, by names such as `rsa` and `rsa.pub`.
    #[nature(read_only)]
    struct HostKeys for "ssh.host_keys" {
        /// The folder that holds them.
        keydir: PathBuf = "/etc/ssh",
        /// Whether to include the private keys.
        private: bool = true,
        /// Whether to include certificates.
        certs: bool = true,
    }

    /// Returns a host's entries in a `known_hosts` file, or `None`.
    #[nature(read_only)]
    struct GetKnownHostEntries for "ssh.get_known_host_entries" {
        /// Whose file to read, or `None` for the machine's.
        user: Option<String>,
        /// The host.
        hostname: String,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// The host's port, if it is not 22.
        port: Option<u16>,
        /// The hash for fingerprints.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }

    /// Asks a host for its keys. Returns `None` if it gives none.
    #[nature(read_only)]
    struct RecvKnownHostEntries for "ssh.recv_known_host_entries" {
        /// The host.
        hostname: String,
        /// The type of key. By default all.
        enc: Option<String>,
        /// The host's port, if it is not 22.
        port: Option<u16>,
        /// Whether to hash the host's name.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the host.
        timeout: u32 = 5,
        /// The hash for fingerprints.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }

    /// Records a host's key. With neither `key` nor `fingerprint`, it trusts what the host presents.
    struct SetKnownHost for "ssh.set_known_host" {
        /// Whose file to change. By default the machine's.
        user: Option<String>,
        /// The host.
        hostname: String,
        /// The fingerprint of the key to fetch from the host.
        fingerprint: Option<String>,
        /// The key, in base64.
        key: Option<String>,
        /// The host's port, if it is not 22.
        port: Option<u16>,
        /// The type of key.
        enc: Option<String>,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// Whether to hash the host's name.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the host.
        timeout: u32 = 5,
        /// The hash for fingerprints.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }

    /// Removes a host's keys from a `known_hosts` file.
    struct RmKnownHost for "ssh.rm_known_host" {
        /// Whose file to change. By default the machine's.
        user: Option<String>,
        /// The host.
        hostname: String,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// The host's port, if it is not 22.
        port: Option<u16>,
    }
}

fn auth_keys(Context { host, .. }: &Context, args: AuthKeys) -> CallResult<Map> {
    let describe = |key: &AuthorizedKey| {
        map! {
            "enc" => &key.enc,
            "comment" => &key.comment,
            "options" => key.options.split(',').filter(|option| !option.is_empty()).collect::<Value>(),
            "fingerprint" => args.fingerprint_hash_type.fingerprint(&key.key),
        }
    };
    let keys_of = |user: &str| -> CallResult<Map> {
        let file = AuthorizedKeys::read(KeyReader::Host(host), user, &args.config)?;
        Ok(file.iter().flat_map(AuthorizedKeys::keys).map(|key| (&key.key, describe(key))).collect())
    };
    let users = match &args.user {
        None => all_user_names(host)?,
        Some(Value::List(users)) => users.iter().map(Value::to_string).collect(),
        Some(user) => return keys_of(&user.to_string()),
    };
    let mut by_user = users.iter().map(|user| Ok((user, keys_of(user)?))).collect::<CallResult<Map>>()?;
    by_user.retain(|_, keys| keys.is_truthy());
    Ok(by_user)
}

fn set_auth_key(Context { host, .. }: &Context, args: SetAuthKey) -> CallResult<&'static str> {
    let key = AuthorizedKey::new(&args.key, &args.enc, &args.comment, &args.options.0)?;
    if !key.is_valid() {
        return Err(CallError::failed("Invalid public key"));
    }
    let keys = AuthorizedKeys::read(KeyReader::Host(host), &args.user, &args.config)?;
    let mut keys = keys.ok_or(HostError::NoSuchUser(args.user))?;
    let answer = match keys.set(&key) {
        KeyStatus::Exists => return Ok("no change"),
        KeyStatus::Add => "new",
        KeyStatus::Update => "replace",
    };
    keys.file.write(host)?;
    Ok(answer)
}

fn rm_auth_key(Context { host, .. }: &Context, args: RmAuthKey) -> CallResult<&'static str> {
    let key = AuthorizedKey::new(&args.key, "ssh-rsa", "", &[])?.key;
    let keys = AuthorizedKeys::read(KeyReader::Host(host), &args.user, &args.config)?;
    let Some(keys) = keys.filter(|keys| keys.has(&key)) else { return Ok("Key not present") };
    keys.remove([key.as_str()]).file.write(host)?;
    Ok("Key removed")
}

fn host_keys(Context { host, .. }: &Context, args: HostKeys) -> CallResult<Map> {
    let mut keys = Map::new();
    for file in host.list_dir(&args.keydir)? {
        let parts = file.to_str().and_then(|name| name.strip_prefix("ssh_host_")?.rsplit_once("_key"));
        let Some((kind, suffix)) = parts else { continue };
        let is_wanted = match suffix {
            "" => args.private,
            "-cert.pub" => args.certs,
            other => other == ".pub",
        };
        if is_wanted {
            let text = host.read_text(args.keydir.join(&file))?.unwrap_or_default();
            keys.insert(format!("{kind}{suffix}"), text.trim());
        }
    }
    Ok(keys)
}

fn get_known_host_entries(Context { host, .. }: &Context, args: GetKnownHostEntries) -> CallResult<Value> {
    let known = KnownHosts::read(KeyReader::Host(host), args.user.as_deref(), args.config.as_deref())?;
    let entries = known.entries(&entry_name(&args.hostname, args.port));
    Ok(HostKey::describe(&entries, args.fingerprint_hash_type))
}

fn recv_known_host_entries(context: &Context, args: RecvKnownHostEntries) -> CallResult<Value> {
    let wanted = WantedHostKey {
        hostname: args.hostname,
        port: args.port,
        enc: args.enc,
        key: None,
        fingerprint: None,
        digest: args.fingerprint_hash_type,
        hash: args.hash_known_hosts,
        timeout: args.timeout,
    };
    Ok(HostKey::describe(&wanted.scan(&context.host)?, wanted.digest))
}

fn set_known_host(Context { host, .. }: &Context, args: SetKnownHost) -> CallResult<Map> {
    let wanted = WantedHostKey {
        hostname: args.hostname,
        port: args.port,
        enc: args.enc,
        key: args.key,
        fingerprint: args.fingerprint,
        digest: args.fingerprint_hash_type,
        hash: args.hash_known_hosts,
        timeout: args.timeout,
    };
    let mut known = KnownHosts::read(KeyReader::Host(host), args.user.as_deref(), args.config.as_deref())?;
    let Some(changes) = known.set(&wanted, || wanted.scan_and_verify(host))? else {
        let keys: Value = known.entries(&wanted.entry_name()).into_iter().map(|entry| entry.key).collect();
        return Ok(map! { "status" => "exists", "keys" => keys });
    };
    known.file.write(host)?;
    let mut answer = map! { "status" => "updated" };
    answer.update(&changes);
    Ok(answer)
}

fn rm_known_host(Context { host, .. }: &Context, args: RmKnownHost) -> CallResult<Map> {
    let mut known = KnownHosts::read(KeyReader::Host(host), args.user.as_deref(), args.config.as_deref())?;
    if known.remove(&entry_name(&args.hostname, args.port)) {
        known.file.write(host)?;
    }
    let comment = format!("{} has no key for {}", known.file.path.display(), args.hostname);
    Ok(map! { "status" => "removed", "comment" => comment })
}
