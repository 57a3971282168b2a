//! The limits that a certificate sets on its own use, by OpenSSL's rules.
//!
//! webpki heeds no key usage, and of a trusted certificate only the name, the key and the name constraints.

use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use x509_cert::Version;
use x509_cert::der::Decode;
use x509_cert::der::asn1::{BitStringRef, ObjectIdentifier};
use x509_cert::der::oid::db::rfc5280 as oid;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

use crate::x509::TbsCertificate;

/// `nsCertType`, which came before the extended key usage.
const NETSCAPE_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const NETSCAPE_SERVER_BIT: usize = 1;

/// The extensions that an authority may mark as critical.
const KNOWN_EXTENSIONS: [ObjectIdentifier; 11] = [
    NETSCAPE_TYPE,
    oid::ID_CE_BASIC_CONSTRAINTS,
    oid::ID_CE_CERTIFICATE_POLICIES,
    oid::ID_CE_CRL_DISTRIBUTION_POINTS,
    oid::ID_CE_EXT_KEY_USAGE,
    oid::ID_CE_INHIBIT_ANY_POLICY,
    oid::ID_CE_KEY_USAGE,
    oid::ID_CE_NAME_CONSTRAINTS,
    oid::ID_CE_POLICY_CONSTRAINTS,
    oid::ID_CE_POLICY_MAPPINGS,
    oid::ID_CE_SUBJECT_ALT_NAME,
];

/// Whether a server may show the certificate as its own.
pub(crate) fn is_for_a_server(certificate: &TbsCertificate) -> bool {
    let suits_tls = |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    let names_servers = |extension: &Extension| {
        let types = BitStringRef::from_der(extension.extn_value.as_bytes());
        types.is_ok_and(|types| types.bits().nth(NETSCAPE_SERVER_BIT) == Some(true))
    };
    let mut netscape_types = extensions(certificate).filter(|extension| extension.extn_id == NETSCAPE_TYPE);
    key_usage_allows(certificate, suits_tls) && purposes_cover_servers(certificate) && netscape_types.all(names_servers)
}

/// Whether the extended key usage, if there is one, has TLS servers.
pub(crate) fn purposes_cover_servers(certificate: &TbsCertificate) -> bool {
    let stated = certificate.get::<ExtendedKeyUsage>();
    stated.is_ok_and(|stated| stated.is_none_or(|(_, purposes)| purposes.0.contains(&oid::ID_KP_SERVER_AUTH)))
}

/// Whether it may sign certificates. This allows for roots from before the basic constraints.
pub(crate) fn is_authority(certificate: &TbsCertificate) -> bool {
    let claims_to_be = match certificate.get::<BasicConstraints>() {
        Ok(Some((_, constraints))) => constraints.ca,
        Ok(None) if certificate.version == Version::V1 => is_self_issued(certificate),
        Ok(None) => extensions(certificate).any(|extension| extension.extn_id == oid::ID_CE_KEY_USAGE),
        Err(_) => false,
    };
    claims_to_be && key_usage_allows(certificate, |usage| usage.key_cert_sign())
}

/// Whether that many authorities may stand between this one and a server.
pub(crate) fn allows_below(certificate: &TbsCertificate, authorities: usize) -> bool {
    let constraints = certificate.get::<BasicConstraints>().ok().flatten();
    let limit = constraints.and_then(|(_, constraints)| constraints.path_len_constraint);
    limit.is_none_or(|limit| authorities <= limit.into())
}

pub(crate) fn is_self_issued(certificate: &TbsCertificate) -> bool {
    certificate.issuer == certificate.subject
}

pub(crate) fn has_unknown_critical_extension(certificate: &TbsCertificate) -> bool {
    extensions(certificate).any(|extension| extension.critical && !KNOWN_EXTENSIONS.contains(&extension.extn_id))
}

pub(crate) fn check_dates(certificate: &TbsCertificate, time: UnixTime) -> Result<(), CertificateError> {
    let not_before = UnixTime::since_unix_epoch(certificate.validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(certificate.validity.not_after.to_unix_duration());
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before })
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after })
    } else {
        Ok(())
    }
}

/// A certificate that states no key usage allows all, and one that states it badly allows none.
fn key_usage_allows(certificate: &TbsCertificate, is_enough: impl Fn(KeyUsage) -> bool) -> bool {
    certificate.get::<KeyUsage>().is_ok_and(|stated| stated.is_none_or(|(_, usage)| is_enough(usage)))
}

fn extensions(certificate: &TbsCertificate) -> impl Iterator<Item = &Extension> {
    certificate.extensions.iter().flatten()
}
