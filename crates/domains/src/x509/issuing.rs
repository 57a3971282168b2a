//! From the arguments of a certificate to a signed one.

use std::path::PathBuf;

use natron_engine::fail;
use natron_host::View;
use natron_model::{Arguments, CallResult, Keywords, arguments};
use natron_value::{Map, Value};
use x509_cert::der::Encode;
use x509_cert::ext::Extension;
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::Validity;
use x509_cert::{TbsCertificate, Version};

use super::certificate::Certificate;
use super::csr::Csr;
use super::extensions::{self, Parties, Place};
use super::key::{Passphrase, PrivateKey, PublicKey};
use super::reader::{Reader, Source};
use super::signed::{Digest, Signer, just_made};
use super::values::{Checked, Date, Invalid, Serial};
use super::{name, properties};

arguments! {
    /// What goes into a certificate. A signing policy overrides any of it.
    #[secret(signing_private_key_passphrase, private_key_passphrase)]
    pub struct CertificateOptions for "x509.create_certificate" {
        /// The hash function of the signature.
        digest: Digest = "sha256",
        /// The key that signs.
        signing_private_key: Option<Source>,
        /// Its passphrase.
        signing_private_key_passphrase: Passphrase,
        /// That key's certificate. Without it the new certificate is self-signed.
        signing_cert: Option<Source>,
        /// The public key to certify.
        public_key: Option<Source>,
        /// A private key, to certify its public key.
        private_key: Option<Source>,
        /// Its passphrase.
        private_key_passphrase: Passphrase,
        /// A signing request, to take the public key and the extensions from.
        csr: Option<Source>,
        /// The whole subject: RFC 4514 text, a list of its parts, or a mapping.
        subject: Option<Value>,
        /// The serial number, by default a random one.
        serial_number: Option<Serial>,
        /// When it becomes valid, by default now.
        not_before: Option<Date>,
        /// When it expires.
        not_after: Option<Date>,
        /// How long it is valid, without `not_after`.
        days_valid: f64 = 365,
        /// A folder that gets a copy of each new certificate, named after its serial number.
        copypath: Option<PathBuf>,
        /// Whether that name starts with the common name.
        prepend_cn: bool = false,
        /// The parts of the subject, such as `CN`, and the extensions, such as `subjectAltName`.
        properties: Keywords,
    }
}

impl CertificateOptions {
    pub fn of(arguments: &Map) -> CallResult<CertificateOptions> {
        CertificateOptions::from_bound(CertificateOptions::SIGNATURE.bind(&[], arguments)?)
    }

    /// Where a new certificate's copy goes.
    pub fn copy_path(&self, certificate: &Certificate) -> Option<PathBuf> {
        let folder = self.copypath.as_ref().filter(|folder| !folder.as_os_str().is_empty())?;
        let common_name = name::common_name(&certificate.body.subject).filter(|_| self.prepend_cn);
        // The name is the requester's, and must not lead out of the folder.
        let prefix = common_name.map(|name| format!("{}-", name.replace(['/', '\0'], "_"))).unwrap_or_default();
        let serial = hex::encode(certificate.serial().bytes());
        Some(folder.join(format!("{prefix}{}.crt", serial.trim_start_matches('0'))))
    }
}

/// A certificate that is ready to be signed.
pub struct Draft {
    pub signer: Signer,
    pub issuer: Name,
    pub subject: Name,
    pub public_key: PublicKey,
    /// The subject's, if it is at hand.
    pub private_key: Option<PrivateKey>,
    pub serial: Option<Serial>,
    pub not_before: Date,
    pub not_after: Date,
    pub extensions: Vec<Extension>,
}

impl Draft {
    pub fn new(reader: &Reader<'_>, options: &CertificateOptions) -> CallResult<Draft> {
        let Some(signing_key) = Source::given(options.signing_private_key.as_ref()) else {
            return fail("Creating a certificate locally at least requires a signing private key.");
        };
        let signing_key = PrivateKey::load(reader, signing_key, &options.signing_private_key_passphrase)?;
        let csr = Source::given(options.csr.as_ref()).map(|source| Csr::load(reader, source)).transpose()?;
        let issuer = Source::given(options.signing_cert.as_ref());
        let issuer = issuer.map(|source| load_issuer(reader, source, &signing_key)).transpose()?;
        let (public_key, private_key) = match issuer {
            Some(_) => subject_keys(reader, options, csr.as_ref())?,
            None => (signing_key.public.clone(), Some(signing_key.clone())),
        };

        let keywords = &options.properties.0;
        let subject = properties::subject(options.subject.as_ref(), keywords)?;
        let parties =
            Parties { subject_key: Some(&public_key), issuer_key: Some(&signing_key.public), issuer: issuer.as_ref() };
        let mut extensions = properties::extensions(Place::Certificate, keywords, parties)?;
        if let Some(csr) = &csr {
            extensions::add_requested(&mut extensions, &csr.extensions);
        }
        Ok(Draft {
            signer: Signer { key: signing_key, digest: options.digest },
            issuer: issuer.map_or_else(|| subject.clone(), |issuer| issuer.body.subject),
            subject,
            public_key,
            private_key,
            serial: options.serial_number.clone(),
            not_before: options.not_before.unwrap_or_else(Date::now),
            not_after: options.not_after.unwrap_or_else(|| Date::in_days(options.days_valid)),
            extensions,
        })
    }

    pub fn sign(&self, view: &View) -> CallResult<Certificate> {
        if self.not_after < self.not_before {
            return fail("The certificate would expire before it becomes valid");
        }
        let body = TbsCertificate {
            version: Version::V3,
            serial_number: encode_serial(&self.serial.clone().map_or_else(Serial::random, Ok)?)?,
            signature: self.signer.algorithm()?,
            issuer: self.issuer.clone(),
            validity: Validity { not_before: self.not_before.encode()?, not_after: self.not_after.encode()? },
            subject: self.subject.clone(),
            subject_public_key_info: self.public_key.0.clone(),
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: (!self.extensions.is_empty()).then(|| self.extensions.clone()),
        };
        let der = self.signer.sign(view, &body.to_der().map_err(Invalid::from)?)?;
        just_made(Certificate::from_der(der))
    }
}

pub fn encode_serial(serial: &Serial) -> Checked<SerialNumber> {
    SerialNumber::new(serial.bytes()).map_err(|_| Invalid("A serial number may have at most 159 bits".into()))
}

/// The certificate of the key that signs.
pub fn load_issuer(reader: &Reader<'_>, source: &Source, signing_key: &PrivateKey) -> CallResult<Certificate> {
    let issuer = Certificate::load(reader, source)?;
    if issuer.public_key() != signing_key.public {
        return fail("Signing private key does not match the certificate's public key");
    }
    Ok(issuer)
}

fn subject_keys(
    reader: &Reader<'_>,
    options: &CertificateOptions,
    csr: Option<&Csr>,
) -> CallResult<(PublicKey, Option<PrivateKey>)> {
    if let Some(source) = Source::given(options.private_key.as_ref()) {
        let key = PrivateKey::load(reader, source, &options.private_key_passphrase)?;
        return Ok((key.public.clone(), Some(key)));
    }
    match (Source::given(options.public_key.as_ref()), csr) {
        (Some(source), _) => Ok((PublicKey::load(reader, source)?, None)),
        (None, Some(csr)) => Ok((csr.public_key.clone(), None)),
        (None, None) => fail(
            "This certificate is not self-signed (signing_cert is set) and thus needs public_key, private_key or csr \
             to derive public key to sign",
        ),
    }
}
