//! Telling two contents apart in a record that must not give either away.

use std::io::{self, Read};
use std::sync::OnceLock;

use ring::rand::SystemRandom;

use super::HashAlgorithm;
use crate::View;

const DIGITS: usize = 16;

/// A plain checksum would let whoever reads the record guess a short password. So fingerprints have a random key,
/// which never leaves the host.
#[derive(Default)]
struct FingerprintKey(OnceLock<[u8; 32]>);

pub fn random_key() -> [u8; 32] {
    ring::rand::generate(&SystemRandom::new()).expect("the kernel gives random bytes").expose()
}

impl View {
    /// Makes this run's fingerprints those of others with the same key. It has no effect once one has been taken.
    pub fn use_fingerprint_key(&self, key: [u8; 32]) {
        self.slot::<FingerprintKey>().0.get_or_init(|| key);
    }

    /// A short text that is the same for the same content. A run that was given no key makes up its own.
    pub fn fingerprint(&self, content: impl Read) -> io::Result<String> {
        let key = self.slot::<FingerprintKey>();
        let mut digits = HashAlgorithm::Sha256.digest(key.0.get_or_init(random_key).as_slice().chain(content))?.hex;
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
    fn fingerprints_tell_contents_apart_and_mean_nothing_without_their_key() {
        let run = Host::new();
        let of = |host: &Host, text: &str| host.fingerprint_text(text);
        assert_eq!(of(&run, "hunter2"), of(&run.with_umask(0o077), "hunter2"));
        assert_ne!(of(&run, "hunter2"), of(&run, "hunter3"));
        assert_ne!(of(&run, "hunter2"), of(&Host::new(), "hunter2"));

        let [one, other] = [Host::new(), Host::new()];
        one.use_fingerprint_key([7; 32]);
        other.use_fingerprint_key([7; 32]);
        assert_eq!(of(&one, "hunter2"), of(&other, "hunter2"));
    }
}
