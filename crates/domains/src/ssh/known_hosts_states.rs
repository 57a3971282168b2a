//! The keys by which SSH recognises other hosts.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing};
use natron_model::arguments;
use natron_value::{Map, Value, map};

use super::functions::{Digest, HostKey, HostRequest, KnownHosts};
use crate::accounts::user_states::{Setting, expects_user};

pub fn register(library: &mut Library) {
    library.add(present).add(absent);
}

arguments! {
    /// Records a host's key. With neither `key` nor `fingerprint`, every run trusts what the host presents.
    #[nature(strict_arguments)]
    struct Present for "ssh_known_hosts.present" {
        /// The host.
        name: String,
        /// Whose file to change. By default the machine's.
        user: Setting<String>,
        /// The fingerprint of the key to fetch from the host: hexadecimal with colons, or `SHA256:` and base64.
        fingerprint: Setting<String>,
        /// The key, in base64. It needs `enc`, and overrides `fingerprint`.
        key: Setting<String>,
        /// The host's port, if it is not 22.
        port: Setting<u16>,
        /// The type of key.
        enc: Setting<String>,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// Whether to hash the host's name.
        hash_known_hosts: bool = true,
        /// Seconds to wait for the host.
        timeout: u32 = 5,
        /// The hash that `fingerprint` was made with.
        fingerprint_hash_type: Digest = "sha256",
    }

    /// Removes a host's keys.
    #[nature(strict_arguments)]
    struct Absent for "ssh_known_hosts.absent" {
        /// The host.
        name: String,
        /// Whose file to change. By default the machine's.
        user: Setting<String>,
        /// The file, if it is not the usual one.
        config: Option<String>,
        /// The host's port, if it is not 22.
        port: Setting<u16>,
        /// The hash for the fingerprints in `changes`.
        fingerprint_hash_type: Digest = "sha256",
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let (name, user) = (args.name, args.user.0.as_deref());
    let request = HostRequest {
        hostname: name.clone(),
        port: args.port.0,
        enc: args.enc.0,
        key: args.key.0.map(|key| key.trim().to_owned()),
        fingerprint: args.fingerprint.0,
        digest: args.fingerprint_hash_type,
        hash: args.hash_known_hosts,
        timeout: args.timeout,
    };
    request.check()?;
    let config = KnownHosts::config(user, args.config.as_deref()).to_owned();
    let adding = Outcome::pending(format!("Key for {name} is set to be added to {config}"), Map::new());
    if user.is_some_and(|user| state.view.user(user).is_none() && expects_user(state, user)) {
        return Ok(Plan::report(adding));
    }
    let file = KnownHosts::read(state.view, user, Some(&config))?;
    let has_both = request.key.is_some() && request.fingerprint.is_some();
    let preview = match file.entries(&name, request.port) {
        // Salt refuses this only in a dry run.
        _ if has_both => Outcome::failed(r#"Specify either "key" or "fingerprint", not both."#),
        entries if entries.is_empty() => adding,
        entries if request.is_met_by(&entries) => Outcome::unchanged(format!("Host {name} is already in {config}")),
        _ => Outcome::pending(format!("Key for {name} is set to be updated in {config}"), Map::new()),
    };
    let path = file.path().to_owned();
    let plan = Plan::new(preview, move |host| {
        Ok(match file.set(host, &request)? {
            Some(changes) => Outcome::changed(saved(&request, &config, &changes), changes),
            None => Outcome::unchanged(format!("{name} already exists in {config}")),
        })
    });
    let plan = plan.creates(Thing::File(path));
    Ok(if has_both { plan.warn("A real run records 'key' and does not check 'fingerprint'") } else { plan })
}

fn saved(request: &HostRequest, config: &str, changes: &Map) -> String {
    let name = &request.hostname;
    let new = |field| changes.lookup(&format!("new:0:{field}"), ":").cloned().unwrap_or_default();
    match (&request.key, &request.fingerprint, &request.enc) {
        (Some(key), ..) => format!("{name}'s key saved to {config} (key: {key})"),
        (_, Some(_), _) => format!("{name}'s key saved to {config} (fingerprint: {})", new("fingerprint")),
        (.., Some(enc)) => format!("{name}'s {enc} key saved to {config} (key: {})", new("key")),
        _ => format!("{name}'s key(s) saved to {config}"),
    }
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let (name, user, port) = (args.name, args.user.0.as_deref(), args.port.0);
    let nothing = Plan::nothing("Host is already absent");
    if user.is_some_and(|user| state.view.user(user).is_none()) {
        return Ok(nothing);
    }
    let config = KnownHosts::config(user, args.config.as_deref()).to_owned();
    let file = KnownHosts::read(state.view, user, Some(&config))?;
    let old = HostKey::describe(&file.entries(&name, port), args.fingerprint_hash_type);
    if old.is_null() {
        return Ok(nothing);
    }
    Ok(Plan::change(format!("Key for {name} is set to be removed from {config}"), Map::new(), move |host| {
        file.remove(host, &name, port)?;
        Ok(Outcome::changed(
            format!("Key for {name} removed from {config}"),
            map! { "old" => old, "new" => Value::Null },
        ))
    }))
}
