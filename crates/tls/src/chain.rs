//! Whether a trust store vouches for a server's certificate.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, OtherError};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath, anchor_from_trusted_cert};
use x509_cert::der::Decode;

use crate::limits;
use crate::trust::{Mark, StoredCertificate};
use crate::x509::{Certificate, TbsCertificate};

/// Why a certificate with the right signatures is refused. The text follows "the server's certificate".
#[derive(Clone, Copy, Debug)]
pub(crate) enum Objection {
    Distrusted,
    NoAuthority,
    OutOfDate,
    OtherPurpose,
    TooDeep,
    UnknownExtension,
}

impl fmt::Display for Objection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self {
            Objection::Distrusted => "it or an authority above it is marked as not trusted for TLS servers",
            Objection::NoAuthority => "a certificate above it may not sign others (basicConstraints, keyUsage)",
            Objection::OutOfDate => "an authority above it has expired or is not valid yet",
            Objection::OtherPurpose => "an authority above it is not meant for TLS servers (extendedKeyUsage)",
            Objection::TooDeep => "its chain is longer than an authority above it allows (pathlen)",
            Objection::UnknownExtension => "an authority above it has an unknown critical extension",
        };
        write!(formatter, "is not trusted: {reason}")
    }
}

impl std::error::Error for Objection {}

impl From<Objection> for CertificateError {
    fn from(objection: Objection) -> CertificateError {
        CertificateError::Other(OtherError(Arc::new(objection)))
    }
}

/// A trust store at one moment.
pub(crate) struct Judge<'a> {
    pub store: &'a [StoredCertificate],
    pub now: UnixTime,
}

impl Judge<'_> {
    /// `restated` is the `original` in the form that webpki takes, and the `algorithms` are adapted to it.
    pub fn check(
        &self,
        original: &CertificateDer<'_>,
        restated: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<(), CertificateError> {
        if self.is_distrusted(restated) {
            return Err(Objection::Distrusted.into());
        }
        let content = parse(original).ok_or(CertificateError::BadEncoding)?;
        let copies = || self.store.iter().filter(|stored| stored.certificate == *original);
        if !limits::is_for_a_server(&content) && !copies().any(|stored| stored.mark == Mark::Trusted) {
            return Err(CertificateError::InvalidPurpose);
        }
        if copies().next().is_some() {
            return limits::check_dates(&content, self.now);
        }
        self.find_path(restated, intermediates, algorithms)
    }

    fn find_path(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<(), CertificateError> {
        let (roots, anchors): (Vec<_>, Vec<_>) = (self.store.iter())
            .filter_map(|stored| Some((stored, anchor_from_trusted_cert(&stored.certificate).ok()?)))
            .unzip();
        // After an objection webpki goes on to other paths, as it must for a root that was renewed or cross-signed.
        let objection = Cell::new(None);
        let check_path = |path: &VerifiedPath<'_>| {
            let place = anchors.iter().position(|anchor| std::ptr::eq(anchor, path.anchor()));
            let root = roots[place.ok_or(webpki::Error::UnknownIssuer)?];
            self.check_authorities(path, root).map_err(|found| {
                objection.set(objection.get().or(Some(found)));
                webpki::Error::UnknownIssuer
            })
        };
        let server = EndEntityCert::try_from(certificate).map_err(translate)?;
        let usage = KeyUsage::server_auth();
        match server.verify_for_usage(algorithms, &anchors, intermediates, self.now, usage, None, Some(&check_path)) {
            Ok(_) => Ok(()),
            Err(error) => Err(objection.get().map_or_else(|| translate(error), CertificateError::from)),
        }
    }

    /// What webpki leaves unchecked in a path.
    fn check_authorities(&self, path: &VerifiedPath<'_>, root: &StoredCertificate) -> Result<(), Objection> {
        let mut depth = 0;
        for intermediate in path.intermediate_certificates().map(|certificate| certificate.der()) {
            require(!self.is_distrusted(&intermediate), Objection::Distrusted)?;
            let content = parse(&intermediate).filter(limits::is_authority).ok_or(Objection::NoAuthority)?;
            // An authority's new key, signed with its old one, does not count.
            depth += usize::from(!limits::is_self_issued(&content));
        }
        require(!self.is_distrusted(&root.certificate), Objection::Distrusted)?;
        // The parser is stricter than some old authorities were.
        let Some(content) = parse(&root.certificate) else { return Ok(()) };
        require(limits::is_authority(&content), Objection::NoAuthority)?;
        require(limits::check_dates(&content, self.now).is_ok(), Objection::OutOfDate)?;
        require(root.mark == Mark::Trusted || limits::purposes_cover_servers(&content), Objection::OtherPurpose)?;
        require(limits::allows_below(&content, depth), Objection::TooDeep)?;
        require(!limits::has_unknown_critical_extension(&content), Objection::UnknownExtension)
    }

    /// Distrust is of a name with a key, so it also covers an unmarked copy and one that was issued again.
    fn is_distrusted(&self, certificate: &CertificateDer<'_>) -> bool {
        let identity = |certificate: &CertificateDer<'_>| {
            let anchor = anchor_from_trusted_cert(certificate).ok()?.to_owned();
            Some((anchor.subject, anchor.subject_public_key_info))
        };
        let distrusted = self.store.iter().filter(|stored| stored.mark == Mark::Distrusted);
        distrusted.map(|stored| identity(&stored.certificate)).any(|other| other == identity(certificate))
    }
}

fn require(holds: bool, objection: Objection) -> Result<(), Objection> {
    if holds { Ok(()) } else { Err(objection) }
}

fn parse(certificate: &[u8]) -> Option<TbsCertificate> {
    Certificate::from_der(certificate).ok().map(|parsed| parsed.tbs_certificate)
}

/// The errors that have sentences of their own, in the terms of rustls.
fn translate(error: webpki::Error) -> CertificateError {
    use webpki::Error;
    match error {
        Error::UnknownIssuer => CertificateError::UnknownIssuer,
        Error::CertExpired { time, not_after } => CertificateError::ExpiredContext { time, not_after },
        Error::CertNotValidYet { time, not_before } => CertificateError::NotValidYetContext { time, not_before },
        Error::InvalidCertValidity => CertificateError::Expired,
        Error::InvalidSignatureForPublicKey => CertificateError::BadSignature,
        Error::BadDer | Error::BadDerTime | Error::TrailingData(_) => CertificateError::BadEncoding,
        Error::RequiredEkuNotFoundContext(_) => Objection::OtherPurpose.into(),
        Error::PathLenConstraintViolated => Objection::TooDeep.into(),
        Error::UnsupportedSignatureAlgorithmContext(context) => {
            CertificateError::UnsupportedSignatureAlgorithmContext {
                signature_algorithm_id: context.signature_algorithm_id,
                supported_algorithms: context.supported_algorithms,
            }
        }
        Error::UnsupportedSignatureAlgorithmForPublicKeyContext(context) => {
            CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext {
                signature_algorithm_id: context.signature_algorithm_id,
                public_key_algorithm_id: context.public_key_algorithm_id,
            }
        }
        other => CertificateError::Other(OtherError(Arc::new(other))),
    }
}
