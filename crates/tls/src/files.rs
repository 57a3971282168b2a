//! Where certificates are kept.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::trust::StoredCertificate;

/// The PEM label of a certificate that may be followed by marks of trust or distrust.
const MARKED_LABEL: &str = "TRUSTED CERTIFICATE-----";
const PLAIN_LABEL: &str = "CERTIFICATE-----";

/// The certificates in a file, or else those in the system's trust store or in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn trusted_certificates(file: Option<&Path>) -> Result<Vec<StoredCertificate>, String> {
    if let Some(file) = file {
        return parse_store(&read_text(file)?, file);
    }
    let plain = rustls_native_certs::load_native_certs().certs;
    let mut store: Vec<_> = plain.into_iter().map(StoredCertificate::unmarked).collect();
    // That crate passes over certificates with marks, and over files that it cannot read.
    if let Some(file) = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from)
        && let Ok(text) = read_text(&file)
        && text.contains(MARKED_LABEL)
    {
        store.extend(parse_store(&text, &file)?);
    }
    Ok(store)
}

/// An error names the file.
pub fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    parse_pem(&read_text(file)?, file)
}

fn parse_store(text: &str, file: &Path) -> Result<Vec<StoredCertificate>, String> {
    // The PEM reader skips sections whose label it does not know.
    let sections = parse_pem(&text.replace(MARKED_LABEL, PLAIN_LABEL), file)?;
    let parse = |(index, section): (usize, &CertificateDer<'_>)| {
        StoredCertificate::parse(section).map_err(|_| at(file, format!("its certificate {} is malformed", index + 1)))
    };
    sections.iter().enumerate().map(parse).collect()
}

fn parse_pem(text: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let sections = CertificateDer::pem_slice_iter(text.as_bytes());
    let found: Vec<_> = sections.collect::<Result<_, _>>().map_err(|error| at(file, error))?;
    if found.is_empty() { Err(at(file, "it holds no certificate in PEM form")) } else { Ok(found) }
}

/// Only the comments between the sections can be other than ASCII.
fn read_text(file: &Path) -> Result<String, String> {
    let bytes = std::fs::read(file).map_err(|error| at(file, error))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn at(file: &Path, reason: impl Display) -> String {
    format!("{}: {reason}", file.display())
}
