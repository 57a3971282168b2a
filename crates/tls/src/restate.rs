//! A server's certificate in the form that rustls takes.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName, SignatureVerificationAlgorithm,
};
use x509_cert::Version;
use x509_cert::der::asn1::{AnyRef, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};

use crate::NameRules;
use crate::x509::{Certificate, TbsCertificate};

/// A version 3 certificate that says what the original does, but does not claim to be an authority's.
pub(crate) struct Restated {
    pub certificate: CertificateDer<'static>,
    /// The part that a signature covers.
    content: Vec<u8>,
    /// That part of the original, which is what its issuer signed.
    original_content: Vec<u8>,
}

impl Restated {
    /// With a host, a common name that counts for it is listed as an alternative name. So it is also held against the
    /// name constraints of the authorities.
    pub fn new(original: &[u8], host: Option<(&ServerName<'_>, NameRules)>) -> der::Result<Restated> {
        let mut certificate = Certificate::from_der(original)?;
        let content = &mut certificate.tbs_certificate;
        content.version = Version::V3;
        remove_extension::<BasicConstraints>(content);
        if let Some((host, rules)) = host {
            list_common_name(content, host, rules)?;
        }
        let [original_content, _algorithm, _signature] = <[AnyRef; 3]>::from_der(original)?;
        Ok(Restated {
            content: content.to_der()?,
            original_content: original_content.to_der()?,
            certificate: certificate.to_der()?.into(),
        })
    }

    /// The algorithm, made to check this certificate's signature against the original's bytes.
    pub fn adapt<'a>(&'a self, algorithm: &'a dyn SignatureVerificationAlgorithm) -> OverOriginal<'a> {
        OverOriginal { algorithm, content: &self.content, original_content: &self.original_content }
    }
}

/// A certificate with the same key and no extensions, which is all that the signature of a handshake is about.
pub(crate) fn key_only(original: &[u8]) -> der::Result<CertificateDer<'static>> {
    let mut certificate = Certificate::from_der(original)?;
    certificate.tbs_certificate.version = Version::V3;
    certificate.tbs_certificate.extensions = None;
    Ok(certificate.to_der()?.into())
}

fn list_common_name(content: &mut TbsCertificate, host: &ServerName<'_>, rules: NameRules) -> der::Result<()> {
    let (critical, mut names) = content.get::<SubjectAltName>()?.unwrap_or_default();
    let Some(implied) = rules.implied_name(content, &names.0, host) else { return Ok(()) };
    names.0.push(implied);
    remove_extension::<SubjectAltName>(content);
    let extn_value = OctetString::new(names.to_der()?)?;
    content.extensions.get_or_insert_default().push(Extension { extn_id: SubjectAltName::OID, critical, extn_value });
    Ok(())
}

fn remove_extension<T: AssociatedOid>(content: &mut TbsCertificate) {
    let mut extensions = content.extensions.take().unwrap_or_default();
    extensions.retain(|extension| extension.extn_id != T::OID);
    content.extensions = (!extensions.is_empty()).then_some(extensions);
}

#[derive(Debug)]
pub(crate) struct OverOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    content: &'a [u8],
    original_content: &'a [u8],
}

impl SignatureVerificationAlgorithm for OverOriginal<'_> {
    /// No other certificate of a chain can have the restated content, since that is not an authority's.
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let signed = if message == self.content { self.original_content } else { message };
        self.algorithm.verify_signature(public_key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
