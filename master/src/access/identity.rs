//! Whom a back end of `external_auth` has vouched for, and which of its entries are theirs.

use natron_config::{AccessConfig, BackEnd, Grant, LoginMethod, is_name_barred};
use natron_model::glob;

use super::names::fold;

pub struct Identity {
    pub back_end: &'static str,
    /// In the spelling that rules go by.
    pub name: String,
    /// As they were at the login.
    pub groups: Vec<String>,
}

impl Identity {
    /// The name in the history, which no user of another back end has. One in a password file cannot hold a colon.
    pub fn full_name(&self, back_end: &BackEnd) -> String {
        match back_end.method {
            LoginMethod::File(_) => self.name.clone(),
            _ => format!("{}:{}", self.back_end, self.name),
        }
    }

    /// As in Salt, only an entry for the name takes the place of `*`. One for a group adds to it.
    pub fn grants<'a>(&self, config: &AccessConfig, back_end: &'a BackEnd) -> Vec<&'a Grant> {
        let spell = |name: &str| if ignores_case(back_end) { fold(name) } else { name.to_owned() };
        let groups: Vec<_> = self.groups.iter().map(|group| spell(group)).collect();
        let is_for_name = |grant: &Grant| {
            let holder = spell(&grant.holder);
            holder != "*" && grant.group().is_none() && (holder == self.name || glob::matches(&holder, &self.name))
        };
        let takes_default = config.permissive_acl || !back_end.grants.iter().any(is_for_name);
        let is_theirs = |grant: &&Grant| match grant.group() {
            Some(group) => groups.contains(&spell(group)),
            None => is_for_name(grant) || takes_default && grant.holder == "*",
        };
        back_end.grants.iter().filter(is_theirs).collect()
    }

    /// A pattern that starts with the back end, as `ldap:ann` does, is for that one alone.
    pub fn is_blacklisted(&self, config: &AccessConfig, back_end: &BackEnd) -> bool {
        let name = &self.name;
        let prefix = format!("{}:", self.back_end);
        let bars_in_any_case =
            |pattern: &str| glob::matches(&fold(pattern), name) || is_name_barred(&format!("(?i:{pattern})"), name);
        let mut patterns =
            config.blacklist.users.iter().map(|pattern| pattern.strip_prefix(&prefix).unwrap_or(pattern));
        patterns.any(|pattern| is_name_barred(pattern, name) || ignores_case(back_end) && bars_in_any_case(pattern))
    }
}

fn ignores_case(back_end: &BackEnd) -> bool {
    matches!(back_end.method, LoginMethod::Ldap(_))
}
