//! Private and public keys.

use std::path::Path;

use natron_engine::fail;
use natron_host::View;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use natron_value::yaml::Spelling;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use x509_cert::der::asn1::{ObjectIdentifier, Uint};
use x509_cert::der::{Any, Decode, Encode, Tag, Tagged};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use super::openssl::Openssl;
use super::pem::{self, Encoding};
use super::pkcs12::{self, Pkcs12Options};
use super::reader::{Reader, Source};
use super::values::{Checked, keywords, oid};

/// The mode of a new file that holds a private key, unless another is asked for.
pub const PRIVATE_MODE: u32 = 0o400;

const ALGORITHMS: [(Algorithm, ObjectIdentifier); 4] = [
    (Algorithm::Rsa, oid("1.2.840.113549.1.1.1")),
    (Algorithm::Ec, oid("1.2.840.10045.2.1")),
    (Algorithm::Ed25519, oid("1.3.101.112")),
    (Algorithm::Ed448, oid("1.3.101.113")),
];

/// The sizes of the NIST curves, secp256k1 and the Brainpool curves.
const CURVES: [(ObjectIdentifier, u32); 9] = [
    (oid("1.2.840.10045.3.1.1"), 192),
    (oid("1.3.132.0.33"), 224),
    (oid("1.2.840.10045.3.1.7"), 256),
    (oid("1.3.132.0.34"), 384),
    (oid("1.3.132.0.35"), 521),
    (oid("1.3.132.0.10"), 256),
    (oid("1.3.36.3.3.2.8.1.1.7"), 256),
    (oid("1.3.36.3.3.2.8.1.1.11"), 384),
    (oid("1.3.36.3.3.2.8.1.1.13"), 512),
];

keywords! {
    Algorithm, "rsa, ec, ed25519 or ed448" { Rsa = "rsa", Ec = "ec", Ed25519 = "ed25519", Ed448 = "ed448" }
}

keywords! {
    KeyEncoding, "pem, der or pkcs12" { Pem = "pem", Der = "der", Pkcs12 = "pkcs12" }
}

/// An optional passphrase. Empty text is none. It has no `Debug`.
#[derive(Clone, Default)]
pub struct Passphrase(Option<String>);

impl Passphrase {
    pub fn text(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl FromArgument for Passphrase {
    const EXPECTS: &'static str = "text";
    const OPTIONAL: bool = true;
    const SPELLING: Spelling = Spelling::Whole;

    fn from_value(value: Value) -> Result<Passphrase, String> {
        Ok(Passphrase(Option::<String>::from_value(value)?.filter(|text| !text.is_empty())))
    }

    fn from_given(given: natron_model::Given) -> Result<Passphrase, String> {
        Passphrase::from_value(Option::<Value>::from_given(given)?.unwrap_or_default())
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(pub SubjectPublicKeyInfoOwned);

impl PublicKey {
    pub fn parse(content: &[u8]) -> Option<PublicKey> {
        let (der, _) = Encoding::decode("PUBLIC KEY", content)?;
        SubjectPublicKeyInfoOwned::from_der(&der).ok().map(PublicKey)
    }

    pub fn load(reader: &Reader<'_>, source: &Source) -> CallResult<PublicKey> {
        let key = PublicKey::parse(&reader.read(source)?);
        key.ok_or_else(|| CallError::failed("Could not load the public key, neither as PEM nor as DER."))
    }

    pub fn algorithm(&self) -> Option<Algorithm> {
        ALGORITHMS.iter().find(|(_, oid)| *oid == self.0.algorithm.oid).map(|(algorithm, _)| *algorithm)
    }

    /// In bits. Edwards keys have none.
    pub fn size(&self) -> Option<u32> {
        match self.algorithm()? {
            Algorithm::Rsa => {
                let numbers = Vec::<Uint>::from_der(self.0.subject_public_key.raw_bytes()).ok()?;
                let modulus = numbers.first()?.as_bytes();
                Some(modulus.len() as u32 * 8 - modulus.first()?.leading_zeros())
            }
            Algorithm::Ec => {
                let curve: ObjectIdentifier = self.0.algorithm.parameters.as_ref()?.decode_as().ok()?;
                CURVES.iter().find(|(known, _)| *known == curve).map(|(_, size)| *size)
            }
            Algorithm::Ed25519 | Algorithm::Ed448 => None,
        }
    }

    /// The key identifier of RFC 5280.
    pub fn identifier(&self) -> Vec<u8> {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, self.0.subject_public_key.raw_bytes()).as_ref().to_vec()
    }

    pub fn pem(&self) -> Checked<String> {
        Ok(pem::encode("PUBLIC KEY", &self.0.to_der()?))
    }
}

/// The kind of key that is asked for.
#[derive(Clone, Copy)]
pub struct KeySpec {
    pub algorithm: Algorithm,
    pub size: Option<u32>,
}

impl KeySpec {
    pub fn new(algorithm: Algorithm, size: Option<u32>) -> CallResult<KeySpec> {
        let size = match (algorithm, size.filter(|size| *size != 0)) {
            (Algorithm::Rsa, size) => size.or(Some(2048)),
            (Algorithm::Ec, size) => size.or(Some(256)),
            (_, None) => None,
            (_, Some(_)) => return fail(format!("keysize is an invalid parameter for {}", algorithm.name())),
        };
        Ok(KeySpec { algorithm, size })
    }

    pub fn generate(self, view: &View) -> CallResult<PrivateKey> {
        let option = match (self.algorithm, self.size) {
            (Algorithm::Rsa, Some(size @ (2048 | 3072 | 4096))) => Some(format!("rsa_keygen_bits:{size}")),
            (Algorithm::Rsa, _) => return fail("RSA key size must be either 2048, 3072 or 4096 bits."),
            (Algorithm::Ec, Some(size @ (256 | 384 | 521))) => Some(format!("ec_paramgen_curve:P-{size}")),
            (Algorithm::Ec, _) => return fail("EC key size must be either 256, 384, 521 bits."),
            (Algorithm::Ed25519 | Algorithm::Ed448, _) => None,
        };
        let algorithm = self.algorithm.name().to_uppercase();
        let options = option.iter().flat_map(|option| ["-pkeyopt", option]);
        let clear_pem = Openssl::new("genpkey").args(["-algorithm", &algorithm]).args(options).run(view)?;
        let key = PrivateKey::from_clear_pem(view, clear_pem)?;
        key.ok_or_else(|| CallError::failed("openssl cannot read the key that it has made"))
    }
}

/// It has no `Debug`.
#[derive(Clone)]
pub struct PrivateKey {
    clear_pem: Vec<u8>,
    pub public: PublicKey,
}

/// A private key as a file had it.
pub struct StoredKey {
    pub key: PrivateKey,
    pub encoding: KeyEncoding,
    pub is_encrypted: bool,
}

/// Why a file gave no key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    NoKey,
    MissingPassphrase,
    WrongPassphrase,
}

impl Unreadable {
    /// For a file that a new key would replace.
    pub fn refusal_to_overwrite(self) -> CallError {
        CallError::failed(match self {
            Unreadable::WrongPassphrase => {
                "The provided passphrase cannot decrypt the private key. Pass overwrite: true to force regeneration"
            }
            Unreadable::MissingPassphrase => {
                "The existing file is encrypted. Pass overwrite: true to force regeneration without passphrase"
            }
            Unreadable::NoKey => {
                "The existing file does not seem to be a private key formatted as DER, PEM or embedded in PKCS12. Pass \
             overwrite: true to force regeneration"
            }
        })
    }
}

impl From<Unreadable> for CallError {
    fn from(reason: Unreadable) -> CallError {
        CallError::failed(match reason {
            Unreadable::NoKey => "Could not load the private key, neither as PEM, DER nor PKCS#12.",
            Unreadable::MissingPassphrase => "Private key is encrypted. Please provide a password.",
            Unreadable::WrongPassphrase => "Bad decrypt - is the password correct?",
        })
    }
}

impl StoredKey {
    /// A key in the clear is read also when there is a passphrase.
    pub fn open(view: &View, content: &[u8], passphrase: Option<&str>) -> CallResult<Result<StoredKey, Unreadable>> {
        if pkcs12::is_pkcs12(content) {
            return StoredKey::open_pkcs12(view, content, passphrase);
        }
        let (encoding, input, is_encrypted) = if pem::is_pem(content) {
            let entry = pem::entries(content).into_iter().find(pem::Entry::is_private_key);
            let Some(entry) = entry else { return Ok(Err(Unreadable::NoKey)) };
            (KeyEncoding::Pem, entry.text().into_bytes(), entry.is_encrypted())
        } else {
            let Ok(parts) = Vec::<Any>::from_der(content) else { return Ok(Err(Unreadable::NoKey)) };
            let is_encrypted = parts.iter().map(Tagged::tag).eq([Tag::Sequence, Tag::OctetString]);
            (KeyEncoding::Der, content.to_vec(), is_encrypted)
        };
        if is_encrypted && passphrase.is_none() {
            return Ok(Err(Unreadable::MissingPassphrase));
        }
        let clear_pem = if encoding == KeyEncoding::Pem && !is_encrypted {
            Some(input)
        } else {
            let subcommand = if is_encrypted && encoding == KeyEncoding::Der { "pkcs8" } else { "pkey" };
            let openssl = Openssl::new(subcommand).args(["-inform", encoding.name()]);
            openssl.passphrase("-passin", passphrase).input(input).attempt(view)?
        };
        match clear_pem {
            Some(clear_pem) => StoredKey::of(view, clear_pem, encoding, is_encrypted),
            None if is_encrypted => Ok(Err(Unreadable::WrongPassphrase)),
            None => Ok(Err(Unreadable::NoKey)),
        }
    }

    fn open_pkcs12(view: &View, content: &[u8], passphrase: Option<&str>) -> CallResult<Result<StoredKey, Unreadable>> {
        let mut opened = pkcs12::open(view, content, passphrase)?;
        let is_encrypted = passphrase.is_some() && opened.is_some();
        if passphrase.is_some() && opened.is_none() {
            opened = pkcs12::open(view, content, None)?;
        }
        let Some(opened) = opened else { return Ok(Err(Unreadable::WrongPassphrase)) };
        match opened.entries.iter().find(|entry| entry.is_private_key()) {
            Some(entry) => StoredKey::of(view, entry.text().into_bytes(), KeyEncoding::Pkcs12, is_encrypted),
            None => Ok(Err(Unreadable::NoKey)),
        }
    }

    fn of(
        view: &View,
        clear_pem: Vec<u8>,
        encoding: KeyEncoding,
        is_encrypted: bool,
    ) -> CallResult<Result<StoredKey, Unreadable>> {
        let key = PrivateKey::from_clear_pem(view, clear_pem)?;
        Ok(key.map(|key| StoredKey { key, encoding, is_encrypted }).ok_or(Unreadable::NoKey))
    }
}

impl PrivateKey {
    fn from_clear_pem(view: &View, clear_pem: Vec<u8>) -> CallResult<Option<PrivateKey>> {
        let openssl = Openssl::new("pkey").args(["-pubout"]).passphrase("-passin", None).input(clear_pem.clone());
        let public = openssl.attempt(view)?.and_then(|public| PublicKey::parse(&public));
        Ok(public.map(|public| PrivateKey { clear_pem, public }))
    }

    pub fn load(reader: &Reader<'_>, source: &Source, passphrase: &Passphrase) -> CallResult<PrivateKey> {
        let stored = StoredKey::open(reader.view, &reader.read(source)?, passphrase.text())??;
        if passphrase.text().is_some() && !stored.is_encrypted {
            return fail("Private key is unencrypted. Please remove the password.");
        }
        Ok(stored.key)
    }

    pub fn clear_pem(&self) -> &[u8] {
        &self.clear_pem
    }

    /// As PKCS#8 or PKCS#12. `uses_old_cipher` is only for the latter.
    pub fn encode(
        &self,
        view: &View,
        encoding: KeyEncoding,
        passphrase: Option<&str>,
        uses_old_cipher: bool,
    ) -> CallResult<Vec<u8>> {
        if encoding == KeyEncoding::Pkcs12 {
            let options =
                Pkcs12Options { passphrase: passphrase.map(str::to_owned), uses_old_cipher, friendly_name: None };
            return pkcs12::pack(view, self, "", &options);
        }
        let openssl = Openssl::new("pkcs8").args(["-topk8", "-outform", encoding.name()]).input(self.clear_pem());
        match passphrase {
            Some(_) => openssl.args(["-v2", "aes-256-cbc"]).passphrase("-passout", passphrase).run(view),
            None => openssl.args(["-nocrypt"]).run(view),
        }
    }
}

/// Whether content has a private key in it, be it encrypted or not.
pub fn holds_private_key(content: &[u8]) -> bool {
    let parts = Vec::<Any>::from_der(content).unwrap_or_default();
    let tags: Vec<Tag> = parts.iter().map(Tagged::tag).collect();
    // Every binary form of a key starts with a version, except the encrypted one. No other document does.
    matches!(tags[..], [Tag::Integer, ..] | [Tag::Sequence, Tag::OctetString]) || pem::mentions_private_key(content)
}

/// For a file with this `content` that is about to get something else than a key.
pub fn refuse_to_lose(path: &Path, content: &[u8]) -> CallResult<()> {
    if !holds_private_key(content) {
        return Ok(());
    }
    fail(format!("{} holds a private key, which would be lost. Move the key to a file of its own", path.display()))
}
