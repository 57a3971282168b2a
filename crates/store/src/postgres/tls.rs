//! TLS to the database, with the checks that libpq makes for each `sslmode`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_tls::{Check, Verifier};
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Failure;

#[derive(Clone)]
pub struct TlsSettings {
    pub provider: Arc<CryptoProvider>,
    pub check: Check,
    /// `None` is the system's.
    pub authorities: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsSettings {
    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect, Failure> {
        let trusted = match self.check {
            Check::Nothing => Vec::new(),
            _ => natron_tls::trusted_certificates(self.authorities.as_deref())?,
        };
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(self.check, trusted, &self.provider)));
        Ok(MakeRustlsConnect::new(match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let identity = SingleCertAndKey::from(self.identity(certificate, key)?);
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err("sslcert and sslkey go together".into()),
        }))
    }

    fn identity(&self, certificate: &Path, key: &Path) -> Result<CertifiedKey, Failure> {
        let at_key = |error: &dyn std::error::Error| format!("{}: {error}", key.display());
        let private_key = PrivateKeyDer::from_pem_file(key).map_err(|error| at_key(&error))?;
        let signer = self.provider.key_provider.load_private_key(private_key).map_err(|error| at_key(&error))?;
        let identity = CertifiedKey::new(natron_tls::read_certificates(certificate)?, signer);
        match identity.keys_match() {
            Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
                Err(format!("{} is not the key of {}", key.display(), certificate.display()).into())
            }
            // rustls cannot look into a certificate of version 1. It is for the server to judge.
            _ => Ok(identity),
        }
    }
}
