//! The `Saltfile`: defaults for the command line, under the names that Salt gives its options inside.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use natron_config::{SSH_KEYS, load_file};
use natron_model::did_you_mean;
use natron_value::{Map, Value};

/// Settings that only flags and this file usually give.
const FURTHER_SETTINGS: [&str; 3] = ["ignore_host_keys", "no_host_keys", "rand_thin_dir"];

/// The keys that stand for a flag without a value. The parser refuses those that it lacks.
const SWITCHES: [(&str, &str); 13] = [
    ("force_color", "--force-color"),
    ("no_color", "--no-color"),
    ("output_file_append", "--out-file-append"),
    ("raw_shell", "--raw"),
    ("refresh_cache", "--refresh"),
    ("regen_thin", "--regen-thin"),
    ("relenv", "--relenv"),
    ("ssh_askpass", "--askpass"),
    ("ssh_key_deploy", "--key-deploy"),
    ("ssh_run_pre_flight", "--pre-flight"),
    ("ssh_update_roster", "--update-roster"),
    ("static", "--static"),
    ("verbose", "--verbose"),
];

const FLAGS_WITH_VALUE: [(&str, &str); 10] = [
    ("config_dir", "--config-dir"),
    ("extra_filerefs", "--extra-filerefs"),
    ("log_level", "--log-level"),
    ("log_level_logfile", "--log-file-level"),
    ("output", "--out"),
    ("output_file", "--out-file"),
    ("output_indent", "--out-indent"),
    ("ssh_log_file", "--log-file"),
    ("state_output", "--state-output"),
    ("state_verbose", "--state-verbose"),
];

#[derive(Default)]
pub struct Saltfile {
    pub path: Option<PathBuf>,
    /// To go before the operator's own.
    pub flags: Vec<OsString>,
    /// Keys of the master's config.
    pub settings: Map,
    pub warnings: Vec<String>,
}

impl Saltfile {
    pub fn load(given: Option<&Path>) -> anyhow::Result<Saltfile> {
        let Some(path) = given.map_or_else(find, |path| Ok(Some(path.to_owned())))? else {
            return Ok(Saltfile::default());
        };
        let programs = load_file(&path).map_err(natron_master::ssh::without_passwords)?;
        let programs = programs.with_context(|| format!("there is no Saltfile {}", path.display()))?;
        let mut options = Map::new();
        for name in ["salt-ssh", "natron-ssh"] {
            match programs.get(name) {
                Some(Value::Map(own)) => options.update(own),
                None | Some(Value::Null) => {}
                Some(other) => bail!("{}: '{name}' must be a mapping, not {}", path.display(), other.kind()),
            }
        }
        Ok(Saltfile::of(&path, options))
    }

    fn of(path: &Path, mut options: Map) -> Saltfile {
        let mut flags = Vec::new();
        for (key, flag) in SWITCHES {
            flags.extend(options.remove(key).filter(Value::is_truthy).map(|_| OsString::from(flag)));
        }
        for (key, flag) in FLAGS_WITH_VALUE {
            let value = options.remove(key).filter(|value| !value.is_null());
            flags.extend(value.map(|value| OsString::from(format!("{flag}={value}"))));
        }
        let known = || SSH_KEYS.into_iter().chain(FURTHER_SETTINGS);
        let mut warnings = Vec::new();
        options.retain(|key, _| {
            let key = key.to_string();
            let is_known = known().any(|name| name == key);
            if !is_known {
                warnings.push(format!("{}: '{key}' has no effect.{}", path.display(), did_you_mean(&key, known())));
            }
            is_known
        });
        Saltfile { path: Some(path.to_owned()), flags, settings: options, warnings }
    }
}

fn find() -> anyhow::Result<Option<PathBuf>> {
    let in_home = std::env::var_os("HOME").map(|home| Path::new(&home).join(".salt/Saltfile"));
    let Some(path) = [PathBuf::from("Saltfile")].into_iter().chain(in_home).find(|path| path.is_file()) else {
        return Ok(None);
    };
    // It can name commands to run, and whoever works in /tmp has not asked for those.
    let owner = path.symlink_metadata()?.uid();
    let behind_sudo = std::env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok());
    ensure!(
        [Some(0), Some(nix::unistd::geteuid().as_raw()), behind_sudo].contains(&Some(owner)),
        "{0} belongs to another user. If you trust it, give --saltfile={0}",
        path.display()
    );
    Ok(Some(path))
}
