//! The envelope that certificates, signing requests and revocation lists share: a body, and a signature of it.

use natron_engine::fail;
use natron_host::View;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use x509_cert::der::asn1::{BitString, ObjectIdentifier};
use x509_cert::der::{Any, Decode, Encode, Tag, TagNumber, Tagged};
use x509_cert::spki::AlgorithmIdentifierOwned;

use super::key::{Algorithm, PrivateKey, PublicKey};
use super::openssl::{INPUT, Openssl};
use super::values::{Checked, oid, oid_name};

const RSA_PSS: ObjectIdentifier = oid("1.2.840.113549.1.1.10");

/// A hash function, with the identifiers of itself and of its signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub name: &'static str,
    own: ObjectIdentifier,
    with_rsa: ObjectIdentifier,
    with_ecdsa: ObjectIdentifier,
}

const fn digest(name: &'static str, own: &str, with_rsa: &str, with_ecdsa: &str) -> Digest {
    Digest { name, own: oid(own), with_rsa: oid(with_rsa), with_ecdsa: oid(with_ecdsa) }
}

const DIGESTS: [Digest; 9] = [
    digest("sha1", "1.3.14.3.2.26", "1.2.840.113549.1.1.5", "1.2.840.10045.4.1"),
    digest("sha224", "2.16.840.1.101.3.4.2.4", "1.2.840.113549.1.1.14", "1.2.840.10045.4.3.1"),
    digest("sha256", "2.16.840.1.101.3.4.2.1", "1.2.840.113549.1.1.11", "1.2.840.10045.4.3.2"),
    digest("sha384", "2.16.840.1.101.3.4.2.2", "1.2.840.113549.1.1.12", "1.2.840.10045.4.3.3"),
    digest("sha512", "2.16.840.1.101.3.4.2.3", "1.2.840.113549.1.1.13", "1.2.840.10045.4.3.4"),
    digest("sha3_224", "2.16.840.1.101.3.4.2.7", "2.16.840.1.101.3.4.3.13", "2.16.840.1.101.3.4.3.9"),
    digest("sha3_256", "2.16.840.1.101.3.4.2.8", "2.16.840.1.101.3.4.3.14", "2.16.840.1.101.3.4.3.10"),
    digest("sha3_384", "2.16.840.1.101.3.4.2.9", "2.16.840.1.101.3.4.3.15", "2.16.840.1.101.3.4.3.11"),
    digest("sha3_512", "2.16.840.1.101.3.4.2.10", "2.16.840.1.101.3.4.3.16", "2.16.840.1.101.3.4.3.12"),
];

/// The signature algorithms whose names do not follow from a digest's.
const OTHER_ALGORITHMS: [(&str, ObjectIdentifier); 4] = [
    ("ed25519", oid("1.3.101.112")),
    ("ed448", oid("1.3.101.113")),
    ("rsassaPss", RSA_PSS),
    ("md5WithRSAEncryption", oid("1.2.840.113549.1.1.4")),
];

impl FromArgument for Digest {
    const EXPECTS: &'static str = "sha1, sha224, sha256, sha384, sha512, sha3_224, sha3_256, sha3_384 or sha3_512";

    fn from_value(value: Value) -> Result<Digest, String> {
        let name = value.as_str().unwrap_or_default();
        let known = DIGESTS.into_iter().find(|digest| digest.name.eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("must be {}", Self::EXPECTS))
    }
}

impl Digest {
    fn option(self) -> String {
        format!("-{}", self.name.replace('_', "-"))
    }

    /// The algorithm of a signature by `key`.
    pub fn algorithm_with(self, key: &PublicKey) -> CallResult<AlgorithmIdentifierOwned> {
        let (oid, parameters) = match key.algorithm() {
            Some(Algorithm::Rsa) => (self.with_rsa, Some(Any::null())),
            Some(Algorithm::Ec) => (self.with_ecdsa, None),
            Some(Algorithm::Ed25519 | Algorithm::Ed448) => (key.0.algorithm.oid, None),
            None => return fail("Natron can only sign with an rsa, ec, ed25519 or ed448 key"),
        };
        Ok(AlgorithmIdentifierOwned { oid, parameters })
    }
}

/// A private key, and the digest to sign with. Edwards keys have a digest of their own.
pub struct Signer {
    pub key: PrivateKey,
    pub digest: Digest,
}

impl Signer {
    pub fn algorithm(&self) -> CallResult<AlgorithmIdentifierOwned> {
        self.digest.algorithm_with(&self.key.public)
    }

    /// Gives the whole document as DER.
    pub fn sign(&self, view: &View, body: &[u8]) -> CallResult<Vec<u8>> {
        let algorithm = self.algorithm()?;
        let openssl = match self.key.public.algorithm() {
            Some(Algorithm::Rsa | Algorithm::Ec) => Openssl::new("dgst").args([&self.digest.option(), "-sign", INPUT]),
            _ => Openssl::new("pkeyutl").args(["-sign", "-rawin", "-inkey", INPUT, "-in"]),
        };
        let signature = openssl.public_file(body)?.input(self.key.clear_pem()).run(view)?;
        Ok(envelope(body, &algorithm, &signature)?)
    }
}

pub fn envelope(body: &[u8], algorithm: &AlgorithmIdentifierOwned, signature: &[u8]) -> Checked<Vec<u8>> {
    let signature = BitString::from_bytes(signature)?;
    Ok(vec![Any::from_der(body)?, Any::encode_from(algorithm)?, Any::encode_from(&signature)?].to_der()?)
}

/// A document, with its bytes as they were signed.
#[derive(Clone)]
pub struct Signed {
    pub der: Vec<u8>,
    pub body: Vec<u8>,
    algorithm: AlgorithmIdentifierOwned,
    signature: BitString,
}

impl Signed {
    pub fn parse(der: Vec<u8>) -> Option<Signed> {
        let [body, algorithm, signature]: [Any; 3] = Vec::from_der(&der).ok()?.try_into().ok()?;
        let body = body.to_der().ok()?;
        Some(Signed { der, body, algorithm: algorithm.decode_as().ok()?, signature: signature.decode_as().ok()? })
    }

    /// `None` for a signature by an Edwards key, or of an unknown kind.
    pub fn digest(&self) -> Option<Digest> {
        let used = self.algorithm.oid;
        if used != RSA_PSS {
            return DIGESTS.into_iter().find(|digest| digest.with_rsa == used || digest.with_ecdsa == used);
        }
        let parameters: Vec<Any> = self.algorithm.parameters.as_ref()?.decode_as().ok()?;
        let hash_tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };
        let Some(hash) = parameters.iter().find(|parameter| parameter.tag() == hash_tag) else {
            return DIGESTS.into_iter().find(|digest| digest.name == "sha1");
        };
        let hash = AlgorithmIdentifierOwned::from_der(hash.value()).ok()?;
        DIGESTS.into_iter().find(|digest| digest.own == hash.oid)
    }

    pub fn has_other_digest_than(&self, wanted: Digest) -> bool {
        self.digest().is_some_and(|digest| digest != wanted)
    }

    pub fn algorithm_name(&self) -> String {
        let used = self.algorithm.oid;
        match self.digest().filter(|digest| !digest.name.contains('_')) {
            Some(digest) if digest.with_rsa == used => format!("{}WithRSAEncryption", digest.name),
            Some(digest) if digest.with_ecdsa == used => format!("ecdsa-with-{}", digest.name.to_uppercase()),
            _ => oid_name(used, &OTHER_ALGORITHMS),
        }
    }

    /// A signature of an unknown kind, such as one with MD5, is by nobody.
    pub fn is_signed_by(&self, view: &View, key: &PublicKey) -> CallResult<bool> {
        let signature = self.signature.raw_bytes();
        let openssl = match self.digest() {
            Some(digest) => {
                let padding = ["-sigopt", "rsa_padding_mode:pss"].into_iter().filter(|_| self.algorithm.oid == RSA_PSS);
                let openssl = Openssl::new("dgst").args([&digest.option(), "-verify", INPUT]).args(padding);
                openssl.args(["-signature"]).public_file(signature)?
            }
            None if self.algorithm.oid == key.0.algorithm.oid => {
                let openssl = Openssl::new("pkeyutl").args(["-verify", "-rawin", "-pubin", "-inkey", INPUT]);
                openssl.args(["-sigfile"]).public_file(signature)?.args(["-in"])
            }
            None => return Ok(false),
        };
        Ok(openssl.public_file(&self.body)?.input(key.pem()?).attempt(view)?.is_some())
    }
}

/// For a document that was signed a moment ago.
pub fn just_made<T>(parsed: Option<T>) -> CallResult<T> {
    parsed.ok_or_else(|| CallError::failed("This ran into a bug in Natron: it cannot read what it has just signed"))
}
