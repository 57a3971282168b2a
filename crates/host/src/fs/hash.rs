//! Checksums of streams.

use std::io::{self, Read, Write};

use md5::{Digest, Md5};
use ring::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashAlgorithm {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

/// A digest in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: HashAlgorithm,
    pub hex: String,
}

impl HashAlgorithm {
    pub const ALL: [HashAlgorithm; 5] = [Self::Md5, Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512];

    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    pub fn from_name(name: &str) -> Result<HashAlgorithm, String> {
        Self::ALL.into_iter().find(|algorithm| algorithm.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!("the hash type '{name}' is not supported; use one of {}", Self::ALL.map(Self::name).join(", "))
        })
    }

    /// The algorithm whose digests have this many hexadecimal digits.
    pub fn from_digits(digits: usize) -> Option<HashAlgorithm> {
        Self::ALL.into_iter().find(|algorithm| algorithm.digits() == digits)
    }

    fn digits(self) -> usize {
        self.in_ring().map_or(32, |algorithm| 2 * algorithm.output_len())
    }

    fn in_ring(self) -> Option<&'static digest::Algorithm> {
        match self {
            Self::Md5 => None,
            Self::Sha1 => Some(&digest::SHA1_FOR_LEGACY_USE_ONLY),
            Self::Sha256 => Some(&digest::SHA256),
            Self::Sha384 => Some(&digest::SHA384),
            Self::Sha512 => Some(&digest::SHA512),
        }
    }

    /// The checksum of all that `stream` gives.
    pub fn digest(self, mut stream: impl Read) -> io::Result<Checksum> {
        let mut hasher = Hasher::new(self);
        io::copy(&mut stream, &mut hasher)?;
        Ok(hasher.finish())
    }
}

/// Computes the checksum of what is written to it.
#[derive(Clone)]
pub struct Hasher {
    algorithm: HashAlgorithm,
    state: Backend,
}

#[derive(Clone)]
enum Backend {
    Md5(Md5),
    Ring(Box<digest::Context>),
}

impl Hasher {
    pub fn new(algorithm: HashAlgorithm) -> Hasher {
        let ring = algorithm.in_ring().map(|algorithm| Backend::Ring(Box::new(digest::Context::new(algorithm))));
        Hasher { algorithm, state: ring.unwrap_or_else(|| Backend::Md5(Md5::new())) }
    }

    pub fn finish(self) -> Checksum {
        let hex = match self.state {
            Backend::Md5(state) => hex::encode(state.finalize()),
            Backend::Ring(state) => hex::encode(state.finish()),
        };
        Checksum { algorithm: self.algorithm, hex }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.state {
            Backend::Md5(state) => state.update(bytes),
            Backend::Ring(state) => state.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
