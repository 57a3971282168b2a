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
use super::signed::{Digest, Signer, envelope, just_made};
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
    pub issuer: Name,
    pub issuer_key: PublicKey,
    pub digest: Digest,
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
    /// For a certificate that this host signs.
    pub fn with_signer(reader: &Reader<'_>, options: &CertificateOptions) -> CallResult<(Draft, Signer)> {
        let Some(signing_key) = Source::given(options.signing_private_key.as_ref()) else {
            return fail("Creating a certificate locally at least requires a signing private key.");
        };
        let key = PrivateKey::load(reader, signing_key, &options.signing_private_key_passphrase)?;
        let draft = match Source::given(options.signing_cert.as_ref()) {
            Some(source) => Draft::under(load_issuer(reader, source, &key)?, reader, options)?,
            None => Draft::build(None, Applicant::load(reader, options, Some(&key))?, options)?,
        };
        Ok((draft, Signer { key, digest: options.digest }))
    }

    /// For a certificate that `issuer` signs.
    pub fn under(issuer: Certificate, reader: &Reader<'_>, options: &CertificateOptions) -> CallResult<Draft> {
        Draft::build(Some(issuer), Applicant::load(reader, options, None)?, options)
    }

    fn build(issuer: Option<Certificate>, applicant: Applicant, options: &CertificateOptions) -> CallResult<Draft> {
        let Applicant { public_key, private_key, csr } = applicant;
        let issuer_key = issuer.as_ref().map_or_else(|| public_key.clone(), Certificate::public_key);
        let keywords = &options.properties.0;
        let subject = properties::subject(options.subject.as_ref(), keywords)?;
        let parties =
            Parties { subject_key: Some(&public_key), issuer_key: Some(&issuer_key), issuer: issuer.as_ref() };
        let mut extensions = properties::extensions(Place::Certificate, keywords, parties)?;
        if let Some(csr) = &csr {
            extensions::add_requested(&mut extensions, &csr.extensions);
        }
        Ok(Draft {
            issuer: issuer.map_or_else(|| subject.clone(), |issuer| issuer.body.subject),
            issuer_key,
            digest: options.digest,
            subject,
            public_key,
            private_key,
            serial: options.serial_number.clone(),
            not_before: options.not_before.unwrap_or_else(Date::now),
            not_after: options.not_after.unwrap_or_else(|| Date::in_days(options.days_valid)),
            extensions,
        })
    }

    pub fn sign(&self, view: &View, signer: &Signer) -> CallResult<Certificate> {
        just_made(Certificate::from_der(signer.sign(view, &self.body()?)?))
    }

    /// The certificate with an empty signature, which stands in for the real one in a dry run.
    pub fn unsigned(&self) -> CallResult<Certificate> {
        let algorithm = self.digest.algorithm_with(&self.issuer_key)?;
        just_made(Certificate::from_der(envelope(&self.body()?, &algorithm, &[0])?))
    }

    fn body(&self) -> CallResult<Vec<u8>> {
        if self.not_after < self.not_before {
            return fail("The certificate would expire before it becomes valid");
        }
        let body = TbsCertificate {
            version: Version::V3,
            serial_number: encode_serial(&self.serial.clone().map_or_else(Serial::random, Ok)?)?,
            signature: self.digest.algorithm_with(&self.issuer_key)?,
            issuer: self.issuer.clone(),
            validity: Validity { not_before: self.not_before.encode()?, not_after: self.not_after.encode()? },
            subject: self.subject.clone(),
            subject_public_key_info: self.public_key.0.clone(),
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: (!self.extensions.is_empty()).then(|| self.extensions.clone()),
        };
        Ok(body.to_der().map_err(Invalid::from)?)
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

/// The keys of whoever gets the certificate.
pub struct Applicant {
    pub public_key: PublicKey,
    pub private_key: Option<PrivateKey>,
    pub csr: Option<Csr>,
}

impl Applicant {
    /// `own_key` is that of a self-signed certificate, which wins over the options.
    pub fn load(
        reader: &Reader<'_>,
        options: &CertificateOptions,
        own_key: Option<&PrivateKey>,
    ) -> CallResult<Applicant> {
        let csr = Source::given(options.csr.as_ref()).map(|source| Csr::load(reader, source)).transpose()?;
        let private_key = match (own_key, Source::given(options.private_key.as_ref())) {
            (Some(key), _) => Some(key.clone()),
            (None, Some(source)) => Some(PrivateKey::load(reader, source, &options.private_key_passphrase)?),
            (None, None) => None,
        };
        let public_key = match (&private_key, Source::given(options.public_key.as_ref()), &csr) {
            (Some(key), ..) => key.public.clone(),
            (None, Some(source), _) => PublicKey::load(reader, source)?,
            (None, None, Some(csr)) => csr.public_key.clone(),
            (None, None, None) => {
                return fail(
                    "This certificate is not self-signed (signing_cert is set) and thus needs public_key, private_key \
                     or csr to derive public key to sign",
                );
            }
        };
        Ok(Applicant { public_key, private_key, csr })
    }
}
