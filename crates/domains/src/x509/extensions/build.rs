//! From what a user wrote to an extension's DER.

use natron_model::OneOrMany;
use natron_value::{Map, Value};
use x509_cert::der::asn1::{GeneralizedTime, Null, OctetString};
use x509_cert::der::flagset::FlagSet;
use x509_cert::der::{Any, Decode, Encode};
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint, ReasonFlags};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityKeyIdentifier, BasicConstraints, KeyUsage, NameConstraints, PolicyConstraints,
};
use x509_cert::serial_number::SerialNumber;

use super::spec::{Spec, setting};
use super::words::{self, meaning};
use super::{Parties, SUBJECT_ALT_NAME, SUBJECT_KEY_IDENTIFIER};
use crate::x509::key::PublicKey;
use crate::x509::values::{Checked, Date, Invalid, convert, invalid, parse_hex, parse_oid};
use crate::x509::{general_name, name};

type Built = Checked<Vec<u8>>;

/// RFC 5280 has no empty lists.
fn list<T: Encode>(items: Vec<T>) -> Built {
    if items.is_empty() { invalid("it is empty") } else { Ok(items.to_der()?) }
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

pub fn basic_constraints(spec: &Spec, _: Parties<'_>) -> Built {
    let settings = spec.settings(&["ca", "pathlen"])?;
    // Only a clear yes makes an authority.
    let ca = match settings.get("ca").map(|flag| flag.to_string().to_lowercase()).as_deref() {
        Some("true") => true,
        Some("false") => false,
        _ => return invalid("ca must be true or false"),
    };
    let path_len_constraint = match setting::<u32>(&settings, "pathlen")?.map(u8::try_from) {
        Some(_) if !ca => return invalid("pathlen is only for a CA"),
        Some(Err(_)) => return invalid("pathlen must be at most 255"),
        length => length.and_then(Result::ok),
    };
    Ok(BasicConstraints { ca, path_len_constraint }.to_der()?)
}

pub fn key_usage(spec: &Spec, _: Parties<'_>) -> Built {
    let mut usages = FlagSet::default();
    for word in spec.words()?.iter().flat_map(|item| item.split_whitespace()) {
        usages |= meaning(word, &words::KEY_USAGES)?;
    }
    let usage = KeyUsage(usages);
    if (usage.encipher_only() || usage.decipher_only()) && !usage.key_agreement() {
        return invalid("encipherOnly and decipherOnly need keyAgreement");
    }
    Ok(usage.to_der()?)
}

pub fn extended_key_usage(spec: &Spec, _: Parties<'_>) -> Built {
    list(spec.words()?.iter().map(|word| parse_oid(word, &words::EXTENDED_KEY_USAGES)).collect::<Checked<_>>()?)
}

pub fn subject_key(spec: &Spec, parties: Parties<'_>) -> Built {
    let identifier = match spec.single()? {
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::Str(text) if text == "hash" => parties.subject_key.map(PublicKey::identifier),
        other => other.as_str().and_then(parse_hex),
    };
    let Some(identifier) = identifier else { return invalid("it must be 'hash' or hexadecimal bytes") };
    Ok(OctetString::new(identifier)?.to_der()?)
}

pub fn authority_key(spec: &Spec, parties: Parties<'_>) -> Built {
    let settings = spec.settings(&["keyid", "issuer"])?;
    let mut identifier = AuthorityKeyIdentifier {
        key_identifier: None,
        authority_cert_issuer: None,
        authority_cert_serial_number: None,
    };
    if settings.contains_key("keyid") {
        identifier.key_identifier = match parties.issuer.and_then(|issuer| issuer.extension(SUBJECT_KEY_IDENTIFIER)) {
            Some(declared) => Some(OctetString::from_der(declared)?),
            None => parties.issuer_key.map(|key| OctetString::new(key.identifier())).transpose()?,
        };
    }
    let needs_issuer = settings.get_str("issuer") == Some("always");
    if needs_issuer || (settings.contains_key("issuer") && identifier.key_identifier.is_none()) {
        match parties.issuer {
            Some(issuer) => {
                identifier.authority_cert_issuer = Some(vec![GeneralName::DirectoryName(issuer.body.issuer.clone())]);
                identifier.authority_cert_serial_number = Some(SerialNumber::new(issuer.serial().bytes())?);
            }
            None if needs_issuer => return invalid("issuer:always needs a signing_cert"),
            None => {}
        }
    }
    Ok(identifier.to_der()?)
}

pub fn names(spec: &Spec, _: Parties<'_>) -> Built {
    list(general_name::parse_all(&spec.items)?)
}

/// Like [`names`], where `issuer:copy` stands for the issuer's own.
pub fn issuer_names(spec: &Spec, parties: Parties<'_>) -> Built {
    let is_copy = |item: &Value| {
        item.as_str().is_some_and(|text| text.replace(' ', "") == "issuer:copy")
            || item.get("issuer").and_then(Value::as_str) == Some("copy")
    };
    let (copies, others): (Vec<_>, Vec<_>) = spec.items.iter().cloned().partition(is_copy);
    let mut names = Vec::new();
    if !copies.is_empty() {
        let Some(own) = parties.issuer.and_then(|issuer| issuer.extension(SUBJECT_ALT_NAME)) else {
            return invalid("issuer:copy needs a signing_cert with a subjectAltName");
        };
        names = Vec::from_der(own)?;
    }
    names.extend(general_name::parse_all(&others)?);
    list(names)
}

pub fn access(spec: &Spec, _: Parties<'_>) -> Built {
    let description = |(method, location): (String, Value)| {
        Ok(AccessDescription {
            access_method: parse_oid(&method, &words::ACCESS_METHODS)?,
            access_location: general_name::parse_text(&location.to_string())?,
        })
    };
    list(spec.pairs(';').into_iter().map(description).collect::<Checked<_>>()?)
}

pub fn points(spec: &Spec, _: Parties<'_>) -> Built {
    list(spec.items.iter().map(point).collect::<Checked<_>>()?)
}

fn point(item: &Value) -> Checked<DistributionPoint> {
    let settings = match item {
        Value::Map(_) => Spec::of(item).settings(&["fullname", "relativename", "crlissuer", "reasons"])?,
        name => Map::from_iter([("fullname", name)]),
    };
    Ok(DistributionPoint {
        distribution_point: point_name(&settings)?,
        reasons: reason_flags(&settings, "reasons")?,
        crl_issuer: names_at(&settings, "crlissuer")?,
    })
}

fn names_at(settings: &Map, key: &str) -> Checked<Option<Vec<GeneralName>>> {
    let items = setting::<OneOrMany<Value>>(settings, key)?.map(|items| items.0).unwrap_or_default();
    Ok(unless_empty(general_name::parse_all(&items)?))
}

fn point_name(settings: &Map) -> Checked<Option<DistributionPointName>> {
    match (names_at(settings, "fullname")?, setting::<Value>(settings, "relativename")?) {
        (Some(_), Some(_)) => invalid("fullname and relativename exclude each other"),
        (Some(names), None) => Ok(Some(DistributionPointName::FullName(names))),
        (None, Some(part)) => Ok(Some(DistributionPointName::NameRelativeToCRLIssuer(name::parse_part(&part)?))),
        (None, None) => Ok(None),
    }
}

fn reason_flags(settings: &Map, key: &str) -> Checked<Option<ReasonFlags>> {
    let mut flags = ReasonFlags::default();
    for word in setting::<OneOrMany<String>>(settings, key)?.into_iter().flat_map(|words| words.0) {
        flags |= meaning(&word, &words::REASON_FLAGS)?;
    }
    Ok((!flags.is_empty()).then_some(flags))
}

pub fn issuing_point(spec: &Spec, _: Parties<'_>) -> Built {
    let known = ["fullname", "relativename", "onlyuser", "onlyCA", "onlyAA", "indirectCRL", "onlysomereasons"];
    let settings = spec.settings(&known)?;
    let flag = |key| setting::<bool>(&settings, key).map(Option::unwrap_or_default);
    let point = IssuingDistributionPoint {
        distribution_point: point_name(&settings)?,
        only_contains_user_certs: flag("onlyuser")?,
        only_contains_ca_certs: flag("onlyCA")?,
        only_some_reasons: reason_flags(&settings, "onlysomereasons")?,
        indirect_crl: flag("indirectCRL")?,
        only_contains_attribute_certs: flag("onlyAA")?,
    };
    Ok(point.to_der()?)
}

pub fn policies(spec: &Spec, _: Parties<'_>) -> Built {
    let policy = |(identifier, qualifiers): (String, Value)| {
        let qualifiers = qualifiers.as_list().unwrap_or_default().iter().map(qualifier).collect::<Checked<_>>()?;
        let policy_identifier = parse_oid(&identifier, &[])?;
        Ok(PolicyInformation { policy_identifier, policy_qualifiers: unless_empty(qualifiers) })
    };
    list(spec.pairs(':').into_iter().map(policy).collect::<Checked<_>>()?)
}

/// The address of a practice statement, or a notice to users.
fn qualifier(item: &Value) -> Checked<PolicyQualifierInfo> {
    if let Value::Str(address) = item {
        let qualifier = Some(Any::encode_from(&general_name::ascii(address)?)?);
        return Ok(PolicyQualifierInfo { policy_qualifier_id: words::PRACTICE_STATEMENT, qualifier });
    }
    let settings = Spec::of(item).settings(&["organization", "noticeNumbers", "text"])?;
    let mut notice = Vec::new();
    if let Some(numbers) = setting::<Vec<u64>>(&settings, "noticeNumbers")? {
        let organization = setting::<String>(&settings, "organization")?.unwrap_or_default();
        notice.push(Any::encode_from(&vec![Any::encode_from(&organization)?, Any::encode_from(&numbers)?])?);
    }
    if let Some(text) = setting::<String>(&settings, "text")? {
        notice.push(Any::encode_from(&text)?);
    }
    Ok(PolicyQualifierInfo { policy_qualifier_id: words::USER_NOTICE, qualifier: Some(Any::encode_from(&notice)?) })
}

pub fn policy_constraints(spec: &Spec, _: Parties<'_>) -> Built {
    let settings = spec.settings(&["requireExplicitPolicy", "inhibitPolicyMapping"])?;
    if settings.is_empty() {
        return invalid("it is empty");
    }
    let constraints = PolicyConstraints {
        require_explicit_policy: setting(&settings, "requireExplicitPolicy")?,
        inhibit_policy_mapping: setting(&settings, "inhibitPolicyMapping")?,
    };
    Ok(constraints.to_der()?)
}

/// A bare number, or a mapping with one under `value`.
pub fn number(spec: &Spec, _: Parties<'_>) -> Built {
    let item = spec.single()?;
    Ok(convert::<u64>("it", item.get("value").unwrap_or(item))?.to_der()?)
}

pub fn name_constraints(spec: &Spec, _: Parties<'_>) -> Built {
    let mut permitted = Vec::new();
    let mut excluded = Vec::new();
    for (scope, names) in spec.pairs(';') {
        let subtrees = match scope.as_str() {
            "permitted" => &mut permitted,
            "excluded" => &mut excluded,
            _ => return invalid(format!("'{scope}' is neither permitted nor excluded")),
        };
        let names = general_name::parse_all(names.one_or_many())?;
        subtrees.extend(names.into_iter().map(|base| GeneralSubtree { base, minimum: 0, maximum: None }));
    }
    if permitted.is_empty() && excluded.is_empty() {
        return invalid("it needs at least one definition");
    }
    Ok(NameConstraints { permitted_subtrees: unless_empty(permitted), excluded_subtrees: unless_empty(excluded) }
        .to_der()?)
}

pub fn no_check(_: &Spec, _: Parties<'_>) -> Built {
    Ok(Null.to_der()?)
}

pub fn tls_features(spec: &Spec, _: Parties<'_>) -> Built {
    list(spec.words()?.iter().map(|word| meaning(word, &words::TLS_FEATURES)).collect::<Checked<_>>()?)
}

pub fn reason(spec: &Spec, _: Parties<'_>) -> Built {
    Ok(meaning(&spec.single()?.to_string(), &words::REASONS)?.to_der()?)
}

pub fn invalidity_date(spec: &Spec, _: Parties<'_>) -> Built {
    let date: Date = convert("it", spec.single()?)?;
    GeneralizedTime::from_date_time(date.date_time()?).to_der().map_err(Invalid::from)
}
