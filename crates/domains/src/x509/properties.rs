//! The keywords that make up a subject and its extensions, such as `CN` and `subjectAltName`.

use natron_model::did_you_mean;
use natron_value::{Map, Value};
use x509_cert::ext::Extension;
use x509_cert::name::Name;

use super::extensions::{self, Parties, Place};
use super::name;
use super::values::{Checked, invalid};

/// The names of Salt's first x509 module, each with today's.
const OLD_NAMES: [(&str, &str); 30] = [
    ("algorithm", "digest"),
    ("commonName", "CN"),
    ("localityName", "L"),
    ("stateOrProvinceName", "ST"),
    ("organizationName", "O"),
    ("organizationUnitName", "OU"),
    ("givenName", "GN"),
    ("surname", "SN"),
    ("Email", "MAIL"),
    ("emailAddress", "MAIL"),
    ("serialNumber", "SERIALNUMBER"),
    ("X509v3 Basic Constraints", "basicConstraints"),
    ("X509v3 Key Usage", "keyUsage"),
    ("X509v3 Extended Key Usage", "extendedKeyUsage"),
    ("X509v3 Subject Key Identifier", "subjectKeyIdentifier"),
    ("X509v3 Authority Key Identifier", "authorityKeyIdentifier"),
    ("X509v3 Issuer Alternative Name", "issuerAltName"),
    ("issuserAltName", "issuerAltName"),
    ("Authority Information Access", "authorityInfoAccess"),
    ("X509v3 Subject Alternative Name", "subjectAltName"),
    ("X509v3 CRL Distribution Points", "crlDistributionPoints"),
    ("X509v3 Issuing Distribution Point", "issuingDistributionPoint"),
    ("X509v3 Certificate Policies", "certificatePolicies"),
    ("X509v3 Policy Constraints", "policyConstraints"),
    ("X509v3 Inhibit Any Policy", "inhibitAnyPolicy"),
    ("X509v3 Name Constraints", "nameConstraints"),
    ("OCSP No Check", "noCheck"),
    ("TLS Feature", "tlsfeature"),
    ("Netscape Comment", "nsComment"),
    ("Netscape Certificate Type", "nsCertType"),
];

/// Arguments of that module which have no effect now.
const OBSOLETE: [&str; 3] = ["text", "version", "serial_bits"];

pub fn with_short_names(mut arguments: Map) -> Map {
    for (old, new) in OLD_NAMES {
        if let Some(value) = arguments.remove(old) {
            arguments.insert(new, value);
        }
    }
    arguments
}

/// `subject`, or else the name that the keywords spell out.
pub fn subject(subject: Option<&Value>, keywords: &Map) -> Checked<Name> {
    subject.filter(|subject| subject.is_truthy()).map_or_else(|| name::of_attributes(keywords), name::parse)
}

pub fn extensions(place: Place, keywords: &Map, parties: Parties<'_>) -> Checked<Vec<Extension>> {
    let is_given = |key: &&str| keywords.get(*key).is_some_and(|value| !value.is_null());
    match ["nsComment", "nsCertType"].into_iter().find(is_given) {
        Some(key) => invalid(format!("{key} is currently not implemented.")),
        None => extensions::build(place, keywords, parties),
    }
}

/// A warning for each keyword that has no effect. `others` are the further arguments that a typo may be of.
pub fn unknown_keywords(place: Place, keywords: &Map, others: &[&'static str]) -> Vec<String> {
    let attributes = name::ATTRIBUTES.into_iter().map(|(key, _)| key);
    let known: Vec<&str> = attributes.chain(extensions::names_in(place)).chain(others.iter().copied()).collect();
    let keys = keywords.keys().map(Value::to_string);
    let unknown = keys.filter(|key| !known.contains(&key.as_str()) && !OBSOLETE.contains(&key.as_str()));
    unknown.map(|key| format!("'{key}' has no effect here.{}", did_you_mean(&key, known.iter().copied()))).collect()
}
