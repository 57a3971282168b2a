//! The checks themselves.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Version;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};

use crate::NameRules;
use crate::restate::{Restated, key_only};
use crate::x509::{Certificate, TbsCertificate};

/// What must be right about a server's certificate. The server always has to prove that it holds the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Issuer,
    IssuerAndName(NameRules),
}

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// `trusted` holds authorities, and servers' own certificates.
    pub fn new(check: Check, trusted: Vec<CertificateDer<'static>>, provider: &CryptoProvider) -> Verifier {
        Verifier { check, trusted, algorithms: provider.signature_verification_algorithms }
    }

    /// The trusted certificates that can vouch for others at this time. rustls would take any.
    fn authorities(&self, now: UnixTime) -> RootCertStore {
        let can_vouch = |certificate: &&CertificateDer<'_>| {
            // The parser is stricter than some old authorities were.
            let Ok(parsed) = Certificate::from_der(certificate) else { return true };
            is_authority(&parsed.tbs_certificate) && check_dates(&parsed, now).is_ok()
        };
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(self.trusted.iter().filter(can_vouch).cloned());
        authorities
    }
}

/// By OpenSSL's rules, which allow for roots from before the basic constraints.
fn is_authority(certificate: &TbsCertificate) -> bool {
    match (certificate.get::<BasicConstraints>(), certificate.get::<KeyUsage>()) {
        (Ok(Some((_, constraints))), _) => constraints.ca,
        (_, Ok(Some((_, usage)))) => usage.key_cert_sign(),
        _ => certificate.version == Version::V1 && certificate.issuer == certificate.subject,
    }
}

fn check_dates(certificate: &Certificate, time: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before })
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after })
    } else {
        Ok(())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let name_rules = match self.check {
            Check::Nothing => return Ok(ServerCertVerified::assertion()),
            Check::Issuer => None,
            Check::IssuerAndName(rules) => Some(rules),
        };
        // One that cannot be restated is judged as it is.
        let restated = Restated::new(certificate, name_rules.map(|rules| (host, rules))).ok();
        let parsed = ParsedCertificate::try_from(restated.as_ref().map_or(certificate, |it| &it.certificate))?;

        if self.trusted.iter().any(|trusted| trusted == certificate) {
            let own = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
            check_dates(&own, now)?;
        } else {
            let mut algorithms = self.algorithms.all.to_vec();
            let adapted: Vec<_>;
            if let Some(restated) = &restated {
                adapted = algorithms.iter().map(|algorithm| restated.adapt(*algorithm)).collect();
                algorithms = adapted.iter().map(|it| it as &dyn SignatureVerificationAlgorithm).collect();
            }
            let authorities = self.authorities(now);
            verify_server_cert_signed_by_trust_anchor(&parsed, &authorities, intermediates, now, &algorithms)?;
        }
        if name_rules.is_some() {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = key_only(certificate);
        verify_tls12_signature(message, key.as_ref().unwrap_or(certificate), signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = key_only(certificate);
        verify_tls13_signature(message, key.as_ref().unwrap_or(certificate), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
