//! Certificate signing requests.

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};
use x509_cert::attr::Attribute;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::name::Name;
use x509_cert::request::{CertReqInfo, ExtensionReq, Version};

use super::extensions::{Parties, Place};
use super::key::PublicKey;
use super::pem::Encoding;
use super::properties;
use super::reader::{Reader, Source};
use super::signed::{Signed, Signer};
use super::values::Invalid;

pub const LABEL: &str = "CERTIFICATE REQUEST";

pub struct Csr {
    pub signed: Signed,
    pub encoding: Encoding,
    pub subject: Name,
    pub public_key: PublicKey,
    pub extensions: Vec<Extension>,
}

impl Csr {
    pub fn parse(content: &[u8]) -> Option<Csr> {
        let (der, encoding) = Encoding::decode(LABEL, content)?;
        let signed = Signed::parse(der)?;
        let body = CertReqInfo::from_der(&signed.body).ok()?;
        let extensions = match body.attributes.iter().find(|attribute| attribute.oid == ExtensionReq::OID) {
            Some(attribute) => attribute.values.get(0)?.decode_as().ok()?,
            None => Vec::new(),
        };
        Some(Csr { signed, encoding, subject: body.subject, public_key: PublicKey(body.public_key), extensions })
    }

    pub fn load(reader: &Reader<'_>, source: &Source) -> CallResult<Csr> {
        let csr = Csr::parse(&reader.read(source)?);
        csr.ok_or_else(|| {
            CallError::failed("Could not load the certificate signing request, neither as PEM nor as DER.")
        })
    }
}

/// A request that is ready to be signed.
pub struct CsrDraft {
    pub signer: Signer,
    pub subject: Name,
    pub extensions: Vec<Extension>,
}

impl CsrDraft {
    pub fn new(signer: Signer, subject: Option<&Value>, keywords: &Map) -> CallResult<CsrDraft> {
        let parties = Parties { subject_key: Some(&signer.key.public), ..Parties::default() };
        let extensions = properties::extensions(Place::Csr, keywords, parties)?;
        Ok(CsrDraft { signer, subject: properties::subject(subject, keywords)?, extensions })
    }

    /// Gives DER.
    pub fn sign(&self, view: &View) -> CallResult<Vec<u8>> {
        self.signer.sign(view, &self.body().map_err(Invalid::from)?)
    }

    fn body(&self) -> der::Result<Vec<u8>> {
        let mut attributes = Vec::new();
        if !self.extensions.is_empty() {
            attributes.push(Attribute::try_from(ExtensionReq(self.extensions.clone()))?);
        }
        let body = CertReqInfo {
            version: Version::V1,
            subject: self.subject.clone(),
            public_key: self.signer.key.public.0.clone(),
            attributes: attributes.try_into()?,
        };
        body.to_der()
    }
}
