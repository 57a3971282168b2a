//! From an extension's DER to what Salt's `read_*` functions show. Two of the keys are misspelt as they are there.

use natron_value::{Map, Value, map};
use x509_cert::der::asn1::{GeneralizedTime, ObjectIdentifier, OctetString, Uint};
use x509_cert::der::{Any, Decode, Tag, Tagged};
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtrees;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint, ReasonFlags};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralNames};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityKeyIdentifier, BasicConstraints, CrlReason, KeyUsage, NameConstraints,
    PolicyConstraints,
};

use super::words::{self, word_for};
use crate::x509::general_name::{self, show_all};
use crate::x509::name;
use crate::x509::values::{Checked, Serial, oid_name, pretty_hex, show_time};

fn value(value: impl Into<Value>) -> Checked<Map> {
    Ok(map! { "value" => value.into() })
}

pub fn basic_constraints(der: &[u8]) -> Checked<Map> {
    let constraints = BasicConstraints::from_der(der)?;
    Ok(map! { "ca" => constraints.ca, "pathlen" => constraints.path_len_constraint.map(u32::from) })
}

pub fn key_usage(der: &[u8]) -> Checked<Map> {
    let KeyUsage(usages) = KeyUsage::from_der(der)?;
    Ok(words::KEY_USAGES.into_iter().map(|(word, usage)| (word, usages.contains(usage))).collect())
}

pub fn extended_key_usage(der: &[u8]) -> Checked<Map> {
    let usages = Vec::<ObjectIdentifier>::from_der(der)?;
    value(Value::from_iter(usages.into_iter().map(|usage| oid_name(usage, &words::EXTENDED_KEY_USAGES))))
}

pub fn subject_key(der: &[u8]) -> Checked<Map> {
    value(pretty_hex(OctetString::from_der(der)?.as_bytes()))
}

pub fn authority_key(der: &[u8]) -> Checked<Map> {
    let authority = AuthorityKeyIdentifier::from_der(der)?;
    Ok(map! {
        "keyid" => authority.key_identifier.map(|identifier| pretty_hex(identifier.as_bytes())),
        "issuer" => authority.authority_cert_issuer.as_ref().map(show_all),
        "issuer_sn" => authority.authority_cert_serial_number.map(|serial| Serial::new(serial.as_bytes()).pretty()),
    })
}

pub fn names(der: &[u8]) -> Checked<Map> {
    value(show_all(&GeneralNames::from_der(der)?))
}

pub fn access(der: &[u8]) -> Checked<Map> {
    let describe = |access: AccessDescription| {
        let (_, location) = general_name::split(&access.access_location);
        map! { oid_name(access.access_method, &words::ACCESS_METHODS) => location }
    };
    value(Value::from_iter(Vec::from_der(der)?.into_iter().map(describe)))
}

pub fn points(der: &[u8]) -> Checked<Map> {
    let describe = |point: DistributionPoint| {
        let (full_name, relative_name) = point_name(point.distribution_point);
        map! {
            "crlissuer" => show_all(point.crl_issuer.iter().flatten()),
            "fullname" => full_name,
            "reasons" => reason_flags(point.reasons),
            "relativename" => relative_name,
        }
    };
    value(Value::from_iter(Vec::from_der(der)?.into_iter().map(describe)))
}

/// The full name and the relative one.
fn point_name(name: Option<DistributionPointName>) -> (Vec<String>, Option<String>) {
    match name {
        Some(DistributionPointName::FullName(names)) => (show_all(&names), None),
        Some(DistributionPointName::NameRelativeToCRLIssuer(part)) => (Vec::new(), Some(name::show_part(&part))),
        None => (Vec::new(), None),
    }
}

fn reason_flags(flags: Option<ReasonFlags>) -> Value {
    let flags = flags.unwrap_or_default();
    words::REASON_FLAGS.into_iter().filter(|(_, flag)| flags.contains(*flag)).map(|(word, _)| word).collect()
}

pub fn issuing_point(der: &[u8]) -> Checked<Map> {
    let point = IssuingDistributionPoint::from_der(der)?;
    let (full_name, relative_name) = point_name(point.distribution_point);
    Ok(map! {
        "fullname" => full_name,
        "onysomereasons" => reason_flags(point.only_some_reasons),
        "relativename" => relative_name,
        "onlyuser" => point.only_contains_user_certs,
        "onlyCA" => point.only_contains_ca_certs,
        "onlyAA" => point.only_contains_attribute_certs,
        "indirectCRL" => point.indirect_crl,
    })
}

pub fn policies(der: &[u8]) -> Checked<Map> {
    let mut policies = Vec::new();
    for policy in Vec::<PolicyInformation>::from_der(der)? {
        let qualifiers: Vec<Map> = policy.policy_qualifiers.iter().flatten().map(qualifier).collect::<Checked<_>>()?;
        policies.push(map! { policy.policy_identifier.to_string() => qualifiers });
    }
    value(policies)
}

fn qualifier(info: &PolicyQualifierInfo) -> Checked<Map> {
    let text = |text: &Any| String::from_utf8_lossy(text.value()).into_owned();
    let Some(notice) = info.qualifier.as_ref().filter(|_| info.policy_qualifier_id == words::USER_NOTICE) else {
        return Ok(map! { "practice_statement" => info.qualifier.as_ref().map(text) });
    };
    let parts: Vec<Any> = notice.decode_as()?;
    let (references, texts): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.tag() == Tag::Sequence);
    let reference: Vec<Any> = references.first().map(|part| part.decode_as()).transpose()?.unwrap_or_default();
    Ok(map! {
        "organizataion" => reference.first().map(text),
        "notice_numbers" => reference.get(1).map(Any::decode_as::<Vec<i64>>).transpose()?,
        "explicit_text" => texts.first().copied().map(text),
    })
}

pub fn policy_constraints(der: &[u8]) -> Checked<Map> {
    let constraints = PolicyConstraints::from_der(der)?;
    Ok(map! {
        "inhibitPolicyMapping" => constraints.inhibit_policy_mapping,
        "requireExplicitPolicy" => constraints.require_explicit_policy,
    })
}

pub fn number(der: &[u8]) -> Checked<Map> {
    value(Serial::new(Uint::from_der(der)?.as_bytes()).to_value())
}

pub fn name_constraints(der: &[u8]) -> Checked<Map> {
    let constraints = NameConstraints::from_der(der)?;
    let show = |subtrees: Option<GeneralSubtrees>| show_all(subtrees.iter().flatten().map(|subtree| &subtree.base));
    Ok(map! { "excluded" => show(constraints.excluded_subtrees), "permitted" => show(constraints.permitted_subtrees) })
}

pub fn no_check(_: &[u8]) -> Checked<Map> {
    value(true)
}

pub fn tls_features(der: &[u8]) -> Checked<Map> {
    let show = |feature: u16| word_for(&feature, &words::TLS_FEATURES).map_or(u32::from(feature).into(), Value::from);
    value(Value::from_iter(Vec::from_der(der)?.into_iter().map(show)))
}

pub fn reason(der: &[u8]) -> Checked<Map> {
    value(word_for(&CrlReason::from_der(der)?, &words::REASONS))
}

pub fn invalidity_date(der: &[u8]) -> Checked<Map> {
    value(show_time(GeneralizedTime::from_der(der)?))
}
