//! The keys by which SSH recognises other hosts.

use std::cell::OnceCell;
use std::path::PathBuf;

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use crate::accounts::{NonBlank, find_user, user_exists};
use crate::ssh::actions::SaveKnownHost;
use crate::ssh::key::FingerprintHash;
use crate::ssh::key_file::KeyReader;
use crate::ssh::known_hosts::{HostKey, KnownHosts, WantedHostKey, entry_name};
use crate::ssh::resources::KnownHostResource;

arguments! {
    /// Records a host's key. With neither `key` nor `fingerprint`, every run trusts what the host presents.
    #[nature(strict_arguments)]
    pub struct Present for "ssh_known_hosts.present" {
        /// The host.
        name: String,
        /// Whose file to change. By default the machine's.
        user: NonBlank<String>,
        /// The fingerprint of the key to fetch from the host: hexadecimal with colons, or `SHA256:` and base64.
        fingerprint: NonBlank<String>,
        /// The key, in base64. It needs `enc`, and overrides `fingerprint`.
        key: NonBlank<String>,
        /// The host's port, if it is not 22.
        port: NonBlank<u16>,
        /// The type of key.
        enc: NonBlank<String>,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// Whether to hash the host's name.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the host.
        timeout: u32 = 5,
        /// The hash that `fingerprint` was made with.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }

    /// Removes a host's keys.
    #[nature(strict_arguments)]
    pub struct Absent for "ssh_known_hosts.absent" {
        /// The host.
        name: String,
        /// Whose file to change. By default the machine's.
        user: NonBlank<String>,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// The host's port, if it is not 22.
        port: NonBlank<u16>,
        /// The hash for the fingerprints in `changes`.
        fingerprint_hash_type: FingerprintHash = "sha256",
    }
}

/// The file that a state names.
struct FileChoice<'a> {
    user: Option<&'a str>,
    config: &'a str,
}

impl<'a> FileChoice<'a> {
    fn new(user: &'a NonBlank<String>, config: Option<&'a str>) -> FileChoice<'a> {
        let user = user.0.as_deref();
        FileChoice { user, config: KnownHosts::config(user, config) }
    }

    fn read(&self, state: Observer<'_>) -> CallResult<KnownHosts> {
        KnownHosts::read(KeyReader::State(state), self.user, Some(self.config))
    }

    /// While the user does not exist, `~user` stands for the home.
    fn resource(&self, state: Observer<'_>, host: String) -> KnownHostResource {
        let home = match self.user {
            Some(name) => find_user(state, name).map_or_else(|| format!("~{name}").into(), |user| user.home.clone()),
            None => PathBuf::new(),
        };
        KnownHostResource { path: home.join(self.config), host }
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let choice = FileChoice::new(&args.user, args.config.as_deref());
    let wanted = WantedHostKey {
        hostname: args.name,
        port: args.port.0,
        enc: args.enc.0,
        key: args.key.0.map(|key| key.trim().to_owned()),
        fingerprint: args.fingerprint.0,
        digest: args.fingerprint_hash_type,
        hash: args.hash_known_hosts,
        timeout: args.timeout,
    };
    wanted.check()?;
    // The host is asked at most once, however often a dry run decides.
    let scanned = OnceCell::new();
    let scan = || scanned.get_or_init(|| wanted.scan_and_verify(state.view)).clone();
    let proposal = state.propose(|state| propose_key(state, &choice, &wanted, scan));
    Ok(proposal.about(&choice.resource(state, wanted.entry_name())))
}

fn propose_key<'a>(
    state: Observer<'a>,
    choice: &FileChoice<'_>,
    wanted: &WantedHostKey,
    scan: impl FnOnce() -> CallResult<Vec<HostKey>>,
) -> CallResult<Proposal<'a>> {
    let name = &wanted.hostname;
    let config = choice.config;
    let mut known = choice.read(state)?;
    let entries = known.entries(&wanted.entry_name());
    let has_both = wanted.key.is_some() && wanted.fingerprint.is_some();
    let preview = if has_both {
        // Salt refuses this only in a dry run.
        Outcome::failed(r#"Specify either "key" or "fingerprint", not both."#)
    } else if entries.is_empty() {
        Outcome::pending(format!("Key for {name} is set to be added to {config}"), Map::new())
    } else if wanted.is_met_by(&entries) {
        Outcome::unchanged(format!("Host {name} is already in {config}"))
    } else {
        Outcome::pending(format!("Key for {name} is set to be updated in {config}"), Map::new())
    };

    let mut proposal = Proposal::previewed_as(preview);
    if has_both {
        proposal = proposal.warn("A real run records 'key' and does not check 'fingerprint'");
    }
    Ok(match known.set(wanted, scan) {
        Err(error) => proposal.blocked_by(Some(error.to_string())),
        Ok(None) => proposal.done(Outcome::unchanged(format!("{name} already exists in {config}"))),
        Ok(Some(changes)) => {
            let done = Outcome::changed(saved_comment(wanted, config, &changes), changes);
            let obstacle = known.file.obstacle();
            let save = SaveKnownHost { host: choice.resource(state, wanted.entry_name()), edited: known.file };
            proposal.then(save).done(done).blocked_by(obstacle)
        }
    })
}

fn saved_comment(wanted: &WantedHostKey, config: &str, changes: &Map) -> String {
    let name = &wanted.hostname;
    let new = |field| changes.lookup(&format!("new:0:{field}"), ":").cloned().unwrap_or_default();
    match (&wanted.key, &wanted.fingerprint, &wanted.enc) {
        (Some(key), ..) => format!("{name}'s key saved to {config} (key: {key})"),
        (_, Some(_), _) => format!("{name}'s key saved to {config} (fingerprint: {})", new("fingerprint")),
        (.., Some(enc)) => format!("{name}'s {enc} key saved to {config} (key: {})", new("key")),
        _ => format!("{name}'s key(s) saved to {config}"),
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let choice = FileChoice::new(&args.user, args.config.as_deref());
    let proposal = state.propose(|state| propose_removal(state, &choice, &args));
    Ok(proposal.about(&choice.resource(state, entry_name(&args.name, args.port.0))))
}

fn propose_removal<'a>(state: Observer<'a>, choice: &FileChoice<'_>, args: &Absent) -> CallResult<Proposal<'a>> {
    let nothing = Proposal::nothing("Host is already absent");
    if choice.user.is_some_and(|user| !user_exists(state, user)) {
        return Ok(nothing);
    }
    let name = &args.name;
    let config = choice.config;
    let host = choice.resource(state, entry_name(name, args.port.0));
    let mut known = choice.read(state)?;
    let old = HostKey::describe(&known.entries(&host.host), args.fingerprint_hash_type);
    if !known.remove(&host.host) {
        return Ok(nothing);
    }
    let changes = map! { "old" => old, "new" => Value::Null };
    let proposal = Proposal::pending(format!("Key for {name} is set to be removed from {config}"), Map::new());
    let done = Outcome::changed(format!("Key for {name} removed from {config}"), changes);
    Ok(proposal.then(SaveKnownHost { host, edited: known.file }).done(done))
}
