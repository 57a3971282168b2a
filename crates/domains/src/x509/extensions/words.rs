//! Salt's words for the values in extensions.

use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::ext::pkix::crl::dp::Reasons;
use x509_cert::ext::pkix::{CrlReason, KeyUsages};

use crate::x509::values::{Checked, Invalid, oid};

pub const KEY_USAGES: [(&str, KeyUsages); 9] = [
    ("cRLSign", KeyUsages::CRLSign),
    ("dataEncipherment", KeyUsages::DataEncipherment),
    ("decipherOnly", KeyUsages::DecipherOnly),
    ("digitalSignature", KeyUsages::DigitalSignature),
    ("encipherOnly", KeyUsages::EncipherOnly),
    ("keyAgreement", KeyUsages::KeyAgreement),
    ("keyCertSign", KeyUsages::KeyCertSign),
    ("keyEncipherment", KeyUsages::KeyEncipherment),
    ("nonRepudiation", KeyUsages::NonRepudiation),
];

pub const EXTENDED_KEY_USAGES: [(&str, ObjectIdentifier); 14] = [
    ("serverAuth", oid("1.3.6.1.5.5.7.3.1")),
    ("clientAuth", oid("1.3.6.1.5.5.7.3.2")),
    ("codeSigning", oid("1.3.6.1.5.5.7.3.3")),
    ("emailProtection", oid("1.3.6.1.5.5.7.3.4")),
    ("timeStamping", oid("1.3.6.1.5.5.7.3.8")),
    ("OCSPSigning", oid("1.3.6.1.5.5.7.3.9")),
    ("ipsecIKE", oid("1.3.6.1.5.5.7.3.17")),
    ("pkInitKDC", oid("1.3.6.1.5.2.3.5")),
    ("msSmartcardLogin", oid("1.3.6.1.4.1.311.20.2.2")),
    ("msCodeInd", oid("1.3.6.1.4.1.311.2.1.21")),
    ("msCodeCom", oid("1.3.6.1.4.1.311.2.1.22")),
    ("msCTLSign", oid("1.3.6.1.4.1.311.10.3.1")),
    ("msEFS", oid("1.3.6.1.4.1.311.10.3.4")),
    ("anyExtendedKeyUsage", oid("2.5.29.37.0")),
];

pub const ACCESS_METHODS: [(&str, ObjectIdentifier); 3] = [
    ("OCSP", oid("1.3.6.1.5.5.7.48.1")),
    ("caIssuers", oid("1.3.6.1.5.5.7.48.2")),
    ("caRepository", oid("1.3.6.1.5.5.7.48.5")),
];

pub const PRACTICE_STATEMENT: ObjectIdentifier = oid("1.3.6.1.5.5.7.2.1");
pub const USER_NOTICE: ObjectIdentifier = oid("1.3.6.1.5.5.7.2.2");

pub const TLS_FEATURES: [(&str, u16); 2] = [("status_request", 5), ("status_request_v2", 17)];

/// Why one certificate was revoked.
pub const REASONS: [(&str, CrlReason); 10] = [
    ("unspecified", CrlReason::Unspecified),
    ("keyCompromise", CrlReason::KeyCompromise),
    ("cACompromise", CrlReason::CaCompromise),
    ("affiliationChanged", CrlReason::AffiliationChanged),
    ("superseded", CrlReason::Superseded),
    ("cessationOfOperation", CrlReason::CessationOfOperation),
    ("certificateHold", CrlReason::CertificateHold),
    ("removeFromCRL", CrlReason::RemoveFromCRL),
    ("privilegeWithdrawn", CrlReason::PrivilegeWithdrawn),
    ("aACompromise", CrlReason::AaCompromise),
];

/// The reasons that a distribution point can be limited to, in alphabetical order.
pub const REASON_FLAGS: [(&str, Reasons); 8] = [
    ("aACompromise", Reasons::AaCompromise),
    ("affiliationChanged", Reasons::AffiliationChanged),
    ("cACompromise", Reasons::CaCompromise),
    ("certificateHold", Reasons::CertificateHold),
    ("cessationOfOperation", Reasons::CessationOfOperation),
    ("keyCompromise", Reasons::KeyCompromise),
    ("privilegeWithdrawn", Reasons::PrivilegeWithdrawn),
    ("superseded", Reasons::Superseded),
];

pub fn meaning<T: Copy>(word: &str, table: &[(&str, T)]) -> Checked<T> {
    let found = table.iter().find(|(known, _)| *known == word).map(|(_, meaning)| *meaning);
    let words = || Vec::from_iter(table.iter().map(|(known, _)| *known)).join(", ");
    found.ok_or_else(|| Invalid(format!("'{word}' is none of {}", words())))
}

pub fn word_for<T: PartialEq>(meaning: &T, table: &[(&'static str, T)]) -> Option<&'static str> {
    table.iter().find(|(_, known)| known == meaning).map(|(word, _)| *word)
}
