//! The settings `auth.ldap.*`.

use std::path::PathBuf;
use std::time::Duration;

use natron_model::FromArgument;
use natron_secrets::Sensitive;
use natron_value::Value;
use serde::{Deserialize, Serialize};

use crate::reader::Reader;

const PREFIX: &str = "auth.ldap.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LdapConfig {
    /// They are tried in order.
    pub urls: Vec<String>,
    pub starttls: bool,
    pub no_verify: bool,
    /// `None` is the system's trust store.
    pub ca_bundle: Option<PathBuf>,
    /// For a whole login.
    pub timeout: Duration,
    pub searcher: Searcher,
    pub users: UserSearch,
    pub groups: GroupSearch,
}

/// Who searches the directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Searcher {
    Service {
        dn: String,
        password: Sensitive<String>,
    },
    /// Whoever is logging in, under this DN or this name of Active Directory's.
    User(NameTemplate),
}

/// How a user's entry is found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserSearch {
    pub base: NameTemplate,
    pub scope: SearchScope,
    pub filter: NameTemplate,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SearchScope {
    Base,
    OneLevel,
    Subtree,
}

/// How a user's groups are found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GroupSearch {
    /// The entries of a class that list the user's name or DN. The user's own entry stands for its `member_of`.
    ByMember { base: String, class: String, member: String, member_of: String },
    /// The entries that a filter finds, if one of these attributes lists the user.
    ByFilter { base: String, filter: NameTemplate, attributes: [String; 2] },
}

/// A DN or a filter, which may hold `{{ username }}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NameTemplate(String);

const PLACEHOLDER: &str = "{{username}}";

impl NameTemplate {
    fn parse(value: Value) -> Result<NameTemplate, String> {
        let text = String::from_value(value)?;
        let refusal = || "can hold {{ username }}, and no other Jinja".to_owned();
        let mut pieces = text.trim().split("{{");
        let mut template = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (_, rest) = piece.split_once("}}").filter(|(name, _)| name.trim() == "username").ok_or_else(refusal)?;
            template = template + PLACEHOLDER + rest;
        }
        if template.contains("{%") || template.contains("{#") { Err(refusal()) } else { Ok(NameTemplate(template)) }
    }

    /// A filter may be written without its outer brackets.
    fn into_filter(self) -> NameTemplate {
        if self.0.starts_with('(') { self } else { NameTemplate(format!("({})", self.0)) }
    }

    fn has_name(&self) -> bool {
        self.0.contains(PLACEHOLDER)
    }

    /// Active Directory also binds `ann@example.com` and `EXAMPLE\ann`, which are no DNs.
    pub fn is_dn(&self) -> bool {
        self.0.contains('=')
    }

    /// `write` gives the name as it must stand after the text so far.
    pub fn fill(&self, write: impl Fn(&str) -> String) -> String {
        let mut pieces = self.0.split(PLACEHOLDER);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| format!("{text}{}{piece}", write(&text)))
    }

    /// For a filter: each attribute that it compares with the name, and the value that it asks for.
    pub fn comparisons(&self, name: &str) -> Vec<(&str, String)> {
        let with_name = self.0.split(['(', ')']).filter(|item| item.contains(PLACEHOLDER));
        let sides = with_name.filter_map(|item| item.split_once('='));
        // A matching rule may follow the attribute, as in `uid:caseExactMatch:=`.
        let attribute = |left| str::split(left, ':').next().unwrap_or_default();
        sides.map(|(left, value)| (attribute(left), value.replace(PLACEHOLDER, name))).collect()
    }
}

/// Marks the settings as known without looking at them, since they mean nothing while the back end is not in use.
pub(crate) fn pass_over(reader: &mut Reader) {
    let mut unused = Reader::new(natron_value::Map::new());
    read(&mut unused);
    reader.used.extend(unused.used);
}

pub(crate) fn read(reader: &mut Reader) -> LdapConfig {
    let starttls = switch(reader, "auth.ldap.starttls");
    let basedn = text(reader, "auth.ldap.basedn").unwrap_or_default();
    let is_active_directory = switch(reader, "auth.ldap.activedirectory");
    let default_account = if is_active_directory { "sAMAccountName" } else { "memberUid" };
    let account = word(reader, "auth.ldap.accountattributename", default_account);
    let person = word(reader, "auth.ldap.persontype", "person");
    let default_filter = is_active_directory.then(|| format!("(&({account}={PLACEHOLDER})(objectClass={person}))"));
    let searcher = searcher(reader);
    let config_dir = PathBuf::from(reader.opts.get_str("config_dir").unwrap_or_default());
    let config = LdapConfig {
        urls: urls(reader, starttls),
        starttls,
        no_verify: switch(reader, "auth.ldap.no_verify"),
        ca_bundle: text(reader, "auth.ldap.ca_bundle").map(|file| config_dir.join(file)),
        timeout: crate::access::login_timeout(reader, "auth.ldap.timeout"),
        users: user_search(reader, &searcher, &basedn, default_filter.map(NameTemplate)),
        groups: group_search(reader, basedn, account, is_active_directory),
        searcher,
    };
    refuse_the_rest(reader);
    // Pillar's templates can read the master's config.
    reader.opts.remove("auth.ldap.bindpw");
    config
}

fn switch(reader: &mut Reader, key: &'static str) -> bool {
    reader.optional_switch(key).unwrap_or(false)
}

fn text(reader: &mut Reader, key: &'static str) -> Option<String> {
    reader.optional::<String>(key).filter(|text| !text.is_empty())
}

/// The name of an attribute or of a class.
fn word(reader: &mut Reader, key: &'static str, default: &str) -> String {
    let word = text(reader, key).unwrap_or_else(|| default.to_owned());
    if !word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter)) {
        reader.refuse(key, &format!("must be one name, such as {default}, not '{word}'"));
    }
    word
}

fn template(reader: &mut Reader, key: &'static str) -> Option<NameTemplate> {
    reader.parsed(key, NameTemplate::parse).filter(|template| !template.0.is_empty())
}

fn urls(reader: &mut Reader, starttls: bool) -> Vec<String> {
    let tls = switch(reader, "auth.ldap.tls");
    let server = text(reader, "auth.ldap.server").unwrap_or_else(|| "localhost".to_owned());
    let (scheme, default_port) = if tls { ("ldaps", 636) } else { ("ldap", 389) };
    let port: u16 = reader.optional("auth.ldap.port").unwrap_or(default_port);
    let (key, list) = match text(reader, "auth.ldap.uri") {
        Some(list) => ("auth.ldap.uri", list),
        None => ("auth.ldap.server", format!("{scheme}://{server}:{port}")),
    };
    let urls: Vec<_> = list.split([' ', ',']).filter(|url| !url.is_empty()).map(str::to_lowercase).collect();
    let is_address = |url: &String| {
        let address = url.strip_prefix("ldap://").or(url.strip_prefix("ldaps://")).unwrap_or_default();
        let address = address.trim_end_matches('/');
        !address.is_empty() && !address.contains(['/', '@', '?'])
    };
    if urls.is_empty() || !urls.iter().all(is_address) {
        reader.refuse(key, "must give addresses of the form ldap://HOST:PORT or ldaps://HOST:PORT");
    } else if starttls && urls.iter().any(|url| url.starts_with("ldaps:")) {
        reader.refuse("auth.ldap.starttls", "cannot go with 'auth.ldap.tls' or ldaps://, which are encrypted already");
    } else if tls && urls.iter().any(|url| url.starts_with("ldap:")) {
        reader.refuse("auth.ldap.tls", "is set, but 'auth.ldap.uri' has ldap://. Write ldaps://, or use StartTLS");
    }
    urls
}

fn searcher(reader: &mut Reader) -> Searcher {
    // The value stays out of the message.
    let password = reader.parsed("auth.ldap.bindpw", |value| match value.as_str() {
        Some(password) => Ok(password.to_owned()),
        None => Err("must be text; put it in quotes".to_owned()),
    });
    let password = password.filter(|password| !password.is_empty());
    let dn = template(reader, "auth.ldap.binddn");
    let problem = match (dn, password) {
        (Some(dn), Some(password)) if !dn.has_name() => {
            return Searcher::Service { dn: dn.0, password: Sensitive::new(password) };
        }
        (Some(dn), None) if dn.has_name() => return Searcher::User(dn),
        (Some(_), Some(_)) => "holds {{ username }}, so it cannot go with 'auth.ldap.bindpw'",
        _ => "must hold {{ username }}, or name an account to search with, whose password is 'auth.ldap.bindpw'",
    };
    reader.refuse("auth.ldap.binddn", problem);
    Searcher::User(NameTemplate(format!("uid={PLACEHOLDER}")))
}

fn user_search(reader: &mut Reader, searcher: &Searcher, basedn: &str, default: Option<NameTemplate>) -> UserSearch {
    let scope = reader.parsed("auth.ldap.scope", |value| match value.to_string().as_str() {
        "0" => Ok(SearchScope::Base),
        "1" => Ok(SearchScope::OneLevel),
        "2" => Ok(SearchScope::Subtree),
        other => Err(format!("must be 0 (the base), 1 (one level) or 2 (the subtree), not '{other}'")),
    });
    let search = match (template(reader, "auth.ldap.filter").or(default), searcher) {
        (None, Searcher::User(dn)) if dn.is_dn() => {
            let first_part = dn.0.split(',').next().unwrap_or_default();
            let filter = NameTemplate(first_part.to_owned()).into_filter();
            UserSearch { base: dn.clone(), scope: SearchScope::Base, filter }
        }
        (filter, _) => UserSearch {
            base: NameTemplate(basedn.to_owned()),
            scope: scope.unwrap_or(SearchScope::Subtree),
            filter: filter.unwrap_or(NameTemplate(String::new())).into_filter(),
        },
    };
    if search.filter.comparisons("").is_empty() {
        reader.refuse("auth.ldap.filter", "must find a user's entry by their name, as uid={{ username }} does");
    }
    search
}

fn group_search(reader: &mut Reader, basedn: String, account: String, is_active_directory: bool) -> GroupSearch {
    let class = word(reader, "auth.ldap.groupclass", if is_active_directory { "group" } else { "posixGroup" });
    let member_of = word(reader, "auth.ldap.groupattribute", "memberOf");
    let unit = reader.optional("auth.ldap.groupou").unwrap_or_else(|| "Groups".to_owned());
    let is_freeipa = switch(reader, "auth.ldap.freeipa");
    let own_base = text(reader, "auth.ldap.group_basedn");
    let own_filter = template(reader, "auth.ldap.group_filter");
    match (is_freeipa, own_base, own_filter) {
        (true, _, _) if is_active_directory => {
            reader.refuse("auth.ldap.freeipa", "cannot go with 'auth.ldap.activedirectory'");
        }
        (true, Some(base), Some(filter)) => {
            return GroupSearch::ByFilter { base, filter: filter.into_filter(), attributes: [account, member_of] };
        }
        (true, _, _) => {
            reader.refuse("auth.ldap.freeipa", "needs 'auth.ldap.group_basedn' and 'auth.ldap.group_filter'")
        }
        (false, Some(_), _) => reader.refuse("auth.ldap.group_basedn", "only counts with 'auth.ldap.freeipa'"),
        (false, _, Some(_)) => reader.refuse("auth.ldap.group_filter", "only counts with 'auth.ldap.freeipa'"),
        (false, None, None) => {}
    }
    let is_whole_tree = is_active_directory || unit.is_empty();
    let base = if is_whole_tree { basedn } else { format!("ou={unit},{basedn}").trim_end_matches(',').to_owned() };
    let member = if is_active_directory { "member".to_owned() } else { account };
    GroupSearch::ByMember { base, class, member, member_of }
}

fn refuse_the_rest(reader: &mut Reader) {
    for key in ["auth.ldap.anonymous", "auth.ldap.auth_by_group_membership_only"] {
        if switch(reader, key) {
            reader.refuse(key, "is not supported: Natron never binds anonymously, and always checks a user's password");
        }
    }
    let written = reader.opts.iter().filter(|(_, value)| value.is_truthy()).filter_map(|(key, _)| key.as_str());
    let unread = written.filter(|key| key.starts_with(PREFIX) && !reader.used.contains(key));
    for key in unread.map(str::to_owned).collect::<Vec<_>>() {
        reader.refuse(&key, "is not supported by Natron");
    }
}
