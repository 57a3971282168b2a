//! Logins with the accounts of a directory.

mod connection;
mod groups;

use anyhow::{Context, bail, ensure};
use ldap3::{Scope, dn_escape, ldap_escape};
use natron_config::{GroupSearch, LdapConfig, NameTemplate, SearchScope, Searcher, UserSearch};

use self::connection::Directory;
use super::checker::{Question, Verdict};
use super::names::fold;

/// A user's entry.
struct Account {
    dn: String,
    /// Folded.
    name: String,
    /// As the entry has it. Some attributes that list members, such as `memberUid`, mind the case.
    spelling: String,
    /// Set if the filter finds entries by several attributes. It is the value of the first, so that an alias gets
    /// nobody past the blacklist.
    own_name: Option<String>,
}

/// Runs in the checking process.
pub fn check(config: &LdapConfig, question: &Question) -> anyhow::Result<Verdict> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let verdict = runtime.block_on(log_in(config, question));
    // A look-up of a server's name may still be waiting.
    runtime.shutdown_background();
    verdict
}

async fn log_in(config: &LdapConfig, question: &Question) -> anyhow::Result<Verdict> {
    let name = fold(&question.name);
    let password = &question.password;
    let mut directory = Directory::connect(config).await?;
    let bound_as = match &config.searcher {
        Searcher::Service { dn, password } => {
            bind_service(&mut directory, dn, password.expose()).await?;
            None
        }
        Searcher::User(template) => {
            let dn = fill_dn(template, &name);
            if let Err(reason) = directory.bind(&dn, password).await? {
                return Ok(Verdict::Refused(reason));
            }
            Some(dn)
        }
    };
    let account = match find_account(&mut directory, &config.users, &name).await? {
        Ok(account) => account,
        Err(reason) => return Ok(Verdict::Refused(reason.to_owned())),
    };
    // The password must be this very entry's. Active Directory would also bind whoever has the name as a display name.
    if bound_as.is_none_or(|dn| dn != account.dn)
        && let Err(reason) = directory.bind(&account.dn, password).await?
    {
        return Ok(Verdict::Refused(reason));
    }
    let name = account.own_name.clone().unwrap_or(name);
    if !question.wants_groups {
        return Ok(Verdict::Accepted { name, groups: Vec::new() });
    }
    if let Searcher::Service { dn, password } = &config.searcher {
        bind_service(&mut directory, dn, password.expose()).await?;
    }
    let groups = groups::find(&mut directory, &config.groups, &account).await;
    Ok(Verdict::Accepted { name, groups: groups.context("cannot look up the user's groups")? })
}

async fn bind_service(directory: &mut Directory, dn: &str, password: &str) -> anyhow::Result<()> {
    match directory.bind(dn, password).await? {
        Ok(()) => Ok(()),
        Err(reason) => bail!("cannot bind with 'auth.ldap.binddn' and 'auth.ldap.bindpw': {reason}"),
    }
}

/// Gives the one entry that has this name, or why there is none.
async fn find_account(
    directory: &mut Directory,
    search: &UserSearch,
    name: &str,
) -> anyhow::Result<Result<Account, &'static str>> {
    let (attributes, wanted): (Vec<_>, Vec<_>) = search.filter.comparisons(name).into_iter().unzip();
    let scope = match search.scope {
        SearchScope::Base => Scope::Base,
        SearchScope::OneLevel => Scope::OneLevel,
        SearchScope::Subtree => Scope::Subtree,
    };
    let base = fill_dn(&search.base, name);
    let entries = directory.search(&base, scope, &fill_filter(&search.filter, name), &attributes).await?;
    let entry = match &entries[..] {
        [] => return Ok(Err("the directory shows no entry for this name")),
        // To bind with an empty DN is to bind anonymously.
        [entry] if !entry.dn.is_empty() => entry,
        _ => return Ok(Err("the directory has several entries for this name")),
    };
    // A directory may take more spellings for equal than `fold` does, and rules would miss those.
    let is_wanted = |value: &&String| wanted.iter().any(|wanted| fold(wanted) == fold(value));
    let Some(value) = entry.attrs.values().flatten().find(is_wanted) else {
        return Ok(Err("the entry spells this name differently, or its name may not be read"));
    };
    let spelling = if fold(value) == name { value } else { name };
    let first = attributes.first().filter(|_| attributes.len() > 1 && wanted[0] == name);
    let values = entry.attrs.iter().find(|(attribute, _)| first.is_some_and(|it| it.eq_ignore_ascii_case(attribute)));
    let own_name = values.and_then(|(_, values)| values.iter().map(|value| fold(value)).min());
    Ok(Ok(Account { dn: entry.dn.clone(), name: name.to_owned(), spelling: spelling.to_owned(), own_name }))
}

fn fill_dn(template: &NameTemplate, name: &str) -> String {
    template.fill(|_| if template.is_dn() { dn_escape(name).into_owned() } else { name.to_owned() })
}

fn fill_filter(template: &NameTemplate, name: &str) -> String {
    template.fill(|before| {
        // As in `(member=uid={{ username }},ou=people)`.
        let is_in_dn = before.rsplit('(').next().is_some_and(|item| item.matches('=').count() > 1);
        ldap_escape(if is_in_dn { dn_escape(name) } else { name.into() }).into_owned()
    })
}

/// For start-up: fails if nobody could log in, and warns of what exposes passwords.
pub fn review(config: &LdapConfig) -> anyhow::Result<()> {
    let is_valid = |filter| ldap3::parse_filter(fill_filter(filter, "name")).is_ok();
    ensure!(is_valid(&config.users.filter), "'auth.ldap.filter' is not an LDAP filter");
    if let GroupSearch::ByFilter { filter, .. } = &config.groups {
        ensure!(is_valid(filter), "'auth.ldap.group_filter' is not an LDAP filter");
    }
    connection::tls_config(config)?;
    for url in &config.urls {
        if url.starts_with("ldap:") && !config.starttls {
            tracing::warn!("passwords go to {url} unencrypted. Set 'auth.ldap.starttls', or use ldaps://");
        } else if config.no_verify {
            tracing::warn!("with 'auth.ldap.no_verify', passwords go to whoever answers for {url}");
        }
    }
    Ok(())
}
