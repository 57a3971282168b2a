//! The groups of a directory's user.

use ldap3::{Scope, SearchEntry, ldap_escape, ldap_unescape};
use natron_config::GroupSearch;

use super::connection::Directory;
use super::{Account, fill_filter};
use crate::access::names::fold;

pub(super) async fn find(
    directory: &mut Directory,
    search: &GroupSearch,
    account: &Account,
) -> anyhow::Result<Vec<String>> {
    match search {
        GroupSearch::ByMember { base, class, member, member_of } => {
            let listed = [&account.name, &account.spelling, &account.dn];
            let any_listed = listed.map(|value| format!("({member}={})", ldap_escape(value))).concat();
            let filter = format!("(&(objectClass={class})(|{any_listed}))");
            let entries = directory.search(base, Scope::Subtree, &filter, &["cn", member_of]).await?;
            let names = |entry: &SearchEntry| -> Vec<String> {
                // Users can often change their own `cn`, so that never counts as a group.
                if is_same_dn(&entry.dn, &account.dn) {
                    values(entry, member_of).filter_map(|dn| own_name(dn)).collect()
                } else {
                    values(entry, "cn").take(1).cloned().collect()
                }
            };
            Ok(entries.iter().flat_map(names).collect())
        }
        GroupSearch::ByFilter { base, filter, attributes } => {
            let attributes = attributes.each_ref().map(String::as_str);
            let filter = fill_filter(filter, &account.spelling);
            let entries = directory.search(base, Scope::Subtree, &filter, &attributes).await?;
            let is_user = |member: &String| is_same_dn(member, &account.dn) || fold(member) == account.name;
            let lists_user = |entry: &&SearchEntry| attributes.iter().any(|name| values(entry, name).any(is_user));
            Ok(entries.iter().filter(lists_user).filter_map(|entry| own_name(&entry.dn)).collect())
        }
    }
}

/// Servers write the names of attributes in a case of their own.
fn values<'a>(entry: &'a SearchEntry, attribute: &'a str) -> impl Iterator<Item = &'a String> {
    entry.attrs.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(attribute)).flat_map(|(_, values)| values)
}

fn is_same_dn(one: &str, other: &str) -> bool {
    let folded = |dn| parts(dn).map(|part| fold(&part)).collect::<Vec<_>>();
    folded(one) == folded(other)
}

/// `admins`, for `cn=admins,ou=groups`.
fn own_name(dn: &str) -> Option<String> {
    Some(parts(dn).next()?.split_once('=')?.1.to_owned())
}

/// A DN's parts without their escapes. A comma within a part is written as `\,` or as `\2c`.
fn parts(dn: &str) -> impl Iterator<Item = String> + use<> {
    let in_hex = r#"\,+"<>;=# "#.chars().fold(dn.to_owned(), |text, special| {
        text.replace(&format!("\\{special}"), &format!("\\{:02x}", u32::from(special)))
    });
    let unescape = |part: &str| ldap_unescape(part).map_or_else(|_| part.to_owned(), Into::into);
    in_hex.split(',').map(unescape).collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_comma_does_not_end_a_name() {
        for dn in [r"cn=admins\, former,ou=groups", r"CN=admins\2C former, OU=Groups"] {
            assert_eq!(own_name(dn).unwrap(), "admins, former");
            assert!(is_same_dn(dn, r"cn=Admins\, former,ou=groups") && !is_same_dn(dn, "cn=admins, former,ou=groups"));
        }
        assert_eq!(own_name(r"cn=a\\,ou=groups").unwrap(), r"a\");
    }
}
