//! The keys that apt trusts repositories by.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine;
use natron_host::fs::Attributes;
use natron_host::{AtPath, Command, Host, HostError, HostResult, View};

/// Whether the machine still has `apt-key`, and with it a keyring for all repositories.
pub fn has_shared_keyring(view: &View) -> bool {
    view.which("apt-key").is_some()
}

pub fn is_in_shared_keyring(view: &View, id: &str) -> HostResult<bool> {
    Ok(view.query(&Command::tool("apt-key").args(["export", checked_id(id)?]))?.stdout.starts_with("-----BEGIN PGP"))
}

pub fn add_to_shared_keyring(host: &Host, key: Vec<u8>) -> HostResult<()> {
    host.run(&Command::tool("apt-key").args(["add", "-"]).stdin(key))?.checked().map(drop)
}

pub fn remove_from_shared_keyring(host: &Host, id: &str) -> HostResult<()> {
    if !has_shared_keyring(host) {
        return Err(HostError::other(format!(
            "the key {id} was not removed: this host has no apt-key, so remove the key's file instead"
        )));
    }
    host.run_tool("apt-key", &["del", checked_id(id)?]).map(drop)
}

/// Writes a keyring for `signed-by`. apt reads ASCII armour only from a file named `*.asc`.
pub fn write_keyring(host: &Host, path: &Path, key: &[u8]) -> HostResult<()> {
    let invalid =
        || HostError::other(format!("{}: what was to be written there is not an OpenPGP key", path.display()));
    let packets = unarmour(key).ok_or_else(invalid)?;
    if let Some(folder) = path.parent() {
        host.make_dirs(folder, Attributes::mode(0o755))?;
    }
    let content = if path.extension().is_some_and(|extension| extension == "asc") { key } else { &packets };
    host.write_file(path, content, Attributes::mode(0o644))
}

/// Fetches keys from a key server, in ASCII armour.
pub fn receive(view: &View, server: &str, ids: &[String]) -> HostResult<Vec<u8>> {
    let ids = ids.iter().map(|id| checked_id(id)).collect::<HostResult<Vec<_>>>()?;
    let home = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().at(std::env::temp_dir())?;
    let gpg = || Command::tool("gpg").args(["--batch", "--homedir"]).arg(home.path());
    view.query(&gpg().args(["--keyserver", server, "--recv-keys"]).args(&ids))?.checked()?;
    Ok(view.query(&gpg().args(["--armor", "--export"]).args(&ids))?.checked()?.into_bytes())
}

fn checked_id(id: &str) -> HostResult<&str> {
    let digits = id.strip_prefix("0x").unwrap_or(id);
    if digits.len() >= 8 && digits.chars().all(|digit| digit.is_ascii_hexdigit() || digit == ' ') {
        Ok(id)
    } else {
        Err(HostError::other(format!("'{id}' is not a key id or a fingerprint")))
    }
}

/// The packets of a key in either form, or `None` for something else, such as a web page.
fn unarmour(key: &[u8]) -> Option<Vec<u8>> {
    const PUBLIC_KEY_TAGS: [u8; 4] = [0x98, 0x99, 0x9a, 0xc6];
    if PUBLIC_KEY_TAGS.contains(key.first()?) {
        return Some(key.to_vec());
    }
    let mut packets = Vec::new();
    for block in String::from_utf8_lossy(key).split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.split_once("-----END")?.0.lines().map(str::trim);
        let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
        let encoded: String = lines.filter(|line| !line.contains(':') && !is_checksum(line)).collect();
        packets.extend(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?);
    }
    (!packets.is_empty()).then_some(packets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn armour_is_removed_from_every_block() {
        let block =
            "-----BEGIN PGP PUBLIC KEY BLOCK-----\r\nVersion: 2\r\n\r\nmQEC\r\nAw==\r\n=AbCd\r\n-----END PGP\r\n";
        assert_eq!(unarmour(block.repeat(2).as_bytes()), Some([0x99, 1, 2, 3].repeat(2)));
        assert_eq!(unarmour(&[0x99, 1]), Some(vec![0x99, 1]));
        assert_eq!([unarmour(b"<html>Not found</html>"), unarmour(b"")], [None, None]);
    }
}
