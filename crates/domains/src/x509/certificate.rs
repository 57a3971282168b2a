//! Certificates, and the files that hold one with its chain.

use natron_engine::fail;
use natron_host::View;
use natron_host::fs::HashAlgorithm;
use natron_model::{CallError, CallResult};
use x509_cert::certificate::{Profile, TbsCertificateInner};
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::der::{self, Any, Decode, Tag, Tagged};
use x509_cert::ext::Extension;
use x509_cert::serial_number::SerialNumber;

use super::extensions;
use super::key::{PrivateKey, PublicKey, Unreadable};
use super::openssl::{INPUT, Openssl};
use super::pem::{self, Encoding, Entry};
use super::pkcs12::{self, Pkcs12Options};
use super::reader::{Reader, Source};
use super::signed::Signed;
use super::values::{Date, Serial, keywords, parse_hex, pretty_hex};

pub const LABEL: &str = "CERTIFICATE";

/// Allows serial numbers longer than RFC 5280 does, such as those of Salt's `tls` module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnySerial;

impl Profile for AnySerial {
    fn check_serial_number(_: &SerialNumber<Self>) -> der::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Certificate {
    pub signed: Signed,
    pub body: TbsCertificateInner<AnySerial>,
}

impl Certificate {
    pub fn from_der(der: Vec<u8>) -> Option<Certificate> {
        let signed = Signed::parse(der)?;
        Some(Certificate { body: TbsCertificateInner::from_der(&signed.body).ok()?, signed })
    }

    /// The first one of a file in any encoding.
    pub fn load(reader: &Reader<'_>, source: &Source) -> CallResult<Certificate> {
        match StoredCertificate::open(reader.view, &reader.read(source)?, None)? {
            Ok(stored) => Ok(stored.certificate),
            Err(NoCertificate::WrongPassphrase) => Err(Unreadable::WrongPassphrase.into()),
            Err(NoCertificate::Other) => {
                fail("Could not load the certificate, neither as PEM, DER, PKCS#7 nor PKCS#12.")
            }
        }
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.body.subject_public_key_info.clone())
    }

    pub fn serial(&self) -> Serial {
        Serial::new(self.body.serial_number.as_bytes())
    }

    pub fn not_after(&self) -> Date {
        Date::of(self.body.validity.not_after)
    }

    pub fn extensions(&self) -> &[Extension] {
        self.body.extensions.as_deref().unwrap_or_default()
    }

    /// The DER of one extension.
    pub fn extension(&self, oid: ObjectIdentifier) -> Option<&[u8]> {
        extensions::find(self.extensions(), oid).map(|extension| extension.extn_value.as_bytes())
    }

    pub fn fingerprint(&self, algorithm: HashAlgorithm) -> CallResult<String> {
        let checksum = algorithm.digest(&self.signed.der[..]).map_err(|error| CallError::failed(error.to_string()))?;
        Ok(pretty_hex(&parse_hex(&checksum.hex).unwrap_or_default()))
    }

    pub fn pem(&self) -> String {
        pem::encode(LABEL, &self.signed.der)
    }
}

keywords! {
    CertificateEncoding, "pem, der, pkcs7_pem, pkcs7_der or pkcs12" {
        Pem = "pem", Der = "der", Pkcs7Pem = "pkcs7_pem", Pkcs7Der = "pkcs7_der", Pkcs12 = "pkcs12",
    }
}

/// A certificate as a file had it.
pub struct StoredCertificate {
    pub certificate: Certificate,
    pub chain: Vec<Certificate>,
    pub encoding: CertificateEncoding,
    pub friendly_name: Option<String>,
}

/// Why a file gave no certificate.
pub enum NoCertificate {
    WrongPassphrase,
    Other,
}

impl StoredCertificate {
    pub fn open(
        view: &View,
        content: &[u8],
        passphrase: Option<&str>,
    ) -> CallResult<Result<StoredCertificate, NoCertificate>> {
        let mut friendly_name = None;
        let (encoding, certificates) = match Encoding::decode("PKCS7", content) {
            None => (CertificateEncoding::Pem, certificates_among(&pem::entries(content))),
            Some((der, Encoding::Pem)) => (CertificateEncoding::Pkcs7Pem, open_pkcs7(view, der)?),
            Some((der, Encoding::Der)) if is_pkcs7(&der) => (CertificateEncoding::Pkcs7Der, open_pkcs7(view, der)?),
            Some((der, Encoding::Der)) if pkcs12::is_pkcs12(&der) => {
                let Some(opened) = pkcs12::open(view, &der, passphrase)? else {
                    return Ok(Err(NoCertificate::WrongPassphrase));
                };
                friendly_name = opened.friendly_name;
                (CertificateEncoding::Pkcs12, certificates_among(&opened.entries))
            }
            Some((der, Encoding::Der)) => (CertificateEncoding::Der, Vec::from_iter(Certificate::from_der(der))),
        };
        let mut certificates = certificates.into_iter();
        let Some(certificate) = certificates.next() else { return Ok(Err(NoCertificate::Other)) };
        Ok(Ok(StoredCertificate { certificate, chain: certificates.collect(), encoding, friendly_name }))
    }
}

/// None at all if one is damaged, so that the next is never taken for it.
fn certificates_among(entries: &[Entry]) -> Vec<Certificate> {
    let labelled = entries.iter().filter(|entry| entry.label == LABEL);
    labelled.map(|entry| Certificate::from_der(entry.decode()?)).collect::<Option<_>>().unwrap_or_default()
}

fn is_pkcs7(der: &[u8]) -> bool {
    Vec::<Any>::from_der(der).is_ok_and(|parts| parts.first().map(Tagged::tag) == Some(Tag::ObjectIdentifier))
}

fn open_pkcs7(view: &View, der: Vec<u8>) -> CallResult<Vec<Certificate>> {
    let listing = Openssl::new("pkcs7").args(["-inform", "der", "-print_certs"]).input(der).attempt(view)?;
    Ok(certificates_among(&pem::entries(&listing.unwrap_or_default())))
}

/// How a certificate is to be stored.
#[derive(Clone)]
pub struct Packaging {
    pub encoding: CertificateEncoding,
    pub chain: Vec<Certificate>,
    pub pkcs12: Pkcs12Options,
}

impl Packaging {
    pub fn new(
        reader: &Reader<'_>,
        encoding: CertificateEncoding,
        chain: &[Source],
        pkcs12: Pkcs12Options,
    ) -> CallResult<Packaging> {
        if encoding == CertificateEncoding::Der && !chain.is_empty() {
            return fail("Cannot encode a certificate chain in DER");
        }
        let chain = chain.iter().map(|source| Certificate::load(reader, source)).collect::<CallResult<_>>()?;
        Ok(Packaging { encoding, chain, pkcs12 })
    }

    /// Only PKCS#12 takes the key in.
    pub fn encode(&self, view: &View, certificate: &Certificate, key: Option<&PrivateKey>) -> CallResult<Vec<u8>> {
        let all_pem = Vec::from_iter([certificate].into_iter().chain(&self.chain).map(Certificate::pem)).join("\n");
        let pkcs7 = |form| {
            let openssl = Openssl::new("crl2pkcs7").args(["-nocrl", "-certfile", INPUT, "-outform", form]);
            openssl.input(all_pem.as_bytes()).run(view)
        };
        match self.encoding {
            CertificateEncoding::Pem => Ok(all_pem.into_bytes()),
            CertificateEncoding::Der => Ok(certificate.signed.der.clone()),
            CertificateEncoding::Pkcs7Pem => pkcs7("pem"),
            CertificateEncoding::Pkcs7Der => pkcs7("der"),
            CertificateEncoding::Pkcs12 => {
                let lacks_key = "Creating a PKCS12-encoded certificate without embedded private key is unsupported";
                pkcs12::pack(view, key.ok_or_else(|| CallError::failed(lacks_key))?, &all_pem, &self.pkcs12)
            }
        }
    }
}
