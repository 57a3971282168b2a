//! How a minion's id is made from its host's name.

use std::net::IpAddr;

use natron_value::Value;

use crate::reader::Reader;

#[derive(Clone, Debug, Default)]
pub struct Naming {
    is_lower_case: bool,
    removed: RemovedDomain,
    appended_domain: Option<String>,
}

/// `minion_id_remove_domain`.
#[derive(Clone, Debug, Default)]
enum RemovedDomain {
    #[default]
    None,
    Any,
    Named(String),
}

impl Naming {
    pub(crate) fn read(reader: &mut Reader) -> Naming {
        let removed = reader.parsed("minion_id_remove_domain", |value| match value {
            _ if !value.is_truthy() => Ok(RemovedDomain::None),
            Value::Bool(true) => Ok(RemovedDomain::Any),
            Value::Str(domain) => Ok(RemovedDomain::Named(domain)),
            other => Err(format!("must be True, False or a domain, not {}", other.repr())),
        });
        Naming {
            is_lower_case: reader.optional_switch("minion_id_lowercase").unwrap_or(false),
            removed: removed.unwrap_or_default(),
            appended_domain: reader.optional::<String>("append_domain").filter(|domain| !domain.is_empty()),
        }
    }

    /// The id of a minion that was given none.
    pub fn id_of_host(&self, fqdn: &str) -> String {
        let name = if self.is_lower_case { fqdn.to_lowercase() } else { fqdn.to_owned() };
        let is_removed = |domain: &str| match &self.removed {
            RemovedDomain::None => false,
            RemovedDomain::Any => true,
            RemovedDomain::Named(named) => named.eq_ignore_ascii_case(domain),
        };
        let end = name.match_indices('.').map(|(dot, _)| dot).find(|dot| is_removed(&name[dot + 1..]));
        self.with_domain(&name[..end.unwrap_or(name.len())])
    }

    /// Applies `append_domain`, which Salt also does to an id that was given.
    pub(crate) fn with_domain(&self, id: &str) -> String {
        let is_complete = |domain: &str| id.ends_with(domain) || id.ends_with('.') || id.parse::<IpAddr>().is_ok();
        match &self.appended_domain {
            Some(domain) if !is_complete(domain) => format!("{id}.{domain}"),
            _ => id.to_owned(),
        }
    }
}
