//! Parsed certificates, with serial numbers of any length, as OpenSSL and rustls allow.

use x509_cert::certificate::{CertificateInner, Profile, TbsCertificateInner};
use x509_cert::der;
use x509_cert::serial_number::SerialNumber;

pub(crate) type Certificate = CertificateInner<AnySerial>;
/// The part of a certificate that its issuer signs.
pub(crate) type TbsCertificate = TbsCertificateInner<AnySerial>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AnySerial;

impl Profile for AnySerial {
    fn check_serial_number(_: &SerialNumber<AnySerial>) -> der::Result<()> {
        Ok(())
    }
}
