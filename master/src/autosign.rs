//! Deciding on a new minion's key without an operator: `autoreject_file`, `auto_accept`, `autosign_file` and
//! `autosign_grains_dir`. The files are read anew each time.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};
use natron_config::{EnrolmentConfig, is_name_match};
use natron_model::MinionId;
use natron_value::{Map, decode_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyVerdict {
    Accept,
    Reject,
    /// The key waits for an operator.
    Undecided,
}

/// A list that cannot be read accepts nobody, and lets nobody be accepted whom it might reject.
pub fn verdict(config: &EnrolmentConfig, id: &MinionId, grains: &Map) -> KeyVerdict {
    decide(config, id, grains).unwrap_or_else(|error| {
        tracing::error!("the key of {id} is left to an operator: {error:#}");
        KeyVerdict::Undecided
    })
}

fn decide(config: &EnrolmentConfig, id: &MinionId, grains: &Map) -> anyhow::Result<KeyVerdict> {
    if let Some(path) = &config.autoreject_file
        && entries(path)?.iter().any(|pattern| is_name_match(pattern, id.as_str()))
    {
        return Ok(KeyVerdict::Reject);
    }
    if config.auto_accept {
        return Ok(KeyVerdict::Accept);
    }
    if let Some(path) = &config.autosign_file
        && trusted_entries(config, path)?.iter().any(|pattern| is_name_match(pattern, id.as_str()))
    {
        return Ok(KeyVerdict::Accept);
    }
    let Some(folder) = config.autosign_grains_dir.as_ref().filter(|_| !grains.is_empty()) else {
        return Ok(KeyVerdict::Undecided);
    };
    // The folder says which files there are, so that no name from a stranger becomes a path.
    for file in std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let file = file?;
        if let Some(value) = file.file_name().to_str().and_then(|grain| grains.get(grain))
            && trusted_entries(config, &file.path())?.contains(&value.to_string())
        {
            return Ok(KeyVerdict::Accept);
        }
    }
    Ok(KeyVerdict::Undecided)
}

/// The lines of a list, without remarks. A list that is not there is empty.
fn entries(path: &Path) -> anyhow::Result<Vec<String>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = decode_text(bytes).map_err(|error| anyhow::anyhow!("{}:{error}", path.display()))?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(lines.map(str::to_owned).collect())
}

/// Whoever can write to a list that accepts keys can give any host an id's pillar.
fn trusted_entries(config: &EnrolmentConfig, path: &Path) -> anyhow::Result<Vec<String>> {
    if let Ok(metadata) = path.metadata() {
        let group = nix::unistd::Gid::from_raw(metadata.gid());
        let is_own_group =
            || group == nix::unistd::getegid() || nix::unistd::getgroups().is_ok_and(|it| it.contains(&group));
        let forbidden = if config.permissive_pki_access && is_own_group() { 0o002 } else { 0o022 };
        ensure!(metadata.mode() & forbidden == 0, "others than its owner can write to {}", path.display());
    }
    entries(path)
}
