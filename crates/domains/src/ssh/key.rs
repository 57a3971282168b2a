//! Public keys: their types and fingerprints.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use natron_host::fs::HashAlgorithm;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;

pub fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "@.-".contains(c))
}

/// The name that OpenSSH knows, for that or for one of Salt's short forms.
pub fn key_type(given: &str) -> CallResult<&str> {
    Ok(match given {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        full if is_key_type(full) => full,
        other => return Err(CallError::failed(format!("Incorrect encryption key type '{other}'."))),
    })
}

pub fn decode(key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(key).ok().filter(|bytes| !bytes.is_empty())
}

/// The fingerprint as OpenSSH prints it: `SHA256:` and base64. Text that is no key is hashed as it is.
pub fn openssh_fingerprint(key: &str) -> String {
    let bytes = decode(key).unwrap_or_else(|| key.into());
    let digest = ring::digest::digest(&ring::digest::SHA256, &bytes);
    format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(digest))
}

/// The hash that Salt's form of fingerprint is made with.
#[derive(Clone, Copy)]
pub struct FingerprintHash(HashAlgorithm);

impl FromArgument for FingerprintHash {
    const EXPECTS: &'static str = "the name of a hash";

    fn from_value(value: Value) -> Result<FingerprintHash, String> {
        let algorithm = HashAlgorithm::from_name(&String::from_value(value)?.to_lowercase());
        algorithm.map(FingerprintHash).map_err(|reason| format!("is not known: {reason}"))
    }
}

impl FingerprintHash {
    /// In hexadecimal, with colons.
    pub fn fingerprint(self, key: &str) -> String {
        let Some(Ok(checksum)) = decode(key).map(|bytes| self.0.digest(&bytes[..])) else { return String::new() };
        let pairs: Vec<_> = checksum.hex.as_bytes().chunks(2).map(String::from_utf8_lossy).collect();
        pairs.join(":")
    }

    /// Also takes the form that OpenSSH prints.
    pub fn matches(self, key: &str, fingerprint: &str) -> bool {
        if fingerprint.starts_with("SHA256:") {
            return openssh_fingerprint(key) == fingerprint.trim_end_matches('=');
        }
        self.fingerprint(key).eq_ignore_ascii_case(fingerprint)
    }
}
