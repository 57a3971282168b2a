//! When the common name in a certificate's subject counts as a name of the host.

use std::net::IpAddr;

use rustls::pki_types::{DnsName, ServerName};
use x509_cert::der::asn1::Ia5String;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::name::GeneralName;

use crate::x509::TbsCertificate;

/// Whose rules to follow. They differ for a certificate that lists only names or only addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameRules {
    /// The last common name counts if no name and no address is listed.
    Curl,
    /// The first common name counts if nothing of the host's own kind, name or address, is listed.
    Libpq,
}

impl NameRules {
    /// The common name as a further alternative name, if it counts beside those that are `listed`.
    pub(crate) fn implied_name(
        self,
        certificate: &TbsCertificate,
        listed: &[GeneralName],
        host: &ServerName<'_>,
    ) -> Option<GeneralName> {
        let is_address = matches!(host, ServerName::IpAddress(_));
        let overrules = |name: &GeneralName| match name {
            GeneralName::DnsName(_) => self == NameRules::Curl || !is_address,
            GeneralName::IpAddress(_) => self == NameRules::Curl || is_address,
            _ => false,
        };
        if listed.iter().any(overrules) {
            return None;
        }
        let attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
        let mut common_names = attributes.filter(|attribute| attribute.oid == COMMON_NAME);
        let common_name = match self {
            NameRules::Curl => common_names.next_back(),
            NameRules::Libpq => common_names.next(),
        };
        alternative_name(str::from_utf8(common_name?.value.value()).ok()?)
    }
}

/// `None` for text that names no host, such as "Our server".
fn alternative_name(text: &str) -> Option<GeneralName> {
    if let Ok(address) = text.parse::<IpAddr>() {
        return Some(address.into());
    }
    DnsName::try_from(text.strip_prefix("*.").unwrap_or(text)).ok()?;
    Ia5String::new(text).ok().map(GeneralName::DnsName)
}
