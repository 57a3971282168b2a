//! The owner and mode that a state asks for.

use std::hash::{DefaultHasher, Hash, Hasher};

use natron_engine::{Observer, fail};
use natron_host::accounts::{current_gid, current_uid};
use natron_host::fs::{Attributes, Stat};
use natron_model::CallResult;
use natron_value::Map;

use crate::accounts::{find_group, find_user};
use crate::file::{Account, Mode};

#[derive(Clone, Default)]
pub struct OwnerAndMode {
    pub user: Option<ResolvedAccount>,
    pub group: Option<ResolvedAccount>,
    pub mode: Option<Mode>,
}

/// A user or a group that has been looked up.
#[derive(Clone)]
pub struct ResolvedAccount {
    pub account: Account,
    /// An account that does not exist has a placeholder. The state is then blocked, so no real file ever gets it.
    id: u32,
    /// Whether it exists, or an earlier state of a dry run would have made it.
    pub is_available: bool,
}

impl ResolvedAccount {
    fn user(state: Observer<'_>, account: Account) -> ResolvedAccount {
        let uid = account.id(|name| Some(find_user(state, name)?.uid));
        ResolvedAccount::new(account, uid)
    }

    fn group(state: Observer<'_>, account: Account) -> ResolvedAccount {
        let gid = account.id(|name| Some(find_group(state, name)?.gid));
        ResolvedAccount::new(account, gid)
    }

    fn new(account: Account, id: Option<u32>) -> ResolvedAccount {
        let is_available = id.is_some();
        ResolvedAccount { id: id.unwrap_or_else(|| placeholder_id(&account.to_string())), account, is_available }
    }
}

/// The same for the same name, and higher than the ids that systems hand out.
fn placeholder_id(name: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish() as u32 | 1 << 31
}

impl OwnerAndMode {
    pub fn new(state: Observer<'_>, user: Option<Account>, group: Option<Account>, mode: Option<Mode>) -> OwnerAndMode {
        OwnerAndMode {
            user: Account::unless_blank(user).map(|user| ResolvedAccount::user(state, user)),
            group: Account::unless_blank(group).map(|group| ResolvedAccount::group(state, group)),
            mode,
        }
    }

    /// For states whose owner defaults to the user that Natron runs as, and whose group to the owner's own.
    pub fn with_defaults(state: Observer<'_>, user: Option<Account>, group: Option<Account>) -> OwnerAndMode {
        let view = state.view;
        let user = Account::unless_blank(user).unwrap_or_else(|| Account::of_uid(view, current_uid()));
        let group = Account::unless_blank(group).unwrap_or_else(|| {
            let owner = find_user(state, &user.to_string()).or_else(|| view.user_by_id(user.uid(view)?));
            Account::of_gid(view, owner.map_or_else(current_gid, |owner| owner.gid))
        });
        OwnerAndMode::new(state, Some(user), Some(group), None)
    }

    #[must_use]
    pub fn with_mode(&self, mode: Option<Mode>) -> OwnerAndMode {
        OwnerAndMode { mode, ..self.clone() }
    }

    /// For the folders above a file. Without `dir_mode`, whoever has any right to the file may enter them.
    #[must_use]
    pub fn for_parents(&self, dir_mode: Option<Mode>) -> OwnerAndMode {
        let with_right_to_enter = |Mode(mode)| {
            let may_enter = (mode >> 1 | mode >> 2) & 0o111;
            Mode(mode & 0o777 | may_enter)
        };
        self.with_mode(dir_mode.or(self.mode.map(with_right_to_enter)))
    }

    /// The accounts that do not exist, each after the word `User` or `Group`.
    pub fn missing_accounts(&self) -> Vec<String> {
        let mut missing = Vec::new();
        for (kind, wanted) in [("User", &self.user), ("Group", &self.group)] {
            if let Some(wanted) = wanted
                && !wanted.is_available
            {
                missing.push(format!("{kind} {}", wanted.account));
            }
        }
        missing
    }

    /// Fails unless they exist, in a dry run too.
    pub fn require_accounts(&self) -> CallResult<()> {
        match &self.missing_accounts()[..] {
            [] => Ok(()),
            [user, group] => fail(format!("{user} does not exist. {group} does not exist.")),
            [account, ..] => fail(format!("{account} does not exist")),
        }
    }

    /// Why a real run fails, if an account does not exist.
    pub fn unavailable(&self) -> Option<String> {
        let complaints = self.missing_accounts().into_iter().map(|account| format!("{account} is not available"));
        let mut reason = complaints.reduce(|user, group| format!("{user} {group}"))?;
        // Salt leaves a space for the group's complaint, even if there is none.
        if self.group.as_ref().is_none_or(|group| group.is_available) {
            reason.push(' ');
        }
        Some(reason)
    }

    pub fn attributes(&self) -> Attributes {
        Attributes {
            uid: self.user.as_ref().map(|user| user.id),
            gid: self.group.as_ref().map(|group| group.id),
            mode: self.mode.map(|mode| mode.0),
        }
    }

    /// The `user`, `group` and `mode` that a file lacks.
    pub fn differences(&self, stat: &Stat) -> Map {
        let mut changes = Map::new();
        if let Some(user) = self.user.as_ref().filter(|user| user.id != stat.uid) {
            changes.insert("user", user.account.clone());
        }
        if let Some(group) = self.group.as_ref().filter(|group| group.id != stat.gid) {
            changes.insert("group", group.account.clone());
        }
        if let Some(mode) = self.mode.filter(|mode| mode.0 != stat.mode && !stat.is_symlink()) {
            changes.insert("mode", mode);
        }
        changes
    }
}
