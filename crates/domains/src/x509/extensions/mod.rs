//! Extensions: which there are, where each may stand, and how two sets of them differ.

mod build;
mod describe;
mod spec;
mod words;

use natron_value::{Map, Value, map};
use x509_cert::der::asn1::{ObjectIdentifier, OctetString};
use x509_cert::ext::Extension;

use self::spec::Spec;
use super::certificate::Certificate;
use super::key::PublicKey;
use super::values::{Checked, Invalid, oid};

pub const SUBJECT_KEY_IDENTIFIER: ObjectIdentifier = oid("2.5.29.14");
pub const SUBJECT_ALT_NAME: ObjectIdentifier = oid("2.5.29.17");
pub const CRL_NUMBER: ObjectIdentifier = oid("2.5.29.20");

/// What an extension can be a part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Certificate,
    Csr,
    Crl,
    CrlEntry,
}

/// What some extensions are derived from.
#[derive(Clone, Copy, Default)]
pub struct Parties<'a> {
    pub subject_key: Option<&'a PublicKey>,
    pub issuer_key: Option<&'a PublicKey>,
    /// `None` for a self-signed certificate.
    pub issuer: Option<&'a Certificate>,
}

type Build = fn(&Spec, Parties<'_>) -> Checked<Vec<u8>>;
type Describe = fn(&[u8]) -> Checked<Map>;

struct Kind {
    /// The argument.
    name: &'static str,
    oid: ObjectIdentifier,
    places: &'static [Place],
    build: Build,
    describe: Describe,
}

const fn kind(name: &'static str, dotted: &str, places: &'static [Place], build: Build, describe: Describe) -> Kind {
    Kind { name, oid: oid(dotted), places, build, describe }
}

/// What a subject may ask for.
const OF_SUBJECT: &[Place] = &[Place::Certificate, Place::Csr];
const OF_ISSUER: &[Place] = &[Place::Certificate, Place::Crl];
const OF_CERTIFICATE: &[Place] = &[Place::Certificate];
const OF_CRL: &[Place] = &[Place::Crl];
const OF_ENTRY: &[Place] = &[Place::CrlEntry];

/// In the order in which they stand in a certificate.
#[rustfmt::skip]
const KINDS: [Kind; 22] = [
    kind("basicConstraints", "2.5.29.19", OF_SUBJECT, build::basic_constraints, describe::basic_constraints),
    kind("keyUsage", "2.5.29.15", OF_SUBJECT, build::key_usage, describe::key_usage),
    kind("extendedKeyUsage", "2.5.29.37", OF_SUBJECT, build::extended_key_usage, describe::extended_key_usage),
    kind("subjectKeyIdentifier", "2.5.29.14", OF_SUBJECT, build::subject_key, describe::subject_key),
    kind("authorityKeyIdentifier", "2.5.29.35", OF_ISSUER, build::authority_key, describe::authority_key),
    kind("issuerAltName", "2.5.29.18", OF_ISSUER, build::issuer_names, describe::names),
    kind("authorityInfoAccess", "1.3.6.1.5.5.7.1.1", OF_ISSUER, build::access, describe::access),
    kind("subjectAltName", "2.5.29.17", OF_SUBJECT, build::names, describe::names),
    kind("crlDistributionPoints", "2.5.29.31", OF_CERTIFICATE, build::points, describe::points),
    kind("issuingDistributionPoint", "2.5.29.28", OF_CRL, build::issuing_point, describe::issuing_point),
    kind("certificatePolicies", "2.5.29.32", OF_SUBJECT, build::policies, describe::policies),
    kind("policyConstraints", "2.5.29.36", OF_SUBJECT, build::policy_constraints, describe::policy_constraints),
    kind("inhibitAnyPolicy", "2.5.29.54", OF_SUBJECT, build::number, describe::number),
    kind("nameConstraints", "2.5.29.30", OF_SUBJECT, build::name_constraints, describe::name_constraints),
    kind("noCheck", "1.3.6.1.5.5.7.48.1.5", OF_SUBJECT, build::no_check, describe::no_check),
    kind("tlsfeature", "1.3.6.1.5.5.7.1.24", OF_SUBJECT, build::tls_features, describe::tls_features),
    kind("cRLNumber", "2.5.29.20", OF_CRL, build::number, describe::number),
    kind("deltaCRLIndicator", "2.5.29.27", OF_CRL, build::number, describe::number),
    kind("freshestCRL", "2.5.29.46", OF_CRL, build::points, describe::points),
    kind("certificateIssuer", "2.5.29.29", OF_ENTRY, build::issuer_names, describe::names),
    kind("CRLReason", "2.5.29.21", OF_ENTRY, build::reason, describe::reason),
    kind("invalidityDate", "2.5.29.24", OF_ENTRY, build::invalidity_date, describe::invalidity_date),
];

/// RFC 5280 forbids these to be critical.
const NEVER_CRITICAL: [&str; 5] =
    ["subjectKeyIdentifier", "authorityKeyIdentifier", "authorityInfoAccess", "cRLNumber", "freshestCRL"];

fn kinds_in(place: Place) -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().filter(move |kind| kind.places.contains(&place))
}

/// The arguments that stand for extensions in a place.
pub fn names_in(place: Place) -> impl Iterator<Item = &'static str> {
    kinds_in(place).map(|kind| kind.name)
}

/// The extensions that `arguments` ask for. It passes over other keys.
pub fn build(place: Place, arguments: &Map, parties: Parties<'_>) -> Checked<Vec<Extension>> {
    let mut extensions = Vec::new();
    for kind in kinds_in(place) {
        let Some(value) = arguments.get(kind.name).filter(|value| !value.is_null()) else { continue };
        let spec = Spec::of(value);
        let with_name = |Invalid(reason)| Invalid(format!("Invalid {}: {reason}", kind.name));
        let content = (kind.build)(&spec, parties).map_err(with_name)?;
        let critical = spec.is_critical && !NEVER_CRITICAL.contains(&kind.name);
        extensions.push(Extension { extn_id: kind.oid, critical, extn_value: OctetString::new(content)? });
    }
    Ok(extensions)
}

/// Adds those of a request's extensions that a subject may ask for, and that are not set already.
pub fn add_requested(extensions: &mut Vec<Extension>, requested: &[Extension]) {
    for kind in kinds_in(Place::Csr) {
        if find(extensions, kind.oid).is_none() {
            extensions.extend(find(requested, kind.oid).cloned());
        }
    }
}

pub fn find(extensions: &[Extension], oid: ObjectIdentifier) -> Option<&Extension> {
    extensions.iter().find(|extension| extension.extn_id == oid)
}

/// The argument that stands for an extension, or else its number.
pub fn name_of(extension: &Extension) -> String {
    let kind = KINDS.iter().find(|kind| kind.oid == extension.extn_id);
    kind.map_or_else(|| extension.extn_id.to_string(), |kind| kind.name.to_owned())
}

/// The known extensions by name.
pub fn describe(extensions: &[Extension]) -> Checked<Map> {
    let mut described = Map::new();
    for kind in &KINDS {
        let Some(extension) = find(extensions, kind.oid) else { continue };
        let with_name = |Invalid(reason)| Invalid(format!("The extension {} is malformed: {reason}", kind.name));
        let mut details = map! { "critical" => extension.critical };
        details.update(&(kind.describe)(extension.extn_value.as_bytes()).map_err(with_name)?);
        described.insert(kind.name, details);
    }
    Ok(described)
}

/// The names of the extensions that are added, changed and removed, if there are any.
pub fn difference(current: &[Extension], wanted: &[Extension]) -> Option<Value> {
    let lacking_in = |these: &[Extension], others: &[Extension]| -> Vec<String> {
        others.iter().filter(|other| find(these, other.extn_id).is_none()).map(reported_name).collect()
    };
    let is_changed = |new: &&Extension| find(current, new.extn_id).is_some_and(|old| old != *new);
    let changed = wanted.iter().filter(is_changed).map(reported_name).collect();
    changes(lacking_in(current, wanted), changed, lacking_in(wanted, current))
}

/// Salt's report of how two sets differ, if they do.
pub fn changes(added: Vec<String>, changed: Vec<String>, removed: Vec<String>) -> Option<Value> {
    let differs = !(added.is_empty() && changed.is_empty() && removed.is_empty());
    differs.then(|| map! { "added" => added, "changed" => changed, "removed" => removed }.into())
}

/// Salt's changes spell some names differently from its arguments.
fn reported_name(extension: &Extension) -> String {
    match KINDS.iter().find(|kind| kind.oid == extension.extn_id).map(|kind| kind.name) {
        Some("crlDistributionPoints") => "cRLDistributionPoints".to_owned(),
        Some("noCheck") => "OCSPNoCheck".to_owned(),
        Some("tlsfeature") => "TLSFeature".to_owned(),
        Some(name) => name.to_owned(),
        None => extension.extn_id.to_string(),
    }
}
