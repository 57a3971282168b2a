//! Where certificates are kept.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// The certificates in a file, or else those in the system's trust store or in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn trusted_certificates(file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, String> {
    file.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), read_certificates)
}

/// An error names the file.
pub fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let at_file = |reason: &dyn std::fmt::Display| format!("{}: {reason}", file.display());
    let text = std::fs::read(file).map_err(|error| at_file(&error))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let found: Vec<_> = CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>().map_err(|it| at_file(&it))?;
    if found.is_empty() { Err(at_file(&"it holds no certificate in PEM form")) } else { Ok(found) }
}
