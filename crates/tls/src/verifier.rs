//! The checks themselves.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use crate::chain::Judge;
use crate::restate::{Restated, key_only};
use crate::{NameRules, StoredCertificate};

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
    trusted: Vec<StoredCertificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// `trusted` holds authorities, and servers' own certificates.
    pub fn new(check: Check, trusted: Vec<StoredCertificate>, provider: &CryptoProvider) -> Verifier {
        Verifier { check, trusted, algorithms: provider.signature_verification_algorithms }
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
        // For one that cannot be restated, rustls may be able to say what is wrong.
        let restated = Restated::new(certificate, name_rules.map(|rules| (host, rules))).ok();
        let usable = restated.as_ref().map_or(certificate, |it| &it.certificate);
        let parsed = ParsedCertificate::try_from(usable)?;

        let mut algorithms = self.algorithms.all.to_vec();
        let adapted: Vec<_>;
        if let Some(restated) = &restated {
            adapted = algorithms.iter().map(|algorithm| restated.adapt(*algorithm)).collect();
            algorithms = adapted.iter().map(|it| it as &dyn SignatureVerificationAlgorithm).collect();
        }
        Judge { store: &self.trusted, now }.check(certificate, usable, intermediates, &algorithms)?;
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
