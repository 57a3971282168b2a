//! Who may use the master, besides its own user.

use std::path::PathBuf;
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany, glob};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use crate::acl::{Grant, grant};
use crate::reader::Reader;

#[derive(Clone, Debug)]
pub struct AccessConfig {
    /// The `file` back end of `external_auth`.
    pub file_auth: Option<FileAuth>,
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
pub struct FileAuth {
    pub htpasswd: PathBuf,
    pub grants: Vec<Grant>,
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
        self.file_auth.is_some() || !self.publisher_acl.is_empty()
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
    let dir = PathBuf::from(reader.opts.get_str("config_dir").unwrap_or_default());
    let grants = |value| Map::from_value(value)?.iter().map(|(who, rules)| grant(who, rules, &nodegroups)).collect();
    let file_auth = reader.parsed("external_auth", |value| external_auth(value, &nodegroups)).flatten();
    AccessConfig {
        file_auth: file_auth.map(|auth| FileAuth { htpasswd: dir.join(auth.htpasswd), ..auth }),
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

fn external_auth(value: Value, nodegroups: &Map) -> Result<Option<FileAuth>, String> {
    let back_ends = Map::from_value(value)?;
    if let Some(other) = back_ends.keys().find(|name| name.as_str() != Some("file")) {
        return Err(format!("has the back end '{other}', and Natron supports only 'file'"));
    }
    let Some(entries) = back_ends.get("file") else { return Ok(None) };
    let entries = entries.as_map().ok_or("needs `^filename`, `^filetype` and the users under 'file'")?;
    let filetype = entries.get_str("^filetype").unwrap_or("text");
    if filetype != "htpasswd" {
        return Err(format!("has the `^filetype` '{filetype}', and Natron supports only 'htpasswd'"));
    }
    let htpasswd = entries.get_str("^filename").ok_or("needs `^filename`, the path of the htpasswd file")?.into();
    let mut grants = Vec::new();
    for (holder, rules) in entries {
        match holder.to_string().as_str() {
            "^filetype" | "^filename" => {}
            key if key.starts_with('^') => return Err(format!("has `{key}`, which Natron does not support")),
            key if key.ends_with('%') => return Err(format!("names the group '{key}', but htpasswd has no groups")),
            _ => grants.push(grant(holder, rules, nodegroups)?),
        }
    }
    Ok(Some(FileAuth { htpasswd, grants }))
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
