//! Telling two contents apart in a record that must not give either away.

use std::io::{self, Read};

use ring::rand::SystemRandom;

use super::HashAlgorithm;
use crate::View;

const DIGITS: usize = 16;

/// A plain checksum would let whoever reads the record guess a short password. So each run has a random key, which
/// never leaves its process.
struct FingerprintKey([u8; 32]);

impl Default for FingerprintKey {
    fn default() -> FingerprintKey {
        let random = ring::rand::generate(&SystemRandom::new()).expect("the kernel gives random bytes");
        FingerprintKey(random.expose())
    }
}

impl View {
    /// A short text that is the same for the same content, within this run only.
    pub fn fingerprint(&self, content: impl Read) -> io::Result<String> {
        let key = self.slot::<FingerprintKey>();
        let mut digits = HashAlgorithm::Sha256.digest(key.0.as_slice().chain(content))?.hex;
        digits.truncate(DIGITS);
        Ok(digits)
    }

    pub fn fingerprint_text(&self, text: &str) -> String {
        self.fingerprint(text.as_bytes()).expect("reading from memory cannot fail")
    }
}

#[cfg(test)]
mod tests {
    use crate::Host;

    #[test]
    fn fingerprints_tell_contents_apart_and_mean_nothing_to_another_run() {
        let run = Host::new();
        let of = |host: &Host, text: &str| host.fingerprint_text(text);
        assert_eq!(of(&run, "hunter2"), of(&run.with_umask(0o077), "hunter2"));
        assert_ne!(of(&run, "hunter2"), of(&run, "hunter3"));
        assert_ne!(of(&run, "hunter2"), of(&Host::new(), "hunter2"));
    }
}
