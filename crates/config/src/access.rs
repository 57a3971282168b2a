//! Who may use the master, besides its own user.

use std::path::PathBuf;
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany, glob};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use crate::acl::{Grant, grant};
use crate::ldap::{self, LdapConfig};
use crate::reader::Reader;

#[derive(Clone, Debug)]
pub struct AccessConfig {
    /// Those of `external_auth`, in its order.
    pub back_ends: Vec<BackEnd>,
    /// Whether the entry `*` of `external_auth` also counts for users who have one of their own.
    pub permissive_acl: bool,
    pub token_expire: Duration,
    pub publisher_acl: Vec<Grant>,
    pub blacklist: Blacklist,
    /// What minions may run on other minions. The holders are patterns for their ids.
    pub peer: Vec<Grant>,
    /// The runners that minions may call.
    pub peer_run: Vec<Grant>,
}

#[derive(Clone, Debug)]
pub struct BackEnd {
    pub method: LoginMethod,
    pub grants: Vec<Grant>,
}

/// What checks the passwords.
#[derive(Clone, Debug)]
pub enum LoginMethod {
    /// Holds the path of an htpasswd file.
    File(PathBuf),
    Pam(PamConfig),
    Ldap(Box<LdapConfig>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PamConfig {
    pub service: String,
    /// For a whole login.
    pub timeout: Duration,
}

impl BackEnd {
    /// What a login gives as `eauth`.
    pub fn name(&self) -> &'static str {
        match self.method {
            LoginMethod::File(_) => "file",
            LoginMethod::Pam(_) => "pam",
            LoginMethod::Ldap(_) => "ldap",
        }
    }
}

/// `publisher_acl_blacklist`, as patterns for [`is_name_barred`].
#[derive(Clone, Debug, Default)]
pub struct Blacklist {
    pub users: Vec<String>,
    pub modules: Vec<String>,
}

impl AccessConfig {
    /// Whether other users of the master's machine need a socket.
    pub fn admits_other_users(&self) -> bool {
        !self.back_ends.is_empty() || !self.publisher_acl.is_empty()
    }

    /// The values of `eauth` that can log in, in the order of `external_auth`.
    pub fn back_end_names(&self) -> Vec<&'static str> {
        self.back_ends.iter().map(BackEnd::name).collect()
    }

    pub fn back_end(&self, name: &str) -> Option<&BackEnd> {
        self.back_ends.iter().find(|back_end| back_end.name() == name)
    }
}

/// Whether `pattern` matches all of `name`, as a glob or as a regular expression.
pub fn is_name_match(pattern: &str, name: &str) -> bool {
    match_name(pattern, name) == Some(true)
}

/// Like [`is_name_match`], for a blacklist: a regular expression that gives up lets nothing through.
pub fn is_name_barred(pattern: &str, name: &str) -> bool {
    match_name(pattern, name) != Some(false)
}

/// `None` if the regular expression gave up.
fn match_name(pattern: &str, name: &str) -> Option<bool> {
    if glob::matches(pattern, name) {
        return Some(true);
    }
    // Many a glob is no regular expression.
    let Ok(regex) = Regex::new(&format!(r"(?:{pattern})\Z"), Flags::NONE) else { return Some(false) };
    regex.is_at_start(name).ok()
}

pub(crate) fn read(reader: &mut Reader) -> AccessConfig {
    let nodegroups = reader.opts.get("nodegroups").and_then(Value::as_map).cloned().unwrap_or_default();
    let grants = |value| Map::from_value(value)?.iter().map(|(who, rules)| grant(who, rules, &nodegroups)).collect();
    AccessConfig {
        back_ends: external_auth(reader, &nodegroups),
        permissive_acl: reader.switch("permissive_acl", false),
        token_expire: reader.optional("token_expire").unwrap_or(Duration::from_secs(43_200)),
        publisher_acl: reader.parsed("publisher_acl", grants).unwrap_or_default(),
        blacklist: reader.parsed("publisher_acl_blacklist", blacklist).unwrap_or_default(),
        peer: reader.parsed("peer", grants).unwrap_or_default(),
        peer_run: reader.parsed("peer_run", runner_grants).unwrap_or_default(),
    }
}

/// `peer_run` lists runners as `publisher_acl` would list them under `@runner`.
fn runner_grants(value: Value) -> Result<Vec<Grant>, String> {
    let of_entry = |(holder, runners): (&Value, &Value)| {
        let rules = if runners.is_truthy() { map! { "@runner" => runners }.into() } else { Value::Null };
        grant(holder, &rules, &Map::new())
    };
    Map::from_value(value)?.iter().map(of_entry).collect()
}

fn external_auth(reader: &mut Reader, nodegroups: &Map) -> Vec<BackEnd> {
    let written: Map = reader.optional("external_auth").unwrap_or_default();
    let pam = PamConfig {
        service: reader.optional("auth.pam.service").unwrap_or_else(|| "login".to_owned()),
        timeout: login_timeout(reader, "auth.pam.timeout"),
    };
    let mut back_ends = Vec::new();
    for (name, entries) in written {
        let name = name.to_string();
        let mut entries = match entries {
            Value::Null => Map::new(),
            entries => Map::from_value(entries).unwrap_or_else(|_| {
                reader.refuse("external_auth", &format!("needs a mapping of users to their rules under '{name}'"));
                Map::new()
            }),
        };
        let method = match name.as_str() {
            "file" => htpasswd_path(reader, &mut entries).map(LoginMethod::File),
            "pam" => Ok(LoginMethod::Pam(pam.clone())),
            "ldap" => Ok(LoginMethod::Ldap(ldap::read(reader).into())),
            _ => Err(format!("has the back end '{name}', and Natron supports only 'file', 'pam' and 'ldap'")),
        };
        match method.and_then(|method| back_end(method, &entries, nodegroups)) {
            Ok(back_end) => back_ends.push(back_end),
            Err(reason) => reader.refuse("external_auth", &reason),
        }
    }
    ldap::pass_over(reader);
    back_ends
}

/// Takes the file's settings out of the entries.
fn htpasswd_path(reader: &Reader, entries: &mut Map) -> Result<PathBuf, String> {
    let filetype = entries.remove("^filetype").map_or_else(|| "text".to_owned(), |kind| kind.to_string());
    if filetype != "htpasswd" {
        return Err(format!("has the `^filetype` '{filetype}', and Natron supports only 'htpasswd'"));
    }
    let file = entries.remove("^filename");
    let file = file.as_ref().and_then(Value::as_str).ok_or("needs `^filename`, the path of the htpasswd file")?;
    Ok(PathBuf::from(reader.opts.get_str("config_dir").unwrap_or_default()).join(file))
}

fn back_end(method: LoginMethod, entries: &Map, nodegroups: &Map) -> Result<BackEnd, String> {
    let has_groups = !matches!(method, LoginMethod::File(_));
    let of_entry = |(holder, rules): (&Value, &Value)| match holder.to_string() {
        key if key.starts_with('^') => Err(format!("has `{key}`, which Natron does not support")),
        key if key.ends_with('%') && !has_groups => Err(format!("names the group '{key}', but htpasswd has no groups")),
        _ => grant(holder, rules, nodegroups),
    };
    Ok(BackEnd { grants: entries.iter().map(of_entry).collect::<Result<_, _>>()?, method })
}

pub(crate) fn login_timeout(reader: &mut Reader, key: &'static str) -> Duration {
    let timeout = reader.optional(key).unwrap_or(Duration::from_secs(30));
    if timeout.is_zero() {
        reader.refuse(key, "must be more than 0 seconds");
    }
    timeout
}

fn blacklist(value: Value) -> Result<Blacklist, String> {
    let mut blacklist = Blacklist::default();
    for (key, patterns) in Map::from_value(value)? {
        let list = match key.as_str() {
            Some("users") => &mut blacklist.users,
            Some("modules") => &mut blacklist.modules,
            _ => return Err(format!("has the key '{key}', and takes only 'users' and 'modules'")),
        };
        *list = OneOrMany::from_value(patterns)?.0;
    }
    Ok(blacklist)
}
