//! The Ed25519 keys that masters and minions are known by.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_model::ContentHash;
use ring::signature::{Ed25519KeyPair, KeyPair as _};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer};
use serde::{Deserialize, Serialize};

/// What precedes the key in the DER form of every Ed25519 public key (RFC 8410).
const SPKI_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl PublicKey {
    /// The SHA-256 of the DER form, as pairs of hex digits between colons.
    pub fn fingerprint(&self) -> String {
        ContentHash::of(&self.to_der()).0.map(|byte| hex::encode([byte])).join(":")
    }

    pub(crate) fn to_der(self) -> Vec<u8> {
        [&SPKI_PREFIX[..], &self.0].concat()
    }

    pub(crate) fn from_der(der: &[u8]) -> Option<PublicKey> {
        der.strip_prefix(&SPKI_PREFIX)?.try_into().ok().map(PublicKey)
    }

    pub fn to_pem(self) -> String {
        pem("PUBLIC KEY", &self.to_der())
    }

    /// `None` if there is no such file.
    pub fn load(path: &Path) -> io::Result<Option<PublicKey>> {
        let parse = |text: &[u8]| PublicKey::from_der(&SubjectPublicKeyInfoDer::from_pem_slice(text).ok()?);
        read(path, parse)
    }

    /// Leaves a file that is already there as it is.
    pub fn save_new(self, path: &Path) -> io::Result<()> {
        write_new(path, &self.to_pem())
    }
}

pub struct KeyPair {
    pkcs8: PrivatePkcs8KeyDer<'static>,
    public: PublicKey,
}

impl KeyPair {
    pub fn generate() -> KeyPair {
        let random = ring::rand::SystemRandom::new();
        let document = Ed25519KeyPair::generate_pkcs8(&random).expect("the kernel gives random bytes");
        KeyPair::from_pkcs8(document.as_ref().to_vec().into()).expect("a new key is valid")
    }

    fn from_pkcs8(pkcs8: PrivatePkcs8KeyDer<'static>) -> Option<KeyPair> {
        let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(pkcs8.secret_pkcs8_der()).ok()?;
        Some(KeyPair { public: PublicKey(pair.public_key().as_ref().try_into().ok()?), pkcs8 })
    }

    pub fn from_pem(text: &[u8]) -> Option<KeyPair> {
        KeyPair::from_pkcs8(PrivatePkcs8KeyDer::from_pem_slice(text).ok()?)
    }

    /// Reads the key at `path`, after making one if there is none.
    pub fn load_or_create(path: &Path) -> io::Result<KeyPair> {
        if !path.exists() {
            write_new(path, &KeyPair::generate().to_pem())?;
        }
        read(path, KeyPair::from_pem)?.ok_or_else(|| at(path, ErrorKind::NotFound.into()))
    }

    pub fn public(&self) -> PublicKey {
        self.public
    }

    /// The private key, as its file holds it.
    pub fn to_pem(&self) -> String {
        pem("PRIVATE KEY", self.pkcs8.secret_pkcs8_der())
    }

    pub(crate) fn private(&self) -> PrivatePkcs8KeyDer<'static> {
        self.pkcs8.clone_key()
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
    match std::fs::read(path) {
        Ok(text) => parse(&text).map(Some).ok_or_else(|| at(path, io::Error::other("not an Ed25519 key in PEM form"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(at(path, error)),
    }
}

/// Of two processes that race to make the file, one wins, and both then read the same.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        let mut file = natron_fs::WholeFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.file().sync_all()?;
        match file.create(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => std::fs::File::open(folder)?.sync_all(),
        }
    };
    write().map_err(|error| at(path, error))
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl natron_secrets::Harmless for PublicKey {}
