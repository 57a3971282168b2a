//! Public keys: their types and fingerprints.

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_host::fs::HashAlgorithm;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;

pub(super) fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "@.-".contains(c))
}

/// The name that OpenSSH knows, for that or for one of Salt's short forms.
pub(super) fn key_type(given: &str) -> CallResult<&str> {
    Ok(match given {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_key_type(full) => full,
        other => return Err(CallError::failed(format!("Incorrect encryption key type '{other}'."))),
    })
}

pub(super) fn decode(key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(key).ok().filter(|bytes| !bytes.is_empty())
}

/// The hash that fingerprints are made with.
#[derive(Clone, Copy)]
pub struct Digest(HashAlgorithm);

impl FromArgument for Digest {
    const EXPECTS: &'static str = "the name of a hash";

    fn from_value(value: Value) -> Result<Digest, String> {
        let algorithm = HashAlgorithm::from_name(&String::from_value(value)?.to_lowercase());
        algorithm.map(Digest).map_err(|reason| format!("is not known: {reason}"))
    }
}

impl Digest {
    /// In hexadecimal, with colons.
    pub(super) fn fingerprint(self, key: &str) -> String {
        let hex = decode(key).and_then(|bytes| self.0.digest(&bytes[..]).ok()).map(|sum| sum.hex).unwrap_or_default();
        hex.as_bytes().chunks(2).map(String::from_utf8_lossy).collect::<Vec<_>>().join(":")
    }

    /// Also takes the form that OpenSSH prints: `SHA256:` and base64.
    pub(super) fn matches(self, key: &str, fingerprint: &str) -> bool {
        match (fingerprint.strip_prefix("SHA256:"), decode(key)) {
            (Some(printed), Some(bytes)) => {
                let digest = BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, &bytes));
                digest.trim_end_matches('=') == printed.trim_end_matches('=')
            }
            _ => self.fingerprint(key).eq_ignore_ascii_case(fingerprint),
        }
    }
}
