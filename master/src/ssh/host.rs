//! One host of the roster, with all its defaults filled in.

use std::path::PathBuf;
use std::time::Duration;

use natron_model::{Diagnostic, MinionId, OneOrMany, did_you_mean};
use natron_secrets::Sensitive;
use natron_value::{Lists, Map, Value};

use super::Settings;

/// The keys of an entry. One that it lacks is taken from the setting `ssh_KEY`.
const KEYS_WITH_SETTING: [&str; 13] = [
    "user",
    "port",
    "passwd",
    "priv",
    "priv_passwd",
    "sudo",
    "sudo_user",
    "timeout",
    "identities_only",
    "keepalive",
    "keepalive_interval",
    "keepalive_count_max",
    "remote_port_forwards",
];
const OTHER_KEYS: [&str; 8] =
    ["host", "ssh_options", "minion_opts", "grains", "thin_dir", "set_path", "cmd_umask", "disable_wipe"];
/// Going without one of these would change what a job does.
const REFUSED_KEYS: [&str; 3] = ["ssh_pre_flight", "ssh_pre_hook", "winrm"];

pub struct Host {
    pub id: MinionId,
    /// Lines about keys of its entry that have no effect.
    pub warnings: Vec<String>,
    pub(super) address: String,
    pub(super) user: String,
    pub(super) port: Option<u16>,
    /// For the login, and for sudo.
    pub(super) password: Option<Sensitive<String>>,
    pub(super) key_file: Option<PathBuf>,
    pub(super) passphrase: Option<Sensitive<String>>,
    /// The user that sudo is to become.
    pub(super) sudo: Option<String>,
    /// How long the host may take for each step before the job.
    pub(super) timeout: Duration,
    /// Each follows a `-o`. Of two with the same name, ssh takes the first.
    pub(super) options: Vec<String>,
    pub(super) remote_forwards: Vec<String>,
    /// The minion's settings, with the entry's `grains`.
    pub(super) minion_config: Map,
    /// Where the agent's folder is made.
    pub(super) thin_dir: Option<String>,
    /// Whether that folder gets a name of its own for this job.
    pub(super) has_random_folder: bool,
    pub(super) wipes: bool,
    pub(super) path: Option<String>,
    /// Octal digits.
    pub(super) umask: Option<String>,
}

impl Host {
    /// `entry` has the `roster_defaults` already.
    pub(super) fn new(id: MinionId, entry: Map, settings: &Settings) -> Result<Host, Diagnostic> {
        let entry = Settings(entry);
        let warnings = review_keys(&id, &entry)?;
        let source = |key: &str| match entry.0.contains_key(key) {
            true => (&entry, key.to_owned()),
            false => (settings, format!("ssh_{key}")),
        };
        macro_rules! read {
            ($how:ident, $key:literal) => {{
                let (source, key) = source($key);
                source.$how(&key)?
            }};
        }

        let timeout = read!(get, "timeout").unwrap_or(Duration::from_secs(60)).max(Duration::from_secs(1));
        let mut options = host_key_options(settings)?;
        let own_options = if entry.0.contains_key("ssh_options") { &entry } else { settings };
        options.extend(own_options.get("ssh_options")?.into_iter().flat_map(|OneOrMany(all)| all).map(unquoted));
        options.push(format!("ConnectTimeout={}", timeout.as_secs()));
        if read!(switch, "keepalive").unwrap_or(true) {
            options.push(format!("ServerAliveInterval={}", read!(get, "keepalive_interval").unwrap_or(60u32)));
            options.push(format!("ServerAliveCountMax={}", read!(get, "keepalive_count_max").unwrap_or(3u32)));
        }
        if read!(switch, "identities_only").unwrap_or(false) {
            options.push("IdentitiesOnly=yes".to_owned());
        }

        let key_file = match read!(path, "priv") {
            // This is Salt's word for leaving the choice of key to ssh.
            Some(path) if path.as_os_str() == "agent-forwarding" => None,
            Some(path) => Some(path),
            None => settings.path("pki_dir")?.map(|dir| dir.join("ssh/salt-ssh.rsa")).filter(|path| path.exists()),
        };
        let sudo_user: Option<String> = read!(get, "sudo_user");
        let uses_sudo = read!(switch, "sudo").unwrap_or(false);
        if sudo_user.is_some() && !uses_sudo && entry.0.contains_key("sudo_user") {
            return Err(entry.problem("sudo_user", "needs `sudo: True`"));
        }
        let forwards: String = read!(get, "remote_port_forwards").unwrap_or_default();
        let has_random_folder = settings.switch("rand_thin_dir")?.unwrap_or(false);
        let wipes = settings.switch("ssh_wipe")?.unwrap_or(false) && !entry.switch("disable_wipe")?.unwrap_or(false);
        Ok(Host {
            address: entry.get("host")?.ok_or_else(|| Diagnostic::new("'host' is missing"))?,
            user: read!(get, "user").unwrap_or_else(|| "root".to_owned()),
            port: read!(get, "port"),
            password: read!(password, "passwd"),
            key_file,
            passphrase: read!(password, "priv_passwd"),
            sudo: uses_sudo.then(|| sudo_user.unwrap_or_else(|| "root".to_owned())),
            timeout,
            options,
            remote_forwards: forwards.split(',').filter(|it| !it.is_empty()).map(str::to_owned).collect(),
            minion_config: minion_config(&entry, settings)?,
            thin_dir: thin_dir(&entry)?,
            has_random_folder,
            wipes: wipes || has_random_folder,
            path: entry.get("set_path")?,
            umask: umask(&entry)?,
            id,
            warnings,
        })
    }

    /// The grains that the operator has given it.
    pub(super) fn given_grains(&self) -> Map {
        self.minion_config.get("grains").and_then(Value::as_map).cloned().unwrap_or_default()
    }
}

fn review_keys(id: &MinionId, entry: &Settings) -> Result<Vec<String>, Diagnostic> {
    if let Some(key) = REFUSED_KEYS.into_iter().find(|key| entry.0.get(*key).is_some_and(Value::is_truthy)) {
        return Err(entry.problem(key, "is not supported by natron-ssh"));
    }
    let known = || KEYS_WITH_SETTING.into_iter().chain(OTHER_KEYS);
    let given = entry.0.iter().filter(|(_, value)| value.is_truthy()).map(|(key, _)| key.to_string());
    let unknown = given.filter(|key| !known().any(|name| name == key));
    let warn = |key: String| format!("{id}: the roster's '{key}' has no effect.{}", did_you_mean(&key, known()));
    Ok(unknown.map(warn).collect())
}

/// Without these, ssh refuses a host whose key it does not know, unless its own config says otherwise.
fn host_key_options(settings: &Settings) -> Result<Vec<String>, Diagnostic> {
    let mut options = Vec::new();
    let keeps_no_keys = settings.switch("no_host_keys")?.unwrap_or(false);
    // A key that has changed stays an error: such a host would be given the real one's pillar.
    if keeps_no_keys || settings.switch("ignore_host_keys")?.unwrap_or(false) {
        options.push("StrictHostKeyChecking=accept-new".to_owned());
    }
    let file = if keeps_no_keys { Some("/dev/null".into()) } else { settings.path("known_hosts_file")? };
    options.extend(file.map(|file| format!("UserKnownHostsFile=\"{}\"", file.display())));
    Ok(options)
}

/// Salt splits its options as a shell does, so rosters write `ProxyCommand="ssh -W %h:%p gate"`.
fn unquoted(option: String) -> String {
    match shlex::split(&option).as_deref() {
        Some([word]) => word.clone(),
        _ => option,
    }
}

fn minion_config(entry: &Settings, settings: &Settings) -> Result<Map, Diagnostic> {
    let mut config: Map = settings.get("ssh_minion_opts")?.unwrap_or_default();
    config.update(&entry.get::<Map>("minion_opts")?.unwrap_or_default());
    if let Some(given) = entry.get::<Map>("grains")? {
        config.merge(&natron_value::map! { "grains" => given }, Lists::Replace);
    }
    Ok(config)
}

fn thin_dir(entry: &Settings) -> Result<Option<String>, Diagnostic> {
    match entry.get::<String>("thin_dir")? {
        Some(path) if !path.starts_with('/') => Err(entry.problem("thin_dir", "must start with a slash")),
        path => Ok(path),
    }
}

/// Salt's YAML reads `022` as the number 22, so the digits are octal either way.
fn umask(entry: &Settings) -> Result<Option<String>, Diagnostic> {
    let is_octal = |digits: &String| u32::from_str_radix(digits, 8).is_ok_and(|mask| mask <= 0o777);
    match entry.get::<String>("cmd_umask")? {
        Some(digits) if !is_octal(&digits) => Err(entry.problem("cmd_umask", "must be octal digits, such as 022")),
        digits => Ok(digits),
    }
}
