//! The certificates of a trust store, with the marks that `openssl x509 -addtrust` and `-addreject` put on them.

use rustls::pki_types::CertificateDer;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::der::{self, Decode, Reader, SliceReader, Tag, TagNumber, Tagged};

const TRUSTED_USES: Tag = Tag::Sequence;
const REJECTED_USES: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };

#[derive(Debug)]
pub struct StoredCertificate {
    pub(crate) certificate: CertificateDer<'static>,
    pub(crate) mark: Mark,
}

/// What a store says of a certificate's use for TLS servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// It is trusted for the uses that it states itself.
    Unmarked,
    /// It is trusted whatever uses it states.
    Trusted,
    /// It is rejected, or trusted for other uses only.
    Distrusted,
}

impl StoredCertificate {
    pub(crate) fn unmarked(certificate: CertificateDer<'static>) -> StoredCertificate {
        StoredCertificate { certificate, mark: Mark::Unmarked }
    }

    /// Reads a certificate and any marks after it.
    pub(crate) fn parse(bytes: &[u8]) -> der::Result<StoredCertificate> {
        let certificate = SliceReader::new(bytes)?.tlv_bytes()?;
        let marks = &bytes[certificate.len()..];
        let mark = if marks.is_empty() { Mark::Unmarked } else { Mark::parse(marks)? };
        Ok(StoredCertificate { certificate: certificate.to_vec().into(), mark })
    }
}

impl Mark {
    /// The bytes are OpenSSL's `X509_CERT_AUX`.
    fn parse(bytes: &[u8]) -> der::Result<Mark> {
        let mut mark = Mark::Unmarked;
        for field in Vec::<AnyRef>::from_der(bytes)? {
            match field.tag() {
                TRUSTED_USES if covers_servers(field)? => mark = Mark::Trusted,
                TRUSTED_USES => return Ok(Mark::Distrusted),
                REJECTED_USES if covers_servers(field)? => return Ok(Mark::Distrusted),
                _ => {}
            }
        }
        Ok(mark)
    }
}

fn covers_servers(list: AnyRef<'_>) -> der::Result<bool> {
    let uses: Vec<ObjectIdentifier> = AnyRef::new(Tag::Sequence, list.value())?.decode_as()?;
    Ok(uses.contains(&ID_KP_SERVER_AUTH) || uses.contains(&ANY_EXTENDED_KEY_USAGE))
}
